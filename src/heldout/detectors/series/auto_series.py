"""Where pickles of release 0.3.0 look for their class. Today's `AutoSeries` is in `auto.detector`."""

from heldout.detectors.series.retired.series_views import SeriesViews as AutoSeries

__all__ = ["AutoSeries"]

"""Where pickles of release 0.2.0 look for their class. Today's `AutoSeries` is in `series.auto.detector`."""

from heldout.detectors.series.series_novelty import SeriesNovelty as AutoSeries

__all__ = ["AutoSeries"]

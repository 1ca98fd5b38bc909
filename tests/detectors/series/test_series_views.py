"""What release 0.3.0 saved with its default for series goes on with that algorithm."""

from pathlib import Path

import numpy as np

import heldout
from heldout.detectors import AutoSeries, SeriesViews

FIXTURES = Path(__file__).parents[2] / "fixtures"
STEPS = np.arange(1500)
LABELS = (STEPS % 300 >= 290).astype(int)
VALUES = (np.sin(STEPS / 10) + np.random.default_rng(0).normal(0, 0.1, 1500) + 3 * LABELS).round(2)


def later_scores(monitor):
    return [alert.score for alert in monitor.update([{"x0": value} for value in VALUES[900:]])]


def test_a_monitor_and_a_comparison_keep_the_detector_that_their_threshold_was_for():
    """Both were made from the first 900 events, with a threshold of 0.4."""
    past = heldout.Stream.from_arrays(VALUES[:900, None], LABELS[:900])
    expected = {}
    for kind in (SeriesViews, AutoSeries):
        monitor = heldout.Monitor(kind(), threshold=0.4)
        monitor.learn(past)
        expected[kind] = later_scores(monitor)
    assert expected[AutoSeries] != expected[SeriesViews] != []
    assert later_scores(heldout.load(FIXTURES / "monitor-0.3.0")) == expected[SeriesViews]
    deployed = heldout.load(FIXTURES / "comparison-0.3.0.json").monitor(past, "auto_series")
    assert later_scores(deployed) == expected[SeriesViews]

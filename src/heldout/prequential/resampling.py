"""How average precision and ROC AUC vary along a stream: block-bootstrap intervals, and curves over time."""

import numpy as np
from numpy.typing import ArrayLike

from heldout.base.errors import InputError, check_count
from heldout.detectors.core.parameters import check_choice
from heldout.metrics.curves import METRICS, areas
from heldout.metrics.scored import check_scored, runs
from heldout.prequential.ranking import Ranking
from heldout.stats import blocks
from heldout.stats.interval import DEFAULT_RESAMPLES, DEFAULT_SEED, Interval, check_resampling

CURVE_POINTS = 20
RESAMPLES_AT_ONCE = 1000


class Segments:
    """A stream's labels, cut into the short segments of `heldout.stats.blocks`."""

    def __init__(self, labels: np.ndarray) -> None:
        incidents = runs(labels)
        episodes = blocks.episodes(*incidents)
        self.n_incidents, self.n_episodes = len(incidents[0]), len(episodes[0])
        self.edges = blocks.segment_edges(len(labels), *episodes)


class Resamples:
    """The resamples that all detectors on a stream share, so that their differences are paired.

    Blocks are long enough for the labels, and for how high each of `tallies` ranks the normal events.

    Attributes:
        sizes: The anomalies in each block.
        supported: Whether there are enough incidents for an interval.
    """

    def __init__(
        self, segments: Segments, tallies: list[np.ndarray], n_resamples: int, rng: np.random.Generator
    ) -> None:
        anomalies = tallies[0][:, 0].sum(axis=1)
        series = [anomalies]
        for counts in tallies:
            normals, anomalies_above = counts[:, 1], counts[:, 0].sum(axis=0).cumsum()
            series.append(normals @ anomalies_above / np.maximum(normals.sum(axis=1), 1))
        self._starts = np.arange(0, len(anomalies), max(map(blocks.segments_per_block, series)))
        self._n_episodes, self.sizes = segments.n_episodes, np.add.reduceat(anomalies, self._starts)
        self.supported = blocks.enough(self.sizes, segments.n_incidents)
        if self.supported:
            self._weights = blocks.unit_weights(len(self._starts), n_resamples, rng)
            self._widening = blocks.widening(self.sizes, n_resamples, rng)

    def deviations(self, counts: np.ndarray) -> np.ndarray:
        """How far each resample moves each of `METRICS`, one row a metric."""
        per_block = np.add.reduceat(counts, self._starts).astype(np.float32)
        held, batches = self.sizes > 0, []
        for first in range(0, len(self._widening), RESAMPLES_AT_ONCE):
            weights = self._weights[:, first : first + RESAMPLES_AT_ONCE]
            batches.append(areas((per_block[held, 0].T @ weights[held]).T, (per_block[:, 1].T @ weights).T))
        values = np.concatenate(batches, axis=1, dtype=float)
        return (values - values.mean(axis=1, keepdims=True)) * self._widening

    def burst_cost(self, counts: np.ndarray) -> np.ndarray:
        """What one more burst of top-ranked normal events would cost each of `METRICS`.

        It is as long as an episode or, if longer, as the typical burst among the highest normal events: those
        that outrank half of the anomalies, or as many as there are anomalies.
        """
        anomalies, normals = counts.sum(axis=0)
        middle = np.searchsorted(anomalies.cumsum(), anomalies.sum() / 2) + 1
        length = anomalies.sum() / max(self._n_episodes, 1)
        for stop in (middle, max(middle, np.searchsorted(normals.cumsum(), anomalies.sum()))):
            bursts = np.add.reduceat(counts[:, 1, :stop].sum(axis=1), self._starts)
            typical = bursts @ bursts / max(bursts.sum(), 1) - bursts.mean()  # 1 if they come singly
            length = max(length, typical)
        before = np.array(areas(anomalies, normals))
        normals[0] += length
        return before - areas(anomalies, normals)


def block_bootstrap_ci(
    labels: ArrayLike,
    scores: ArrayLike,
    metric: str = "average_precision",
    *,
    n_resamples: int = DEFAULT_RESAMPLES,
    confidence: float = 0.95,
    seed: int = DEFAULT_SEED,
) -> Interval:
    """The interval of "average_precision" or "roc_auc" for events in time order.

    The block length comes from the data. With fewer than 10 incidents the interval is 0 to 1, and its
    `method` is "too few incidents".
    """
    check_resampling(n_resamples, confidence, seed)
    column = METRICS.index(check_choice("metric", metric, METRICS))
    labels, scores = check_scored(labels, scores)
    ranking = Ranking(labels, scores)
    estimate = float(ranking.metrics()[column])
    if np.isnan(estimate):
        raise InputError(
            f"{metric} is undefined: {labels.sum():,} of the {len(labels):,} events are anomalies."
        )
    segments = Segments(labels)
    counts = ranking.tally(segments.edges)
    resamples = Resamples(segments, [counts], n_resamples, np.random.default_rng([seed, 0]))
    draws = estimate + resamples.deviations(counts)[column] if resamples.supported else None
    cost = resamples.burst_cost(counts)[column]
    return blocks.block_test(estimate, draws, segments.n_episodes, [cost], len(labels), confidence, seed)[0]


def metric_curve(
    labels: ArrayLike, scores: ArrayLike, metric: str = "average_precision", window: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Where each consecutive `window` of events starts, and the metric within it; NaN where undefined.

    By default the events are cut into 20 windows.
    """
    column = METRICS.index(check_choice("metric", metric, METRICS))
    labels, scores = check_scored(labels, scores)
    starts = window_starts(len(labels), window)
    return starts, Ranking(labels, scores).windowed(starts)[column]


def window_starts(n_events: int, window: int | None = None) -> np.ndarray:
    """The first event of each window."""
    size = max(1, -(-n_events // CURVE_POINTS)) if window is None else check_count("window", window)
    return np.arange(0, n_events, size)

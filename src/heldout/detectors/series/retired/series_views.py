"""Seven views of each feature, pooled."""

import numpy as np

from heldout.compiled.jit import kernel
from heldout.detectors.core.contributions import ExplainedDetector
from heldout.detectors.core.events import Names
from heldout.detectors.core.ordered import quantile, slide
from heldout.detectors.core.rng import resolve_seed
from heldout.detectors.core.state import State
from heldout.detectors.series import long_memory
from heldout.detectors.series.retired import views

BLOCK, BLOCKS = 128, 64  # strong evidence is judged against its peaks in this many blocks of events
USUAL = 0.9  # the quantile of those peaks that is usual
STRONG, ALARMING = 1.25, 1.5  # the second scores 0.5, unless the usual peak is above the first


@kernel
def _evidence(state: State, x: np.ndarray) -> float:
    """The root mean square of the features' evidence, plus the long memory's. Learning reuses what scoring found."""
    total = 0.0
    for feature in range(len(x)):
        if not state._measured or state._event[feature] != x[feature]:
            state._event[feature] = x[feature]
            state._evidence[feature] = views.measure(state.views, feature, state.seen, x[feature])
        total += state._evidence[feature] ** 2
    state._measured = True
    across = 2 * (1 - 1 / len(x)) * long_memory.excess(state.long_memory, x) if len(x) > 1 else 0.0
    return np.sqrt(total / len(x)) + across


@kernel
def _score(state: State, x: np.ndarray) -> float:
    if state.seen < BLOCK:
        return 0.0
    evidence = _evidence(state, x)
    if evidence > STRONG:  # in a series that often peaks, a usual peak stays under 0.5, yet above all else
        evidence = STRONG + (evidence - STRONG) / (
            1 + max(state.usual_peak - STRONG, 0.0) / (ALARMING - STRONG)
        )
    return evidence / (evidence + ALARMING)


@kernel
def _learn(state: State, x: np.ndarray) -> None:
    evidence = _evidence(state, x)
    for feature in range(len(x)):
        views.learn(state.views, feature, state.seen, x[feature])
    if len(x) > 1:
        long_memory.remember(state.long_memory, state.seen, x)
    state.peak = max(state.peak, evidence) if state.seen >= BLOCK else 0.0
    state.seen += 1
    state._measured = False
    # A block lasts until the evidence has fallen, so a long incident is one peak and does not lower its own scores.
    if state.seen % BLOCK == 0 and evidence < max(STRONG, state.usual_peak) / 2:
        slide(state.peaks[0], state.peaks[1], state.blocks, state.peak)
        state.blocks, state.peak = state.blocks + 1, 0.0
        state.usual_peak = quantile(state.peaks[1], min(state.blocks, BLOCKS), USUAL)


class SeriesViews(ExplainedDetector):
    """What `AutoSeries` was in release 0.3.0, for thresholds that were chosen for it. New work should use `AutoSeries`.

    Each feature is measured in seven ways against its last 3,072 events, and several features together against a
    long memory. Scores lie between 0 and 1, but one threshold suits different series badly.

    Args:
        seed: Accepted as by `Auto`. Nothing here is random, so it changes no score.

    References:
        Lorenz 1969, for forecasts by analogues; Yeh et al. 2016, for the matrix profile; Mahalanobis 1936.

    Examples:
        >>> import numpy as np
        >>> from heldout.detectors import SeriesViews
        >>> load = np.sin(np.arange(2000) / 10) + np.random.default_rng(0).normal(0, 0.05, 2000)
        >>> load[1500:1600] = 0  # stuck at an ordinary value
        >>> scores = SeriesViews().score_learn_many(load)
        >>> [round(float(part.mean()), 1) for part in (scores[500:1500], scores[1500:1600])]
        [0.0, 0.3]
    """

    id = "series_views"
    paper = "after Lorenz 1969; Yeh et al. 2016"
    warmup = BLOCK
    score_kernel = _score
    learn_kernel = _learn

    def __init__(self, seed: int | None = None) -> None:
        self.seed = resolve_seed(0 if seed is None else seed)

    def allocate(self, inputs: Names) -> State:
        width = len(inputs)
        return State(
            seen=0,
            views=views.new_views(width),
            long_memory=long_memory.new_long_memory(width),
            peak=0.0,
            peaks=np.zeros((2, BLOCKS)),  # in arrival order, and sorted
            blocks=0,
            usual_peak=0.0,
            _event=np.zeros(width),
            _evidence=np.zeros(width),
            _measured=False,
        )

    def _parts(self, x: np.ndarray) -> np.ndarray:
        """A feature's own evidence, plus the same function of its distance from the long memory's mean."""
        return (self.state._evidence + np.log1p((self.state.long_memory.gaussian._point / 2) ** 2)) ** 2

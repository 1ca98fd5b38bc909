"""The default detector for time series."""

import numpy as np

from heldout.compiled.jit import kernel
from heldout.detectors.core.contributions import ExplainedDetector
from heldout.detectors.core.events import Names
from heldout.detectors.core.rng import resolve_seed
from heldout.detectors.core.state import State
from heldout.detectors.series import long_memory
from heldout.detectors.series.auto import views

WARMUP = 128
HALF_EVIDENCE = 0.2  # it gives half of the highest score
FAMILIAR = 1 / 3  # the highest score of what the series often does
STEEPNESS = 12  # of the rise from there, around a novelty of 1
JOINT_WEIGHT = 4  # of the long memory, among many features


@kernel
def _judge(state: State, x: np.ndarray) -> tuple[float, float, float]:
    """The features' mean evidence and root mean square novelty, and the long memory's excess."""
    evidence = novelty = 0.0
    for feature in range(len(x)):
        if not state._measured or state._event[feature] != x[feature]:  # learning reuses what scoring found
            state._event[feature] = x[feature]
            views.measure(state.views, feature, state.seen, x[feature])
            state._evidence[feature] = views.evidence(state.views, feature)
            state._novelty[feature] = views.novelty(state.views, feature, state.seen)
        evidence += state._evidence[feature] / len(x)
        novelty += state._novelty[feature] ** 2 / len(x)
    state._measured = True
    joint = JOINT_WEIGHT * (1 - 1 / len(x)) * long_memory.excess(state.long_memory, x) if len(x) > 1 else 0.0
    return evidence, np.sqrt(novelty), joint


@kernel
def _score(state: State, x: np.ndarray) -> float:
    if state.seen < WARMUP:
        return 0.0
    evidence, novelty, joint = _judge(state, x)
    evidence, novelty = evidence + joint, novelty + max(joint, state.fading_joint) / 2
    highest = 1 - (1 - FAMILIAR) / (1 + novelty**STEEPNESS)
    return highest * evidence / (evidence + HALF_EVIDENCE)


@kernel
def _learn(state: State, x: np.ndarray) -> None:
    joint, warm = _judge(state, x)[2], state.seen >= WARMUP
    state.fading_joint = warm * max(joint, state.fading_joint) * (1 - 1 / views.NOVELTY_SPAN)
    for feature in range(len(x)):
        views.learn(state.views, feature, state.seen, state._novelty[feature] * warm)
    if len(x) > 1:
        long_memory.remember(state.long_memory, state.seen, x)
    state.seen += 1
    state._measured = False


class AutoSeries(ExplainedDetector):
    """The default for a time series of one or many features: forecast, level, season and shape, with no tuning.

    Each feature is measured in several ways: against a forecast from the most similar moments of its last 3,072
    events, against its recent level, and by the distance of its recent shape from any earlier one. Each measure is
    scaled by its own history, so units do not matter and seasons need not be named. Several features are also
    measured together, by the Mahalanobis distance from a long memory that gives incidents little weight.

    Scores lie between 0 and 1. An unusual event of a kind that the series often has scores up to about a third;
    only what passes the series' usual peaks reaches 0.5, so that one threshold suits many series. Scores rank
    events, and stay high through an incident: `heldout.Monitor` mutes the repeats. Events should come at regular
    intervals.

    Args:
        seed: Accepted as by `Auto`. Nothing here is random, so it changes no score.

    References:
        Lorenz 1969, for forecasts by analogues; Yeh et al. 2016, for the matrix profile; Mahalanobis 1936.

    Examples:
        >>> import numpy as np
        >>> from heldout.detectors import AutoSeries
        >>> load = np.sin(np.arange(2000) / 10) + np.random.default_rng(0).normal(0, 0.05, 2000)
        >>> load[1500:1600] = 0  # stuck at an ordinary value
        >>> scores = AutoSeries().score_learn_many(load)
        >>> [round(float(part.mean()), 1) for part in (scores[500:1500], scores[1500:1600])]
        [0.0, 0.6]
    """

    id = "auto_series"
    paper = "after Lorenz 1969; Yeh et al. 2016"
    algorithm_revision = 4
    warmup = WARMUP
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
            fading_joint=0.0,
            _event=np.zeros(width),
            _evidence=np.zeros(width),
            _novelty=np.zeros(width),
            _measured=False,
        )

    def _parts(self, x: np.ndarray) -> np.ndarray:
        """A feature's own evidence, plus the same function of its distance from the long memory's mean."""
        return (self.state._evidence + np.log1p((self.state.long_memory.gaussian._point / 2) ** 2)) ** 2

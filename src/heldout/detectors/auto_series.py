"""The default detector for time series."""

import numpy as np

from heldout.base.jit import kernel
from heldout.detectors.core.base import Detector
from heldout.detectors.core.events import Names
from heldout.detectors.core.rng import resolve_seed
from heldout.detectors.core.state import State
from heldout.detectors.series.novelty import BLOCK, BLOCKS, learn, new_novelty, novelty, rarity

WARMUP = 4 * BLOCK
# An alarm needs a surprise above a bar. Each alarm raises the bar by a share, which fades.
BAR, HABIT, HABIT_MEMORY = 0.9, 0.15, BLOCK * BLOCKS
# It must also beat an echo, so that one incident seldom alarms twice. The echo starts at WORSENING times the
# alarm's surprise and fades, but while the incident lasts it stays a little above the surprise.
WORSENING, ECHO, ECHO_MEMORY = 2.0, 1.2, 64
RARITY = 1 / 3  # the weight of a far but familiar value, which ranks an event and never raises an alarm


@kernel
def _surprise(state: State, x: np.ndarray) -> float:
    """A mean over the features that leans towards the largest. Learning reuses what scoring found."""
    total = 0.0
    for feature in range(len(x)):
        if not state._scored or state._event[feature] != x[feature]:
            state._event[feature] = x[feature]
            state._novelty[feature] = novelty(state.memory, feature, x[feature])
        total += state._novelty[feature]
    state._scored = True
    return (total / len(x)) ** 0.25


@kernel
def _score(state: State, x: np.ndarray) -> float:
    if state.memory.seen < 2 * BLOCK:
        return 0.0
    surprise, bar = _surprise(state, x), BAR * (1 + state.habit)
    if surprise > max(bar, state.echo) and state.memory.seen >= WARMUP:
        return 1 - 0.5 * bar / surprise
    total = surprise**4
    for feature in range(len(x)):
        total += (RARITY * rarity(state.memory, feature, x[feature])) ** 4 / len(x)
    return 0.5 - 0.5 / (1 + total**0.25)


@kernel
def _learn(state: State, x: np.ndarray) -> None:
    surprise = _surprise(state, x)
    if surprise > BAR * (1 + state.habit) and state.memory.seen >= 2 * BLOCK:
        if surprise > state.echo:
            state.habit += HABIT * (state.memory.seen >= WARMUP)
            state.echo = state.loudest = WORSENING * surprise
        state.echo = max(state.echo, min(ECHO * surprise, state.loudest))
    state.echo *= 1 - 1 / ECHO_MEMORY
    state.habit *= 1 - 1 / HABIT_MEMORY
    learn(state.memory, x)
    state._scored = False


class AutoSeries(Detector):
    """The default for a time series of one or many features: no tuning, and one threshold for all series.

    It measures how far each feature's present state and recent shape are from anything in its last few thousand
    events. Scores run from 0 to 1. Above 0.5 is an alarm: the start of something new, or its sharp worsening.
    Below 0.5 scores rank the other events, among them the rest of an incident and repeats of an earlier one.
    A series that alarms often needs more to alarm again.

    Events should come at regular intervals. Seasons of up to 2,048 events are found without being named.

    Args:
        seed: Accepted as by `Auto`. Nothing here is random, so it changes no score.
    """

    id = "auto_series"
    algorithm_revision = 2
    warmup = WARMUP
    score_kernel = _score
    learn_kernel = _learn

    def __init__(self, seed: int | None = None) -> None:
        self.seed = resolve_seed(0 if seed is None else seed)

    def allocate(self, inputs: Names) -> State:
        return State(
            memory=new_novelty(len(inputs)),
            habit=0.0,
            echo=0.0,
            loudest=0.0,
            _event=np.zeros(len(inputs)),
            _novelty=np.zeros(len(inputs)),
            _scored=False,
        )

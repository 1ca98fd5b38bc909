"""The threshold that keeps one series within a budget of false alerts, from its past alone.

An event alerts at every threshold that its score reaches and the scores just before it do not. So the past alerts
at all thresholds at once are a step function, kept here as a table of its steps in which old ones fade. The
threshold is read off that table, and corrected for what has been spent so far. Time is measured in alerts allowed.
"""

import math
from typing import Any

import numpy as np

from heldout.compiled.jit import kernel

MEMORY = 12.0  # the past fades by a factor e in this time
UPDATE_EVERY = 0.25
CALIBRATION = 0.9  # the first threshold is set once about one alert is allowed
# The target rate changes by a factor e for each so many alerts. It falls gently, since they may have been true.
OVERSPENT_SCALE = 3.0
UNSPENT_SCALE = 1.0
MAX_OVERSPENT = 4.0
MAX_UNSPENT = 6.0
MAX_MUTED = 0.4  # of the time; a threshold so low that it hides in one endless alert catches nothing
MAX_STEPS = 512
NEGLIGIBLE = 0.02

LEVEL, ALERTS, MUTED = range(3)  # the columns of the table, whose levels descend to a padding of -inf

FIELDS = (
    "exposure",  # the faded time that the table covers
    "since_update",
    "overspent",  # alerts beyond the budget so far; negative if some is unspent
)


def empty_table() -> np.ndarray:
    """The steps before any event."""
    table = np.zeros((MAX_STEPS, 3))
    table[:, LEVEL] = -np.inf
    return table


@kernel(inline=True)
def learn(
    state: Any, table: np.ndarray, score: float, before: float, normal: bool, alerted: bool, time: float
) -> None:
    """Learn an event that came `time` after the last, and set `state.threshold` for the next.

    `before` is the highest of the scores that could mute it.
    """
    if normal and score > before:
        _add(table, before, ALERTS, -1.0)
        _add(table, score, ALERTS, 1.0)
    spent = alerted and normal
    state.overspent += spent
    state.since_update += time
    due = state.since_update >= UPDATE_EVERY
    if due:
        if normal:  # a sample of the time: at thresholds up to this one, the next event would be muted
            _add(table, max(score, before), MUTED, min(state.since_update, 1.0))
        if not math.isnan(state.threshold):
            state.overspent = min(max(state.overspent - state.since_update, -MAX_UNSPENT), MAX_OVERSPENT)
        fading = math.exp(-state.since_update / MEMORY)
        _fade(table, fading)
        state.exposure = state.exposure * fading + MEMORY * (1 - fading)
        state.since_update = 0
    if (due or spent) and state.exposure >= CALIBRATION:
        scale = OVERSPENT_SCALE if state.overspent > 0 else UNSPENT_SCALE
        allowed = state.exposure * math.exp(-state.overspent / scale)
        state.threshold = threshold_for(table, allowed, MAX_MUTED * state.exposure, state.overspent <= -1)


@kernel
def threshold_for(table: np.ndarray, allowed: float, may_mute: float, spare: bool) -> float:
    """The lowest threshold that keeps the past alerts and muted time within bounds, halfway between two levels.

    Many equal scores make one large step, with no threshold that fits. With `spare` budget it is let in, so
    that over time the rate is the budget's wherever the step lies.
    """
    alerts, muted, threshold = 0.0, 0.0, np.nan
    for step in range(len(table)):
        level = table[step, LEVEL]
        if level == -np.inf:
            break
        alerts += table[step, ALERTS]
        muted += table[step, MUTED]
        threshold = np.nextafter(level, np.inf)
        if step and table[step - 1, LEVEL] < np.inf:
            threshold = max(threshold, level / 2 + table[step - 1, LEVEL] / 2)
        if muted > may_mute:
            break
        if alerts > allowed:
            return level if spare else threshold
    return threshold


@kernel
def _add(table: np.ndarray, level: float, column: int, weight: float) -> None:
    """When the table is full its lowest step goes, which matters to no threshold above it."""
    if level == -np.inf or level < table[-1, LEVEL]:
        return
    place, padding = _place(table, level), _place(table, -np.inf)
    if table[place, LEVEL] != level:
        for step in range(padding, place, -1):
            _copy_step(table, step - 1, step)
        table[place, LEVEL], table[place, ALERTS], table[place, MUTED] = level, 0.0, 0.0
    table[place, column] += weight
    if abs(table[place, ALERTS]) + table[place, MUTED] < NEGLIGIBLE:  # a rising score only moves its step up
        for step in range(place, padding):
            _copy_step(table, step + 1, step)
        table[padding, LEVEL] = -np.inf


@kernel(inline=True)
def _place(table: np.ndarray, level: float) -> int:
    """The first step that is not above `level`, or else the last."""
    low, high = 0, len(table) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table[middle, LEVEL] > level else (low, middle)
    return low


@kernel(inline=True)
def _copy_step(table: np.ndarray, source: int, target: int) -> None:
    for column in range(3):
        table[np.uint64(target), column] = table[np.uint64(source), column]


@kernel
def _fade(table: np.ndarray, factor: float) -> None:
    kept = 0
    for step in range(len(table)):
        level, alerts, muted = table[step, LEVEL], table[step, ALERTS] * factor, table[step, MUTED] * factor
        table[step, LEVEL] = -np.inf
        if level > -np.inf and abs(alerts) + muted >= NEGLIGIBLE:
            table[kept, LEVEL], table[kept, ALERTS], table[kept, MUTED] = level, alerts, muted
            kept += 1

"""From the scores of one series to its alerts. Evaluations and live monitors both run this code."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from heldout.base.errors import InputError, check_count, unknown
from heldout.compiled.jit import kernel
from heldout.metrics import budget as budgets
from heldout.metrics import clock
from heldout.metrics.scored import as_seconds, check_threshold

DAY = 86_400
UNITS = ("1000 events", "day")
MUTE = 15
MAX_MUTE = 100_000
ESCALATION = 1.5  # without it, a long stretch of slightly high scores would mute a real incident

_FIELDS = (
    "threshold",  # NaN until the budget allows a first alert
    "scored",
    "muted_for",  # the events that must still stay under the threshold
    "since_alert",
    "peak",  # the highest score since then
    "highest",  # of the recent scores
)
_STATE = np.dtype([(name, np.float64) for name in (*_FIELDS, *budgets.FIELDS, *clock.FIELDS)])


@dataclass(frozen=True)
class AlertRule:
    """When to alert: at a fixed `threshold`, or within a `budget` of false alerts `per` unit.

    After an alert there is no other until `mute` events in a row have stayed under the threshold, unless, at
    least `mute` events later, a score jumps to `ESCALATION` times the highest since the alert.
    """

    threshold: float | None = None
    budget: float | None = None
    per: str = "1000 events"
    mute: int = MUTE

    def __post_init__(self) -> None:
        if (self.threshold is None) == (self.budget is None):
            raise InputError("Give either threshold or budget.")
        if self.per not in UNITS:
            raise unknown("budget unit", self.per, UNITS)
        if self.budget is None:
            check_threshold(self.threshold)
        elif not isinstance(self.budget, numbers.Real) or not 0 < self.budget < math.inf:
            raise InputError(
                f"budget must be a positive number of alarms per {self.per}, not {self.budget!r}."
            )
        check_count("mute", self.mute, minimum=0, maximum=MAX_MUTE)

    @property
    def needs_times(self) -> bool:
        """Whether the budget is one per day."""
        return self.budget is not None and self.per == "day"


class Alerts(NamedTuple):
    """What a rule made of consecutive events of one series.

    Attributes:
        rule: The rule.
        indices: The events that alerted, after muting.
        thresholds: For each event, the one in force; NaN if it had no score, or the budget no threshold yet.
        next_threshold: The one threshold that would have kept the recent past within the budget.
        times: For each event, in seconds, or None.
        watched: For each event, the seconds since the one before, without gaps and steps back; or None.
        timing: For each event, `clock.ON_TIME`, `clock.GAP` or `clock.OUT_OF_ORDER`; or None.
    """

    rule: AlertRule
    indices: np.ndarray
    thresholds: np.ndarray
    next_threshold: float
    times: np.ndarray | None
    watched: np.ndarray | None
    timing: np.ndarray | None


class Alerter:
    """A rule at work on one series. How the events are cut into calls changes nothing.

    Attributes:
        arrays: All of its state.
    """

    def __init__(self, rule: AlertRule) -> None:
        self.rule = rule
        self._state = np.zeros(1, _STATE)
        self._state["threshold"] = np.nan if rule.threshold is None else rule.threshold
        self._state["highest"] = np.inf  # the first scores are high only for want of earlier ones
        budgeted = rule.budget is not None
        self._table = budgets.empty_table()[: None if budgeted else 0]
        self._recent = np.full(rule.mute * budgeted, np.inf)
        self._rate = (rule.budget or 0) / (DAY if rule.needs_times else 1000)
        self._settings = self._rate, rule.needs_times, int(rule.mute)
        self.arrays = [self._state.view(np.float64), self._table, self._recent]

    def take(self, scores: np.ndarray, times: np.ndarray | None, labels: np.ndarray | None) -> Alerts:
        """The alerts among the next events. The label of each is used only after it."""
        count = len(scores)
        if times is None and self.rule.needs_times:
            raise InputError("A budget per day needs the events' times.")
        for name, column in (("times", times), ("labels", labels)):
            if column is not None and column.shape != (count,):
                raise InputError(f"There are {count:,} scores, but the {name} have shape {column.shape}.")
        timed = count * (times is not None)
        raised, thresholds = np.zeros(count, bool), np.empty(count)
        watched, timing = np.empty(timed), np.empty(timed, np.int8)
        events = _floats(scores), _floats(() if times is None else times)
        anomalous = np.zeros(count, bool) if labels is None else labels == 1
        memory = self._state, self._table, self._recent
        steady = _run(*memory, *self._settings, *events, anomalous, raised, thresholds, watched, timing)
        timeline = (None, None, None) if times is None else (times, watched, timing)
        return Alerts(self.rule, raised.nonzero()[0], thresholds, steady, *timeline)

    @property
    def clock(self) -> Any:
        """The record of its state, which holds `clock.FIELDS`."""
        return self._state[0]

    @property
    def threshold(self) -> float:
        """The one for the next event; NaN until the budget allows a first alert."""
        return self.arrays[0].item(0)


def find_alerts(
    scores: ArrayLike,
    times: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    *,
    threshold: float | None = None,
    budget: float | None = None,
    per: str = "1000 events",
    mute: int = MUTE,
) -> Alerts:
    """The alerts that a monitor raises on one series. The options are those of `AlertRule`.

    Args:
        scores: Higher is more anomalous; NaN for an event that was not scored.
        times: Datetimes or seconds.
        labels: 1 for an event known to be anomalous, whose alert then does not spend the budget.
    """
    return Alerter(AlertRule(threshold, budget, per, mute)).take(
        np.asarray(scores, np.float64),
        None if times is None else as_seconds(np.asarray(times)),
        None if labels is None else np.asarray(labels),
    )


def _floats(values: Any) -> np.ndarray:
    """One layout, so that one compiled kernel serves all callers."""
    floats = np.ascontiguousarray(values, np.float64)
    return floats if floats.flags.writeable else floats.copy()


@kernel
def _run(
    states: np.ndarray,
    table: np.ndarray,
    recent: np.ndarray,
    rate: float,
    by_time: bool,
    mute: int,
    scores: np.ndarray,
    times: np.ndarray,
    anomalous: np.ndarray,
    raised: np.ndarray,
    thresholds: np.ndarray,
    watched: np.ndarray,
    timing: np.ndarray,
) -> float:
    state = states[0]
    for event, score in enumerate(scores):
        if len(times):
            watched[event], timing[event] = clock.advance(state, times[event])
        thresholds[event] = np.nan if math.isnan(score) else state.threshold
        if math.isnan(score):
            continue
        reached = score >= state.threshold and not (rate and state.threshold == np.inf)
        raised[event] = _alerts(state, score, reached, mute)
        if rate:
            time = rate * watched[event] if by_time else rate
            before = _slide(state, recent, score)
            budgets.learn(state, table, score, before, not anomalous[event], raised[event], time)
    if rate and not math.isnan(state.threshold):
        return budgets.threshold_for(table, state.exposure, budgets.MAX_MUTED * state.exposure, False)
    return state.threshold


@kernel(inline=True)
def _alerts(state: Any, score: float, reached: bool, mute: int) -> bool:
    """Whether an event alerts, given whether it has `reached` the threshold."""
    state.since_alert += 1
    if not reached:
        state.muted_for = max(state.muted_for - 1, 0)
        return False
    escalates = state.since_alert >= mute and score > ESCALATION * state.peak > 0
    alerts, state.muted_for = state.muted_for <= 0 or escalates, mute
    if alerts:
        state.since_alert, state.peak = 0, score
    state.peak = max(state.peak, score)
    return alerts


@kernel(inline=True)
def _slide(state: Any, recent: np.ndarray, score: float) -> float:
    """The highest of the `recent` scores, among which `score` then replaces the oldest."""
    if not len(recent):
        return -np.inf
    slot, before = int(state.scored) % len(recent), state.highest
    oldest, recent[slot] = recent[slot], score
    state.scored += 1
    if score >= before:
        state.highest = score
    elif oldest == before:
        state.highest = score
        for other in recent:  # numba's own max would import SciPy at every start
            if other > state.highest:
                state.highest = other
    return before

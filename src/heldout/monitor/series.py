"""One watched series: its own copy of the detector, and the state of its alerts."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from heldout.base.errors import InputError
from heldout.base.models import score_sign
from heldout.detectors.core.base import Detector
from heldout.metrics.alerts import Alerter, AlertRule
from heldout.metrics.clock import OUT_OF_ORDER
from heldout.monitor.repeats import TakenRows

MAX_FEATURES = 5
EXPLAINED_AT_ONCE = 256  # events; an alert's features are found by going over its block again
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


@dataclass(frozen=True)
class Alert:
    """The first event of an incident whose score reached the threshold.

    Attributes:
        position: The event's row in its input, from 0.
        time: Its time in seconds since 1970, or None.
        series: The name of its series; empty if there is only one.
        score: The detector's score.
        threshold: The one in force.
        features: Up to five features with their shares of the score, the largest first. It is empty if the
            detector cannot tell.

    Examples:
        >>> print(Alert(7, 60.0, "web-1", 5.5, 3.0, {"cpu": 1.0}).to_json())
        {"position":7,"time":"1970-01-01T00:01:00Z","series":"web-1","score":5.5,"threshold":3.0,"features":{"cpu":1.0}}
    """

    position: int
    time: float | None
    series: str
    score: float
    threshold: float
    features: dict[str, float]

    def to_json(self) -> str:
        """The line that ``heldout watch`` prints, with the time in UTC."""
        try:
            time: Any = None if self.time is None else _EPOCH + datetime.timedelta(seconds=self.time)
        except OverflowError:
            time = self.time
        return msgspec.json.encode({**vars(self), "time": time}).decode()


class Events(NamedTuple):
    """Consecutive events of one series. Labels are 1, 0, or -1 for none."""

    values: np.ndarray
    labels: np.ndarray
    positions: np.ndarray
    times: np.ndarray | None

    def rows(self, index: Any) -> "Events":
        """Those that a slice or row numbers pick."""
        times = None if self.times is None else self.times[index]
        return Events(self.values[index], self.labels[index], self.positions[index], times)


class Series:
    """Scores each event before learning it, as an evaluation does, and turns the scores into alerts.

    Attributes:
        seen: The events that it has learned.
        taken: Its latest rows, by which repeats are known.
        out_of_order: How many of them, in this process, were earlier than the one before.
    """

    def __init__(self, name: str, detector: Any, warmup: int, rule: AlertRule) -> None:
        self.name, self.detector, self.alerter = name, detector, Alerter(rule)
        self.seen = self.out_of_order = 0
        self.taken = TakenRows()
        self._warmup, self._sign = warmup, score_sign(detector)
        self._waits = isinstance(detector, Detector) and detector.warmup is None and not warmup
        self._runs_blocks = getattr(detector, "runs_blocks", False) is True
        self._explains = (
            hasattr(detector, "contributions") and getattr(detector, "is_built_in", False) is True
        )

    def take(
        self, events: Events, names: Sequence[str], explain: bool = True
    ) -> tuple[list[Alert], list[tuple[int, InputError]]]:
        """The alerts, and the position of each event that the detector refused, with its reason."""
        alerts, refused, start = [], [], 0
        explain = explain and self._explains and len(names) > 1
        while start < len(events.values):
            block = events.rows(slice(start, start + EXPLAINED_AT_ONCE if explain else None))
            before = self.detector.snapshot() if explain else None
            scores, error = self._scores(block.values, names, self.seen)
            if len(scores) < len(block.values):
                refused.append((int(block.positions[len(scores)]), error))
                block = block.rows(slice(len(scores)))
            found = self.alerter.take(self._sign * scores, block.times, block.labels)
            rows = found.indices.tolist()
            shares = self._shares(block.values, names, rows, before) if explain and rows else None
            for number, row in enumerate(rows):
                time = None if block.times is None else block.times.item(row)
                figures = scores.item(row), self._sign * found.thresholds.item(row)
                features = shares[number] if shares else dict.fromkeys(names if len(names) == 1 else (), 1.0)
                alerts.append(Alert(block.positions.item(row), time, self.name, *figures, features))
            if found.timing is not None:
                self.out_of_order += int(np.count_nonzero(found.timing == OUT_OF_ORDER))
            self.seen += len(scores)
            start += len(scores) + (error is not None)
        return alerts, refused

    def _scores(self, values: np.ndarray, names: Sequence[str], seen: int) -> tuple[np.ndarray, Any]:
        """The scores up to the first event that is refused, and the refusal."""
        detector, warmup = self.detector, max(self._warmup - seen, 0)
        if self._runs_blocks:
            run = detector.run_block(values, names, warmup, False, self._waits)
            return run.scores, run.error
        scores: list[float] = []
        try:
            for row in values.tolist():
                event, score = dict(zip(names, row, strict=True)), math.nan
                if len(scores) >= warmup and not (self._waits and not detector.is_ready):
                    score = float(detector.score_one(event.copy()))
                    if not math.isfinite(score):
                        raise InputError(f"A score must be a finite number, not {score}.")
                detector.learn_one(event)
                scores.append(score)
        except InputError as error:
            return np.array(scores), error
        return np.array(scores), None

    def _shares(
        self, values: np.ndarray, names: Sequence[str], rows: list[int], before: Any
    ) -> list[dict[str, float]]:
        """Take the detector back to `before` the block, and through it again with a stop at each of the `rows`."""
        self.detector.restore(before)
        shares, done = [], 0
        for row in [*rows, len(values)]:
            self._scores(values[done:row], names, self.seen + done)
            if (done := row) < len(values):
                found = self.detector.contributions(dict(zip(names, values[row].tolist(), strict=True)))
                largest = list(found.items())[:MAX_FEATURES]
                shares.append({name: round(share, 3) for name, share in largest if round(share, 3)})
        return shares

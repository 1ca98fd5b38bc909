"""A detector and a rule for alerts, at work on any number of series."""

import copy
import dataclasses
import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from heldout.base.documents import blaming
from heldout.base.errors import InputError, check_count
from heldout.base.models import score_sign
from heldout.base.storage import atomic_write
from heldout.detectors.config import DetectorConfig
from heldout.detectors.core.base import Detector
from heldout.detectors.core.model import not_built_in
from heldout.detectors.stored import build
from heldout.files.live import Arrivals, LiveReader
from heldout.files.streams.converter import Readings
from heldout.files.streams.preparation import PATIENCE
from heldout.masking import mask_text, stored_name
from heldout.metrics.alerts import MUTE, AlertRule
from heldout.monitor import repeats, state
from heldout.monitor.series import Alert, Events, Series

MAX_SERIES = 20_000

logger = logging.getLogger("heldout")


class _Header(msgspec.Struct):
    detector: dict[str, Any]
    warmup: int
    rule: AlertRule
    seen: list[tuple[str, int]]
    reading: dict[str, Any] | None
    bookmark: str
    has_rows: bool
    announced: list[str] = []


class Monitor:
    """Turns live events into alerts, exactly as `compare_detectors` counted them.

    Each series (a host, a customer) gets its own copy of the detector and its own threshold. A new one warms up
    by itself. Each event is scored before it is learned. A timed row that it has taken before is skipped.

    Args:
        detector: A catalog id, a config, or a model with ``score_one`` and ``learn_one``, which is only copied.
        threshold: Alert at this score. Give this or `budget`.
        budget: The false alerts to allow each series `per` unit. Its threshold then follows its past scores.
        per: "1000 events" or "day".
        mute: After an alert, raise no other until this many events in a row were under the threshold.
        warmup: The events that a series only learns; by default, the detector's own number.

    Attributes:
        reader: What turns raw rows into events, once a stream has been learned.
        bookmark: Any text that tells where its input stands. It is saved with the monitor.
        announced: The alerts, as JSON, that are out although their rows are not yet taken. It is saved too.
        n_repeats: The events that it has skipped since it was made or loaded, because it had taken them before.

    Examples:
        >>> import heldout
        >>> monitor = Monitor("z_score", threshold=4)
        >>> monitor.learn(heldout.Stream.from_arrays([1, 3] * 50, names=["load"]))[2:]
        []
        >>> [(alert.position, alert.score) for alert in monitor.update([{"load": 2}, {"load": 9}, {"load": 9}])]
        [(1, 7.03...)]
        >>> monitor.save("monitor")
        >>> heldout.load("monitor").update({"load": 9})  # the same incident
        []
    """

    def __init__(
        self,
        detector: Any,
        *,
        threshold: float | None = None,
        budget: float | None = None,
        per: str = "1000 events",
        mute: int = MUTE,
        warmup: int | None = None,
    ) -> None:
        self._detector = _model(detector)
        rule = AlertRule(threshold, budget, per, mute)
        turned = None if threshold is None else score_sign(self._detector) * float(threshold)
        self._rule = dataclasses.replace(
            rule, threshold=turned, budget=budget and float(budget), mute=int(mute)
        )
        if warmup is None:
            is_new = isinstance(self._detector, Detector) and not self._detector.n_samples_seen
            warmup = (self._detector.warmup or 0) if is_new else 0
        self._warmup = check_count("warmup", warmup, minimum=0)
        self._series: dict[str, Series] = {}
        self.reader: LiveReader | None = None
        self.bookmark = ""
        self.announced: list[str] = []
        self.n_repeats = 0
        self._input, self._may_continue = 0, False

    def __repr__(self) -> str:
        return f"<Monitor of {len(self._series):,} series: {self._detector!r}>"

    @property
    def thresholds(self) -> dict[str, float]:
        """Each series' threshold for its next event; NaN while a budget has set none."""
        sign = score_sign(self._detector)
        return {name: sign * series.alerter.threshold for name, series in self._series.items()}

    def learn(self, stream: Any, series: str | None = None) -> list[Alert]:
        """Go through past events. Their columns, and the way they were read, hold for the rows to come.

        Args:
            stream: A `Stream`, or what `Stream.split` returns. Alerts during its labelled incidents do not spend
                the budget.
            series: The name of its series, if not the stream's own.

        Returns:
            The alerts that it would have raised, without their features.
        """
        if isinstance(stream, Mapping):
            return [alert for each in stream.values() for alert in self.learn(each)]
        watched, alerts = self._named(stream.series if series is None else series), []
        latest: deque[Any] = deque()
        first = None
        for block in stream.blocks():
            found, refused = watched.take(Events(*block[1:]), block.names, explain=False)
            if refused:
                raise InputError(f"{stream.name}, event {refused[0][0]}: {refused[0][1]}")
            alerts += found
            if block.times is not None and len(block.times):
                first = block.times[:PATIENCE] if first is None else first
                latest.append(block)
                if sum(len(each.times) for each in latest) - len(latest[0].times) >= self._rows_each:
                    latest.popleft()
        if self.reader is None:
            self.reader = LiveReader(stream.reading)
        else:
            self.reader.adopt(stream.reading)
        if first is not None:  # only now is it known which features are plain readings
            times = np.concatenate([block.times for block in latest])
            prints = np.concatenate(
                [repeats.fingerprints(block.values, self.reader.layout)[0] for block in latest]
            )
            watched.taken.learn(times, prints, first, self._rows_each)
        return alerts

    def update(self, rows: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> list[Alert]:
        """Take new rows, with the columns of the learned stream. A call takes about a millisecond, so pass many.

        A bad row, or one that it has taken before, is skipped, with a warning from the logger ``heldout``. A label,
        if given, is used as in `learn`.

        Args:
            rows: A dictionary, or several in order.

        Returns:
            Their alerts.
        """
        if self.reader is None:
            raise InputError(
                "This monitor does not know its columns yet. Call learn(stream) with some past events."
            )
        self.begin(may_continue=True)
        before, records = self.n_repeats, [rows] if isinstance(rows, Mapping) else rows
        alerts, problems = self.take(self.reader.feed_records(records, self.screen))
        for problem in [*problems, *repeats.in_words(self.n_repeats - before)]:
            logger.warning("%s", problem)
        return alerts

    def begin(self, may_continue: bool = False) -> None:
        """Note that another input begins, which may repeat rows of the last."""
        self._input, self._may_continue = self._input + 1, may_continue

    def screen(self, events: Readings) -> np.ndarray:
        """Which of the events that `reader` has lined up are new. They count as taken from now on."""
        assert self.reader is not None
        prints, masks = repeats.fingerprints(events.values, self.reader.layout)
        new = np.ones(len(prints), bool)
        for _, series, rows in self._by_series(events.series):
            if series is not None:
                if series.taken.input != self._input:
                    series.taken.begin(self._input, self._may_continue)
                new[rows] = series.taken.take(events.ticks[rows], prints[rows], masks[rows], self._rows_each)
        self.n_repeats += len(new) - int(np.count_nonzero(new))
        return new

    def take(self, arrivals: Arrivals) -> tuple[list[Alert], list[str]]:
        """The alerts among what `reader` has read, in order, and a sentence on each thing that was wrong."""
        assert self.reader is not None
        alerts, problems = [], list(arrivals.problems)
        events = Events(arrivals.values, arrivals.labels, arrivals.positions, arrivals.times)
        for name, series, rows in self._by_series(arrivals.series):
            if series is None:
                problems.append(
                    mask_text(f"Series {name!r:.80} is not watched: the limit is {MAX_SERIES:,} series.")
                )
                continue
            was_in_order = not series.out_of_order
            found, refused = series.take(events.rows(rows), self.reader.names)
            alerts += found
            problems += [
                mask_text(f"The event at position {place} is skipped: {error}") for place, error in refused
            ]
            if was_in_order and series.out_of_order:
                whose = f" of {name!r:.80}" if name else ""
                problems.append(
                    mask_text(f"The times{whose} go back. Those rows are new, so they are scored.")
                )
        return sorted(alerts, key=lambda alert: alert.position), problems

    def prime(self) -> None:
        """Load the compiled code on a copy of the detector, so that the first real event does not wait for it."""
        if self.reader is not None:
            times = np.zeros(1) if self._rule.needs_times else None
            event = Events(
                np.ones((1, len(self.reader.names))), np.zeros(1, np.int8), np.zeros(1, int), times
            )
            loaded = map(copy.deepcopy, list(self._series.values())[:1])  # it runs code that checks its state
            for series in (self._new_series(""), *loaded):
                series.take(event, self.reader.names)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all of its state, whole or not at all, for `heldout.load` and ``heldout watch``. It holds no code."""
        state.check_unwatched(path)
        with atomic_write(path) as file:
            self.write(file)

    def write(self, file: IO[bytes]) -> None:
        """`save` to an open file."""
        if not isinstance(self._detector, Detector):
            raise not_built_in(self._detector)
        seen = [(stored_name(name), series.seen) for name, series in self._series.items()]
        reading = None if self.reader is None else self.reader.reading()
        header = _Header(
            self._detector.describe(),
            self._warmup,
            self._rule,
            seen,
            reading,
            self.bookmark,
            True,
            self.announced,
        )
        state.write_state(file, msgspec.to_builtins(header), [self._new_series(""), *self._series.values()])
        for series in self._series.values():
            state.write_frame(file, series.taken.pack(self._input))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Monitor":
        """The monitor that `save` wrote, which goes on exactly where that one stood."""
        with Path(path).open("rb") as file:
            body = state.read_header(file, path)
            with blaming(path):
                header = msgspec.convert(body, _Header)
                monitor = cls(build(header.detector), threshold=0, warmup=header.warmup)
                monitor._rule, monitor.bookmark, monitor.announced = (
                    header.rule,
                    header.bookmark,
                    header.announced,
                )
                monitor.reader = None if header.reading is None else LiveReader(header.reading)
                state.read_series(file, template := monitor._new_series(""))
                monitor._detector = template.detector
                for name, seen in header.seen:
                    state.read_series(file, series := monitor._named(name))
                    series.seen = seen
                for series in monitor._series.values():
                    if header.has_rows:
                        series.taken.unpack(state.read_frame(file), monitor._input)
                    else:
                        series.taken.span = repeats.span_of(series.alerter.clock)
        return monitor

    @property
    def _rows_each(self) -> int:
        return max(repeats.ROWS_EACH, repeats.ROWS_IN_ALL // len(self._series))

    def _by_series(self, codes: np.ndarray) -> Iterator[tuple[str, Series | None, np.ndarray]]:
        """The name, the series unless it is one too many, and the rows, for each of the reader's codes."""
        assert self.reader is not None
        order = np.argsort(codes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else ():
            name = self.reader.series[codes[rows[0]]]
            fits = len(self._series) < MAX_SERIES or name in self._series or stored_name(name) in self._series
            yield name, self._named(name) if fits else None, rows

    def _named(self, name: str) -> Series:
        if name not in self._series:
            stored = stored_name(name)
            self._series[name] = (
                self._series.pop(stored) if stored in self._series else self._new_series(name)
            )
            self._series[name].name = name
        return self._series[name]

    def _new_series(self, name: str) -> Series:
        return Series(name, copy.deepcopy(self._detector), self._warmup, self._rule)


def _model(detector: Any) -> Any:
    detector = {"model": {"id": detector}} if isinstance(detector, str) else detector
    detector = DetectorConfig.from_mapping(detector) if isinstance(detector, Mapping) else detector
    if isinstance(detector, DetectorConfig):
        return detector.build()
    if isinstance(detector, type) or not (hasattr(detector, "score_one") and hasattr(detector, "learn_one")):
        raise InputError(
            f"A monitor needs a detector with score_one and learn_one; this is {detector!r:.80}."
        )
    return copy.deepcopy(detector)

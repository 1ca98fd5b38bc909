"""One pass over a whole source, after its history: in file order, or series by series."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from heldout.base.errors import InputError
from heldout.files import schema
from heldout.files.formats.rows import BadRows, Batch, Rows
from heldout.files.options import find_column, listed, option
from heldout.files.parsing import cells
from heldout.files.parsing.labels import UNLABELLED
from heldout.files.parsing.numbers import Numbers
from heldout.files.streams.converter import Converter, Readings
from heldout.files.streams.counters import with_counters
from heldout.files.streams.history import history_clock
from heldout.files.streams.incidents import Incidents
from heldout.files.streams.preparation import Preparation
from heldout.files.streams.stored import as_json, stored_reading
from heldout.files.streams.survey import StreamOptions, Survey
from heldout.files.streams.tally import Tally, spelling_notes

SAMPLE_SERIES = 50
MAX_PIVOT_GROWTH = 100


class FilePass:
    """Reads, prepares and labels every row, and keeps count of what it met."""

    def __init__(
        self,
        rows: Rows,
        history: Rows | None,
        survey: Survey,
        wanted: StreamOptions,
        incidents: Incidents | None,
    ) -> None:
        self.rows, self.history, self.survey, self.wanted, self.incidents = (
            rows,
            history,
            survey,
            wanted,
            incidents,
        )
        self.layout = survey.layout
        self.converter = Converter(self.layout, Numbers(rows.options, rows.plain_points))
        self._notes: list[str] = []
        self._first_position = self._n_history = 0  # the history's rows come first
        self._changed: dict[str, None] = {}
        self._stored_layout: Any = None
        self._not_in_history = np.ones(len(self.layout.inputs), bool)
        self._row_numbers: list[
            tuple[int, Rows, Sequence[int]]
        ] = []  # of each batch, after its first position

    def in_order(self) -> Iterator[Readings]:
        """The events of a source with one series, a batch at a time."""
        batches = (readings for readings in self._readings() if len(readings.ticks))
        first = next(batches)
        self._begin([first.values[: schema.SAMPLE_CELLS]])
        for readings in itertools.chain([first], batches):
            yield self._events(readings, "")
            self._check_one_series()

    def by_series(self) -> Iterator[tuple[str, Readings]]:
        """All the events of each series, in the order in which the series first came."""
        buckets = _Buckets(len(self.layout.inputs))
        for readings in self.rows.read_ahead(self._readings()):
            buckets.add(readings)
        self.layout = replace(self.layout, metrics=tuple(self.converter.metrics))
        if self.incidents:
            self.incidents.match_series(self.converter.series)
        pivoting = Preparation(self.layout)
        lined_up = (self._lined_up(buckets.pop(code), pivoting) for code in self.converter.series.values())
        first = list(itertools.islice(lined_up, SAMPLE_SERIES))
        self._begin([events.values[: schema.SAMPLE_CELLS] for events in first])
        for name in self.converter.series:
            events = first.pop(0) if first else next(lined_up)
            if events.positions.max() >= self._first_position:  # else it ended within the history
                self.tally.next_series()
                yield name, self._events(events, name)
        self._check_one_series()

    def first_counters(self) -> list[str]:
        """The counters, which the first batch decides."""
        next(self.in_order())
        return list(self.layout.counters)

    def finish(self) -> list[str]:
        """The notes on this pass."""
        layout, (_, normal, anomalous) = self.layout, self.tally.labels
        if not self.tally.labels.sum():
            raise InputError(
                f"{self.rows.name} ends before every feature has a value, and every counter two."
            )
        for named, count in ((self.wanted.anomaly, anomalous), (self.wanted.normal, normal)):
            if named is not None and layout.label is not None and not count:
                raise InputError(f"No row of column {layout.label!r} has the label {named!r}.")
        numbers = self.converter.numbers
        marks: Any = (
            dict.fromkeys(layout.needed, mark) if (mark := self.rows.options.decimal) else numbers.marks
        )
        self.layout = replace(layout, marks=marks, units=numbers.units)
        for columns, names in ((layout.by, self.converter.series), (layout.pivot, layout.metrics)):
            self._notes += spelling_notes(columns, names)
        notes = self._notes + self.tally.notes(self.preparation, self._n_history)
        return notes + (
            self.incidents.finish(self.converter.n_rows - self._first_position) if self.incidents else []
        )

    def reading(self, series: str) -> dict[str, Any]:
        """What a `LiveReader` needs to go on with one series, after `finish`."""
        self._stored_layout = self._stored_layout or as_json(self.layout)
        state = {series: self.preparation.state(self.converter.series[series])}
        return stored_reading(self._stored_layout, state, self._last_time)

    def _readings(self) -> Iterator[Readings]:
        self._last_time: float | None = None
        converter, numbers = self.converter, self.converter.numbers
        for rows in filter(None, (self.history, self.rows)):
            self._first_position = converter.n_rows
            clock, newest_first = self.survey.layout.clock, self.survey.newest_first
            if rows is not self.rows and clock:
                clock, newest_first = history_clock(
                    clock, rows, self.rows, partial(self._needed, history=rows)
                )
            converter.layout, converter.direction = (
                replace(converter.layout, clock=clock),
                -1 if newest_first else 1,
            )
            if getattr(self.history, "separator", None) != getattr(self.rows, "separator", None):
                numbers.marks, numbers.plain_points = {}, rows.plain_points  # another program wrote it
            batches = self._converted(rows)
            if newest_first:
                batches = (part.take(slice(None, None, -1)) for part in _last_to_first(list(batches)))
            for readings in batches:
                self._last_time = float(readings.ticks[-1]) if len(readings.ticks) else self._last_time
                yield readings

    def _converted(self, rows: Rows) -> Iterator[Readings]:
        bad = BadRows(rows)
        for batch in rows.read_ahead(rows.batches()):  # splitting takes as long as converting
            if rows is self.rows:
                self._watch_constants(batch)
            elif len(batch.numbers):
                batch.columns = self._needed(batch.columns, rows)
            else:
                bad.add(batch)
                continue
            self._remember_numbers(rows, batch)
            readings = self.converter.convert(batch, lambda _, row, at=batch.numbers: rows.place(at[row]))  # type: ignore[misc]
            bad.add(batch)
            if self.history and not self.layout.pivot and len(readings.ticks):
                self._check_history_has_values(rows, readings)
            yield readings
        self._notes += bad.finish()

    def _needed(self, columns: dict[str, Any], history: Rows) -> dict[str, Any]:
        try:
            return {name: columns[find_column(name, list(columns))] for name in self.layout.needed}
        except InputError as error:
            raise InputError(
                f"{self.rows.name} does not continue its history, {history.name}. {error}"
            ) from None

    def _check_history_has_values(self, rows: Rows, readings: Readings) -> None:
        """0 would stand in throughout, which suits only a feature that is mostly empty later too."""
        if not (lacking := self._not_in_history).any():
            return
        filled = ~np.isnan(readings.values)
        if rows is not self.rows:
            lacking &= ~filled.any(axis=0)
        elif names := list(itertools.compress(self.layout.inputs, lacking & (filled.mean(axis=0) > 0.5))):
            raise InputError(
                f"{getattr(self.history, 'name', '')} has no value of {listed(names)}, so it cannot show "
                f"what is normal. Give a history that has some, or use {option('ignore', names)}."
            )

    def _lined_up(self, readings: Readings, pivoting: Preparation) -> Readings:
        """A long file may list one metric after another, so its rows are sorted by time."""
        if not self.layout.pivot:
            return readings
        n_times = np.unique(readings.ticks).size
        if n_times * len(self.layout.metrics) > max(MAX_PIVOT_GROWTH * len(readings.ticks), 1e6):
            raise InputError(
                f"The {len(self.layout.metrics):,} values of {listed(self.layout.pivot)} hardly ever share a time, so "
                "they cannot form events. Make a stream of each with "
                f"{option('by', [*self.layout.by, *self.layout.pivot])}."
            )
        in_history = readings.positions < self._first_position
        return pivoting.pivot(readings.take(np.lexsort((readings.ticks, ~in_history))), final=True)

    def _begin(self, starts: list[np.ndarray]) -> None:
        self.layout = with_counters(self.layout, starts, self.wanted)
        self.preparation, self.tally = Preparation(self.layout), Tally(self.layout, self._place)

    def _events(self, readings: Readings, series: str) -> Readings:
        events = self.preparation.complete(readings)
        own = (
            events.positions >= self._first_position
            if self.history is None or self._first_position
            else False
        )
        self._n_history += len(events.ticks) - int(np.count_nonzero(own))
        if self.incidents and np.any(own):
            labels = np.full(len(events.ticks), UNLABELLED, np.int8)
            later = events._replace(
                values=events.positions, positions=events.positions - self._first_position
            )
            labels[own] = self.incidents.labels(later.take(own), series)
            events = events._replace(labels=labels)
        self.tally.add(events)
        return events

    def _watch_constants(self, batch: Batch) -> None:
        for name, value in self.survey.constants.items():
            if (
                name not in self._changed
                and pc.any(pc.not_equal(cells.trimmed(batch.columns[name]), value)).as_py()
            ):
                self._changed[name] = None

    def _check_one_series(self) -> None:
        """In a large file, one series may follow another beyond the rows that were surveyed."""
        if self._changed and self.tally.overlaps:
            raise InputError(
                f"{self.rows.name} goes over the same times again for each {listed(list(self._changed))}. Make a "
                f"stream of each with Stream.split and {option('by', [*self.layout.by, *self._changed])}."
            )

    def _remember_numbers(self, rows: Rows, batch: Batch) -> None:
        numbers: Any = (
            np.union1d(batch.numbers, list(batch.broken)).astype(int) if batch.broken else batch.numbers
        )
        if len(numbers):
            unbroken = range(numbers[0], numbers[-1] + 1)  # it takes no memory
            self._row_numbers.append(
                (self.converter.n_rows, rows, unbroken if len(unbroken) == len(numbers) else numbers)
            )

    def _place(self, position: int) -> str:
        first, rows, numbers = next(each for each in reversed(self._row_numbers) if each[0] <= position)
        return rows.place(int(numbers[position - first]))


class _Buckets:
    """The readings of each series as one growing buffer, which keeps the memory close to their own size."""

    def __init__(self, width: int) -> None:
        kinds = [("values", float, (width,)), ("labels", np.int8), ("positions", np.int64), ("ticks", float)]
        self._record = np.dtype([*kinds, ("metrics", np.int16)])
        self._buffers: dict[int, bytearray] = {}

    def add(self, readings: Readings) -> None:
        order = np.argsort(readings.series, kind="stable")
        records = np.empty(len(order), self._record)
        for name in self._record.names or ():
            records[name] = getattr(readings, name)[order]
        codes, starts = np.unique(readings.series[order], return_index=True)
        data, edges = records.view(np.uint8).data, (np.append(starts, len(order)) * records.itemsize).tolist()
        for code, (start, stop) in zip(codes.tolist(), itertools.pairwise(edges), strict=True):
            self._buffers.setdefault(code, bytearray()).extend(data[start:stop])

    def pop(self, code: int) -> Readings:
        records = np.frombuffer(self._buffers.pop(code), self._record)
        columns = (records[name].copy() for name in ("values", "labels", "positions", "ticks"))
        return Readings(*columns, np.full(len(records), code), records["metrics"].astype(np.int64))  # type: ignore[call-arg]


def _last_to_first(parts: list[Readings]) -> Iterator[Readings]:
    while parts:
        yield parts.pop()

"""Rows that are still arriving, as lines of CSV or JSON, read exactly as the evaluated file was."""

import csv
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.base.errors import InputError
from heldout.files.formats.delimited import SEPARATORS
from heldout.files.formats.json_rows import read_known_keys
from heldout.files.formats.rows import MAX_ROW_BYTES, Batch, uneven_row
from heldout.files.options import ReadOptions, listed, plain_name
from heldout.files.parsing.cells import matches
from heldout.files.parsing.numbers import Numbers
from heldout.files.streams.converter import Converter, Readings
from heldout.files.streams.preparation import Preparation
from heldout.files.streams.stored import Progress, parse_reading, stored_reading
from heldout.masking import stored_name

NUMBER_STARTS = frozenset("0123456789-")

# Says which events to keep, before they change a rate or a count.
Screen = Callable[[Readings], np.ndarray]


class Arrivals(NamedTuple):
    """The events that some rows completed, in order, and a sentence on each row that was skipped.

    Attributes:
        values: A row for each event, with a column for each of the reader's `names`.
        labels: 1, 0, or -1 for none.
        positions: Each event's row of data in the input, from 0.
        times: Seconds since 1970, or None.
        series: Each event's place in the reader's `series`.
    """

    values: np.ndarray
    labels: np.ndarray
    positions: np.ndarray
    times: np.ndarray | None
    series: np.ndarray
    problems: list[str]


class LiveReader:
    r"""Turns bytes into events as they come. The events do not depend on how the bytes are cut.

    A line is a row of CSV, a JSON object, or a header, which holds for the lines below it. Before any header,
    the columns are those of the evaluated file, with or without its label.

    Args:
        reading: `Stream.reading`, or what `reading` returned.

    Examples:
        >>> import pandas as pd, heldout
        >>> past = pd.DataFrame({"time": [0, 1, 2], "cpu": [0.5, 0.75, 0.25]})
        >>> reader = LiveReader(heldout.Stream.from_frame(past).reading)
        >>> got = reader.feed(b"3,\n4,oops\n5,0.9\n6,0.")
        >>> got.values.tolist(), got.problems, reader.offset
        ([[0.25], [0.9]], ["The input, line 2: column 'cpu' holds 'oops', not a finite number."], 16)
    """

    def __init__(self, reading: Mapping[str, Any]) -> None:
        stored = parse_reading(reading)
        self.layout, self.names, self._progress = stored.layout, stored.layout.names, stored.progress
        numbers = Numbers(ReadOptions(), is_live=True)
        numbers.units = dict.fromkeys(self.layout.needed, "") | self.layout.units
        self._converter, self._preparation = Converter(self.layout, numbers), Preparation(self.layout)
        self._converter.last_time = np.nan if stored.last_time is None else stored.last_time
        self._known = {_bare(name): name for name in (*self.layout.columns, *self.layout.needed)}
        self._unfinished = bytearray()
        self.series: list[str] = list(self._converter.series)
        self._restore(stored.series)

    @property
    def offset(self) -> int:
        """The bytes of the input that are dealt with. After a stop, go on from there."""
        return self._progress.offset

    def adopt(self, reading: Mapping[str, Any]) -> None:
        """Go on with the series of another stream from the same file too."""
        stored = parse_reading(reading)
        if stored.layout.names != self.names:
            raise InputError(
                f"One stream has the features {listed(self.names)}, another {listed(stored.layout.names)}."
            )
        self._restore(stored.series)

    def start(self, name: str = "The input") -> None:
        """Begin a new input, at its first byte. The series keep their state."""
        self._progress, self._unfinished = Progress(name), bytearray()

    def reading(self) -> dict[str, Any]:
        """All that is needed to go on at `offset`, as JSON types. Addresses and keys are hashed."""
        # A series that has come again under its own name is listed later, and so replaces its stored self.
        states = {
            stored_name(name): self._preparation.state(code) for name, code in self._converter.series.items()
        }
        values = {name: tuple(map(stored_name, own)) for name, own in self.layout.vocabularies.items()}
        layout = replace(self.layout, units=self._converter.numbers.units, vocabularies=values)
        last = self._converter.last_time
        return stored_reading(layout, states, None if np.isnan(last) else float(last), self._progress)

    def feed(self, data: bytes, final: bool = False, screen: Screen | None = None) -> Arrivals:
        """The events that `data` completes. With `final`, an unfinished line and half-filled events end too."""
        progress, waiting = self._progress, self._unfinished
        if progress.skipping:
            _, found, rest = data.partition(b"\n")
            progress.offset, progress.skipping, data = (
                progress.offset + len(data) - len(rest),
                not found,
                rest,
            )
        end = len(data) if final else data.rfind(b"\n") + 1
        whole = waiting + data[:end] if end or final else bytearray()
        self._unfinished = waiting = bytearray(data[end:]) if end or final else waiting + data
        if len(waiting) > MAX_ROW_BYTES:
            whole, self._unfinished, progress.skipping = whole + waiting, bytearray(), True
        lines = whole.decode(self.layout.encoding, "replace").removesuffix("\n").split("\n") if whole else []
        if not progress.n_lines and b"\n" not in whole and b"\r" in whole.strip():
            raise InputError(
                f"{progress.name} ends its lines with a bare carriage return. Save it with line feeds, or pipe it "
                "through tr '\\r' '\\n'."
            )
        arrivals = self._read(lines, final, screen)
        progress.offset += len(whole)
        return arrivals

    def feed_records(self, records: Iterable[Mapping[str, Any]], screen: Screen | None = None) -> Arrivals:
        """The events that these rows complete."""
        return self._read([json.dumps(dict(record), default=_plain) for record in records], False, screen)

    def _restore(self, states: Mapping[str, Any]) -> None:
        codes = self._converter.series
        for name, state in states.items():
            if name not in codes:
                codes[name] = len(codes)
                self.series.append(name)
            self._preparation.restore(codes[name], state)

    def _add_series(self, name: str) -> None:
        codes, preparation = self._converter.series, self._preparation
        self.series.append(name)
        if (stored := stored_name(name)) != name and stored in codes:
            state = preparation.state(codes[stored])
            preparation.restore(codes[name], state)
            preparation.restore(codes[stored], state | {"pending": [0] * len(state["pending"])})

    def _read(self, lines: list[str], final: bool, screen: Screen | None) -> Arrivals:
        progress, converter, parts, problems = self._progress, self._converter, [], []
        converter.n_rows = progress.n_rows
        for batch, marks in self._batches(lines):
            converter.numbers.marks, batch.explains_all = marks, True
            parts.append(converter.convert(batch, lambda *_: progress.name))
            problems += [
                f"{progress.name}, line {line}: {reason}." for line, reason in sorted(batch.problems.items())
            ]
        progress.n_lines, progress.n_rows = progress.n_lines + len(lines), converter.n_rows
        if len(self.series) < len(converter.series):
            for name in list(converter.series)[len(self.series) :]:
                self._add_series(name)
        events = self._preparation.pivot(Readings.joined(parts), final)
        is_timed = self.layout.clock is not None and self.layout.clock.is_real
        if screen and is_timed and not (kept := screen(events)).all():
            events = events.take(kept)
        events = self._preparation.complete(events)
        times = events.ticks if is_timed else None
        return Arrivals(events.values, events.labels, events.positions, times, events.series, problems)

    def _batches(self, lines: list[str]) -> Iterable[tuple[Batch, dict[str, Any]]]:
        """The runs of lines that are read alike, with their decimal marks. There is at least one."""
        progress = self._progress
        rows: list[list[str]] = []
        numbers: list[int] = []
        objects: dict[int, str] = {}
        broken: dict[int, str] = {}
        separator = progress.separator or self.layout.separator
        width = len(progress.columns or ()) or -1
        for number, line in enumerate(lines, progress.n_lines + 1):
            row = line.split(separator)
            # Most lines are plain rows: as wide as the last, with a number, which a header lacks.
            if (
                len(row) != width
                or objects
                or '"' in line
                or not _has_value(row)
                or len(line) > MAX_ROW_BYTES
            ):
                line = line.lstrip("\ufeff \t" if separator != "\t" else "\ufeff ")
                is_object = line.startswith("{") and len(line) <= MAX_ROW_BYTES
                header = None if is_object else self._header(line, number)
                if header or (rows or broken if is_object else objects):
                    yield self._json_batch(objects) if objects else self._csv_batch(rows, numbers, broken)
                    rows, numbers, objects, broken = [], [], {}, {}
                if header:
                    progress.columns, progress.separator = header
                    width, separator = len(header[0]), header[1]
                elif is_object:
                    objects[number] = line
                if header or is_object or not line.replace(separator, "").strip():
                    continue
                row = _cells(line, separator)
                width = self._width(len(row))
                if len(line) > MAX_ROW_BYTES or len(row) < width or any(cell.strip() for cell in row[width:]):
                    too_long = "it is longer than the limit of 4 MB" * (len(line) > MAX_ROW_BYTES)
                    broken[number], width = (
                        too_long or uneven_row(len(row), width),
                        len(progress.columns or ()) or -1,
                    )
                    continue
                row = row[:width]
            rows.append(row)
            numbers.append(number)
        yield self._json_batch(objects) if objects else self._csv_batch(rows, numbers, broken)

    def _header(self, line: str, number: int) -> tuple[tuple[str, ...], str] | None:
        """The columns and the separator, if the line names most of the needed columns."""
        needed = self.layout.needed
        if len(line) > MAX_ROW_BYTES or not any(word in _bare(line) for word in map(_bare, needed[:3])):
            return None
        for separator in dict.fromkeys([self.layout.separator, *SEPARATORS]):
            found = [self._known.get(_bare(cell), cell) for cell in _cells(line, separator)]
            lacking = [name for name in needed if name not in found]
            if not lacking:
                return tuple(found), separator
            if len(set(found) & set(self._known.values())) > max(1, len(found) / 2):
                raise InputError(f"{self._progress.name}, line {number}: the header lacks {listed(lacking)}.")
        return None

    def _width(self, found: int) -> int:
        """The number of columns. Without a header, the first row that fits shows whether the label is there."""
        progress, columns = self._progress, self.layout.columns
        unlabelled = tuple(name for name in columns if name != self.layout.label)
        progress.columns = progress.columns or {len(unlabelled): unlabelled, len(columns): columns}.get(found)
        return len(progress.columns or columns) if progress.columns or found < len(columns) else found + 1

    def _csv_batch(
        self, rows: list[list[str]], numbers: list[int], broken: dict[int, str]
    ) -> tuple[Batch, Any]:
        names = self._progress.columns or self.layout.columns
        cells = pa.array(list(itertools.chain.from_iterable(rows)), pa.string())
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
        places = {name: np.arange(place, len(cells), len(names)) for place, name in enumerate(names)}
        wanted = [*self.layout.needed, *(name for name in names if name == self.layout.label)]
        columns = {
            name: cells.take(places[name]) if name in places else pa.nulls(len(rows), pa.string())
            for name in wanted
        }
        marks = set(self.layout.marks.values())
        usual = dict.fromkeys(wanted, marks.pop()) if len(marks) == 1 else {}
        batch, usual = Batch(columns, np.array(numbers, np.int64), broken), usual | self.layout.marks
        if self._progress.separator not in (None, self.layout.separator):
            self._reject_other_marks(batch, usual)
        return batch, usual

    def _reject_other_marks(self, batch: Batch, marks: Mapping[str, str]) -> None:
        """With another separator may come another decimal mark, and 1,032 must not pass for a thousand."""
        layout, batch.explains_all = self.layout, True
        for name in layout.inputs:
            if name not in layout.hashed and name not in layout.vocabularies:
                own = marks.get(name, ".")
                other = matches(batch.columns[name], r"\d[.,]\d") & ~matches(batch.columns[name], f"[{own}]")
                batch.reject(name, other, f"a number with the evaluated file's decimal mark, {own!r}")

    def _json_batch(self, lines: Mapping[int, str]) -> tuple[Batch, Any]:
        keys = [*self.layout.needed, *filter(None, [self.layout.label])]
        return read_known_keys(
            list(lines.values()), np.fromiter(lines, np.int64), keys, self.layout.inputs
        ), {}


def _has_value(row: Sequence[str]) -> bool:
    """Whether a cell starts like a number, as in no header."""
    return (
        row[0][:1] in NUMBER_STARTS or row[-1][:1] in NUMBER_STARTS or row[len(row) // 2][:1] in NUMBER_STARTS
    )


def _cells(line: str, separator: str) -> list[str]:
    """A row ends with its line, so that a stray quote cannot hold up the rows after it."""
    try:
        return next(csv.reader([line.rstrip("\r")], delimiter=separator), [])
    except (csv.Error, ValueError, TypeError):
        return [line]


def _bare(name: str) -> str:
    return plain_name.__wrapped__(name).replace("_", "")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)

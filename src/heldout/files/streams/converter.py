"""Batches of cells into rows of numbers, as a layout says."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.base.errors import InputError
from heldout.base.text import text_code
from heldout.files.formats.rows import Batch
from heldout.files.options import listed, option
from heldout.files.parsing import cells, times
from heldout.files.parsing.labels import INVALID, UNLABELLED, expected_label, label_codes
from heldout.files.parsing.numbers import Numbers, Place
from heldout.files.streams import clocks
from heldout.files.streams.layout import MAX_SERIES, Layout
from heldout.masking import stored_name

MAX_METRICS = 2_000


class Readings(NamedTuple):
    """Rows of numbers, in the order in which they came.

    Attributes:
        values: A row for each, with NaN where a value is missing.
        labels: 1, 0, or -1 for none.
        positions: Each one's place among the source's rows of data, from 0.
        ticks: Its time, as seconds or steps; 0 without a clock.
        series: The code of its series.
        metrics: The code of its metric, in a long file.
    """

    values: np.ndarray
    labels: np.ndarray
    positions: np.ndarray
    ticks: np.ndarray
    series: np.ndarray
    metrics: np.ndarray

    def take(self, rows: Any) -> "Readings":
        return Readings(*(column[rows] for column in self))

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> "Readings":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Converter:
    """Converts batches in order. What is wrong with a row is marked in its batch, and the row is left out.

    Attributes:
        series: The code of each series met so far, by name; `metrics` likewise.
        n_rows: The rows of data so far, good or bad.
        last_time: The last good row's, for a clock that gives only the time of day or has a zone.
        direction: -1 if the rows are newest first.
    """

    def __init__(self, layout: Layout, numbers: Numbers) -> None:
        self.layout, self.numbers = layout, numbers
        self.series: dict[str, int] = {} if layout.by else {"": 0}
        self.metrics = {name: code for code, name in enumerate(layout.metrics)}
        self.n_rows, self.last_time, self.direction = 0, np.nan, 1

    def convert(self, batch: Batch, place: Place) -> Readings:
        layout, count = self.layout, len(batch.numbers)
        values, ticks = self._numbers(batch, place)
        labels = np.full(count, UNLABELLED, np.int8)
        if layout.label in batch.columns:
            labels = self._labels(batch, str(layout.label), place)
        for name in layout.by:
            batch.reject(name, cells.blank(batch.columns[name]), "the name of a series")
        metrics = self._codes(batch, layout.pivot, self.metrics, 0 if self.numbers.is_live else MAX_METRICS)
        series = self._codes(batch, layout.by, self.series, MAX_SERIES)
        positions = self.n_rows + np.arange(count) + np.searchsorted(sorted(batch.broken), batch.numbers)
        self.n_rows += count + len(batch.broken)
        readings = Readings(values, labels, positions, ticks, series, metrics)
        readings = readings.take(~batch.bad) if batch.bad.any() else readings
        if layout.clock and layout.clock.kind == "time of day" and len(readings.ticks):
            running = clocks.count_days(self.direction * readings.ticks % clocks.DAY, self.last_time)
            self.last_time, readings = running[-1], readings._replace(ticks=self.direction * running)
        elif layout.clock and layout.clock.zone and len(readings.ticks):
            earlier, later = (each[~batch.bad] for each in clocks.in_zone(layout.clock, batch.columns, ticks))
            readings = readings._replace(ticks=clocks.nearest_readings(earlier, later, self.last_time))
            self.last_time = readings.ticks[-1]
        return readings

    def _numbers(self, batch: Batch, place: Place) -> tuple[np.ndarray, np.ndarray]:
        layout, clock, columns = self.layout, self.layout.clock, batch.columns
        coded = {name: _hashed(columns[name]) for name in layout.hashed}
        coded |= {name: _slots(columns[name], known) for name, known in layout.vocabularies.items()}
        numeric = [name for name in layout.inputs if name not in coded]
        counted = clock.columns[:1] if clock and clock.kind in ("digits", "epoch", "steps") else ()
        parsed = coded | dict(
            self.numbers.parse({name: columns[name] for name in (*numeric, *counted)}, place)
        )
        values = np.array([parsed[name] for name in layout.inputs]).T.copy()
        if not np.isfinite(values).all():
            for name in numeric:
                if (wrong := ~np.isfinite(parsed[name])).any():
                    wrong[wrong] = ~cells.missing(columns[name].filter(wrong))
                    batch.reject(name, wrong, self.numbers.expected(name))
        if clock is None:
            return values, np.zeros(len(values))
        ticks = clocks.read_clock(clock, columns, parsed[counted[0]] if counted else None)
        if clock.order is None:  # such times are not used, so no row is lost to them
            return values, np.nan_to_num(ticks)
        if self.numbers.is_live and not clock.order_is_known:
            name, orders = (
                clock.columns[0],
                (option("dates", order) for order in ("day-first", "month-first")),
            )
            expected = f"a date that starts with the year. To read it, evaluate with {' or '.join(orders)}"
            batch.reject(name, times.need_order(columns[name]), expected)
        if (wrong := ~np.isfinite(ticks)).any():
            alone = clocks.read_clock(type(clock)(clock.columns[:1], clock.kind, clock.order), columns)
            batch.reject(clock.columns[0], wrong & ~np.isfinite(alone), "a time")
            batch.reject(clock.columns[-1], wrong, "a time")
        return values, ticks

    def _labels(self, batch: Batch, name: str, place: Place) -> np.ndarray:
        """A stray label is a bad row. One that recurs is a class, such as -1, and skipping it would bias."""
        column = batch.columns[name]
        labels = label_codes(column, self.layout.anomaly, self.layout.normal)
        if self.numbers.is_live:  # the event still deserves its score
            return np.maximum(labels, UNLABELLED)
        if (wrong := (labels == INVALID) & ~batch.bad).any():
            batch.reject(name, wrong, expected_label(column))
            if len(column.filter(wrong).unique()) < wrong.sum():
                row = int(wrong.argmax())
                raise InputError(f"{place(name, row)}: {batch.problems[int(batch.numbers[row])]}.")
        return labels

    def _codes(self, batch: Batch, names: Sequence[str], known: dict[str, int], limit: int) -> np.ndarray:
        """The code of each good row's cells in these columns. New ones join `known`, up to a limit."""
        if not names:
            return np.zeros(len(batch.numbers), np.int64)
        parts = [cells.trimmed(batch.columns[name]) for name in names]
        joined = pc.binary_join_element_wise(*parts, "/") if len(parts) > 1 else parts[0]
        distinct = (pc.if_else(batch.bad, None, joined) if batch.bad.any() else joined).dictionary_encode()
        found = [text.rstrip("/") or "value" for text in distinct.dictionary.to_pylist()]
        codes = [
            known.setdefault(text, len(known)) if len(known) < limit else known.get(text, -1)
            for text in found
        ]
        if -1 in codes and not self.numbers.is_live:
            raise InputError(
                f"There are over {limit:,} different values of {listed(names)}, the limit. If they name neither a "
                f"series nor a metric, leave them out with {option('ignore', list(names))}."
            )
        each = np.array([*codes, 0], np.int64)[distinct.indices.fill_null(len(codes)).to_numpy()]
        batch.reject(
            names[0], each < 0, "within the limit of series" if limit else "a metric that was evaluated"
        )
        return each


def _hashed(column: pa.Array) -> np.ndarray:
    """Each name's code; NaN for an empty cell."""
    distinct = cells.trimmed(column).dictionary_encode()
    hashes = [text_code(name) if name else np.nan for name in distinct.dictionary.to_pylist()]
    return np.array(hashes, float)[distinct.indices.to_numpy()]


def _slots(column: pa.Array, known: Sequence[str]) -> np.ndarray:
    """Each cell's place among the `known` values. All others share the place after them."""
    texts = cells.trimmed(column)
    if any(" #" in value for value in known):  # a saved monitor has no address or key in the clear
        distinct, known = texts.dictionary_encode(), list(map(stored_name, known))
        texts = pa.array(map(stored_name, distinct.dictionary.to_pylist()), pa.string()).take(
            distinct.indices
        )
    found = pc.index_in(texts, pa.array(known, pa.string()))
    return found.fill_null(len(known)).to_numpy().astype(float)

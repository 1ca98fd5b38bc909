"""Labels that stand in a file of their own: windows of time, or one label for each row."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from heldout.base import codec
from heldout.base.errors import InputError
from heldout.files.formats.detect import existing_path
from heldout.files.formats.text import TextRows
from heldout.files.options import ReadOptions, guess_column, listed, named_like, option
from heldout.files.parsing import cells, times
from heldout.files.parsing.labels import EXPECTED_LABEL, INVALID, label_codes
from heldout.files.parsing.numbers import to_floats
from heldout.files.streams import clocks
from heldout.files.streams.converter import Readings
from heldout.files.streams.grouping import SERIES_NAMES
from heldout.files.streams.layout import Layout

START = r"(.+_)?(start|started|starts|begin|from|opened)(_.+)?"
END = r"(.+_)?(end|ended|ends|stop|to|until|resolved|closed)(_.+)?"
EVERY_SERIES = ""


class Incidents:
    """Labels for the events of a source called `stream`, from a file, a frame, a list of windows or a mapping.

    A window includes both its ends. Without a clock, its ends are rows of data, counted from 0.
    """

    def __init__(self, source: Any, layout: Layout, stream: str, dates: str | None, zone: times.Zone) -> None:
        self.layout, self.stream, self.dates, self.zone = layout, stream, dates, zone
        self.notes: list[str] = []
        self._has_owners = False  # whether a column names each window's series
        self._texts: dict[str, np.ndarray] = {}  # the columns that might name each window's series
        self.name = str(source) if isinstance(source, str | os.PathLike) else "incidents"
        self.row_labels: np.ndarray | None = None
        self.owners, self.starts, self.ends = np.empty(0, str), np.empty(0), np.empty(0)
        if isinstance(source, str | os.PathLike):
            source = self._json(source) or source
        if isinstance(source, Mapping):
            self._from_lists(self._own_part(source))
        elif isinstance(source, list | tuple) and all(isinstance(each, list | tuple) for each in source):
            self._from_lists({EVERY_SERIES: source})
        else:
            self._from_table(source)
        self._met = np.zeros(len(self.starts), bool)

    def match_series(self, names: Collection[str]) -> None:
        """Find the column that names each window's series by its cells, since tickets call it anything."""
        shares = {
            name: np.mean([cell in names for cell in filled])
            for name, column in self._texts.items()
            if (filled := [cell for cell in column.tolist() if cell])
        }
        if shares and shares[best := max(shares, key=shares.__getitem__)] > 0:
            self.owners, self._has_owners = self._texts[best], True
            self.notes.append(f"Column {best!r} of {self.name} names each window's series.")
        elif self._texts and len(names) > 1 and (self.owners == EVERY_SERIES).all():
            self.notes.append(
                f"No column of {self.name} names a series, so each window counts on every series."
            )
        self._texts = {}
        if self._has_owners and (unnamed := np.count_nonzero(self.owners == EVERY_SERIES)):
            self.notes.append(
                f"Windows of {self.name} that name no series, and so count on every one: "
                f"{unnamed:,} of {len(self.owners):,}."
            )
        if absent := sorted(set(self.owners.tolist()) - {*names, EVERY_SERIES}):
            self.notes.append(f"{self.name} names series that {self.stream} does not have: {listed(absent)}.")

    def labels(self, events: Readings, series: str) -> np.ndarray:
        """The label of each event of one series. Its `positions` count from the source's first row."""
        if self.row_labels is not None:
            return self.row_labels[np.minimum(events.positions, len(self.row_labels) - 1)]
        own = np.flatnonzero((self.owners == series) | (self.owners == EVERY_SERIES))
        at = events.ticks if self.layout.clock else events.positions
        ordered = np.sort(at)
        self._met[own] |= ordered.searchsorted(self.ends[own], "right") > ordered.searchsorted(
            self.starts[own]
        )
        open_windows = np.sort(self.starts[own]).searchsorted(at, "right") - np.sort(
            self.ends[own]
        ).searchsorted(at)
        return (open_windows > 0).astype(np.int8)

    def finish(self, n_rows: int) -> list[str]:
        """The note on the windows that hold no event. If none fits the stream, that is an error."""
        if self.row_labels is not None and len(self.row_labels) != n_rows:
            raise InputError(
                f"{self.name} has {len(self.row_labels):,} labels, but {self.stream} has {n_rows:,} rows."
            )
        if self._met.size and not self._met.any():
            raise InputError(
                f"No event of {self.stream} lies in any of the {self._met.size:,} windows of {self.name}. Check "
                "their dates, the names of their series, and their time zone, which is UTC unless it is written or "
                f"given with {option('time_zone')}."
            )
        if unmet := np.count_nonzero(~self._met):
            return [
                *self.notes,
                f"Windows of {self.name} that hold no event: {unmet:,} of {self._met.size:,}.",
            ]
        return self.notes

    def fingerprint(self) -> str:
        return codec.fingerprint([self.row_labels, self.owners.tolist(), self.starts, self.ends])

    def _json(self, source: Any) -> Any:
        """NAB's windows by file, or a list of windows; None for any other file."""
        if not (path := existing_path(source)).is_file():
            return None
        shapes = (
            dict[str, list[str | float | tuple[str | float, str | float]]]
            | list[tuple[str | float, str | float]]
        )
        try:
            return msgspec.json.decode(TextRows(path, self.name, ReadOptions()).whole_text(), type=shapes)
        except (msgspec.DecodeError, InputError, RecursionError):
            return None

    def _own_part(self, windows: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """The windows by series. A key may also be the stream's file, as in NAB."""
        file = PurePath(self.stream)
        keys = [key for key in windows if PurePath(str(key)).name in (file.name, file.stem)]
        keys = [key for key in keys if len(keys) == 1 or file.match(str(key))]
        if len(keys) == 1:
            return {EVERY_SERIES: windows[keys[0]]}
        if not self.layout.by:
            raise InputError(f"{self.name} has no entry for {file.name}; it has {listed(list(windows))}.")
        return windows

    def _from_lists(self, windows: Mapping[Any, Sequence[Any]]) -> None:
        flat = [
            (str(key), w if isinstance(w, list | tuple) else (w, w))
            for key, own in windows.items()
            for w in own
        ]
        if any(len(window) != 2 for _, window in flat):
            raise InputError(f"Each window of {self.name} must be a start and an end.")
        starts, ends = (cells.from_values([window[side] for _, window in flat]) for side in (0, 1))
        self._set([key for key, _ in flat], starts, ends)

    def _from_table(self, source: Any) -> None:
        from heldout.files.whole import WholeFile  # it loads pandas, which most streams need not wait for

        if not isinstance(source, str | os.PathLike) and not hasattr(source, "columns"):
            source = pa.table({"label": cells.from_values(list(np.ravel(source).tolist()))})
        file = WholeFile(source, ReadOptions())
        columns, names = file.batch.columns, list(file.columns)
        if len(names) == 1 and not times.time_like(columns[names[0]]).any():
            self.row_labels = label_codes(columns[names[0]], self.layout.anomaly, self.layout.normal)
            if (wrong := self.row_labels == INVALID).any():
                raise InputError(f"{file.place(int(wrong.argmax()))} is not {EXPECTED_LABEL}.")
            return
        naming = [name for name in names if name in self.layout.by] or named_like(SERIES_NAMES, names)[:1]
        rest = [name for name in names if name not in naming]
        start, end = (next(iter(named_like(side, rest)), None) for side in (START, END))
        if start is None or end is None:
            timed = [name for name in rest if times.time_like(columns[name]).any()] or rest
            flag = guess_column("label", ["labels?|(is_)?anomaly"], rest)
            if len(timed) > 2 or flag or not timed:
                raise InputError(f"{self.name} needs the columns 'start' and 'end'; it has {listed(names)}.")
            start, end = timed[0], timed[-1]
        parts = [cells.trimmed(columns[name]).to_pylist() for name in self.layout.by if name in naming]
        parts = parts or [cells.trimmed(columns[name]).to_pylist() for name in naming if self.layout.by]
        self._has_owners = bool(parts)
        owners = list(map("/".join, zip(*parts, strict=True))) or [EVERY_SERIES] * len(columns[start])
        if self.layout.by and not set(self.layout.by) & set(names):
            worded = (name for name in names if name not in (start, end) and not file[name].holds_numbers)
            self._texts = {name: np.array(cells.trimmed(columns[name]).to_pylist(), str) for name in worded}
        self._set(owners, columns[start], columns[end])

    def _set(self, owners: list[str], starts: pa.Array, ends: pa.Array) -> None:
        self._check_zones(times.written_zone(starts))
        self.owners, self.starts, self.ends = (
            np.array(owners, str),
            self._ticks(starts, ends),
            self._ticks(ends, starts),
        )
        if cells.is_text(ends) or pa.types.is_date(ends.type):  # a day, as an end, lasts until its midnight
            days = times.time_like(ends) & ~cells.matches(cells.trimmed(ends), ":")
            self.ends = self.ends + days * (times.DAY - 1e-3)
        self.starts, self.ends = self._in_zone(starts, self.starts)[0], self._in_zone(ends, self.ends)[1]
        self.ends = np.where(cells.blank(ends), np.inf, self.ends)  # it is still going on
        if (wrong := ~(self.starts <= self.ends)).any():
            at = int(wrong.argmax())
            written = listed([cells.as_text(side[at].as_py()) or "" for side in (starts, ends)])
            raise InputError(f"Window {at + 1} of {self.name} is not a start and a later end: {written}.")

    def _in_zone(self, column: pa.Array, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not (clock := self.layout.clock) or not clock.is_real:
            return ticks, ticks
        own = replace(clocks.named_clock(["at"], {"at": column}, "day-first"), zone=clock.zone)
        return clocks.in_zone(own, {"at": column}, ticks)

    def _check_zones(self, own: times.Zone) -> None:
        """Windows that are off by an hour or two still hold events, so nothing later would show the mistake."""
        if "none" not in (own, self.zone) or own == self.zone or getattr(self.layout.clock, "zone", None):
            return
        bare, zoned = (self.name, self.stream) if own == "none" else (self.stream, self.name)
        if "local" in (own, self.zone):
            raise InputError(
                f"The times of {zoned} have a local time zone, but those of {bare} have no time zone, so they could "
                f"be local or UTC. Say which, as in {option('time_zone', 'Europe/Berlin')} or "
                f"{option('time_zone', 'UTC')}."
            )
        if "UTC" in (own, self.zone):
            self.notes.append(
                f"The times of {bare} have no zone, and are taken as UTC like those of {zoned}. If they are local, "
                f"use {option('time_zone')}."
            )

    def _ticks(self, column: pa.Array, other: pa.Array) -> np.ndarray:
        """Cells as the stream's clock counts."""
        clock, column = self.layout.clock, column if not cells.is_text(column) else cells.trimmed(column)
        own = clocks.named_clock(["at"], {"at": column}, self.dates)
        if own.order is None:
            order = times.date_order(other) if times.time_like(other).any() else None
            if not (order := order or (clock.order if clock and clock.order == "month-first" else None)):
                raise clocks.unclear_dates(self.name)
            own = clocks.named_clock(["at"], {"at": column}, order)
        if not len(column) or cells.blank(column).all() or own.is_real == bool(clock and clock.is_real):
            return clocks.read_clock(own, {"at": column}) if own.is_real else to_floats(column)
        if not own.is_real:
            raise InputError(
                f"{self.stream} has real times, so the windows of {self.name} must be times too."
            )
        advice = (
            f"Say how to read them with {option('dates')}."
            if clock and not clock.order
            else "Give rows instead."
        )
        raise InputError(
            f"The windows of {self.name} are times, but {self.stream} has none that are known. {advice}"
        )

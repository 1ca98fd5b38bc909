"""The layout of a source, from what the user said and from its first rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from heldout.base.errors import InputError
from heldout.files import schema
from heldout.files.formats.rows import BadRows, Rows
from heldout.files.options import find_column, find_columns, guess_column, listed, named_like, option
from heldout.files.parsing import cells
from heldout.files.parsing.numbers import to_floats
from heldout.files.parsing.times import Zone, find_zone, written_zone
from heldout.files.streams import clocks, grouping
from heldout.files.streams.layout import Clock, Layout

FEW_VALUES = 12


@dataclass(frozen=True)
class StreamOptions:
    """The roles that the user gave to columns; see `Stream.from_file`."""

    label: str | None = None
    anomaly: Any = None
    normal: Any = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    time: str | Sequence[str] | None = None
    categorical: Sequence[str] = ()
    by: str | Sequence[str] | None = None
    pivot: str | Sequence[str] | None = None
    counters: str | Sequence[str] = ()
    gauges: str | Sequence[str] = ()
    incidents: Any = None
    history: Any = None
    time_zone: str | None = None

    def __post_init__(self) -> None:
        if self.time_zone is not None and find_zone(str(self.time_zone)) is None:
            raise InputError(
                f"Unknown time zone {listed([self.time_zone])}. Give {option('time_zone')} a name such as "
                "'Europe/Berlin', 'America/New_York' or 'UTC', or an offset such as '+02:00'."
            )


class Survey:
    """Gives each column its role.

    Attributes:
        layout: The result. What only the series show, such as counters, is still to be filled in.
        notes: What was assumed or left out.
        found_series: Whether the columns that name the series were found, not given.
        newest_first: Whether the rows run back in time.
        constants: The columns of names that have one value so far, which may yet turn out to name a series.
    """

    def __init__(self, rows: Rows, wanted: StreamOptions) -> None:
        self._rows, self._wanted, self.notes = rows, wanted, list(rows.notes)
        self._columns = columns = first_columns(rows)
        names = list(columns)
        chosen, hashed, self._by, self._pivot, ignored = (
            find_columns(each, names)
            for each in (wanted.features, wanted.categorical, wanted.by, wanted.pivot, wanted.ignore)
        )
        if {"_time", "_value", "result", "table"} <= columns.keys():  # InfluxDB numbers its tables
            ignored += ["result", "table"]
        taken = {*chosen, *hashed, *self._by, *self._pivot, *ignored}
        free = [name for name in names if name not in taken]
        label = self._label(free)
        if label in (*chosen, *hashed, *self._by, *self._pivot):
            raise InputError(
                f"Column {label!r} cannot be both the label and a feature or a name of a series."
            )
        self._contents = {name: self._content(name) for name in free if name != label}
        if label and wanted.incidents is not None:
            self._contents[label], label = "label", None
        clock = self._clock()
        self.zone = self._zone(clock) if clock and clock.is_real else None
        self.found_series = self.newest_first = False
        if clock:
            self._find_series(clock, chosen)
        elif self._pivot:
            raise InputError(f"A long file needs times to pivot on. Name their column with {option('time')}.")
        self.constants = {
            name: values[0] for name in self._naming() if len(values := self._values(name)) == 1
        }
        if wanted.features is None:
            chosen = self._default_features(hashed)
        inputs = tuple(dict.fromkeys([*chosen, *hashed]))
        if not inputs:
            hint = [f"If it should have several columns, use {option('separator')}."] * (len(names) == 1)
            raise InputError(" ".join([f"{rows.name} has no column of numbers to use.", *self.notes, *hint]))
        self.layout = Layout(
            tuple(names),
            inputs,
            label,
            _spellings(wanted.anomaly),
            _spellings(wanted.normal),
            clock,
            tuple(self._by),
            tuple(self._pivot),
            hashed=tuple(hashed),
            vocabularies=self._vocabularies(name for name in chosen if name not in hashed),
            separator=getattr(rows, "separator", ","),
            encoding=rows.options.encoding or "utf-8",
        )
        self._columns = {}  # a survey is sent to workers with its source

    def _label(self, free: list[str]) -> str | None:
        """``y`` is as often a coordinate, and ``cpu_label`` a name, so these count only with two values at most."""
        if self._wanted.label is not None:
            return find_column(self._wanted.label, list(self._columns))
        if self._wanted.incidents is not None:
            return None
        flags = [name for name in named_like("y", free) if len({*self._values(name)} - {""}) <= 2]
        flags += [name for name in named_like(".+_label", free) if self._is_flag(name)]
        sure = guess_column("label", schema.STREAM_LABEL_NAMES, free)
        return sure or guess_column("label", ["y", ".+_label"], flags)

    def _content(self, name: str) -> str:
        if named_like("|".join(schema.STREAM_LABEL_NAMES), [name]):
            return "label"
        held = schema.content(name, self._columns[name])
        if named_like(schema.PERHAPS_STREAM_LABEL_NAMES, [name]) and (held == "text" or self._is_flag(name)):
            return "label"
        return (
            "number"
            if held == "text" and schema.has_a_unit(schema.first_filled(self._columns[name]))
            else held
        )

    def _clock(self) -> Clock | None:
        columns, time, dates = self._columns, self._wanted.time, self._rows.options.dates
        if time is not None:
            parts = time.split(",") if isinstance(time, str) and time not in columns else time
            clock = clocks.named_clock(find_columns(parts, list(columns)), columns, dates)
        elif (guess := clocks.guess_clock(self._contents, columns, dates)) and not self._stands_still(guess):
            clock = guess
        else:
            return None
        self._contents |= {
            name: "named" if time else "clock" for name in clock.columns if name in self._contents
        }
        if clock.order is None:  # a later date, such as 13/02/2024, may tell
            dated = (batch.columns[clock.columns[0]] for batch in self._rows.batches())
            clock = replace(clock, order=clocks.first_order(dated))
        if clock.order is None:
            example = cells.trimmed(schema.first_filled(columns[clock.columns[0]]))[0].as_py()
            self.notes.append(
                f"Column {clock.columns[0]!r} holds dates such as {listed([example])}, which could be day first "
                f"or month first, so times are not used. Say which with {option('dates', 'day-first')} or "
                f"{option('dates', 'month-first')}."
            )
        return replace(clock, zone=None if self._wanted.time_zone is None else str(self._wanted.time_zone))

    def _zone(self, clock: Clock) -> Zone:
        zone = "UTC" if clock.kind == "epoch" else written_zone(self._columns[clock.columns[-1]])
        if zone != "UTC" and clock.zone and clock.kind == "time of day":
            raise InputError(
                f"Column {clock.columns[0]!r} has times of day without dates, which {option('time_zone')} needs."
            )
        if zone == "local" or (zone != "UTC" and clock.zone and clock.zone.upper() != "UTC"):
            self.notes.append(f"Times are shown in UTC, not in the zone of {clock.columns[-1]!r}.")
        return zone

    def _stands_still(self, clock: Clock) -> bool:
        """Whether all rows have one time, as that of an export, and not because there are so many series."""
        constant = all(len(self._values(name)) == 1 < len(self._columns[name]) for name in clock.columns)
        return constant and not (self._by or self._pivot)

    def _find_series(self, clock: Clock, chosen: list[str]) -> None:
        """Finds the order of the rows, the metrics of a long file, and the series that repeat its times."""
        ticks = clocks.read_clock(clock, self._columns)
        ticks = clocks.nearest_readings(*clocks.in_zone(clock, self._columns, ticks), np.nan)
        falls, rises = clocks.falls_and_rises(ticks, clock)
        self.newest_first = falls >= max(2, 2 * rises + 1) and self._runs_back(falls, rises)
        numbers = chosen or [
            name for name, held in self._contents.items() if held in ("number", "row number")
        ]
        is_long = bool(named_like(grouping.VALUE_NAMES, numbers)) and self._wanted.pivot is None
        if is_long:
            self._pivot += named_like(grouping.METRIC_NAMES, self._naming()) + ["__name__"] * (
                "__name__" in self._naming()
            )
        others = {name: self._columns[name] for name in self._naming() if name not in self._pivot}
        found = grouping.explaining_columns(ticks, [self._columns[n] for n in self._by + self._pivot], others)
        series = named_like(grouping.SERIES_NAMES, found)
        if self._by and series:
            raise InputError(
                f"In {self._rows.name}, one {listed(self._by)} has rows of several {listed(series)} at each time. "
                f"Make a stream of each with {option('by', self._by + series)}, or a feature of each with "
                f"{option('pivot', self._pivot + found)}."
            )
        metrics = named_like(grouping.PERHAPS_METRIC_NAMES, found) if is_long else []
        metrics = [name for name in found if name not in series] if self._by or series else metrics
        self._pivot += metrics
        if named := [name for name in found if name not in metrics]:
            self._by, self.found_series = named, True
        for name in (*self._by, *self._pivot):
            self._contents.pop(name, None)
        if self._pivot and clock.order is None:
            raise InputError(self.notes[-1].replace("times are not used", "its metrics cannot be lined up"))
        if self._pivot:
            self.notes.append(
                f"Each value of {listed(self._pivot)} is a feature: rows of one time form an event."
            )
        if self.newest_first:
            self.notes.append("The rows are newest first, so they were taken from the last to the first.")

    def _runs_back(self, falls: int, rises: int) -> bool:
        """A step forward is where one series ends and the next starts, so those are few, or one a name."""
        names = [len(self._values(name)) for name in (*self._by, *self._pivot, *self._naming())]
        return falls >= clocks.ORDERLY * (falls + rises) or any(rises == count - 1 for count in names)

    def _naming(self) -> list[str]:
        """The free columns that could name a series or a metric."""
        numbered = named_like(grouping.SERIES_NAMES, self._contents)
        return [
            name
            for name, held in self._contents.items()
            if held in ("text", "id") or (held == "number" and name in numbered and self._is_whole(name))
        ]

    def _default_features(self, hashed: list[str]) -> list[str]:
        """The numbers, or else those that count up, and text with few values. The notes tell of the others."""
        contents = self._contents
        if "number" not in contents.values() and not hashed:
            ramps = [name for name, held in contents.items() if held == "row number"]
            contents |= dict.fromkeys(ramps, "number")
            self.notes += [f"The feature {name!r} rises like a row number." for name in ramps]
        texts = [name for name, held in contents.items() if held == "text"]
        if hosts := [
            n for n in named_like(grouping.SERIES_NAMES, texts) if n not in self.constants and not self._by
        ]:
            self.notes.append(
                f"If each {listed(hosts[:1])} is a series of its own, use {option('by', hosts[0])}."
            )
        if "number" in contents.values() and not self._pivot:
            contents |= {name: "number" for name in texts if name not in hosts and self._has_few_values(name)}
        padding = {name for name in named_like(r"unnamed_\d+", contents) if contents[name] == "empty"}
        self.notes += schema.left_out_notes({n: held for n, held in contents.items() if n not in padding})
        return [name for name in self._columns if contents.get(name) == "number" or name in hashed]

    def _vocabularies(self, features: Iterable[str]) -> dict[str, tuple[str, ...]]:
        found = {}
        for name in features:
            if (
                not cells.is_text(column := self._columns[name])
                or schema.plain_numbers(column[:20]) is not None
            ):
                continue
            if len(sample := schema.first_filled(column)) and not (
                schema.is_numeric(sample) or schema.has_a_unit(sample)
            ):
                if len(self._values(name)) > FEW_VALUES or self._pivot:
                    raise InputError(
                        f"Column {name!r} of {self._rows.name} holds text with many values, such as "
                        f"{listed(sample[:1].to_pylist())}. Name it with {option('categorical', name)}."
                    )
                found[name] = tuple(sorted(self._values(name)))
        if found:
            self.notes.append(
                f"For the text in {listed(list(found))}, the feature is how rare each value has been."
            )
        return found

    def _has_few_values(self, name: str) -> bool:
        """Whether a few values recur, and some series has more than one of them."""
        values = cells.trimmed(self._columns[name]).dictionary_encode()
        if not 2 <= len(values.dictionary) <= min(FEW_VALUES, len(values) / schema.PATTERN_ROWS):
            return False
        series = [cells.trimmed(self._columns[each]).dictionary_encode().indices for each in self._by]
        return not any(schema.determines(each.to_numpy(), values.indices.to_numpy()) for each in series)

    def _values(self, name: str) -> list[str]:
        """The distinct cells, or enough of them to show that they are many."""
        return cells.trimmed(self._columns[name]).unique()[: schema.SAMPLE_CELLS].to_pylist()

    def _is_flag(self, name: str) -> bool:
        values = pa.array(self._values(name), pa.string())
        values = values.filter(~cells.missing(values))
        return 0 < len(values) <= 2 and schema.is_numeric(values)

    def _is_whole(self, name: str) -> bool:
        return schema.is_whole(np.nan_to_num(to_floats(schema.first_filled(self._columns[name]))))


def first_columns(rows: Rows) -> dict[str, pa.Array]:
    """The cells of the first batch that has rows."""
    bad = BadRows(rows)
    for batch in rows.batches():
        if len(batch.numbers):
            return batch.columns
        bad.add(batch)
    raise bad.nothing_left()


def _spellings(labels: Any) -> tuple[str, ...] | None:
    if labels is None:
        return None
    return tuple(map(str, labels if isinstance(labels, list | tuple | set) else [labels]))

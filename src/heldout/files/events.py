"""A file or frame as the events of its series. One series in time order is read in constant memory."""

import dataclasses
import hashlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from heldout.base import codec
from heldout.base.errors import InputError
from heldout.files.formats.detect import open_rows
from heldout.files.options import ReadOptions, listed, option
from heldout.files.streams.converter import Readings
from heldout.files.streams.file_pass import FilePass
from heldout.files.streams.incidents import Incidents
from heldout.files.streams.survey import StreamOptions, Survey
from heldout.results.finding import Finding


class EventBlock(NamedTuple):
    """Consecutive events of one series.

    Attributes:
        X: Finite float64 features, one row per event.
        y: 1, 0, or -1 for no label; None if the source has no labels.
        positions: Each event's place among the data rows, from 0. Any other row leaves a gap.
        times: Seconds since 1970; None unless the source holds real times.
    """

    X: np.ndarray
    y: np.ndarray | None
    positions: np.ndarray
    times: np.ndarray | None


class Series(NamedTuple):
    """All events of one series, and what a `LiveReader` needs to go on after them."""

    name: str
    events: EventBlock
    reading: dict[str, Any]


class EventSource:
    """The events in a file or frame, which can be read any number of times.

    Args:
        source: A path, ``"-"`` for standard input, or a pandas, polars or Arrow frame.
        **options: Those of `Stream.from_file`.

    Attributes:
        layout: How the rows are read.
        notes: What was assumed, left out or met. It is complete after one pass, as are `findings`.
    """

    def __init__(self, source: Any, **options: Any) -> None:
        roles = [field.name for field in dataclasses.fields(StreamOptions) if field.name in options]
        wanted = StreamOptions(**{name: options.pop(name) for name in roles})
        self.rows = open_rows(source, ReadOptions(**options))
        self.name, self._survey = self.rows.name, Survey(self.rows, wanted)
        self.layout, self.notes = self._survey.layout, list(self._survey.notes)
        self.findings: list[Finding] = []
        self._history = None if wanted.history is None else open_rows(wanted.history, self.rows.options)
        self._incidents = None
        if wanted.incidents is not None:
            self._incidents = Incidents(
                wanted.incidents, self.layout, self.name, self.rows.options.dates, self._survey.zone
            )
        self._wanted = dataclasses.replace(wanted, history=None, incidents=None)
        self._reading: dict[str, Any] | None = None
        self._filled = False

    names = property(lambda self: self.layout.names)
    categorical = property(lambda self: self.layout.hashed)
    labelled = property(lambda self: bool(self.layout.label or self._incidents))

    @property
    def is_sequential(self) -> bool:
        """Whether the rows are the events of one series, in order. If not, they are read with `series`."""
        return not (self.layout.by or self.layout.pivot or self._survey.newest_first)

    def check_one_series(self) -> None:
        """Refuse a source whose rows belong to several series."""
        if by := self.layout.by:
            raise InputError(
                f"{self.name} holds a series for each {listed(by)}, which must not be read as one. Make a stream "
                f"of each with Stream.split and {option('by', list(by))}."
            )

    def blocks(self) -> Iterator[EventBlock]:
        """The events of a source with one series."""
        self.check_one_series()
        if not self.is_sequential:
            yield from (each.events for each in self.series())
            return
        reading = self._new_pass()
        yield from (
            self._block(events) for events in self.rows.read_ahead(reading.in_order()) if len(events.ticks)
        )
        self._finish(reading)
        self._reading = reading.reading("")

    def series(self) -> list[Series]:
        """Every series, in memory, from one pass."""
        reading = self._new_pass()
        found = [(name, self._block(events)) for name, events in reading.by_series() if len(events.ticks)]
        self._finish(reading)
        if self._survey.found_series:
            self.notes.append(
                f"Times repeat for each {listed(self.layout.by)}, so each is a stream of its own."
            )
        return [Series(name, events, reading.reading(name)) for name, events in found]

    def reading(self) -> dict[str, Any]:
        """What a `LiveReader` needs to go on after the last row."""
        if self._reading is None:
            for _ in self.blocks():
                pass
        return self._reading or {}

    def fingerprint(self) -> str:
        """The SHA-256 of the file, or of a frame's events, and of the way it is read."""
        wanted, layout, further = self._wanted, self.layout, []
        if (path := getattr(self.rows, "path", None)) and self._history is None and self.is_sequential:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
            # Checkpoints hold this fingerprint, so a step counts in it only where it changes the events.
            further += self._new_pass().first_counters()
            further += [layout.clock.zone] if layout.clock and layout.clock.zone else []
            further += [self._incidents.fingerprint()] if self._incidents else []
            further += (
                ["filled"] if self.rows.options.skip_bad_rows and self.reading() and self._filled else []
            )
        else:
            digest = hashlib.sha256()
            for array in itertools.chain.from_iterable(self.blocks()):
                digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        time = layout.clock and layout.clock.columns[0]
        roles = [layout.names, list(layout.hashed), layout.label, time, repr((wanted.anomaly, wanted.normal))]
        return codec.fingerprint([digest.hexdigest(), *roles, vars(self.rows.options), *further])

    def _new_pass(self) -> FilePass:
        return FilePass(self.rows, self._history, self._survey, self._wanted, self._incidents)

    def _block(self, events: Readings) -> EventBlock:
        timed = self.layout.clock is not None and self.layout.clock.is_real
        labels = events.labels if self.labelled else None
        return EventBlock(events.values, labels, events.positions, events.ticks if timed else None)

    def _finish(self, reading: FilePass) -> None:
        self.notes = self._survey.notes + reading.finish()
        self.layout, self.findings = reading.layout, reading.tally.findings()
        self._filled = bool(reading.preparation.filled.any())
        pa.default_memory_pool().release_unused()  # numpy, which works next, cannot use what Arrow keeps

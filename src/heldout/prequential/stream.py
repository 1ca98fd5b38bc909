"""Events in order, with their labels, read in blocks of floats."""

import copy
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heldout.base.errors import InputError, check_count
from heldout.detectors.core.events import as_code, as_table, check_same_names
from heldout.masking import masked_ids
from heldout.metrics.scored import as_seconds
from heldout.prequential.arrays import Block, InMemory
from heldout.prequential.checks import EventCheck, as_label
from heldout.results.finding import Finding

UNLABELLED = -1
BLOCK_CELLS = 2**19


class Stream:
    """An ordered source of (event, label) pairs that can be read any number of times.

    Built-in detectors take it in compiled blocks. Make one with a ``from_`` method.

    Attributes:
        name: What results call it.
        series: The host or other series that `split` made it of, as the file spells it; else empty.

    Examples:
        >>> stream = Stream.from_arrays([[1, 10], [2, 90]], [0, 1], names=["cpu", "queue"])
        >>> stream
        <Stream 'stream': 2 events, 2 features>
        >>> list(stream)
        [({'cpu': 1.0, 'queue': 10.0}, 0), ({'cpu': 2.0, 'queue': 90.0}, 1)]
    """

    series = ""

    def __init__(self, source: Any, name: str, notes: Iterable[str] = ()) -> None:
        self._source, self.name, self._notes = source, name, tuple(notes)

    @classmethod
    def from_arrays(
        cls,
        X: ArrayLike,
        y: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        *,
        times: ArrayLike | None = None,
        anomaly: Any = None,
        normal: Any = None,
        name: str = "stream",
        notes: Iterable[str] = (),
    ) -> "Stream":
        """The rows of `X`, which is not copied. A vector is one feature.

        Args:
            X: Finite numbers.
            y: 1 for an anomaly, 0 for a normal event, None or NaN for no label.
            names: The features' names; by default x0, x1, ...
            times: Datetimes or seconds.
            anomaly: The anomalous value, if labels are spelled another way, such as -1 or "attack".
            normal: Or the normal value, if there are several anomalous ones.
            name: What results call the stream.
            notes: Remarks for results to pass on.

        Examples:
            >>> list(Stream.from_arrays([0.5, 9.0], ["ok", "attack"], anomaly="attack"))
            [({'x0': 0.5}, 0), ({'x0': 9.0}, 1)]
        """
        values, columns = as_table(X, names)
        if values.size and not np.isfinite([values.min(), values.max()]).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"Event {row}: Feature {columns[column]!r} must be finite, not {values[row, column]}."
            )
        labels = (
            np.full(len(values), UNLABELLED, np.int8)
            if y is None
            else _labels(y, len(values), anomaly, normal)
        )
        seconds = None if times is None else as_seconds(_one_each("times", times, len(values)))
        if seconds is not None and (back := np.flatnonzero(np.diff(seconds) < 0)).size:
            notes = (*notes, f"Times are out of order in {back.size:,} places, first at event {back[0] + 1}.")
        block = Block(tuple(map(str, columns)), values, labels, np.arange(len(values)), seconds)
        return cls(InMemory(block), name, notes)

    @classmethod
    def from_frame(cls, frame: Any, label: str | None = None, **options: Any) -> "Stream":
        """The rows of a pandas, polars or Arrow frame. The options are those of `from_file`."""
        return cls.from_file(frame, label, **options)

    @classmethod
    def from_file(cls, path: Any, label: str | None = None, **options: Any) -> "Stream":
        """The events of one series in a file, or on standard input for ``"-"``.

        The file is read as it is: a long file is pivoted, counters become rates, a missing value is its feature's
        last one, and a file that is newest first is turned round. Times, ids and free text are no features.
        `notes` tells all of that. A file in time order is read in blocks, in constant memory.

        Args:
            path: A CSV, TSV, Parquet, JSON, xlsx or npz file, or a Prometheus range reply.
            label: The label column; by default, one with a name such as ``label`` or ``is_anomaly``, if any.
            **options: ``anomaly`` or ``normal`` (the label's values, unless they are 0 and 1); ``features``,
                ``ignore`` and ``time`` (columns); ``categorical`` (columns of names to hash); ``pivot`` (the
                columns that name a long file's metrics); ``counters`` and ``gauges`` (features that do, and do
                not, become rates); ``incidents`` (labels from elsewhere: windows of time, or one label a row);
                ``history`` (earlier rows, which are learned but never judged); ``time_zone`` (that of times
                which name none, such as ``"Europe/Berlin"``); and those of `ReadOptions`.

        Returns:
            The stream. A file with several series is refused: see `split`.

        Examples:
            >>> _ = open("load.csv", "w").write("time,cpu\\n09:00,0.5\\n09:05,\\n09:10,0.9\\n")
            >>> list(Stream.from_file("load.csv", incidents=[("09:10", "09:30")]))
            [({'cpu': 0.5}, 0), ({'cpu': 0.5}, 0), ({'cpu': 0.9}, 1)]
        """
        from heldout.files.events import EventSource

        source = EventSource(path, label=label, **options)
        source.check_one_series()
        return next(iter(cls._from_source(source).values()))

    @classmethod
    def split(
        cls, path: Any, label: str | None = None, *, by: str | Sequence[str] | None = None, **options: Any
    ) -> dict[str, "Stream"]:
        """A stream for each host, customer or other series in a file or frame, from one pass.

        Args:
            path: The file or frame.
            label: The label column, as for `from_file`.
            by: The columns that name a row's series. By default, those that explain why times repeat, if any.
            **options: Those of `from_file`.

        Returns:
            The streams by name, which `compare_detectors` takes as they are. Several are held in memory.

        Examples:
            >>> import pandas as pd
            >>> rows = pd.DataFrame({"time": [1, 1, 2, 2], "host": list("abab"), "cpu": [0.5, 7, 0.25, 9]})
            >>> {name: [event["cpu"] for event, _ in each] for name, each in Stream.split(rows).items()}
            {'a': [0.5, 0.25], 'b': [7.0, 9.0]}
        """
        from heldout.files.events import EventSource

        return cls._from_source(EventSource(path, label=label, by=by, **options))

    @classmethod
    def _from_source(cls, source: Any) -> dict[str, "Stream"]:
        if source.is_sequential:
            return {source.name: cls(source, source.name)}
        found, streams = source.series(), {}
        shown, notes = masked_ids(each.name for each in found), tuple(source.notes)
        for series, (values, labels, positions, times), reading in found:
            block = Block(source.names, values, _or_unlabelled(labels, len(values)), positions, times)
            loaded = InMemory(
                block, None, reading, tuple(source.findings), source.categorical, source.labelled
            )
            name = shown.get(series, series) or source.name
            streams[name] = cls(loaded, name, notes)
            streams[name].series = series
        return streams

    @classmethod
    def from_events(
        cls,
        pairs: Iterable[tuple[Mapping[str, Any], object]],
        *,
        categorical: Collection[str] = (),
        name: str = "stream",
    ) -> "Stream":
        """(event, label) pairs, read into memory. Text in the `categorical` features becomes a number.

        Examples:
            >>> Stream.from_events([({"cpu": 0.5}, 0), ({"cpu": 0.9}, None)], name="web")
            <Stream 'web': 2 events, 1 features>
        """
        check = EventCheck(categorical, lenient=False, fixed=True)
        names: list[str] = []
        values, labels = array("d"), array("d")
        for index, pair in enumerate(pairs):
            if not (isinstance(pair, tuple | list) and len(pair) == 2):
                raise InputError(
                    f"Item {index} of the stream is not an (event, label) pair. For arrays, use Stream.from_arrays."
                )
            try:
                event, label = check.copy(pair[0]), as_label(pair[1])
            except InputError as error:
                text = isinstance(pair[0], Mapping) and any(isinstance(v, str) for v in pair[0].values())
                hint = " Name text features with Stream.from_events(pairs, categorical=[...])."
                raise InputError(f"Event {index}: {error}{hint if text and not names else ''}") from None
            if not names:
                names = list(event)
                check.accepted(event)
            values.extend(
                [as_code(n, event[n]) for n in names] if categorical else map(event.__getitem__, names)
            )
            labels.append(np.nan if label is None else label)
        if not names:
            raise InputError("The stream has no events.")
        stream = cls.from_arrays(np.reshape(values, (-1, len(names))), np.array(labels), names, name=name)
        stream._source.categorical = tuple(each for each in names if each in categorical)
        return stream

    @property
    def names(self) -> tuple[str, ...]:
        """The features."""
        return tuple(self._source.names)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know, such as columns left out. For a file it is complete after one pass."""
        return (*self._notes, *self._source.notes)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Reasons to doubt a result, such as a feature that gives the label away. It is complete after one pass."""
        return tuple(getattr(self._source, "findings", ()))

    @property
    def labelled(self) -> bool:
        """Whether it came with labels."""
        known = getattr(self._source, "labelled", None)
        return any((block.labels >= 0).any() for block in self.blocks()) if known is None else known

    @property
    def categorical(self) -> tuple[str, ...]:
        """The features that are hashes of names, and so have no size."""
        return tuple(getattr(self._source, "categorical", ()))

    @property
    def reading(self) -> dict[str, Any]:
        """How to read the rows that come after these, as JSON types: what a monitor keeps of a stream."""
        return self._source.reading()

    @property
    def block(self) -> Block:
        """All the events at once, in memory."""
        return self.in_memory()._source.block

    @property
    def size(self) -> int | None:
        """The number of events, or None if it would take a pass to tell."""
        return len(self._source.block.values) if isinstance(self._source, InMemory) else None

    def blocks(self) -> Iterator[Block]:
        """The events, a block at a time."""
        source = self._source
        found = source.blocks(BLOCK_CELLS) if isinstance(source, InMemory) else source.blocks()
        for values, labels, positions, times in found:
            yield Block(self.names, values, _or_unlabelled(labels, len(values)), positions, times)

    def __iter__(self) -> Iterator[tuple[dict[str, float], int | None]]:
        for block in self.blocks():
            yield from block.pairs()

    def named(self, name: str, notes: Iterable[str] = ()) -> "Stream":
        """The same events under another name, with further notes."""
        stream = copy.copy(self)
        stream.name, stream._notes = name, (*self._notes, *notes)
        return stream

    def in_memory(self) -> "Stream":
        """The same events, read once and kept."""
        if isinstance(self._source, InMemory):
            return self
        columns = zip(*(block[1:] for block in self.blocks()), strict=True)
        whole = [None if parts[0] is None else np.concatenate(parts) for parts in columns]
        return self._with(Block(self.names, *whole), self.fingerprint())  # type: ignore[arg-type]

    def after(self, history: "Stream") -> "Stream":
        """These events after those of `history`, such as a training file, which are learned but never judged.

        Both are loaded into memory. For files, ``history=`` of `from_file` also carries counters over.

        Examples:
            >>> list(Stream.from_arrays([9.0], [1]).after(Stream.from_arrays([0.5], [0])))
            [({'x0': 0.5}, None), ({'x0': 9.0}, 1)]
        """
        first, second = history.block, self.block
        try:
            check_same_names(first.names, second.names)
        except InputError as error:
            raise InputError(f"{self.name} does not continue {history.name}. {error}") from None
        times = None if first.times is None or second.times is None else np.append(first.times, second.times)
        joined = Stream.from_arrays(
            np.vstack([first.values[:, list(map(first.names.index, second.names))], second.values]),
            np.append(np.full(len(first.values), np.nan), np.where(second.labels < 0, np.nan, second.labels)),
            second.names,
            times=times,
            name=self.name,
            notes=dict.fromkeys([*history.notes, *self.notes]),
        )
        return self._with(joined.block, notes=joined.notes)

    def shuffled(self, seed: int = 0) -> "Stream":
        """The events in the order of ``default_rng(seed).permutation``, in memory and without times.

        This is for rows that are not in time order. On a real time series it lets a detector see the future.
        """
        rng = np.random.default_rng(check_count("seed", seed, minimum=0))
        block = self.block
        mixed = block._replace(times=None).rows(rng.permutation(len(block.values)))
        return self._with(mixed._replace(positions=np.arange(len(block.values))))

    def fingerprint(self) -> str:
        """A SHA-256 that changes when the events, their order or their labels do."""
        return self._source.fingerprint()

    def _with(self, block: Block, origin: str | None = None, notes: Iterable[str] | None = None) -> "Stream":
        """Other events from the same source, after a pass over it."""
        source = self._source
        reading = (
            source.stored_reading if isinstance(source, InMemory) else getattr(source, "reading", dict)()
        )
        loaded = InMemory(block, origin, reading, self.findings, self.categorical, self.labelled)
        stream = Stream(loaded, self.name, self.notes if notes is None else notes)
        stream.series = self.series
        return stream

    def __repr__(self) -> str:
        events = "" if self.size is None else f"{self.size:,} events, "
        return f"<Stream {self.name!r}: {events}{len(self.names):,} features>"


def _or_unlabelled(labels: np.ndarray | None, count: int) -> np.ndarray:
    return np.full(count, UNLABELLED, np.int8) if labels is None else labels


def _one_each(what: str, values: ArrayLike, count: int) -> np.ndarray:
    column = np.asarray(values)
    column = column[:, 0] if column.shape == (count, 1) else column
    if column.shape != (count,):
        raise InputError(f"X has {count:,} events, but {what} has shape {column.shape}.")
    return column


def _labels(y: ArrayLike, count: int, anomaly: Any, normal: Any) -> np.ndarray:
    column = _one_each("y", y, count)
    if anomaly is normal is None and column.dtype.kind in "biuf" and ((column == 0) | (column == 1)).all():
        return column.astype(np.int8)
    from heldout.files.parsing.labels import (
        binary_labels,  # it loads Arrow, which plain labels need not wait for
    )

    labels = binary_labels(column, anomaly, normal=normal)
    if anomaly is not None and not (labels == 1).any():
        raise InputError(f"No event has the label {anomaly!r}, which anomaly= names.")
    return labels

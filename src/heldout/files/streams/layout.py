"""How the rows of a source become events: a plain value, so that a monitor can read new rows the same way."""

from dataclasses import dataclass, field
from typing import Literal

MAX_SERIES = 100_000


@dataclass(frozen=True)
class Clock:
    """Where and how the rows give their time.

    Attributes:
        columns: The column of times, or that of dates and then that of the time of day.
        kind: ``"dates"`` in words or figures, ``"time of day"`` without a date, ``"digits"`` such as 20240314,
            ``"epoch"`` for numbers that count from 1970, ``"steps"`` for numbers that give only an order, or ``"any"``
            for ISO dates or seconds.
        order: That of day and month; None if the dates allow both, and so are no real times.
        per_second: The units of an epoch in a second.
        zone: That of the times that name none; by default UTC.
        order_is_known: False if the dates are spelled so that they need no order, and none was named.
    """

    columns: tuple[str, ...]
    kind: Literal["dates", "time of day", "digits", "epoch", "steps", "any"]
    order: Literal["day-first", "month-first"] | None = "day-first"
    per_second: float = 1.0
    zone: str | None = None
    order_is_known: bool = True

    @property
    def is_real(self) -> bool:
        return self.kind != "steps" and self.order is not None


@dataclass(frozen=True)
class Layout:
    """The roles of a source's columns, and what is done to its values.

    Attributes:
        columns: All columns, in the order of the header.
        inputs: Those that features come from.
        label: The label's column. `anomaly` or `normal` names its values, unless they are 0 and 1.
        clock: The time, if there is one.
        by: The columns that name a row's series.
        pivot: In a long file, those that name a row's metric.
        metrics: The metrics of a long file. Each gives a feature for each input.
        hashed: The inputs whose names become numbers by a hash.
        vocabularies: The known values of each text input. Its feature is how rare a value has been.
        counters: The features that become rates.
        sparse: The features that are mostly missing, so that no series waits for their first value.
        marks: Each input's decimal mark, if it has shown one.
        units: Each input's unit.
        separator: That between the cells of a line.
        encoding: That of the lines.
    """

    columns: tuple[str, ...]
    inputs: tuple[str, ...]
    label: str | None = None
    anomaly: tuple[str, ...] | None = None
    normal: tuple[str, ...] | None = None
    clock: Clock | None = None
    by: tuple[str, ...] = ()
    pivot: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    hashed: tuple[str, ...] = ()
    vocabularies: dict[str, tuple[str, ...]] = field(default_factory=dict)
    counters: tuple[str, ...] = ()
    sparse: tuple[str, ...] = ()
    marks: dict[str, Literal[".", ","]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    separator: str = ","
    encoding: str = "utf-8"

    @property
    def names(self) -> tuple[str, ...]:
        """The features."""
        if not self.pivot:
            return self.inputs
        if len(self.inputs) == 1:
            return self.metrics
        return tuple(f"{metric}.{name}" for metric in self.metrics for name in self.inputs)

    @property
    def needed(self) -> tuple[str, ...]:
        """The columns without which a row cannot be read."""
        timing = self.clock.columns if self.clock else ()
        return tuple(dict.fromkeys([*timing, *self.by, *self.pivot, *self.inputs]))

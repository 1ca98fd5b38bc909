"""The geometry of the report's plots, as percentages.

Only the lines are SVG. Every label is HTML, so a plot stretches to any screen while its text keeps its size,
and users' text passes through one escaping, the template's.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from heldout.stats.interval import Interval

_HUGE = 1e300  # a span of larger values overflows


@dataclass(frozen=True)
class Axis:
    """A range of values, with a name and a way to write its ticks."""

    low: float
    high: float
    name: str = ""
    label: Callable[[float], str] | None = None
    logarithmic: bool = False
    whole: bool = False

    @classmethod
    def around(cls, *values: ArrayLike, name: str = "", **options: Any) -> "Axis":
        """The smallest axis that holds the finite `values`, with a margin."""
        pooled = np.concatenate([np.ravel(np.asarray(part, float)) for part in values])
        finite = np.clip(pooled[np.isfinite(pooled)], -_HUGE, _HUGE)
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        margin = (
            max(0.04 * (high - low), 1e-9 * abs(high)) if high - low > 1e-300 else max(abs(high) / 2, 0.5)
        )
        return cls(low - margin, high + margin, name, **options)

    def place(self, values: ArrayLike) -> Any:
        """Where `values` lie, from 0 to 100."""
        scale = np.log if self.logarithmic else np.asarray
        low, high = scale(self.low), scale(self.high)
        inside = np.clip(np.asarray(values, float), self.low, self.high)
        return np.round((scale(inside) - low) / ((high - low) or 1) * 100, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The place and label of at most six round values."""
        if self.logarithmic:
            values = [m * 10.0**e for e in range(math.ceil(math.log10(self.high)) + 1) for m in (1, 2, 5)]
            values = [value for value in values[:: 1 if self.high < 100 else 3] if value <= self.high]
        else:
            least = max((self.high - self.low) / 5.5, self.whole, 1e-301)
            power = 10.0 ** math.floor(math.log10(least))
            step = next(m * power for m in (1, 2, 5, 10) if m * power >= least)
            values = [
                n * step
                for n in range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
            ]
        return [(float(self.place(v)), (self.label or self._plain)(v)) for v in values]

    def _plain(self, value: float) -> str:
        """All ticks of an axis have one unit."""
        reach = abs(value) if self.logarithmic else max(abs(self.low), abs(self.high))
        unit, letter = (
            (1, "") if not (value and 1e4 <= reach < 1e9) else (1e3, "k") if reach < 1e6 else (1e6, "M")
        )
        return f"{value / unit:,.5g}{letter}".replace("-", "−")


def share_axis(name: str = "", low: float = 0) -> Axis:
    """Percentages, up to 100."""
    return Axis(low, 1, name, "{:.0%}".format)


class Mark(NamedTuple):
    """An SVG path. `style` holds its CSS classes; one with a `name` is in the legend."""

    path: str
    style: str
    name: str = ""


class Chart:
    """Lines, bands and marks over two axes. Each method adds one and returns the chart."""

    kind = "chart"

    def __init__(self, title: str, x: Axis, y: Axis, caption: str = "", strip: bool = False) -> None:
        self.title, self.x, self.y, self.caption, self.strip = title, x, y, caption, strip
        self.marks: list[Mark] = []

    def line(self, x: ArrayLike, y: ArrayLike, name: str = "", style: str = "c0") -> "Chart":
        """A line, broken where a value is missing."""
        points = self._points(x, y)
        moves = ("L" if index and points[index - 1] else "M" for index in range(len(points)))
        path = "".join(
            f"{move}{point}{'h0' * (move == 'M')}" for move, point in zip(moves, points, strict=True) if point
        )
        return self._add(path, f"line {style}", name)

    def band(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, name: str = "", style: str = "c0"
    ) -> "Chart":
        """The area between two lines."""
        outline = [point for point in (*self._points(x, low), *self._points(x, high)[::-1]) if point]
        return self._add(f"M{'L'.join(outline)}Z" if outline else "", f"band {style}", name)

    def dots(self, x: ArrayLike, y: ArrayLike, name: str = "", style: str = "c0") -> "Chart":
        """Round marks: lines of no length, which stay round when the plot is stretched."""
        return self._add(
            "".join(f"M{point}h0" for point in self._points(x, y) if point), f"dots {style}", name
        )

    def level(self, y: float, name: str = "") -> "Chart":
        """A horizontal reference line."""
        return self.line([self.x.low, self.x.high], [y, y], name, "muted dashed")

    def spans(self, starts: ArrayLike, ends: ArrayLike, name: str = "") -> "Chart":
        """Shaded stretches of the x axis."""
        edges = zip(self.x.place(starts).tolist(), self.x.place(ends).tolist(), strict=True)
        return self._add(
            "".join(f"M{start:g} 0H{end:g}V100H{start:g}Z" for start, end in edges), "span", name
        )

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        pairs = zip(self.x.place(x).tolist(), self.y.place(y).tolist(), strict=True)
        return ["" if math.isnan(across + up) else f"{across:g} {100 - up:.1f}" for across, up in pairs]

    def _add(self, path: str, style: str, name: str) -> "Chart":
        if path:
            self.marks.append(Mark(path, style, name))
        return self


class Estimate(NamedTuple):
    """A row of a forest plot. `style` is ``c0``, ``muted``, ``good`` or ``bad``."""

    name: str
    value: float
    low: float = math.nan
    high: float = math.nan
    style: str = "c0"
    note: str = ""

    @classmethod
    def of(cls, name: str, interval: Interval, style: str = "c0", note: str = "") -> "Estimate":
        """The row of an interval."""
        return cls(name, interval.estimate, interval.low, interval.high, style, note)


class Forest:
    """Estimates with their intervals, one a row. Differences get signs and a line at zero."""

    kind = "forest"

    def __init__(
        self, title: str, rows: Sequence[Estimate], caption: str = "", differences: bool = False
    ) -> None:
        self.title, self.rows, self.caption, self.differences = title, rows, caption, differences
        # From zero, narrow intervals would shrink to dots. Without intervals, zero gives the scale.
        from_zero = differences or all(math.isnan(row.low) for row in rows)
        self.x = Axis.around([0.0] if from_zero else [], *[(row.value, row.low, row.high) for row in rows])

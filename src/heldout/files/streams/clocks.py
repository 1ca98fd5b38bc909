"""Which columns give a stream's time, and their cells as seconds or steps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from heldout.base.errors import InputError
from heldout.files import schema
from heldout.files.options import listed, named_like, option
from heldout.files.parsing import cells, times
from heldout.files.parsing.numbers import to_floats
from heldout.files.parsing.times import DAY, HOUR
from heldout.files.streams.layout import Clock

Columns = Mapping[str, pa.Array]
ORDERLY = 0.9


def named_clock(names: Sequence[str], columns: Columns, dates: str | None) -> Clock:
    """The clock in one column, or in one of dates and one of times of day."""
    if len(names) > 2:
        raise InputError(f"The time is one column, or a date and a time of day, not {listed(names)}.")
    first = min((_clock_of(name, columns[name], dates) for name in names), key=lambda c: c.kind in _PARTS)
    return replace(first, columns=(*first.columns, *(name for name in names if name not in first.columns)))


def guess_clock(contents: Mapping[str, str], columns: Columns, dates: str | None) -> Clock | None:
    """Of the columns of times, the first that moves, is in order and holds real times, as far as any does."""
    timed = {name: schema.first_filled(columns[name]) for name, held in contents.items() if held == "time"}
    usable = [
        name for name, sample in timed.items() if times.time_like(sample).any() or schema.is_numeric(sample)
    ]
    clocks = [_clock_of(name, columns[name], dates) for name in usable]
    sample = {name: column[:: len(column) // schema.SAMPLE_CELLS + 1] for name, column in columns.items()
              if name in usable or named_like("hour|hr", [name])}  # fmt: skip
    within_day = [clock.columns[0] for clock in clocks if clock.kind == "time of day"]
    within_day += [
        name for name in named_like("hour|hr", contents) if (abs(to_floats(sample[name]) - 12) <= 12).all()
    ]
    days = [c for c in clocks if c.kind in ("dates", "digits") and not np.nansum(read_clock(c, sample) % DAY)]
    joined = [replace(day, columns=(*day.columns, part)) for day in days for part in within_day]

    def merit(clock: Clock) -> tuple[bool, ...]:
        falls, rises = falls_and_rises(read_clock(clock, sample), clock)
        return falls + rises > 0, max(falls, rises) >= ORDERLY * (falls + rises), clock.kind not in _PARTS

    choices = [*joined, *clocks]
    return max(choices, key=merit) if len(choices) > 1 else next(iter(choices), None)


def first_order(columns: Iterable[pa.Array]) -> Any:
    """The order of day and month in the first column that shows it, as by 13/02/2024; else None."""
    return next(
        filter(None, (times.date_order(each) for each in columns if times.time_like(each).any())), None
    )


def unclear_dates(source: str) -> InputError:
    return InputError(
        f"The dates of {source} could be day first or month first. Say which with "
        f"{option('dates', 'day-first')} or {option('dates', 'month-first')}."
    )


def read_clock(clock: Clock, columns: Columns, numbers: np.ndarray | None = None) -> np.ndarray:
    """Each row's time, or NaN. `numbers` are those of the first column, if they are parsed already."""
    column = columns[clock.columns[0]]
    if clock.kind == "any":
        if (dated := np.isnan(ticks := to_floats(column).copy())).any():
            ticks[dated] = times.to_seconds(cells.trimmed(column).filter(dated), "day-first")
        return ticks
    if clock.kind in ("dates", "time of day"):
        ticks = times.to_seconds(column, clock.order or "day-first")
    else:
        ticks = to_floats(column) if numbers is None else numbers
        ticks = times.from_digits(ticks) if clock.kind == "digits" else ticks / clock.per_second
    for name in clock.columns[1:]:
        hours = to_floats(columns[name])
        if np.isnan(hours).any():
            ticks = ticks + np.where(
                np.isnan(hours), times.to_seconds(columns[name], "day-first") % DAY, hours * HOUR
            )
        else:
            ticks = ticks + hours * HOUR
    return ticks


def in_zone(clock: Clock, columns: Columns, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The earlier and the later reading of `ticks`, once those that name no zone are put in the clock's."""
    if clock.zone is None or clock.kind not in ("dates", "digits"):
        return ticks, ticks
    bare, (earlier, later) = times.lack_zone(columns[clock.columns[-1]]), times.from_local(ticks, clock.zone)
    return np.where(bare, earlier, ticks), np.where(bare, later, ticks)


def nearest_readings(earlier: np.ndarray, later: np.ndarray, last: float) -> np.ndarray:
    """In the hour that comes twice, the reading nearer to the row before, which for the first row is `last`."""
    ticks = np.append(last, earlier)
    for row in np.flatnonzero(later > earlier).tolist():
        if abs(later[row] - ticks[row]) <= abs(earlier[row] - ticks[row]):
            ticks[row + 1] = later[row]
    return ticks[1:]


def count_days(of_day: np.ndarray, last: float) -> np.ndarray:
    """Times of day as running seconds, after the time `last` (or NaN).

    A step back of over an hour starts a new day. A smaller one, even across midnight, is a late row.
    """
    before = of_day[:1] if np.isnan(last) else [last % DAY]
    steps = np.diff(of_day, prepend=before)
    days = np.cumsum((steps < -HOUR).astype(int) - (steps >= DAY - HOUR))
    return of_day + DAY * (days + (0 if np.isnan(last) else last // DAY))


def falls_and_rises(ticks: np.ndarray, clock: Clock) -> tuple[int, int]:
    """How often the time goes back, and how often on."""
    steps = np.diff(ticks[np.isfinite(ticks)])
    if clock.kind == "time of day":
        steps = (steps + DAY / 2) % DAY - DAY / 2
    return int((steps < 0).sum()), int((steps > 0).sum())


_PARTS = ("time of day", "steps")  # these alone do not say when


def _clock_of(name: str, column: pa.Array, dates: Any) -> Clock:
    sample = schema.first_filled(column)
    if 2 * times.time_like(sample).sum() > len(sample):
        if cells.is_text(sample) and cells.matches(sample, times.TIME_OF_DAY).mean() > 0.5:
            return Clock((name,), "time of day")
        order: Any = dates or times.date_order(column)
        return Clock((name,), "dates", order, order_is_known=bool(dates or times.need_order(column).any()))
    numbers = to_floats(sample)
    if np.isfinite(times.from_digits(numbers)).sum() > 0.9 * len(numbers):
        return Clock((name,), "digits")
    unit = times.epoch_unit(numbers)
    return Clock((name,), "epoch", per_second=unit) if unit else Clock((name,), "steps")

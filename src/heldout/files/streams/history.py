"""How a history gives its times, since it may have been saved differently from its stream."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from heldout.files.formats.rows import Rows
from heldout.files.parsing import cells, times
from heldout.files.streams import clocks
from heldout.files.streams.layout import Clock
from heldout.files.streams.survey import first_columns


def history_clock(
    clock: Clock, history: Rows, stream: Rows, renamed: Callable[[dict[str, Any]], dict[str, Any]]
) -> tuple[Clock, bool]:
    """Its clock, and whether it is newest first. `renamed` gives its columns the stream's names."""
    columns, name = renamed(first_columns(history)), clock.columns[0]
    own = clocks.named_clock(clock.columns, columns, history.options.dates)
    if clock.is_real and own.order is None:
        order = clocks.first_order(renamed(batch.columns)[name] for batch in history.batches())
        if not (order or cells.matches(cells.trimmed(first_columns(stream)[name]), times.YEAR_LAST).any()):
            raise clocks.unclear_dates(history.name)
        own = replace(own, order=order or clock.order)
    if clock.is_real and own.is_real and (own.kind == "time of day") == (clock.kind == "time of day"):
        clock = replace(own, zone=clock.zone)
    falls, rises = clocks.falls_and_rises(clocks.read_clock(clock, columns), clock)
    return clock, falls >= max(2, clocks.ORDERLY * (falls + rises))

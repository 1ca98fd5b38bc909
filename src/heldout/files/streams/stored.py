"""The stored form of a reader: its layout, the state of each series, and its place in its input."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from heldout.base.errors import InputError
from heldout.files.parsing.times import find_zone
from heldout.files.streams.layout import Layout

VERSION = 2  # 1 had no `zone` or `order_is_known` in its clock
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


@dataclass
class Progress:
    """How far a live input has been read.

    Attributes:
        name: What messages call it.
        offset: The bytes that are dealt with.
        n_lines: The lines among them.
        n_rows: The rows of data among those.
        columns: Those of the last header, once there has been one or a row of data.
        separator: That of the last header.
        skipping: Whether the rest of an overlong line is still to come.
    """

    name: str = "The input"
    offset: Count = 0
    n_lines: Count = 0
    n_rows: Count = 0
    columns: tuple[str, ...] | None = None
    separator: str | None = None
    skipping: bool = False


@dataclass
class Reading:
    layout: Layout
    version: int = VERSION
    series: dict[str, dict[str, list[float | None]]] = field(default_factory=dict)
    last_time: float | None = None
    progress: Progress = field(default_factory=Progress)


def stored_reading(
    layout: Any, series: dict[str, Any], last_time: float | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """A `Reading` as JSON types. The layout may be in that form already."""
    plain = [each if isinstance(each, dict) else as_json(each) for each in (layout, progress or Progress())]
    return {
        "version": VERSION,
        "layout": plain[0],
        "series": series,
        "last_time": last_time,
        "progress": plain[1],
    }


def as_json(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def parse_reading(stored: Any) -> Reading:
    """The inverse of `stored_reading`, which refuses whatever could not have come from it."""
    try:
        reading = msgspec.convert(stored, Reading)
        layout = reading.layout
        "".encode(layout.encoding)
    except (ValueError, LookupError) as error:
        raise InputError(f"The stored way to read rows is damaged: {error}.") from error
    if reading.version > VERSION:
        raise InputError(f"The stored way to read rows has version {reading.version}. Upgrade heldout.")
    if (
        not layout.names
        or not {*layout.hashed, *layout.vocabularies} <= set(layout.inputs)
        or len(set(layout.names)) < len(layout.names)
        or (layout.vocabularies and layout.pivot)
        or (layout.metrics and not layout.pivot)
        or (layout.clock and not (layout.clock.columns and layout.clock.per_second > 0))
        or (layout.clock and layout.clock.zone is not None and find_zone(layout.clock.zone) is None)
        or any(len(each) != 1 for each in (layout.separator, reading.progress.separator or ","))
    ):
        raise InputError("The stored way to read rows is damaged: its parts contradict each other.")
    return reading

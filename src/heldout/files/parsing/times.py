"""Dates and times as people write them, as seconds since 1970.

Arrow reads ISO times, pandas any other format that a column keeps to, and dateutil the cells that are left.
"""

import contextlib
import datetime
import functools
import itertools
import re
import warnings
import zoneinfo
from typing import Literal

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.files.parsing import cells
from heldout.files.parsing.numbers import to_floats

Zone = Literal["none", "UTC", "local"] | None

HOUR, DAY = 3_600.0, 86_400.0
YEAR_LAST = r"^(?P<first>\d{1,2})(?P<mark>[./-])(?P<second>\d{1,2})[./-](?P<year>\d{4}|\d{2})($|[ T,-]+)"
YEAR_FIRST = r"^(\d{4})[./-](\d{1,2})[./-](\d{1,2})($|[ T,]+)"
TIME_OF_DAY = r"^\d{1,2}:\d{2}(:\d{2}\S*)?( ?[AaPp][Mm])?$"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
NAMED_MONTH = (
    rf"^\[?([A-Za-z]+,? )?(\d{{1,2}}[ ./-]*{MONTH}[ ,/-]*\d{{2}}|{MONTH}[ -]+\d{{1,2}}[a-z,]*[ -]\d{{2}})"
)
# The libraries would read "May" or "12" as a date too, so only cells that start like one are given to them.
TIME_LIKE = (
    rf"{YEAR_LAST}(\d{{1,2}}:|$)|{YEAR_FIRST}(\d{{1,2}}:|$)|{NAMED_MONTH}|{TIME_OF_DAY}|^\d{{8}}T\d{{4}}"
)
ZONE_NAME = (
    r"^(?P<time>.*:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: \d{4})?) (?P<zone>[A-Z]{3,5}|[A-Z]\w+/[\w/+-]+)$"
)
ZONED = r"(:\d\d|\dT\d{2,6})([.,]\d+)?( ?[AaPp][Mm])?( \d{4})? ?(Z|[+-]\d\d|[A-Z]{3}|[A-Z]\w+/)"
ENDS_IN_UTC = r"(Z|UTC|GMT|[+-]00:?(00)?)\]?( \d{4}| ?\(.*\))?$"
DIGIT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
NO_YEAR = datetime.datetime(1972, 1, 1)  # a leap year, for logs that write none
_QUARTER_HOUR = 900  # clocks change at multiples of it
_DATETIME_RANGE = (-6e10, 2.5e11)

# Numbers count from 1970 when they fall between 1973 and 2100 in one of these units.
EPOCH_RANGE = (1e8, 4.1e9)
EPOCH_UNITS = (1, 1e3, 1e6, 1e9)


def time_like(column: pa.Array) -> np.ndarray:
    """Which cells are dates or times."""
    if not cells.is_text(column):
        return ~cells.missing(column) & cells.is_typed_time(column)
    return cells.matches(cells.trimmed(column), TIME_LIKE)


def written_zone(column: pa.Array) -> Zone:
    """Whether these times say that they are in UTC or in a local zone, or name none. None for dates and numbers."""
    if pa.types.is_timestamp(column.type):
        return {None: "none", "UTC": "UTC", "+00:00": "UTC"}.get(column.type.tz, "local")  # type: ignore[return-value]
    if not cells.is_text(column) or not cells.matches(text := cells.trimmed(column), r":\d\d").any():
        return None
    if not (zoned := cells.matches(text, ZONED)).any():
        return "none"
    return "local" if (zoned & ~cells.matches(text, ENDS_IN_UTC)).any() else "UTC"


def lack_zone(column: pa.Array) -> np.ndarray:
    """Which of these times name no zone."""
    if cells.is_text(column):
        return ~cells.matches(cells.trimmed(column), ZONED)
    return np.full(len(column), getattr(column.type, "tz", None) is None)


def epoch_unit(values: np.ndarray) -> float | None:
    """The units in a second, if these numbers count from 1970."""
    known = values[np.isfinite(values)]
    middle = np.median(known) if known.size else 0
    return next((unit for unit in EPOCH_UNITS if EPOCH_RANGE[0] <= middle / unit <= EPOCH_RANGE[1]), None)


def from_digits(values: np.ndarray) -> np.ndarray:
    """Seconds since 1970 of numbers such as 20240314 or 202403140900; NaN for any other."""
    seconds = np.full(len(values), np.nan)
    for length, layout in DIGIT_FORMATS.items():
        year = values / 10.0 ** (length - 4)
        if (fits := (year >= 1900) & (year < 2100) & (values == np.floor(values))).any():
            seconds[fits] = _by_format(pa.array(values[fits].astype(np.int64)).cast(pa.string()), layout)
    return seconds


def need_order(column: pa.Array) -> np.ndarray:
    """Which cells are dates such as 01/02/2024, which some write day first and others month first."""
    if not cells.is_text(column):
        return np.zeros(len(column), bool)
    return cells.matches(cells.trimmed(column), YEAR_LAST.replace("[./-]", "[/-]"))


def date_order(column: pa.Array) -> str | None:
    """``"day-first"`` or ``"month-first"``; None if the cells, like 01/02/2024, allow both."""
    if not cells.is_text(column):
        return "day-first"
    parts = pc.extract_regex(cells.trimmed(column), YEAR_LAST.replace("($|", "(?:$|")).drop_null()
    days, months = ((to_floats(parts.field(name)) > 12).sum() for name in ("first", "second"))
    if days != months:
        return "day-first" if days > months else "month-first"
    dotted = cells.matches(parts.field("mark"), r"\.").all()
    return "day-first" if dotted else None  # nobody writes 12.31.2024


def to_seconds(column: pa.Array, order: str) -> np.ndarray:
    """Seconds since 1970, with NaN where a cell is no time. A time with no zone is taken as UTC."""
    if cells.is_typed_time(column):
        return _seconds(column)
    if (seconds := _from_iso(column)) is not None:
        return seconds
    distinct = cells.trimmed(column).dictionary_encode()
    text = _year_first(distinct.dictionary, order)
    if (seconds := _from_iso(text)) is None:
        seconds = _from_words(text)
    return seconds[distinct.indices.to_numpy()]


@functools.lru_cache(maxsize=64)
def find_zone(name: str) -> datetime.tzinfo | None:
    """The zone with a name such as Europe/Berlin or UTC, or with a fixed offset such as +02:00."""
    with contextlib.suppress(KeyError, ValueError, OSError):
        if name.startswith(("+", "-")):
            return datetime.datetime.strptime(name, "%z").tzinfo
        # The database's EST has no summer time, and its CET has: such a name may not mean what it seems to.
        return zoneinfo.ZoneInfo(name) if "/" in name else {"UTC": datetime.UTC}[name.upper()]
    return None


def from_local(local: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """Times on a zone's clocks, in UTC: the earlier and the later reading, which differ as summer time ends."""
    known = np.nan_to_num(local).clip(*_DATETIME_RANGE)
    quarters, codes = np.unique(known // _QUARTER_HOUR, return_inverse=True)
    start = datetime.datetime(1970, 1, 1, tzinfo=find_zone(zone))  # adding moves its local clock
    moments = [start + datetime.timedelta(seconds=at * _QUARTER_HOUR) for at in quarters.tolist()]
    first, second = (
        local
        + (np.array([at.replace(fold=fold).timestamp() for at in moments]) - quarters * _QUARTER_HOUR)[codes]
        for fold in (0, 1)
    )
    return first, np.maximum(first, second)


def _year_first(text: pa.Array, order: str) -> pa.Array:
    """Dates in figures as ISO has them. The libraries take an order as a hint, and would swap 02/13/2024."""
    return _rewritten(
        text,
        (YEAR_LAST, r"\4-\3-\1 " if order == "day-first" else r"\4-\1-\3 "),
        (r"^([0-6]\d-\d+-\d+ )", r"20\1"),
        (r"^([7-9]\d-\d+-\d+ )", r"19\1"),
        (YEAR_FIRST, r"\1-\2-\3 "),
        (r"^(\d{4})-(\d-)", r"\1-0\2"),
        (r"^(\d{4}-\d\d)-(\d )", r"\1-0\2"),
        (r"^(\d{1,2}:)", r"1970-01-01 \1"),
        (r" (\d:)", r" 0\1"),
    )


def _rewritten(text: pa.Array, *rules: tuple[str, str]) -> pa.Array:
    for pattern, replacement in rules:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return pc.utf8_rtrim_whitespace(text)


def _from_iso(text: pa.Array) -> np.ndarray | None:
    for zone in (None, "UTC"):
        try:
            kind = pa.timestamp("ns", zone)
            text[:1].cast(pa.string()).cast(kind)  # fail on one cell, since failing on all is slow
            return _seconds(text.cast(pa.string()).cast(kind))
        except pa.ArrowInvalid:
            pass
    return None


def _from_words(text: pa.Array) -> np.ndarray:
    """Months by name, AM and PM, and zones."""
    from pandas.tseries.api import guess_datetime_format

    unread = cells.matches(text, TIME_LIKE) & ~cells.matches(text, r"^\d{4}-(1[3-9]|[2-9]\d)")
    text = _rewritten(
        text,
        (r"^\[(.*)\]$", r"\1"),
        (r" ?\([^()]*\)$|\[[\w/+-]+\]$| @", ""),
        (r"(/\d{4}):", r"\1 "),
        (r"(GMT|UTC) ?([+-])", r"\2"),  # dateutil turns this sign round, as POSIX does and no export
        (r"([+-]\d{4}) [A-Z]{3,5}$", r"\1"),
        (r" ([A-Z]{3,5}) (\d{4})$", r" \2 \1"),
    )
    named = pc.extract_regex(text, ZONE_NAME)
    zones = pc.struct_field(named, "zone").fill_null("").dictionary_encode()
    text = pc.coalesce(pc.struct_field(named, "time"), text)
    seconds = np.full(len(text), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        first = text[int(unread.argmax())].as_py() if unread.any() else ""
        # pandas knows a 12-hour clock only where it agrees with the 24-hour one.
        layout = guess_datetime_format(re.sub(r"(?i)\d\d?(:[\d:.]+ ?)[AP]M", r"07\1AM", first))
        if layout and "%Y" in layout:  # one format for all is many times faster
            seconds[unread] = _by_format(text.filter(unread), layout)
        unread &= np.isnan(seconds)
        warnings.simplefilter("error", dateutil.parser.UnknownTimezoneWarning)
        seconds[unread] = list(map(_one_time, text.filter(unread).to_pylist()))
    for code, zone in enumerate(zones.dictionary.to_pylist()):
        if zone:
            rows = zones.indices.to_numpy() == code
            seconds[rows] = _from_zone(seconds[rows], zone)
    return seconds


def _by_format(text: pa.Array, layout: str) -> np.ndarray:
    import pandas as pd

    return _seconds(pa.array(pd.to_datetime(text.to_pandas(), format=layout, errors="coerce", utc=True)))


def _one_time(text: str) -> float:
    try:
        moment = dateutil.parser.parse(text, default=NO_YEAR)
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    except (ValueError, ArithmeticError, dateutil.parser.UnknownTimezoneWarning):
        return np.nan


def _from_zone(local: np.ndarray, zone: str) -> np.ndarray:
    """Times on the clocks of a zone such as CET or Europe/Berlin, in UTC; NaN if the zone is unknown."""
    if "/" not in zone:
        return local - _abbreviations().get(zone, np.nan)
    return local + np.nan if find_zone(zone) is None else from_local(local, zone)[0]


@functools.cache
def _abbreviations() -> dict[str | None, float]:
    """The offset of each zone name that has one meaning in the tz database. CST, CDT and PST are as in RFC 5322."""
    found: dict[str | None, set[float]] = {}
    for name, month in itertools.product(zoneinfo.available_timezones(), (1, 7)):
        moment = datetime.datetime(2024, month, 15, tzinfo=zoneinfo.ZoneInfo(name))
        offset = moment.replace(tzinfo=datetime.UTC).timestamp() - moment.timestamp()
        found.setdefault(moment.tzname(), set()).add(offset)
    unique = {name: offsets.pop() for name, offsets in found.items() if len(offsets) == 1}
    return unique | {"CST": -6 * HOUR, "CDT": -5 * HOUR, "PST": -8 * HOUR}


def _seconds(times: pa.Array) -> np.ndarray:
    micros = times.cast(pa.timestamp("us", getattr(times.type, "tz", None)), safe=False)
    return to_floats(micros.cast(pa.int64())) / 1e6

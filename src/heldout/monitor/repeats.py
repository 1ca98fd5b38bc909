"""Which rows a series has taken before, so that an overlapping export or a restarted pipe does not repeat them.

A time alone does not tell: rows come late, share a time, or follow a clock that was set back. So the latest rows are
remembered by their time and a fingerprint of their values. Only older ones go by their time.
"""

import bisect
import math
import struct
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from heldout.files.streams.layout import Layout
from heldout.files.streams.preparation import PATIENCE

ROWS_IN_ALL, ROWS_EACH = 100_000, 4096  # remembered by a monitor, and at least by each of its series
TWIN_SHARE, TWIN_SAMPLE = 0.01, 1000  # more rows than this that equal another show that such rows are real
_ROW = np.dtype([("time", "<f8"), ("print", "<u8")])
_PLACE = struct.Struct("<3d2q?")
_WHOLE = 2**64 - 1
_MIX = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(values: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row, and the mask of its bits that no missing value has touched.

    The past was learned with rates for counters and with empty cells filled, so only plain readings count, and
    each has bits of its own.
    """
    prepared = {*layout.counters, *layout.vocabularies, *layout.sparse}
    plain = [place for place, name in enumerate(layout.names) if name not in prepared]
    prints, masks = np.zeros(len(values), np.uint64), np.full(len(values), _WHOLE, np.uint64)
    fields = min(len(plain), 8)
    with np.errstate(over="ignore"):  # single precision forgives another format's rounding
        cells = values[:, plain].astype(np.float32) + np.float32(0)
    hashes = (cells.view(np.uint32) + (np.arange(len(plain), dtype=np.uint64) << np.uint64(32))) * _MIX
    hashes = (hashes ^ hashes >> np.uint64(32)) * _MIX
    for field in range(fields):
        bits = 64 // fields
        shift, ones = np.uint64(field * bits), np.uint64(2**bits - 1)
        prints |= np.bitwise_xor.reduce(hashes[:, field::fields], axis=1) >> np.uint64(64 - bits) << shift
        masks[np.isnan(cells[:, field::fields]).any(axis=1)] ^= ones << shift
    return prints, masks


def span_of(clock: Any) -> tuple[float, float]:
    """`TakenRows.span` for a series of which only the clock is known. That leaves gaps out of the time watched."""
    if not clock["timed"]:
        return math.nan, math.nan
    return float(clock["previous"] - 2 * clock["watched"]), math.nextafter(clock["previous"], math.inf)


def in_words(count: int) -> list[str]:
    """What the user is told of so many repeats."""
    return [f"Skipped {count:,} event{'s' * (count > 1)} that the monitor had taken before."] * bool(count)


class TakenRows:
    """The rows of one series.

    A row can repeat only one that came before its input began, or before the input last went back in time. So equal
    rows that follow each other are all taken, as an evaluation takes them.

    Attributes:
        span: From which time, and up to which, rows were taken that are not remembered one by one.
        input: The number of the input that it last met.
    """

    def __init__(self) -> None:
        self.span, self.input = (math.nan, math.nan), -1
        self._data = bytearray()
        self._previous = -math.inf  # the time of the input's last row
        self._earlier = 0  # how many of the remembered rows can be repeated
        self._latest = -math.inf  # none of those has a later time
        self._new = 0  # rows that this input has added
        self._by_time = False  # whether `span` is trusted
        self._skipped: Counter[tuple[float, int, int]] = Counter()

    @property
    def _rows(self) -> np.ndarray:
        return np.frombuffer(self._data, _ROW)

    def begin(self, input: int, may_continue: bool) -> None:
        """Meet the next input. If it `may_continue` the last, and equal rows are usual, none is taken for a repeat."""
        self.input, self._new, self._by_time = input, 0, True
        if not (may_continue and _has_twins(self._rows)):
            self._earlier, self._previous = len(self._rows), -math.inf
            self._latest = float(self._rows["time"].max(initial=-math.inf))
            self._skipped.clear()

    def learn(self, times: np.ndarray, prints: np.ndarray, first: np.ndarray, size: int) -> None:
        """Remember the last rows of a past stream. Some rows before its `first` times gave no event yet."""
        if math.isnan(self.span[0]):
            step = np.median(np.abs(np.diff(first))) if len(first) > 1 else 0.0
            self.span = float(first[0] - PATIENCE * step), float(times[:PATIENCE].min())
        self._remember(times, prints, size)
        self.input = -1

    def take(self, times: np.ndarray, prints: np.ndarray, masks: np.ndarray, size: int) -> np.ndarray:
        """Which of the input's next rows are new. They are remembered, with about `size` in all."""
        goes_back = times < np.append(self._previous, times[:-1])
        new = np.ones(len(times), bool)
        if goes_back.any() or times[0] <= self._latest or times[0] < self.span[1]:
            new = self._unseen(times, prints, masks, goes_back)
        self._previous, self._new = float(times[-1]), self._new + int(np.count_nonzero(new))
        self._remember(times[new], prints[new], size)
        return new

    def pack(self, input: int) -> bytes:
        """Its state. `input` is the number of the one being read."""
        counts = self._earlier, self._new if self.input == input else -1
        return _PLACE.pack(*self.span, self._previous, *counts, self._by_time) + self._data

    def unpack(self, data: bytes, input: int) -> None:
        """Go on from what `pack` gave."""
        start, end, self._previous, self._earlier, self._new, self._by_time = _PLACE.unpack_from(data)
        self.span, self._data = (start, end), bytearray(data[_PLACE.size :])
        self._latest = float(self._rows["time"][: self._earlier].max(initial=-math.inf))
        self.input = input if self._new >= 0 else -1

    def _unseen(
        self, times: np.ndarray, prints: np.ndarray, masks: np.ndarray, goes_back: np.ndarray
    ) -> np.ndarray:
        rows, start = self._rows, len(self._rows)
        places = np.flatnonzero(rows["time"] >= times.min())
        places = places[np.isin(rows["time"][places], times)]
        known: dict[float, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for place, (time, own) in zip(places.tolist(), rows[places].tolist(), strict=True):
            known[time][own].append(place)
        ahead = np.rec.fromarrays([times, prints], dtype=_ROW)[: goes_back.argmax()]
        may_restart = goes_back.any() and not (_has_twins(rows) or _has_twins(ahead))
        is_old = (self.span[0] <= times) & (times < self.span[1])
        new, end, last_match = np.ones(len(times), bool), start, 0
        columns = (column.tolist() for column in (times, prints, masks, goes_back, is_old))
        for row, (time, own, mask, back, old) in enumerate(zip(*columns, strict=True)):
            if back:  # after new rows, it is as likely a late row or a clock that was set back
                self._by_time = self._by_time and self._new + end - start < 2
            if back and may_restart:
                self._earlier = end
                self._skipped.clear()
            at_time, key = known[time], (time, own & mask, mask)
            alike = [own] if mask == _WHOLE else [other for other in at_time if other & mask == key[1]]
            if (
                sum(bisect.bisect_left(at_time.get(each, ()), self._earlier) for each in alike)
                > self._skipped[key]
            ):
                self._skipped[key] += 1
                new[row], last_match = False, row
            elif old and self._by_time:
                new[row] = False
            else:
                at_time[own].append(end)
                end += 1
        if goes_back.any():
            self._latest = max(float(times.max()), float(rows["time"].max(initial=-math.inf)))
        new[:last_match] &= ~is_old[:last_match]  # they led up to a repeat
        self._earlier = min(self._earlier, start + int(np.count_nonzero(new)))
        return new

    def _remember(self, times: np.ndarray, prints: np.ndarray, size: int) -> None:
        rows = np.empty(len(times), _ROW)
        rows["time"], rows["print"] = times, prints
        self._data += rows.tobytes()
        if (extra := len(self._data) // _ROW.itemsize - size) > size // 8:
            start = self.span[0] if not math.isnan(self.span[0]) else float(self._rows["time"][0])
            del self._data[: extra * _ROW.itemsize]
            # A quantile, so that a mistyped time neither hides new rows nor bares old ones.
            self.span = start, float(np.quantile(self._rows["time"], 0.01, method="lower"))
            self._earlier = max(self._earlier - extra, 0)


def _has_twins(rows: np.ndarray) -> bool:
    latest = rows[-TWIN_SAMPLE:]
    if (latest["time"][1:] > latest["time"][:-1]).all():
        return False
    return len(set(latest.tolist())) < (1 - TWIN_SHARE) * len(latest)

"""Adaptive windowing."""

import numpy as np

from heldout.base.errors import check_count, check_share
from heldout.compiled.jit import kernel
from heldout.detectors.core.state import State
from heldout.detectors.core.window import ROUNDING
from heldout.detectors.drift.base import DriftDetector

# The window is a row of buckets, oldest first, whose sizes are powers of two that never grow along the row.
SIZE, MEAN, SQUARES, LOW, HIGH = range(5)
WILD = 6.0  # standard deviations


@kernel(inline=True)
def _step(state: State, value: float) -> bool:
    buckets, last = state.buckets, np.uint64(state.count)
    buckets[last, SIZE], buckets[last, SQUARES] = 1.0, 0.0
    buckets[last, MEAN] = buckets[last, LOW] = buckets[last, HIGH] = value
    state.count += 1
    state.width += 1
    state.until_test -= 1
    if state.until_test and state.width <= state.max_width and state.count < len(buckets):
        return False
    return _attend(state)


@kernel
def _attend(state: State) -> bool:
    """Merge the buckets, keep to the largest window, and test if that is due."""
    _merge(state)
    while state.width > state.max_width and state.count > 0:
        _drop_oldest(state, 1)
    if state.until_test:
        return False
    state.until_test = state.clock
    cut = _find_cut(state) if state.width > state.grace_period else 0
    if cut:
        _drop_oldest(state, cut)
    return cut > 0


@kernel(inline=True)
def _merge(state: State) -> None:
    """Join the oldest pairs of each size that has too many. Doing so late gives the same buckets, for less."""
    buckets, stop, size = state.buckets, state.count, 1.0
    while True:
        start = stop
        while start and buckets[np.uint64(start - 1), SIZE] == size:
            start -= 1
        pairs = (stop - start - state.max_buckets + 1) // 2
        if pairs <= 0:
            return
        for pair in range(pairs):
            joined, older, newer = (
                np.uint64(start + pair),
                np.uint64(start + 2 * pair),
                np.uint64(start + 2 * pair + 1),
            )
            gap = buckets[newer, MEAN] - buckets[older, MEAN]
            buckets[joined, SQUARES] = buckets[older, SQUARES] + (buckets[newer, SQUARES] + size / 2 * gap**2)
            buckets[joined, SIZE], buckets[joined, MEAN] = (
                2 * size,
                (buckets[older, MEAN] + buckets[newer, MEAN]) / 2,
            )
            buckets[joined, LOW] = min(buckets[older, LOW], buckets[newer, LOW])
            buckets[joined, HIGH] = max(buckets[older, HIGH], buckets[newer, HIGH])
        stop, size = start + pairs, 2 * size
        _close_gap(state, stop, pairs)


@kernel(inline=True)
def _drop_oldest(state: State, count: int) -> None:
    for bucket in range(count):
        state.width -= int(state.buckets[bucket, SIZE])
    _close_gap(state, 0, count)


@kernel(inline=True)
def _close_gap(state: State, first: int, count: int) -> None:
    state.count -= count
    for bucket in range(first, state.count):
        for field in range(5):
            state.buckets[np.uint64(bucket), field] = state.buckets[np.uint64(bucket + count), field]


@kernel(inline=True)
def _moments(state: State, first: int) -> tuple[float, float, float, float, float]:
    """The count, mean, variance, lowest and highest of the values from bucket `first` on."""
    buckets = state.buckets
    origin = low = high = buckets[first, MEAN]  # near the mean, as this bucket is the largest
    width = total = squares = 0.0
    for bucket in range(np.uint64(first), np.uint64(state.count)):
        size, offset = buckets[bucket, SIZE], buckets[bucket, MEAN] - origin
        width += size
        total += size * offset
        squares += buckets[bucket, SQUARES] + size * offset * offset
        low, high = min(low, buckets[bucket, LOW]), max(high, buckets[bucket, HIGH])
    shift = total / max(width, 1.0)
    return width, origin + shift, max(squares / max(width, 1.0) - shift * shift, 0.0), low, high


@kernel(inline=True)
def _find_cut(state: State) -> int:
    """The first bucket after the most significant change, or 0 if there is none."""
    buckets, first = state.buckets, 0
    while first < state.count - 1:
        width, mean, variance, low, high = _moments(state, first)
        farthest = max(high - mean, mean - low, ROUNDING * abs(mean))
        surprise = np.log(2 * np.log(width) / state.delta)
        allowance, spread = 2 / 3 * farthest * surprise, 2 * variance * surprise / width
        cut, strongest, newer, excess = 0, 0.0, 0.0, 0.0
        for bucket in range(state.count - 1, first, -1):
            size = buckets[np.uint64(bucket), SIZE]
            newer += size
            excess += size * (buckets[np.uint64(bucket), MEAN] - mean)
            margin, balance = max(abs(excess) - allowance, 0.0), newer * (width - newer)
            significant = margin * margin > balance * spread and min(newer, width - newer) >= state.min_length
            if significant and excess**2 > strongest * balance:
                cut, strongest = bucket, excess**2 / balance
        if cut or farthest**2 <= WILD**2 * variance:
            return cut
        first = _after_wildest(state, first, mean, farthest)
    return 0


@kernel(inline=True)
def _after_wildest(state: State, first: int, mean: float, farthest: float) -> int:
    for bucket in range(state.count - 1, first - 1, -1):
        if max(state.buckets[bucket, HIGH] - mean, mean - state.buckets[bucket, LOW]) >= farthest:
            return bucket + 1
    return state.count


class ADWIN(DriftDetector):
    """Keeps the longest recent window in which the mean has not changed (Bifet and Gavaldà 2007).

    Departures: the paper's bound is for values from 0 to 1; this one scales with the window's largest
    deviation, so units do not matter. Since a wild value widens that bound, the values after it are also
    tested on their own. All values before the most significant cut are dropped at once, and not bucket by
    bucket, so that one change is seldom signalled twice.

    Args:
        delta: The chance of a false alarm allowed in one test.
        clock: It tests once in this many values.
        max_buckets: The buckets of each size; more place a change more exactly.
        min_window_length: The fewest values on either side of a change.
        grace_period: It tests only a window longer than this.
        max_window_size: The most values in the window. Memory grows with only the logarithm of its length.

    Examples:
        >>> import numpy as np
        >>> from heldout.detectors import ADWIN
        >>> values = np.random.default_rng(0).normal(size=400) + np.repeat([0, 3], 200)
        >>> ADWIN().update_many(values).tolist()
        [223]
    """

    id = "adwin"
    step_kernel = _step

    def __init__(
        self,
        delta: float = 0.002,
        clock: int = 32,
        max_buckets: int = 5,
        min_window_length: int = 5,
        grace_period: int = 10,
        *,
        max_window_size: int | None = None,
    ) -> None:
        self.delta = check_share("delta", delta)
        self.clock = check_count("clock", clock)
        self.max_buckets = check_count("max_buckets", max_buckets, 1, 10_000)
        self.min_window_length = check_count("min_window_length", min_window_length)
        self.grace_period = check_count("grace_period", grace_period, 0)
        if max_window_size is not None:
            least = max(2 * self.min_window_length, self.grace_period + 1)
            max_window_size = check_count("max_window_size", max_window_size, least)
        self.max_window_size = max_window_size
        self.reset()

    @property
    def width(self) -> int:
        """How many values the window holds."""
        return self.state.width

    @property
    def estimation(self) -> float:
        """Their mean."""
        with self._lock:
            return _moments(self.state, 0)[1]

    @property
    def variance(self) -> float:
        """Their population variance."""
        with self._lock:
            return _moments(self.state, 0)[2]

    def allocate(self) -> State:
        return State(
            delta=self.delta,
            clock=self.clock,
            max_buckets=self.max_buckets,
            min_length=self.min_window_length,
            grace_period=self.grace_period,
            max_width=self.max_window_size or 2**53,
            detections=0,
            until_test=self.clock,
            width=0,
            count=0,
            buckets=np.zeros((54 * self.max_buckets + 1, 5)),
        )

"""The distance of a series' latest shape from that at every lag: a left matrix profile with a fading window.

A lag's squared distance is an exponential mean, so an event updates it in a few operations. Values are kept in single
precision, relative to an origin and a unit that follow the series.
"""

import numpy as np

from heldout.compiled.jit import kernel
from heldout.detectors.core.state import State
from heldout.detectors.distance.neighbours import insert

LAGS = 3072  # two days of minutes, or ten of five-minute readings
SHORT_SPAN, LONG_SPAN = 8, 128  # the events over which two stretches are compared
ANALOGUES, CHOOSE_EVERY = 8, 16
VALUES, SHAPES = range(2)
# A shape is a value less the rest of its level, so that a drifting series still matches its past.
LEVEL_KEPT = 0.25
_SLACK = 128  # room in front of the past, which is moved back when that is used up
_LARGEST, _TINY = 1e18, np.float32(1e-30)  # these keep squares from overflow and from slow subnormal numbers
_KEPT, _NEW = np.float32(1 - 1 / SHORT_SPAN), np.float32(1 / SHORT_SPAN)


def new_lags(width: int) -> State:
    """The past of `width` series."""
    return State(
        origin=np.zeros(width),
        unit=np.ones(width),
        past=np.zeros((width, 2, LAGS + _SLACK), np.float32),
        squares=np.zeros((width, LAGS), np.float32),
        long_distances=np.zeros((width, LAGS), np.float32),
        long_nearest=np.zeros(width),
        analogues=np.zeros((width, ANALOGUES), np.uint16),
        _least=np.zeros(ANALOGUES, np.float32),
    )


@kernel(inline=True)
def _past(lags: State, series: int, kind: int, seen: int) -> np.ndarray:
    """Newest first."""
    return lags.past[series, kind, _SLACK - seen % _SLACK :]


@kernel(inline=True)
def _compared(seen: int) -> tuple[np.uint64, np.uint64]:
    """The range of lags, less one, that may match. Shorter ones would match an incident with itself."""
    count = min(max(seen - 1, 0), LAGS)
    return np.uint64(min(LONG_SPAN, count // 2)), np.uint64(count)


@kernel(inline=True)
def _single(lags: State, series: int, offset: float) -> np.float32:
    return np.float32(min(max(offset / lags.unit[series], -_LARGEST), _LARGEST))


@kernel(inline=True)
def _shape(lags: State, series: int, value: float, level: float) -> np.float32:
    return _single(lags, series, value - level + LEVEL_KEPT * (level - lags.origin[series]))


@kernel
def nearest_distance(lags: State, series: int, seen: int, value: float, level: float) -> float:
    """The distance to the most similar earlier stretch, if `value` came next in a series at `level`."""
    past, squares = _past(lags, series, SHAPES, seen), lags.squares[series]
    (first, count), now = _compared(seen), _shape(lags, series, value, level)
    # Floats that are not negative sort like their bits, and comparisons of integers vectorise.
    least = np.float32(np.inf if count else 0.0).view(np.int32)
    for lag in range(first, count):
        gap = now - past[lag]
        least = np.int32(min(least, np.float32(_KEPT * squares[lag] + _NEW * gap * gap).view(np.int32)))
    return lags.unit[series] * np.sqrt(np.int32(least).view(np.float32))


@kernel
def analogue_forecast(lags: State, series: int, seen: int) -> float:
    """The mean of the middle half of the values that followed the most similar long stretches (Lorenz 1969)."""
    past, following = _past(lags, series, VALUES, seen), lags._least
    for rank in range(ANALOGUES):
        value = past[min(lags.analogues[series, rank], LAGS - 1)]
        for place in range(rank):  # sorting by minimum and maximum has no branch to mispredict
            following[place], value = min(following[place], value), max(following[place], value)
        following[rank] = value
    total = 0.0
    for rank in range(ANALOGUES // 4, ANALOGUES - ANALOGUES // 4):
        total += following[rank]
    return lags.origin[series] + lags.unit[series] * total / (ANALOGUES // 2)


@kernel
def append(lags: State, series: int, seen: int, value: float, level: float, largest: float) -> None:
    """Add a value after `seen` others. No difference is kept as more than `largest`."""
    past, squares = _past(lags, series, SHAPES, seen), lags.squares[series]
    (first, count), now = _compared(seen), _shape(lags, series, value, level)
    cap = _single(lags, series, largest)
    for lag in range(first, count):
        gap = min(abs(now - past[lag]), cap)
        squares[lag] = _KEPT * squares[lag] + (_NEW * gap * gap + _TINY)
    stored, newest = lags.past[series], _SLACK - seen % _SLACK - 1
    stored[VALUES, newest], stored[SHAPES, newest] = _single(lags, series, value - lags.origin[series]), now
    for kind in range(2 if newest == 0 else 0):
        for lag in range(LAGS - 1, -1, -1):
            stored[kind, np.uint64(lag + _SLACK)] = stored[kind, np.uint64(lag)]
    if seen % CHOOSE_EVERY == 0 and count - first >= ANALOGUES:
        _choose_analogues(lags, series, first, count)
    if 0 < count < LAGS:  # a new lag starts from its neighbour's distance
        squares[count] = squares[np.int64(count) - 1]
        lags.long_distances[series, count] = lags.long_distances[series, np.int64(count) - 1]


@kernel
def _choose_analogues(lags: State, series: int, first: np.uint64, count: np.uint64) -> None:
    """A long stretch's distance is a fading mean of its short stretches'."""
    distances, squares, least = lags.long_distances[series], lags.squares[series], lags._least
    for lag in range(first, count):
        distances[lag] += np.float32(CHOOSE_EVERY / LONG_SPAN) * (np.sqrt(squares[lag]) - distances[lag])
    worst = np.float32(np.inf)
    for rank in range(ANALOGUES):
        least[rank] = worst
    for lag in range(first, count):
        if distances[lag] < worst:
            insert(lags.analogues[series], least, lag, distances[lag])
            worst = least[-1]
    lags.long_nearest[series] = lags.unit[series] * least[0]


@kernel
def rebase(lags: State, series: int, value: float, swing: float) -> None:
    """Move the origin to `value` and the unit to `swing`, if single precision no longer resolves such swings."""
    shift, unit = lags.origin[series] - value, lags.unit[series]
    if abs(shift) <= 256 * swing and 1e-4 < swing / unit < 1e4:
        return
    lags.origin[series], lags.unit[series] = value, swing
    past, squares, distances = lags.past[series], lags.squares[series], lags.long_distances[series]
    for lag in range(past.shape[1]):
        past[VALUES, lag] = _single(lags, series, unit * past[VALUES, lag] + shift)
        past[SHAPES, lag] = _single(lags, series, unit * past[SHAPES, lag] + LEVEL_KEPT * shift)
    for lag in range(LAGS):
        squares[lag] = min(np.sqrt(squares[lag]) * unit / swing, 1.0) ** 2
        distances[lag] = min(distances[lag] * unit / swing, 1.0)

"""The distance of a series' latest values from those at every lag: a left matrix profile with fading windows.

A lag's distance is an exponential mean of absolute differences, so an event updates it in a few operations. Values
are kept in single precision, relative to an origin and a unit that follow the series.
"""

import numpy as np

from heldout.compiled.jit import kernel
from heldout.detectors.core.state import State
from heldout.detectors.distance.neighbours import insert

LAGS = 3072  # two days of minutes, or ten of five-minute readings
STEPS, SHORT, LONG = range(3)  # what is compared: the steps, and the values over two spans
SPANS = (4, 16, 128)
ANALOGUES, CHOOSE_EVERY = 16, 16
WIDEST = 16  # in usual swings of the series: no difference is kept as more, so a wild one soon fades
_SLACK = 256  # room in front of the past, which is moved back when that is used up
_LARGEST, _TINY = (
    1e30,
    np.float32(1e-25),
)  # these keep single precision from overflow and slow subnormal numbers


def new_lags(width: int) -> State:
    """The past of `width` series."""
    return State(
        origin=np.zeros(width),
        unit=np.ones(width),
        past=np.zeros((width, LAGS + 1 + _SLACK), np.float32),
        distances=np.zeros((width, len(SPANS), LAGS), np.float32),
        analogues=np.zeros((width, ANALOGUES), np.uint16),
        _least=np.zeros(ANALOGUES, np.float32),
    )


@kernel(inline=True)
def _past(lags: State, series: int, seen: int) -> np.ndarray:
    """The values so far, newest first."""
    return lags.past[series, _SLACK - seen % _SLACK :]


@kernel(inline=True)
def _compared(seen: int) -> tuple[np.uint64, np.uint64]:
    """The range of lags, less one, that may match. Shorter ones would match an incident with itself."""
    count = min(max(seen - 1, 0), LAGS)
    return np.uint64(min(SPANS[LONG], count // 2)), np.uint64(count)


@kernel(inline=True)
def _single(lags: State, series: int, value: float) -> np.float32:
    return np.float32(min(max((value - lags.origin[series]) / lags.unit[series], -_LARGEST), _LARGEST))


@kernel(inline=True)
def _faded(distance: np.float32, difference: np.float32, kind: int) -> np.float32:
    return distance + np.float32(1 / SPANS[kind]) * (difference + _TINY - distance)


@kernel(inline=True)
def _lesser(least: np.int32, distance: np.float32) -> np.int32:
    """Floats that are not negative sort like their bits, and comparisons of integers vectorise."""
    return np.int32(min(least, np.float32(distance).view(np.int32)))


@kernel
def nearest_distances(lags: State, series: int, seen: int, value: float) -> tuple[float, float, float]:
    """For `STEPS`, `SHORT` and `LONG`, the distance to the most similar earlier stretch, if `value` came next."""
    past, distances, now = _past(lags, series, seen), lags.distances[series], _single(lags, series, value)
    first, count = _compared(seen)
    steps = short = long = np.float32(_LARGEST if count else 0.0).view(np.int32)
    last = past[0]
    for lag in range(first, count):
        gap = now - past[lag]
        steps = _lesser(
            steps, _faded(distances[STEPS, lag], abs(gap - (last - past[lag + np.uint64(1)])), STEPS)
        )
        short = _lesser(short, _faded(distances[SHORT, lag], abs(gap), SHORT))
        long = _lesser(long, _faded(distances[LONG, lag], abs(gap), LONG))
    unit = lags.unit[series]
    return (
        unit * np.int32(steps).view(np.float32),
        unit * np.int32(short).view(np.float32),
        unit * np.int32(long).view(np.float32),
    )


@kernel
def analogue_forecast(lags: State, series: int, seen: int) -> float:
    """The mean of the middle half of the values that followed the most similar long stretches (Lorenz 1969)."""
    past, following = _past(lags, series, seen), lags._least
    for rank in range(ANALOGUES):
        following[rank] = past[min(lags.analogues[series, rank], LAGS)]
    total = 0.0
    for one in range(ANALOGUES):  # ranking by counting has no branch to mispredict
        rank = 0
        for other in range(ANALOGUES):
            rank += (following[other] < following[one]) | (
                (following[other] == following[one]) & (other < one)
            )
        total += following[one] * (ANALOGUES // 4 <= rank < ANALOGUES - ANALOGUES // 4)
    return lags.origin[series] + lags.unit[series] * total / (ANALOGUES // 2)


@kernel
def append(lags: State, series: int, seen: int, value: float, largest: float) -> None:
    """Add a value after `seen` others. No difference is kept as more than `largest`."""
    past, distances, now = _past(lags, series, seen), lags.distances[series], _single(lags, series, value)
    (first, count), last = _compared(seen), past[0]
    cap = np.float32(min(largest / lags.unit[series], _LARGEST))
    for lag in range(first, count):
        gap = now - past[lag]
        step_gap, gap = min(abs(gap - (last - past[lag + np.uint64(1)])), cap), min(abs(gap), cap)
        distances[STEPS, lag] = _faded(distances[STEPS, lag], step_gap, STEPS)
        distances[SHORT, lag] = _faded(distances[SHORT, lag], gap, SHORT)
        distances[LONG, lag] = _faded(distances[LONG, lag], gap, LONG)
    for kind in range(
        len(SPANS) if 0 < count < LAGS else 0
    ):  # a new lag starts from its neighbour's distance
        distances[kind, count] = distances[kind, np.int64(count) - 1]
    stored = lags.past[series]
    stored[_SLACK - seen % _SLACK - 1] = now
    if (seen + 1) % _SLACK == 0:
        for lag in range(LAGS, -1, -1):
            stored[lag + _SLACK] = stored[lag]
    if seen % CHOOSE_EVERY == 0 and count - first >= ANALOGUES:
        _choose_analogues(lags, series, first, count)


@kernel(inline=True)
def _choose_analogues(lags: State, series: int, first: np.uint64, count: np.uint64) -> None:
    distances, least, worst = lags.distances[series, LONG], lags._least, np.float32(np.inf)
    for rank in range(ANALOGUES):
        least[rank] = worst
    for lag in range(first, count):
        if distances[lag] < worst:
            insert(lags.analogues[series], least, lag, distances[lag])
            worst = least[-1]


@kernel
def rebase(lags: State, series: int, value: float, swing: float) -> None:
    """Move the origin to `value` and the unit to `swing`, if single precision no longer resolves such swings."""
    origin, unit = lags.origin[series], lags.unit[series]
    if abs(value - origin) <= 256 * swing and 1e-6 < swing / unit < 1e6:
        return
    lags.origin[series], lags.unit[series] = value, swing
    past, distances = lags.past[series], lags.distances[series]
    for lag in range(len(past)):
        past[lag] = _single(lags, series, origin + unit * past[lag])
    for kind in range(len(SPANS)):
        for lag in range(LAGS):
            distances[kind, lag] = min(distances[kind, lag] * unit / swing, WIDEST)

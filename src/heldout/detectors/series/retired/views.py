"""Seven measures of how unusual the present of one series is, each scaled by its own history.

- FORECAST: the residual of the analogue forecast, less its recent bias
- SEASON: that residual with its bias, averaged: a level that is wrong for the time of day
- JUMP: the distance from the recent level
- LEVEL: its root mean square over the last few events
- STEPS, SHORT, LONG: the distance from the most similar earlier stretch; see `lags`
"""

import numpy as np

from heldout.compiled.jit import kernel
from heldout.detectors.core.ordered import quantile, slide
from heldout.detectors.core.state import State
from heldout.detectors.core.window import FARTHEST, ROUNDING
from heldout.detectors.series.retired.lags import (
    WIDEST,
    analogue_forecast,
    append,
    nearest_distances,
    new_lags,
    rebase,
)

FORECAST, JUMP, LEVEL, SEASON, STEPS, SHORT, LONG = range(VIEWS := 7)
# The views weigh the same for one series. Among many, some series always strays briefly, so longer shapes gain weight.
EXTRA_WEIGHTS = (0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0)
SWING = VIEWS  # sampled with the views: the series' highest value less its lowest since the sample before
OFFSET_SPANS = (16, 8)  # the events over which the forecast's bias, and the level, are followed
LEVEL_SMOOTHING, SEASON_SMOOTHING, ERROR_SPAN = 4, 8, 256
SAMPLES, STRIDE = 256, 23  # of each view's history; a prime, so that the samples meet every phase of a season
YOUNG = 128  # the stride grows by one in this many events
FINEST = 0.003  # in usual swings: no view's spread counts as less


def new_views(width: int) -> State:
    """The memory of `width` series."""
    return State(
        lags=new_lags(width),
        offsets=np.zeros((width, 2)),
        errors=np.zeros((width, 2)),
        level_square=np.zeros(width),
        season_gap=np.zeros(width),
        latest_errors=np.zeros((width, 2)),
        extremes=np.zeros((width, 2)),
        samples=np.zeros((width, SWING + 1, 2, SAMPLES)),  # in arrival order, and sorted
        sampled=np.zeros(width, np.int64),
        median=np.zeros((width, VIEWS)),
        spread=np.zeros((width, VIEWS)),
        swing=np.zeros(width),
        _residuals=np.zeros((width, 2)),
        _views=np.zeros((width, SWING + 1)),
    )


@kernel
def measure(memory: State, series: int, seen: int, value: float) -> float:
    """The evidence that `value`, coming after `seen` others, is unusual: a mean of ``log(1 + (z / 2)²)``.

    A view's z is its excess over its median, in units of the distance from there to its 90th percentile. As in a
    Student's t likelihood, several raised views count for more than one extreme one.
    """
    views, residuals, offsets = memory._views[series], memory._residuals[series], memory.offsets[series]
    residuals[FORECAST] = value - analogue_forecast(memory.lags, series, seen) - offsets[FORECAST]
    residuals[JUMP] = value - offsets[JUMP]
    square, gap = memory.level_square[series], memory.season_gap[series]
    views[FORECAST], views[JUMP] = abs(residuals[FORECAST]), abs(residuals[JUMP])
    views[LEVEL] = np.sqrt(square + (residuals[JUMP] ** 2 - square) / LEVEL_SMOOTHING)
    views[SEASON] = abs(gap + (residuals[FORECAST] + offsets[FORECAST] - gap) / SEASON_SMOOTHING)
    views[STEPS], views[SHORT], views[LONG] = nearest_distances(memory.lags, series, seen, value)
    least = max(FINEST * memory.swing[series], 10 * ROUNDING * abs(value), 1e-15 * memory.lags.unit[series])
    evidence, weights, others = 0.0, 0.0, 1 - 1 / len(memory.swing)
    for view in range(VIEWS):
        z = max(views[view] - memory.median[series, view], 0.0) / (memory.spread[series, view] + least)
        weight = 1 + others * EXTRA_WEIGHTS[view]
        evidence += weight * np.log1p((min(z, FARTHEST) / 2) ** 2) if z else 0.0
        weights += weight
    return evidence / weights


@kernel
def learn(memory: State, series: int, seen: int, value: float) -> None:
    """Add the value that has just been through `measure`."""
    extremes = memory.extremes[series]
    if seen < 2:  # start again from the second value, since the first is often a placeholder
        memory.lags.origin[series] = memory.offsets[series, JUMP] = extremes[0] = extremes[1] = value
        append(memory.lags, series, seen, value, 0.0)
        return
    extremes[0], extremes[1] = min(extremes[0], value), max(extremes[1], value)
    largest = WIDEST * (memory.swing[series] or extremes[1] - extremes[0])
    residuals, cut = memory._residuals[series], _cut_outlier(memory, series)
    gap = min(max(residuals[FORECAST] - cut + memory.offsets[series, FORECAST], -largest), largest)
    memory.season_gap[series] += (gap - memory.season_gap[series]) / SEASON_SMOOTHING
    square = min(abs(residuals[JUMP] - cut), largest) ** 2
    memory.level_square[series] += (square - memory.level_square[series]) / LEVEL_SMOOTHING
    for view, span in enumerate(
        OFFSET_SPANS
    ):  # Huber's clipping keeps an incident from being followed at once
        residual, error = memory._residuals[series, view], memory.errors[series, view]
        limit = 2 * error if error else np.inf
        memory.offsets[series, view] += min(max(residual, -limit), limit) / span
        memory.errors[series, view] += (min(abs(residual), 5 * limit) - error) / min(seen, ERROR_SPAN)
    append(memory.lags, series, seen, value, largest)
    # A young series is sampled more often, so that its start, when nothing had a match yet, soon drops out.
    if seen % (min(1 + seen // YOUNG, STRIDE) | 1) == 0:
        _sample(memory, series, value)
        extremes[0] = extremes[1] = value


@kernel(inline=True)
def _cut_outlier(memory: State, series: int) -> float:
    """What LEVEL and SEASON leave out of an outlier, unless it is the third in a row.

    So the events after a spike rank below a spike, while a lasting incident is taken in full.
    """
    residual, latest = memory._residuals[series, FORECAST], memory.latest_errors[series]
    usual = memory.median[series, FORECAST] + memory.spread[series, FORECAST]
    limit = 2 * max(usual, min(latest[0], latest[1]))
    latest[0], latest[1] = abs(residual), latest[0]
    return residual - min(max(residual, -limit), limit)


@kernel
def _sample(memory: State, series: int, value: float) -> None:
    views, samples, before = memory._views[series], memory.samples[series], memory.sampled[series]
    views[SWING] = memory.extremes[series, 1] - memory.extremes[series, 0]
    count = min(before + 1, SAMPLES)
    for view in range(SWING + 1):
        slide(samples[view, 0], samples[view, 1], before, views[view])
    memory.sampled[series] += 1
    for view in range(VIEWS):
        median = memory.median[series, view] = quantile(samples[view, 1], count, 0.5)
        memory.spread[series, view] = quantile(samples[view, 1], count, 0.9) - median
    swings = samples[SWING, 1]
    swing = swings[(count - 1) * 9 // 10]
    # In a series that is mostly at rest, its spikes set the swing once there are two.
    swing = memory.swing[series] = swing if swing > ROUNDING * abs(value) else swings[max(count - 2, 0)]
    if swing > 0:
        rebase(memory.lags, series, value, swing)

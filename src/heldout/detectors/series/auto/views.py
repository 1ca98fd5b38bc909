"""Nine measures of how unusual the present of one series is, and the two judgements that are made of them.

- FORECAST: the residual of the analogue forecast, less its recent bias
- SEASON, SLOW_SEASON: that residual with its bias, averaged: a level that is wrong for the time of day
- SHAPE, LONG_SHAPE: the distance from the most similar earlier stretch; see `lags`
- STEP: the distance from the last value
- LEVEL: the distance from the recent level, over the last few events
- FAR: the distance from the series' median
- ROUGHNESS: how much the size of the recent steps differs from their usual size
"""

import numpy as np

from heldout.compiled.jit import kernel
from heldout.detectors.core.state import State
from heldout.detectors.core.window import FARTHEST, ROUNDING
from heldout.detectors.series.auto import lags, scales

# Quantiles are kept of the tracks from VALUE to SHAPE, and peaks of those from STEP to the end.
VALUE, FORECAST, SEASON, LONG_SHAPE, STEP, LEVEL, SHAPE, FAR, SLOW_SEASON, ROUGHNESS = range(TRACKS := 10)
WEIGHTS = (0.2, 0.15, 0.12, 0.07, 0.08, 0.38)  # in the evidence, from FORECAST on
LONG_WEIGHT = 1.0  # what LONG_SHAPE gains among many series, of which some always stray briefly
# In the novelty, from STEP on: which quantile of a view's peaks is usual, and what multiple of that is new. The
# quantile of SHAPE is lower, since a shape that recurs has a match and makes no peak.
USUAL_PEAKS = (0.9, 0.9, 0.7, 0.9, 0.9, 0.9)
NEW_PEAKS = (1.7, 2.0, 1.25, 2.25, 1.9, 1.45)
# In swings of the series, what is added to a view's spread and to its usual peak. Less would not show in a plot.
FINEST, VISIBLE = 0.001, 0.015
# No more of a difference is kept than this many high values of SHAPE, so that an incident soon fades.
OUTLYING = 12

# The fading means, and the events over which each is taken.
_BIAS, _LEVEL, _SEASON, _SLOW_SEASON, _LEVEL_SQUARE, _STEPS, _USUAL_STEPS = range(7)
SPANS = (16, 16, 6, 32, 4, 32, 1024)
ERROR_SPAN = 256
NOVELTY_SPAN = 12  # events; novelty fades, so that a lull does not split an incident
YOUNG = 128  # events; novelty counts half at this age, since a young series has shown few of its peaks
SPIKE_HEIGHT = 3  # a spike's residual is this many times a high one


def new_views(width: int) -> State:
    """The memory of `width` series."""
    return State(
        lags=lags.new_lags(width),
        quantiles=scales.new_quantiles(width, SHAPE + 1),
        peaks=scales.new_peaks(width, USUAL_PEAKS),
        last=np.zeros(width),
        novelty=np.zeros(width),
        outliers=np.zeros(width, np.int64),  # in a row
        means=np.zeros((width, len(SPANS))),
        errors=np.zeros((width, _LEVEL + 1)),
        _gaps=np.zeros((width, len(SPANS))),  # between each mean and what the event would add to it
        _views=np.zeros((width, TRACKS)),
    )


@kernel(inline=True)
def _next_mean(memory: State, series: int, seen: int, mean: int, value: float) -> float:
    gap = memory._gaps[series, mean] = value - memory.means[series, mean]
    return memory.means[series, mean] + gap / min(SPANS[mean], seen + 1)


@kernel
def measure(memory: State, series: int, seen: int, value: float) -> None:
    """Take the views of `value`, which comes after `seen` others."""
    views, gaps, means = memory._views[series], memory._gaps[series], memory.means[series]
    residual = value - lags.analogue_forecast(memory.lags, series, seen)
    gaps[_BIAS], gaps[_LEVEL] = residual - means[_BIAS], value - means[_LEVEL]
    views[VALUE], views[FORECAST], views[STEP] = value, abs(gaps[_BIAS]), abs(value - memory.last[series])
    views[SEASON] = abs(_next_mean(memory, series, seen, _SEASON, residual))
    views[SLOW_SEASON] = abs(_next_mean(memory, series, seen, _SLOW_SEASON, residual))
    views[LEVEL] = np.sqrt(_next_mean(memory, series, seen, _LEVEL_SQUARE, gaps[_LEVEL] ** 2))
    views[SHAPE] = lags.nearest_distance(memory.lags, series, seen, value, means[_LEVEL])
    views[LONG_SHAPE] = memory.lags.long_nearest[series]
    views[FAR] = abs(value - memory.quantiles.median[series, VALUE])
    steps = _next_mean(memory, series, seen, _STEPS, views[STEP])
    views[ROUGHNESS] = abs(steps - _next_mean(memory, series, seen, _USUAL_STEPS, views[STEP]))


@kernel(inline=True)
def _least(memory: State, series: int, share: float) -> float:
    """A `share` of the series' swing, and more than rounding errors."""
    rounding = max(10 * ROUNDING * abs(memory._views[series, VALUE]), 1e-12 * memory.lags.unit[series])
    return max(share * memory.peaks.swing[series], rounding)


@kernel
def evidence(memory: State, series: int) -> float:
    """How unusual the measured value is: a weighted sum of ``log(1 + (z / 2)²)`` over the views.

    A view's z is its excess over its median, in units of its spread. As in a Student's t likelihood, several raised
    views count for more than one extreme one.
    """
    views, usual, least = memory._views[series], memory.quantiles, _least(memory, series, FINEST)
    total = 0.0
    for view in range(FORECAST, SHAPE + 1):
        z = (views[view] - usual.median[series, view]) / (usual.spread[series, view] + least)
        weight = WEIGHTS[view - FORECAST] + (view == LONG_SHAPE) * LONG_WEIGHT * (1 - 1 / len(memory.last))
        total += weight * np.log1p((min(z, FARTHEST) / 2) ** 2) if z > 0 else 0.0
    return total


@kernel
def novelty(memory: State, series: int, seen: int) -> float:
    """How far the measured value passes the series' usual peaks, where 1 is new: the 3-norm over the views."""
    views, usual, least = memory._views[series], memory.peaks.usual[series], _least(memory, series, VISIBLE)
    total = 0.0
    for track in range(len(usual)):
        total += min(views[STEP + track] / (NEW_PEAKS[track] * (usual[track] + least)), FARTHEST) ** 3
    return max(total ** (1 / 3) * seen / (seen + YOUNG), memory.novelty[series])


@kernel
def learn(memory: State, series: int, seen: int, novelty: float) -> None:
    """Add the value that has just been through `measure`, and had this `novelty`.

    A spike is stored whole, but moves what fades no more than a high residual would. So the events after it rank
    below any spike.
    """
    views, usual, means = memory._views[series], memory.quantiles, memory.means[series]
    value = views[VALUE]
    if seen < 2:  # start again from the second value, since the first is often a placeholder
        memory.lags.origin[series] = means[_LEVEL] = usual.median[series, VALUE] = memory.last[series] = value
        memory.peaks.extremes[series, 0] = memory.peaks.extremes[series, 1] = value
        lags.append(memory.lags, series, seen, value, value, 0.0)
        return
    high, shape = _high(memory, series, FORECAST), _high(memory, series, SHAPE)
    spike = _count_outlier(memory, series, views[FORECAST] > SPIKE_HEIGHT * high)
    scales.add_to_block(memory.peaks, series, seen, value, views[STEP:])
    swing = memory.peaks.swing[series]
    if swing > 0:
        lags.rebase(memory.lags, series, value if seen < scales.BLOCK else means[_LEVEL], swing)
    share, largest = (high / views[FORECAST], max(high, shape)) if spike else (1.0, OUTLYING * shape)
    lags.append(memory.lags, series, seen, value, means[_LEVEL], largest)
    _follow(memory, series, seen, share, 2 * swing)
    memory.last[series] = share * value + (1 - share) * memory.last[series]
    memory.novelty[series] = (memory.novelty[series] if spike else novelty) * (1 - 1 / NOVELTY_SPAN)
    if scales.is_sampled(seen):
        scales.add_sample(usual, series, views)


@kernel(inline=True)
def _count_outlier(memory: State, series: int, outlier: bool) -> bool:
    """Whether it is a spike: the first outlier in a row or, where steps of its size are usual, the second."""
    run = memory.outliers[series] = memory.outliers[series] + 1 if outlier else 0
    is_usual = memory._views[series, FORECAST] < NEW_PEAKS[0] * memory.peaks.usual[series, 0]
    return run == 1 or (run == 2 and is_usual)


@kernel(inline=True)
def _high(memory: State, series: int, view: int) -> float:
    """The view's 90th percentile."""
    usual = memory.quantiles
    return usual.median[series, view] + usual.spread[series, view] + _least(memory, series, FINEST)


@kernel(inline=True)
def _follow(memory: State, series: int, seen: int, share: float, wild: float) -> None:
    """Move the fading means by a `share` of the event. What is larger than `wild` would linger in them."""
    gaps, means, errors = memory._gaps[series], memory.means[series], memory.errors[series]
    # Huber's clipping, by the mean error, keeps the bias from following an incident at once. The level is clipped
    # only where the gap is wild too; as the error then grows, even a huge shift is followed in the end.
    for mean in range(len(errors)):
        gap = share * gaps[mean]
        limit = max(2 * errors[mean], wild * (mean == _LEVEL)) if errors[mean] else np.inf
        means[mean] += min(max(gap, -limit), limit) / SPANS[mean]
        errors[mean] += (min(abs(gap), 5 * limit) - errors[mean]) / min(seen, ERROR_SPAN)
    for mean in range(len(errors), len(means)):
        part, limit = (share**2, wild**2) if mean == _LEVEL_SQUARE else (share, wild)
        means[mean] = min(max(means[mean] + part * gaps[mean] / min(SPANS[mean], seen + 1), -limit), limit)

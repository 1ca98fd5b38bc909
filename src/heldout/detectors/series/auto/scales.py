"""What is usual for the views of a series: their quantiles, their peaks, and the size of the series' swings."""

import numpy as np

from heldout.compiled.jit import kernel
from heldout.detectors.core.ordered import quantile, slide
from heldout.detectors.core.state import State

SAMPLES, STRIDE = 256, 23  # a prime, so that the samples meet every phase of a season
YOUNG = 128  # the stride grows by one in this many events
BLOCK, BLOCKS = 64, 128
WIDEST = 8  # the swing is at most this many times the third largest, or one wild value would hide all else


def new_quantiles(width: int, tracks: int) -> State:
    """The median of each track of `width` series, and the spread from there to its 90th percentile."""
    return State(
        samples=np.zeros((width, tracks, 2, SAMPLES)),  # in arrival order, and sorted
        count=np.zeros(width, np.int64),
        median=np.zeros((width, tracks)),
        spread=np.zeros((width, tracks)),
    )


@kernel(inline=True)
def is_sampled(seen: int) -> bool:
    """A young series is sampled more often, so that its start, when nothing had a match yet, soon drops out."""
    return seen % (min(1 + seen // YOUNG, STRIDE) | 1) == 0


@kernel
def add_sample(usual: State, series: int, values: np.ndarray) -> None:
    """Take a value for each track."""
    samples, before = usual.samples[series], usual.count[series]
    count, usual.count[series] = min(before + 1, SAMPLES), before + 1
    for track in range(len(samples)):
        slide(samples[track, 0], samples[track, 1], before, values[track])
        median = usual.median[series, track] = quantile(samples[track, 1], count, 0.5)
        usual.spread[series, track] = quantile(samples[track, 1], count, 0.9) - median


def new_peaks(width: int, shares: tuple[float, ...]) -> State:
    """For each track, the quantile of its peaks in blocks of events that `shares` names.

    An incident fills few blocks however many events it has, so it moves these less than it would a high quantile
    of the events.
    """
    return State(
        shares=np.array(shares),
        current=np.zeros((width, len(shares))),
        extremes=np.zeros((width, 2)),
        blocks=np.zeros((width, len(shares) + 1, 2, BLOCKS)),  # the last track is the swing
        usual=np.zeros((width, len(shares))),
        swing=np.zeros(width),
    )


@kernel
def add_to_block(peaks: State, series: int, seen: int, value: float, values: np.ndarray) -> None:
    """Take the series' `value`, which comes after `seen` others, and one of `values` for each track."""
    current, extremes, blocks = peaks.current[series], peaks.extremes[series], peaks.blocks[series]
    for track in range(len(current)):
        current[track] = max(current[track], values[track])
    extremes[0], extremes[1] = min(extremes[0], value), max(extremes[1], value)
    if seen < BLOCK:
        peaks.swing[series] = extremes[1] - extremes[0]
    if (seen + 1) % BLOCK:
        return
    closed = seen // BLOCK
    count = min(closed + 1, BLOCKS)
    for track in range(len(current)):
        slide(blocks[track, 0], blocks[track, 1], closed, current[track])
        peaks.usual[series, track] = blocks[track, 1, int(peaks.shares[track] * (count - 1))]
        current[track] = 0.0
    slide(blocks[-1, 0], blocks[-1, 1], closed, extremes[1] - extremes[0])
    swings = blocks[-1, 1]
    # A series at rest has no third swing, and is given the size of its values.
    widest = WIDEST * swings[max(count - 3, 0)] or min(abs(extremes[0]), abs(extremes[1]))
    peaks.swing[series] = min(swings[count - 1], widest)
    extremes[0] = extremes[1] = value

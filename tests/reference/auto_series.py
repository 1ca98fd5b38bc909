"""The shapes of auto_series from their definitions: every stretch against every earlier one, with no running state.

It holds for a series with no outlier, once the start has faded.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist
from scipy.stats import trim_mean

LAGS = np.arange(129, 3073)


def fading(span, length):
    """The weights of an exponential mean, oldest first."""
    return (1 - 1 / span) ** np.arange(length)[::-1] / span


def stretch_distances(shapes, end):
    """From the stretch that ends at `end` to the one that ends each of `LAGS` earlier, newer values weighing more."""
    stretches, last = sliding_window_view(shapes, 128), end - 127
    return cdist(stretches[[last]], stretches[last - LAGS], "euclidean", w=fading(8, 128))[0]


def long_distances(shapes):
    """A fading mean of those distances at every 16th event."""
    ends = np.arange(0, len(shapes), 16)[-100:]
    return fading(8, len(ends)) @ [stretch_distances(shapes, end) for end in ends]


def analogue_forecast(values, shapes):
    """Of the value after the last, from the 8 nearest long stretches."""
    return trim_mean(values[len(values) - LAGS[np.argsort(long_distances(shapes))[:8]]], 0.25)

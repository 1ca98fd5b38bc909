"""The block bootstrap, for metrics of a stream in which neighbouring events resemble each other.

The stream is cut into short segments, never inside an episode. Neighbouring segments are joined into blocks
long enough to be nearly independent, and a resample gives each block a random weight. A metric that can be
computed from counts per segment then costs the same for any number of events.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from heldout.stats.interval import Interval, p_value, quantiles

METHOD = "block bootstrap"
TOO_FEW = "too few incidents"
MIN_INCIDENTS = 10
MIN_UNITS = 3
MAX_SEGMENTS = 256
MIN_BLOCKS = 12
CLOSE = 1 / 24  # of a long gap; incidents that arrive independently seldom follow each other so soon
IMAGINED = 0.4  # the weight of an imagined incident or burst, set by simulation


def episodes(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The incidents, with close ones joined: an attack among normal traffic is many runs but one observation."""
    gaps = starts[1:] - stops[:-1]
    if len(gaps) < MIN_UNITS:
        return starts, stops
    apart = gaps >= CLOSE * np.partition(gaps, -MIN_UNITS)[-MIN_UNITS]  # so enough units always remain
    return starts[np.append(True, apart)], stops[np.append(apart, True)]


def segment_edges(n_events: int, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Even cuts from 0 to `n_events`. One inside an episode, `starts[i]` to `stops[i]`, moves to its end."""
    edges = np.linspace(0, n_events, min(n_events, MAX_SEGMENTS) + 1).astype(np.int64)
    latest_stop = np.append(stops, 0)[np.searchsorted(starts, edges) - 1]
    return np.unique(np.maximum(edges, latest_stop))


def segments_per_block(series: np.ndarray) -> int:
    """How many segments make a block, given one summary of each segment, in order.

    This is twice the length of Politis and White (2004). Theirs best estimates the variance, but with a
    downward bias that costs coverage.
    """
    count = len(series)
    centred = series - series.mean()
    longest = max(1, count // MIN_BLOCKS)
    if longest == 1 or not np.abs(centred).max() > 1e-12 * np.abs(series).max():
        return 1
    correlation = np.correlate(centred, centred, "full")[count - 1 :] / (centred @ centred)
    significant = np.abs(correlation[1:]) > 2 * math.sqrt(math.log10(count) / count)
    quiet = np.convolve(significant, np.ones(5), "valid") == 0
    if not quiet.any():
        return longest
    reach = min(2 * int(quiet.argmax()), count - 1)  # twice the last lag before five insignificant ones
    lags = np.arange(1, reach + 1)
    tapered = np.minimum(1, 2 * (1 - lags / max(reach, 1))) * correlation[lags]
    spread = 2 * (lags @ tapered) / max(1 + 2 * tapered.sum(), 1)
    return int(np.clip(round(2 * (1.5 * spread**2 * count) ** (1 / 3)), 1, longest))


def unit_weights(n_units: int, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """One column per resample. Weights are never zero, so every resample holds anomalies (Rubin 1981)."""
    return rng.standard_exponential((n_units, n_resamples), np.float32) + np.float32(1e-9)


def widening(sizes: np.ndarray, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Factors for the draws' deviations. With few units their spread is itself uncertain, as in Student's t."""
    units = max(sizes.sum() ** 2 / max(sizes @ sizes, 1), 2)  # as many equal units would be as informative
    return np.sqrt((units + 1) / rng.chisquare(units - 1, n_resamples))


def over_units(values: np.ndarray, n_resamples: int, seed: int) -> np.ndarray:
    """Draws of the mean of independent values, such as one for each stream."""
    rng = np.random.default_rng(seed)
    # Not `unit_weights`: these draws are made again when a saved result opens, so they must stay the same.
    weights = rng.standard_exponential((n_resamples, len(values)))
    moves = weights @ (values - values.mean()) / weights.sum(axis=1)
    return values.mean() + moves * widening(np.ones(len(values)), n_resamples, rng)


def enough(sizes: np.ndarray, n_incidents: int) -> bool:
    """Whether units with these numbers of anomalies can support an interval."""
    return n_incidents >= MIN_INCIDENTS and int(np.count_nonzero(sizes)) >= MIN_UNITS


def block_test(
    estimate: float,
    draws: np.ndarray | None,
    n_episodes: float,
    burst_costs: Sequence[float],
    n_events: int,
    confidence: float,
    seed: int,
    incident_weight: float = IMAGINED,
) -> tuple[Interval, float]:
    """The interval of a metric, or of a difference of two, and its p-value against zero.

    A resample cannot hold what the stream happened to lack, so each end also allows for an imagined incident
    at that extreme, and for an imagined burst of false alarms. `burst_costs` is what one would cost the
    detector, or each of the two. Without draws, the interval is the whole range.
    """
    floor = 1.0 - len(burst_costs)
    if draws is None or math.isnan(estimate):
        return Interval(estimate, floor, 1.0, TOO_FEW, n_events, confidence), 1.0
    incident, burst = _imagined(incident_weight, len(burst_costs), len(draws), seed)
    share = incident / (n_episodes + incident)
    lower = (draws - burst * burst_costs[0]) * (1 - share) + floor * share
    upper = (draws + burst * sum(burst_costs[1:])) * (1 - share) + share
    low = max(floor, min(estimate, *quantiles(lower, (1 - confidence) / 2)))
    high = min(1.0, max(estimate, *quantiles(upper, (1 + confidence) / 2)))
    return Interval(estimate, low, high, METHOD, n_events, confidence), p_value(lower, upper)


@functools.lru_cache(maxsize=2)
def _imagined(incident: float, n_detectors: int, n_draws: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights of an incident, and of a burst, which either of two detectors may be the one to have."""
    rng = np.random.default_rng(seed)
    return rng.standard_gamma(incident, n_draws), rng.standard_gamma(IMAGINED / n_detectors, n_draws)

"""Detector speed

Time to score and learn one event, against the fastest of aberrant, river, PySAD and CapyMOA at equal parameters:
the defaults, with windows of 100 and subsequences of 32 where there is none. Events are ADBench cover, shuffled,
standardised and shifted to be positive (10 features, or the first one or two where a detector takes no more);
edges are generated. heldout is timed once its windows are full. A peer first learns up to 2,500 events, for at most
1.5 s; one that is too slow to fill its window in that time is timed with less in it, which favours it.
aberrant's `threshold` lets NaN pass; heldout checks every feature.
A start-up is a whole process that scores and learns events one by one, with an empty or a filled compile cache.
"""

import collections
import itertools
import statistics
import tempfile
import time

import numpy as np

from benchmarks.detector_peers import PARAMETERS, events_of, names_of, ours, peers, steps
from benchmarks.harness import DATA, Row, duration, run_process, speed_row
from heldout.detectors.catalog import DETECTORS

WARM = 2500
ONE_FEATURE = ("rolling_matrix_profile", "x_lag_damp", "seasonal_residual_detector", "threshold")
WIDTHS = {
    **{name: 1 for name in DETECTORS if name.startswith("moving_")},
    **dict.fromkeys((*ONE_FEATURE, "quantile_threshold", "auto_series", "series_novelty", "series_views"), 1),
    **{"moving_covariance": 2, "moving_correlation_coefficient": 2, "moving_mahalanobis_distance": 10},
}
IDLE_AT_FIRST = {
    "asd_isolation_forest": ["aberrant", "CapyMOA"],
    "x_stream": ["aberrant"],
    "stream_random_histogram_forest": ["aberrant"],
}
START_UPS = ["auto", "auto_series", "half_space_trees", "random_cut_forest", "online_autoencoder_ensemble"]


def cover():
    X = np.load(DATA / "adbench" / "10_cover.npz")["X"].astype(float)
    return np.random.default_rng(0).permutation((X - X.mean(axis=0)) / X.std(axis=0) + 10)


def matrix_for(name, X):
    if name == "midas":
        return (
            np.c_[np.random.default_rng(0).zipf(1.5, (len(X), 2)) % 5000, 1 + np.arange(len(X)) // 100] * 1.0
        )
    return np.ascontiguousarray(X[:, : WIDTHS.get(name)])


def step_time(work, seconds, least=1):
    """Seconds a step, over as many steps of `work` as fit in `seconds`. The clock is read ever more rarely."""
    start, done = time.perf_counter(), 0
    while done < least or time.perf_counter() - start < seconds:
        batch = collections.deque(itertools.islice(work, 1 + done // 16))
        if not batch:
            break
        done += len(batch)
    return (time.perf_counter() - start) / done


def peer_times(name, X, warm_for=1.5):
    """Detectors that do nothing until their first window closes are always taken past it."""
    times = {}
    for library, start in peers(name, PARAMETERS.get(name, {})).items():
        work = start(X[: WARM + 10_000])
        least = 256 if library in IDLE_AT_FIRST.get(name, ()) else 2
        step_time(itertools.islice(work, min(WARM, len(X) // 2)), warm_for, least)
        times[library] = step_time(work, 0.3, least if name == "asd_isolation_forest" else 2)  # a whole refit
    return times


def block_time(name, X, warm=WARM, size=512):
    model, names = ours(name, PARAMETERS.get(name, {})), names_of(name, X)
    model.score_learn_many(X[:warm], names)
    blocks = (model.score_learn_many(X[at : at + size], names) for at in range(warm, len(X) - size + 1, size))
    return step_time(blocks, 0.2) / size


def event_time(name, X):
    model = ours(name, PARAMETERS.get(name, {}))
    model.score_learn_many(X[:WARM], names_of(name, X))
    first, *events = events_of(X[WARM : WARM + 10_000], name)
    next(steps(model.score_one, model.learn_one, [first]))  # it compiles
    return step_time(steps(model.score_one, model.learn_one, events), 0.2, least=512)


def speed_rows(what, block, single, others):
    quick = min(others.values()) < 10e-6
    yield speed_row(f"{what}, blocks", block, others, 10 if quick else 20)
    yield speed_row(f"{what}, event by event", single, others, 2 if quick else 4)


def catalog_rows(data):
    ratios = []
    for name in (name for name in DETECTORS if name != "null"):
        X = matrix_for(name, data)
        block, single, others = block_time(name, X, size=4096), event_time(name, X), peer_times(name, X)
        if not others:
            target = ("50,000 a second", max(block, single) <= 20e-6) if name == "auto" else ("", None)
            both = f"{duration(block)}; {duration(single)}"
            yield Row(f"`{name}`, blocks; event by event", both, target=target[0], met=target[1])
            continue
        ratios.append(min(others.values()) / block)
        yield from speed_rows(f"`{name}`", block, single, others)
    mean = statistics.geometric_mean(ratios)
    yield Row(f"Blocks, geometric mean of {len(ratios)}", "", "", f"{mean:,.0f}x", "100x", mean >= 100)


def shape_rows(data):
    _, short, long = (
        whole_stream_time(data[:events]) for events in (10, 25_000, 250_000)
    )  # the first compiles
    what = "`auto`, 250,000 events against 25,000, time an event"
    yield Row(
        what, duration(long), f"itself {duration(short)}", f"{short / long:.1f}x", "0.8x", short / long >= 0.8
    )
    wide = np.random.default_rng(0).normal(10, 1, (WARM + 1024, 1500))
    yield Row("`auto`, 1,500 features, blocks", duration(block_time("auto", wide)))
    for name in ("half_space_trees", "asd_isolation_forest", "sdo_stream", "streaming_loda", "one_class_svm"):
        others = peer_times(name, wide[:1500], warm_for=0.5)
        yield speed_row(f"`{name}`, 1,500 features, blocks", block_time(name, wide), others)


def whole_stream_time(X):
    start = time.perf_counter()
    ours("auto", {}).score_learn_many(X)
    return (time.perf_counter() - start) / len(X)


def start_up_rows():
    for name in START_UPS:
        program = (
            f"from heldout.detectors.catalog import detector_class; model = detector_class({name!r})()\n"
            "for value in range(100): model.score_one({'x': value}); model.learn_one({'x': value})"
        )
        with tempfile.TemporaryDirectory() as cache:
            for kind, limit in (("cold", 10), ("cached", 1.5)):
                seconds, _ = run_process("-c", program, env={"NUMBA_CACHE_DIR": cache})
                yield Row(
                    f"`{name}`, first use, {kind}",
                    duration(seconds),
                    target=f"{limit} s",
                    met=seconds < limit,
                )


def rows():
    data = cover()
    yield from catalog_rows(data)
    yield from shape_rows(data)
    yield from start_up_rows()

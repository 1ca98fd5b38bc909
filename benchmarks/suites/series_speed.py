"""Speed on time series

Time to score and learn one event, on noise, with the windows full. Edges are generated. `series_views` was the default
in 0.3.0, and shows what is due to the machine.
"""

# ruff: noqa: B023 (each timed function is called at once)
import numpy as np

from benchmarks.detector_peers import aberrant, events_of, ours, steps
from benchmarks.harness import Row, best_time, duration, speed_row
from heldout.compiled.state import buffers
from heldout.detectors import MIDAS, AutoSeries, SeriesViews


def shape_rows(rng):
    """Long windows and wide events, with the peer's window full."""
    for name, params, width, warm in [
        ("moving_variance", {"window_size": 10_000}, 1, 10_000),
        ("moving_median", {"window_size": 10_000}, 1, 10_000),
        ("rolling_matrix_profile", {"subsequence_length": 320}, 1, 5200),
        ("moving_mahalanobis_distance", {"window_size": 1000}, 100, 1000),
        ("moving_mahalanobis_distance", {"window_size": 100}, 1500, 100),
        ("m_stream", {}, 1500, 100),
    ]:
        events, times = events_of(rng.normal(10, 1, (warm + 6, width))), []
        for model in (ours(name, params), aberrant(name, params, 0)):
            for event in events[:warm]:
                model.learn_one(event)
            times.append(
                best_time(lambda: list(steps(model.score_one, model.learn_one, events[warm:])), 2) / 6
            )
        yield speed_row(f"`{name}` {params or ''}, width {width:,}", times[0], {"aberrant": times[1]})


def default_rows(rng):
    for events, width, target in (
        (20_000, 1, 200_000),
        (200_000, 1, 200_000),
        (5000, 38, 10_000),
        (100, 380, 0),
    ):
        past, X, rates = rng.normal(size=(3200, width)), rng.normal(size=(events, width)), []
        for model in (SeriesViews(), AutoSeries()):
            model.score_learn_many(past)
            rates.append(events / best_time(lambda: model.score_learn_many(X), 2))
        earlier, rate = rates
        what = f"`auto_series`, {events:,} events of width {width:,}, a second"
        yield Row(
            what,
            f"{rate:,.0f}",
            f"`series_views` {earlier:,.0f}",
            f"{rate / earlier:.1f}x",
            target=f"{target:,}" if target else "",
            met=rate >= target if target else None,
        )
    size = sum(array.nbytes for array in buffers(model.state).values()) / width / 1000
    yield Row("`auto_series`, state for each metric", f"{size:.0f} kB", target="100 kB", met=size < 100)
    event = dict(zip((f"x{column}" for column in range(width)), X[0], strict=True))
    yield Row(
        f"`auto_series`, `contributions` of {width} metrics",
        duration(best_time(lambda: model.contributions(event))),
    )


def rows():
    rng = np.random.default_rng(0)
    yield from default_rows(rng)
    edges = np.c_[rng.zipf(1.5, (2_000_000, 2)) % 5000, 1 + np.arange(2_000_000) // 100] * 1.0
    rate = len(edges) / best_time(lambda: MIDAS(seed=0).score_learn_many(edges, ["src", "dst", "t"])) / 1e6
    yield Row("`midas`, million edges a second", f"{rate:.1f}", target="5", met=rate >= 5)
    yield from shape_rows(rng)

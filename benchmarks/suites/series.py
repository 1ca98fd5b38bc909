"""Time series and edges

NAB is its standard profile at the best single threshold, on the 29 shared series; the peers' figures come from
their published scores on the same series. **No NAB row is held out.** `auto_series` is tuned, over several hundred
variants, on these series, on disturbed, reversed and half-rate copies of them, and on servers 1 to 3: expect several
points less on new series. A disturbed copy starts up to 8% later, loses one event in 100, and gains noise of a tenth
of its median step. The rows marked "held out" played no part in any choice of design. Single series among them are
scored like NAB, with a window around the start of each incident, beside a plain rule: alarm when a value passes all
earlier ones by 5% of their range. A server's labels cover all its metrics, so one metric shows only some incidents.

Quality rows compare the same algorithm at equal parameters; by event, both sides are near chance on NAB, whose
windows hold mostly ordinary events. aberrant's MIDAS gets every 40th DARPA edge, as does heldout's in that row.
"""

# ruff: noqa: B023 (each timed function is called at once)
import numpy as np
import pandas as pd

import heldout
from benchmarks.detector_peers import aberrant, by_dict, events_of, names_of, ours, steps
from benchmarks.harness import DATA, Row, best_time, duration, speed_row
from benchmarks.series_designs import planted_series, windows
from heldout import datasets
from heldout.detectors import MIDAS, AutoSeries
from heldout.metrics.curves import ranking_metrics


def arrays(name):
    blocks = list(datasets.load(name).blocks())
    return np.vstack([block.values for block in blocks]), np.concatenate([block.labels for block in blocks])


def auto_series(X):
    return AutoSeries().score_learn_many(X)


def new_extremes(X):
    low, high = np.minimum.accumulate(X[:-1, 0]), np.maximum.accumulate(X[:-1, 0])
    return np.r_[0.0, np.maximum(X[1:, 0] - high, low - X[1:, 0]) > 0.05 * (high - low)]


def nab(series, detector=auto_series, threshold=None):
    return heldout.nab_score([y for _, y in series], [detector(X) for X, _ in series], threshold=threshold)


def at_both(series):
    return "; ".join(f"{nab(series, threshold=threshold):.1f}" for threshold in (0.5, 0.6))


def disturbed(X, y, rng):
    kept = (np.arange(len(y)) >= rng.integers(0.08 * len(y))) & (rng.random(len(y)) > 0.01)
    noise = 0.1 * np.median(np.abs(np.diff(X, axis=0))) * rng.normal(size=X.shape)
    return (X + noise)[kept], y[kept]


def nab_rows(series):
    published = dict(list(pd.read_parquet(DATA / "nab/published-scores.parquet").groupby("series")))
    pairs, rng = list(series.values()), np.random.default_rng(0)
    mine = nab(pairs)
    best = heldout.nab_score([y for _, y in pairs], [published[name]["ARTime"] for name in series])
    yield Row("`auto_series`, NAB", f"{mine:.1f}", "Numenta HTM 70.7, quoted", "", "above", mine > 70.7)
    what = "`auto_series`, NAB, against the best"
    yield Row(what, f"{mine:.1f}", f"ARTime {best:.1f}", "", "above", mine > best)
    yield Row("`auto_series`, NAB, at its thresholds of 0.5; 0.6", at_both(pairs))
    found = [nab([disturbed(X, y, rng) for X, y in pairs], threshold=0.6) for _ in range(10)]
    yield Row(
        "`auto_series`, NAB, 10 disturbed copies at 0.6: mean (range)",
        f"{np.mean(found):.1f} ({min(found):.1f} to {max(found):.1f})",
    )


def held_out_rows(servers):
    groups = {f"20 generated series, {kind}": series for kind, series in planted_series().items()}
    metrics = groups["57 single metrics of servers 4 to 6"] = []
    for X, y in servers[3:]:
        start = np.count_nonzero(y < 0) - 750  # NAB's probation ends where the labels begin
        labels = windows(len(y) - start, np.flatnonzero(np.diff(y[start:] > 0, prepend=0) > 0))
        metrics += [(column[:, None], labels) for column in X[start:].T]
    for what, series in groups.items():
        plain = f"new extremes {nab(series, new_extremes, 0.5):.1f}"
        yield Row(f"`auto_series`, held out, at 0.5; 0.6: {what}", at_both(series), plain)


def server_rows(servers):
    found = []
    for X, y in servers:
        train, test = X[y < 0], y >= 0
        z_scores = (((X - train.mean(axis=0)) / (train.std(axis=0) + 1e-3)) ** 2).sum(axis=1)
        found.append([ranking_metrics(y[test], scores[test]) for scores in (auto_series(X), z_scores)])
    for what, part in (("servers 1 to 3", found[:3]), ("held out, servers 4 to 6", found[3:])):
        mine, plain = ("{:.2f}; {:.2f}".format(*pair) for pair in np.mean(part, axis=0))
        yield Row(f"`auto_series`, {what}: AP; ROC AUC", mine, f"z-scores of the training part {plain}")


def quality_row(what, name, params, streams, start):
    mine, theirs = [], []
    for X, y in streams:
        seeds = range(3 if "seed" in ours(name, params).params else 1)
        runs = [ours(name, params, seed).score_learn_many(X, names_of(name, X)) for seed in seeds]
        mine += [heldout.roc_auc(y[start:], scores[start:]) for scores in runs]
        theirs.append(heldout.roc_auc(y[start:], list(by_dict(aberrant(name, params, 0), X, name))[start:]))
    mine, theirs = np.mean(mine), np.mean(theirs)
    what = f"`{name}`, ROC AUC on {what}"
    return Row(what, f"{mine:.3f}", f"aberrant {theirs:.3f}", "", "at most 0.01 under", mine >= theirs - 0.01)


def quality_rows(series):
    """For the detectors whose scores differ from aberrant's by more than rounding.

    The series get a trace of noise, as aberrant's DAMP refuses a constant stretch.
    """
    short = [(X, y) for X, y in series.values() if len(y) < 5000 and y[200:].any()]
    short = [(X + np.random.default_rng(0).normal(0, 1e-6 * X.std(), X.shape), y) for X, y in short]
    what = f"{len(short)} NAB series"
    yield quality_row(what, "x_lag_damp", {"subsequence_length": 16}, short, 200)
    yield quality_row(what, "seasonal_residual_detector", {"season_length": 24}, short, 200)
    sets = [
        arrays(f"adbench/{name}")
        for name in ("annthyroid", "PageBlocks", "satimage-2", "thyroid", "mammography")
    ]
    sets = [(X[:2500] - X.min(axis=0), y[:2500]) for X, y in sets]
    yield quality_row("5 ADBench sets", "m_stream", {}, sets, 500)
    yield quality_row("5 ADBench sets", "moving_mahalanobis_distance", {"window_size": 200}, sets, 500)


def darpa_rows():
    X, y = arrays("darpa/edges")
    scores = MIDAS(seed=0).score_learn_many(X, ["src", "dst", "t"])
    rate = len(X) / best_time(lambda: MIDAS(seed=0).score_learn_many(X, ["src", "dst", "t"])) / 1e6
    yield Row("`midas`, DARPA, million edges a second", f"{rate:.1f}", target="5", met=rate >= 5)
    yield Row("`midas`, ROC AUC on all DARPA edges", f"{heldout.roc_auc(y, scores):.3f}")
    yield quality_row("every 40th DARPA edge", "midas", {}, [(X[::40], y[::40])], 0)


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
    for events, width in ((20_000, 1), (200_000, 1), (300, 1500)):
        X = rng.normal(size=(events, width))
        seconds = best_time(lambda: auto_series(X), 1)
        yield Row(f"`auto_series`, {events:,} events of width {width:,}, each", duration(seconds / events))


def rows():
    paths = sorted(DATA.glob("nab/data/*/*.csv"))
    series = {f"{path.parent.name}/{path.name}": arrays(f"nab/{path.stem}") for path in paths}
    servers = [arrays(f"servers/omi-{number}") for number in range(1, 7)]
    yield from nab_rows(series)
    yield from held_out_rows(servers)
    yield from server_rows(servers)
    yield from darpa_rows()
    yield from quality_rows(series)
    yield from shape_rows(np.random.default_rng(0))

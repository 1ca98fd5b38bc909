"""Detectors for time series and edges, beside aberrant

The same algorithm at equal parameters. By event, both sides are near chance on NAB, whose windows hold mostly
ordinary events. aberrant's MIDAS gets every 40th DARPA edge, as does heldout's in that row.
"""

import numpy as np

import heldout
from benchmarks.detector_peers import aberrant, by_dict, names_of, ours
from benchmarks.harness import DATA, Row
from heldout import datasets
from heldout.detectors import MIDAS


def arrays(name):
    blocks = list(datasets.load(name).blocks())
    return np.vstack([block.values for block in blocks]), np.concatenate([block.labels for block in blocks])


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
    yield Row("`midas`, ROC AUC on all DARPA edges", f"{heldout.roc_auc(y, scores):.3f}")
    yield quality_row("every 40th DARPA edge", "midas", {}, [(X[::40], y[::40])], 0)


def rows():
    paths = sorted(DATA.glob("nab/data/*/*.csv"))
    series = {f"{path.parent.name}/{path.name}": arrays(f"nab/{path.stem}") for path in paths}
    yield from darpa_rows()
    yield from quality_rows(series)

"""The default for time series, on held-out data

Mean average precision (AP) over a family's series, each event scored before it is learned; the unlabelled history
is learned but not judged. **Every row is held out:** the split (`benchmarks/series_split.py`) was fixed before the
design, and holds all of `aiops` and a third of each other family. `series_novelty` was the default until 0.2.0; its
constants were fitted to the same NAB series and to two thirds of `servers`. `series_views` was that of 0.3.0. The
frozen Mahalanobis distance is fitted on the history and smoothed over 5 events.

NAB is the standard profile on the 29 shared series, at the best single threshold, with repeats muted as by a
monitor's defaults. ARTime's figure is from its published scores on the same series; HTM's is quoted. No constant was
chosen on NAB. The ones that make a threshold suit many series were chosen by NAB's scoring on pieces of the
development series, some of them model-labelled or with generated incidents. Judging a view by its usual peaks is an
idea taken from `series_novelty`.

The held-out series have been looked at three times: with `series_views`; on NAB alone, with other muting; and with
today's design, which was fixed before that look.

A cause is right if the data set names that metric for the incident. The figure is the share of right ones among the
three largest contributions at the incident's highest score. Plain z-scores are those against the history, at the same
event.
"""

import copy

import numpy as np
import pandas as pd

import heldout
from benchmarks.harness import DATA, Row
from benchmarks.series_split import MANY_VALUES, ONE_VALUE, series_of
from heldout import datasets
from heldout.detectors import Auto, AutoSeries, FrozenMahalanobis, SeriesNovelty, SeriesViews, ZScore
from heldout.metrics.alerts import find_alerts


def mean_precision(detector, family):
    """`detector` makes a fresh one for a series."""
    scores = (detector(series).score_learn_many(series.rows)[series.history :] for series in family)
    return np.mean(
        [heldout.average_precision(series.labels, s) for series, s in zip(family, scores, strict=True)]
    )


def one_value_rows():
    found = []
    for name in ONE_VALUE:
        family = series_of(name, held_out=True)
        found.append(
            [
                mean_precision(lambda _, kind=kind: kind(), family)
                for kind in (AutoSeries, SeriesViews, SeriesNovelty, ZScore)
            ]
        )
        new, last, old, plain = found[-1]
        others = f"`series_views` {last:.3f}, `series_novelty` {old:.3f}, z-score {plain:.3f}"
        yield Row(
            f"`{name}`, {len(family)} series, AP",
            f"{new:.3f}",
            others,
            "",
            "at most 0.03 under",
            new >= old - 0.03,
        )
    new, last, old, plain = np.mean(found, axis=0)
    others = f"`series_views` {last:.3f}, `series_novelty` {old:.3f}, z-score {plain:.3f}"
    yield Row("Mean AP of the five one-value families", f"{new:.3f}", others, "", "0.50", new >= 0.5)


def many_value_rows(families):
    others = {
        "`series_views`": lambda _: SeriesViews(),
        "`series_novelty`": lambda _: SeriesNovelty(),
        "`auto`": lambda _: Auto(seed=0),
        "frozen Mahalanobis": lambda series: FrozenMahalanobis(series.history, smoothing=5),
    }
    for name, family in families.items():
        new = mean_precision(lambda _: AutoSeries(), family)
        found = {other: mean_precision(detector, family) for other, detector in others.items()}
        shown = ", ".join(f"{other} {value:.3f}" for other, value in found.items())
        yield Row(
            f"`{name}`, {len(family)} series, AP",
            f"{new:.3f}",
            shown,
            "",
            "the best",
            new >= max(found.values()),
        )


def right_causes(model, series):
    """For each incident, the share of right causes among the model's top three, and among the z-scores'."""
    names, done = list(range(1, series.rows.shape[1] + 1)), 0
    history = series.rows[: series.history]
    for line in (DATA / f"series/causes/{series.name}.txt").read_text().split():
        span, causes = line.split(":")
        first, last = (series.history + int(event) for event in span.split("-"))
        model.score_learn_many(series.rows[done:first], names)
        worst = first + copy.deepcopy(model).score_learn_many(series.rows[first : last + 1], names).argmax()
        model.score_learn_many(series.rows[max(first, done) : worst], names)
        done, event = worst, series.rows[worst]
        ours = list(model.contributions(dict(zip(names, event, strict=True))))[:3]
        plain = 1 + np.argsort(-abs(event - history.mean(axis=0)) / (history.std(axis=0) + 1e-9))[:3]
        yield [np.isin(top, list(map(int, causes.split(",")))).mean() for top in (ours, plain)]


def cause_rows(families):
    for kind in (AutoSeries, Auto):
        for name in ("smd", "servers"):
            found = [shares for series in families[name] for shares in right_causes(kind(seed=0), series)]
            ours, plain = np.mean(found, axis=0)
            what = f"`{kind.id}`, right causes in {len(found)} incidents of `{name}`"
            yield Row(what, f"{ours:.0%}", f"z-scores {plain:.0%}", "", "above", ours > plain)


def nab_rows():
    paths = sorted(DATA.glob("nab/data/*/*.csv"))
    blocks = [list(datasets.load(f"nab/{path.stem}").blocks()) for path in paths]
    labels = [np.concatenate([block.labels for block in series]) for series in blocks]
    scores = [
        AutoSeries().score_learn_many(np.vstack([block.values for block in series])) for series in blocks
    ]

    def muted(threshold):
        alerts = [np.isin(np.arange(len(s)), find_alerts(s, threshold=threshold).indices) for s in scores]
        return heldout.nab_score(labels, alerts, threshold=0.5)

    best, threshold = max((muted(threshold), threshold) for threshold in np.arange(0.3, 0.8, 0.005).tolist())
    published = dict(list(pd.read_parquet(DATA / "nab/published-scores.parquet").groupby("series")))
    artime = heldout.nab_score(
        labels, [published[f"{path.parent.name}/{path.name}"]["ARTime"] for path in paths]
    )
    what = f"NAB, at its best threshold of {threshold:.3f}"
    yield Row(what, f"{best:.1f}", f"Numenta HTM 70.7, ARTime {artime:.1f}", "", "above 70.7", best > 70.7)
    yield Row("NAB, at a threshold of 0.5", f"{muted(0.5):.1f}")


def rows():
    families = {name: series_of(name, held_out=True) for name in MANY_VALUES}
    yield from one_value_rows()
    yield from many_value_rows(families)
    yield from cause_rows(families)
    yield from nab_rows()

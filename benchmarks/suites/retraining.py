"""Coverage of cross-validation intervals, for models that learn

The share of samples whose default 95% interval holds the true value of the model *fitted on the whole sample*,
which is measured on 4,000 new tasks (1,500 for the head). Each design has 200 samples (80 for the head) at each of
24, 80 and 300 tasks, so a figure is good to about 2 points (3 for the head). A row gives the three sizes for the
model, then for its difference from a rival. The peer is the same interval without the allowance for retraining, as
0.2.0 gave it, at its lowest; the ratio is the mean width over that one's.

The method was chosen on the designs marked "tuned", and first run on the others afterwards. Gaussian designs replay
the splits of `cross_validate` on arrays, and have class means at a fixed distance from the origin, with unit noise on
each feature.
"""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import heldout
from benchmarks.harness import Row

SIZES = (24, 80, 300)
NEW_TASKS = 4000


def nearest_mean(x, y):
    classes = np.unique(y)
    members = y[:, None] == classes
    means = members.T @ x / members.sum(axis=0)[:, None]
    return lambda new: classes[(new @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)]


def ridge(x, y):
    classes, centre = np.unique(y), x.mean(axis=0)
    targets, centred = y[:, None] == classes, x - centre
    weights = np.linalg.solve(centred.T @ centred + 10 * np.eye(x.shape[1]), centred.T @ targets)
    return lambda new: classes[((new - centre) @ weights + targets.mean(axis=0)).argmax(axis=1)]


def nearest_neighbour(x, y):
    return lambda new: y[(new @ x.T - (x**2).sum(axis=1) / 2).argmax(axis=1)]


def tree(x, y):
    return DecisionTreeClassifier(random_state=0).fit(x, y).predict


def majority(x, y):
    return lambda new: np.full(len(new), np.bincount(y).argmax())


class Recorder:
    """Notes the rows of each fit that `cross_validate` makes, so that every sample can replay them on arrays."""

    def __init__(self, fits):
        self.fits = fits

    def clone(self, seed):
        return self

    def fit(self, table, kind="oof"):
        self.fits.append((kind, table.df["row"].to_numpy(), []))
        return self

    def refit_on(self, table):
        return self.fit(table, "refit")

    def score(self, table):
        self.fits[-1][2].extend(table.df["row"])
        return np.zeros(len(table), int)


def gaussian(features, distance, classes=2, rows_a_task=1):
    """The rows of one task share their class and half of their noise."""
    directions = np.random.default_rng(1).normal(size=(classes, features))
    means = (directions if classes > 2 else np.outer([-1, 1], np.ones(features))) * distance / features**0.5

    def draw(rng, n):
        tasks = np.arange(n).repeat(rows_a_task)
        y = rng.integers(classes, size=n)[tasks]
        noise = rng.normal(size=(n, features))[tasks] + rng.normal(size=(tasks.size, features))
        return tasks, means[y] + noise / 2**0.5, y

    return draw


def simulated(draw, learners, n_splits=5):
    def trials(rng, n):
        _, new_x, new_y = draw(rng, NEW_TASKS)
        fits, folds = [], None
        for _ in range(200):
            tasks, x, y = draw(rng, n)
            df = pd.DataFrame({"task": tasks, "row": range(tasks.size), "y": y})
            table = heldout.DecisionTable(df, heldout.DecisionSpec("single", "task", "y", decision="row"))
            folds = folds or heldout.cross_validate(Recorder(fits), table, seeds=[0], n_splits=n_splits).folds
            results = []
            for learner in learners:
                scores = {"oof": np.empty_like(y), "refit": np.empty_like(y)}
                for kind, training, scored in fits:
                    scores[kind][scored] = learner(x[training], y[training])(x[scored])
                results.append(
                    heldout.CVResult(table, pd.DataFrame({0: scores["oof"]}), folds, refit=scores["refit"])
                )
            yield results, [(own(x, y)(new_x) == new_y).mean() for own in learners]

    return trials


def head_on(name, classes=None):
    """Samples of a real table; the new tasks are others of it."""

    def trials(rng, n):
        table = heldout.datasets.load(name)
        if classes:
            table = table.take(np.flatnonzero(np.isin(table.labels, sorted(set(table.labels))[:classes])))
        models = heldout.TabAgent(head=heldout.TabHead(table.spec.kind, embed=False)), heldout.BM25()
        for _ in range(80):
            order = table.groups[rng.permutation(len(table.groups))]
            sample, new = table.subset(order[:n]), table.subset(order[n : n + 1500])
            results = [heldout.cross_validate(model, sample, seeds=[0]) for model in models]
            scores = [model.clone(0).fit(sample).score(new.drop_labels()) for model in models]
            yield results, [heldout.per_decision(new, own, results[0].metric).mean() for own in scores]

    return trials


DESIGNS = {
    "Nearest mean against majority, 5 features (tuned)": simulated(gaussian(5, 1), (nearest_mean, majority)),
    "Nearest mean against ridge, 30 features (tuned)": simulated(gaussian(30, 1), (nearest_mean, ridge)),
    "Nearest mean against majority, 30 useless features (tuned)": simulated(
        gaussian(30, 0), (nearest_mean, majority)
    ),
    "Ridge against nearest mean, 60 classes (tuned)": simulated(gaussian(20, 6, 60), (ridge, nearest_mean)),
    "Ridge against majority, 100 features": simulated(gaussian(100, 1.5), (ridge, majority)),
    "Tree against nearest mean, 4 classes": simulated(gaussian(8, 2, 4), (tree, nearest_mean)),
    "Tree against majority, 10 useless features": simulated(gaussian(10, 0), (tree, majority)),
    "Nearest neighbour against ridge, 30 classes, 4 decisions a task": simulated(
        gaussian(12, 4, 30, 4), (nearest_neighbour, ridge)
    ),
    "Nearest mean against majority, 10 classes, 2 folds": simulated(
        gaussian(15, 3, 10), (nearest_mean, majority), 2
    ),
    "Ridge against majority, 50 weak features, 10 folds": simulated(gaussian(50, 0.6), (ridge, majority), 10),
    "The head against BM25, 30 intents of banking77": head_on("banking77/intent", 30),
}


def measure(trials):
    """Whether each interval held the truth and its width, by trial, method and (model, difference)."""
    found = []
    for (ours, rival), (truth, rival_truth) in trials:
        plain = [heldout.CVResult(own.table, own.oof, own.folds) for own in (ours, rival)]
        found.append(
            [
                [
                    (interval.low <= value <= interval.high, interval.high - interval.low)
                    for interval, value in (
                        (a.ci(a.metric), truth),
                        (a.compare(b, a.metric), truth - rival_truth),
                    )
                ]
                for a, b in ((ours, rival), plain)
            ]
        )
    return np.mean(found, axis=0)


def rows():
    rng = np.random.default_rng(0)
    for what, trials in DESIGNS.items():
        with threadpool_limits(1):
            held, width = np.moveaxis([measure(trials(rng, n)) for n in SIZES], -1, 0)
        model, difference = (", ".join(f"{share:.0%}" for share in own) for own in held[:, 0].T)
        ratio = (width[:, 0] / width[:, 1]).mean()
        yield Row(
            what,
            f"{model}; difference {difference}",
            f"{held[:, 1].min():.0%} lowest",
            f"{ratio:.2f}x width",
            "lowest 90%",
            bool(held[:, 0].min() >= 0.9),
        )

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from heldout import Chance, CVResult, DecisionSpec, DecisionTable, InputError, cross_validate
from tests.crossval.tables import SPEC, Custom, Noisy, frame, outcomes, table

SINGLE = DecisionSpec("single", "task", "y")


def without_refit(result):
    return CVResult(result.table, result.oof, result.folds)


def width(interval):
    return interval.high - interval.low


@pytest.mark.parametrize("n_splits", [2, 3, 5, 10, 40])
def test_refits_see_a_quarter_fewer_tasks_and_never_those_they_score(n_splits):
    log = []

    def score(view):
        assert not set(view.df["task"]) & log[-1]
        return np.full(len(view), len(log[-1]))

    model = Custom(score, lambda rows: log.append(set(rows.df["task"])))
    result = cross_validate(model, table(), seeds=[0], n_splits=n_splits)
    sizes = sorted(map(len, log))
    refits, fits = sizes[:-n_splits], sizes[-n_splits:]
    assert 2 <= len(refits) <= 4
    assert refits == pytest.approx([0.75 * np.mean(fits)] * len(refits), abs=1.5)
    assert (result.refit < result.oof[0]).all()


def test_the_default_run_trains_on_15_percent_more_rows():
    def trained_rows(**options):
        sizes = []
        cross_validate(Custom(fit=lambda rows: sizes.append(len(rows))), table(), **options)
        return sum(sizes)

    assert trained_rows() == pytest.approx(1.15 * trained_rows(refit=False))


def test_a_model_that_does_not_learn_gets_no_wider_interval():
    fixed = cross_validate(Custom(), table())
    assert fixed.ci("mrr") == without_refit(fixed).ci("mrr")
    classes = DecisionTable(pd.DataFrame({"task": range(60), "y": list("abc") * 20}), SINGLE)
    guesses = cross_validate(Chance(), classes)
    assert guesses.summary(["accuracy", "macro_f1"]).equals(
        without_refit(guesses).summary(["accuracy", "macro_f1"])
    )


def test_nor_does_one_that_scores_at_random():
    class Random:
        def __init__(self, seed=0):
            self.rng = np.random.default_rng(seed)

        def clone(self, seed):
            return Random(seed)

        def fit(self, table):
            pass

        def score(self, table):
            return self.rng.random(len(table))

    result = cross_validate(Random(), table())
    assert result.ci("mrr") == without_refit(result).ci("mrr")


def test_refits_widen_the_default_interval_and_change_nothing_else():
    result, plain = (cross_validate(Noisy(noise=2), table(), refit=refit) for refit in (True, False))
    assert result.oof.equals(plain.oof)
    assert result.ci("p@r", method="percentile") == plain.ci("p@r", method="percentile")
    assert width(result.ci("p@r")) > 1.3 * width(plain.ci("p@r"))
    fixed = cross_validate(Custom(), table())
    assert width(fixed.compare(result, "p@r")) > 1.2 * width(fixed.compare(plain, "p@r"))
    assert "leave out the variation from retraining" in plain.verdict().doubts[0]
    assert not result.verdict().doubts


class Remembers:
    """Knows a task's class if a training task had its key."""

    def clone(self, seed):
        return Remembers()

    def fit(self, table):
        self.seen = set(table.df["key"])

    def score(self, table):
        return np.where(table.df["key"].isin(self.seen), table.df["key"], -1)


def test_the_interval_covers_a_model_that_still_gains_from_more_tasks():
    rng, held = np.random.default_rng(0), []
    for _ in range(40):
        keys = rng.integers(300, size=300)
        rows = DecisionTable(pd.DataFrame({"task": range(300), "key": keys, "y": keys}), SINGLE)
        result, truth = cross_validate(Remembers(), rows, seeds=[0]), np.unique(keys).size / 300
        held.append(
            [
                found.low <= truth <= found.high
                for found in (result.ci("accuracy"), without_refit(result).ci("accuracy"))
            ]
        )
    ours, plain = np.mean(held, axis=0)
    assert ours >= 0.9 and plain < 0.6


def test_a_search_is_not_repeated_for_the_refits():
    calls = []

    class Searches(Noisy):
        def clone(self, seed):
            return Searches(seed)

        def fit(self, table):
            calls.append("search")
            super().fit(table)

        def refit_on(self, table):
            calls.append("refit")
            return Custom()

    cross_validate(Searches(), table(), seeds=[0])
    assert (calls.count("search"), calls.count("refit")) == (5, 3)


def test_a_model_that_needs_all_its_tasks_still_runs_with_the_widest_interval():
    rows = DecisionTable(frame().drop(columns="request"), SPEC)
    result = cross_validate(KNeighborsClassifier(150), rows, seeds=[0])
    assert "ValueError" in result.verdict().doubts[0]
    assert width(result.ci("p@r")) > 1.3 * width(without_refit(result).ci("p@r"))


def test_a_checkpoint_without_refits_is_not_taken_for_one_with_them(tmp_path):
    cross_validate(Noisy(), table(), seeds=[0], refit=False, checkpoint=tmp_path)
    with pytest.raises(InputError, match="refit"):
        cross_validate(Noisy(), table(), seeds=[0], checkpoint=tmp_path)


def test_the_shortlist_deferral_and_interval_weigh_tasks_alike():
    # One long task fails throughout: most tasks are right, but not most decisions.
    result = outcomes([0] * 200 + [1] * 99, tasks=[0] * 200 + list(range(1, 100)))
    interval = result.ci("all@1")
    assert interval.low > 0.9
    kept = result.deferral(0.9, "all@1").achieved  # it is wider, since it holds for every threshold
    assert result.shortlist(0.95).achieved == interval and kept.estimate == interval.estimate
    assert kept.low < interval.low

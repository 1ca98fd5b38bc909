import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from heldout import DecisionTable, InputError, learning_curve
from heldout.crossval.operating import choose_deferral, choose_shortlist
from tests.crossval.tables import SPEC, Noisy, frame, outcomes, scored, table


def by_hint(**options):
    return scored(table(**options), frame(**options)["hint"])


def test_the_shortlist_is_the_smallest_that_suffices_and_holds_on_new_tasks():
    result = by_hint(n_tasks=300, n_tools=20, signal=2)
    shortlist = result.shortlist(0.9)
    shares = [result.per_group(f"all@{k}").sum() / 301 for k in (shortlist.k - 1, shortlist.k)]
    assert shares[0] < 0.9 <= shares[1]
    given = result.ci(f"all@{shortlist.k}")
    assert (
        shares[0] <= shortlist.achieved.estimate <= given.estimate and shortlist.achieved.high == given.high
    )
    assert by_hint(n_tasks=2000, n_tools=20, signal=2, seed=1).per_group(f"all@{shortlist.k}").mean() > 0.87


def test_too_few_tasks_cannot_promise_a_shortlist():
    assert by_hint(n_tasks=10, signal=9).shortlist(0.95).k == 5
    assert by_hint(n_tasks=20, signal=9).shortlist(0.95).k == 1


def test_the_deferral_point_holds_on_new_tasks():
    point = by_hint(n_tasks=600, signal=2).deferral(0.9, cost_per_decision=0.5)
    fresh = frame(3000, signal=2, seed=1)
    top = fresh.loc[fresh.groupby("task")["hint"].idxmax()]
    kept = top[top["hint"] >= point.threshold]
    assert top["used"].mean() < 0.9 < kept["used"].mean()
    assert len(kept) / 3000 == pytest.approx(point.kept, abs=0.06)
    assert point.cost_saved == pytest.approx(0.5 * 600 * point.kept)


def test_the_coverage_of_a_chosen_size_is_not_flattered():
    """Ranks are geometric, so the true coverage of each size is known."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(40):
        ranks = rng.geometric(0.1, 20)
        found = choose_shortlist(lambda k, ranks=ranks: 1.0 * (ranks <= k), np.arange(20), 0.9, 200)
        errors.append(found.achieved.estimate - (1 - 0.9**found.k))
    assert abs(np.mean(errors)) < 0.02


def test_trying_many_thresholds_does_not_make_a_lucky_one_pass():
    """Confidence means nothing here, and the head is just short of the quality."""
    rng, passed = np.random.default_rng(0), 0
    for _ in range(60):
        right, confidence = 1.0 * (rng.random(300) < 0.695), rng.random(300)
        passed += choose_deferral(right, confidence, np.arange(300), 0.7, "hit@1").achieved is not None
    assert passed <= 3


def test_a_useless_head_defers_everything():
    point = by_hint(signal=0).deferral(0.9)
    assert (point.threshold, point.kept) == (np.inf, 0)
    with pytest.raises(InputError, match="quality"):
        by_hint().deferral(90)


def test_non_inferiority_needs_enough_tasks():
    few, many = np.arange(20) % 5 > 0, np.arange(400) % 5 > 0
    assert not outcomes(few).non_inferior(outcomes(few), "p@r", margin=0.02)
    assert outcomes(many).non_inferior(outcomes(many), "p@r", margin=0.02)
    assert [outcomes(many).non_inferior(0.8, "p@r", margin=margin) for margin in (0.01, 0.1)] == [False, True]


def test_tasks_needed_gives_about_the_width_asked_for():
    needed = outcomes(np.arange(40) % 4 > 0).tasks_needed("p@r", width=0.06)
    interval = outcomes(np.arange(needed) % 4 > 0).ci("p@r")
    assert interval.high - interval.low == pytest.approx(0.06, rel=0.1)


def test_worst_tasks():
    result = by_hint()
    worst = result.worst_tasks(3, "mrr")
    assert worst["value"].tolist() == sorted(result.per_group("mrr"))[:3]
    assert worst["text"].tolist() == frame().groupby("task")["request"].first()[worst.index].tolist()


def test_the_learning_curve_rises_with_data():
    df = frame(200, signal=1.5).drop(columns="request")
    df[[f"noise{i}" for i in range(30)]] = np.random.default_rng(0).normal(size=(1000, 30))
    curve = learning_curve(LogisticRegression(), DecisionTable(df, SPEC), shares=[1, 0.025], seeds=[0])
    assert curve["training_tasks"].tolist() == [4, 160]
    assert curve.loc[1, "gain_low"] > 0


def test_a_learning_curve_resumes_from_a_checkpoint(tmp_path):
    options = {"shares": [0.5, 1], "seeds": [0], "checkpoint": tmp_path}
    first, again = (learning_curve(Noisy(), table(), **options) for _ in range(2))
    assert first.equals(again) and len(list(tmp_path.glob("*/job-*"))) == 10

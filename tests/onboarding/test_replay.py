import random

import numpy as np
import pandas as pd
import pytest

from heldout import ReplayResult, Step, ToolCall, Trajectory, replay
from heldout.agents.discovery.decisions import Decision
from heldout.agents.onboarding.pipeline import Fitted
from heldout.agents.replay.changes import find_change
from heldout.base.errors import InputError
from heldout.results.result import Result
from tests.discovery import shop


def logs(count=120, change_at=None, sign=" Sent from the new app."):
    """From `change_at` on, requests come from a new app, and are answered with a new tool."""
    records = []
    for number in range(count):
        changed = change_at is not None and number >= change_at
        last = "credit_note" if changed else "track_parcel" if number % 3 == 0 else "refund"
        records.append(shop.record(number, last=last, timestamp=1.7e9 + 60 * number))
        records[-1]["messages"][0]["content"] += sign if changed else ""
    random.Random(0).shuffle(records)
    return records


def test_a_change_that_cross_validation_hides_is_exposed():
    result = replay(logs(change_at=80), blocks=6, n_splits=3)
    assert result.blocks["cross_validated"].min() > 0.95
    assert result.changed_blocks == [4] and result.blocks.loc[4, "value"] == pytest.approx(0.5)
    assert result.blocks.loc[5, "value"] > 0.95
    assert "cross-validation hides" in result.verdict()[0]
    assert [finding.code for finding in result.findings] == ["change-over-time", "drift"]
    alarm = result.alarms.set_index("watched").loc["use of credit_note"]
    assert 80 <= alarm["position"] < 120 and alarm["after"] > alarm["before"]
    assert result.tasks["anomaly"].iloc[20:].idxmax() == "task-080"
    restored = Result.from_json(result.to_json())
    assert str(restored) == str(result) and restored.provenance()["blocks"] == 6


def test_a_late_change_that_no_request_shows_is_exposed():
    result = replay(logs(change_at=100, sign=""), blocks=6, n_splits=3)
    assert result.summary().loc["cross_validated", "value"] > 0.85
    assert result.changed_blocks == [5]


def test_the_default_blocks_expose_a_change_in_the_middle_of_short_logs():
    assert replay(logs(40, change_at=20), n_splits=2).changed_blocks


def test_a_change_within_the_first_blocks_is_placed_and_its_cost_measured():
    result = replay(logs(60, change_at=13), blocks=3, n_splits=2)
    assert (result.change.position, result.change.habit) == (13, "use of credit_note")
    assert (result.change.before, result.change.after) == (0, 1)
    assert result.tasks["stale"].iloc[:13].isna().all() and result.tasks["stale"].mean() == pytest.approx(0.5)
    assert result.changed_blocks == [1] and "From task 'task-013' on" in result.findings[0].evidence
    assert Result.from_json(result.to_json()).change == result.change


def tasks(orders):
    return [
        [Decision(Trajectory(steps=[Step("assistant")]), 0, tuple(map(ToolCall, names)))] for names in orders
    ]


def test_a_change_of_order_alone_is_found_in_long_logs():
    change = find_change(tasks(["ab"] * 1234 + ["ba"] * 766))
    assert change.position == 1234 and change.p < 0.01


def test_change_points_are_rare_in_random_orders():
    rng = random.Random(0)
    draws = (
        [rng.choices("abcdefgh", range(1, 9), k=rng.randint(1, 4)) for _ in range(40)] for _ in range(200)
    )
    assert sum(find_change(tasks(orders)) is not None for orders in draws) <= 9


def test_two_blocks_claim_no_absence_of_change():
    assert "cannot tell" in replay(logs(12), blocks=2, n_splits=2).verdict()[0]


def test_false_changes_are_rare_when_the_head_only_learns():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(30):
        blocks, validated = np.arange(60) // 15, rng.beta(4, 1, 60)
        replayed = np.clip(validated + rng.normal(0, 0.15, 60) - 0.02 / (1 + blocks), 0, 1)
        tasks = pd.DataFrame(
            {"block": blocks, "replayed": replayed, "cross_validated": validated, "anomaly": 0.0}
        )
        alarms += bool(ReplayResult("NextToolCall", "p@r", tasks, pd.DataFrame()).changed_blocks)
    assert alarms <= 4


def test_steady_logs_raise_nothing():
    result = replay(shop.records(120), blocks=6, n_splits=3, detector="half_space_trees")
    assert not result.findings and "no change" in result.verdict()[0]
    assert "timestamp" in result.notes[0] and result.tasks["replayed"].isna().sum() == 20


def test_a_task_that_comes_back_is_scored_without_its_own_past_or_any_future(monkeypatch):
    epochs = [shop.record(n, timestamp=1.7e9 + 100 * epoch + n) for epoch in range(3) for n in range(10)]
    splits, fit, score = [], Fitted.of, Fitted.score
    monkeypatch.setattr(Fitted, "of", lambda *given: splits.append([given[2].df]) or fit(*given))
    monkeypatch.setattr(
        Fitted, "score", lambda own, table: (splits and splits[-1].append(table.df)) or score(own, table)
    )
    result = replay(epochs, blocks=3, n_splits=2)
    assert result.tasks["replayed"].notna().sum() == 20 and len(splits) == 10
    for past, present in splits:
        assert past["decision"].max() < present["decision"].min()
        assert not set(past["task"]) & set(present["task"])


@pytest.mark.parametrize("option", [{"blocks": 1}, {"blocks": 99}, {"detector": "nonsense"}])
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        replay(shop.records(9), **option)


def test_one_run_without_a_time_does_not_undo_the_order():
    records = logs(20)
    del records[3]["timestamp"]
    result = replay(records, blocks=2, n_splits=2, embed=False)
    assert len(result.tasks) == 19 and result.tasks["time"].is_monotonic_increasing
    assert "left out of the replay: 1" in result.notes[0]

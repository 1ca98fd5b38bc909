import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heldout
from tests.damage import with_damage

ADDRESSES = [f"{name}@example.org" for name in ("ana", "bo", "cy", "di")]


@pytest.fixture(scope="module")
def board():
    task, label, first, second = ADDRESSES
    frame = pd.DataFrame(
        {task: np.repeat(range(12), 2), "tool": ["a", "b"] * 12, label: [1, 0, 1, 0, 0, 1] * 4}
    )
    table = heldout.DecisionTable(frame, heldout.DecisionSpec("ranking", task, label, "tool"))
    return heldout.compare_models({first: heldout.MostPopular(), second: heldout.Chance()}, table, seeds=[0])


@pytest.fixture(scope="module")
def versions():
    old, new = (pd.DataFrame({"task": range(30), ADDRESSES[0]: np.arange(30) % n > 0}) for n in (2, 3))
    return heldout.compare_runs({"old": old, "new": new}, score=ADDRESSES[0])


@pytest.mark.parametrize("name", ["board", "versions"])
def test_names_of_columns_and_models_are_masked_and_the_figures_stay(name, request, tmp_path):
    result = request.getfixturevalue(name)
    result.save(tmp_path / "result.json")
    heldout.write_report(result, tmp_path / "report.html")
    assert [file.name for file in tmp_path.iterdir() if b"example.org" in file.read_bytes()] == []
    loaded = heldout.load(tmp_path / "result.json")
    np.testing.assert_array_equal(loaded.summary().to_numpy(), result.summary().to_numpy())
    assert loaded.summary().index.is_unique


def test_a_result_with_masked_columns_still_pairs_with_a_live_one(board, tmp_path):
    first, second = board[ADDRESSES[2]], board[ADDRESSES[3]]
    first.save(tmp_path / "result.json")
    loaded = heldout.load(tmp_path / "result.json")
    assert loaded.compare(second, "p@r").estimate == first.compare(second, "p@r").estimate
    assert loaded.with_table(board.table).ci("p@r") == first.ci("p@r")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name",
    [
        "audit",
        "comparison",
        "cv-result",
        "leaderboard",
        "onboard-report",
        "replay",
        "../versions/fixtures/result",
    ],
)
def test_a_damaged_result_is_refused_by_name_or_prints(name, tmp_path):
    text, refused = (Path(__file__).parents[1] / "fixtures" / f"{name}-v3.json").read_text(), 0
    for seed in range(25):
        with_damage((document := json.loads(text))["data"], random.Random(seed))
        (tmp_path / "result.json").write_text(json.dumps(document))
        try:
            result = heldout.load(tmp_path / "result.json")
        except heldout.InputError as error:
            refused += "result.json" in str(error)
        else:
            assert str(result)
    assert refused > 10

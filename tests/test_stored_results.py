"""Files that released versions wrote must keep opening, with the figures that they were saved with."""

import json
import shutil
from pathlib import Path

import pytest

from heldout import MostPopular, TabAgent, cross_validate, load_result

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    "name", ["cv-result-v1", "leaderboard-v1", "audit-v1", "replay-v1", "replay-v2", "comparison-v2"]
)
def test_a_stored_result_opens(name):
    path = FIXTURES / f"{name}.json"
    saved = [row["value"] for row in json.loads(path.read_text())["summary"]]
    assert load_result(path).overview()["value"].tolist() == pytest.approx(saved)


def test_a_stored_checkpoint_is_resumed_without_fitting(tmp_path, monkeypatch):
    table = load_result(FIXTURES / "cv-result-v1.json").table
    fresh = cross_validate(MostPopular(), table, seeds=[0], n_splits=2)
    monkeypatch.setattr(MostPopular, "fit", lambda *_: pytest.fail("A finished fit was repeated."))
    folder = shutil.copytree(FIXTURES / "cv-checkpoint-v1", tmp_path / "run")
    resumed = cross_validate(MostPopular(), table, seeds=[0], n_splits=2, checkpoint=folder)
    assert resumed.oof.equals(fresh.oof)


def test_a_finished_checkpoint_of_an_earlier_head_gives_the_scores_that_it_stored(tmp_path, monkeypatch):
    table = load_result(FIXTURES / "cv-result-v1.json").table
    monkeypatch.setattr(TabAgent, "fit", lambda *_: pytest.fail("A finished fit was repeated."))
    folder = shutil.copytree(FIXTURES / "head-checkpoint-v1", tmp_path / "run")
    resumed = cross_validate(TabAgent(), table, seeds=[0], n_splits=2, checkpoint=folder)
    assert resumed.oof[0].sum() == pytest.approx(9.903728703459976, abs=1e-12)


def test_an_unfinished_checkpoint_is_not_mixed_with_the_fits_of_a_changed_head(tmp_path, monkeypatch):
    table = load_result(FIXTURES / "cv-result-v1.json").table
    folder = shutil.copytree(FIXTURES / "head-checkpoint-v1", tmp_path / "run")
    (folder / "job-1.checkpoint.json").unlink()
    monkeypatch.setattr(TabAgent, "algorithm_revision", 99, raising=False)
    monkeypatch.setattr(TabAgent, "score", lambda _, rows: [7.0] * len(rows))
    for _ in range(2):
        resumed = cross_validate(TabAgent(), table, seeds=[0], n_splits=2, checkpoint=folder)
        assert (resumed.oof[0] == 7).all() and (folder / "job-0.checkpoint.json").exists()
        monkeypatch.setattr(TabAgent, "fit", lambda *_: pytest.fail("A finished fit was repeated."))


def test_a_stored_comparison_keeps_its_paired_intervals():
    stored, pair = load_result(FIXTURES / "paired-comparison-v1.json"), ("knn", "one_class_svm")
    assert stored.compare(*pair).low == pytest.approx(-0.3558638429307711)
    assert stored.compare(*pair, "roc_auc", "stream 1").low == pytest.approx(-0.0917476019220302)

"""Files that released versions wrote must keep opening, with the figures that they were saved with."""

import importlib
import json
import os
import pickle
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import heldout
from heldout import MostPopular, TabAgent, cross_validate, load_result

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    "name", ["cv-result-v1", "leaderboard-v1", "audit-v1", "replay-v1", "replay-v2", "comparison-v2"]
)
def test_a_stored_result_opens(name):
    path = FIXTURES / f"{name}.json"
    saved = [row["value"] for row in json.loads(path.read_text())["summary"]]
    assert load_result(path).overview()["value"].tolist() == pytest.approx(saved)


def test_an_evaluator_that_was_pickled_in_mid_stream_resumes():
    evaluator = pickle.loads((FIXTURES / "evaluator-0.2.0.pickle").read_bytes())
    result = evaluator.evaluate(
        ({"a": i * 7 % 11 + 30.0 * (i % 13 == 0)}, i % 13 == 0) for i in range(70, 120)
    )
    assert (result.n_seen, result.n_scored, result.roc_auc) == (120, 100, 1.0)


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
    with pytest.warns(UserWarning, match="finished by another release"):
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
        assert (resumed.oof[0] == 7).all() and (folder / "superseded" / "job-0.checkpoint.json").exists()
        monkeypatch.setattr(TabAgent, "fit", lambda *_: pytest.fail("A finished fit was repeated."))


def test_a_stored_comparison_keeps_its_paired_intervals():
    stored, pair = load_result(FIXTURES / "paired-comparison-v1.json"), ("knn", "one_class_svm")
    assert stored.compare(*pair).low == pytest.approx(-0.3558638429307711)
    assert stored.compare(*pair, "roc_auc", "stream 1").low == pytest.approx(-0.0917476019220302)


@pytest.mark.filterwarnings("ignore:The checkpoint in")
def test_an_old_checkpoint_knows_a_head_by_its_settings(tmp_path):
    table = load_result(FIXTURES / "cv-result-v1.json").table
    card = heldout.FeatureCard("c", table.spec, (heldout.Feature("hint", "state", "num"),))
    options = {
        "seeds": [0],
        "n_splits": 2,
        "checkpoint": shutil.copytree(FIXTURES / "card-checkpoint-v1", tmp_path / "run"),
    }
    with pytest.raises(heldout.InputError, match="changed since: model"):
        cross_validate(TabAgent(card, heldout.TabHead("ranking", iterations=3)), table, **options)
    resumed = cross_validate(TabAgent(card, heldout.TabHead("ranking")), table, **options)
    assert resumed.oof[0].sum() == pytest.approx(9.967678276768218, abs=1e-12)


@pytest.mark.parametrize("edited", [False, True])
def test_an_old_checkpoint_starts_again_if_own_code_is_newer_than_it(tmp_path, monkeypatch, edited):
    (tmp_path / "mine.py").write_text(
        "class M:\n    def clone(self,seed): return M()\n    def fit(self,t): pass\n"
        '    def score(self,t): return t.df["hint"].to_numpy()\n'
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    folder = shutil.copytree(FIXTURES / "own-checkpoint-v1", tmp_path / "run")
    os.utime(folder / "identity.checkpoint.json" if edited else tmp_path / "mine.py", (0, 0))
    table = load_result(FIXTURES / "cv-result-v1.json").table
    cross_validate(importlib.import_module("mine").M(), table, seeds=[0], n_splits=2, checkpoint=folder)
    del sys.modules["mine"]
    assert (folder / "superseded" / "job-0.checkpoint.json").exists() == edited


def test_an_old_stream_checkpoint_keeps_its_scores_beside_a_further_detector(tmp_path):
    folder = shutil.copytree(FIXTURES / "pipeline-checkpoint-v1", tmp_path / "run")
    stream = heldout.Stream.from_arrays(
        np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 7 == 6
    )
    detectors = {"KNN": heldout.detectors.StandardScaler() | heldout.detectors.KNN(), "other": "knn"}
    resumed = heldout.compare_detectors(detectors, stream, checkpoint=folder)
    assert resumed.overview()["value"].equals(
        heldout.compare_detectors(detectors, stream).overview()["value"]
    )
    for name in ("stream-0-run-0.checkpoint.json", "stream-0-run-0-part-0.checkpoint.json"):
        assert (folder / name).read_bytes() == (FIXTURES / "pipeline-checkpoint-v1" / name).read_bytes()


def test_checkpoints_of_version_2_are_resumed_as_they_are(tmp_path):
    table = load_result(FIXTURES / "cv-result-v1.json").table
    stream = heldout.Stream.from_arrays(np.arange(120) % 7, np.arange(120) % 7 == 6)
    runs = {
        "cv": lambda folder: cross_validate(
            heldout.Chance(), table, seeds=[0], n_splits=2, checkpoint=folder
        ),
        "stream": lambda folder: heldout.compare_detectors("knn", stream, baselines=False, checkpoint=folder),
    }
    for name, run in runs.items():
        folder = shutil.copytree(FIXTURES / f"{name}-checkpoint-v2", tmp_path / name)
        before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
        assert run(folder).overview()["value"].equals(run(None).overview()["value"])
        assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before


def test_a_damaged_checkpoint_is_refused_or_gives_the_same_scores(tmp_path):
    table, rng, refused = load_result(FIXTURES / "cv-result-v1.json").table, random.Random(0), 0

    def run(folder):
        return cross_validate(heldout.Chance(), table, seeds=[0], n_splits=2, checkpoint=folder).oof

    expected = run(tmp_path / "whole")
    for number in range(40):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(number))
        data = bytearray((path := rng.choice(sorted(folder.glob("*.json")))).read_bytes())
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        path.write_bytes(data if rng.random() < 0.9 else data[: rng.randrange(len(data))])
        try:
            assert run(folder).equals(expected)
        except heldout.InputError:
            refused += 1
    assert refused > 20


def test_an_old_checkpoint_of_a_cluster_is_resumed_without_one(tmp_path, monkeypatch):
    stream = heldout.Stream.from_arrays(np.arange(120) % 7, np.arange(120) % 7 == 6)
    folder = shutil.copytree(FIXTURES / "cluster-checkpoint-v1", tmp_path / "run")
    monkeypatch.setattr(heldout.PrequentialEvaluator, "update_block", lambda *_: pytest.fail("It ran again."))
    resumed = heldout.compare_detectors("knn", stream, baselines=False, checkpoint=folder)
    assert resumed.ci("knn").estimate == pytest.approx(0.2257602820041935)

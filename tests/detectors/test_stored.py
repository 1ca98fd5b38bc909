"""Saved detectors, and the pickles of release 0.2.0, go on exactly where they stopped."""

import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline as sklearn_pipeline
from sklearn.preprocessing import StandardScaler

import heldout
from heldout import InputError
from heldout.base.documents import read_document, write_document
from heldout.detectors import ADWIN, KSWIN, HalfSpaceTrees, MinMaxScaler, PageHinkley, Refit, Select, ZScore
from heldout.detectors.catalog import DETECTORS, TRANSFORMERS
from heldout.testing.trial import Trial
from tests.detectors.test_every_entry import build

X = np.random.default_rng(0).normal(size=(120, 2))
FIXTURES = Path(__file__).with_name("stored.zip")  # written by write_stored.py


def reloaded(model, folder):
    model.save(folder / "model.json")
    return heldout.load(folder / "model.json")


@pytest.mark.parametrize("name", [*DETECTORS, *TRANSFORMERS])
def test_every_catalog_entry_resumes_exactly(name, tmp_path):
    trial = Trial(build(name), None)
    model = trial.trained()
    loaded = reloaded(model, tmp_path)
    assert (repr(loaded), loaded.n_samples_seen) == (repr(model), trial.middle)
    found, expected = (
        m.score_learn_many(trial.table()[trial.middle :], trial.numeric) for m in (loaded, model)
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("learned", [0, 70])
@pytest.mark.parametrize(
    "make",
    [
        lambda: HalfSpaceTrees(3, 4, 20),  # a seed that was drawn
        lambda: Select([7]) | ZScore(),
        lambda: Refit(sklearn_pipeline(StandardScaler(), IsolationForest(n_estimators=3)), 30, 25),
    ],
)
def test_seeds_names_and_estimators_survive(make, learned, tmp_path):
    model = make()
    model.score_learn_many(X[:learned], [7, ("a", 1)])
    found, expected = (m.score_learn_many(X, [7, ("a", 1)]) for m in (reloaded(model, tmp_path), model))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", [ADWIN, KSWIN, PageHinkley])
def test_a_drift_detector_resumes_exactly(kind, tmp_path):
    model = kind()
    model.update_many(X[:, 0])
    found, expected = (each.update_many(X[:, 1] + 9).tolist() for each in (reloaded(model, tmp_path), model))
    assert found == expected != []


def test_a_class_of_ones_own_is_refused_with_advice(tmp_path):
    mine = type("Mine", (ZScore,), {})
    estimator = type("Own", (EllipticEnvelope,), {})()
    for model in (mine(), MinMaxScaler() | mine(), Refit(estimator)):
        with pytest.raises(InputError, match="Use pickle"):
            model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_a_file_cannot_name_other_code_or_sizes(tmp_path):
    model, path = Refit(EllipticEnvelope(), 30), tmp_path / "model.json"
    model.score_learn_many(X[:10])
    model.save(path)
    text = json.dumps(read_document("heldout.detector", path.read_bytes(), path))
    for old, new, message in [
        ("sklearn.covariance:EllipticEnvelope", "subprocess:Popen", "only scikit-learn's"),
        ('"window": 30', '"window": 31', "does not fit"),
        ('"refit"', '"os"', "Unknown detector"),
    ]:
        path.write_bytes(write_document("heldout.detector", json.loads(text.replace(old, new))))
        with pytest.raises(InputError, match=message):
            heldout.load(path)


def stored(suffix):
    with zipfile.ZipFile(FIXTURES) as archive:
        return [name for name in archive.namelist() if name.endswith(suffix)]


@pytest.mark.parametrize("name", stored((".pickle", ".detector")))
def test_what_a_release_stored_goes_on_as_it_did_there(name, tmp_path):
    with zipfile.ZipFile(FIXTURES) as archive:
        path, case = Path(archive.extract(name, tmp_path)), json.loads(archive.read(f"{name}.json"))
    models = [heldout.load(path), *([pickle.loads(path.read_bytes())] if path.suffix == ".pickle" else [])]
    for model in [*models, reloaded(models[0], tmp_path)]:
        if hasattr(model, "update_many"):
            assert model.update_many(np.array(case["rows"])[:, 0] + 9).tolist() == case["expected"]
        else:
            assert model.n_samples_seen == case["learned"]
            assert model.score_learn_many(case["rows"], case["names"]) == pytest.approx(case["expected"])


def test_a_pickle_runs_no_code(tmp_path):
    class Harmful:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "model.pickle").write_bytes(pickle.dumps([ZScore(), Harmful()]))
    with pytest.raises(InputError, match=r"mkdir.*pickle\.load"):
        heldout.load(tmp_path / "model.pickle")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("form", ["saved", "pickled"])
def test_a_damaged_file_is_refused_or_loads(form, tmp_path):
    model, path, rng = MinMaxScaler() | ZScore(), tmp_path / "model", np.random.default_rng(0)
    model.score_learn_many(X)
    model.save(path)
    data, refused = path.read_bytes() if form == "saved" else pickle.dumps(model), 0
    for _ in range(300):
        damaged = bytearray(data)
        damaged[rng.integers(len(data))] ^= 1 << rng.integers(8)
        path.write_bytes(damaged if rng.random() < 0.9 else damaged[: rng.integers(len(data))])
        try:
            heldout.load(path)
        except InputError:
            refused += 1
    assert refused == 300 if form == "saved" else refused > 100  # a pickle has no checksum

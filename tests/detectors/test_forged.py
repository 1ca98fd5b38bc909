"""A file whose checksum fits, but whose numbers or parameters are damaged, gives an error and never a crash."""

import contextlib
import copy
import pickle
import random

import numpy as np
import pytest

import heldout
from heldout import InputError
from heldout.base.documents import read_document, write_document
from heldout.compiled.bounds import DamagedStateError
from heldout.compiled.state import buffers
from heldout.detectors import ADWIN, KSWIN, HalfSpaceTrees, PageHinkley
from heldout.detectors.catalog import DETECTORS, TRANSFORMERS
from heldout.testing.trial import Trial
from tests.damage import with_damage
from tests.detectors.test_every_entry import build

X = np.random.default_rng(0).random((59, 2))  # the next event ends a window of 20
ROUNDS = 20
EVENT = {"x0": 0.5, "x1": 0.5}
INTEGERS = [-1, -7, 0, 3, 10**6, 2**31 - 1, -(2**31), 2**62, -(2**62)]
FLOATS = [np.nan, np.inf, -np.inf, 1e300, -1e300, 0, -1]


def damage_a_field(model, rng):
    state = getattr(model, "steps", [model])[0].state
    fields = [
        array.reshape(-1) for array in (buffers(state) if state is not None else {}).values() if array.size
    ]
    for field in rng.sample(fields, min(len(fields), 1)):
        value = np.array(rng.choice(FLOATS if field.dtype.kind == "f" else INTEGERS))
        with np.errstate(over="ignore"):
            field[rng.choice([rng.randrange(field.size), slice(None)])] = value.astype(field.dtype)


@pytest.mark.parametrize("way", ["saved", "pickled", "copied"])
def test_a_position_out_of_range_is_an_error_in_every_method(way, tmp_path):
    model, path = HalfSpaceTrees(3, 4, 20), tmp_path / "model"
    model.score_learn_many(X)
    model.state.feature[...] = 2**30
    path.write_bytes(pickle.dumps(model)) if way == "pickled" else model.save(path)
    for method, argument in (("score_learn_many", X), ("score_one", EVENT), ("learn_one", EVENT)):
        loaded = copy.deepcopy(heldout.load(path)) if way == "copied" else heldout.load(path)
        with pytest.raises(DamagedStateError, match="loaded from is damaged"):
            getattr(loaded, method)(argument)


def test_damage_that_is_met_only_after_good_events_is_an_error_too(tmp_path):
    model = HalfSpaceTrees(3, 4, 20)
    model.score_learn_many(X)
    model.score_one(EVENT)
    model.unpack(model.pack())
    assert model.score_one(EVENT) == model.score_one(EVENT)  # the second is a call without a Python frame
    model.state.feature[...] = 2**30
    with pytest.raises(DamagedStateError):
        model.score_one(EVENT | {"x0": 0.25})


@pytest.mark.parametrize("name", [*DETECTORS, *TRANSFORMERS])
def test_any_damaged_number_gives_scores_or_an_error(name):
    trial, rng = Trial(build(name), None), random.Random(name)
    model, (past, future) = build(name), np.split(trial.table(), [trial.middle])
    model.score_learn_many(past, trial.numeric)
    packed = model.pack()
    for _ in range(ROUNDS):
        model.unpack(packed)
        damage_a_field(model, rng)
        with contextlib.suppress(DamagedStateError, InputError):
            assert np.isfinite(model.score_learn_many(future[:150], trial.numeric)).all()


def test_any_damaged_number_of_a_drift_detector_gives_detections_or_an_error():
    rng = random.Random(0)
    for kind in [ADWIN, KSWIN, PageHinkley] * ROUNDS:
        model = kind()
        model.update_many(X.ravel())
        model.unpack(model.pack())
        damage_a_field(model, rng)
        with contextlib.suppress(DamagedStateError):
            assert (model.update_many(X.ravel()) < X.size).all()


def test_any_damaged_description_is_refused_or_scores(tmp_path):
    model, path, refused = build("min_max_scaler"), tmp_path / "model", 0
    model.score_learn_many(X)
    model.save(path)
    body = read_document("heldout.detector", path.read_bytes(), path)
    for seed in range(200):
        damaged = with_damage(copy.deepcopy(body), random.Random(seed))
        try:
            path.write_bytes(write_document("heldout.detector", damaged))
        except UnicodeError:  # JSON cannot hold it
            continue
        try:
            loaded = heldout.load(path)
        except InputError as error:
            refused += str(path) in str(error)
        else:
            assert np.isfinite(loaded.score_learn_many(X)).all()
    assert refused > 100

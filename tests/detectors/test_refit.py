import pkgutil

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

import heldout
from heldout import InputError, PrequentialEvaluator, Stream
from heldout.detectors import MinMaxScaler, Refit
from heldout.testing import check_detector

X = np.random.default_rng(0).normal(size=(130, 2))


class Gaussian(BaseEstimator):
    def fit(self, rows):
        self.mean_, self.deviation_ = rows.mean(axis=0), rows.std(axis=0) + 1e-9
        return self

    def score_samples(self, rows):
        return -np.abs((rows - self.mean_) / self.deviation_).max(axis=1)


class RanksWithinTheBatch(BaseEstimator):
    """With PyOD's names and sign; like its ECOD, it ranks a batch together with the training rows."""

    def fit(self, rows):
        self.decision_scores_ = rows[:, 0]
        return self

    def decision_function(self, rows):
        return (np.r_[self.decision_scores_, rows[:, 0]] < rows[:, :1]).mean(axis=1)


def one_by_one(model):
    events = [{"b": b, "a": a} for a, b in X.tolist()]
    return [(model.score_one(event), model.learn_one(event))[0] for event in events]


@pytest.mark.parametrize("every", [None, 7, 60])
def test_scores_are_those_of_the_estimator_fitted_on_the_window_before(every):
    expected = np.zeros(len(X))
    for start in range(40, len(X), every or len(X)):
        estimator = IsolationForest(n_estimators=3, random_state=0).fit(X[start - 40 : start])
        expected[start:] = -estimator.score_samples(X[start:])
    model = Refit(IsolationForest(n_estimators=3), 40, every)
    assert one_by_one(model.clone()) == pytest.approx(expected)
    blocks = [model.score_learn_many(block[:, ::-1], "ba") for block in np.split(X, [1, 45, 47])]
    assert np.concatenate(blocks) == pytest.approx(expected)


def test_an_estimator_that_looks_across_a_batch_sees_no_later_event():
    model = Refit(RanksWithinTheBatch(), 40)
    expected = [(X[:40, 0] < value).sum() / 41 for value in X[40:, 0]]
    assert model.score_learn_many(X)[40:].tolist() == expected


def test_it_passes_the_public_checks():
    check_detector(Refit(Gaussian(), 50, 20))


def test_it_runs_in_an_evaluator_and_behind_a_transformer():
    scores = PrequentialEvaluator(Refit(Gaussian(), 40), warmup=50).scores(Stream.from_arrays(X))
    assert np.isnan(scores[:50]).all()
    assert scores[50:] == pytest.approx(-Gaussian().fit(X[:40]).score_samples(X[50:]))
    pipeline = MinMaxScaler() | Refit(Gaussian(), 40)
    assert one_by_one(pipeline.clone()) == pipeline.score_learn_many(X, "ab").tolist()


def test_the_history_sets_a_window_that_was_left_open():
    assert Refit(Gaussian()).with_history(70).warmup == 70
    assert Refit(Gaussian(), 40).with_history(70).warmup == 40
    assert (MinMaxScaler() | Refit(Gaussian())).with_history(70).steps[1].warmup == 70


def test_bad_input_is_named():
    for estimator in (LocalOutlierFactor(), EmpiricalCovariance(), IsolationForest):
        with pytest.raises(InputError, match="novelty=True"):
            Refit(estimator)
    model = Refit(Gaussian(), 40)
    with pytest.raises(InputError, match="Row 130: Feature 'x1' must be finite"):
        model.score_learn_many([*X, [0, np.nan]])
    assert model.n_samples_seen == 130


@pytest.mark.parametrize("name", ["knn:KNN", "ecod:ECOD"])  # the second looks across a batch
def test_pyod_itself_gives_its_own_scores_of_single_events_also_when_loaded(name, tmp_path):
    pytest.importorskip("pyod")
    kind = pkgutil.resolve_name(f"pyod.models.{name}")
    rows, model = np.r_[X[:59], [[8, 8]]], Refit(kind(), 40)
    fitted = kind().fit(rows[:40])
    expected = [fitted.decision_function(row[None]).item() for row in rows[40:]]
    assert model.score_learn_many(rows[:50])[40:] == pytest.approx(expected[:10])
    model.save(tmp_path / "model.json")
    assert heldout.load(tmp_path / "model.json").score_learn_many(rows[50:]) == pytest.approx(expected[10:])
    assert np.argmax(expected) == 19


def test_a_pyod_detector_that_needs_a_batch_is_named():
    with pytest.raises(InputError, match=r"COF.*one event at a time"):
        Refit(pytest.importorskip("pyod.models.cof").COF(), 40).score_learn_many(X)

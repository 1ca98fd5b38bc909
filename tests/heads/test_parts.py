"""The parts of the default head against independent references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from heldout.heads.features.tfidf import Vocabulary, similarities
from heldout.heads.features.tokens import GRAMS, SPACE_SHIFT, STEMS, count_terms
from heldout.heads.learners import descent, ridge
from heldout.heads.learners.boosting import Outcome, fit_trees
from heldout.heads.learners.linear import Prior, fit_logistic, fit_softmax, log_loss
from heldout.heads.slates import Slates
from heldout.heads.sparse import Rows
from tests.reference import heads as reference

TEXTS = st.text("abAB12 _.", max_size=30) | st.text("ab ", max_size=30)


@given(st.lists(TEXTS, min_size=2, max_size=5))
def test_similarities(texts):
    corpus, vocabulary = texts[1:], Vocabulary.fit(texts[1:])
    vectors, codes = vocabulary.recurring_vectors(texts), np.arange(len(texts))
    found = similarities(vectors, np.zeros_like(codes), vectors, codes, np.zeros_like(codes))
    for space in range(3):
        left = reference.tfidf(texts[0], corpus, space)
        for code, text in enumerate(texts):
            right = reference.tfidf(text, corpus, space)
            cosine = sum(weight * left.get(term, 0) for term, weight in right.items())
            share = sum(weight**2 for term, weight in right.items() if term in left)
            assert found[space:6:3, code] == pytest.approx([cosine, share], abs=1e-5)
    stems = [reference.tfidf(text, corpus, STEMS) for text in texts]
    for code, own in enumerate(stems):
        shared = own.keys() & stems[0].keys()
        parts = [
            own[stem] * stems[0][stem] / np.sqrt(sum(stem in other for other in stems)) for stem in shared
        ]
        assert found[6, code] == pytest.approx(sum(parts), abs=1e-5)


def test_descent_learns_each_target_from_the_rows_that_observe_it(monkeypatch):
    monkeypatch.setattr(ridge, "EXACT_ROWS", 0)
    monkeypatch.setattr(descent, "_EPOCHS", 60)
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=(50, 60)).astype(np.float32), rng.normal(size=(50, 40)).astype(np.float32)
    targets[rng.random(targets.shape) < np.linspace(0.3, 0.98, 50)[:, None]] = np.nan  # dense rows and sparse
    blocks = [Rows.regular(np.arange(60)[:, None], x.T, 60)]
    model, _ = ridge.fit_ridge(blocks, targets, np.zeros(40, bool), np.arange(50) % 2, rng)
    damped = x * x.std(axis=0) / np.sqrt(np.square(x).mean(axis=0))
    scale = np.square(damped).sum() / 50
    for found, goals in zip(model.predict(blocks)[:, 0].T, targets.T, strict=True):
        seen, settings = ~np.isnan(goals), (ridge._PENALTIES[0] * scale, np.sqrt(ridge._BIAS * scale))
        np.testing.assert_allclose(
            found, reference.ridge(damped[seen], goals[seen], damped, *settings), atol=1e-4
        )


@given(st.lists(st.text(max_size=40), max_size=4), st.booleans())
def test_any_text_gives_the_same_terms_alone_and_among_others(texts, grams):
    offsets, keys, counts = count_terms(texts, grams)
    assert (keys >= 0).all() and (grams or GRAMS not in keys >> SPACE_SHIFT) and (counts > 0).all()
    for text, own in zip(texts, np.split(keys, offsets[1:-1]), strict=False):
        assert own.tolist() == count_terms([text], grams)[1].tolist()


def test_spellings_of_one_name_agree():
    spellings = ["getUserName", "get_user_name", "GET USER-NAME", "ｇｅｔ ｕｓｅｒ ｎａｍｅ"]
    assert len({tuple(count_terms([text], grams=True)[1]) for text in spellings}) == 1


@pytest.mark.parametrize(
    ("n", "width", "exact_rows"),
    [(60, 8, 1000), (30, 80, 1000), (60, 80, 0)],
    ids=["primal", "dual", "descent"],
)
def test_ridge_equals_refitting_without_each_fold(n, width, exact_rows, monkeypatch):
    monkeypatch.setattr(ridge, "EXACT_ROWS", exact_rows)
    monkeypatch.setattr(descent, "_EPOCHS", 60)
    monkeypatch.setattr(ridge, "_PROBLEMS_AT_ONCE", 9)
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=(n, width)).astype(np.float32), rng.normal(size=(n, 3)).astype(np.float32)
    x[:, 0] += 5
    folds, damped = np.arange(n) % 4 - 1, x * x.std(axis=0) / np.sqrt(np.square(x).mean(axis=0))
    scale = np.square(damped).sum() / n
    blocks = [Rows.regular(np.arange(width // 2)[:, None], half, width // 2) for half in np.split(x.T, 2)]
    model, held_out = ridge.fit_ridge(blocks, targets, np.zeros(3, bool), folds, rng)
    for number, penalty in enumerate(ridge._PENALTIES):
        settings = penalty * scale, np.sqrt(ridge._BIAS * scale)
        np.testing.assert_allclose(
            model.predict(blocks)[:, number], reference.ridge(damped, targets, damped, *settings), atol=1e-4
        )
        for fold in range(3):
            expected = reference.ridge(
                damped[folds != fold], targets[folds != fold], damped[folds == fold], *settings
            )
            np.testing.assert_allclose(held_out[folds[folds >= 0] == fold, number], expected, atol=1e-4)


def test_logistic_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(1, 1, (4, 500)).astype(np.float32), rng.uniform(1, 3, 500)
    y = (x[0] - x[1] + rng.logistic(size=500) > 0).astype(float)
    model = fit_logistic(x, y, weights, Prior(np.zeros(4), np.full(4, 5.0), np.full(4, -np.inf)))
    expected = LogisticRegression(C=0.2, tol=1e-8).fit(x.T, y, weights).decision_function(x.T)
    np.testing.assert_allclose(model.predict(x), expected, atol=0.01)


def test_the_softmax_model_agrees_with_a_general_optimiser_and_keeps_its_floor():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 400)).astype(np.float32)
    chosen = (x[0] - x[1] + rng.gumbel(size=400)).reshape(-1, 4).argmax(axis=1)
    y, prior = np.eye(4)[chosen].ravel(), Prior(np.full(3, 0.2), np.ones(3), np.zeros(3))

    def loss(w):
        return (
            np.log(np.exp(w @ x).reshape(-1, 4).sum(axis=1)).sum() - y @ (w @ x) + ((w - 0.2) ** 2).sum() / 2
        )

    model = fit_softmax(x, y, np.ones(400), np.arange(400) // 4, prior)
    np.testing.assert_allclose(
        model.weights, minimize(loss, np.ones(3), bounds=[(0, None)] * 3).x, atol=0.005
    )
    assert model.weights[1] == 0


def test_stored_trees_repeat_what_boosting_computed():
    rng = np.random.default_rng(0)
    n = 30_000  # from here on a single set of trees is grown, so its held-out corrections are the model's
    inputs = np.array([rng.integers(4, size=n), rng.normal(size=n)], np.float32)
    inputs[rng.random(inputs.shape) < 0.1] = np.nan
    candidates = rng.integers(-1, 3, size=n)
    targets = ((inputs[0] == candidates) ^ (inputs[1] > 0.3) ^ np.isnan(inputs[1])).astype(float)
    outcome = Outcome(targets, np.ones(n), np.zeros(n))
    trees, corrections = fit_trees(
        inputs, np.array([True, False]), candidates, outcome, np.arange(n), 30, rng
    )
    held = ~np.isnan(corrections)
    np.testing.assert_allclose(
        trees.predict(inputs[trees.used], candidates)[held], corrections[held], atol=1e-4
    )
    assert log_loss(corrections[held], targets[held]).mean() < 0.1


def test_a_lone_value_in_a_huge_slate_does_not_tower_over_real_matches():
    values = np.zeros((1, 100_004), np.float32)
    values[0, [0, -1]] = 1
    scores = Slates(None, None, np.array([0, 4, 100_004]), None).standardize(values)[0]
    assert scores[[0, -1]] == pytest.approx([np.sqrt(3), 15], abs=0.01)

import numpy as np
import pytest

from heldout import InputError
from heldout.detectors import MultivariateRollingMatrixProfile, RollingMatrixProfile, XLagDAMP
from tests.reference.time_series import left_profile


def awkward(kind, channels):
    rows = np.random.default_rng(1).normal(size=(400, channels))
    if kind == "flat":
        rows[50:90], rows[130:170, 0] = 3.0, 0.0
    elif kind == "huge":
        rows[[100, 230], 0] = 1e30, -1e9
    return {"level": rows + 1e9, "tiny": rows * 1e-30, "walk": rows.cumsum(axis=0)}.get(kind, rows)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", ["walk", "flat", "huge", "level", "tiny"])
def test_the_profile_is_exact(kind, channels, normalize):
    rows = awkward(kind, channels)
    model = RollingMatrixProfile if channels == 1 else MultivariateRollingMatrixProfile
    scores = model(8, 90, normalize=normalize).score_learn_many(rows)
    np.testing.assert_allclose(
        scores, left_profile(rows, 8, 3, 82, normalize), rtol=1e-7, atol=1e-12 * (kind == "flat")
    )


def test_a_long_stream_does_not_drift():
    values = np.random.default_rng(0).normal(size=300_000).cumsum()
    scores = RollingMatrixProfile(5, 30, exclusion_zone=0).score_learn_many(values)
    np.testing.assert_allclose(scores[-100:], left_profile(values[-200:], 5, 1, 25)[-100:], rtol=1e-8)


def test_damp_skips_overlapping_stretches():
    rows = awkward("walk", 1)
    model = XLagDAMP(8, x_lag=50)
    np.testing.assert_allclose(model.score_learn_many(rows), left_profile(rows, 8, 7, 49))
    assert model.warmup == 38


@pytest.mark.parametrize("ours", [RollingMatrixProfile, MultivariateRollingMatrixProfile, XLagDAMP])
def test_parameters_mean_what_they_do_in_aberrant(ours):
    peer, model = getattr(pytest.importorskip("aberrant.model.timeseries"), ours.__name__)(6), ours(6)
    theirs, scores = [], []
    for row in awkward("noise", 2 if ours is MultivariateRollingMatrixProfile else 1).tolist():
        for detector, into in ((peer, theirs), (model, scores)):
            into.append(detector.score_one(dict(zip("ab", row, strict=False))))
            detector.learn_one(dict(zip("ab", row, strict=False)))
    assert np.flatnonzero(theirs)[0] == model.warmup
    theirs, scores = np.array(theirs[model.warmup :]), np.array(scores[model.warmup :])
    if ours is XLagDAMP:
        assert (scores <= theirs + 1e-6).all() and scores.max() == pytest.approx(theirs.max())
    else:
        assert scores == pytest.approx(theirs)
        event = dict(zip("ab", row, strict=False))
        assert model.match_one(event) == pytest.approx(peer.match_one(event))


@pytest.mark.parametrize("normalize", [True, False])
def test_an_explanation_names_the_stretch_and_the_feature(normalize):
    rows, model = awkward("noise", 2), MultivariateRollingMatrixProfile(8, 200, normalize=normalize)
    assert model.explain_one({"b": 0, "a": 0}) == (0.0, None, {})
    rows[-8:] = rows[300:308]
    model.score_learn_many(rows[:-1], ["a", "b"])
    event = {"b": rows[-1, 1] + 0.1, "a": rows[-1, 0]}
    score, start, distances = model.explain_one(event)
    assert (score, start) == model.match_one(event) == (model.score_one(event), 300)
    assert score > 0.01 and distances == pytest.approx({"a": 0, "b": score})


def test_impossible_shapes_are_refused():
    with pytest.raises(InputError, match="window_size"):
        RollingMatrixProfile(8, 10)
    with pytest.raises(InputError, match="multivariate_rolling_matrix_profile"):
        RollingMatrixProfile(8).learn_one({"a": 1, "b": 2})

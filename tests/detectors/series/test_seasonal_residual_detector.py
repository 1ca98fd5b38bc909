import numpy as np
import pytest

from heldout.detectors import SeasonalResidualDetector
from tests.reference.time_series import holt_winters


def seasonal(size, length):
    steps = np.arange(size)
    return 10 * np.sin(2 * np.pi * steps / length) + 0.05 * steps + np.random.default_rng(0).normal(size=size)


@pytest.mark.parametrize(
    "options", [{}, {"normalize": False}, {"alpha": 0.5, "beta": 0.2, "gamma": 0.4, "residual_alpha": 0.2}]
)
def test_scores_agree_with_the_textbook(options):
    values = seasonal(300, 12)
    scores = SeasonalResidualDetector(12, **options).score_learn_many(values)
    assert scores == pytest.approx(holt_winters(values, 12, **options))


@pytest.mark.parametrize("length", [55, 100, 288])
def test_long_seasons_stay_stable(length):
    scores = SeasonalResidualDetector(length, normalize=False).score_learn_many(seasonal(1_000_000, length))
    assert scores[-10_000:].mean() < 1


def test_a_wild_value_is_soon_forgotten():
    values = seasonal(1200, 12)
    values[300] = 1e50
    assert SeasonalResidualDetector(12, normalize=False).score_learn_many(values)[700:].max() < 5


def test_an_explanation_gives_the_forecast_and_the_signed_error():
    model = SeasonalResidualDetector(3, key="load", normalize=False)
    assert model.explain_one({"load": 1, "other": 0}) == (0.0, None, None)
    model.score_learn_many(np.c_[[10, 20, 60] * 3, range(9)], ["load", "other"])
    assert model.explain_one({"other": 0, "load": 6}) == pytest.approx((4, 10, -4))

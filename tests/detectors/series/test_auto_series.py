import numpy as np
import pytest

from heldout import average_precision
from heldout.compiled.state import buffers
from heldout.detectors import AutoSeries
from heldout.detectors.series.auto import lags
from heldout.metrics.alerts import find_alerts
from tests.reference import auto_series as reference

STEPS = np.arange(6000)
NOISE = np.random.default_rng(0).normal(size=(6000, 12))
WAVE = np.sin(2 * np.pi * STEPS / 288) + 0.05 * NOISE[:, 0]


def scores_of(values):
    return AutoSeries().score_learn_many(values)


def test_the_running_distances_and_forecast_are_those_of_a_search_of_all_stretches():
    values, levels, memory = 1e6 + WAVE, 1e6 + np.roll(WAVE, 9), lags.new_lags(1)
    for seen, value in enumerate(values[:-1]):
        if seen % 2500 == 0:
            lags.rebase(memory, 0, value, 1e-7 if seen == 2500 else 2.0)
        lags.append(memory, 0, seen, value, levels[seen], np.inf)
    shapes, last = values - 0.75 * levels, len(values) - 1
    found = lags.nearest_distance(memory, 0, last, values[-1], levels[-1])
    assert found == pytest.approx(reference.stretch_distances(shapes, last).min(), rel=1e-4)
    assert memory.long_nearest[0] == pytest.approx(reference.long_distances(shapes[:-1]).min(), rel=1e-3)
    forecast = lags.analogue_forecast(memory, 0, last)
    assert forecast == pytest.approx(reference.analogue_forecast(values[:-1], shapes[:-1]), abs=1e-5)


def test_a_season_is_forecast_from_its_second_round_on():
    memory, errors = lags.new_lags(1), []
    for seen, value in enumerate(WAVE[:2000]):
        errors.append(value - lags.analogue_forecast(memory, 0, seen))
        lags.append(memory, 0, seen, value, 0.0, np.inf)
    assert np.std(errors[700:]) < 0.08


@pytest.mark.parametrize(("unit", "offset"), [(1e-60, 0), (-1e6, 1e9), (1e60, 0), (1, 1e9)])
def test_units_do_not_matter(unit, offset):
    assert np.abs(scores_of(offset + unit * WAVE) - scores_of(WAVE))[1000:].mean() < 0.005


@pytest.mark.parametrize(
    "changed",
    [WAVE + 2, 0 * WAVE + WAVE[4999], WAVE + 0.4 * NOISE[:, 1], np.roll(WAVE, 100) * 1.5],
    ids=["shift", "stuck", "noise", "season"],
)
def test_the_score_stays_high_through_an_incident(changed):
    scores = scores_of(np.where((STEPS >= 5000) & (STEPS < 5100), changed, WAVE))
    assert scores[1000:5000].max() < scores[5000:5100].max() < 1
    assert np.median(scores[5050:5100]) > np.quantile(scores[1000:5000], 0.99)


@pytest.mark.parametrize(
    "values",
    [0 * WAVE, WAVE, WAVE + STEPS / 50, STEPS % 200, STEPS // 144 % 2, NOISE[:, 0], NOISE],
)
def test_regular_series_stay_under_a_half(values):
    assert scores_of(values)[3000:].max() < 0.5


def test_a_regular_job_soon_stays_under_a_half():
    scores = scores_of(STEPS % 300 == 0)[300::300]
    assert scores[0] > 0.8 and 0.2 < scores[5:].min() < scores[5:].max() < 0.5


def test_plain_spikes_outrank_the_events_after_them():
    labels = np.isin(STEPS[:1500], [264, 285, 498, 562, 565, 566, 639, 695, 756, 844, 949, 1009, 1273])
    assert average_precision(labels, scores_of(20 + NOISE[:1500, 0] + 10 * labels)) == 1


@pytest.mark.parametrize("height", [10, -30, 1000])
@pytest.mark.parametrize("every", [80, 500, 2000])
def test_so_do_single_spikes_of_any_height_and_rate(height, every):
    labels = np.isin(
        STEPS, np.random.default_rng(3).integers(every // 2, 2 * every, 200).cumsum()
    )  # no season
    assert average_precision(labels[500:], scores_of(NOISE[:, 1] + height * labels)[500:]) > 0.95


def test_one_threshold_suits_quiet_and_spiky_series():
    rng = np.random.default_rng(2)
    usual = [NOISE[:, 0], rng.lognormal(0, 0.7, 6000), rng.poisson(0.02, 6000), NOISE[:, 1].cumsum()]
    for values in usual:
        alerts = find_alerts(scores_of(values + 2 * np.ptp(values) * (STEPS == 5000)), threshold=0.5).indices
        assert 5000 in alerts and len(alerts) < 12


def test_spikes_that_come_often_rank_first_but_stop_passing_a_half():
    often = np.random.default_rng(1).random(6000) < 0.01
    scores = scores_of(NOISE[:, 0] + 30 * often)[3000:]
    assert np.quantile(scores[~often[3000:]], 0.9) < np.median(scores[often[3000:]]) < 0.5


def test_a_feature_that_leaves_the_others_stays_high_after_its_own_views_have_adapted():
    rows = NOISE[:, :4] * 0.1 + NOISE[:, 4:5]
    rows[4000:, 0] += 1.5
    scores = scores_of(rows)
    assert np.quantile(scores[1000:4000], 0.999) < np.median(scores[4300:4400])


def test_a_lasting_change_becomes_normal_in_the_end():
    scores = scores_of(np.vstack([NOISE[:1000, :2], NOISE[:, 2:4] + 1e4]))
    assert scores[1000:4000].min() > 0.5 > scores[5500:].max()


def test_one_feature_among_many_is_enough():
    rows = NOISE.copy()
    rows[3000, 7] = 12
    assert scores_of(rows).argmax() == 3000


@pytest.mark.parametrize(
    "disturbance",
    [1e60 * (STEPS == 0), 1e9 * (STEPS == 5), 1e60 * (STEPS == 2000), 1e9 * (STEPS > 400)],
    ids=["first", "early", "late", "huge shift"],
)
def test_a_wild_value_does_not_hide_a_later_incident(disturbance):
    assert scores_of(NOISE[:, 0] + disturbance + 15 * (STEPS == 5800))[5000:].argmax() == 800


def test_a_glitch_does_not_hide_a_later_change_of_a_constant():
    assert scores_of(1e9 * (STEPS == 900) + (STEPS == 5000))[4000:].argmax() == 1000


def test_a_feature_takes_under_100_kb():
    assert sum(array.nbytes for array in buffers(AutoSeries().allocate(("a",))).values()) < 100_000

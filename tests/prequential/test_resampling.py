import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from heldout import InputError, block_bootstrap_ci, metric_curve
from heldout.metrics.curves import areas
from heldout.metrics.scored import runs
from heldout.prequential.ranking import Ranking
from heldout.stats.blocks import episodes, segment_edges, segments_per_block


def bursty(rng, incidents=30, length=8, gap=60):
    """Scores are constant within runs of `length` events, and are 1.5 higher in incidents."""
    labels = rng.permutation(np.arange(incidents * gap // length) < incidents)
    return np.repeat(labels, length), np.repeat(rng.normal(1.5 * labels), length)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12), st.integers(1, 3)), max_size=80))
def test_reweighted_tallies_give_scikit_learns_weighted_metrics(events):
    labels, scores, weights = map(np.array, zip((True, 3, 1), (False, 5, 2), *events, strict=True))
    ranking = Ranking(labels, scores.astype(float))
    counts = np.tensordot(weights, ranking.tally(np.arange(len(labels) + 1)), 1)
    for found, weight in [(ranking.metrics(), None), (areas(*counts), weights)]:
        expected = [f(labels, scores, sample_weight=weight) for f in (average_precision_score, roc_auc_score)]
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("share", [0.01, 0.5])
def test_many_distinct_scores(share):
    rng = np.random.default_rng(0)
    labels = rng.random(40_000) < share
    scores = rng.normal(2 * labels)
    ranking = Ranking(labels, scores)
    assert ranking.metrics()[0] == pytest.approx(average_precision_score(labels, scores), abs=1e-12)
    np.testing.assert_allclose(areas(*ranking.tally(np.array([0, 40_000]))[0]), ranking.metrics(), atol=0.015)
    starts, values = metric_curve(labels, scores)
    assert values[3] == pytest.approx(
        average_precision_score(labels[starts[3] : starts[4]], scores[starts[3] : starts[4]])
    )


def test_the_interval_covers_where_events_come_in_bursts():
    rng, truth = np.random.default_rng(0), 0.8556  # the normal distribution at 1.5 over the root of 2
    intervals = [block_bootstrap_ci(*bursty(rng), "roc_auc", n_resamples=300) for _ in range(100)]
    assert np.mean([interval.low <= truth <= interval.high for interval in intervals]) >= 0.9
    spread = np.std([interval.estimate for interval in intervals])
    assert np.mean([interval.high - interval.low for interval in intervals]) < 1.6 * 3.92 * spread


def test_a_perfect_ranking_of_few_incidents_keeps_its_doubt():
    labels, _ = bursty(np.random.default_rng(0), incidents=20)
    interval = block_bootstrap_ci(labels, labels.astype(float))
    assert 0.7 < interval.low < 0.92 and interval.high == 1


def test_an_attack_mixed_with_normal_events_counts_once():
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(500) < 60, 20) & (rng.random(10_000) < 0.5)
    assert len(runs(labels)[0]) > 250 and len(episodes(*runs(labels))[0]) == 20
    assert block_bootstrap_ci(labels, labels.astype(float)).low < 0.92


def test_a_long_calm_does_not_join_the_incidents_after_it():
    labels = (np.arange(200_000) % 100 == 0) & (np.arange(200_000) > 100_000)
    labels[0] = True
    assert len(episodes(*runs(labels))[0]) == 1000


def test_too_few_incidents_give_the_whole_range():
    interval = block_bootstrap_ci(*bursty(np.random.default_rng(0), incidents=5, length=500, gap=5000))
    assert (interval.low, interval.high, interval.method) == (0, 1, "too few incidents")
    with pytest.raises(InputError, match="undefined"):
        block_bootstrap_ci([0, 0], [1, 2])


def test_no_cut_falls_inside_an_incident():
    edges = segment_edges(20, np.array([0, 5, 17]), np.array([2, 9, 20]))
    assert edges.tolist() == [0, 2, 3, 4, 5, *range(9, 18), 20]


def test_blocks_grow_with_the_memory_of_the_series():
    noise = np.random.default_rng(0).normal(size=300)
    lengths = [
        segments_per_block(np.convolve(noise, np.ones(memory), "valid")[:256]) for memory in (1, 2, 12)
    ]
    assert 1 == lengths[0] < lengths[1] < lengths[2]


def test_near_misses_in_long_bursts_add_doubt():
    """The normal events score the same in both streams, and in neither do they outrank most anomalies."""
    labels = np.arange(6000) % 200 == 0
    wave = np.sin(np.arange(6000) / 300)
    widths = []
    for normal in (wave, np.random.default_rng(0).permutation(wave)):
        scores = np.where(labels, 2.0, normal)
        scores[labels.nonzero()[0][::3]] = np.linspace(0.9997, 1, 10)
        interval = block_bootstrap_ci(labels, scores)
        widths.append(interval.high - interval.low)
    assert widths[0] > 1.5 * widths[1]

"""Every detector in the catalog passes the public checks, and no kernel reads or writes out of bounds."""

import numpy as np
import pytest

from heldout.compiled.state import distrust
from heldout.detectors.catalog import DETECTORS, TRANSFORMERS, detector_class, transformer_class
from heldout.testing import CHECKS, check_detector
from heldout.testing.trial import Trial

PARAMETERS = {
    "online_isolation_forest": {"num_trees": 20, "max_leaf_samples": 8, "window_size": 128},
    "asd_isolation_forest": {"n_estimators": 20, "max_samples": 50, "window_size": 100},
    "random_cut_forest": {"n_trees": 5, "sample_size": 64},
    "stream_random_histogram_forest": {"n_estimators": 8, "window_size": 64},
    "x_stream": {"k": 10, "n_chains": 10, "window_size": 100},
    "knn": {"window_size": 100},
    "local_outlier_factor": {"window_size": 100},
    "online_autoencoder_ensemble": {"feature_map_grace": 50, "ad_grace": 200, "max_ae_size": 2},
    "rolling_matrix_profile": {"subsequence_length": 8},
    "multivariate_rolling_matrix_profile": {"subsequence_length": 8},
    "x_lag_damp": {"subsequence_length": 8},
    "seasonal_residual_detector": {"season_length": 8},
    "frozen_mahalanobis": {"window_size": 100},
    "threshold": {"ceiling": 0.6},
    **{name: {"window_size": 20} for name in DETECTORS if name.startswith("moving_")},
    "select": {"features": ["a", "c"]},
    "rename": {"mapping": {"a": "z"}},
    "incremental_pca": {"n_components": 2},
    "random_projection": {"n_components": 2},
}


def build(name):
    if name in TRANSFORMERS:
        return (transformer_class(name)(**PARAMETERS.get(name, {})) | build("knn")).clone(0)
    return detector_class(name)(**PARAMETERS.get(name, {})).clone(0)


@pytest.mark.parametrize("name", [*DETECTORS, *TRANSFORMERS])
def test_passes_the_public_checks(name):
    check_detector(lambda: build(name))


@pytest.mark.parametrize("name", [name for name in DETECTORS if name not in ("threshold", "midas")])
def test_needs_no_scaled_input(name):
    events = [
        {key: 1e4 * value + 1e5 for key, value in event.items()} for event in Trial(build(name), None).events
    ]
    CHECKS["outliers_outrank_inliers"](Trial(build(name), events))


def awkward_run(name):
    """A fresh model, and a stream with duplicates, ties, spikes and jumps."""
    trial = Trial(build(name), None)
    X = trial.table()
    spiky = X * np.where(np.arange(len(X)) % 37, 1, 1e30)[:, None]
    X = np.vstack([X, X[[-1] * 300], X.round(1), spiky, X + 1e6, X])
    if name == "midas":
        X = np.c_[X[:, :2], 1 + np.arange(len(X)) // 20]
    return build(name), X, trial.numeric


@pytest.mark.parametrize("name", [*DETECTORS, *TRANSFORMERS])
def test_kernels_stay_in_bounds(name):
    model, X, names = awkward_run(name)
    model.score_learn_many(X[:0], names)  # allocates the state
    for step in getattr(model, "steps", [model]):
        if step.state is not None:
            distrust(step.state)  # as loading does, which turns the checks on
            step._unbind()
    model.score_learn_many(X, names)

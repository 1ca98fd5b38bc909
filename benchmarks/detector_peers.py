"""The peers' versions of the catalog's detectors, at heldout's parameters.

`peers(id, params)` gives, for each library that has the algorithm, a function that takes rows and
returns an iterator which scores and then learns one of them at each step. Events are converted to the
library's own type beforehand, so that the conversion is not timed.
"""

import warnings

import numpy as np

from heldout.detectors.catalog import DETECTORS, detector_class

PARAMETERS = {  # those without defaults, and a warm-up that ends within a benchmark
    "knn": {"k": 10, "window_size": 1000},
    "online_autoencoder_ensemble": {"feature_map_grace": 100, "ad_grace": 1000},
    "rolling_matrix_profile": {"subsequence_length": 32},
    "multivariate_rolling_matrix_profile": {"subsequence_length": 32},
    "x_lag_damp": {"subsequence_length": 32},
    "seasonal_residual_detector": {"season_length": 24},
    "threshold": {"ceiling": 14.0},
    **{name: {"window_size": 100} for name in DETECTORS if name.startswith("moving_")},
}


def ours(name, params, seed=0):
    return detector_class(name)(**params).clone(seed)


def names_of(name, X):
    special = {"midas": ["src", "dst", "t"], "quantile_threshold": ["score"]}
    return special.get(name) or [f"x{column:04}" for column in range(X.shape[1])]


def events_of(X, name=None):
    names = names_of(name, X)
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]


def steps(score, learn, events):
    for event in events:
        value = score(event)
        learn(event)
        yield value


def by_dict(model, X, name=None):
    return steps(model.score_one, model.learn_one, events_of(X, name))


def aberrant(name, params, seed):
    from aberrant.catalog import create_model
    from aberrant.model.distance import KNN
    from aberrant.similarity import FaissSimilaritySearchEngine

    if name == "knn":
        return KNN(params["k"], FaissSimilaritySearchEngine(params["window_size"], params["k"]))
    seeded = "seed" in ours(name, params).params
    return create_model(name, params | ({"seed": seed} if seeded else {}))


def pysad(model, X):
    def score(row):
        try:
            return float(np.ravel(model.score_partial(row))[0])
        except Exception:  # Some of its models cannot score before they have learned.
            if row is rows[0]:
                return 0.0
            raise

    rows = list(X)
    return steps(score, model.fit_partial, rows)


def capymoa(name, X, **params):
    from capymoa import anomaly
    from capymoa.stream import NumpyStream

    stream = NumpyStream(X, np.arange(len(X)) % 2, target_type="categorical")
    model = getattr(anomaly, name)(stream.get_schema(), **params)
    return steps(model.score_instance, model.train, list(stream))


def peers(name, params, seed=0):
    """Library to a function from a matrix to the steps of its version of the detector.

    Only aberrant's follows `params`; the others are set to heldout's defaults and `PARAMETERS`.
    """
    warnings.simplefilter("ignore")
    from pysad import models as sad
    from river import anomaly as river

    def bounds(X):
        return X.min(axis=0), X.max(axis=0)

    others = {
        "half_space_trees": {
            "river": lambda X: by_dict(river.HalfSpaceTrees(seed=seed), X),
            "PySAD": lambda X: pysad(sad.HalfSpaceTrees(*bounds(X), 250, 10, 8, random_state=seed), X),
            "CapyMOA": lambda X: capymoa("HalfSpaceTrees", X, number_of_trees=10, max_depth=8),
        },
        "online_isolation_forest": {"CapyMOA": lambda X: capymoa("OnlineIsolationForest", X, num_trees=100)},
        "asd_isolation_forest": {
            "PySAD": lambda X: pysad(sad.IForestASD(window_size=256, random_state=seed), X),
            "CapyMOA": lambda X: capymoa("IForestASD", X, window_size=256, random_state=seed),
        },
        "random_cut_forest": {
            "PySAD": lambda X: pysad(sad.RobustRandomCutForest(40, 1, 256, random_state=seed), X),
            "CapyMOA": lambda X: capymoa("RobustRandomCutForest", X, tree_size=256, n_trees=40),
        },
        "x_stream": {"PySAD": lambda X: pysad(sad.xStream(100, 100, 15, 256, random_state=seed), X)},
        "stream_random_histogram_forest": {
            "CapyMOA": lambda X: capymoa("StreamRHF", X, num_trees=25, window_size=256)
        },
        "local_outlier_factor": {"river": lambda X: by_dict(river.LocalOutlierFactor(10), X)},
        "streaming_loda": {
            "river": lambda X: by_dict(river.LODA(32, 100, seed=seed), X),
            "PySAD": lambda X: pysad(sad.LODA(32, 100, random_state=seed), X),
            "CapyMOA": lambda X: capymoa("Loda", X, max_bins=32),
        },
        "streaming_rs_hash": {
            "PySAD": lambda X: pysad(sad.RSHash(*bounds(X), 0.01, 24, 4, 256, random_state=seed), X),
            "CapyMOA": lambda X: capymoa("RSHash", X, m=24, w=4, p=256),
        },
        "one_class_svm": {"river": lambda X: by_dict(river.OneClassSVM(), X)},
        "online_autoencoder_ensemble": {
            "PySAD": lambda X: pysad(sad.KitNet(10, 100, 1000, random_state=seed), X)
        },
        "random": {"PySAD": lambda X: pysad(sad.RandomModel(seed), X)},
    }.get(name, {})
    if name in (
        "auto",
        "auto_series",
        "series_novelty",
        "series_views",
        "z_score",
        "frozen_mahalanobis",
        "one_class_svm",
    ):
        return others
    return {"aberrant": lambda X: by_dict(aberrant(name, params, seed), X, name), **others}

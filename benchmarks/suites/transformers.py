"""Transformers and drift detectors

Time for one event or value. Transformers take 10 generated features, which they transform and then learn; their
blocks end in the `null` detector. Drift detectors take generated noise.
"""

import numpy as np
from aberrant import drift as aberrant_drift
from aberrant.catalog import create_transformer
from river import drift as river_drift
from river import preprocessing

import heldout
from benchmarks.detector_peers import events_of, names_of, steps
from benchmarks.harness import best_time
from benchmarks.suites.detectors import speed_rows
from heldout.detectors import NullModel
from heldout.detectors.catalog import TRANSFORMERS, transformer_class

TRANSFORMER_PARAMETERS = {
    "select": {"features": ["x0000", "x0001"]},
    "rename": {"mapping": {"x0000": "first"}},
    "incremental_pca": {"n_components": 3},
    "random_projection": {"n_components": 3},
}
RIVER_TRANSFORMERS = {
    "min_max_scaler": preprocessing.MinMaxScaler,
    "standard_scaler": preprocessing.StandardScaler,
    "random_projection": lambda: preprocessing.GaussianRandomProjector(3),
}


def transformer_rows(name, X):
    params, events = TRANSFORMER_PARAMETERS.get(name, {}), events_of(X[:1000])

    def event_time(stage):
        learn = getattr(stage, "learn_one", len)  # river's projector has nothing to learn
        learn(events[0])
        return best_time(lambda: list(steps(stage.transform_one, learn, events))) / len(events)

    peers = {"aberrant": event_time(create_transformer(name, params))}
    if name in RIVER_TRANSFORMERS:
        peers["river"] = event_time(RIVER_TRANSFORMERS[name]())
    pipeline = transformer_class(name)(**params) | NullModel()
    block = best_time(lambda: pipeline.score_learn_many(X, names_of(name, X))) / len(X)
    return speed_rows(f"`{name}`", block, event_time(transformer_class(name)(**params)), peers)


def drift_rows(name, values):
    def event_time(library, count):
        detector, part = getattr(library, name)(), values[:count].tolist()

        def watch():
            for value in part:
                detector.update(value)
                detector.drift_detected  # noqa: B018

        return best_time(watch) / count

    count = 1000 if name == "KSWIN" else len(values)
    peers = {"aberrant": event_time(aberrant_drift, count), "river": event_time(river_drift, count)}
    block = best_time(lambda: getattr(heldout, name)().update_many(values)) / len(values)
    return speed_rows(name, block, event_time(heldout, len(values)), peers)


def rows():
    rng = np.random.default_rng(0)
    for name in TRANSFORMERS:
        yield from transformer_rows(name, rng.normal(size=(50_000, 10)))
    for name in ("ADWIN", "KSWIN", "PageHinkley"):
        yield from drift_rows(name, rng.normal(size=100_000))

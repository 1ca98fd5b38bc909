"""Every built-in detector and transformer by id. A class is imported only when it is asked for."""

import importlib
import inspect
from typing import Any

from heldout.base.errors import unknown

DETECTORS = {
    "auto": "auto:Auto",
    "auto_series": "series.auto.detector:AutoSeries",
    "series_novelty": "series.series_novelty:SeriesNovelty",
    "series_views": "series.retired.series_views:SeriesViews",
    "half_space_trees": "trees.half_space_trees:HalfSpaceTrees",
    "online_isolation_forest": "trees.online_isolation_forest:OnlineIsolationForest",
    "asd_isolation_forest": "trees.asd_isolation_forest:ASDIsolationForest",
    "random_cut_forest": "trees.random_cut_forest:RandomCutForest",
    "stream_random_histogram_forest": "trees.stream_random_histogram_forest:StreamRandomHistogramForest",
    "knn": "distance.knn:KNN",
    "local_outlier_factor": "distance.local_outlier_factor:LocalOutlierFactor",
    "sdo_stream": "distance.sdo_stream:SDOStream",
    "moving_mahalanobis_distance": "distance.moving_mahalanobis_distance:MovingMahalanobisDistance",
    "frozen_mahalanobis": "distance.frozen_mahalanobis:FrozenMahalanobis",
    "z_score": "distance.z_score:ZScore",
    "x_stream": "sketches.x_stream:XStream",
    "streaming_loda": "sketches.streaming_loda:StreamingLODA",
    "streaming_rs_hash": "sketches.streaming_rs_hash:StreamingRSHash",
    "m_stream": "sketches.m_stream:MStream",
    "midas": "sketches.midas:MIDAS",
    "one_class_svm": "gradient.one_class_svm:OneClassSVM",
    "online_autoencoder_ensemble": "gradient.online_autoencoder_ensemble:OnlineAutoencoderEnsemble",
    "rolling_matrix_profile": "series.matrix_profile:RollingMatrixProfile",
    "multivariate_rolling_matrix_profile": "series.matrix_profile:MultivariateRollingMatrixProfile",
    "x_lag_damp": "series.x_lag_damp:XLagDAMP",
    "seasonal_residual_detector": "series.seasonal_residual_detector:SeasonalResidualDetector",
    "moving_average": "series.moving:MovingAverage",
    "moving_average_absolute_deviation": "series.moving:MovingAverageAbsoluteDeviation",
    "moving_interquartile_range": "series.moving:MovingInterquartileRange",
    "moving_kurtosis": "series.moving:MovingKurtosis",
    "moving_median": "series.moving:MovingMedian",
    "moving_quantile": "series.moving:MovingQuantile",
    "moving_skewness": "series.moving:MovingSkewness",
    "moving_variance": "series.moving:MovingVariance",
    "moving_geometric_average": "series.moving:MovingGeometricAverage",
    "moving_harmonic_average": "series.moving:MovingHarmonicAverage",
    "moving_correlation_coefficient": "series.moving:MovingCorrelationCoefficient",
    "moving_covariance": "series.moving:MovingCovariance",
    "null": "simple.null:NullModel",
    "random": "simple.random:RandomModel",
    "threshold": "simple.threshold:ThresholdModel",
    "quantile_threshold": "simple.quantile_threshold:QuantileThreshold",
}

TRANSFORMERS = {
    "select": "transformers.selectors:Select",
    "rename": "transformers.selectors:Rename",
    "passthrough": "transformers.selectors:Passthrough",
    "feature_schema_guard": "transformers.selectors:FeatureSchemaGuard",
    "min_max_scaler": "transformers.min_max_scaler:MinMaxScaler",
    "standard_scaler": "transformers.standard_scaler:StandardScaler",
    "rolling_robust_scaler": "transformers.rolling_robust_scaler:RollingRobustScaler",
    "incremental_pca": "transformers.incremental_pca:IncrementalPCA",
    "random_projection": "transformers.random_projection:RandomProjection",
}

# Every class that a saved file may name, by an id that never changes.
STORED = {
    **DETECTORS,
    **TRANSFORMERS,
    "refit": "refit:Refit",
    "adwin": "drift.adwin:ADWIN",
    "kswin": "drift.kswin:KSWIN",
    "page_hinkley": "drift.page_hinkley:PageHinkley",
}

# By release, the ids that then stood for what now has another. A default keeps its id when it gets a new algorithm.
RENAMED = {"0.3.0": {"auto_series": "series_views"}}


def load(place: str) -> Any:
    """The class at a catalog line's ``module:Class``."""
    module, name = place.split(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)


def detector_class(id: str) -> Any:
    """The detector class with this id."""
    if id not in DETECTORS:
        raise unknown("detector", id, DETECTORS)
    return load(DETECTORS[id])


def transformer_class(id: str) -> Any:
    """The transformer class with this id."""
    if id not in TRANSFORMERS:
        raise unknown("transformer", id, TRANSFORMERS)
    return load(TRANSFORMERS[id])


def list_catalog() -> list[dict[str, str]]:
    """The built-in detectors and transformers.

    Returns:
        Each entry's ``id``, ``kind``, ``name`` (its class), ``parameters``, ``paper`` and ``summary``.

    Examples:
        >>> from heldout.detectors import list_catalog
        >>> [entry["id"] for entry in list_catalog()][:2]
        ['auto', 'auto_series']
    """
    return [
        _describe(id, kind, load(place))
        for kind, entries in (("detector", DETECTORS), ("transformer", TRANSFORMERS))
        for id, place in entries.items()
    ]


def _describe(id: str, kind: str, cls: Any) -> dict[str, str]:
    parameters = [
        name if parameter.default is parameter.empty else f"{name}={parameter.default!r}"
        for name, parameter in inspect.signature(cls).parameters.items()
    ]
    return {
        "id": id,
        "kind": kind,
        "name": cls.__name__,
        "parameters": ", ".join(parameters),
        "paper": cls.paper,
        "summary": " ".join((inspect.getdoc(cls) or "").split("\n\n")[0].split()),
    }

"""Score each event against what the model has learned so far, then let it learn the event."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from time import perf_counter_ns
from typing import Any, Protocol, runtime_checkable

import numpy as np

import heldout
from heldout.base.errors import InputError, check_count
from heldout.base.models import score_sign
from heldout.base.progress import progress
from heldout.detectors.config import DetectorConfig
from heldout.masking import mask_text
from heldout.metrics.curves import ranking_metrics
from heldout.prequential.checks import EventCheck, as_boolean, as_label, as_score
from heldout.prequential.findings import audit_labels, audit_scores
from heldout.prequential.records import EvaluationRecord, EvaluationResult
from heldout.prequential.resampling import block_bootstrap_ci, metric_curve
from heldout.prequential.samples import Samples
from heldout.prequential.stream import Block, Stream
from heldout.stats.interval import DEFAULT_RESAMPLES, DEFAULT_SEED, Interval

FeatureMap = Mapping[str, Any]
Readiness = Callable[[Any], bool]
LearnFilter = Callable[[FeatureMap, float | None], bool]
Pairs = Iterable[tuple[FeatureMap, object]]


@runtime_checkable
class ModelProtocol(Protocol):
    """What a streaming model must have. It need not inherit from this class.

    Examples:
        >>> import heldout
        >>> class Jump:
        ...     last = 0.0
        ...     def score_one(self, x):
        ...         return abs(x["load"] - self.last)
        ...     def learn_one(self, x):
        ...         self.last = x["load"]
        >>> stream = heldout.Stream.from_arrays([1, 2, 9], names=["load"])
        >>> heldout.PrequentialEvaluator(Jump()).scores(stream).tolist()
        [1.0, 1.0, 7.0]
    """

    def score_one(self, x: Any) -> float:
        """How anomalous the event is."""

    def learn_one(self, x: Any) -> object:
        """Update the model with the event."""


def is_model(value: object) -> bool:
    """Whether `value` is an object, and not a class, with the methods of `ModelProtocol`."""
    return isinstance(value, ModelProtocol) and not isinstance(value, type)


def when_ready(model: Any) -> bool:
    """The `readiness` that waits for a built-in detector's own warm-up. It keeps the compiled path.

    Args:
        model: A built-in detector.

    Returns:
        Whether its scores mean something yet.

    Examples:
        >>> import heldout
        >>> when_ready(heldout.detectors.HalfSpaceTrees())
        False
    """
    return model.is_ready


class PrequentialEvaluator:
    """Evaluate each event against the model's prior state, then optionally learn it.

    `update`, `iter_evaluate` and `evaluate` all continue the same model and statistics. An event that raises
    an error leaves the statistics as they were. One evaluator must not be called concurrently.

    Args:
        model: Any object with `score_one` and `learn_one`, which is never reset, or a config to build.
        warmup: The events to learn before scoring starts. None means the catalog's figure for a config, and
            0 for a model. A config whose warm-up is not a count needs this or `readiness`.
        readiness: Asked with the model before each score after the warm-up. False leaves the event unscored.
        learn_filter: Asked with the event and its raw score (None if unscored). False skips learning.
        learn_policy_name: A name for `learn_filter`, required with it.
        metrics: Whether to compute average precision and ROC AUC.
        metric_window_size: The latest labelled, scored events that the metrics cover. None keeps them all.
        higher_is_more_anomalous: None means the catalog's orientation for a config. For a model it means
            True, unless the model's attribute of this name is False. Records keep the raw scores.
        measure_time: Whether to time the model's calls.
        label_horizon: For how many further events `label` still accepts an event's label.
        fixed_features: Whether a model from another library must get the same features in every event.
        categorical: The features that may be text for such a model.

    Examples:
        >>> import heldout
        >>> config = heldout.DetectorConfig.from_mapping({"model": {"id": "half_space_trees"}})
        >>> evaluator = heldout.PrequentialEvaluator(config, metrics=True, metric_window_size=None)
        >>> result = evaluator.evaluate(heldout.datasets.load("generated/sensors"))
        >>> result.n_warmup, result.roc_auc > 0.8
        (250, True)
    """

    _has_times = False  # until a block with times comes

    def __init__(
        self,
        model: ModelProtocol | DetectorConfig,
        *,
        warmup: int | None = None,
        readiness: Readiness | None = None,
        learn_filter: LearnFilter | None = None,
        learn_policy_name: str | None = None,
        metrics: bool = False,
        metric_window_size: int | None = 1000,
        higher_is_more_anomalous: bool | None = None,
        measure_time: bool = True,
        label_horizon: int = 10_000,
        fixed_features: bool = True,
        categorical: Collection[str] = (),
    ) -> None:
        _check_callbacks(readiness, learn_filter, learn_policy_name)
        self._config = model.normalized() if isinstance(model, DetectorConfig) else None
        self._model: Any = self._config.build() if self._config else model
        if not is_model(self._model):
            raise TypeError(
                f"model needs score_one and learn_one, or must be a DetectorConfig: {model!r:.80}."
            )
        if warmup is None:
            warmup = _catalog_warmup(self._model, readiness) if self._config else 0
        if higher_is_more_anomalous is None:
            if self._config and self.model.higher_is_more_anomalous is None:
                raise InputError("This detector's scores have no orientation: pass higher_is_more_anomalous.")
            higher_is_more_anomalous = score_sign(self._model) > 0
        if metric_window_size is not None:
            metric_window_size = check_count("metric_window_size", metric_window_size)
        self._warmup = check_count("warmup", warmup, minimum=0)
        self._higher = as_boolean("higher_is_more_anomalous", higher_is_more_anomalous)
        self._metrics, self._window = as_boolean("metrics", metrics), metric_window_size
        self._timed = as_boolean("measure_time", measure_time)
        self._total_time_only = False
        self._readiness, self._learn_filter = readiness, learn_filter
        self._policy = mask_text(learn_policy_name) if learn_policy_name else "learn_all"
        horizon = check_count("label_horizon", label_horizon, minimum=0, maximum=10**8)
        self._samples = Samples(metric_window_size if metrics else 0, horizon)
        built_in = getattr(self._model, "is_built_in", False) is True
        self._events = EventCheck(categorical, built_in, as_boolean("fixed_features", fixed_features))
        self._seen = self._scored = self._learned = self._in_warmup = self._score_ns = self._learn_ns = 0

    @property
    def model(self) -> Any:
        """The model being evaluated."""
        return self._model

    @property
    def nanoseconds(self) -> int:
        """The time in the model's calls so far, if it is measured."""
        return (self._score_ns + self._learn_ns) * self._timed

    def update(self, x: FeatureMap, label: object = None) -> EvaluationRecord:
        """Process one event. The model and the callbacks get copies of it, and never the label."""
        return EvaluationRecord(*self._step(x, label))

    def iter_evaluate(self, stream: Pairs) -> Iterator[EvaluationRecord]:
        """Process (event, label) pairs lazily, one for each record taken."""
        for x, label in stream:
            yield EvaluationRecord(*self._step(x, label))

    def evaluate(self, stream: Pairs) -> EvaluationResult:
        """Process all (event, label) pairs and return the cumulative result, keeping no records.

        A `Stream` and a built-in detector run in compiled blocks, unless there is a Python callback.
        """
        if isinstance(stream, Stream):
            with progress("Events", stream.size) as advance:
                for block in stream.blocks():
                    advance(len(self.update_block(block)))
        else:
            step = self._step
            for x, label in stream:
                step(x, label)
        return self.result()

    def scores(self, stream: Stream) -> np.ndarray:
        """Process a stream as `evaluate` does, and return each event's raw score; NaN if it was excluded."""
        return np.concatenate([np.empty(0), *map(self.update_block, stream.blocks())])

    def update_block(self, block: Block) -> np.ndarray:
        """`scores` for one of a stream's blocks."""
        self._has_times = block.times is not None
        callbacks = self._learn_filter is not None or self._readiness not in (None, when_ready)
        if callbacks or getattr(self._model, "runs_blocks", False) is not True:
            return np.array([self._step(x, label)[2] for x, label in block.pairs()], dtype=float)
        warmup = max(0, self._warmup - self._learned)
        # Reading the clock at each event doubles a light detector's time. A first call may compile, though.
        as_a_whole, start = self._total_time_only and self.nanoseconds > 0, perf_counter_ns()
        run = self._model.run_block(
            block.values, block.names, warmup, self._timed and not as_a_whole, self._readiness is not None
        )
        self._learn_ns += as_a_whole * (perf_counter_ns() - start)
        done = len(run.scores)
        self._samples.add_block(self._seen, block.labels[:done], run.scores)
        self._seen += done
        self._learned += done
        self._in_warmup += min(warmup, done)
        self._scored += done - int(np.count_nonzero(np.isnan(run.scores)))
        self._score_ns += run.score_ns
        self._learn_ns += run.learn_ns
        if run.error:
            raise InputError(f"Event {self._seen}: {run.error}")
        return run.scores

    def label(self, index: int, y: object) -> None:
        """Give the label of an earlier event that came without one. It counts as if it had come on time."""
        label = as_label(y)
        if label is None:
            raise InputError(f"The late label of event {index} must be 0 or 1, not None.")
        self._samples.add_late(check_count("index", index, minimum=0), label, self._seen)

    def result(self) -> EvaluationResult:
        """A detached snapshot. Taking it never scores or learns."""
        _, labels, scores = self._judged()
        precision, auc, audit = None, None, []
        if len(labels):
            precision, auc = ranking_metrics(labels, scores)
            audit = [*audit_labels(labels, self._has_times), *audit_scores("The model", labels, scores, auc)]
        return EvaluationResult(
            n_seen=self._seen,
            n_scored=self._scored,
            n_learned=self._learned,
            n_warmup=self._in_warmup,
            n_not_ready=self._seen - self._scored - self._in_warmup,
            n_labeled=self._samples.count,
            prevalence=self._samples.anomalies / self._samples.count if self._samples.count else None,
            metric_samples=len(labels),
            metrics_enabled=self._metrics,
            metric_window_size=self._window,
            metric_prevalence=float(labels.mean()) if len(labels) else None,
            average_precision=precision,
            roc_auc=auc,
            score_time_ns=self._score_ns if self._timed else None,
            learn_time_ns=self._learn_ns if self._timed else None,
            package_version=heldout.__version__,
            config=self._config,
            config_fingerprint=self._config.fingerprint() if self._config else None,
            warmup=self._warmup,
            uses_readiness_callback=self._readiness is not None,
            learn_policy_name=self._policy,
            higher_is_more_anomalous=self._higher,
            audit=tuple(audit),
        )

    def ci(
        self,
        metric: str = "average_precision",
        *,
        n_resamples: int = DEFAULT_RESAMPLES,
        confidence: float = 0.95,
        seed: int = DEFAULT_SEED,
    ) -> Interval:
        """The interval of a metric, as `block_bootstrap_ci` gives it, over the events that `result` covers."""
        _, labels, scores = self._judged(required=True)
        return block_bootstrap_ci(
            labels, scores, metric, n_resamples=n_resamples, confidence=confidence, seed=seed
        )

    def curve(
        self, metric: str = "average_precision", window: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A metric over time: the first event of each `window` of labelled events, and its value there."""
        indices, labels, scores = self._judged(required=True)
        starts, values = metric_curve(labels, scores, metric, window)
        return indices[starts], values

    def _judged(self, required: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        indices, labels, scores = self._samples.latest()
        if required and not len(labels):
            raise InputError("This needs metrics=True and at least one labelled, scored event.")
        return indices, labels, scores if self._higher else -scores

    def _step(self, x: FeatureMap, label: Any) -> tuple[Any, ...]:
        """The fields of the event's record. Statistics change only after every call has succeeded."""
        index, model, readiness = self._seen, self._model, self._readiness
        score = exclusion = score_ns = learn_ns = None
        learned = True
        try:
            event = self._events.copy(x)
            if type(label) is not int or not 0 <= label <= 1:
                label = as_label(label)
            if self._learned < self._warmup:
                exclusion = "warmup"
            elif readiness is not None and not as_boolean("The answer of readiness", readiness(model)):
                exclusion = "not_ready"
            else:
                own = event.copy()
                start = perf_counter_ns()
                score = model.score_one(own)
                score_ns = perf_counter_ns() - start
                if type(score) is not float or score - score:  # NaN for both NaN and infinity
                    score = as_score(score)
            if self._learn_filter is not None:
                learned = as_boolean("The answer of learn_filter", self._learn_filter(event.copy(), score))
            if learned:
                start = perf_counter_ns()
                model.learn_one(event)
                learn_ns = perf_counter_ns() - start
        except InputError as error:
            raise InputError(f"Event {index}: {error}") from None
        except Exception as error:
            error.add_note(f"This happened at event {index}.")
            raise
        if self._events.names is None:
            self._events.accepted(x)
        self._seen = index + 1
        if learn_ns is not None:
            self._learned += 1
            self._learn_ns += learn_ns
        if score_ns is not None:
            self._scored += 1
            self._score_ns += score_ns
        elif exclusion == "warmup":
            self._in_warmup += 1
        self._samples.add(index, label, score)
        if self._timed:
            return index, label, score, learned, exclusion, score_ns, learn_ns
        return index, label, score, learned, exclusion, None, None


def _check_callbacks(readiness: object, learn_filter: object, policy: object) -> None:
    for name, callback in (("readiness", readiness), ("learn_filter", learn_filter)):
        if callback is not None and not callable(callback):
            raise InputError(f"{name} must be callable or None, not {callback!r:.60}.")
    if learn_filter is None and policy is not None:
        raise InputError("learn_policy_name names a learn_filter, and none was given.")
    if learn_filter is not None and not (isinstance(policy, str) and policy.strip()):
        raise InputError("learn_filter needs a learn_policy_name that describes it.")


def _catalog_warmup(model: Any, readiness: Readiness | None) -> int:
    if model.warmup is None and readiness is None:
        raise InputError(
            "This detector's warm-up is not a count of events: pass warmup, or readiness=heldout.when_ready."
        )
    return model.warmup or 0

"""From the many ways to name a detector to the runs of a comparison: one model for each seed."""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from heldout.base.errors import InputError, check_count, unknown
from heldout.base.models import score_sign
from heldout.detectors.config import ComponentConfig, DetectorConfig
from heldout.detectors.core.base import Detector
from heldout.detectors.core.component import Component
from heldout.masking import mask_text
from heldout.prequential.evaluator import PrequentialEvaluator, is_model, when_ready
from heldout.prequential.foreign import Classifier, Delay, ValueScorers, adapted

MIN_HISTORY = 100  # events; a detector's own window serves better than fewer


@dataclass(frozen=True)
class Run:
    """One model on one pass over a stream. `model` is only ever copied."""

    name: str
    model: Any
    warmup: int
    config: DetectorConfig | None = None
    baseline: bool = False

    @property
    def sign(self) -> int:
        """-1 if its lower scores are the anomalous ones."""
        return score_sign(self.model)

    @property
    def is_built_in(self) -> bool:
        """Whether a snapshot holds all of its state."""
        return getattr(self.model, "is_built_in", False) is True

    @property
    def definition(self) -> DetectorConfig | str:
        """Its config, or else a description of its model. Neither quotes a secret or an address."""
        if self.config is not None:
            spelled = json.dumps(self.config.as_dict())
            return self.config if mask_text(spelled) == spelled else mask_text(spelled)
        if isinstance(self.model, Component):
            return mask_text(repr(self.model))
        kind = type(self.model.model if isinstance(self.model, Classifier | ValueScorers) else self.model)
        delay = f", label_delay={self.model.delay}" if isinstance(self.model, Classifier) else ""
        return f"{kind.__module__}.{kind.__qualname__}{delay}"

    def start(self, done: int, snapshot: Any) -> PrequentialEvaluator | Classifier:
        """An evaluator around a copy of the model, or around a snapshot taken after `done` events."""
        model = copy.deepcopy(self.model)
        if isinstance(model, Classifier):
            return model
        waits = isinstance(model, Detector) and model.warmup is None and not self.warmup
        evaluator = PrequentialEvaluator(
            model, warmup=self.warmup, readiness=when_ready if waits else None, label_horizon=0
        )
        evaluator._total_time_only = True
        if snapshot is not None:
            model.restore(snapshot)
            evaluator._seen = evaluator._learned = done
        return evaluator


def plan_runs(
    entries: Mapping[str, Any],
    seeds: Sequence[int],
    warmups: Mapping[str, int],
    label_delay: Delay | None = None,
    history: int = 0,
) -> list[Run]:
    """The runs of each detector in turn. One that takes no seed runs once.

    One that is fitted once gets the first `history` events, or its warm-up, unless it has a window of its own.
    """
    runs = []
    for name, entry in entries.items():
        try:
            for given, config in _models(entry, seeds):
                model = adapted(given, label_delay)
                if not is_model(model) and not isinstance(model, Classifier):
                    raise InputError(f"A model needs score_one and learn_one; this is {model!r:.80}.")
                asked = check_count("warmup", warmups.get(name, 0), minimum=0)
                if isinstance(model, Detector) and not _has_learned(model):
                    model, config = _fitted_on(model, config, asked or history)
                    asked = asked if name in warmups else model.warmup or 0
                elif isinstance(model, Classifier):
                    model.warmup = asked
                runs.append(Run(name, model, asked, config))
        except InputError as error:
            raise InputError(f"Detector {name!r}: {error}") from error
    return runs


def per_detector(what: str, value: Any, names: list[str]) -> dict[str, Any]:
    """An option that is None, one value for all detectors, or a mapping by name, as a mapping."""
    if not isinstance(value, Mapping):
        return {} if value is None else dict.fromkeys(names, value)
    for name in value:
        if name not in names:
            raise unknown(f"detector in {what}:", name, names)
    return dict(value)


def by_name(detectors: Any) -> dict[str, Any]:
    """One detector, a list or a mapping, as a mapping."""
    model = detectors.get("model") if isinstance(detectors, Mapping) else None
    is_one_config = isinstance(model, Mapping) and "id" in model
    if isinstance(detectors, Mapping) and not is_one_config:
        pairs = list(detectors.items())
    else:
        entries = detectors if isinstance(detectors, list | tuple) else [detectors]
        pairs = [(_default_name(entry), entry) for entry in entries]
    names = [name for name, _ in pairs]
    if not names or len(set(names)) < len(names) or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"Give at least one detector, as {{name: detector}} with distinct names, not {names}."
        )
    return dict(pairs)


def _default_name(entry: Any) -> str:
    entry = DetectorConfig.from_mapping(entry) if isinstance(entry, Mapping) else entry
    if isinstance(entry, DetectorConfig):
        return entry.model.id
    return entry if isinstance(entry, str) else getattr(entry, "__name__", type(steps_of(entry)[-1]).__name__)


def _models(entry: Any, seeds: Sequence[int]) -> list[tuple[Any, DetectorConfig | None]]:
    entry = {"model": {"id": entry}} if isinstance(entry, str) else entry
    entry = DetectorConfig.from_mapping(entry) if isinstance(entry, Mapping) else entry
    if isinstance(entry, DetectorConfig):
        configs = dict.fromkeys([entry.normalized(seed=seed) for seed in seeds] or [entry.normalized()])
        return [(config.build(), config) for config in configs]
    if isinstance(entry, type):
        raise InputError(
            f"Pass a model, {entry.__name__}(), or a function from a seed to a model, not a class."
        )
    if callable(entry) and not is_model(entry):
        return [(entry(seed), None) for seed in seeds or [0]]
    own_seeds = [s.params["seed"] for s in steps_of(entry) if isinstance(s, Component) and "seed" in s.params]
    if own_seeds and not _has_learned(entry) and (seeds or None in own_seeds):
        return [(entry.clone(seed), None) for seed in seeds or [0]]
    return [(entry, None)]


def _fitted_on(model: Any, config: DetectorConfig | None, history: int) -> tuple[Any, DetectorConfig | None]:
    if history < MIN_HISTORY or not hasattr(model, "with_history"):
        return model, config
    model = model.with_history(history)
    return model, config and replace(config, model=ComponentConfig(config.model.id, model.params))


def steps_of(model: Any) -> Sequence[Any]:
    """The steps of a built-in pipeline, or else the model itself."""
    return getattr(model, "steps", [model]) if isinstance(model, Component) else [model]


def _has_learned(model: Any) -> bool:
    return getattr(steps_of(model)[-1], "_fixed", False) is True

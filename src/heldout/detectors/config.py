"""A detector described by plain values, which can be stored, compared and built again."""

import hashlib
import inspect
import itertools
import json
import math
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heldout.base.errors import InputError, unknown
from heldout.detectors.catalog import detector_class, transformer_class

VERSION = 1
MAX_TRANSFORMERS = 32
MAX_NESTING = 4
MAX_VALUES = 200_000
MAX_LENGTH = 1000
ADDITIONS = {"standardize"}  # spelled out only where they are used, so that adding one changes no fingerprint


class _Frozen(dict[str, Any]):
    """A dictionary that cannot change, and so hashes. Unlike a mapping proxy, it pickles and turns into JSON."""

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("A config cannot change. Edit its as_dict(), and pass that to from_mapping.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Frozen, (dict(self),)


@dataclass(frozen=True)
class ComponentConfig:
    """The catalog id of one detector or transformer, and its parameters as JSON values.

    Attributes:
        id: As `list_catalog` gives it.
        params: The arguments of its constructor.

    Examples:
        >>> import heldout
        >>> heldout.DetectorConfig(model=heldout.ComponentConfig("knn", {"k": 3})).build().params["k"]
        3
    """

    id: str
    params: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.id, str):
            raise InputError(f"An id must be text, not {_shown(self.id)}.")
        if not isinstance(self.params, Mapping):
            raise InputError(f"The params of {self.id!r} must be a mapping, not {_shown(self.params)}.")
        object.__setattr__(
            self, "params", _freeze(self.params, f"{self.id}.params", MAX_NESTING, itertools.count())
        )

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, Any], place: str = "the component") -> "ComponentConfig":
        """Read ``{"id": ..., "params": {...}}``. `place` names it in errors."""
        _check_keys(mapping, place, ("id", "params"))
        return cls(**mapping)

    def as_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {"id": self.id, "params": _thaw(self.params)}


@dataclass(frozen=True)
class DetectorConfig:
    """A catalog detector with the transformers before it.

    A component that takes a seed and is given none gets 0, so a fingerprint pins a run.

    Examples:
        >>> config = DetectorConfig.from_mapping({"model": {"id": "half_space_trees"}})
        >>> config.build()
        HalfSpaceTrees(n_trees=10, height=8, window_size=250, seed=0)
    """

    model: ComponentConfig
    transformers: tuple[ComponentConfig, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "transformers", tuple(self.transformers))
        if not all(isinstance(part, ComponentConfig) for part in (*self.transformers, self.model)):
            raise TypeError("The parts must be ComponentConfig objects. For dictionaries, use from_mapping.")

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, Any]) -> "DetectorConfig":
        """Read and check ``{"version": 1, "transformers": [...], "model": {"id": ..., "params": {...}}}``.

        Only ``model`` and each ``id`` are required.
        """
        _check_keys(mapping, "the config", ("model", "transformers", "version"))
        version = mapping.get("version", VERSION)
        if type(version) is not int or version != VERSION:
            raise InputError(
                f"The config has version {_shown(version)}; this release reads version {VERSION}."
            )
        transformers = mapping.get("transformers", ())
        if not isinstance(transformers, list | tuple) or len(transformers) > MAX_TRANSFORMERS:
            raise InputError(f"transformers must be a list of at most {MAX_TRANSFORMERS} entries.")
        config = cls(
            ComponentConfig.from_mapping(mapping["model"], "model"),
            tuple(
                ComponentConfig.from_mapping(entry, f"transformers[{i}]")
                for i, entry in enumerate(transformers)
            ),
        )
        config.build()  # the constructors check the values
        return config

    def as_dict(self) -> dict[str, Any]:
        """The mapping that `from_mapping` reads."""
        transformers = [part.as_dict() for part in self.transformers]
        return {"version": VERSION, "transformers": transformers, "model": self.model.as_dict()}

    def normalized(self, *, seed: int | None = None) -> "DetectorConfig":
        """This config with every default filled in. `seed` replaces the seed of each part that takes one."""
        return DetectorConfig(
            _complete(self.model, detector_class(self.model.id), seed),
            tuple(_complete(part, transformer_class(part.id), seed) for part in self.transformers),
        )

    def fingerprint(self) -> str:
        """The SHA-256 of the normalized config as compact JSON with sorted keys."""
        text = json.dumps(self.normalized().as_dict(), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()

    def build(self) -> Any:
        """A new model that has learned nothing."""
        config = self.normalized()
        model = _construct(config.model, detector_class(config.model.id))
        for part in reversed(config.transformers):
            model = _construct(part, transformer_class(part.id)) | model
        return model


def _check_keys(mapping: Any, place: str, keys: tuple[str, ...]) -> None:
    """The first of `keys` is required."""
    if not isinstance(mapping, Mapping):
        raise InputError(f"Expected a mapping with the key {keys[0]!r} as {place}, not {_shown(mapping)}.")
    for key in mapping:
        if key not in keys:
            raise unknown(f"key in {place}:", key if isinstance(key, str) else _shown(key), keys)
    if keys[0] not in mapping:
        raise InputError(f"The key {keys[0]!r} is missing from {place}.")


def _complete(part: ComponentConfig, cls: type, seed: int | None) -> ComponentConfig:
    parameters = inspect.signature(cls).parameters
    for name in part.params:
        if name not in parameters:
            raise unknown(f"{part.id} parameter", name, parameters)
    params = {}
    for name, parameter in parameters.items():
        value = part.params.get(name, parameter.default)
        if value is parameter.empty:
            raise InputError(f"{part.id} needs the parameter {name!r}.")
        if value != parameter.default or isinstance(value, bool) != isinstance(parameter.default, bool):
            params[name] = value
        elif name not in ADDITIONS:
            params[name] = parameter.default  # one spelling, whether it was given as 512 or 512.0
    if "seed" in params and (seed is not None or params["seed"] is None):
        params["seed"] = seed or 0
    return ComponentConfig(part.id, params)


def _construct(part: ComponentConfig, cls: type) -> Any:
    try:
        return cls(**_thaw(part.params))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{part.id}: {error}") from error


def _freeze(value: Any, place: str, depth: int, counter: Iterator[int]) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if next(counter) > MAX_VALUES:
        raise InputError(f"{place} holds more than {MAX_VALUES:,} values.")
    if isinstance(value, str | int):
        if (len(value) if isinstance(value, str) else value.bit_length()) > MAX_LENGTH:
            raise InputError(f"{place} is too long: the limit is {MAX_LENGTH:,} characters or bits.")
        return value
    if value is None or (isinstance(value, float) and math.isfinite(value)):
        return value
    if depth == 0:
        raise InputError(f"{place} is nested more than {MAX_NESTING} deep.")
    if isinstance(value, list | tuple):
        return tuple(_freeze(item, place, depth - 1, counter) for item in value)
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return _Frozen(
            {key: _freeze(item, f"{place}.{key:.60}", depth - 1, counter) for key, item in value.items()}
        )
    raise InputError(f"{place} must be a JSON value with finite numbers, not {_shown(value)}.")


def _shown(value: Any) -> str:
    """A short `repr`, whatever the size and depth."""
    try:
        return reprlib.repr(value)[:100]
    except ValueError:  # Python refuses to write out a huge integer
        return "a number that long"


def _thaw(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _thaw(item) for key, item in value.items()}
    return [_thaw(item) for item in value] if isinstance(value, tuple) else value

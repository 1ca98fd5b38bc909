"""What every built-in model has: parameters that are fixed when it is built, a lock, copies and saving."""

import abc
import copy
import inspect
import os
from typing import Any, ClassVar, Self

import msgspec

from heldout.base import codec
from heldout.base.documents import blaming, write_document
from heldout.base.errors import InputError
from heldout.base.storage import atomic_write
from heldout.compiled.native import NativeOwner
from heldout.detectors.catalog import STORED
from heldout.detectors.core.lock import ModelLock


class _RecordsArguments(abc.ABCMeta):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        model = super().__call__(*args, **kwargs)
        model._arguments = tuple(map(_own, args)), {name: _own(value) for name, value in kwargs.items()}
        return model


def _own(argument: Any) -> Any:
    """The caller may go on to change a list that it passed."""
    return copy.copy(argument) if isinstance(argument, list | dict | set) else argument


class Model(NativeOwner, metaclass=_RecordsArguments):
    """A detector, transformer, pipeline or drift detector. Threads may share one: their calls take turns."""

    __signature__: ClassVar[inspect.Signature]
    _parameter_names: ClassVar[frozenset[str]] = frozenset()  # those of its base classes too
    _unpickled: ClassVar[frozenset[str]] = frozenset({"_lock"})
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _lock: ModelLock

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        model = super().__new__(cls)
        model._lock = ModelLock()
        return model

    def __init__(self) -> None:
        pass

    def __init_subclass__(cls) -> None:
        cls.__signature__ = inspect.signature(cls.__init__.__get__(cls))  # type: ignore[attr-defined]
        cls._parameter_names = cls._parameter_names.union(cls.__signature__.parameters)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._parameter_names and hasattr(self, "_arguments"):
            raise AttributeError(
                f"{name} is fixed when a model is built. Build another: {type(self).__name__}({name}=..., ...)."
            )
        super().__setattr__(name, value)

    @property
    def params(self) -> dict[str, Any]:
        """The constructor's arguments, with defaults filled in."""
        bound = self.__signature__.bind(*self._arguments[0], **self._arguments[1])
        bound.apply_defaults()
        return {name: _own(value) for name, value in bound.arguments.items()}

    def clone(self, seed: int | None = None) -> Self:
        """A fresh model with the same parameters; `seed` replaces its seed, if it has one."""
        params = self.params
        if seed is not None and "seed" in params:
            params["seed"] = seed
        return type(self)(**params)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters and all that was learned to a file, which `heldout.load` opens in any later release.

        Args:
            path: The file. It is JSON and holds no code.

        Examples:
            >>> import heldout
            >>> model = heldout.detectors.ZScore()
            >>> _ = model.score_learn_many([1, 3], names=["load"])
            >>> model.save("model.json")
            >>> heldout.load("model.json").score_one({"load": 5})
            3.0
        """
        document = write_document("heldout.detector", {"model": self.describe(), "learned": self.pack()})
        with atomic_write(path) as file:
            file.write(document)

    def describe(self) -> dict[str, Any]:
        """Its catalog id and parameters, with the seed in use, as JSON types for `heldout.detectors.stored.build`."""
        kind, id = type(self), getattr(self, "id", "")
        if f"{kind.__module__}:{kind.__qualname__}" != f"heldout.detectors.{STORED.get(id)}":
            raise not_built_in(self)
        params = {
            name: getattr(self, name) if name == "seed" else value for name, value in self.params.items()
        }
        return {"id": id, "params": self._stored_params(params)}

    def pack(self) -> bytes:
        """What it has learned, without the parameters, for a file that holds many models. See `unpack`."""
        with self._lock:
            return msgspec.msgpack.encode(self._learned())

    def unpack(self, data: bytes) -> None:
        """Take over what a model with the same parameters packed. Kernels then check each index that they use."""
        with self._lock, blaming(f"The learned state of {type(self).__name__}"):
            self._relearn(msgspec.msgpack.decode(data))

    def _stored_params(self, params: dict[str, Any]) -> Any:
        return codec.encode(params)

    def _learned(self) -> Any:
        raise NotImplementedError

    def _relearn(self, learned: Any) -> None:
        raise NotImplementedError

    def __repr__(self) -> str:
        if not hasattr(self, "_arguments"):
            return f"{type(self).__name__}(...)"
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.params.items())})"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:  # what is returned is read later, when another thread may be learning
            kept = {
                name: value for name, value in super().__getstate__().items() if name not in self._unpickled
            }
            return kept | {name: copy.copy(kept[name]) for name in ("state", "_learn_count") if name in kept}


def not_built_in(model: Any) -> InputError:
    """The error for saving a model whose class a file cannot name."""
    return InputError(
        f"{type(model).__name__} is not one of heldout's own classes, and a saved file holds no code. "
        "Use pickle for it."
    )

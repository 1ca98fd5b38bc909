"""What makes a model the same model in another process: its settings, its state and the user's code behind it.

heldout's own objects count by name and by the settings that differ from the defaults, so they may move or gain
options. A library's count by what they would pickle, and its version. The user's classes and functions count by
the code that is loaded, the variables that it reads, and the source of their modules.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from heldout.base.bytecode import uses
from heldout.base.errors import InputError
from heldout.base.sources import is_own, modules_named, source_digests

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...), type(NotImplemented))
_UNVERSIONED = {
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "numba",
}  # they hold a model's data, and are not the model
_BOOKKEEPING = {"_abc_impl", "_value2member_map_", "_hashable_values_", "_sklearn_auto_wrap_output_keys"}
# From Python 3.14; they hold all of the class, and its line.
_BOOKKEEPING |= {"__annotate_func__", "__annotate__"}
_IMPORTERS = {"import_module", "__import__"}
_FILE_NAME = re.compile(r"[^\n]{1,1000}\.\w{1,12}(?<!\.py)")
_first_seen: dict[int, tuple[Any, bytes]] = {}


@dataclass(frozen=True)
class Identity:
    """What `identify` returns.

    Attributes:
        digest: Of the settings, the state and the loaded code.
        variables: A digest of each global variable or class attribute that the user's code reads.
        sources: A digest of the source of each of the user's modules that it reaches.
        revisions: The `algorithm_revision` of each built-in class in it that has one. A class raises that number in
            each release that changes the scores it learns to give.
        subject: What was identified.
        files: The texts in it that name a file, which compiled code may read, or a cache may hold already.
    """

    digest: str
    variables: dict[str, str]
    sources: dict[str, str]
    revisions: dict[str, int]
    subject: Any = field(compare=False, repr=False)
    files: tuple[str, ...] = field(default=(), compare=False)


def identify(subject: Any) -> Identity:
    """The identity of a model, or of containers that hold models."""
    walk = _Walk()
    try:
        digest = _hash(walk.digest(subject), walk.follow())
    except RecursionError:
        raise InputError("A checkpoint cannot recognise a model that is nested so deeply.") from None
    files = tuple(filter(os.path.isfile, sorted(walk.file_names)))
    return Identity(
        digest.hex(), walk.variables, source_digests(walk.modules), walk.revisions, subject, files
    )


def own_sources(code: Iterable[Any]) -> dict[str, str]:
    """`Identity.sources` for classes and functions, without regard to any data."""
    walk = _Walk()
    walk.strict = False
    walk.digest(list(code))
    walk.follow()
    return source_digests(walk.modules)


class _Walk:
    """One pass over everything that a model reaches."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.revisions: dict[str, int] = {}
        self.variables: dict[str, str] = {}
        self.file_names: set[str] = set()
        self.strict = True
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._read: list[
            tuple[str, str, Any]
        ] = []  # the owner, name and value of globals and class attributes
        self._written: set[str] = set()
        self._is_own = functools.cache(is_own)
        self._texts: set[str] = set()
        self._imports_by_name = False

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            if type(value) is str:
                self._texts.add(value)
                if _FILE_NAME.fullmatch(value):
                    self.file_names.add(value)
            return _hash(type(value).__name__, hex(value) if type(value) is int else repr(value))
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"cycle"  # holding the value keeps its id its own
            self._seen[id(value)] = value, _hash(*self._parts(value))
        return self._seen[id(value)][1]

    def follow(self) -> bytes:
        """A digest of the code that the code so far uses; the data that it reads go to `variables`.

        Counters, logs and caches, which it also writes, are not settings.
        """
        self.strict, code = False, set()
        data: list[tuple[str, str, Any]] = []
        while self._read or data:
            if self._read:  # all code comes first, since it tells what is written
                owner, name, value = self._read.pop()
                if _is_code(value):
                    code.add(_hash(owner, name, self.digest(value)))
                else:
                    data.append((owner, name, value))
            else:
                owner, name, value = data.pop()
                label = f"{owner}.{name.lstrip('.')}"
                if name not in self._written:
                    self.variables[label] = self.digest(value).hex()
                elif type(value) is dict and owner.startswith("__main__"):
                    # It may be settings that get a seed, and no source file tells: it counts as first seen.
                    self.variables[label] = _first_seen.setdefault(id(value), (value, self.digest(value)))[
                        1
                    ].hex()
        if self._imports_by_name:
            self.modules.update(modules_named(self._texts))
        return _hash(*sorted(code))

    def _parts(self, value: Any) -> Iterable[str | bytes]:
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, *map(self.digest, value)
        if kind in (set, frozenset):
            return "set", *sorted(map(self.digest, value))
        if kind is dict:
            return "dict", *sorted(self.digest(key) + self.digest(item) for key, item in value.items())
        if kind is np.ndarray:
            cells = self.digest(value.tolist()) if value.dtype.hasobject else value.tobytes()
            return str(value.dtype), repr(value.shape), cells
        if isinstance(value, type):
            return self._class(value)
        if kind is FunctionType:
            return self._function(value)
        if kind is CodeType:
            self._imports_by_name |= not _IMPORTERS.isdisjoint(value.co_names)
            return value.co_code, value.co_exceptiontable, self.digest((value.co_names, value.co_consts))
        if kind is MethodType:
            return self.digest(value.__self__), self.digest(value.__func__)
        if kind is BuiltinFunctionType and isinstance(value.__self__, int):  # a compiled method of a detector
            return (value.__name__,)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return (value.__name__,)
        if (inner := _unwrapped(value)) is not None:
            return (self.digest(inner),)
        if any(map(_is_built_in, kind.__mro__)):
            names, self.file_names = self.file_names, set()  # its texts are data, such as an agent's logs
            parts, self.file_names = self._built_in(value), names
            return parts
        if isinstance(value, os.PathLike):
            self.file_names.add(os.fsdecode(value))
        return self._pickled(value)

    def _class(self, cls: type) -> Iterator[str | bytes]:
        if _is_built_in(cls):
            id = vars(cls).get("id")  # that of a detector in the catalog
            yield (name := id if isinstance(id, str) else cls.__name__)
            if isinstance(revision := getattr(cls, "algorithm_revision", 1), int) and revision > 1:
                self.revisions[name] = revision
            return
        yield (owner := self._name(cls.__module__, cls.__qualname__))
        if self._is_own(cls.__module__):
            self.modules.add(cls.__module__)
            yield self.digest(cls.__bases__)
            for name, value in vars(cls).items():
                hidden = name.startswith("__") and not isinstance(
                    value, FunctionType | classmethod | staticmethod
                )
                if not hidden and name not in _BOOKKEEPING:
                    self._read.append((owner, f".{name}", value))

    def _function(self, function: FunctionType) -> Iterator[str | bytes]:
        module, code = str(function.__globals__.get("__name__")), function.__code__
        if module.partition(".")[0] == "heldout":
            yield function.__name__
            return
        yield self._name(module, code.co_qualname)
        written: set[str] = set()
        if self._is_own(module):
            read, written, imported = uses(function, self._is_own)
            self._read += read
            self._written |= written
            self.modules |= {module, *imported}
            yield self.digest((code, function.__defaults__, function.__kwdefaults__))
        strict, self.strict = self.strict, False
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # the cell is empty
                if name not in written:
                    yield self.digest(cell.cell_contents)
        self.strict = strict

    def _built_in(self, value: Any) -> Iterable[str | bytes]:
        """One of heldout's objects, or of a subclass, which may keep more in its attributes."""
        kind = type(value)
        settings = _settings(value) if _is_built_in(kind) else None
        if settings is None:
            return self._pickled(value)
        learned = value.pack() if hasattr(value, "pack") and not hasattr(value, "steps") else None
        return self.digest(kind), self.digest(settings), self.digest(learned)

    def _pickled(self, value: Any) -> Iterable[str | bytes]:
        try:
            recipe = value.__reduce_ex__(4)
        except Exception as error:
            if self.strict:
                raise InputError(
                    f"A checkpoint recognises its model by pickling it, which failed: {error}"
                ) from error
            return (self.digest(type(value)),)  # a lock, a connection or the like
        if isinstance(recipe, str):
            return (recipe,)
        build, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        if isinstance(value, set | frozenset):
            arguments = set(value)
        return self.digest(type(value)), self.digest(
            (build, arguments, state, list(items or ()), list(pairs or ()))
        )

    def _name(self, module: str, name: str) -> str:
        package = module.partition(".")[0]
        if self._is_own(module):
            return f"{module}.{name}"
        versioned = package not in _UNVERSIONED and package not in sys.stdlib_module_names
        return f"{package} {getattr(sys.modules.get(package), '__version__', '') if versioned else ''} {name}"


def _settings(value: Any) -> dict[str, Any] | None:
    """The constructor's arguments that differ from its defaults; None if the object does not keep them."""
    if hasattr(value, "steps"):
        return {"steps": list(value.steps)}
    if isinstance(value, dict | list | set | str):
        return None
    kept = value.params if hasattr(value, "pack") else {}
    settings = {}
    for name, parameter in inspect.signature(type(value)).parameters.items():
        if name not in kept and not hasattr(value, name):
            return None
        given = kept[name] if name in kept else getattr(value, name)
        if not (type(given) in (*_PLAIN, tuple) and repr(given) == repr(parameter.default)):
            settings[name] = given
    return settings


def _unwrapped(value: Any) -> Any:
    """The functions inside a property, a cached or compiled function, or a class or static method."""
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, classmethod | staticmethod):
        return value.__func__
    if isinstance(value, functools.cached_property):
        return value.func
    inside = getattr(value, "__dict__", {})
    wraps = isinstance(inside, dict) and type(value).__module__.partition(".")[0] in ("functools", "numba")
    return (inside.get("py_func") or inside.get("__wrapped__")) if wraps else None


def _is_code(value: Any) -> bool:
    return isinstance(value, type | FunctionType | ModuleType) or _unwrapped(value) is not None


def _is_built_in(cls: type) -> bool:
    return str(cls.__module__).startswith("heldout.")


def _hash(*parts: str | bytes) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.digest()

"""What a kernel's machine code depends on, as a short hash."""

import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def code_digest(function: Any, *more: Any) -> str:
    """A hash of `more`, and of the bytecode and constants that compiling `function` reaches."""
    return digest([*more, *_contents(function, set())])


def _contents(value: Any, seen: set[int]) -> Iterator[Any]:
    value = getattr(value, "py_func", None) or getattr(value, "_defn", None) or value
    if isinstance(value, FunctionType) and id(value) not in seen:
        seen.add(id(value))
        yield from _contents(value.__code__, seen)
        names = list(names_in(value.__code__))
        reached = [value.__globals__.get(name) for name in names]
        modules = [item for item in reached if isinstance(item, ModuleType)]
        reached += [vars(module).get(name) for module in modules for name in names]
        reached += [value.__defaults__, *(cell.cell_contents for cell in value.__closure__ or ())]
        for item in reached:
            if not isinstance(item, FunctionType) or item.__module__.startswith(
                ("heldout", value.__module__)
            ):
                yield from _contents(item, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _contents(value.co_consts, seen)
    elif isinstance(value, tuple):
        for item in value:
            yield from _contents(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.shape, value.tobytes()
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif value is None or isinstance(value, int | float | str | bytes | np.generic):
        yield value


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code, and the functions defined in it, refer to."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def full_name(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}" if hasattr(value, "__qualname__") else repr(value)


def digest(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

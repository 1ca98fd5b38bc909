"""Kernels that check every index when they are given a `State` whose numbers came from a file.

A checksum shows that a file is whole, not that its positions and links are in range. Which numbers are indices only
a detector's kernels know, so they are compiled a second time, with numba's checks, for such a state.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import CellType, FunctionType, ModuleType
from typing import Any

from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from heldout.compiled.digest import names_in


class DamagedStateError(IndexError):
    """A loaded model's numbers led out of an array. It is no `InputError`: skipping the event would not help."""

    def __str__(self) -> str:
        return (
            "The file that this detector was loaded from is damaged: a position in it is out of range. "
            "Load another copy, or let a new detector learn."
        )


class Kernel(CPUDispatcher):
    """A compiled function that hands the arguments of an untrusted state to its checked twin."""

    rebuild: Any  # makes a kernel of a function, with this one's options and bounds checks
    _twin: Any = None

    def compile(self, sig: Any) -> Any:
        untrusted = isinstance(sig, tuple) and any(getattr(kind, "untrusted", False) for kind in sig)
        if untrusted and not self.targetoptions.get("boundscheck"):
            with global_compiler_lock, _blaming_the_file():
                if sig not in self.overloads:
                    self.twin().compile(sig)
                    self.add_overload(self.twin().overloads[sig])
        return super().compile(sig)

    def twin(self) -> "Kernel":
        """The same code, checked, and calling the twins of the kernels that this one calls."""
        if self._twin is None:
            function, scope = self.py_func, dict(self.py_func.__globals__)
            names = set(names_in(function.__code__))
            cells = tuple(
                CellType(_checked(cell.cell_contents, names)) for cell in function.__closure__ or ()
            )
            copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells or None)
            copy.__qualname__ = f"{function.__qualname__}_checked"
            self._twin = self.rebuild(copy)
            _put_twins(scope, names)  # last, since the names may lead back to this kernel
        return self._twin


def _put_twins(scope: dict[str, Any], names: set[str]) -> None:
    scope.update({name: _checked(scope[name], names) for name in names & scope.keys()})


def _checked(value: Any, names: set[str]) -> Any:
    if isinstance(value, ModuleType) and value.__name__.startswith("heldout."):
        module = ModuleType(value.__name__)
        vars(module).update(vars(value))
        _put_twins(vars(module), names)
        return module
    return value.twin() if isinstance(value, Kernel) else value


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    """numba looks up the error of a failed check by this name as it compiles, and has no option for it."""
    vars(cgutils)["IndexError"] = DamagedStateError
    try:
        yield
    finally:
        vars(cgutils).pop("IndexError", None)

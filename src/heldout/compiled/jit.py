"""`kernel`: the one way that heldout compiles a function."""

import functools
from collections.abc import Callable
from typing import Any

import numba

from heldout.compiled.digest import digest, full_name
from heldout.compiled.support import working_parts

_PARTS = working_parts()
COMPILED = "state" in _PARTS
NATIVE_CALLS = "calls" in _PARTS

if COMPILED:
    import heldout.compiled.state_lowering  # noqa: F401
    from heldout.compiled.bounds import Kernel
if NATIVE_CALLS:
    from heldout.compiled.callees import LinkedKernel
if "cache" in _PARTS:
    from heldout.compiled.cache import KernelCache


def kernel(function: Callable[..., Any] | None = None, *, inline: bool = False, nogil: bool = True) -> Any:
    """Compile a function with numba on its first call, and cache the machine code on disk.

    There is no fast-math, so a result does not depend on the caller. Indices are checked only in a model
    that was loaded from a file: test with ``NUMBA_BOUNDSCHECK=1``. A kernel may call other kernels, and be a closure
    over them.

    Args:
        function: Code in numba's nopython subset. It may take a `State`.
        inline: Whether to merge it into its callers' machine code.
        nogil: Whether a call from Python lets other threads run.

    Returns:
        The compiled function or, without `function`, a decorator.

    Examples:
        >>> from heldout.detectors import State, kernel
        >>> @kernel
        ... def add(state, value):
        ...     state.total += value
        >>> state = State(total=1.0)
        >>> add(state, 2.0)
        >>> state.total
        3.0
    """
    if function is None:
        return functools.partial(kernel, inline=inline, nogil=nogil)
    if not COMPILED:
        return function
    options: dict[str, Any] = {"nogil": nogil, "forceinline": inline, "error_model": "numpy"}
    if NATIVE_CALLS:
        options["no_cfunc_wrapper"] = True  # less to compile, through an option that numba does not document
    if function.__closure__:  # each closure needs symbols of its own, whichever process compiled it
        parts = [getattr(cell.cell_contents, "py_func", cell.cell_contents) for cell in function.__closure__]
        function.__qualname__ += "_" + digest([full_name(part) for part in parts])
    return _compile(function, options)


def _compile(function: Any, options: dict[str, Any]) -> Any:
    dispatcher = numba.njit(**options)(function)
    own = str(function.__globals__.get("__package__")).startswith("heldout.")  # a user's may use all of numba
    dispatcher.__class__ = LinkedKernel if NATIVE_CALLS and own else Kernel
    dispatcher.rebuild = functools.partial(_compile, options=options | {"boundscheck": True})
    if "cache" in _PARTS:
        dispatcher._cache = KernelCache(function, options)
    return dispatcher

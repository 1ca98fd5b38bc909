"""A program that uses each enabled part of this package, and exits with an error if a result is wrong."""

import contextlib
import sys
from typing import Any

import numpy as np

from heldout.compiled import native
from heldout.compiled.clock import now_ns
from heldout.compiled.jit import NATIVE_CALLS, kernel
from heldout.compiled.state import State, distrust


@kernel(nogil=False)
def _add(state: State, value: float) -> float:
    if value < 0:
        raise ValueError("negative")
    state.calls += 1
    state.timed = now_ns() > 0
    state.inner.table[1, 2] += value
    return state.inner.table[1, 2] + len(state.inner.table)


@kernel(inline=True, nogil=False)
def _handle(method: State, item: int) -> int:
    if native.type_of(item) != method.float_type:
        return native.DECLINED
    failed, total = native.run_at(method.code, (method.model, native.as_float(item)))
    return 0 if failed else native.new_float(total)


class _Adder(native.NativeOwner):
    def add(self, value: Any) -> Any:
        return self._add(value)

    def _add(self, value: Any) -> Any:
        return "declined"


def _works(from_cache: bool) -> bool:
    state = State(calls=0, timed=False, inner=State(table=np.zeros((2, 3))))
    found = [_add(state, 1.5), state.calls, state.timed, state.inner.table[1, 2]]
    if found != [3.5, 1, True, 1.5] or (from_cache and not _add.stats.cache_hits):
        return False
    with contextlib.suppress(IndexError):
        _add(distrust(State(calls=0, timed=False, inner=State(table=np.zeros((3, 2))))), 1.0)
        return False
    if not NATIVE_CALLS:
        return True
    adder, fields = _Adder(), {"code": native.address_of(_add, state, 0.0), "model": int(state)}
    adder._go_native(_Adder.add, _Adder._add, _handle, {"float_type": float}, fields)
    try:
        adder.add(-1.0)
    except ValueError:
        return [adder.add(1.0), adder.add("text")] == [4.5, "declined"]
    return False


if __name__ == "__main__":
    sys.exit(not _works("--from-cache" in sys.argv))

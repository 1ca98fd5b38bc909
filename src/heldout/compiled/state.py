"""Named numbers and arrays that Python and kernels both reach as attributes.

A kernel receives one pointer to a table of 8-byte slots. A number lives in its slot; an array has slots for
its address and shape, and stays owned by Python. So a call costs the same however many fields there are, and
kernels count no references.
"""

import copy
import functools
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numba import from_dtype, types

# A type's name is part of a cached kernel's, and the machine code depends on how fields are reached.
_LOWERING = hashlib.sha256(Path(__file__).with_name("state_lowering.py").read_bytes()).hexdigest()
_NUMBER_TYPES = {bool: types.boolean, int: types.int64, float: types.float64}


class State:
    """The fields given as keywords: ints, floats, bools, C-ordered arrays and other states.

    Kernels assign to numbers and write into arrays; they never replace an array. A field whose name starts
    with an underscore is scratch space: it is no part of the model, and is zero after saving or pickling.

    Examples:
        >>> import numpy as np
        >>> state = State(count=0, totals=np.zeros(2))
        >>> state.count += 1
        >>> state.totals[:] = 3, 4
        >>> state.count, state.totals.tolist()
        (1, [3.0, 4.0])
    """

    def __init__(self, **fields: Any) -> None:
        fields = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in fields.items()
        }
        layout = _layout(tuple((name, _type_of(name, value)) for name, value in fields.items()), False)
        table = np.zeros(layout.size, np.int64)
        numbers = {}
        for name, value in fields.items():
            slots = table[layout.slots[name] :]
            if isinstance(value, State):
                slots[0] = value.__index__()
            elif isinstance(value, np.ndarray):
                slots[: 1 + value.ndim] = value.ctypes.data, *value.shape
            else:
                numbers[name] = slots.view(type(value))[:1]
                numbers[name][0] = value
        vars(self).update({name: value for name, value in fields.items() if name not in numbers})
        vars(self).update(_numba_type_=layout, _table_=table, _numbers_=numbers, _address_=table.ctypes.data)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_numbers_", ()):
            raise AttributeError(f"The state has no field {name!r}.")
        return self._numbers_[name].item()

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._numbers_:
            raise AttributeError(f"{name!r} is not a number of this state. Write into arrays with [:].")
        self._numbers_[name][0] = value

    def __index__(self) -> int:
        return self._address_

    def __getstate__(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._numba_type_.fields}
        return {name: _blank(value) if name[0] == "_" else value for name, value in values.items()}

    def __copy__(self) -> "State":
        fields = self.__getstate__().items()
        twin = State(**{name: copy.copy(value) for name, value in fields})
        return distrust(twin) if is_untrusted(self) else twin

    def __deepcopy__(self, memo: Any) -> "State":
        return copy.copy(self)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        # Arrays that were sent between processes can arrive read-only or shared with the sender.
        State.__init__(
            self, **{k: np.array(v) if isinstance(v, np.ndarray) else v for k, v in fields.items()}
        )


def buffers(state: State, prefix: str = "") -> dict[str, np.ndarray]:
    """Views of all that a state holds, by dotted name. Copy them to save it; write to them to restore it."""
    found = {prefix + name: view for name, view in state._numbers_.items()}
    for name in state._numba_type_.fields:
        value = vars(state).get(name)
        if value is not None:
            found |= (
                buffers(value, f"{prefix}{name}.") if isinstance(value, State) else {prefix + name: value}
            )
    return found


def distrust(state: State) -> State:
    """Have kernels check their indices from now on, with this state, its copies and any new state that holds it."""
    fields = {name: getattr(state, name) for name in state._numba_type_.fields}
    for value in fields.values():
        if isinstance(value, State):
            distrust(value)
    kinds = tuple((name, _type_of(name, value)) for name, value in fields.items())
    vars(state)["_numba_type_"] = _layout(kinds, True)
    return state


def is_untrusted(state: State) -> bool:
    """Whether kernels check their indices with this state."""
    return state._numba_type_.untrusted


def _blank(value: Any) -> Any:
    if isinstance(value, State):
        return State(**{name: _blank(field) for name, field in value.__getstate__().items()})
    return np.zeros_like(value) if isinstance(value, np.ndarray) else type(value)()


@functools.cache
def _layout(fields: tuple[tuple[str, types.Type], ...], untrusted: bool) -> "StateType":
    return StateType(fields, untrusted)


@functools.cache
def _array_type(dtype: np.dtype, ndim: int) -> types.Type:
    return types.Array(from_dtype(dtype), ndim, "C")


def _type_of(name: str, value: Any) -> types.Type:
    if isinstance(value, State):
        return value._numba_type_
    if isinstance(value, np.ndarray) and value.flags.c_contiguous and value.flags.writeable:
        return _array_type(value.dtype, value.ndim)
    if type(value) in _NUMBER_TYPES:
        return _NUMBER_TYPES[type(value)]
    raise TypeError(f"The field {name!r} must be a number, a writable C-ordered array or a State.")


class StateType(types.Type):
    """What the compiler knows of a state: each field's type and first slot, and whether to check indices."""

    def __init__(self, fields: tuple[tuple[str, types.Type], ...], untrusted: bool) -> None:
        self.fields = dict(fields)
        self.untrusted = untrusted or any(getattr(kind, "untrusted", False) for _, kind in fields)
        self.slots = {}
        self.size = 0
        for name, kind in fields:
            self.slots[name] = self.size
            self.size += 1 + getattr(kind, "ndim", 0)
        description = repr([_LOWERING, *((name, str(kind), self.slots[name]) for name, kind in fields)])
        name = f"State_{hashlib.sha256(description.encode()).hexdigest()[:16]}"
        super().__init__(name + "_untrusted" * self.untrusted)

"""From an event's dictionary to the floats that kernels read, and what is wrong with it if that fails."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heldout.base.errors import InputError
from heldout.base.text import text_code

Event = Mapping[Any, Any]
Names = tuple[Any, ...]


def keys_of(event: Event) -> Collection[Any]:
    """The event's feature names, in its own order."""
    if not hasattr(event, "keys"):
        raise InputError(f"An event must map feature names to values, not be a {type(event).__name__}.")
    return event.keys()


def names_of(event: Event) -> Names:
    """The event's feature names, in an order that does not depend on its own."""
    return tuple(sorted(keys_of(event), key=str))


def as_table(X: ArrayLike, names: Sequence[Any] | None) -> tuple[np.ndarray, Names]:
    """`X` as a float matrix with one row an event, and its column names. A vector is one feature."""
    try:
        values = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of numbers: {error}.") from error
    values = values.reshape(-1, 1) if values.ndim == 1 else values
    if values.ndim != 2 or not values.shape[1]:
        raise InputError(
            f"X must have a row for each event and a column for each feature, not shape {values.shape}."
        )
    if names is None:
        names = getattr(X, "columns", None)
    names = tuple(f"x{column}" for column in range(values.shape[1])) if names is None else tuple(names)
    if not len(names) == len(set(names)) == values.shape[1]:
        raise InputError(
            f"X has {values.shape[1]} columns, so it needs as many distinct names, not {names!r:.200}."
        )
    return values, names


def check_same_names(expected: Collection[Any], found: Collection[Any]) -> None:
    """Refuse an event whose features are not the ones learned so far."""
    for fault, names in (("is missing", set(expected) - set(found)), ("is new", set(found) - set(expected))):
        if names:
            raise InputError(
                f"Feature {min(names, key=str)!r} {fault}: every event must have the features of the first."
            )


def check_present(wanted: Collection[Any], names: Collection[Any]) -> None:
    """Refuse an event that lacks a feature which a parameter names."""
    present = set(names)
    for name in wanted:
        if name not in present:
            listed = ", ".join(map(repr, list(names)[:20])) or "none"
            raise InputError(f"Feature {name!r} is missing. The event has: {listed}.")


def as_number(name: Any, value: Any, limit: float = math.inf) -> float:
    """`value` as a finite float of at most `limit` in size."""
    try:
        if not hasattr(value, "__float__") or isinstance(value, str | bytes):
            raise TypeError
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"Feature {name!r} must be a number, not {value!r:.60}.") from None
    if not math.isfinite(number):
        raise InputError(f"Feature {name!r} must be finite, not {number}.")
    if abs(number) > limit:
        raise InputError(f"Feature {name!r} is {number:g}; this model takes values up to {limit:g} in size.")
    return number


def bad_score(score: object) -> InputError:
    """The error for a model's score that is not a finite number."""
    return InputError(f"The model's score must be a finite number, not {score!r:.60}.")


def as_code(name: Any, value: Any) -> float:
    """An identifier as a float: a number stands for itself, and text becomes a stable 52-bit hash."""
    if isinstance(value, str):
        return text_code(value)
    if isinstance(value, int | np.integer) and abs(int(value)) > 2**53:  # a float would merge neighbours
        return text_code(str(value))
    return as_number(name, value) + 0.0  # one code for 0.0 and -0.0

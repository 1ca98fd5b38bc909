"""Columns of cells as Arrow arrays, whatever they were read from."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"]
TELLING_LENGTH = 40
THOUSANDS_OR_DECIMAL = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def from_values(values: Sequence[Any]) -> pa.Array:
    """Python values as a column: typed if they share a type, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            return simplified(pa.array(values))
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array(map(as_text, values), pa.string())


def as_text(value: Any) -> str | None:
    """One typed cell as it would stand in a CSV file."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if not isinstance(value, float):
        return str(value)
    if value != value:
        return None
    text = str(value).removesuffix(".0")
    return f"{text}0" if re.match(THOUSANDS_OR_DECIMAL, text) else text  # a real 1.234 is never 1234


def simplified(column: pa.Array) -> pa.Array:
    """The column as text (perhaps dictionary-encoded), numbers, booleans or times."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        if is_text(values := simplified(column.dictionary)) and not values.null_count:
            return pa.DictionaryArray.from_arrays(column.indices.cast(pa.int32()), values)
        return values.take(column.indices)
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    if is_typed_number(column) or is_typed_time(column) or is_text(column):
        return column
    if pa.types.is_null(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return column.cast(pa.string())
    return pa.array(map(as_text, column.to_pylist()), pa.string())


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_dictionary(column.type)


def is_typed_number(column: pa.Array) -> bool:
    return any(test(column.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean))


def is_typed_time(column: pa.Array) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def trimmed(column: pa.Array) -> pa.Array:
    """Any column as text without surrounding space; a missing cell is empty."""
    text = stripped(column)
    return text.fill_null("") if text.null_count else text


def stripped(column: pa.Array) -> pa.Array:
    """As `trimmed`, but a null stays null."""
    text = column.cast(pa.string())
    if (data := _bytes(text)).min(initial=127) > ord(" "):  # bytes beyond ASCII are negative
        return text
    offsets = np.frombuffer(text.buffers()[1], np.int32, text.offset + len(text) + 1)[text.offset :]
    edges = (data.take(offsets - (offsets[0] + back), mode="clip").min() for back in (0, 1))
    return pc.utf8_trim_whitespace(text) if min(edges) <= ord(" ") else text


def blank(column: pa.Array) -> np.ndarray:
    """Which cells are empty or only space."""
    if not is_text(column):
        return mask(column.is_null(nan_is_null=True))
    if pa.types.is_dictionary(column.type) and not column.null_count:
        empty = blank(column.dictionary)
        return empty[column.indices.to_numpy()] if empty.any() else np.zeros(len(column), bool)
    return pc.binary_length(trimmed(column)).to_numpy() == 0


def beginnings(column: pa.Array) -> pa.Array:
    """Text cut to a length that still tells a number or a time, so that tests on it cost little."""
    return pc.utf8_slice_codeunits(trimmed(column), 0, TELLING_LENGTH) if is_text(column) else column


def missing(column: pa.Array) -> np.ndarray:
    """Which cells are empty, or spell a missing number such as ``NA``."""
    if not is_text(column):
        return blank(column)
    return mask(pc.is_in(pc.ascii_lower(trimmed(column)), pa.array(MISSING)))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(text, pattern))


def mask(flags: pa.Array) -> np.ndarray:
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def holds(text: pa.Array, character: str) -> bool:
    """Whether any cell may hold an ASCII character. It scans raw bytes, far faster than a search by cell."""
    data = _bytes(text.dictionary if pa.types.is_dictionary(text.type) else text)
    return bool((data == ord(character)).any())


def highest_byte(text: pa.Array) -> int:
    return int(_bytes(text).view(np.uint8).max(initial=0))


def without_unused(column: pa.DictionaryArray) -> pa.DictionaryArray:
    """The same cells, with only the distinct values that they use."""
    used = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary))


def only_digits(text: pa.Array) -> bool:
    data = _bytes(text)
    return bool(data.size and data[0] <= ord("9") and data.min() >= ord("0") and data.max() <= ord("9"))


def _bytes(text: pa.Array) -> np.ndarray:
    if not len(text):
        return np.empty(0, np.int8)
    _, offsets, data = text.buffers()
    start, stop = np.frombuffer(offsets, np.int32, text.offset + len(text) + 1)[[text.offset, -1]]
    return np.frombuffer(data or b"", np.int8)[start:stop]

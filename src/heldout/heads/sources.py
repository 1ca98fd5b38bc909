"""Cells as strings and numbers, read alike from a frame and from dicts."""

import contextlib
import datetime
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.base.errors import InputError

Name = Any  # of a column: pandas allows numbers too
Strings = tuple[np.ndarray, list[str]]  # a code for each row, and the string of each code
NO_NUMBER = frozenset(["", "-", "?", "na", "n/a", "nan", "none", "null"])
_PLAIN_NUMBERS = frozenset([bool, int, float, np.float64, np.int64, type(None)])


def as_string(value: Any) -> str:
    """One spelling for a cell however it was stored: 3 and 3.0 agree, and a missing value is empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def each_once(texts: list[str]) -> Strings:
    return np.arange(len(texts)), texts


def combinations(columns: Sequence[Strings]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """A code for each row, and the tuples of strings that the codes stand for."""
    codes = rows = np.arange(len(columns[0][0]))
    if all(len(texts) < len(rows) for _, texts in columns):  # else all rows differ, as in one decision
        codes = columns[0][0]
        for more_codes, more in columns[1:]:
            codes = pd.factorize(codes * len(more) + more_codes)[0]
        rows = np.zeros(codes.max() + 1, int)
        rows[codes] = np.arange(len(codes))
    cells = [map(texts.__getitem__, own[rows].tolist()) for own, texts in columns]
    return codes, list(zip(*cells, strict=True))


def joined(columns: Sequence[Strings]) -> Strings:
    """Each row's strings as one."""
    codes, kinds = combinations(columns)
    return codes, [" ".join(kind) for kind in kinds]


def _as_number(value: Any, name: str) -> float:
    if isinstance(value, datetime.datetime | np.datetime64):  # as pandas counts: in UTC if it has no zone
        return np.nan if pd.isna(value) else pd.Timestamp(value).timestamp()
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value).total_seconds()
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"The numeric feature {name!r} holds a number above 1e308 in size.") from None
    except (TypeError, ValueError):
        if as_string(value).strip().lower() in NO_NUMBER:
            return np.nan
        raise InputError(
            f"The numeric feature {name!r} holds {value!r}, which is not a number. "
            "Make that cell empty, or declare the column as 'cat' or 'text' in a FeatureCard."
        ) from None


class TableSource:
    """The cells of a frame. Each column is converted once."""

    is_live = False

    def __init__(self, df: pd.DataFrame) -> None:
        self._df = df
        self._coded: dict[str, Strings] = {}
        self._numeric: dict[str, np.ndarray] = {}

    def coded(self, name: str) -> Strings:
        """A whole column as strings."""
        if name not in self._coded:
            codes, values = self._factorize(name)
            narrow = codes.astype(np.min_scalar_type(-len(values) - 1))
            self._coded[name] = narrow, [as_string(value) for value in values]
        return self._coded[name]

    def numeric(self, name: str) -> np.ndarray:
        """A whole column as numbers, with NaN for a missing value. A plain numeric one is not copied."""
        if name not in self._numeric:
            column = self._column(name)
            if column.dtype.kind in "biuf" and isinstance(column.dtype, np.dtype):
                self._numeric[name] = column.to_numpy()
            elif column.dtype.kind in "biuf":
                self._numeric[name] = column.to_numpy(float, na_value=np.nan)
            else:
                codes, values = self._factorize(name)
                self._numeric[name] = np.array([_as_number(value, name) for value in values])[codes]
        return self._numeric[name]

    def strings(self, name: str, rows: np.ndarray) -> Strings:
        """The strings of some rows."""
        codes, values = self.coded(name)
        codes, used = pd.factorize(codes[rows])
        return codes, [values[code] for code in used.tolist()]

    def numbers(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """The numbers of some rows, with one row of the result for each name."""
        return np.array([self.numeric(name)[rows] for name in names], float).reshape(len(names), len(rows))

    def changes(self, strings: Iterable[str], numbers: Iterable[str], rows: np.ndarray) -> np.ndarray:
        """For each of `rows` but the first, whether any named column differs from the row before."""
        changed = np.zeros(len(rows) - 1, bool)
        for column in [*(self.coded(name)[0] for name in strings), *map(self.numeric, numbers)]:
            values = column[rows]
            before, after = values[:-1], values[1:]
            changed |= (before != after) & ((before == before) | (after == after))
        return changed

    def _column(self, name: str) -> pd.Series:
        if name not in self._df.columns:
            raise InputError(f"The data lacks the column {name!r}, which the head was fitted with.")
        return self._df[name]

    def _factorize(self, name: str) -> tuple[np.ndarray, list[Any]]:
        column = self._column(name)
        try:
            cells = column.to_numpy() if column.dtype == object else column  # or pandas 2 would convert them
            codes, values = pd.factorize(cells, use_na_sentinel=False)
        except TypeError:  # lists or dicts in the cells
            codes, values = pd.factorize(column.map(as_string))
        return codes, values.tolist()


class RecordSource:
    """The cells of one decision: whole `columns`, over a dict for each candidate, over a dict that they share."""

    is_live = True  # nothing about it is written to disk

    def __init__(
        self,
        context: Mapping[str, Any],
        records: Sequence[Mapping[str, Any]],
        columns: Mapping[str, Any] | None = None,
    ) -> None:
        self._context = context
        self._records = records
        self._columns = {
            name: values if isinstance(values, np.ndarray) else np.fromiter(values, object)
            for name, values in (columns or {}).items()
        }
        for name, values in self._columns.items():
            if values.shape != (len(records),):
                raise InputError(
                    f"Column {name!r} needs one value for each of the {len(records)} candidates."
                )
        self._own = set(self._columns).union(*records)

    def strings(self, name: str, rows: np.ndarray) -> Strings:
        codes: dict[str, int] = {}
        cells = [codes.setdefault(as_string(cell), len(codes)) for cell in self._cells(name, rows)]
        return np.array(cells), list(codes)

    def numbers(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        arrays = [self._columns[name] for name in names if name in self._columns]
        if names and len(arrays) == len(names) and all(array.dtype.kind in "biuf" for array in arrays):
            return np.array(arrays, float).take(rows, axis=1)
        cells = [self._cells(name, rows) for name in names]
        if _PLAIN_NUMBERS.issuperset(map(type, itertools.chain(*cells))):
            with contextlib.suppress(OverflowError):
                return np.array(cells, float).reshape(len(names), len(rows))
        numbers = [[_as_number(cell, name) for cell in row] for name, row in zip(names, cells, strict=True)]
        return np.array(numbers)

    def changes(self, strings: Iterable[str], numbers: Iterable[str], rows: np.ndarray) -> np.ndarray:
        changed = np.zeros(len(rows) - 1, bool)
        for name in self._own.intersection([*strings, *numbers]):
            changed |= np.diff(self.strings(name, rows)[0]) != 0
        return changed

    def _cells(self, name: str, rows: np.ndarray) -> list[Any]:
        if name in self._columns:
            return list(self._columns[name][rows])
        shared = self._context.get(name)
        if name in self._own:
            return [self._records[row].get(name, shared) for row in rows.tolist()]
        if name not in self._context:
            raise InputError(
                f"Neither the context nor a candidate has {name!r}. Pass None for a missing value."
            )
        return [shared] * len(rows)

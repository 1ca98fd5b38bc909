"""Tables written for other programs, spreadsheets included."""

import codecs
import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from heldout.base.errors import unknown
from heldout.base.storage import atomic_write

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".parquet")
FORMULA_START = r"^([\t\r]|[\pZ\pC]*[-=+@＝＋－＠])"


def check_suffix(path: str | os.PathLike[str]) -> str:
    """The suffix of `path`, if `write_frame` can write that format."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise unknown("file type to write", suffix, SUFFIXES)
    return suffix


def write_frame(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    """Write the columns of `frame` as CSV, TSV or Parquet, whole or not at all.

    In CSV and TSV, text is quoted, and text that a spreadsheet would run as a formula gets a leading
    apostrophe. Parquet keeps every value as it is.
    """
    suffix = check_suffix(path)
    with atomic_write(path) as file:
        if suffix == ".parquet":
            frame.to_parquet(file, index=False)
            return
        columns = [_for_a_spreadsheet(pa.array(column)) for _, column in frame.items()]
        names = _for_a_spreadsheet(pa.array(map(str, frame.columns))).to_pylist()
        file.write(codecs.BOM_UTF8)  # without the mark, Excel garbles other scripts
        options = pa.csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
        pa.csv.write_csv(pa.table(columns, names=names), file, options)


def _for_a_spreadsheet(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _for_a_spreadsheet(column.dictionary).take(column.indices)
    if column.type in (pa.string(), pa.large_string()):
        return pc.replace_substring_regex(column, FORMULA_START, r"'\1")
    if pa.types.is_timestamp(column.type):
        with contextlib.suppress(pa.ArrowInvalid):  # fractions of a second are written only if there are any
            return column.cast(pa.timestamp("s", column.type.tz))
    return column

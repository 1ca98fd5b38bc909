"""The file of a monitor: a line of JSON, then each series' numbers and then its latest rows, with checksums.

The state of many series is too large for JSON, and is written and read one series at a time.
"""

import os
import struct
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from heldout.base.documents import read_document, write_document
from heldout.base.errors import InputError
from heldout.monitor.series import Series

FORMAT = "heldout.monitor"
_FRAME = struct.Struct("<QI")


def claimed(path: str | os.PathLike[str]) -> AbstractContextManager[Any]:
    """The file's lock, which a process holds for as long as it keeps the file up to date."""
    try:
        return filelock.FileLock(_lock_file(path)).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another process is watching with {path}. Stop it, or use another file.") from None


def check_unwatched(path: str | os.PathLike[str]) -> None:
    """Refuse a file that a running ``heldout watch`` would overwrite again."""
    if _lock_file(path).exists():
        with claimed(path):
            pass


def _lock_file(path: str | os.PathLike[str]) -> Path:
    real = Path(path).resolve()
    return real.with_name(f".{real.name}.lock")


def write_state(file: IO[bytes], header: dict[str, Any], series: Iterable[Series]) -> None:
    """Write the `header`, and then what each series has learned."""
    file.write(write_document(FORMAT, header) + b"\n")
    for each in series:
        for data in (each.detector.pack(), np.concatenate(each.alerter.arrays, None, dtype="<f8").tobytes()):
            write_frame(file, data)


def write_frame(file: IO[bytes], data: bytes) -> None:
    """Write bytes that `read_frame` can check."""
    file.write(_FRAME.pack(len(data), zlib.crc32(data)))
    file.write(data)


def read_header(file: IO[bytes], source: object) -> Any:
    """The header that `write_state` wrote."""
    return read_document(FORMAT, file.readline(), source)


def read_series(file: IO[bytes], series: Series) -> None:
    """Give a new `series` what the next one in the file had learned."""
    series.detector.unpack(read_frame(file))
    arrays = series.alerter.arrays
    saved = np.split(np.frombuffer(read_frame(file), "<f8"), np.cumsum([array.size for array in arrays[:-1]]))
    for array, numbers in zip(arrays, saved, strict=True):
        array[...] = numbers.reshape(array.shape)


def read_frame(file: IO[bytes]) -> bytes:
    """The next bytes that `write_frame` wrote."""
    head = file.read(_FRAME.size)
    if len(head) < _FRAME.size:
        raise ValueError("it is cut short.")
    size, checksum = _FRAME.unpack(head)
    data = file.read(min(size, 2**33))
    if len(data) != size or zlib.crc32(data) != checksum:
        raise ValueError("it is cut short, or a checksum does not match its content.")
    return data

"""The files and environment variables that a model reads while it runs, so that a checkpoint can notice an edit.

Python's audit events tell of files. No event tells of a variable being read, so `os.environ` is given a subclass
for the time of a job.
"""

import functools
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from heldout.base.sources import is_library_file, is_own

T = TypeVar("T")
# What one job read, as [kind, name, its name from the current folder, digest], and wrote, as [kind, name, digest].
Reads = dict[str, list[list[str]]]

FILE, FOLDER, VARIABLE = "file", "folder", "environment variable"
# These differ between shells, workers and attempts at one run.
SESSION_VARIABLES = re.compile(
    r"_|(OLD)?PWD|SHLVL|(SSH|TERM|TMUX|XDG|SLURM|PYTEST|KMP)(_.*)?|.*_(NUM|MAXIMUM)_THREADS"
)
_CREDENTIALS = re.compile(r"(?i)(.*_)?((API|ACCESS|SECRET|PRIVATE)_?KEY(_ID)?|TOKEN|SECRET|PASSWORD)")
_HOUSEKEEPING = ("heldout.compiled", "heldout.heads.embeddings", "importlib.metadata", "linecache", "numba.")
_GO_BETWEENS = {"os", "collections", "string", "posixpath", "ntpath", "glob", "pathlib"}
_IMPORTING = ("_find_and_load", "_fill_cache")
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_EVENTS = {"open", "sqlite3.connect", "os.listdir", "os.scandir", "os.rename", "os.putenv"}
_ABSENT, _LARGE_BYTES = "", 2**20

_lock, _inside_hook = threading.Lock(), threading.local()
_recorders: list["_Recorder"] = []
_Environ = type(os.environ)


def recorded(named: Iterable[str], work: Callable[[], T]) -> tuple[T, Reads]:
    """What `work` returns, and what the user's code read during it. It may also have read the `named` files."""
    recorder = _Recorder(named)
    with _lock:
        _add_hook()
        _recorders.append(recorder)
        os.environ.__class__ = _WatchedEnviron
    try:
        outcome = work()
    finally:
        with _lock:
            _recorders.remove(recorder)
            if not _recorders:
                os.environ.__class__ = _Environ
    return outcome, recorder.finish()


def changed_reads(jobs: Sequence[Reads]) -> list[str]:
    """In words, what is no longer as these jobs read it. What they wrote themselves, such as a cache, is no input."""
    written = {tuple(entry) for job in jobs for entry in job["written"]}
    changed = set()
    for kind, name, relative, digest in {tuple(entry) for job in jobs for entry in job["read"]}:
        # In a copy of the project, the model reads the copy's file.
        found = {_digest(kind, place) for place in (name, relative) if place} - {_ABSENT} or {_ABSENT}
        if found != {digest} and written.isdisjoint((kind, name, own) for own in (_ABSENT, *found)):
            changed.add(f"the {kind} {relative or name}")
    return sorted(changed)


class _Recorder:
    def __init__(self, named: Iterable[str]) -> None:
        self.thread, self.is_own = threading.get_ident(), functools.cache(is_own)
        self._read: dict[tuple[str, str], list[str]] = {}
        self._written: set[tuple[str, str, str]] = set()
        self._opened: set[str] = set()
        for path in named:
            self.note_path(FILE, path, perhaps=True)

    def note_path(self, kind: str, given: str, writes: bool = False, perhaps: bool = False) -> None:
        path = os.path.abspath(given)  # noqa: PTH100 (a link may come to point elsewhere)
        if writes:
            self._written |= {(FILE, path, _ABSENT), (FOLDER, str(Path(path).parent), _ABSENT)}
            return
        self._opened.update(() if perhaps else [path])
        if (kind, path) not in self._read and not (path.startswith(_SYSTEM_FOLDERS) or is_library_file(path)):
            is_near = not Path(given).is_absolute() or Path(path).is_relative_to(Path.cwd())
            self._read[kind, path] = [os.path.relpath(path) if is_near else "", _digest(kind, path)]

    def note_variable(self, name: str, value: str | None = None) -> None:
        if value is not None:
            self._written.add((VARIABLE, name, _text_digest(value)))
        elif not (SESSION_VARIABLES.fullmatch(name) or _CREDENTIALS.fullmatch(name)):
            self._read.setdefault((VARIABLE, name), ["", _digest(VARIABLE, name)])

    def finish(self) -> Reads:
        """Compiled code writes unseen, but a file that has vanished, or changed without being opened, shows it."""
        for (kind, name), (_, digest) in self._read.items():
            now = digest if kind == VARIABLE else _digest(kind, name)
            if now != digest and (now == _ABSENT or name not in self._opened):
                self._written.add((kind, name, _ABSENT))
        own = {entry[:2] for entry in self._written if entry[0] != VARIABLE}
        read = [[*key, *found] for key, found in sorted(self._read.items()) if key not in own]
        return {"read": read, "written": sorted(map(list, self._written))}


class _WatchedEnviron(_Environ):  # type: ignore[valid-type,misc]
    def __getitem__(self, name: str) -> str:
        # Libraries ask about the machine and the terminal, so only the user's own questions count.
        for recorder in _listeners(sys._getframe(1), direct=True) if isinstance(name, str) else ():
            recorder.note_variable(name)
        return _Environ.__getitem__(self, name)


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_on_event)  # it cannot be removed


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _recorders:
        return
    target = arguments[event == "os.rename"]
    is_listing = event in ("os.listdir", "os.scandir")
    if not isinstance(target := "." if target is None else target, str | bytes | os.PathLike):
        return
    name = os.fsdecode(target)
    for recorder in _listeners(sys._getframe(1), direct=is_listing):
        if event == "os.putenv":
            recorder.note_variable(name, os.fsdecode(arguments[1]))
        else:
            writes = event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
            recorder.note_path(FOLDER if is_listing else FILE, name, bool(writes), event == "sqlite3.connect")


def _listeners(frame: FrameType | None, direct: bool) -> Iterator[_Recorder]:
    """The jobs for which this call is the model's doing. A thread that runs no job may be one that a model started."""
    if getattr(_inside_hook, "is_set", False):
        return
    found = [each for each in _recorders if each.thread == threading.get_ident()]
    if not found and threading.current_thread() is not threading.main_thread():
        found = list(_recorders)
    _inside_hook.is_set = True
    try:
        while found and frame is not None and frame.f_code is not recorded.__code__:
            module = str(frame.f_globals.get("__name__"))
            if module == "__main__" or found[0].is_own(module):
                yield from found
                return
            if (
                (direct and module.partition(".")[0] not in _GO_BETWEENS)
                or module.startswith(_HOUSEKEEPING)
                or frame.f_code.co_name in _IMPORTING
            ):
                return
            frame = frame.f_back
    finally:
        _inside_hook.is_set = False


def _digest(kind: str, name: str) -> str:
    if kind == VARIABLE:
        try:
            return _text_digest(_Environ.__getitem__(os.environ, name))
        except KeyError:
            return _ABSENT
    path = Path(name)
    try:
        if kind == FOLDER:
            names = (own.name for own in path.iterdir() if not own.name.startswith((".", "__pycache__")))
            return _text_digest("/".join(sorted(names)))
        if not path.is_file():  # reading a pipe would take the model's data away
            return _ABSENT
        found = path.stat()
        digest = _file_digest if found.st_size > _LARGE_BYTES else _file_digest.__wrapped__
        return digest(path, found.st_ino, found.st_size, found.st_ctime_ns)
    except (OSError, ValueError):
        return _ABSENT


@functools.lru_cache(1024)
def _file_digest(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _text_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]

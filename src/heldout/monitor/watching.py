"""Feeding a saved monitor from a file or a pipe, so that no alert is lost however the process ends.

Alerts are handed over before the state that follows them is saved. After a kill, a file is read again from the
saved place: the alerts since then are repeated, and none is missed.
"""

import contextlib
import dataclasses
import hashlib
import os
import select
import stat
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from heldout.base.errors import InputError
from heldout.base.storage import atomic_write
from heldout.files.streams.clocks import ORDERLY
from heldout.files.streams.converter import Readings
from heldout.monitor import repeats
from heldout.monitor.monitor import Monitor
from heldout.monitor.series import Alert
from heldout.monitor.state import claimed

READ_BYTES = 2**20
POLL_SECONDS = 0.25  # how soon an idle pipe notices a stop
MIN_SAVE_SECONDS = 5.0
SAVING_SHARE = 0.02  # of the time, so a large state is saved less often
ALL_BAD_ROWS = 10  # so many, and not one good one, are the wrong input
BOOKMARK_BYTES = 4096

Report = Callable[[list[Alert], list[str]], None]


def watch(state: Path, descriptor: int, name: str, report: Report, stop: threading.Event) -> None:
    """Pass an input's alerts and problems to `report` until it ends or `stop` is set, and keep `state` up to date."""
    if not state.exists():
        raise InputError(
            f"There is no monitor {state}. Make one with: heldout stream FILE --budget N --save {state}"
        )
    with claimed(state), ThreadPoolExecutor(1) as background:
        _Watch(state, descriptor, name, report, background).run(stop)


def _runs_back(events: Readings) -> bool:
    """Whether nearly all steps in time, within each series, go back. A few late rows do not count."""
    order = np.argsort(events.series, kind="stable")
    steps = np.diff(events.ticks[order])[np.diff(events.series[order]) == 0]
    return bool(np.count_nonzero(steps < 0) >= max(ALL_BAD_ROWS, ORDERLY * np.count_nonzero(steps)))


class _Watch:
    def __init__(
        self, state: Path, descriptor: int, name: str, report: Report, background: ThreadPoolExecutor
    ) -> None:
        self.monitor = Monitor.load(state)
        if self.monitor.reader is None:
            raise InputError(
                f"The monitor {state} does not know its columns. Call learn(stream) before you save it."
            )
        self.reader = self.monitor.reader
        self.state, self.descriptor, self.name, self.report = state, descriptor, name, report
        self.is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        if self.is_file and self.monitor.bookmark == self._bookmark():
            os.lseek(descriptor, self.reader.offset, os.SEEK_SET)
        else:
            self.reader.start(name)
            self.monitor.begin()
            if self.is_file:
                os.lseek(descriptor, 0, os.SEEK_SET)
        self.background = background
        self.saving: Future[Any] = background.submit(bool)
        self.save_at, self.unsaved = time.monotonic() + MIN_SAVE_SECONDS, False
        self.n_events = self.n_bad_rows = self.n_told = 0
        self.monitor.prime()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set() and (data := self._read()) is not None:
            if data:
                self._feed(data)
            if self.unsaved and time.monotonic() >= self.save_at:
                self._save()
                self._tell_repeats()
        ended = not stop.is_set()
        if ended and not self.is_file:
            self._feed(b"\n")
        if not self.n_events + self.monitor.n_repeats and self.n_bad_rows >= ALL_BAD_ROWS:
            raise InputError(
                f"{self.name}: no row could be read. They must be written like those of the export."
            )
        if self.unsaved:
            self._save()
        self.saving.result()
        if ended:  # the rest of a last line or event may yet be written, so this part is not saved
            self._feed(b"", final=True)
        self._tell_repeats()

    def _read(self) -> bytes | None:
        """What has arrived, perhaps nothing; None at the end."""
        if (
            not self.is_file
            and os.name == "posix"
            and not select.select([self.descriptor], [], [], POLL_SECONDS)[0]
        ):
            return b""
        return os.read(self.descriptor, READ_BYTES) or None

    def _feed(self, data: bytes, final: bool = False) -> None:
        arrivals = self.reader.feed(data, final, self._screen)
        alerts, problems = self.monitor.take(arrivals)
        announced = self.monitor.announced
        keys = [dataclasses.replace(alert, position=0).to_json() for alert in alerts if announced or final]
        fresh = (
            [alert for alert, key in zip(alerts, keys, strict=True) if key not in announced]
            if keys
            else alerts
        )
        self.report(fresh, problems)
        self.monitor.announced = [key for key in announced if key not in keys]
        if final and fresh:  # the next run reads those rows again
            saved = Monitor.load(self.state)
            saved.announced = keys
            with atomic_write(self.state) as file:
                saved.write(file)
        self.n_events += len(arrivals.values)
        self.n_bad_rows += len(arrivals.problems)
        self.unsaved = True

    def _screen(self, events: Readings) -> np.ndarray:
        if not self.n_events and _runs_back(events):
            raise InputError(
                f"{self.name} is newest first. Sort it by time, so that the oldest row comes first."
            )
        return self.monitor.screen(events)

    def _tell_repeats(self) -> None:
        self.report([], repeats.in_words(self.monitor.n_repeats - self.n_told))
        self.n_told = self.monitor.n_repeats

    def _save(self) -> None:
        """The stream waits while the state is written, but not while the disk catches up."""
        began = time.monotonic()
        self.saving.result()
        self.monitor.bookmark = self._bookmark() if self.is_file else ""
        with contextlib.ExitStack() as stack:
            self.monitor.write(stack.enter_context(atomic_write(self.state)))
            self.saving = self.background.submit(stack.pop_all().close)
        now = time.monotonic()
        self.save_at, self.unsaved = now + max(MIN_SAVE_SECONDS, (now - began) / SAVING_SHARE), False

    def _bookmark(self) -> str:
        """A digest of the first and the last bytes that are dealt with: a file that has them is the same one."""
        offset, place = self.reader.offset, os.lseek(self.descriptor, 0, os.SEEK_CUR)
        size, digest = min(offset, BOOKMARK_BYTES), hashlib.sha256()
        for start in (0, offset - size):
            os.lseek(self.descriptor, start, os.SEEK_SET)
            digest.update(os.read(self.descriptor, size))
        os.lseek(self.descriptor, place, os.SEEK_SET)
        return digest.hexdigest()

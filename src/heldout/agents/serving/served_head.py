"""The head that a server answers with, replaced whenever its file changes."""

import gc
import hashlib
import logging
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from heldout.agents.onboarding.head import LiveRedact, OnboardedHead, read_head
from heldout.agents.onboarding.tool_names import check_aliases
from heldout.agents.serving.selection import Selector

_log = logging.getLogger("heldout")


class Version:
    """One loaded file. A request keeps the one that it began with."""

    def __init__(self, head: OnboardedHead, digest: str) -> None:
        self.head, self.digest = head, digest

    @cached_property
    def selector(self) -> Selector:
        """It raises for a head that does not choose tools."""
        return Selector(self.head)


class ServedHead:
    """`aliases` apply to every request."""

    def __init__(
        self, path: Path, aliases: Mapping[str, str], trust_extractor: bool, redact: LiveRedact = None
    ) -> None:
        self.path, self.aliases, self._trust = path, dict(aliases), trust_extractor
        self._redact = redact
        self._stamp = self._read_stamp()
        self.current = self._load()

    def refresh(self, done: Callable[[str], None], forced: bool = False) -> None:
        """Load the file again if it changed, and tell `done` the outcome. A bad file leaves the old head in place."""
        stamp = self._read_stamp()
        if stamp == self._stamp and not forced:
            return
        self._stamp = stamp
        try:
            self.current = self._load()
        except Exception as error:
            _log.warning("Still serving the head %s. %s", self.current.digest, error)
            done("failed")
        else:
            _log.warning("Now serving the head %s.", self.current.digest)
            gc.collect()  # the old head holds cycles, and a quiet server would keep it for long
            done("loaded")

    def _load(self) -> Version:
        data = self.path.read_bytes()
        head = read_head(data, self.path, self._trust, None, self._redact)
        head.check_redact()
        check_aliases(self.aliases, head.predictor.known.by_name)
        return Version(head, hashlib.sha256(data).hexdigest()[:12])

    def _read_stamp(self) -> tuple[int, ...]:
        try:
            found = self.path.stat()
        except OSError:
            return ()
        return found.st_ino, found.st_mtime_ns, found.st_size

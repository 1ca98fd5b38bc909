"""A folder of finished pieces of work, from which a killed run resumes."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from heldout.base import codec, registry
from heldout.base.documents import blaming, read_document, write_document
from heldout.base.errors import InputError
from heldout.base.identity import Identity
from heldout.base.reads import Reads, changed_reads
from heldout.base.storage import atomic_write

FORMAT = "heldout.checkpoint"
SUFFIX = ".checkpoint.json"


class OtherRunError(InputError):
    """A checkpoint's folder belongs to a run with other data, settings or code."""


class Checkpoint:
    """Plain values stored by name for one run.

    `identity` maps each thing that defines the run ("data", "model", ...) to a plain value or an `Identity`.
    The first run claims the folder, and any other is refused.

    Attributes:
        revisions: Those of the built-in algorithms in its models.
        files: Those that its models name.
    """

    def __init__(self, folder: str | os.PathLike[str], identity: Mapping[str, Any]) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.revisions: dict[str, int] = {}
        self.files: list[str] = []
        digests = {}
        for part, value in identity.items():
            digests[part] = value.digest if isinstance(value, Identity) else codec.fingerprint(value)
            if isinstance(value, Identity):
                digests |= {f"the code of {module}": digest for module, digest in value.sources.items()}
                digests |= {f"the variable {name}": digest for name, digest in value.variables.items()}
                self.revisions |= value.revisions
                self.files += value.files
        if self.get("identity") != digests:
            import filelock

            with filelock.FileLock(self.folder / ".lock"):
                self._claim(identity, digests)

    def get(self, name: str) -> Any:
        """The value stored under `name`, or None."""
        path = self.path(name)
        if not path.exists():
            return None
        try:
            value = read_document(FORMAT, path.read_bytes(), path)
            with blaming(path):
                return codec.decode(value)
        except InputError as error:
            advice = (
                "Choose an empty folder."
                if name == "identity"
                else "If you delete it, that piece is repeated."
            )
            raise InputError(f"{error} {advice}") from error

    def put(self, name: str, value: Any) -> None:
        """Store `value` under `name`, whole or not at all."""
        with atomic_write(self.path(name)) as file:
            file.write(write_document(FORMAT, codec.encode(value)))

    def path(self, name: str) -> Path:
        """The file of a piece."""
        return self.folder / f"{name}{SUFFIX}"

    def keep_together(
        self,
        group: str,
        names: Sequence[str],
        revisions: Mapping[str, int],
        finished: Callable[[str], bool] | None = None,
    ) -> None:
        """See that the pieces of a `group` all come from the same `revisions` of the built-in algorithms.

        Work that others finished is used as it is. If they left a piece undone, all are done again, since a mix
        would describe neither. By default, a piece is `finished` once it is stored.
        """
        stored = self.get(f"revisions-{group}")
        if stored == revisions:
            return
        if stored is not None and all(map(finished or (lambda name: self.path(name).exists()), names)):
            warnings.warn(
                f"The checkpoint in {self.folder} was finished by another release, whose built-in model differs. "
                "These are its scores; choose an empty folder to measure today's model.",
                stacklevel=2,
            )
            return
        self.set_aside(names)
        self.put(f"revisions-{group}", revisions)

    def put_reads(self, reads: Reads) -> None:
        """Store what a job read, before its outcome. Each is named after its content, so workers need no lock."""
        if any(reads.values()):
            self.put(f"reads-{codec.fingerprint(reads)[:16]}", reads)

    def check_reads(self, changed: Callable[[list[Reads]], list[str]] = changed_reads) -> None:
        """Refuse to go on if a file or variable that the models read is `changed`."""
        jobs = [self.get(name) for name in self.names() if name.startswith("reads-")]
        if jobs and (found := changed(jobs)):
            raise self._other_run(found)

    def set_aside(self, names: Iterable[str]) -> None:
        """Move pieces that must not be used to the subfolder ``superseded``."""
        for path in filter(Path.exists, map(self.path, names)):
            (self.folder / "superseded").mkdir(exist_ok=True)
            path.replace(self.folder / "superseded" / path.name)

    def names(self) -> list[str]:
        """Those of all that is stored."""
        return sorted(path.name.removesuffix(SUFFIX) for path in self.folder.glob(f"*{SUFFIX}"))

    def _claim(self, identity: Mapping[str, Any], digests: dict[str, str]) -> None:
        stored = self.get("identity")
        if stored is None:
            if self.names() and any(isinstance(value, Identity) for value in identity.values()):
                raise OtherRunError(
                    f"{self.folder} holds the work of an unknown run. Choose an empty folder."
                )
        else:
            if not isinstance(stored, dict):
                raise InputError(f"{self.path('identity')} is damaged. Choose an empty folder.")
            changed = sorted(part for part in {*stored, *digests} if stored.get(part) != digests.get(part))
            if upgrade := changed and registry.formats()[FORMAT].upgrade:
                changed = upgrade(self, identity, changed)
            if changed:
                raise self._other_run(changed)
        self.put("identity", digests)

    def _other_run(self, changed: list[str]) -> OtherRunError:
        return OtherRunError(
            f"The checkpoint in {self.folder} belongs to another run; changed since: "
            f"{', '.join(changed)}. Restore that, or choose an empty folder."
        )

"""A folder of finished pieces of work, from which a killed run resumes."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from heldout.base import codec
from heldout.base.errors import InputError
from heldout.base.storage import atomic_write, dump_sealed, parse_sealed

FORMAT = "heldout.checkpoint"
VERSION = 1


class OtherRunError(InputError):
    """A checkpoint's folder belongs to a run with other data or settings."""


class Checkpoint:
    """Plain values stored by name for one run.

    `identity` maps each thing that defines the run ("data", "model", ...) to a plain value. A folder
    written under another identity is refused.
    """

    def __init__(self, folder: str | os.PathLike[str], identity: dict[str, Any]) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        current = {name: codec.fingerprint(value) for name, value in identity.items()}
        stored = self.get("identity")
        if stored is None:
            self.put("identity", current)
        elif stored != current:
            changed = sorted(name for name in {*stored, *current} if stored.get(name) != current.get(name))
            raise OtherRunError(
                f"The checkpoint in {self.folder} belongs to another run; changed since: "
                f"{', '.join(changed)}. Restore that, or choose an empty folder."
            )

    def get(self, name: str) -> Any:
        """The value stored under `name`, or None."""
        path = self._path(name)
        if not path.exists():
            return None
        try:
            return codec.decode(parse_sealed(path.read_bytes(), FORMAT, VERSION, "value", path))
        except InputError as error:
            raise InputError(f"{error} If you delete it, that piece of the run is repeated.") from error

    def put(self, name: str, value: Any) -> None:
        """Store `value` under `name`, whole or not at all."""
        with atomic_write(self._path(name)) as file:
            file.write(dump_sealed(FORMAT, VERSION, "value", codec.encode(value)))

    def suffix(
        self, names: Sequence[str], revision: int, finished: Callable[[str], bool] | None = None
    ) -> str:
        """What to append to the names of pieces that must all come from one revision of an algorithm.

        Work that an earlier revision finished is used as it is. If it left a piece undone, all are done again
        beside its files, since a mix of the two would describe neither. By default, a piece is `finished` once
        it is stored.
        """
        finished = finished or (lambda name: self._path(name).exists())
        *earlier, current = ["", *(f"-revision-{number}" for number in range(2, revision + 1))]
        return next((own for own in earlier if all(finished(name + own) for name in names)), current)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.checkpoint.json"

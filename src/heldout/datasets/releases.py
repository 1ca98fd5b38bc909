"""Where the files of a public data set come from: a local copy, the cache, or a pinned download."""

import fnmatch
import functools
import gzip
import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from heldout.base.errors import InputError
from heldout.base.progress import progress
from heldout.base.storage import cache_folder

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Release:
    """One commit of a public repository.

    Attributes:
        folder: Its place under ``$HELDOUT_DATA`` and in the cache.
        prefix: The repository's folder that holds the files.
        moved: The repository's path of each file that is not under `prefix`.
        conversion: How to make the files, if they are converted from the repository's and so have no URL.
    """

    folder: str
    repository: str
    commit: str
    licence: str
    credit: str
    prefix: str = ""
    moved: Mapping[str, str] = field(default_factory=dict)
    conversion: str = ""

    def hashes(self, pattern: str = "*") -> dict[str, str]:
        """The SHA-256 of each file whose path within `folder` matches `pattern`."""
        paths = fnmatch.filter(_registry(), f"{self.folder}/{pattern}")
        return {path.removeprefix(f"{self.folder}/"): _registry()[path] for path in paths}

    def url(self, name: str) -> str:
        return f"{HOST}/{self.repository}/{self.commit}/{self.moved.get(name, self.prefix + name)}"


@functools.cache
def _registry() -> dict[str, str]:
    lines = gzip.decompress(Path(__file__).with_name("sha256.txt.gz").read_bytes()).decode().splitlines()
    return {path: sha256 for sha256, path in (line.split(maxsplit=1) for line in lines)}


class Files:
    """Finds the files of one release, and notes how a local copy departs from it."""

    def __init__(self, release: Release, download: bool) -> None:
        self.release = release
        self.download = download
        self.notes: list[str] = []

    def one(self, name: str) -> Path:
        return self.matching(name)[name]

    def local(self, pattern: str) -> dict[str, Path]:
        """The release's files that match `pattern` and are under ``$HELDOUT_DATA``."""
        root = os.environ.get("HELDOUT_DATA")
        if not root:
            return {}
        expected = self.release.hashes(pattern)
        paths = {name: Path(root).expanduser() / self.release.folder / name for name in expected}
        found = {name: path for name, path in paths.items() if path.is_file()}
        changed = [name for name, path in found.items() if _sha256(path) != expected[name]]
        if 0 < len(found) < len(expected):
            self.notes.append(
                f"The local copy of {self.release.folder} is partial: it has {len(found):,} of the "
                f"release's {len(expected):,} files."
            )
        if changed:
            self.notes.append(
                f"The local copy of {self.release.folder} differs from the release in {len(changed):,} of "
                f"{len(found):,} files, such as {changed[0]}."
            )
        return found

    def matching(self, pattern: str) -> dict[str, Path]:
        """The files that match `pattern`, sorted by name. A local copy is never mixed with downloads."""
        return self.local(pattern) or self._cached(pattern)

    def _cached(self, pattern: str) -> dict[str, Path]:
        release, expected = self.release, self.release.hashes(pattern)
        place = f"{release.folder}/{pattern}"
        if release.conversion:
            raise InputError(
                f"{place} cannot be downloaded: it is converted from {release.repository} at commit "
                f"{release.commit[:12]}. {release.conversion} Put the files in a folder called {release.folder}, "
                "and set HELDOUT_DATA to the folder above it."
            )
        paths = {name: cache_folder() / "datasets" / release.folder / name for name in expected}
        absent = [
            name for name, path in paths.items() if not path.is_file() or _sha256(path) != expected[name]
        ]
        if absent and not self.download:
            raise InputError(
                f"There is no intact copy of {place} here. Download it from {release.repository} "
                f"({release.licence}) with download=True, or --download in a command, or set HELDOUT_DATA "
                "to a folder that holds it."
            )
        with progress(f"Downloading {release.folder}", len(absent)) as advance, ThreadPoolExecutor(8) as pool:
            for _ in pool.map(lambda name: _fetch(release.url(name), expected[name], paths[name]), absent):
                advance(1)
        return paths


def _fetch(url: str, sha256: str, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        pooch.retrieve(url, f"sha256:{sha256}", fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:  # pooch reports a wrong hash as a ValueError
        raise InputError(f"Could not download {url}: {error}") from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

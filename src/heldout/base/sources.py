"""Which modules are the user's own, and what their source files hold."""

import ast
import functools
import hashlib
import importlib.machinery
import importlib.util
import itertools
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

_MODULE_NAME = re.compile(r"(?:[^\W\d]\w{0,80}\.)*(?:[^\W\d]\w{0,80})?(?<=.)")
_MAX_PREFIXES = 10  # a learned vocabulary may hold thousands, and each is tried before every name


def is_own(module: str) -> bool:
    """Whether a module is the user's: not heldout, not Python's, and not a library installed from an index."""
    package = module.partition(".")[0]
    if package == "heldout":
        return False
    file = source_file(module)
    if file is None:  # a notebook, a prompt or generated code
        return package == "__main__" or (package not in sys.stdlib_module_names and not _spec(package))
    return not os.path.realpath(file).startswith(_library_folders()) or package in _installed_from_source()


def is_library_file(path: str) -> bool:
    """Whether a file belongs to Python, to heldout or to a library installed from an index."""
    real = Path(os.path.realpath(path))
    if real.is_relative_to(Path(__file__).resolve().parents[1]) or "__pycache__" in real.parts:
        return True
    return str(real).startswith(_library_folders()) and _installed_from_source().isdisjoint(real.parts)


def source_file(module: str) -> Path | None:
    """The Python file of a module, which is not imported to find out."""
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    file = file or getattr(_spec(module), "origin", None)
    return Path(file) if isinstance(file, str) and file.endswith(".py") and Path(file).is_file() else None


def source_digests(modules: Iterable[str]) -> dict[str, str]:
    """A digest of each own module among these and all that they import. Comments and layout do not count.

    The main script is left out: it also holds the call that is being repeated, which may well change.
    """
    digests: dict[str, str] = {}
    waiting, seen = list(modules), {"__main__", "__mp_main__", ""}
    while waiting:
        module = waiting.pop()
        if module not in seen:
            seen.add(module)
            if is_own(module) and (file := source_file(module)):
                package = module if file.name == "__init__.py" else module.rpartition(".")[0]
                digests[module], imported = _parsed(file.read_bytes(), package)
                waiting += [*imported, package]
    return digests


def modules_named(texts: Iterable[str]) -> Iterator[str]:
    """The modules that code with these texts may import by name: alone, or after a prefix such as ``plugins.``."""
    names = {text for text in texts if _MODULE_NAME.fullmatch(text)}
    prefixes = ["", *sorted(name for name in names if name.endswith((".", "_")))[:_MAX_PREFIXES]]
    for prefix, name in itertools.product(prefixes, names):
        if not name.endswith(".") and source_file(prefix + name):
            yield prefix + name


def imported_names(name: str, level: int, members: Iterable[str], package: str) -> Iterator[str]:
    """The modules that an import statement may stand for."""
    try:
        module = importlib.util.resolve_name("." * level + name, package)
    except ImportError:
        return
    yield module
    yield from (f"{module}.{member}" for member in members)


@functools.lru_cache(maxsize=1024)
def _parsed(source: bytes, package: str) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # it fails only if it is imported
        return hashlib.sha256(source).hexdigest(), []
    imported: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += imported_names(node.module or "", node.level, [a.name for a in node.names], package)
    return hashlib.sha256(ast.unparse(tree).encode(errors="surrogatepass")).hexdigest(), imported


def _spec(module: str) -> importlib.machinery.ModuleSpec | None:
    """`importlib.util.find_spec`, which would import the parents."""
    parent = module.rpartition(".")[0]
    try:
        if not parent:
            return importlib.util.find_spec(module)
        folders = getattr(_spec(parent), "submodule_search_locations", None)
        return importlib.machinery.PathFinder.find_spec(module, list(folders)) if folders else None
    except (ImportError, KeyError, ValueError):
        return None


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


@functools.cache
def _installed_from_source() -> set[str]:
    """Packages installed from a folder or a repository, whose code changes without a new version (PEP 610)."""
    packages = set()
    for folder in _library_folders():
        for origin in Path(folder).glob("*.dist-info/direct_url.json"):
            installer, record = origin.with_name("INSTALLER"), origin.with_name("RECORD")
            by_conda = installer.is_file() and b"conda" in installer.read_bytes()
            if record.is_file() and not by_conda and b'"archive_info"' not in origin.read_bytes():
                files = [line.partition(",")[0] for line in record.read_text("utf-8").splitlines()]
                packages |= {file.partition("/")[0].removesuffix(".py") for file in files}
    return packages

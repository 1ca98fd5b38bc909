"""Which of the parts that rest on numba's internals work with the installed numba.

=========  ==========================================  ===========================
Part       What it is                                  Without it
=========  ==========================================  ===========================
``state``  `State`, its index checks, and the clock    Kernels run as plain Python
``calls``  Events without a Python frame; `callees`    Ordinary calls
``cache``  Machine code kept on disk                   Each process compiles
=========  ==========================================  ===========================

With a numba newer than those tested, `self_check` tries each part once, in another process since a failure may be
a crash. The answer is kept in the cache folder. ``$HELDOUT_NUMBA_PARTS``, such as ``state,cache``, overrides it.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numba

from heldout.base.storage import atomic_write, cache_folder
from heldout.compiled.digest import digest

NEWEST_TESTED = (0, 68)
PARTS = ("state", "calls", "cache")
_VARIABLE = "HELDOUT_NUMBA_PARTS"


def working_parts() -> set[str]:
    """The parts to use in this process."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return set()
    if _VARIABLE in os.environ:
        parts = set(os.environ[_VARIABLE].split(","))
    elif numba.version_info.short <= NEWEST_TESTED:
        parts = set(PARTS)
    else:
        parts = _checked_parts()
    if not getattr(sys, "_is_gil_enabled", lambda: True)():  # the calls rely on the interpreter's lock
        parts.discard("calls")
    return parts if "state" in parts else set()


def _checked_parts() -> set[str]:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    answer = cache_folder() / f"numba-{digest([numba.__version__, sys.version, sources])}.txt"
    try:
        parts = answer.read_text(errors="replace").split()
    except OSError:
        parts = _run_checks()
        with contextlib.suppress(OSError):
            answer.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(answer) as file:
                file.write(" ".join(parts).encode())
    if failed := [part for part in PARTS if part not in parts]:
        warnings.warn(
            f"With numba {numba.__version__}, heldout's self-check failed for: {', '.join(failed)}. Results are "
            f"the same but slower. Upgrade heldout, or install numba {'.'.join(map(str, NEWEST_TESTED))}. "
            f"To check again, delete {answer}.",
            RuntimeWarning,
            stacklevel=2,
        )
    return set(parts)


def _run_checks() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:

        def passes(parts: list[str], *arguments: str) -> bool:
            command = [sys.executable, "-P", "-m", "heldout.compiled.self_check", *arguments]
            environment = os.environ | {_VARIABLE: ",".join(parts), "NUMBA_CACHE_DIR": folder}
            return subprocess.run(command, env=environment, capture_output=True).returncode == 0

        if passes(["state", "calls"]):
            parts = ["state", "calls"]
        elif passes(["state"]):
            parts = ["state"]
        else:
            return []
        cached = [*parts, "cache"]
        return cached if passes(cached) and passes(cached, "--from-cache") else parts

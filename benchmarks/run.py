"""Run benchmark suites and rewrite their tables in benchmarks/results, from which the manual quotes.

    python -m benchmarks.run [SUITE ...] [--print-only]

A suite is a module in ``benchmarks/suites`` whose docstring gives its title and method and whose
``rows()`` yields `Row`s. Each runs in its own process.
"""

import argparse
import importlib
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from benchmarks.harness import DATA

RESULTS = Path(__file__).parent / "results"
SUITES = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("[a-z]*.py"))
PACKAGES = [
    "numpy",
    "numba",
    "pandas",
    "scipy",
    "tabagent",
    "aberrant",
    "river",
    "pysad",
    "capymoa",
    "stumpy",
]
SHORT_PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
QUOTED_ROWS = re.compile(r"(<!-- rows\n(.*?)\n-->\n).*?(<!-- /rows -->)", re.DOTALL)
MISSED = "**no**"
HEADER = "| What | heldout | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|"


def table(suite):
    module = importlib.import_module(f"benchmarks.suites.{suite}")
    lines = [f"## {module.__doc__.strip()}\n", HEADER]
    for row in module.rows():
        met = "" if row.met is None else "yes" if row.met else MISSED
        lines.append(f"| {row.what} | {row.ours} | {row.peer} | {row.ratio} | {row.target} | {met} |")
        print(lines[-1], flush=True)
    return "\n".join(lines)


def machine():
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    installed = {dist.name.lower(): dist.version for dist in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return f"{os.cpu_count()} cores ({cpu[1] if cpu else 'unknown'}), Python {sys.version.split()[0]}; {versions}."


def quote_rows():
    """Refill the short page's tables. Each lists its rows as ``suite: the start of a row``."""

    def filled(block):
        lines = [HEADER]
        for suite, _, start in (line.partition(": ") for line in block[2].splitlines()):
            rows = (RESULTS / f"{suite}.md").read_text().splitlines()
            lines += [row for row in rows if row.startswith(f"| {start}")] or [
                f"| {suite} has no row {start} |"
            ]
        return "\n".join([block[1], *lines, "", block[3]])

    SHORT_PAGE.write_text(QUOTED_ROWS.sub(filled, SHORT_PAGE.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--print-only", action="store_true", help="leave the results as they are")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # start-up is timed as pip installs: with bytecode
    os.environ["HELDOUT_DATA"] = str(DATA)  # where `heldout.datasets` looks
    suites = options.suites or SUITES
    if len(suites) > 1:
        for suite in suites:
            flags = ["--print-only"] * options.print_only
            subprocess.run([sys.executable, "-m", "benchmarks.run", suite, *flags], check=True)
        return
    text = table(suites[0])
    if not options.print_only:
        measured = f"`make bench SUITES={suites[0]}`, on {machine()}"
        (RESULTS / f"{suites[0]}.md").write_text(f"{text}\n\n{measured}\n")
        quote_rows()


if __name__ == "__main__":
    main()

"""From agent logs to a verdict

No LLM and no embeddings are used. tabagent's `onboard` needs an LLM's key and cannot stand beside these rows. "File
to verdict" is a fresh process that prints the default report, with its kernels compiled already. The large catalog is
generated: 1,000 runs of five calls and a reply, all offered the same 2,000 tools, of which most are rarely called. The
usual size is 50 tasks of 6 turns with 10 tools.
"""

import tempfile
from pathlib import Path

import heldout
from benchmarks.agent_logs import LOGS, generated
from benchmarks.harness import Row, best_time, duration, run_process


def rows():
    yield from process_rows()
    yield from retail_rows()
    yield from scaling_rows()


def retail_rows():
    with tempfile.TemporaryDirectory() as folder:
        report = heldout.onboard(LOGS / "tau2_retail", embed=False, out=Path(folder, "head.json")).report
        size = Path(folder, "head.json").stat().st_size / 1e6
    yield Row("Saved head for tau2_retail", f"{size:.2f} MB", "0.2.0: 15.7 MB", "", "under 2 MB", size < 2)
    kept = f"{report.live.kept:,} of {report.live.turns:,}"
    if achieved := report.deferral.achieved:
        kept += f", at {achieved.in_words(percent=True)} agreement"
    yield Row("Turns that it keeps", kept)


def process_rows():
    heldout.onboard(generated(20, 3, 5), embed=False)  # compiles the kernels
    for what, logs, most_seconds in (
        ("tau1_airline, file to verdict", repr(str(LOGS / "tau1_airline")), 20),
        ("1,000 runs with 2,000 tools offered", "large_catalog()", 120),
    ):
        code = f"from benchmarks.agent_logs import *; print(heldout.onboard({logs}, embed=False).report)"
        seconds, peak = run_process("-c", code)
        ours, met = f"{duration(seconds)}, {peak / 1e6:,.0f} MB", seconds < most_seconds and peak < 2e9
        yield Row(what, ours, target=f"{most_seconds} s, 2 GB", met=met)


def scaling_rows():
    def seconds(**shape):
        runs = generated(**{"tasks": 50, "turns": 6, "n_tools": 10, **shape})
        return best_time(lambda: heldout.onboard(runs, embed=False), 1)

    base = seconds()
    for name, change in (
        ("tasks", {"tasks": 500}),
        ("turns in a run", {"turns": 60}),
        ("tools", {"n_tools": 100}),
        ("text", {"words": 200}),
    ):
        larger = seconds(**change)
        ratio = larger / base
        figures = duration(larger), f"usual size {duration(base)}", f"{ratio:.1f}x"
        yield Row(f"onboard, generated logs, ten times the {name}", *figures, "at most 15x", ratio <= 15)

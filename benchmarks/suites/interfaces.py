"""Each feature on a small and a large input

Commands are fresh processes on generated files, timed by the wall clock with start-up, with peak memory. "First use"
starts with no compiled code, as after an installation, and the rows follow each other as a newcomer's commands would.
The other rows have their code compiled. A large input is ten times the small one in the way named; the small one's
time is mostly start-up. Heads use no embeddings unless the row says so, and then first use includes encoding.
"""

import http.client
import json
import shlex
import tempfile
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from sklearn.ensemble import IsolationForest

import heldout
from benchmarks import interface_inputs as inputs
from benchmarks.harness import Row, best_time, duration, run_process
from benchmarks.suites.serving_load import ask
from heldout.detectors import Auto, Refit
from tests.serving.process import serving

FILE = Path("in.csv")
CLASSIFIER = "--detector sklearn.linear_model:LogisticRegression"
# The command, what its input has more of, the small number of that, and how the input is written.
COMMANDS = [
    ("compare in.jsonl new.jsonl --report r.html", "tasks", 6000, lambda n: two_versions(n)),
    (
        "cv in.csv --no-embed --report r.html",
        "texts in 20 classes",
        300,
        lambda n: inputs.tickets(FILE, n, 20, 40),
    ),
    ("cv in.csv --no-embed", "words in each of 300 texts", 300, lambda n: inputs.tickets(FILE, 300, 8, n)),
    ("cv in.csv --no-embed --cost cost --report r.html", "prompts", 150, lambda n: inputs.tries(FILE, n, 6)),
    (
        "agent in.jsonl --no-embed --save head.json",
        "runs",
        30,
        lambda n: inputs.chats(Path("in.jsonl"), n, 60, 30),
    ),
    (
        "stream in.csv --incidents windows.csv",
        "rows",
        10_000,
        lambda n: inputs.telemetry(FILE, n, 4, incidents="windows.csv"),
    ),
    (
        "stream small.csv --history in.csv",
        "earlier rows",
        10_000,
        lambda n: inputs.telemetry(FILE, n, 4, start=-n),
    ),
    ("stream in.csv --tune", "rows", 10_000, lambda n: inputs.telemetry(FILE, n, 4)),
    (f"stream in.csv {CLASSIFIER} --label-delay 1h", "rows", 10_000, lambda n: inputs.telemetry(FILE, n, 4)),
    ("stream in.csv --budget 1 --save wide", "metrics", 40, lambda n: inputs.telemetry(FILE, 3000, n)),
    (
        "stream in.csv --by host --budget 1 --save hosts",
        "hosts of 400 rows",
        25,
        lambda n: inputs.telemetry(FILE, 400, 2, n),
    ),
    (
        "watch in.csv --state hosts",
        "rows of 250 hosts",
        10_000,
        lambda n: inputs.telemetry(FILE, n // 250, 2, 250, n),
    ),
]


def rows():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield from first_use_rows()
        yield from command_rows()
        yield from head_rows()
        yield from detector_rows()


def command(line):
    return run_process(
        "-m", "heldout", *shlex.split(line), env={"NUMBA_CACHE_DIR": "compiled", "HELDOUT_CACHE": "cache"}
    )


def without_compiling(line):
    before = set(Path("compiled").rglob("*.nbc"))
    measured = command(line)
    return measured if set(Path("compiled").rglob("*.nbc")) == before else command(line)


def growth_row(what, small, large):
    ratio = large / small
    return Row(
        what, f"{duration(small)} to {duration(large)}", "", f"{ratio:.1f}x", "at most 15x", ratio <= 15
    )


def two_versions(tasks):
    for seed, name in enumerate(("in.jsonl", "new.jsonl")):
        inputs.eval_results(name, tasks, seed)


def first_use_rows():
    inputs.telemetry("small.csv", 3000, 4)
    inputs.telemetry("next.csv", 300, 4, start=3000)
    inputs.tickets("tickets.csv", 150, 5, 20)
    inputs.chats(Path("chats.jsonl"), 40, 12, 30)
    for line, what in {
        "stream small.csv --budget 1 --save monitor": "3,000 rows of 4 metrics",
        "watch next.csv --state monitor": "300 rows",
        "cv tickets.csv --no-embed": "150 texts",
        "cv tickets.csv": "150 texts, with embeddings",
        "agent chats.jsonl --no-embed": "40 runs",
    }.items():
        first, again = (command(line)[0] for _ in range(2))
        yield Row(
            f"`heldout {line.split()[0]}`, {what}: first use, and again",
            f"{duration(first)}, {duration(again)}",
        )


def command_rows():
    for line, unit, count, write in COMMANDS:
        runs = []
        for size in (count, 10 * count):
            write(size)
            runs.append(without_compiling(line))
        (small, _), (large, peak) = runs
        row = growth_row(f"`{line}`, {count:,} to {10 * count:,} {unit}", small, large)
        yield replace(row, ours=f"{row.ours}, {peak / 1e6:,.0f} MB")


def head_rows():
    head, record = heldout.load("head.json"), json.loads(Path("in.jsonl").read_text().partition("\n")[0])
    times = [
        duration(best_time(work))
        for work in (lambda: head.save("copy.json"), lambda: heldout.load("copy.json"))
    ]
    yield Row("`save` and `load` of the head of 300 runs", ", ".join(times))
    request, *turn = record["messages"][:3]
    bodies = [{"messages": [request, *turn * turns], "tools": record["tools"]} for turns in (30, 300)]
    session = heldout.ToolFilter(head, k=5).session()
    times = [best_time(partial(session, body["messages"], body["tools"]), 5) for body in bodies]
    yield growth_row("`ToolFilter`, 30 to 300 turns, 60 tools", *times)
    with serving("head.json") as server:
        connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port, timeout=120)

        def decide(body):
            assert ask(connection, "POST", "/decide", body)

        times = [best_time(partial(decide, json.dumps(body).encode()), 5) for body in bodies]
    yield growth_row("`POST /decide`, the same", *times)


def detector_rows():
    rng, times = np.random.default_rng(0), []
    for width in (40, 400):
        model, names = Auto(seed=0), [f"x{number}" for number in range(width)]
        model.score_learn_many(rng.normal(size=(1000, width)), names=names)
        event = dict(zip(names, 3 * rng.normal(size=width), strict=True))
        works = (
            partial(model.contributions, event),
            partial(model.save, "auto"),
            partial(heldout.load, "auto"),
        )
        times.append([best_time(work) for work in works])
    for name, pair in zip(("contributions", "save", "load"), zip(*times, strict=True), strict=True):
        yield growth_row(f"`{name}` of `auto`, 40 to 400 features", *pair)

    def refit(count):
        Refit(IsolationForest(n_estimators=20), window=1000, every=1000).score_learn_many(
            rng.normal(size=(count, 4))
        )

    times = [best_time(partial(refit, count), 2) for count in (5000, 50_000)]
    yield growth_row("`Refit` of an isolation forest every 1,000 events, 5,000 to 50,000 events", *times)

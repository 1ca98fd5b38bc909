"""Commands and files

Each command runs as a fresh process, after one small run has filled the compile cache and Python's bytecode cache
(which `pip install` fills); times are wall-clock and include start-up. The files are generated: Gaussian features
with six decimals, and 0.1% shifted events as anomalies. `heldout stream` also runs its baselines and computes
every interval. Readers are compared in one process with pandas' and river's own, which check nothing. `read_table`
is also compared, from file to checked table, with pandas' reader followed by tabagent's `DecisionTable`; that pair
is told the roles of the columns, and does not check the features' cells. Both spend most of their time in
a library's parser, so the target is to be level. Arrow's uses every core, unless `OMP_NUM_THREADS` holds it back.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import tabagent

import heldout
from benchmarks.harness import Row, best_time, duration, run_process, speed_row
from heldout.files.events import EventSource

BLOCK_CELLS = 2_000_000
WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


def events(count, width=10, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.random(count) < 0.001
    values = (rng.normal(size=(width, count)) + 3 * labels).round(6)
    return pa.table({**{f"x{i}": column for i, column in enumerate(values)}, "label": labels.astype(np.int8)})


def write_events(path, count, width=10):
    size = min(count, BLOCK_CELLS // width)
    with pyarrow.csv.CSVWriter(path, events(1, width).schema) as writer:
        for start in range(0, count, size):
            writer.write(events(min(size, count - start), width, seed=start))
    return path


def command(*arguments):
    return run_process("-m", "heldout", *arguments, env=WITH_BYTECODE)


def stream_row(what, path, count, target=False):
    seconds, peak = command("stream", path, "--detector", "half_space_trees")
    ours = f"{count / seconds:,.0f} events/s ({duration(seconds)}), {peak / 1e6:,.0f} MB"
    if not target:
        return Row(what, ours)
    return Row(what, ours, target="500,000 events/s, 1 GB", met=count / seconds >= 500_000 and peak < 1e9)


def read_events(path):
    for _ in EventSource(path).blocks():
        pass


def start_up_rows(folder):
    seconds = min(command("--help")[0] for _ in range(5))
    yield Row("`heldout --help`", duration(seconds), target="0.3 s", met=seconds < 0.3)
    heldout.datasets.write_example("generated/tool-choice", folder / "tools.csv")
    heldout.datasets.write_example("generated/sensors", folder / "sensors.csv")
    for what, arguments in {
        "`heldout cv`, 120 tasks of 24 tools": ("cv", folder / "tools.csv"),
        "`heldout stream`, 6,000 events": (
            "stream",
            folder / "sensors.csv",
            "--detector",
            "half_space_trees",
        ),
    }.items():
        command(*arguments)
        seconds, peak = command(*arguments)
        yield Row(what, f"{duration(seconds)}, {peak / 1e6:,.0f} MB")


def stream_rows(folder, count=10_000_000):
    path = write_events(folder / "events.csv", count)
    yield stream_row(f"`heldout stream`, {count:,} CSV rows of 10 features", path, count, target=True)
    path = write_events(folder / "events.csv", count // 10)
    yield stream_row(f"The same, {count // 10:,} rows", path, count // 10)
    pyarrow.parquet.write_table(events(count // 10), folder / "events.parquet")
    yield stream_row("The same, from Parquet", folder / "events.parquet", count // 10)
    european = folder / "european.csv"
    european.write_bytes(path.read_bytes().replace(b",", b";").replace(b".", b","))
    yield stream_row("The same, with semicolons and decimal commas", european, count // 10)
    wide = write_events(folder / "wide.csv", count // 1000, width=1500)
    yield stream_row(f"`heldout stream`, {count // 1000:,} CSV rows of 1,500 features", wide, count // 1000)


def reader_rows(folder, count=200_000):
    from river.stream import iter_csv

    path = write_events(folder / "events.csv", count)
    converters = dict.fromkeys(events(1).column_names, float)
    peers = {"river": best_time(lambda: sum(1 for _ in iter_csv(path, "label", converters)), 1)}
    yield speed_row(f"Reading {count:,} CSV events", best_time(lambda: read_events(path)), peers)
    events(count).to_pandas().to_json(folder / "events.jsonl", orient="records", lines=True)
    ours = best_time(lambda: read_events(folder / "events.jsonl"), 1)
    theirs = best_time(lambda: pd.read_json(folder / "events.jsonl", lines=True), 1)
    yield beside_pandas("The same, from JSON Lines", ours, theirs)


def table_rows(folder, count=1_000_000):
    for tasks, tools, words, features in (
        (count // 50, 50, 20, 0),
        (count, 1, 5, 0),
        (count // 10_000, 20, 10_000, 0),
        (count // 100, 50, 5, 10),
        (count // 2000, 10, 5, 1500),
    ):
        path = write_table(folder / "table.csv", tasks, tools, words, features)
        what = f"`read_table`, {tasks:,} tasks of {tools} rows, requests of {words:,} words"
        yield from read_table_rows(what + f", {features:,} numbers" * bool(features), path)
    yield Row("Arrow's threads in these rows", str(pa.cpu_count()))


def read_table_rows(what, path):
    own = heldout.read_table(path).spec
    spec = tabagent.DecisionSpec(own.kind, own.group, own.label, own.candidate)
    ours = best_time(lambda: heldout.read_table(path))
    checked = best_time(lambda: tabagent.DecisionTable(pd.read_csv(path), spec))
    yield speed_row(what, ours, {"pandas and tabagent": checked}, target=1)


def beside_pandas(what, ours, theirs):
    return Row(what, duration(ours), f"pandas, parsing only, {duration(theirs)}", f"{theirs / ours:.2f}x")


def write_table(path, tasks, tools, words, features):
    rng = np.random.default_rng(0)
    requests = pa.array(
        [" ".join(f"w{word}" for word in row) for row in rng.integers(999, size=(tasks, words)).tolist()]
    )
    task = np.arange(tasks).repeat(tools)
    columns = {"task": task, "request": requests.take(task), "label": rng.integers(2, size=task.size)}
    columns |= {f"x{i}": rng.normal(size=task.size).round(6) for i in range(features)}
    candidates = {"tool": np.tile(np.arange(tools), tasks)} if tools > 1 else {}
    pyarrow.csv.write_csv(pa.table({**columns, **candidates}), path)
    return path


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for part in (start_up_rows, stream_rows, reader_rows, table_rows):
            yield from part(Path(folder))

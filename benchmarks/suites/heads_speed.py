"""Decision heads: time and size

Cross-validation is five folds with one seed and no extra fits, in CPU seconds. "First run" starts with an empty cache
of vectors and includes all encoding, but not the loading of the encoder; tabagent, timed in the same run, has its
encoder loaded too. For one decision it runs without embeddings, which is faster; each request is new, so we encode it,
and the candidates are known.
"""

import dataclasses
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, best_time, duration, speed_row
from benchmarks.head_peer import measure, peer_agent
from benchmarks.head_tables import COMPARED, METATOOL, SET_ASIDE, folds_of, some_tasks
from heldout import TabAgent, TabHead, cross_validate, datasets


def cpu_time(work):
    start = time.process_time()
    return work(), time.process_time() - start


def cross_validation_time(table, embed, **options):
    agent = TabAgent(head=TabHead(table.spec.kind, embed=embed))
    return cpu_time(lambda: cross_validate(agent, table, seeds=[0], refit=False, **options))[1]


def table_rows():
    for name, build in COMPARED.items():
        table = build()
        (peer, peer_seconds), folds = measure(table), folds_of(table)
        runs = {"`embed=False`": False}
        if peer["embeddings"] or name.startswith("Next tool"):
            runs |= {"default, first run": "auto", "default, again": "auto"}
        for run, embed in runs.items():
            seconds = cross_validation_time(table, embed, folds=folds)
            row = speed_row(f"{name}, {run}", seconds, {"tabagent": peer_seconds}, 10)
            like_for_like = bool(embed) == peer["embeddings"]
            yield row if like_for_like else dataclasses.replace(row, target="", met=None)


def latency_rows():
    table = some_tasks(datasets.load(METATOOL), 350)
    tools = table.df[["tool", "description"]].drop_duplicates()[:50].to_dict("records")
    training = some_tasks(datasets.load(METATOOL), 150)
    new = table.subset(table.groups.difference(training.groups))
    requests = new.df.request.unique().tolist()
    peer, peer_table = peer_agent(training)
    peer.fit(peer_table)
    frames = [rows[:50] for _, rows in peer_agent(new)[1].drop_labels().df.groupby("example")][:10]
    theirs = {"tabagent": best_time(lambda: [peer.score(frame) for frame in frames]) / len(frames)}
    for embed, limit in (True, 10e-3), (False, 1e-3):
        agent = TabAgent(head=TabHead(embed=embed)).fit(training)
        times = [best_time(lambda: agent.score_one({"request": text}, tools), 1) for text in requests]  # noqa: B023
        row = speed_row(f"One decision of 50, MetaTool, `embed={embed}`: median", np.median(times), theirs)
        yield dataclasses.replace(row, target=f"under {duration(limit)}", met=np.median(times) < limit)
        yield Row("The same: 95th percentile", duration(np.quantile(times, 0.95)))


def size_rows(folder):
    name = "Next tool, tau2 retail"
    TabAgent(head=TabHead(embed=False)).fit(SET_ASIDE[name]()).save(path := Path(folder, "agent.json"))
    size = path.stat().st_size
    yield Row(f"Saved agent: {name}", f"{size / 1e6:.2f} MB", target="under 2 MB", met=size < 2e6)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HELDOUT_CACHE"] = folder
        TabHead(embed=True).pinned()
        for name in "Next tool, tau-bench airline", "banking77, 20 intents of 20 examples":  # compiles
            cross_validation_time(COMPARED[name](), False, n_splits=2)
        yield from table_rows()
        yield from latency_rows()
        yield from size_rows(folder)

"""An agent's head in a live loop

A third of each corpus's tasks, drawn with a fixed seed, is set aside (AgentDojo is first cut to every fourth run).
`onboard` sees the rest, without an LLM or embeddings, and makes its promises. The saved head is then loaded and asked
at every turn of the runs set aside, failed ones too, and a `ToolFilter` session follows each run. Live figures are
means over tasks, as the promises are. The live figure has a sampling error of its own, from a third of the tasks,
which the promised interval does not include. Where no threshold reaches the default agreement of 90%, the head defers
everything, so the promise is also tested on the surest quarter of turns.
The features that say whether a tool is called were chosen on airline
and AgentDojo; retail and LiveMCPBench played no part in that. Savings are those of the report, under its default
prompt cache.
"""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import heldout
from benchmarks.agent_logs import CORPORA, split, turns
from benchmarks.harness import Row


def rows():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "head.json")
        for corpus in CORPORA:
            training, later = split(corpus)
            heldout.onboard(training, embed=False, out=path)
            yield from corpus_rows(corpus, heldout.load(path), later)


def task_mean(pairs):
    by_task = defaultdict(list)
    for task, value in pairs:
        by_task[task].append(value)
    return np.mean([np.mean(own) for own in by_task.values()])


def promise(what, live, promised):
    inside = promised.low <= live <= promised.high
    return Row(what, f"{live:.1%}", f"promised {promised.in_words(percent=True)}", "", "inside", bool(inside))


def corpus_rows(corpus, head, later):
    report = head.report
    asked = [
        (run.group, head.decide(steps, tools), called) for run in later for steps, tools, called in turns(run)
    ]
    curve = report.deferral.curve
    quarter = curve.loc[[(curve["kept"] - 0.25).abs().idxmin()]]
    for name, reached in (
        ("kept by default", curve[curve["ci_low"] >= 0.9]),
        ("in the surest quarter", quarter),
    ):
        what = f"{corpus}: agreement on the turns {name}"
        if reached.empty:
            yield Row(what, "none is kept", "none promised")
            continue
        point = reached.iloc[0]
        kept = [
            (task, choice.confidence >= point["threshold"], choice.candidates[0] in called)
            for task, choice, called in asked
        ]
        share = task_mean((task, keep) for task, keep, _ in kept)
        live = task_mean((task, keep and right) for task, keep, right in kept) / share
        promised = replace(report.ci(), estimate=point["value"], low=point["ci_low"], high=point["ci_high"])
        yield promise(f"{what} ({share:.0%} of {len(asked):,}; promised {point['kept']:.0%})", live, promised)
    held = task_mean(
        (task, set(called) <= set(choice.candidates)) for task, choice, called in asked if called
    )
    yield promise(
        f"{corpus}: calling turns whose top {report.shortlist.k} held every call",
        held,
        report.shortlist.achieved,
    )
    yield promise(
        f"{corpus}: runs in which the filter never lacked a tool",
        *filter_coverage(head, later, report.filtering.recommended or "growing"),
    )
    policies = report.filtering.policies.drop("all")
    changes = ", ".join(f"{name} {row.k:.0f}: {0 - row.saved:+.0%}" for name, row in policies.iterrows())
    offered = f"all {report.filtering.policies.loc['all', 'tools']:.0f} tools"
    yield Row(
        f"{corpus}: change in input cost, by list and k",
        changes,
        offered,
        report.filtering.recommended or "does not pay",
    )
    board = report.leaderboard
    gain = board.compare("head", "lookup")
    figures = (
        f"{board.ci('head').estimate:.3f}",
        f"lookup {board.ci('lookup').estimate:.3f}",
        gain.in_words(signed=True),
    )
    yield Row(f"{corpus}: P@R on calling turns, cross-validated on {gain.n} tasks", *figures)


def filter_coverage(head, later, policy):
    """The live figure, and the promise."""
    tool_filter, whole = heldout.ToolFilter(head, policy=policy), []
    for run in (run for run in later if run.tool_calls):
        session = tool_filter.session()
        lacking = [
            set(called) & {t.name for t in left_out(tools, session(steps, tools))}
            for steps, tools, called in turns(run)
        ]
        whole.append((run.group, not any(lacking)))
    return task_mean(whole), tool_filter.status().promised


def left_out(tools, sent):
    names = {tool.name for tool in sent}
    return [tool for tool in tools if tool.name not in names]

"""How often an agent verdict's promises hold

Each trial generates a new catalog and new logs, runs `onboard` without an LLM or embeddings, and then asks the head
and a `ToolFilter` (a growing list) at every turn of 300 further runs, whose mean stands for the truth, give or take
about 1.2 points. Requests name the subject of most tools that they need, and one call in twenty is a stray. The
threshold is the one for a required agreement of 60%. A trial counts only where it promises something: a size short of
all tools, or some turns kept. The method was chosen on other sizes and seeds of the same generator.

On LiveMCPBench, a third of the tasks is set aside in each of five further ways. One split has only about 31 live runs,
so its figure is uncertain by some 3.5 points, and the mean over the splits is given.
"""

import numpy as np

import heldout
from benchmarks.agent_logs import noisy_agent, split, turns
from benchmarks.harness import Row
from benchmarks.suites.live_agent import filter_coverage, task_mean

TRIALS, LIVE_RUNS, QUALITY = 25, 300, 0.6
DESIGNS = {
    "45 tasks, 2 runs each, 35 tools": (45, 2, 35, 0.93),
    "100 tasks, 20 tools": (100, 1, 20, 0.98),
}


def rows():
    for name, (tasks, repeats, n_tools, named) in DESIGNS.items():
        found = {"filter": [], "shortlist": [], "agreement": []}
        for seed in range(1000, 1000 + TRIALS):
            draw = noisy_agent(seed, n_tools, named)
            head = heldout.onboard(draw(tasks, repeats), embed=False, quality=QUALITY)
            for what, promised, live in trial(head, heldout.read_logs(draw(LIVE_RUNS, 1)), n_tools):
                found[what].append((promised.estimate, promised.low, promised.high, live))
        for what, own in found.items():
            if not own:
                yield Row(f"{name}: {what}", "nothing promised")
                continue
            estimate, low, high, live = np.array(own).T
            inside = (low <= live) & (live <= high)
            yield Row(
                f"{name}: {what}",
                f"inside in {inside.sum()} of {len(own)}, below in {(live < low).sum()}; mean {live.mean():.1%}",
                f"promised {estimate.mean():.1%} ({low.mean():.1%} to {high.mean():.1%})",
                "",
                "90% inside",
                bool(inside.mean() >= 0.9),
            )
    own = []
    for seed in range(1000, 1005):
        training, later = split("livemcpbench", seed=seed)
        live, promised = filter_coverage(heldout.onboard(training, embed=False), later, "growing")
        own.append((promised.estimate, promised.low, promised.high, live))
    estimate, low, high, live = np.mean(own, axis=0)
    yield Row(
        "livemcpbench, five more splits: filter",
        f"{', '.join(f'{each[3]:.1%}' for each in own)}; mean {live:.1%}",
        f"promised {estimate:.1%} ({low:.1%} to {high:.1%})",
        "",
        "mean inside",
        bool(low <= live <= high),
    )


def trial(head, later, n_tools):
    report = head.report
    if report.filtering.size("growing") < n_tools:
        live, promised = filter_coverage(head, later, "growing")
        yield "filter", promised, live
    asked = [
        (run.group, head.decide(steps, tools), called) for run in later for steps, tools, called in turns(run)
    ]
    if report.shortlist.k < n_tools:
        held = [(task, set(called) <= set(own.candidates)) for task, own, called in asked if called]
        yield "shortlist", report.shortlist.achieved, task_mean(held)
    if report.deferral.achieved is not None:
        right = task_mean(
            (task, not own.defer and own.candidates[0] in called) for task, own, called in asked
        )
        kept = task_mean((task, not own.defer) for task, own, _ in asked)
        yield "agreement", report.deferral.achieved, right / kept

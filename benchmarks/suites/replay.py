"""Replay in time order

Replay runs on the retail runs in seeded random task orders, as they are and with their most used tool renamed in the
last 40%. Its three signals, a change point, a loss of quality and a drift alarm, are judged apart. Its test for a
change point needs no head, so it is also run alone, on more orders and kinds of change, each starting at a random
place from 30% to 80% of the tasks; it allows 2% of false alarms. A head that copes with the new name has little
loss to show.
"""

import itertools
import random
from collections import Counter

from joblib import Parallel, delayed

import heldout
from benchmarks.agent_logs import LOGS
from benchmarks.harness import Row
from heldout import Step, Tool, ToolCall
from heldout.agents.discovery.decisions import Decisions
from heldout.agents.replay.changes import find_change

ORDERS, CHANGE_ORDERS = 3, 10


def rows():
    yield from replay_rows()
    yield from change_rows()


def two_at_a_time(work, cases):
    return Parallel(n_jobs=2)(delayed(work)(*case) for case in cases)


def renamed(run, order):
    name = order[0]
    run.tools = tuple(Tool("fetch_record") if tool.name == name else tool for tool in run.tools)
    for named in (*run.steps, *(call for step in run.steps for call in step.calls)):
        named.name = "fetch_record" if named.name == name else named.name


def swapped(run, order):
    names = {order[0]: order[1], order[1]: order[0]}
    for named in (*run.steps, *(call for step in run.steps for call in step.calls)):
        named.name = names.get(named.name, named.name)


def added(run, order):
    first = next((index for index, step in enumerate(run.steps) if step.calls), len(run.steps))
    run.steps[first:first] = [
        Step("assistant", calls=(ToolCall("log_case"),)),
        Step("tool", "ok", name="log_case"),
    ]
    run.tools = (*run.tools, Tool("log_case"))


def dropped(run, order):
    for step in run.steps:
        step.calls = tuple(call for call in step.calls if call.name != order[1])
    run.steps = [step for step in run.steps if step.name != order[1]]


CHANGES = {
    "the most used tool renamed": renamed,
    "two tools swapped": swapped,
    "a new first call": added,
    "a tool no longer called": dropped,
    "no change": None,
}


def planted(corpus, change, seed, start=None):
    """The runs in a seeded order of their tasks, changed from a share `start` of them on."""
    logs, chance = heldout.read_logs(LOGS / corpus), random.Random(seed)
    tasks = sorted({run.group for run in logs})
    chance.shuffle(tasks)
    start = start or chance.uniform(0.3, 0.8)
    order = [name for name, _ in Counter(name for run in logs for name in run.tool_calls).most_common()]
    for run in logs:
        run.timestamp = float(tasks.index(run.group))
        if CHANGES[change] and run.timestamp >= start * len(tasks):
            CHANGES[change](run, order)
    return logs


def replayed(corpus, change, seed, start=None, blocks=None):
    return heldout.replay(planted(corpus, change, seed, start), blocks=blocks, embed=False)


def replay_rows():
    for change, name in (("the most used tool renamed", "a planted change"), ("no change", "no change")):
        results = two_at_a_time(replayed, [("tau2_retail", change, seed, 0.6, 5) for seed in range(ORDERS)])
        wanted = ORDERS if CHANGES[change] else 0
        for signal, found in (
            ("a change point", sum(result.change is not None for result in results)),
            ("a loss of quality", sum(bool(result.changed_blocks) for result in results)),
            ("a drift alarm", sum(len(result.alarms) > 0 for result in results)),
        ):
            what = f"replay on tau2_retail with {name}, orders with {signal}"
            yield Row(what, f"{found} of {ORDERS}", target=f"{wanted} of {ORDERS}", met=found == wanted)


def has_change(corpus, change, seed):
    items = Decisions(planted(corpus, change, seed), "NextToolCall", "ranking").items
    tasks = itertools.groupby(sorted(items, key=lambda item: item.run.timestamp), lambda item: item.run.group)
    return find_change([list(decisions) for _, decisions in tasks]) is not None


def change_rows():
    corpora = ("tau1_airline", "tau2_retail", "agentdojo", "livemcpbench")
    for change in CHANGES:
        orders = CHANGE_ORDERS if CHANGES[change] else 3 * CHANGE_ORDERS
        cases = [[(corpus, change, seed) for seed in range(orders)] for corpus in corpora]
        found = ", ".join(f"{own[0][0]} {sum(two_at_a_time(has_change, own))}" for own in cases)
        yield Row(f"replay's change point with {change}, found in {orders} orders", found)

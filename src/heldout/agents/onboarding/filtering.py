"""Whether filtering the tool list pays: the held-out runs, replayed under each policy."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from heldout.agents.discovery.decisions import Decisions
from heldout.agents.discovery.prefix import seen_before, turn_steps
from heldout.agents.logs.trajectory import Tool
from heldout.agents.onboarding.costs import PromptCache, Prompts, TokenPrices, definition_tokens
from heldout.agents.onboarding.held_out import Answer
from heldout.agents.onboarding.known_tools import is_described
from heldout.agents.onboarding.live import recorded_spend
from heldout.agents.onboarding.options import Targets
from heldout.agents.onboarding.tool_lists import (
    ALL,
    POLICIES,
    POPULAR,
    by_rank,
    has_begun,
    is_open,
    next_list,
)
from heldout.base.errors import check_count
from heldout.crossval.operating import choose_shortlist
from heldout.stats.bounded import bounded_ci
from heldout.stats.interval import Interval
from heldout.stats.retraining import Retraining

LEAST_SAVING = 0.1  # of the input cost, to be worth one more part that can fail


@dataclass(frozen=True, eq=False)
class Filtering:
    """What each way of choosing the tools to send would have cost on the held-out runs.

    Attributes:
        policies: A row each for ``all``, ``popular``, ``fixed`` and ``growing``: the list's size ``k``, the mean
            number of ``tools`` sent, the share of runs that ``lost`` a tool (``lost_low`` to ``lost_high``), all
            ``input_tokens``, their ``cost_usd``, and the share of that cost that is ``saved`` (``saved_low`` to
            ``saved_high``).
        recommended: The simplest policy that pays, unless another clearly pays better; None if none pays.
        depths: For each run that calls a tool, its task's number and the least ``k`` at which each policy loses none.
        prices: What the costs assume.
        priced: Whether the logs define the tools, without which their size is unknown.
        notes: What else the figures rest on.
    """

    policies: pd.DataFrame
    recommended: str | None
    depths: pd.DataFrame
    prices: TokenPrices
    priced: bool
    notes: tuple[str, ...] = ()

    def size(self, policy: str) -> int:
        """The least ``k`` at which `policy` reaches the coverage asked."""
        return check_count("k", int(self.policies.loc[policy, "k"]))

    def coverage(self, policy: str, k: int) -> Interval:
        """The share of the runs that call a tool which would never lack one, as a mean over tasks.

        At the policy's own size, it allows for that size having been chosen on the same runs, and for retraining.
        """
        found, row = bounded_ci(_covered(self.depths, policy, k).to_numpy()), self.policies.loc[policy]
        if k != row["k"] or "lost_low" not in row:
            return found
        estimate, low, high = (1 - float(row[name]) for name in ("lost", "lost_high", "lost_low"))
        return replace(found, estimate=estimate, low=low, high=high)


class _List(NamedTuple):
    """One list of tools on offer, as one fold's head meets it."""

    positions: dict[str, int]
    tokens: dict[str, float]
    unseen: frozenset[str]
    popular: list[str]


class _Call(NamedTuple):
    """One LLM call of a held-out run."""

    tools: _List
    answer: Answer | None  # None until somebody has spoken
    called: list[str]

    def ranked(self, policy: str) -> list[str]:
        return self.tools.popular if policy == POPULAR or self.answer is None else self.answer.ranked


def replay_filter(
    decisions: Decisions, answers: Sequence[Answer], targets: Targets, retraining: Retraining
) -> Filtering:
    """Choose each policy's size for the coverage, then count what it sends."""
    prices = targets.agent_prices or TokenPrices()
    groups, prompts, runs = zip(*_runs(answers), strict=True)
    tasks = pd.factorize(np.array(groups, object))[0]
    calling = np.array([any(call.called for call in run) for run in runs])
    depths = pd.DataFrame({"task": tasks, **{own: [_depth(own, run) for run in runs] for own in POLICIES}})
    depths = depths[calling].reset_index(drop=True)
    largest = max(len(call.tools.positions) for run in runs for call in run)
    rows, costs = {}, {}
    for policy in (ALL, *POLICIES):
        k, held = largest, (1.0, 1.0, 1.0)
        if policy != ALL:
            k, held = _size(depths, policy, targets.coverage, largest, retraining)
        cache = PromptCache(prices)
        found = [_replayed(policy, k, *run, cache) for run in zip(runs, prompts, strict=True)]
        sent, tokens, cost = np.array(found).T
        costs[policy] = np.bincount(tasks, cost)
        worst = min(-1.0, float((1 - costs[policy] / costs[ALL]).min()))
        saved = bounded_ci(costs[ALL] - costs[policy], costs[ALL], (worst, 1.0))
        rows[policy] = {
            "k": k,
            "tools": sent.sum() / sum(map(len, runs)),
            **{name: 1 - share for name, share in zip(("lost", "lost_high", "lost_low"), held, strict=True)},
            "input_tokens": round(tokens.sum()),
            "cost_usd": math.nan if prices.input is None else cost.sum() * prices.input / 1e6,
            "saved": saved.estimate,
            "saved_low": saved.low * (k < largest) + 0.0,
            "saved_high": saved.high * (k < largest),
        }
    policies, notes = pd.DataFrame.from_dict(rows, orient="index").rename_axis("policy"), []
    spend = recorded_spend(decisions)
    if spend is not None and rows[ALL]["cost_usd"] > spend:
        policies["cost_usd"] *= spend / rows[ALL]["cost_usd"]
        notes.append(f"Dollars were lowered to fit the ${spend:,.2f} that the logs record in all.")
    priced = any(
        map(is_described, (tool for own in decisions.offers(decisions.labels()).values() for tool in own))
    )
    recommended = _recommended(policies, costs, depths) if priced else None
    return Filtering(policies, recommended, depths, prices, priced, tuple(notes))


def _recommended(policies: pd.DataFrame, costs: dict[str, np.ndarray], depths: pd.DataFrame) -> str | None:
    """`POLICIES` has the simplest first. A run that lost a tool has to be done again with all of them, at least."""
    pays = policies[(policies["saved"] >= LEAST_SAVING) & (policies["saved_low"] > policies["lost"])]
    whole, best, least = costs[ALL], None, costs[ALL]
    for policy in (own for own in POLICIES if own in pays.index):
        covered = _covered(depths, policy, pays.loc[policy, "k"]).reindex(range(len(whole)), fill_value=1.0)
        spent = costs[policy] + (1 - covered.to_numpy()) * whole
        most = max(1.0, float((np.abs(least - spent) / whole).max()))
        if best is None or bounded_ci(least - spent, whole, (-most, most)).low > 0:
            best, least = policy, spent
    return best


def _covered(depths: pd.DataFrame, policy: str, k: int) -> pd.Series:
    """By task, the share of its runs that never lack a tool."""
    return (depths[policy] <= k).groupby(depths["task"]).mean()


def _runs(answers: Sequence[Answer]) -> Iterator[tuple[str, Prompts, list[_Call]]]:
    lists: dict[tuple[int, int], _List] = {}
    sizes: dict[int, float] = {}
    for _, own in itertools.groupby(answers, lambda answer: id(answer.turn.run)):
        by_step = {answer.turn.index: answer for answer in own}
        latest = next(iter(by_step.values()))
        run, calls, whole = latest.turn.run, [], []
        turns = turn_steps(run.steps)
        for index in turns:
            latest = by_step.get(index, latest)  # a shortlist stays as it was at the first call
            offered = run.offered(index)
            key = id(offered), id(latest.known)
            if key not in lists:
                lists[key] = _list(offered or [Tool(name) for name in sorted(latest.known)], latest)
                sizes[id(lists[key])] = sum(lists[key].tokens.values())
            begun = has_begun(run.steps[: seen_before(run.steps, index)])
            calls.append(
                _Call(lists[key], latest if begun else None, [own.name for own in run.steps[index].calls])
            )
            whole.append(sizes[id(lists[key])])
        yield run.group, Prompts.of(run, turns, whole), calls


def _list(tools: Sequence[Tool], answer: Answer) -> _List:
    positions = {tool.name: position for position, tool in enumerate(tools)}
    tokens = {tool.name: definition_tokens(tool) for tool in tools}
    return _List(
        positions, tokens, frozenset(positions.keys() - answer.known), by_rank(positions, answer.popular)
    )


def _depth(policy: str, run: Sequence[_Call]) -> float:
    """The least size at which the lists of `_replayed` lack no tool."""
    ranks = dict.fromkeys((name for call in run for name in call.called), math.inf)
    depth, sent = 0.0, False
    for call in run:
        if call.answer is None:
            ranks.update(dict.fromkeys(call.called, 0))
            continue
        ranked = call.ranked(policy) if is_open(policy, sent) else []
        for name in ranks.keys() & call.tools.positions.keys():
            rank = ranked.index(name) + 1 if name in ranked else len(call.tools.positions)
            ranks[name] = 0 if call.answer.missing or name in call.tools.unseen else min(ranks[name], rank)
        depth, sent = (
            max([depth, *(ranks[name] for name in call.called if name in call.tools.positions)]),
            True,
        )
    return depth


def _size(
    depths: pd.DataFrame, policy: str, coverage: float, largest: int, retraining: Retraining
) -> tuple[int, tuple[float, float, float]]:
    """The size for the coverage, and the coverage to expect of it with its bounds."""
    own, tasks = depths[policy].to_numpy(), depths["task"].to_numpy()
    found = choose_shortlist(lambda k: 1.0 * (own <= k), tasks, coverage, largest, lambda _: retraining)
    held = found.achieved
    return found.k, (held.estimate, held.low, held.high) if found.k < largest else (1.0, 1.0, 1.0)


def _replayed(
    policy: str, k: int, run: Sequence[_Call], prompts: Prompts, cache: PromptCache
) -> tuple[float, ...]:
    """The tools sent in all, the input tokens, and their cost."""
    sent: tuple[str, ...] = ()
    used: set[str] = set()
    lists, count = [], 0
    for call in run:
        tools = call.tools
        if policy == ALL or call.answer is None:
            names: Sequence[str] | dict[str, int] = tools.positions
        else:
            ranked = call.ranked(policy) if is_open(policy, sent) else []
            size = len(tools.positions) if call.answer.missing else k
            names = sent = next_list(sent, tools.positions, ranked, size, used | tools.unseen)
        lists.append((tuple(names), sum(map(tools.tokens.__getitem__, names))))
        count += len(names)
        used.update(call.called)
    return count, *cache.charge(prompts, lists)

"""The verdict of `onboard`, from its stored figures."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heldout.agents.discovery.decisions import component_of
from heldout.agents.logs.scan import NEXT_CALL
from heldout.agents.onboarding.costs import CHARS_PER_TOKEN
from heldout.agents.onboarding.crossval import HEAD
from heldout.agents.onboarding.filtering import Filtering
from heldout.agents.onboarding.live import LiveTurns, shortlist_size
from heldout.agents.onboarding.tool_lists import ALL, FIXED, GROWING, POLICIES, POPULAR
from heldout.crossval.operating import Deferral, Shortlist
from heldout.metrics.decisions import find_metric
from heldout.results.finding import Finding
from heldout.results.ranking import Ranking
from heldout.results.verdict import Verdict

LISTS = {
    POPULAR: "the {k:,} most popular tools",
    FIXED: "a fixed list of the head's top {k:,}",
    GROWING: "a list that grows by the head's top {k:,} at each turn",
}
_FEWEST_KEPT, _FAR_BELOW = 5, 0.15  # for a tool to be named as weak


class Figures(NamedTuple):
    """The parts of an `OnboardReport` that the verdict quotes."""

    decision: str
    ranking: Ranking
    shortlist: Shortlist | None
    deferral: Deferral
    live: LiveTurns | None
    filtering: Filtering | None


def onboarding_verdict(figures: Figures, notes: Sequence[str], findings: Sequence[Finding]) -> Verdict:
    """What to do about the decision, and why."""
    ranking, filtering = figures.ranking, figures.filtering
    own = ranking.estimates[HEAD]
    label = find_metric(ranking.metric).words
    scope = "decisions" if component_of(figures.decision) else "turns that call a tool"
    evidence = [
        *(_filter_evidence(filtering) if filtering else ()),
        _deferral(figures),
        _shortlist(figures),
        f"On the {scope} in successful runs, the head's {label} ({ranking.metric}) is {own.in_words()}, "
        f"from {own.n:,} tasks.",
        *ranking.evidence(label),
    ]
    notes = [
        *(figures.live.notes if figures.live else ()),
        *(_assumptions(filtering) if filtering else ()),
        *notes,
    ]
    return Verdict(_recommendation(figures), evidence, list(_doubts(figures)), notes, findings)


def _recommendation(figures: Figures) -> str:
    ranking, deferral, filtering = figures.ranking, figures.deferral, figures.filtering
    rival = ""
    if ranking.winner != HEAD:
        rival = f"{ranking.named(str(ranking.winner), True)} predicts the agent's choice at least as well as the head."
    elif not ranking.beats_baselines:
        rival = f"The head is not clearly better than {ranking.named(str(ranking.best_baseline))}."
    if component_of(figures.decision):
        if deferral.achieved is None:
            keep = f"Keep the LLM for {figures.decision}: the head is not reliably right on any share of it."
            return f"{keep} {rival}".strip()
        cost = "" if deferral.cost_saved is None else f" (${deferral.cost_saved:,.2f})"
        saves = f", which saves {deferral.calls_saved:,.0f} of the logged LLM calls{cost}" * bool(
            deferral.calls_saved
        )
        return f"Let the head make {deferral.kept:.0%} of the {figures.decision} decisions{saves}. {rival}".strip()
    if filtering is None:
        return f"Train this head again before you act on it: it was never measured in a live loop. {rival}".strip()
    return f"{_filter_advice(filtering)} {rival}".strip()


def _filter_advice(filtering: Filtering) -> str:
    offered = filtering.policies.loc[ALL, "tools"]
    if not filtering.priced:
        return "Keep sending all tools for now: the logs lack their definitions, so no saving can be shown."
    if filtering.recommended is None:
        return f"Keep sending all {offered:,.0f} tools: filtering does not pay."
    row = filtering.policies.loc[filtering.recommended]
    lost = 1 - filtering.coverage(filtering.recommended, int(row["k"])).estimate  # rounded as in the evidence
    return (
        f"Filter the {offered:,.0f} tools: sending {LISTS[filtering.recommended].format(k=int(row['k']))} cuts the "
        f"input cost by {row['saved']:.0%}, and {lost:.0%} of runs would lack a tool that they used."
    )


def _filter_evidence(filtering: Filtering) -> Iterator[str]:
    rows, chosen = filtering.policies.to_dict("index"), filtering.recommended

    def spent(row: dict) -> str:
        dollars = "" if math.isnan(row["cost_usd"]) else f" for ${row['cost_usd']:,.2f}"
        return f"{row['input_tokens']:,} input tokens{dollars}"

    if filtering.priced:
        yield f"With all tools, the held-out runs read {spent(rows[ALL])}."
    short = [policy for policy in POLICIES if rows[policy]["k"] < rows[ALL]["k"]]
    for policy in sorted(short, key=lambda policy: (policy != chosen, -rows[policy]["saved"])):
        row = rows[policy]
        held = filtering.coverage(policy, row["k"])
        change = f"{-row['saved']:+.0%} ({-row['saved_high']:+.0%} to {-row['saved_low']:+.0%})"
        cost = f"{spent(row)}, a change in cost of {change}; " * filtering.priced
        yield (
            f"With {LISTS[policy].format(k=row['k'])}: {cost}{1 - held.estimate:.0%} of runs "
            f"({1 - held.high:.0%} to {1 - held.low:.0%}) would lack a tool."
        )
    if chosen and any(rows[policy]["saved"] > rows[chosen]["saved"] + 0.005 for policy in short):
        yield (
            "No list is clearly cheaper than the one recommended, once each run that lacks a tool is paid for again."
        )
    if names := [policy for policy in POLICIES if policy not in short]:
        yield f"For the coverage asked, these tasks support no {' or '.join(names)} list short of all tools."


def _deferral(figures: Figures) -> str:
    deferral, live = figures.deferral, figures.live
    tools = component_of(figures.decision) is None
    if deferral.achieved is None:
        never = (
            "The head always defers: over all turns, replies and failed runs included, these tasks cannot show that "
            f"it agrees with the agent on {deferral.quality:.0%} of those it keeps."
        )
        for best in deferral.curve.nlargest(1, "ci_low").itertuples():
            never += (
                f" At best it is {best.value:.1%} ({best.ci_low:.1%} to {best.ci_high:.1%}), on the surest "
                f"{best.kept:.0%} of turns."
            )
        return never
    achieved = deferral.achieved
    if live is None:
        right = achieved.in_words(percent=True)
        return (
            f"On the surest {deferral.kept:.0%} of the decisions that it was shown, the head scored {right}."
        )
    does = (
        "its shortlist holds every tool of the run in"
        if deferral.metric.startswith("all@")
        else "agrees with the agent on"
    )
    saves = " That saves no LLM call, since the LLM still writes the arguments." * tools
    return (
        f"Asked at all {live.turns:,} turns, the head keeps {deferral.kept:.0%} and {does} at least {achieved.low:.1%} "
        f"of those; on the tasks that chose its threshold, {achieved.estimate:.1%}.{saves}"
    )


def _shortlist(figures: Figures) -> str:
    shortlist = figures.shortlist
    if shortlist is None:
        return ""
    if shortlist_size(shortlist) is None:
        return (
            f"For {shortlist.coverage:.0%} coverage, these tasks support no shortlist but all the candidates."
        )
    unit = "the turns that call a tool" if figures.decision == NEXT_CALL else "decisions"
    return f"Its top {shortlist.k:,} hold all that is needed in {shortlist.achieved.in_words(percent=True)} of {unit}."


def _doubts(figures: Figures) -> Iterator[str]:
    live, deferral = figures.live, figures.deferral
    if live is None:
        yield (
            "This head is from an earlier release. It was measured only on successful runs, at turns known to make "
            "the decision, and does not know when the agent replies instead: in a live loop it agrees less often."
        )
        return
    if figures.decision == NEXT_CALL and live.calling == live.turns:
        yield "Every logged turn calls a tool, so the head cannot know when the agent replies instead."
    tools = live.by_tool
    weak = tools[(tools["kept"] >= _FEWEST_KEPT) & (tools["agreement"] < deferral.quality - _FAR_BELOW)]
    if len(weak):
        worst = weak.nsmallest(3, "agreement").itertuples()
        listed = ", ".join(f"{row.Index} ({row.agreement:.0%} of {row.kept:,})" for row in worst)
        yield f"The head agrees much less often on the kept turns where it names {listed}."
    if figures.filtering is not None and figures.filtering.recommended is not None:
        yield "The replay assumes that the agent acts alike with fewer tools. Run ToolFilter in shadow mode first."


def _assumptions(filtering: Filtering) -> Iterator[str]:
    if not filtering.priced:
        yield "To price the tool list, give the definitions with read_logs(tools=...) or --tools."
        return
    prices = filtering.prices
    yield (
        f"Costs count input only, at {CHARS_PER_TOKEN} characters a token where the logs record no tokens, with a "
        f"prompt cache that never expires, reads at {prices.cache_read:g} and writes at {prices.cache_write:g} times "
        "the input price, and that any change of the tool list empties."
    )
    if prices.input is None:
        yield "For dollars, give the agent's prices with agent_prices= or --price."
    yield from filtering.notes

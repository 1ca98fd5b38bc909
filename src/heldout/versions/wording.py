"""The verdict on versions, in words."""

from typing import Any

import numpy as np

from heldout.results.verdict import Verdict
from heldout.versions.measures import COST, SCORE

_MAX_DESCRIBED = 3
_HOPELESS = 100  # times the tasks that there are


def verdict(result: Any) -> Verdict:
    """Which version of a `RunComparison` to use, and why."""
    current, later = result.versions[0], [name for name in result.ranking.estimates if name in result.changes]
    evidence = [sentence for name in later[:_MAX_DESCRIBED] for sentence in _against_current(result, name)]
    if len(later) > 1:
        evidence += result.ranking.evidence(f"{result.metric}{', lower by' * result.lower_is_better}")
    shared = result.results.shared
    fewest, most = result.results.trials[:, shared].min(), result.results.trials[:, shared].max()
    scope = (
        f"Means over the {shared.sum():,} tasks that every version ran, with "
        f"{fewest if fewest == most else f'{fewest} to {most}'} trial{'s' * int(most > 1)} each. "
        f"{'Lower' if result.lower_is_better else 'Higher'} is better; intervals are 95%; {current} "
        "is taken as the current version."
    )
    unpriced = [name for name, own in result.estimates.items() if COST in own and not own[COST].n]
    notes = [scope, *[f"No cost is logged for {', '.join(unpriced)}."] * bool(unpriced), *result.notes]
    return Verdict(_recommendation(result, later[0]), evidence, (), notes, result.findings)


def _recommendation(result: Any, best_new: str) -> str:
    current, ranking = result.versions[0], result.ranking
    new, old = (_amount(result, result.ci(name).estimate) for name in (best_new, current))
    if ranking.winner == best_new and ranking.beats(current):
        ties = ranking.contenders[1:]
        others = f"{len(ties)} other versions" if len(ties) > _MAX_DESCRIBED else ", ".join(ties)
        return (
            f"Switch to {best_new}: it does better than {current}, {new} against "
            f"{old}.{f' {others} may be as good.' * bool(others)}"
        )
    if result.margin and result.non_inferior(best_new):
        return (
            f"You can switch to {best_new}: it is shown to be within your margin of {current}, {new} "
            f"against {old}."
        )
    if ranking.winner == current and len(ranking.contenders) == 1:
        rival = best_new if len(result.changes) == 1 else f"every other version; the nearest is {best_new}"
        return f"Keep {current}: it does better than {rival}, {old} against {new}."
    if result.gain(best_new).low > 0:
        return (
            f"Keep {current} for now: {best_new} leads, {new} against {old}, but the best of {len(result.changes)} "
            "new versions could lead that far by luck. Compare the two alone, on new tasks."
        )
    if ranking.winner == current:  # the nearest version may be beaten, and a further one not
        best_new = ranking.contenders[1]
        new = _amount(result, result.ci(best_new).estimate)
    return f"Keep {current} for now: these tasks cannot tell {best_new} from it, {new} against {old}."


def _against_current(result: Any, name: str) -> list[str]:
    current, percent = result.versions[0], _in_percent(result)
    change, (won, lost, tied) = result.changes[name], result.wins(name, result.versions[0])
    sentences = [
        f"{name} minus {current}: {change[SCORE].in_words(signed=True, percent=percent)}. "
        f"It won {won:,} tasks, lost {lost:,} and tied {tied:,}."
    ]
    if repeated := [measure for measure in change if measure.startswith("pass^")]:
        own, other = (result.ci(each, repeated[-1]).estimate for each in (name, current))
        k = repeated[-1].removeprefix("pass^")
        sentences.append(
            f"It passes {k} trials in a row (pass^{k}) on {own:.1%} of tasks, and {current} on {other:.1%}."
        )
    if COST in change and (cost := change[COST]).n:
        paid, before = result.results.values(name, COST), result.results.values(current, COST)
        both = ~np.isnan(paid + before)
        where = f", on the {cost.n:,} tasks where both logged it" * (cost.n < change[SCORE].n)
        sentences.append(
            f"A trial costs {_cost(paid[both].mean())}, against {_cost(before[both].mean())}: "
            f"{_cost(cost.estimate, '+')} ({_cost(cost.low, '+')} to {_cost(cost.high, '+')}){where}."
        )
    return [*sentences, _what_would_settle(result, name)]


def _what_would_settle(result: Any, name: str) -> str:
    gain, current = result.gain(name), result.versions[0]
    if gain.low > 0 or gain.high < -(result.margin or 0) or (result.margin and result.non_inferior(name)):
        return ""
    more = result.more_tasks(name, current, gain.estimate + (result.margin or 0))
    if more > _HOPELESS * gain.n:
        return (
            f"The difference is too near {'the margin' if result.margin else 'zero'}, given how much tasks "
            "vary, for more of them to be likely to settle it."
        )
    return (
        f"If that difference holds, about {float(f'{more:.2g}'):,.0f} more tasks would settle it, "
        "four times in five."
    )


def _in_percent(result: Any) -> bool:
    """Where lower is better, only a rate of failures is a share: a delay may be under 1 too."""
    results = result.results
    if not (results.is_share and result.lower_is_better):
        return results.is_share
    return np.allclose(np.nan_to_num(results.scores) * results.trials, results.trials - results.passes)


def _amount(result: Any, value: float) -> str:
    return (
        f"{value:.1%}" if _in_percent(result) else f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    )


def _cost(value: float, sign: str = "") -> str:
    return f"{value:{sign}.3g}" if abs(value) < 999 else f"{value:{sign},.0f}"

"""Operating points of a head, chosen from its out-of-fold scores."""

import bisect
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from heldout.base.errors import InputError, check_share
from heldout.crossval.scoring import as_slates, checked_metric, decision_values
from heldout.crossval.uncertainty import Resampling, mean_estimate, metric_bounds, task_means, task_totals
from heldout.metrics.confidence import confidences
from heldout.metrics.decisions import all_found, recall
from heldout.stats.bounded import LEAN
from heldout.stats.interval import Interval

if TYPE_CHECKING:
    from heldout.crossval.result import CVResult

CURVE_POINTS = 20


@dataclass(frozen=True, eq=False)
class Shortlist:
    """How many candidates to pass on.

    Attributes:
        k: The shortlist size. With too few tasks to promise the coverage, it is the largest slate.
        coverage: The share of decisions asked for.
        achieved: The share of decisions whose top `k` held every needed candidate.
        curve: That share (``value``, ``ci_low``, ``ci_high``) and the ``recall`` at each ``k``.
    """

    k: int
    coverage: float
    achieved: Interval
    curve: pd.DataFrame

    def __str__(self) -> str:
        return (
            f"For {self.coverage:.0%} coverage, shortlist {self.k}: that held every needed candidate in "
            f"{self.achieved.estimate:.0%} of decisions ({self.achieved.low:.0%} to {self.achieved.high:.0%}), "
            "as a mean over tasks."
        )


@dataclass(frozen=True, eq=False)
class Deferral:
    """Which decisions the head keeps, and which it passes to the LLM.

    Attributes:
        metric: What quality is measured in.
        quality: The level that the lower bound of the kept decisions must reach.
        threshold: Keep a decision whose confidence is at least this. Infinite when no point is good enough.
        kept: The share of decisions kept.
        achieved: The metric on the kept decisions.
        calls_saved: How many of the table's decisions were kept.
        cost_saved: Their cost, if the cost of one was given.
        curve: The same at each threshold tried.
    """

    metric: str
    quality: float
    threshold: float
    kept: float
    achieved: Interval | None
    calls_saved: float
    cost_saved: float | None
    curve: pd.DataFrame

    def __str__(self) -> str:
        if self.achieved is None:
            return (
                f"No share of the decisions can be shown to reach {self.metric} {self.quality:g}: defer all."
            )
        cost = "" if self.cost_saved is None else f" (about ${self.cost_saved:,.2f})"
        return (
            f"Keeping the surest {self.kept:.0%} of decisions gives {self.metric} {self.achieved.estimate:.3f} "
            f"({self.achieved.low:.3f} to {self.achieved.high:.3f}) on them and saves {self.calls_saved:,.0f} "
            f"LLM calls{cost}."
        )


def shortlist(result: "CVResult", coverage: float) -> Shortlist:
    """Conformal risk control (Angelopoulos et al. 2022) with the task as the unit."""
    check_share("coverage", coverage)
    table = result.table
    checked_metric(table, "all@1", {})
    if not table.labels.any():
        raise InputError(f"No decision has a relevant candidate in {table.spec.label!r}.")
    slates = [as_slates(table, scores) for scores in result.score_columns()]

    def complete(k: int) -> np.ndarray:
        return np.mean([all_found(own, k) for own in slates], axis=0)

    def suffices(k: int) -> bool:
        shares = task_means(table, complete(k))
        # The next task may be a miss, so it is counted as one.
        return bool(np.nansum(shares) / (np.count_nonzero(~np.isnan(shares)) + 1) >= coverage - 1e-12)

    largest = int(np.diff(table.offsets).max())
    k = 1 + bisect.bisect_left(range(1, largest), True, key=suffices)
    spread = np.geomspace(1, largest, CURVE_POINTS).round().astype(int).tolist()
    sizes = sorted({k, *range(1, min(largest, 10) + 1), *spread})
    intervals = {
        size: mean_estimate(*task_totals(table, complete(size)), (0, 1), Resampling())[0] for size in sizes
    }
    curve = pd.DataFrame([{"k": size, **interval.as_row()} for size, interval in intervals.items()]).drop(
        columns="n"
    )
    curve["recall"] = [
        np.nanmean(task_means(table, np.mean([recall(own, size) for own in slates], axis=0)))
        for size in sizes
    ]
    return Shortlist(k, coverage, intervals[k], curve)


def deferral(result: "CVResult", quality: float, metric: str, cost_per_decision: float | None) -> Deferral:
    """The largest share of the surest decisions whose lower bound reaches `quality`."""
    table = result.table
    bounds = metric_bounds(table, metric)
    if not math.isfinite(quality) or (bounds == (0, 1) and not 0 <= quality <= 1):
        raise InputError(
            f"quality must be a value of {metric}, from {bounds[0]:g} to {bounds[1]:g}, not {quality!r}."
        )
    if cost_per_decision is not None and not 0 <= cost_per_decision < math.inf:
        raise InputError(f"cost_per_decision must be 0 or more, not {cost_per_decision!r}.")
    values = np.array([decision_values(table, scores, metric) for scores in result.score_columns()])
    values = np.nan_to_num(values)  # a head that answers where nothing is relevant is wrong
    sureness = _confidences(result)
    thresholds = np.unique(np.quantile(sureness, np.arange(CURVE_POINTS) / CURVE_POINTS, method="lower"))
    rows, intervals = [], []
    for threshold in thresholds:
        kept = sureness >= threshold
        sums, counts = (
            np.bincount(table.decision_groups, part.mean(axis=0)) for part in (values * kept, kept)
        )
        intervals.append(mean_estimate(sums, counts, bounds, Resampling("decision"))[0])
        point = {"threshold": threshold, "kept": kept.mean(), **intervals[-1].as_row()}
        rows.append(point | {"calls_saved": counts.sum()})
    curve = pd.DataFrame(rows).drop(columns="n")
    curve["cost_saved"] = curve["calls_saved"] * (np.nan if cost_per_decision is None else cost_per_decision)
    good = np.flatnonzero(curve["ci_low"] >= quality)
    threshold, share, achieved, calls = math.inf, 0.0, None, 0.0
    if good.size:
        threshold, share, calls = curve.loc[good[0], ["threshold", "kept", "calls_saved"]].tolist()
        achieved = intervals[good[0]]
    saved = None if cost_per_decision is None else calls * cost_per_decision
    return Deferral(metric, quality, threshold, share, achieved, calls, saved, curve)


def tasks_needed(result: "CVResult", metric: str, width: float, confidence: float) -> int:
    """Solve the variance of the default interval's draws for the number of tasks."""
    if not width > 0:
        raise InputError(f"width must be more than 0, not {width!r}.")
    z = NormalDist().inv_cdf((1 + check_share("confidence", confidence)) / 2)
    values = result.per_group(metric).to_numpy()
    near, far = sorted(abs(bound - values.mean()) for bound in metric_bounds(result.table, metric))
    imagined = LEAN * far**2 + (1 - LEAN) * near**2
    wanted, spread = (width / (2 * z)) ** 2, float(values.var())
    # The draws' variance with n tasks is about (n * spread + imagined) / n**2.
    return max(2, math.ceil((spread + math.sqrt(spread**2 + 4 * wanted * imagined)) / (2 * wanted)))


def _confidences(result: "CVResult") -> np.ndarray:
    """How sure the model was, by seed and decision."""
    table = result.table
    if table.spec.kind != "single":
        starts = table.offsets[:-1]
        return np.array(
            [confidences(table.spec.kind, table.in_order(own), starts) for own in result.score_columns()]
        )
    if result.confidence is None:
        raise InputError(
            f"{result.name} gave no confidence; deferral needs its score_with_confidence method."
        )
    return np.minimum.reduceat(result.confidence.to_numpy()[table.order], table.offsets[:-1]).T

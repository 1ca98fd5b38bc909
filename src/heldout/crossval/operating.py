"""Operating points of a head, chosen from its out-of-fold scores. Every task weighs the same in them."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist

import numpy as np
import pandas as pd

from heldout.base.errors import InputError, check_share
from heldout.crossval.out_of_fold import OutOfFold
from heldout.crossval.scoring import as_slates, checked_metric, decision_values, metric_bounds, task_means
from heldout.crossval.uncertainty import retraining_of
from heldout.metrics.confidence import confidences
from heldout.metrics.decisions import all_found, find_metric, recall
from heldout.stats.bounded import PRIOR_WEIGHT, bounded_ci
from heldout.stats.interval import Interval
from heldout.stats.retraining import NO_RETRAINING, Retraining

CURVE_POINTS = 20
# Intervals at this level hold at all of 20 nested shares at once in about 95% of samples (Pocock 1977).
POINTWISE_CONFIDENCE = 0.99


@dataclass(frozen=True, eq=False)
class Shortlist:
    """How many candidates to pass on.

    Attributes:
        k: The shortlist size. With too few tasks to promise the coverage, it is the largest slate.
        coverage: The share of decisions asked for.
        achieved: The share of decisions whose top `k` held every needed candidate, with `k` chosen without their task.
        curve: The share (``value``, ``ci_low``, ``ci_high``) and the ``recall`` at each given ``k``.

    Examples:
        >>> import heldout
        >>> result = heldout.cross_validate(heldout.BM25(), heldout.datasets.load("generated/tool-choice"))
        >>> print(result.shortlist(coverage=0.8))
        For 80% coverage, shortlist ...: that held every needed candidate in ... of decisions ...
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
        kept: The share of decisions kept, as a mean over tasks.
        achieved: The metric on the kept decisions. Its lower bound is the promise: it allows for the choice of the
            threshold on the same tasks, which the estimate does not.
        calls_saved: How many of the table's decisions were kept.
        cost_saved: Their cost, if the cost of one was given.
        curve: The figures at each threshold tried, with intervals that hold for all of them at once.

    Examples:
        >>> import heldout
        >>> result = heldout.cross_validate(heldout.Chance(), heldout.datasets.load("generated/tool-choice"))
        >>> print(result.deferral(quality=0.9))
        On no part of the decisions can the share of right picks be shown to reach 0.9: defer all.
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
        words = find_metric(self.metric).words
        if self.achieved is None:
            return f"On no part of the decisions can the {words} be shown to reach {self.quality:.3g}: defer all."
        cost = "" if self.cost_saved is None else f" (about ${self.cost_saved:,.2f})"
        saving = f" That saves {self.calls_saved:,.0f} LLM calls{cost}." if self.calls_saved else ""
        return (
            f"On the surest {self.kept:.0%} of decisions, the {words} is at least {self.achieved.low:.3f}; on the "
            f"tasks that chose the threshold it was {self.achieved.estimate:.3f}.{saving}"
        )


def shortlist(result: OutOfFold, coverage: float) -> Shortlist:
    """`choose_shortlist` for a result, with the recall at each size."""
    table = result.table
    checked_metric(table, "all@1", {})
    if not table.labels.any():
        raise InputError(f"No decision has a relevant candidate in {table.spec.label!r}.")
    slates = [as_slates(table, scores) for scores in result.score_columns()]
    found = choose_shortlist(
        lambda k: np.mean([all_found(own, k) for own in slates], axis=0),
        table.decision_groups,
        coverage,
        int(np.diff(table.offsets).max()),
        lambda k: retraining_of(result, f"all@{k}"),
    )
    recalls = [
        np.nanmean(task_means(table, np.mean([recall(own, k) for own in slates], axis=0)))
        for k in found.curve["k"]
    ]
    return replace(found, curve=found.curve.assign(recall=recalls))


def choose_shortlist(
    complete: Callable[[int], np.ndarray],
    groups: np.ndarray,
    coverage: float,
    largest: int,
    retraining: Callable[[int], Retraining] = lambda k: NO_RETRAINING,
) -> Shortlist:
    """Conformal risk control (Angelopoulos et al. 2022) with the task as the unit.

    ``complete(k)`` says of each decision whether its top `k` hold all it needs, or is NaN. `groups` numbers the
    decisions' tasks, and `largest` is the largest slate.
    """
    check_share("coverage", coverage)

    @cache
    def shares(k: int) -> np.ndarray:
        values = np.asarray(complete(k), float)
        present = ~np.isnan(values)
        sums, counts = np.bincount(groups[present], values[present]), np.bincount(groups[present])
        return sums[counts > 0] / counts[counts > 0]

    def least_size(task: int | None = None) -> int:
        """That which the tasks support; with `task`, if it missed nothing and so had no say."""

        def suffices(k: int) -> bool:
            held = totals(k) + (0 if task is None else 1 - shares(k)[task])
            return bool(held / (shares(k).size + 1) >= coverage - 1e-12)  # the next task may be a miss

        return 1 + bisect.bisect_left(range(1, largest), True, key=suffices)

    totals = cache(lambda k: shares(k).sum())
    k = least_size()
    spread = np.geomspace(1, largest, CURVE_POINTS).round().astype(int).tolist()
    sizes = sorted({k, *range(1, min(largest, 10) + 1), *spread})
    intervals = {size: bounded_ci(shares(size), retraining=retraining(size)) for size in sizes}
    curve = pd.DataFrame([{"k": size, **interval.as_row()} for size, interval in intervals.items()])
    achieved = intervals[k]
    if 1 < k < largest:
        # The size is just large enough for these very tasks, so each is judged at the one that the others choose.
        judged = shares(k).copy()
        for task in np.flatnonzero(shares(k - 1) < judged).tolist():
            judged[task] = shares(least_size(task))[task]
        fair = bounded_ci(judged, retraining=retraining(k))
        achieved = replace(achieved, estimate=fair.estimate, low=min(fair.low, achieved.low))
    return Shortlist(k, coverage, achieved, curve.drop(columns="n"))


def deferral(result: OutOfFold, quality: float, metric: str, cost_per_decision: float | None) -> Deferral:
    """`choose_deferral` for a result."""
    table = result.table
    values = np.array([decision_values(table, scores, metric) for scores in result.score_columns()])
    return choose_deferral(
        np.nan_to_num(values),  # a head that answers where nothing is relevant is wrong
        _confidences(result),
        table.decision_groups,
        quality,
        metric,
        bounds=metric_bounds(table, metric),
        cost_per_decision=cost_per_decision,
        retraining=retraining_of(result, metric),
    )


def choose_deferral(
    values: np.ndarray,
    confidence: np.ndarray,
    groups: np.ndarray,
    quality: float,
    metric: str,
    *,
    bounds: tuple[float, float] = (0.0, 1.0),
    cost_per_decision: float | None = None,
    retraining: Retraining = NO_RETRAINING,
) -> Deferral:
    """The largest share of the surest decisions whose lower bound reaches `quality`.

    `values` and `confidence` have an entry for each decision, or a row of them for each seed. A confidence of
    minus infinity is never kept. `groups` numbers the decisions' tasks.
    """
    if not math.isfinite(quality) or (bounds == (0, 1) and not 0 <= quality <= 1):
        raise InputError(
            f"quality must be a value of {metric}, from {bounds[0]:g} to {bounds[1]:g}, not {quality!r}."
        )
    if cost_per_decision is not None and not 0 <= cost_per_decision < math.inf:
        raise InputError(f"cost_per_decision must be 0 or more, not {cost_per_decision!r}.")
    values, confidence = np.atleast_2d(values, confidence)
    decisions, keepable = np.bincount(groups), confidence[confidence > -np.inf]
    levels = np.arange(CURVE_POINTS) / CURVE_POINTS
    rows, intervals = [], []
    for threshold in np.unique(np.quantile(keepable, levels, method="lower")) if keepable.size else ():
        kept = confidence >= threshold
        sums, counts = (np.bincount(groups, part.mean(axis=0)) for part in (values * kept, kept))
        used = counts > 0
        shares = counts[used] / decisions[used]
        found = bounded_ci(
            sums[used] / decisions[used],
            shares,
            bounds,
            confidence=POINTWISE_CONFIDENCE,
            retraining=retraining,
        )
        intervals.append(replace(found, confidence=0.95))
        share = shares.sum() / np.count_nonzero(decisions)
        rows.append((threshold, share, found.estimate, found.low, found.high, counts.sum()))
    curve = pd.DataFrame(
        rows, columns=["threshold", "kept", "value", "ci_low", "ci_high", "calls_saved"], dtype=float
    )
    curve["cost_saved"] = curve["calls_saved"] * (np.nan if cost_per_decision is None else cost_per_decision)
    good = np.flatnonzero(curve["ci_low"] >= quality)
    threshold, share, achieved, calls = math.inf, 0.0, None, 0.0
    if good.size:
        threshold, share, calls = curve.loc[good[0], ["threshold", "kept", "calls_saved"]].tolist()
        achieved = intervals[good[0]]
    saved = None if cost_per_decision is None else calls * cost_per_decision
    return Deferral(metric, quality, threshold, share, achieved, calls, saved, curve)


def tasks_needed(result: OutOfFold, metric: str, width: float, confidence: float) -> int:
    """Solve the variance of the default interval's draws for the number of tasks."""
    if not width > 0:
        raise InputError(f"width must be more than 0, not {width!r}.")
    z = NormalDist().inv_cdf((1 + check_share("confidence", confidence)) / 2)
    values = result.per_group(metric).to_numpy()
    near, far = sorted(abs(bound - values.mean()) for bound in metric_bounds(result.table, metric))
    prior = PRIOR_WEIGHT * far**2 + (1 - PRIOR_WEIGHT) * near**2
    wanted, spread = (width / (2 * z)) ** 2, float(values.var())
    # The draws' variance with n tasks is about (n * spread + prior) / n**2.
    effective = (spread + math.sqrt(spread**2 + 4 * wanted * prior)) / (2 * wanted)
    return max(2, math.ceil(effective * (1 + retraining_of(result, metric).inflation)))


def _confidences(result: OutOfFold) -> np.ndarray:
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

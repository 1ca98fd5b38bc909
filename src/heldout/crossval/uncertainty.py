"""From out-of-fold results to an interval and p-value, always resampling whole tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from heldout.base.errors import InputError, unknown
from heldout.crossval.scoring import checked_metric, class_codes
from heldout.crossval.table import DecisionTable
from heldout.stats import bootstrap, bounded
from heldout.stats.interval import (
    DEFAULT_RESAMPLES,
    DEFAULT_SEED,
    Interval,
    check_resampling,
    p_value,
)
from heldout.stats.macro_f1 import class_counts, macro_f1_test

if TYPE_CHECKING:
    from heldout.crossval.result import CVResult

LEVELS = ("group", "decision")
METHODS = (bounded.METHOD, *bootstrap.METHODS)
METRIC_OPTIONS = ("tie_break", "threshold")


@dataclass(frozen=True)
class Resampling:
    """The options of an interval."""

    level: str = "group"
    method: str = bounded.METHOD
    n_resamples: int = DEFAULT_RESAMPLES
    confidence: float = 0.95
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        if self.level not in LEVELS:
            raise unknown("level", self.level, LEVELS)
        if self.method not in METHODS:
            raise unknown("interval method", self.method, METHODS)
        check_resampling(self.n_resamples, self.confidence, self.seed)


def split_options(level: str, kw: dict[str, Any]) -> tuple[Resampling, dict[str, Any]]:
    """Keyword options sorted into those of the interval and those of the metric."""
    own = [field.name for field in fields(Resampling)[1:]]
    for name in kw:
        if name not in (*own, *METRIC_OPTIONS):
            raise unknown("option", name, (*own, *METRIC_OPTIONS))
    resampling = Resampling(level, **{name: kw[name] for name in own if name in kw})
    return resampling, {name: kw[name] for name in METRIC_OPTIONS if name in kw}


def estimate(
    results: Sequence["CVResult"],
    metric: str,
    level: str,
    kw: dict[str, Any],
    values: Callable[..., np.ndarray] | None = None,
) -> tuple[Interval, float]:
    """The interval and p-value of one result's metric, or of the first minus the second on the same table.

    `values` stands in for `CVResult.values`, so that many comparisons can share a cache of it.
    """
    resampling, options = split_options(level, kw)
    table = results[0].table
    floor, ceiling = metric_bounds(table, metric)
    bounds = (floor, ceiling) if len(results) == 1 else (floor - ceiling, ceiling - floor)
    if checked_metric(table, metric, options).compute is None:
        return _macro_f1_estimate(results, bounds, resampling)
    first, *second = ((values or type(result).values)(result, metric, **options) for result in results)
    if np.isnan(first).all():
        raise InputError(
            f"{metric} has no value: no decision has a relevant candidate in {table.spec.label!r}."
        )
    return mean_estimate(*task_totals(table, first - second[0] if second else first), bounds, resampling)


def mean_estimate(
    sums: np.ndarray, counts: np.ndarray, bounds: tuple[float, float], resampling: Resampling
) -> tuple[Interval, float]:
    """The interval and p-value of a mean, from each task's sum and number of decisions."""
    sums, counts = sums[counts > 0], counts[counts > 0]
    totals, sizes = (sums / counts, None) if resampling.level == "group" else (sums, counts)
    settings = resampling.n_resamples, resampling.confidence, resampling.seed
    if resampling.method == bounded.METHOD:
        return bounded.bounded_test(totals, sizes, bounds, *settings)
    interval, draws = bootstrap.resampled_interval(totals, sizes, resampling.method, *settings)
    return interval, p_value(draws)


def task_totals(table: DecisionTable, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each task's sum and number of the per-decision values that exist."""
    present = ~np.isnan(values)
    tasks, n_tasks = table.decision_groups[present], len(table.groups)
    return np.bincount(tasks, values[present], n_tasks), np.bincount(tasks, minlength=n_tasks)


def task_means(table: DecisionTable, values: np.ndarray) -> np.ndarray:
    """Each task's mean of the per-decision values; NaN where it has none."""
    sums, counts = task_totals(table, values)
    return np.divide(sums, counts, out=np.full(sums.size, np.nan), where=counts > 0)


def metric_bounds(table: DecisionTable, metric: str) -> tuple[float, float]:
    """The worst and the best value that one decision can have."""
    if checked_metric(table, metric, {}).needs != "rewards":
        return 0.0, 1.0
    worst, best = float(table.rewards.min()), float(table.rewards.max())
    return (worst, best) if worst < best else (min(worst, 0.0), max(best, 1.0))


def _macro_f1_estimate(
    results: Sequence["CVResult"], bounds: tuple[float, float], resampling: Resampling
) -> tuple[Interval, float]:
    if resampling.method == "BCa":
        raise unknown("interval method for macro_f1", "BCa", METHODS[:2])
    table = results[0].table
    decisions = np.bincount(table.decision_groups).astype(float)
    sizes = decisions if resampling.level == "decision" else np.ones(decisions.size)
    row_weights = (sizes / decisions)[table.group_codes] / np.diff(table.offsets)[table.decision_codes]
    terms = [
        (sign / len(result.seeds), class_counts(*class_codes(table, scores), table.group_codes, row_weights))
        for sign, result in zip((1, -1), results, strict=False)
        for scores in result.score_columns()
    ]
    settings = resampling.n_resamples, resampling.confidence, resampling.seed
    return macro_f1_test(terms, bounds, resampling.method, *settings)

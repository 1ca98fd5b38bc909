"""Each version's value on each task, and the intervals that follow from them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from heldout.base.errors import check_share, unknown
from heldout.stats.bootstrap import possible_range
from heldout.stats.bounded import bounded_test
from heldout.stats.interval import DEFAULT_RESAMPLES, DEFAULT_SEED, Interval

SCORE, COST = "score", "cost"
MAX_K = 16
_NEARLY_ALL = 0.9  # of the tasks must have k trials, for a mean of those to stand for all
_POWER = 0.8
_RESAMPLES_PER_RIVAL = 200  # the least p-value must survive the correction


@dataclass(frozen=True, eq=False)
class TaskResults:
    """Arrays with a row for each version and a column for each task that any version ran.

    Attributes:
        versions: Their names, the current one first.
        tasks: Their ids, masked.
        scores: The mean over the trials; NaN where none has a score.
        costs: Likewise.
        trials: How many trials have a score.
        passes: How many scored 1, or 0 where lower is better.
        unscored: How many have none.
    """

    versions: tuple[str, ...]
    tasks: np.ndarray
    scores: np.ndarray
    costs: np.ndarray
    trials: np.ndarray
    passes: np.ndarray
    unscored: np.ndarray

    @cached_property
    def shared(self) -> np.ndarray:
        """Which tasks every version has a score on. All figures are means over these."""
        return self.trials.min(axis=0) > 0

    @cached_property
    def is_share(self) -> bool:
        """Whether the scores lie between 0 and 1."""
        return possible_range(self.scores[:, self.shared].ravel()) == (0, 1)

    @cached_property
    def measures(self) -> tuple[str, ...]:
        """The score, pass^k for each k that the trials allow, and the cost if any is logged."""
        fewest = self.trials.min(axis=0)[self.shared]
        ks = [k for k in range(2, MAX_K + 1) if np.mean(fewest >= k) >= _NEARLY_ALL]
        passable = self.is_share and self.passes.any()
        return (
            SCORE,
            *(f"pass^{k}" for k in ks if passable),
            *[COST] * bool(np.nan_to_num(self.costs).any()),
        )

    def row(self, version: str) -> int:
        """A version's row in the arrays."""
        if version not in self.versions:
            raise unknown("version", version, self.versions)
        return self.versions.index(version)

    def values(self, version: str, measure: str) -> np.ndarray:
        """A version's value on each shared task; NaN where it has none."""
        row = self.row(version)
        if measure not in (*self.measures, "pass^1"):
            raise unknown("metric", measure, self.measures)
        if measure in (SCORE, COST):
            return (self.scores if measure == SCORE else self.costs)[row, self.shared]
        # The chance that k trials, drawn without replacement, all pass: unbiased for pass^k.
        passes, trials = self.passes[row, self.shared], self.trials[row, self.shared]
        drawn = range(k := int(measure.removeprefix("pass^")))
        chance = np.prod([np.maximum(passes - i, 0) / np.maximum(trials - i, 1) for i in drawn], axis=0)
        return np.where(self.trials.min(axis=0)[self.shared] >= k, chance, np.nan)

    def range_of(self, measure: str, *versions: str | None) -> tuple[float, float]:
        """The least and greatest value that a task could have, judged by these versions if they vary, else by all."""
        if measure not in (SCORE, COST) or (measure == SCORE and self.is_share):
            return 0.0, 1.0
        values = self.scores[:, self.shared] if measure == SCORE else self.costs
        own = values[[self.row(name) for name in versions if name is not None]]
        if np.unique(own := own[~np.isnan(own)]).size > 1:
            values = own
        unit = float(np.nanmax(np.abs(values))) / 2  # values under 1, such as dollars, are no shares
        low, high = possible_range(values.ravel() / unit)
        return low * unit, high * unit

    def test(self, a: str, b: str | None, measure: str, confidence: float = 0.95) -> tuple[Interval, float]:
        """The interval and p-value of `a`'s mean, or of `a` minus `b`."""
        if b is not None and self.row(a) < self.row(b):  # both orders of a pair share their draws
            difference, p_value = self.test(b, a, measure, confidence)
            return negated(difference), p_value
        if (key := (a, b, measure, check_share("confidence", confidence))) not in self._tested:
            self._tested[key] = self._test(*key)
        return self._tested[key]

    @cached_property
    def _tested(self) -> dict[tuple[str, str | None, str, float], tuple[Interval, float]]:
        return {}

    def _test(self, a: str, b: str | None, measure: str, confidence: float) -> tuple[Interval, float]:
        values, (low, high) = self.values(a, measure), self.range_of(measure, a, b)
        if b is not None:
            values, (low, high) = values - self.values(b, measure), (low - high, high - low)
        known = values[~np.isnan(values)]
        if not known.size:
            return Interval(math.nan, math.nan, math.nan, "no interval", 0, confidence), math.nan
        n_resamples = max(DEFAULT_RESAMPLES, _RESAMPLES_PER_RIVAL * len(self.versions))
        return bounded_test(known, None, (low, high), n_resamples, confidence, DEFAULT_SEED)

    def tasks_needed(self, a: str, b: str, gap: float) -> float:
        """How many tasks in all show a difference of `gap` four times in five, if they vary as these do."""
        differences, (low, high) = self.values(a, SCORE) - self.values(b, SCORE), self.range_of(SCORE, a, b)
        # As in the interval, one more task may lie at a bound.
        variance = (differences.var() * differences.size + (high - low) ** 2) / (differences.size + 1)
        reach = NormalDist().inv_cdf(0.975) + NormalDist().inv_cdf(_POWER)
        return math.ceil(variance * (reach / gap) ** 2) if abs(gap) > 1e-9 * (high - low) else math.inf


def negated(interval: Interval) -> Interval:
    """The interval of the same quantity with the other sign."""
    return replace(interval, estimate=0.0 - interval.estimate, low=-interval.high, high=-interval.low)

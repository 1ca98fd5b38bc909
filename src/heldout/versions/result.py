"""What `compare_runs` found."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from heldout.results.finding import Finding
from heldout.results.ranking import Ranking, all_pairs
from heldout.results.result import Result
from heldout.results.verdict import Verdict
from heldout.stats.interval import Interval
from heldout.versions import wording
from heldout.versions.findings import missing_results
from heldout.versions.measures import SCORE, TaskResults, negated


@dataclass(frozen=True, eq=False, repr=False)
class RunComparison(Result):
    """Versions compared on the tasks that all of them ran.

    A `metric` below is ``"score"`` (or the score's own name), ``"pass^k"`` for a number k, or ``"cost"``.

    Attributes:
        results: Each version's values on each task.
        metric: What the sources call the score.
        margin: How much worse than the current version a new one may be, if that was given.
        lower_is_better: Whether the ranking is by the negative of the score.
        estimates: The interval of each version and metric.
        changes: The same for each later version minus the current one.
        ranking: Which version is best, and which others it is shown to beat.
        notes: How the sources were read.
        libraries: The versions of Python and the libraries.
    """

    results: TaskResults
    metric: str
    margin: float | None
    lower_is_better: bool
    estimates: dict[str, dict[str, Interval]]
    changes: dict[str, dict[str, Interval]]
    ranking: Ranking
    notes: tuple[str, ...]
    libraries: dict[str, str]

    __repr__ = Result.__str__

    @classmethod
    def of(
        cls,
        results: TaskResults,
        metric: str,
        margin: float | None,
        lower_is_better: bool,
        notes: tuple[str, ...],
        libraries: dict[str, str],
    ) -> "RunComparison":
        """Work out every interval that the verdict and the summary show."""
        current, *later = results.versions

        def intervals(a: str, b: str | None) -> dict[str, Interval]:
            return {measure: results.test(a, b, measure)[0] for measure in results.measures}

        estimates = {name: intervals(name, None) for name in results.versions}
        ranking = Ranking.of(
            metric,
            {name: negated(own[SCORE]) if lower_is_better else own[SCORE] for name, own in estimates.items()},
            lambda a, b: results.test(*((b, a) if lower_is_better else (a, b)), SCORE),
        )
        changes = {name: intervals(name, current) for name in later}
        return cls(results, metric, margin, lower_is_better, estimates, changes, ranking, notes, libraries)

    @property
    def versions(self) -> tuple[str, ...]:
        """Their names, the current one first."""
        return self.results.versions

    def ci(self, version: str, metric: str | None = None, *, confidence: float = 0.95) -> Interval:
        """A version's mean over tasks."""
        stored = self.estimates.get(version, {}).get(measure := self._measure(metric))
        return (
            stored
            if stored and confidence == stored.confidence
            else self.results.test(version, None, measure, confidence)[0]
        )

    def compare(self, a: str, b: str, metric: str | None = None, *, confidence: float = 0.95) -> Interval:
        """The paired difference, `a` minus `b`."""
        measure, current = self._measure(metric), self.versions[0]
        stored = self.changes.get(b if a == current else a, {}).get(measure) if current in (a, b) else None
        if stored and confidence == stored.confidence:
            return negated(stored) if a == current else stored
        return self.results.test(a, b, measure, confidence)[0]

    def comparisons(self, metric: str | None = None) -> pd.DataFrame:
        """Every pair's difference, with p-values before and after Holm's correction for all pairs."""
        return all_pairs(self.ranking.estimates, lambda a, b: self.results.test(a, b, self._measure(metric)))

    def gain(self, version: str) -> Interval:
        """How much better a version is than the current one, whichever way the score points."""
        change = self.compare(version, self.versions[0])
        return negated(change) if self.lower_is_better else change

    def non_inferior(self, version: str) -> bool:
        """Whether a version is shown to be less than `margin` worse than the current one."""
        return self.gain(version).low > -(self.margin or 0.0)

    def wins(self, a: str, b: str) -> tuple[int, int, int]:
        """On how many tasks `a` did better than `b`, worse, and the same."""
        differences = self.results.values(a, SCORE) - self.results.values(b, SCORE)
        signs = np.sign(differences.round(12)) * (-1 if self.lower_is_better else 1)
        return int((signs > 0).sum()), int((signs < 0).sum()), int((signs == 0).sum())

    def more_tasks(self, a: str, b: str, gap: float | None = None) -> float:
        """About how many more tasks would show a difference of `gap`, by default the one seen. Infinite for 0."""
        difference = self.compare(a, b)
        if gap is None and difference.excludes_zero:
            return 0
        needed = self.results.tasks_needed(a, b, difference.estimate if gap is None else gap)
        return max(needed - difference.n, math.ceil(difference.n / 10))

    def unpaired(self) -> dict[str, list[str]]:
        """For each version, the tasks that it has a score on and some other version has not."""
        results = self.results
        return {
            name: results.tasks[(results.trials[row] > 0) & ~results.shared].tolist()
            for row, name in enumerate(self.versions)
        }

    def per_task(self) -> pd.DataFrame:
        """Each version's mean score on each task that any version ran."""
        return pd.DataFrame(self.results.scores.T, pd.Index(self.results.tasks, name="task"), self.versions)

    def summary(self) -> pd.DataFrame:
        """One row for each version and metric."""
        rows = {
            (name, measure): found.as_row()
            for name, own in self.estimates.items()
            for measure, found in own.items()
            if found.n
        }
        return pd.DataFrame.from_dict(rows, "index").rename_axis(["version", "metric"])

    @cached_property
    def findings(self) -> list[Finding]:  # type: ignore[override]
        """Tasks and trials without a score, which may be the very ones that failed."""
        gains = {name: self.gain(name) for name in self.changes}
        return list(missing_results(self.results, gains, -1 if self.lower_is_better else 1))

    def verdict(self) -> Verdict:
        """Which version to use, and why."""
        return wording.verdict(self)

    def provenance(self) -> dict[str, Any]:
        return {"score": self.metric, "margin": self.margin, **self.libraries}

    def _measure(self, metric: str | None) -> str:
        return SCORE if metric is None or metric.lower() in (self.metric.lower(), "mean") else metric

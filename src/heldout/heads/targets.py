"""The labels of the training decisions, as matrices for the models of the context to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from heldout.heads.encoder import Encoded, Encoder
from heldout.heads.ridge import EXACT_ROWS
from heldout.heads.slates import TableSlates

_MOST_CELLS = 30_000_000  # decisions times targets
_TRUST_IN_SIMILARITY = 0.7  # log-odds for each standard deviation within the slate


@dataclass
class Labelled:
    """The training decisions, with a target for each entry and a task number and inner fold for each decision.

    The matrices have one row for each decision, and a column for each of the first `count` ranks of a key.
    """

    table: TableSlates
    targets: np.ndarray
    tasks: np.ndarray
    folds: np.ndarray

    @cached_property
    def rate(self) -> float:
        """The mean target, kept off 0 and 1."""
        return float((self.targets.sum(dtype=float) + 0.5) / (len(self.targets) + 1))

    @cached_property
    def _decisions(self) -> np.ndarray:
        return np.arange(len(self.folds)).repeat(self.table.sizes)

    def keys(self, encoder: Encoder) -> list[np.ndarray]:
        """For every entry, the rank of its candidate and of its level in each own category."""
        table, order, columns = self.table, self.table.table.order, encoder.own_columns
        classes = np.arange(len(table.names))
        codes = np.tile(classes, len(order)) if table.single else table.table.candidate_codes[order]
        levels = zip(columns.categories, columns.levels, strict=True)
        own = [level.ranks(table.source.coded(name))[order] for name, level in levels]
        return [encoder.candidates.ranks((codes, table.names)), *own]

    def count_targets(self, ranks: np.ndarray, n_keys: int) -> int:
        """How many values of a key get a target. Labels play no part, or having one would give them away."""
        offers, n = np.bincount(ranks[ranks >= 0]), len(self.folds)
        if self.table.single:
            return len(offers)
        if offers[offers > 1].sum() < 0.05 * len(ranks):  # new decisions will hardly offer them again
            return 0
        frequent = int((offers >= (1 if n <= EXACT_ROWS else 4)).sum())
        return min(frequent, _MOST_CELLS // n // n_keys, max(1_000_000 // n, 2048))

    def leads(self, keys: list[np.ndarray], counts: list[int]) -> np.ndarray:
        """The decision's lead over the overall rate, then that of each value of each key over its decision."""
        sizes = self.table.sizes
        means = np.bincount(self._decisions, self.targets) / sizes
        # A slate of one has no rest to lead, so there the lead is over the overall rate.
        leads = self.targets - np.where(sizes > 1, means, self.rate)[self._decisions]
        parts = [self._means(leads, ranks, count) for ranks, count in zip(keys, counts, strict=True)]
        return np.hstack([(means - self.rate).astype(np.float32)[:, None], *parts])

    def surprises(self, encoded: Encoded, count: int) -> np.ndarray:
        """Each candidate's lead over what its similarities suggest: what is left for labels to teach."""
        slates = encoded.slates
        scores = slates.standardize(np.concatenate([encoded.similarities, encoded.stem_similarities]))
        shares = slates.softmax(_TRUST_IN_SIMILARITY * slates.standardize(scores.mean(axis=0)))
        expected = np.minimum(shares * slates.total(self.targets), 1)
        return self._means(self.targets - expected, encoded.candidates, count)

    def chosen(self, ranks: np.ndarray, count: int) -> Any:
        """The targets themselves, as a SciPy matrix."""
        from scipy import sparse

        kept = (self.targets > 0) & (ranks >= 0) & (ranks < count)
        places = self._decisions[kept], ranks[kept]
        return sparse.csr_array((self.targets[kept], places), shape=(len(self.folds), count))

    def _means(self, values: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
        n, known = len(self.folds), (ranks >= 0) & (ranks < count)
        cells = self._decisions[known] * count + ranks[known]
        with np.errstate(invalid="ignore"):  # NaN marks what the decision did not offer
            means = np.bincount(cells, values[known], n * count) / np.bincount(cells, minlength=n * count)
        return means.astype(np.float32).reshape(n, count)

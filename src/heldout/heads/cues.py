"""What each stem of the context says about each candidate, taken alone.

A ridge shares the credit among all terms, so a telling word fades beside a second request, or among few examples.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.heads.sparse import Rows, SparseMatrix, side_by_side

_IMAGINED = 2  # average decisions that each stem starts with
_POWER = 8  # a sum of such powers is close to a maximum, and is still a matrix product


@dataclass
class Cues:
    """`lifts` has one row for each stem, and two columns for each candidate."""

    lifts: SparseMatrix

    @classmethod
    def fit(cls, stems: Sequence[Rows], chosen: Any, folds: np.ndarray) -> tuple["Cues", np.ndarray]:
        """The model of all decisions, and for each one with a fold what a model without that fold predicts.

        `chosen` is a sparse matrix of the labels, with one row for each decision.
        """
        rows = side_by_side(stems)
        present, held = rows.sign(), folds[folds >= 0]
        sums = np.empty((len(held), 2 * chosen.shape[1]), np.float32)
        for fold in np.unique(held):
            lifts = _lifts(present[folds != fold], chosen[folds != fold])
            sums[held == fold] = (rows[folds == fold] @ lifts).toarray()
        return cls(SparseMatrix.of(_lifts(present, chosen))), _from_sums(sums)

    def predict(self, stems: Sequence[Rows]) -> np.ndarray:
        """For each row, the strongest cue for each candidate, then all of them together as in naive Bayes."""
        return _from_sums(self.lifts.multiply(stems))


def _lifts(present: Any, chosen: Any) -> Any:
    from scipy import sparse

    together = (present.T @ chosen).tocoo()
    usual = (chosen.sum(axis=0) / (chosen.shape[0] + 1))[together.col]
    rate = (together.data + _IMAGINED * usual) / (present.sum(axis=0)[together.row] + _IMAGINED)
    raised = rate > usual
    rate, usual, stems, candidates = rate[raised], usual[raised], together.row[raised], together.col[raised]
    values = np.concatenate([((rate - usual) / (1 - usual)) ** _POWER, np.log(rate / usual) / 4])
    places = np.tile(stems, 2), np.concatenate([candidates, candidates + chosen.shape[1]])
    return sparse.csr_array((values, places), shape=(present.shape[1], 2 * chosen.shape[1]))


def _from_sums(sums: np.ndarray) -> np.ndarray:
    out = sums.reshape(len(sums), 2, -1)
    out[:, 0] = np.sqrt(np.sqrt(np.sqrt(out[:, 0])))
    return out

"""Ridge regression on sparse rows, with many targets at once and predictions made out of fold.

Few columns are solved exactly through the normal equations, and few rows through their kernel matrix; both
give the out-of-fold predictions in closed form. Anything else is solved by dual coordinate descent as in
LIBLINEAR, in time linear in the data.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from heldout.heads.learners.descent import coordinate_descent
from heldout.heads.sparse import Rows, SparseMatrix, product, side_by_side

EXACT_ROWS = 1000
_EXACT_COLUMNS = 400
_DENSE_CELLS = 50_000_000
_PENALTIES = (0.3, 8.0)  # for clean and for noisy labels, relative to a row's squared length
_BIAS = 0.3  # the squared value of the constant feature, likewise
_PROBLEMS_AT_ONCE = 128
_CELLS_AT_ONCE = 16_000_000
_LARGEST_EXPANDED = 4_000_000
_SLOW_STEPS = 50_000
_FEW_TARGETS = 32
_LARGEST_UNROUNDED = 10_000
_ROUNDING_STEP = 0.12  # moves a prediction by 2% to 3% of a typical target
_ROUNDING_SAVES = 6  # about so many rounded weights take the room of one number of the dual form
_DUAL_ROUNDING_STEP = 2.0**-11  # there the weights are the training rows
_SAMPLE_ROWS = 2000


@dataclass
class Ridge:
    """Predicts ``rows @ weights [@ dual] + bias``, with the targets repeated for each penalty."""

    weights: SparseMatrix
    dual: np.ndarray | None
    bias: np.ndarray

    def __post_init__(self) -> None:
        inner, outer = (self.bias.size,) * 2 if self.dual is None else self.dual.shape
        if (self.weights.width, outer, self.bias.ndim) != (inner, self.bias.size, 2):
            raise ValueError("the parts of a ridge do not fit each other")

    def predict(self, blocks: Sequence[Rows]) -> np.ndarray:
        """An array indexed by row, penalty and target."""
        out = self.weights.multiply(blocks)
        if self.dual is not None:
            out = product(out, self.dual)
        return out.reshape(len(out), *self.bias.shape) + self.bias


def fit_ridge(
    blocks: Sequence[Rows],
    targets: np.ndarray,
    one_sided: np.ndarray,
    folds: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Ridge, np.ndarray]:
    """The model of all rows, and for each row with a fold what a model without that fold predicts.

    Args:
        targets: One column for each target; NaN where it was not observed.
        one_sided: The targets for which overshooting is no error (used with many rows only).
        folds: Each row's fold, or -1 for a row that is never held out.
    """
    rows = side_by_side(blocks)
    n, width = rows.shape
    damping = _damping(rows)
    rows.data *= damping[rows.indices]
    scale = max(float(np.square(rows.data).sum(dtype=float)) / n, 1e-6)
    observed = targets[:_SAMPLE_ROWS][~np.isnan(targets[:_SAMPLE_ROWS])]
    size = np.sqrt(
        np.square(observed).sum(dtype=float) / max(observed.size, 1) / scale
    )  # of a typical weight
    step = float(2 ** np.floor(np.log2(max(_ROUNDING_STEP * size, 1e-20))))
    if width <= min(n, _EXACT_COLUMNS) and n * width <= _DENSE_CELLS:
        model, predictions = _solve_primal(rows, np.nan_to_num(targets), folds, scale)
    elif n <= EXACT_ROWS:
        model, predictions = _solve_dual(rows, np.nan_to_num(targets), folds, scale)
    else:
        model, predictions = _descend(rows, targets, one_sided, folds, scale, step, rng)
    model.weights.values *= damping.repeat(np.diff(model.weights.offsets))
    if len(model.weights.values) > _LARGEST_UNROUNDED:  # most become zero, so a file is many times smaller
        model.weights = model.weights.rounded(step if model.dual is None else _DUAL_ROUNDING_STEP)
    return model, predictions


def _damping(rows: Any) -> np.ndarray:
    """Shrinks each column's size to its spread, so that boilerplate in every row does not drown the rest."""
    sums, squares = (np.bincount(rows.indices, values, rows.shape[1]) for values in (rows.data, rows.data**2))
    return np.sqrt(np.maximum(1 - sums**2 / (rows.shape[0] * squares + 1e-30), 0)).astype(np.float32)


def _with_constant(rows: Any, scale: float) -> Any:
    from scipy import sparse

    constant = sparse.csr_array(np.full((rows.shape[0], 1), np.sqrt(_BIAS * scale), np.float32))
    return sparse.hstack([rows, constant], format="csr")


def _from_weights(weights: Any, n_targets: int, scale: float) -> Ridge:
    """From the weights of `_with_constant` rows."""
    from scipy import sparse

    weights = sparse.csr_array(weights)
    bias = (np.sqrt(_BIAS * scale) * weights[-1:].toarray()).astype(np.float32)
    return Ridge(SparseMatrix.of(weights[:-1]), None, bias.reshape(-1, n_targets))


def _solve_primal(
    rows: Any, targets: np.ndarray, folds: np.ndarray, scale: float
) -> tuple[Ridge, np.ndarray]:
    design = _with_constant(rows, scale).toarray()
    members = [folds == fold for fold in range(-1, folds.max() + 1)]
    parts = (design[member].astype(float) for member in members)
    grams, moments = zip(
        *[(x.T @ x, x.T @ targets[m]) for x, m in zip(parts, members, strict=True)], strict=True
    )

    def solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
        ridge = scale * np.eye(len(gram))
        return np.hstack([np.linalg.solve(gram + penalty * ridge, moment) for penalty in _PENALTIES])

    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
    predictions = np.empty((len(targets), len(_PENALTIES) * targets.shape[1]), np.float32)
    for held, own_gram, own_moment in zip(members[1:], grams[1:], moments[1:], strict=True):
        predictions[held] = design[held] @ solve(gram - own_gram, moment - own_moment)
    model = _from_weights(solve(gram, moment), targets.shape[1], scale)
    return model, predictions[folds >= 0].reshape(-1, *model.bias.shape)


def _solve_dual(rows: Any, targets: np.ndarray, folds: np.ndarray, scale: float) -> tuple[Ridge, np.ndarray]:
    order = np.argsort(folds, kind="stable")  # each fold becomes a block on the diagonal
    by_term, targets = rows[order].T.tocsr(), targets[order]
    bounds = np.searchsorted(folds[order], np.arange(folds.max() + 2))
    members = list(itertools.starmap(slice, itertools.pairwise(bounds)))
    common = np.diff(by_term.indptr) > max(len(targets) // 24, 4)  # BLAS is faster for these
    dense, rare = by_term[common].toarray(), by_term[~common]
    gram = dense.T @ dense + (rare.T @ rare).toarray() + np.float32(_BIAS * scale)
    duals = np.empty((len(targets), len(_PENALTIES), targets.shape[1]), np.float32)
    predictions = np.empty_like(duals)
    for number, penalty in enumerate(_PENALTIES):
        inverse = _inverse(gram, penalty * scale)
        # A fold's own targets are multiplied by exactly zero, so not even rounding carries them over.
        blocks = [inverse[fold, fold].copy() for fold in members]
        for fold in members:
            inverse[fold, fold] = 0
        duals[:, number] = inverse @ targets
        for fold, block in zip(members, blocks, strict=True):
            predictions[order[fold], number] = -np.linalg.inv(block) @ duals[fold, number]
            duals[fold, number] += block @ targets[fold]
    bias, dual = _BIAS * scale * duals.sum(axis=0), duals.reshape(len(targets), -1)
    # Multiplied out, the model scores faster but may be far larger.
    spread = np.diff(by_term.indptr).astype(float)
    size, steps_as_dual = np.count_nonzero(spread) * dual.shape[1], spread @ spread / len(targets)
    smaller = size < _ROUNDING_SAVES * (rows.nnz + dual.size)
    if size < rows.nnz + dual.size or (size < _LARGEST_EXPANDED and (smaller or steps_as_dual > _SLOW_STEPS)):
        return Ridge(
            SparseMatrix.of_full_rows(by_term[spread > 0] @ dual, spread > 0), None, bias
        ), predictions[folds >= 0]
    return Ridge(SparseMatrix.of(by_term), dual, bias), predictions[folds >= 0]


def _inverse(gram: np.ndarray, penalty: float) -> np.ndarray:
    from scipy.linalg import lapack

    matrix, diagonal = gram.copy().T, np.diag_indices(len(gram))  # in LAPACK's order
    matrix[diagonal] += penalty
    upper, _ = lapack.spotri(lapack.spotrf(matrix, overwrite_a=True)[0], overwrite_c=True)
    upper[diagonal] /= 2
    return upper + upper.T


def _descend(
    rows: Any,
    targets: np.ndarray,
    one_sided: np.ndarray,
    folds: np.ndarray,
    scale: float,
    step: float,
    rng: np.random.Generator,
) -> tuple[Ridge, np.ndarray]:
    from scipy import sparse

    n_targets, n_folds = targets.shape[1], folds.max() + 1
    penalties = np.array(_PENALTIES if n_targets <= _FEW_TARGETS else _PENALTIES[:1]) * scale
    rows = _with_constant(rows, scale)
    # Most terms occur in one row only. They act as a further penalty on that row, so sweeps need no weights for them.
    is_lone = np.bincount(rows.indices, minlength=rows.shape[1]) <= 1
    lone, rows = rows[:, is_lone], rows[:, ~is_lone]
    places = np.argsort(
        np.argsort(is_lone, kind="stable")
    )  # of each column, among the shared and then the lone
    row_penalties = lone.power(2).sum(axis=1).astype(float)
    # Each fold, penalty and target is a problem of its own, and one sweep over the rows serves many.
    # The last "fold" holds nothing out.
    fold, penalty, target = np.indices((n_folds + 1, len(penalties), n_targets)).reshape(3, -1)
    at_once = max(
        min(n_targets * max(_PROBLEMS_AT_ONCE // n_targets, 1), _CELLS_AT_ONCE // max(rows.shape)), 1
    )
    held_folds = folds[folds >= 0]
    predictions = np.empty((len(held_folds), len(penalties), n_targets), np.float32)
    pieces = []
    for problems in np.split(np.arange(len(fold)), range(at_once, len(fold), at_once)):
        goals = targets.take(target[problems], axis=1)
        goals[folds[:, None] == fold[problems]] = np.nan
        settings = one_sided[target[problems]], penalties[penalty[problems]]
        dual, weights = coordinate_descent(rows, row_penalties, goals, *settings, rng)
        for number in np.unique(fold[problems]):
            own = problems[fold[problems] == number]
            own_weights, own_dual = (
                part[:, own[0] - problems[0] :][:, : len(own)] for part in (weights, dual)
            )
            if number == n_folds:
                parts = _sparse(own_weights, step), lone.T.tocsr() @ _sparse(own_dual, step)
                pieces.append(sparse.vstack(parts, format="csr")[places])
            else:
                held = np.flatnonzero(held_folds == number)[:, None]
                predictions[held, penalty[own], target[own]] = rows[folds == number] @ own_weights
    return _from_weights(sparse.hstack(pieces, format="csr"), n_targets, scale), predictions


def _sparse(weights: np.ndarray, step: float) -> Any:
    """Without those that would be rounded to zero, which would fill memory first."""
    from scipy import sparse

    large = np.abs(weights) > step / 2 * (weights.size > _LARGEST_UNROUNDED)
    order: Any = "F" if large.flags.f_contiguous else "C"  # a search along memory is many times faster
    places = np.unravel_index(np.flatnonzero(large.ravel(order)), large.shape, order)
    return sparse.csr_array((weights[places], places), shape=weights.shape)

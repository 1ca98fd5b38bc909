"""Dual coordinate descent (Hsieh et al. 2008) for many ridge problems on the same sparse rows.

Two kernels take the same steps and round alike. They differ in the order of their loops, and so in speed.
"""

from typing import Any

import numpy as np

from heldout.compiled.jit import kernel

_EPOCHS = 5
_SELDOM = 0.2  # with a smaller share of goals observed, vector instructions mostly work on the rest


def coordinate_descent(
    rows: Any,
    row_penalties: np.ndarray,
    goals: np.ndarray,
    one_sided: np.ndarray,
    penalties: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The dual values and the weights. They have a column for each problem, like `goals`, where NaN is unobserved."""
    observed = ~np.isnan(goals)
    training = np.flatnonzero(observed.any(axis=1))
    order = np.concatenate([rng.permutation(training) for _ in range(_EPOCHS)])
    # Candidates that are offered together have neighbouring ranks, so a row's goals often lie in a short span.
    spans = np.column_stack([observed.argmax(axis=1), goals.shape[1] - observed[:, ::-1].argmax(axis=1)])
    offsets, lengths = rows.indptr.astype(np.uint64), np.zeros(len(goals))
    _add_squares(offsets, rows.data, lengths)
    shared = (
        offsets,
        rows.indices.astype(np.uint32),
        rows.data,
        lengths,
        row_penalties,
        one_sided,
        penalties,
        order,
    )
    if observed.sum() < _SELDOM * np.diff(spans[training]).sum():
        goals = goals.T.copy()
        dual, weights = np.zeros_like(goals), np.zeros((len(goals), rows.shape[1]), np.float32)
        _by_problem(*shared, goals, dual, weights, np.empty_like(order))
        return dual.T, weights.T
    dual, weights = np.zeros_like(goals), np.zeros((rows.shape[1], goals.shape[1]), np.float32)
    scratch = np.empty(goals.shape[1], np.float32), np.empty(goals.shape[1], np.uint32)
    _by_row(*shared, goals, dual, weights, spans.astype(np.uint64), *scratch)
    return dual, weights


@kernel
def _add_squares(offsets: np.ndarray, values: np.ndarray, lengths: np.ndarray) -> None:
    for row in range(len(lengths)):
        for entry in range(offsets[row], offsets[row + 1]):
            lengths[row] += values[entry] * values[entry]


@kernel(inline=True)
def _next_dual(
    goal: float, predicted: float, dual: float, length: float, penalty: float, one_sided: bool
) -> float:
    after = dual + (goal - predicted - penalty * dual) / (length + penalty)
    return 0.0 if np.isnan(goal) or (one_sided and (after > 0) != (goal > 0)) else after


@kernel
def _by_problem(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    row_penalties: np.ndarray,
    one_sided: np.ndarray,
    penalties: np.ndarray,
    order: np.ndarray,
    goals: np.ndarray,
    dual: np.ndarray,
    weights: np.ndarray,
    observing: np.ndarray,
) -> None:
    """One problem at a time, whose weights then stay in the processor's cache. Problems are the first axis."""
    for problem in range(len(goals)):
        count = 0
        for row in order:
            observing[count] = row
            count += not np.isnan(goals[problem, row])
        for visit in range(count):
            row, predicted = observing[visit], np.float32(0)
            for entry in range(offsets[row], offsets[row + 1]):
                predicted += values[entry] * weights[problem, columns[entry]]
            before, penalty = dual[problem, row], penalties[problem] + row_penalties[row]
            after = _next_dual(
                goals[problem, row], predicted, before, lengths[row], penalty, one_sided[problem]
            )
            if after != before:
                dual[problem, row], step = after, np.float32(after - before)
                for entry in range(offsets[row], offsets[row + 1]):
                    weights[problem, columns[entry]] += values[entry] * step


@kernel
def _by_row(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    row_penalties: np.ndarray,
    one_sided: np.ndarray,
    penalties: np.ndarray,
    order: np.ndarray,
    goals: np.ndarray,
    dual: np.ndarray,
    weights: np.ndarray,
    spans: np.ndarray,
    steps: np.ndarray,
    moved: np.ndarray,
) -> None:
    """One row at a time, in all the problems of its span at once. Problems are the second axis."""
    for row in order:
        first, stop, n_moved = spans[row, 0], spans[row, 1], 0
        _predict(columns, values, offsets[row], offsets[row + 1], weights, first, stop, steps)
        for problem in range(first, stop):
            before, penalty = dual[row, problem], penalties[problem] + row_penalties[row]
            after = _next_dual(
                goals[row, problem], steps[problem], before, lengths[row], penalty, one_sided[problem]
            )
            dual[row, problem], steps[problem], moved[n_moved] = after, after - before, problem
            n_moved += after != before
        for entry in range(offsets[row], offsets[row + 1]):
            column, value = columns[entry], values[entry]
            if 8 * n_moved > stop - first:
                for problem in range(first, stop):
                    weights[column, problem] += value * steps[problem]
            else:
                for number in range(n_moved):
                    weights[column, moved[number]] += value * steps[moved[number]]


@kernel(inline=True)
def _predict(
    columns: np.ndarray,
    values: np.ndarray,
    start: int,
    end: int,
    weights: np.ndarray,
    first: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Four entries at a time, so that the processor waits for their weights together."""
    for problem in range(first, stop):
        out[problem] = 0
    rest = np.int64(end) - np.int64(end - start) % 4
    for entry in range(np.int64(start), rest, 4):
        a, b, c, d = columns[entry], columns[entry + 1], columns[entry + 2], columns[entry + 3]
        of_a, of_b, of_c, of_d = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
        for problem in range(first, stop):
            half = out[problem] + of_a * weights[a, problem] + of_b * weights[b, problem]
            out[problem] = half + of_c * weights[c, problem] + of_d * weights[d, problem]
    for entry in range(rest, np.int64(end)):
        column, value = columns[entry], values[entry]
        for problem in range(first, stop):
            out[problem] += value * weights[column, problem]

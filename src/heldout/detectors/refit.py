"""A scikit-learn or PyOD detector on a stream."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.base import codec
from heldout.base.errors import InputError, check_count
from heldout.detectors.core.events import Event, Names, as_number, as_table, bad_score, names_of
from heldout.detectors.core.history import DEFAULT_WINDOW, FittedOnHistory
from heldout.detectors.core.program import BlockRun
from heldout.detectors.core.rng import resolve_seed
from heldout.detectors.core.state import State
from heldout.detectors.core.window import MAX_WINDOW
from heldout.detectors.estimators import describe_estimator

PROBES = 4  # events scored both together and alone, to see whether an estimator looks across a batch


class Refit(FittedOnHistory):
    """A batch detector from scikit-learn or PyOD, fitted once on the first events or again on a sliding window.

    Scores are 0 until the first fit, and higher is more anomalous with either library. The events between two fits
    are scored in one call, with the result of scoring them one by one. An estimator whose scores depend on the rest
    of a batch, as those of PyOD's ECOD and COPOD do, would see later events that way: it gets one event a call.

    The estimator gets the features in the order of their names, unscaled. A saved file holds its parameters and the
    events it was fitted on, so loading fits it again.

    Args:
        estimator: An unfitted estimator with `score_samples` or `decision_function`. It is copied, not changed.
        window: The number of events in each fit. None is the unlabelled history at the start of a compared
            stream, or else 1,000.
        every: The events between fits. None fits once.
        seed: Replaces each ``random_state=None`` in the estimator.

    Examples:
        >>> import numpy as np
        >>> from sklearn.svm import OneClassSVM
        >>> from heldout.detectors import Refit
        >>> rows = np.random.default_rng(0).normal(size=(500, 2))
        >>> rows[400] = 6
        >>> int(Refit(OneClassSVM(), window=200, every=100).score_learn_many(rows)[200:].argmax()) + 200
        400
    """

    id = "refit"
    score_kernel = None
    _window_parameter = "window"
    _fit: tuple[Any, bool] | None = None  # the fitted estimator, and whether it may score a batch

    def __init__(
        self, estimator: Any, window: int | None = None, every: int | None = None, *, seed: int | None = 0
    ) -> None:
        from sklearn.base import clone

        scores = hasattr(estimator, "score_samples") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (scores and hasattr(estimator, "get_params")):
            raise InputError(
                f"estimator must be a scikit-learn or PyOD object with score_samples or decision_function, not "
                f"{estimator!r:.80}. LocalOutlierFactor has them only with novelty=True."
            )
        self.window = self.warmup = check_count(
            "window", DEFAULT_WINDOW if window is None else window, 2, MAX_WINDOW
        )
        self.every = None if every is None else check_count("every", every)
        self.seed = resolve_seed(seed)
        self.estimator = clone(estimator)
        unseeded = [
            k for k, v in self.estimator.get_params().items() if k.endswith("random_state") and v is None
        ]
        self.estimator.set_params(**dict.fromkeys(unseeded, self.seed % 2**32))

    @property
    def runs_blocks(self) -> bool:
        return (type(self).score_one, type(self).learn_one) == (Refit.score_one, Refit.learn_one)

    def allocate(self, inputs: Names) -> State:
        shape = self.window, len(inputs)
        return State(seen=0, latest=np.zeros(shape), fitted_on=np.zeros(shape))

    def score_one(self, x: Event) -> float:
        """The fitted estimator's score of the event."""
        with self._lock:
            score = self._scores(self._bind(names_of(x)).read(x)[None]).item()
        if not np.isfinite(score):
            raise bad_score(score)
        return score

    def learn_one(self, x: Event) -> None:
        """Put the event in the window."""
        with self._lock:
            self._append(self._bind(names_of(x)).read(x)[None])

    def restore(self, snapshot: Any) -> None:
        with self._lock:
            super().restore(snapshot)
            self._fit = None

    def run_block(
        self,
        values: np.ndarray,
        names: Sequence[Any],
        warmup: int = 0,
        timed: bool = False,
        wait_until_ready: bool = False,
    ) -> BlockRun:
        values, names = as_table(values, names)
        scores, done, score_ns, learn_ns, error = np.full(len(values), np.nan), 0, 0, 0, None
        with self._lock:
            warmup = max(warmup, self.window - self.n_samples_seen) if wait_until_ready else warmup
            try:
                inputs = self._bind(names_of(dict.fromkeys(names))).inputs
                position = {name: column for column, name in enumerate(names)}
                values = values[:, [position[name] for name in inputs]]
                good = _leading((np.abs(values) <= self.limit).all(axis=1))
                while done < good:
                    stop = min(done + self._until_fit(), good, warmup if done < warmup else good)
                    start, finite = time.perf_counter_ns(), stop
                    if done >= warmup:
                        scores[done:stop] = self._scores(values[done:stop])
                        finite = done + _leading(np.isfinite(scores[done:stop]))
                    middle = time.perf_counter_ns()
                    self._append(values[done:finite])
                    done = finite
                    score_ns, learn_ns = score_ns + middle - start, learn_ns + time.perf_counter_ns() - middle
                    if finite < stop:
                        raise bad_score(scores[finite].item())
                for name, value in zip(inputs, values[good : good + 1].ravel(), strict=False):
                    as_number(name, value, self.limit)
            except InputError as refusal:
                error = refusal
        return BlockRun(scores[:done], score_ns * timed, learn_ns * timed, error)

    def _until_fit(self) -> int:
        """How many more events it learns before the next fit."""
        beyond = self.state.seen - self.window
        if beyond < 0:
            return -beyond
        return self.every - beyond % self.every if self.every else 2**62

    def _append(self, rows: np.ndarray) -> None:
        """Learn rows that reach to the next fit at most."""
        state, due = self.state, len(rows) == self._until_fit()
        state.seen += len(rows)
        kept = rows[-self.window :]
        state.latest[np.arange(state.seen - len(kept), state.seen) % self.window] = kept
        if due:
            state.fitted_on[:], self._fit = np.roll(state.latest, -state.seen, axis=0), None
        self._learn_count[0], self._fixed = state.seen, state.seen > 0

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        if self.state.seen < self.window:
            return np.zeros(len(rows))
        self._fit = estimator, in_batches = self._fit or self._fitted()
        return _anomaly_scores(estimator, rows) if in_batches else _one_by_one(estimator, rows)

    def _fitted(self) -> tuple[Any, bool]:
        from sklearn.base import clone

        rows, estimator = self.state.fitted_on, clone(self.estimator)
        try:
            estimator.fit(rows.copy())
        except ValueError as error:
            raise InputError(
                f"{estimator!r:.80} could not be fitted on {len(rows):,} events: {error}"
            ) from error
        probes = rows[:PROBES] + np.linspace(-1, 2, len(rows[:PROBES]))[:, None] * rows.std(axis=0)
        try:
            together, alone = _anomaly_scores(estimator, probes), _one_by_one(estimator, probes)
        except (ValueError, IndexError) as error:  # PyOD's COF and SOD seek neighbours only within the batch
            raise InputError(
                f"{estimator!r:.80} cannot score one event at a time, as a stream needs: {error}. "
                "Use another estimator."
            ) from error
        return estimator, np.allclose(together, alone, rtol=1e-9, atol=1e-12)

    def _stored_params(self, params: dict[str, Any]) -> Any:
        return codec.encode(params | {"estimator": describe_estimator(params["estimator"])})

    def _relearn(self, learned: Any) -> None:
        super()._relearn(learned)
        self._fit = None


def _anomaly_scores(estimator: Any, rows: np.ndarray) -> np.ndarray:
    """PyOD's scores rise with how anomalous an event is, and scikit-learn's fall."""
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if hasattr(last, "decision_scores_"):
        return np.ravel(estimator.decision_function(rows.copy()))
    method = estimator.score_samples if hasattr(estimator, "score_samples") else estimator.decision_function
    return -np.ravel(method(rows.copy()))


def _one_by_one(estimator: Any, rows: np.ndarray) -> np.ndarray:
    return np.concatenate([_anomaly_scores(estimator, row[None]) for row in rows])


def _leading(holds: np.ndarray) -> int:
    """How many values at the start are true."""
    return len(holds) if holds.all() else int(holds.argmin())

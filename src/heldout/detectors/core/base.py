"""The base classes of detectors and transformers.

A subclass holds its parameters, builds its `State` in `allocate`, and names its kernels. Checking events,
single events, blocks, pipelines and pickling come with it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heldout.base.errors import InputError
from heldout.detectors.core import loops
from heldout.detectors.core.component import Component, is_stock, join
from heldout.detectors.core.events import Event, Names, as_table, names_of
from heldout.detectors.core.program import BlockRun


class Detector(Component):
    """A detector whose kernels are ``score_kernel(state, x) -> float`` and ``learn_kernel(state, x)``.

    It may add ``check_kernel(state, x)``, which raises `InputError` to refuse an event before either runs,
    and ``ready_kernel(state) -> bool`` if its warm-up is not a count of events.
    """

    higher_is_more_anomalous: bool | None = True
    score_kernel: Any
    _applies = "score_kernel"

    def score_one(self, x: Event) -> float:
        """How anomalous the event is, given those learned so far. Scoring changes nothing."""
        return self._score_event(x)

    def score_learn_many(self, X: ArrayLike, names: Sequence[Any] | None = None) -> np.ndarray:
        """Score, then learn, each row of `X` in compiled code. Columns are named x0, x1, ... by default."""
        values, names = as_table(X, names)
        if not self.runs_blocks:
            scores = np.empty(len(values))
            for row in range(len(values)):
                event = dict(zip(names, values[row].tolist(), strict=True))
                scores[row] = self.score_one(event)
                self.learn_one(event)
            return scores
        run = self.run_block(values, names)
        if run.error:
            raise InputError(f"Row {len(run.scores)}: {run.error}")
        return run.scores

    @property
    def n_samples_seen(self) -> int:
        """How many events it has learned."""
        return self._learn_count.item()

    @property
    def is_ready(self) -> bool:
        """Whether the warm-up is over."""
        if self.n_samples_seen < (self.warmup or 0):
            return False
        ready = getattr(self.ready_kernel, "__func__", self.ready_kernel)
        return ready is loops.always_ready or (self._fixed and bool(ready(self.state)))

    @property
    def is_built_in(self) -> bool:
        """Whether only this framework's code runs, which checks every event and keeps all state in `snapshot`."""
        return is_stock(self)

    @property
    def runs_blocks(self) -> bool:
        """Whether `run_block` is the same as `score_one` and `learn_one`: a subclass may override those."""
        return is_stock(self)

    def run_block(
        self,
        values: np.ndarray,
        names: Sequence[Any],
        warmup: int = 0,
        timed: bool = False,
        wait_until_ready: bool = False,
    ) -> BlockRun:
        """`score_learn_many` for evaluators: it skips a warm-up, measures time and returns any refusal."""
        try:
            program = self._bind(names_of(dict.fromkeys(names)))
        except InputError as error:
            return BlockRun(np.empty(0), 0, 0, error)
        if wait_until_ready:
            warmup = max(warmup, (self.warmup or 0) - self.n_samples_seen)
        return program.run_block(values, names, warmup, timed, wait_until_ready)

    def _score_event(self, x: Event) -> float:
        return self._run_checked(x, Detector.score_one, Detector._score_event)


class Stage(Component):
    """Whatever can stand before a detector: ``stage | detector``."""

    def transform_one(self, x: Event) -> dict[Any, Any]:
        """The event as the next stage sees it. Transforming changes nothing."""
        return self._transform_event(x)

    def __or__(self, following: Any) -> Any:
        return join(self, following)

    def _transform_event(self, x: Event) -> dict[Any, Any]:
        return self._run_checked(x, Stage.transform_one, Stage._transform_event)


class Transformer(Stage):
    """A stage whose kernels are ``transform_kernel(state, x, out)`` and ``learn_kernel(state, x)``."""

    transform_kernel: Any
    _applies = "transform_kernel"

    def outputs(self, inputs: Names) -> Sequence[Any]:
        """The names of the values written to `out`, in order."""
        return inputs

    def _output_names(self, inputs: Names) -> Names:
        return tuple(self.outputs(inputs))

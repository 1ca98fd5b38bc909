"""The base classes of detectors and transformers.

A subclass holds its parameters, builds its `State` in `allocate`, and names its kernels. Checking events,
single events, blocks, pipelines and pickling come with it.
"""

from collections.abc import Sequence
from typing import Any

from heldout.detectors.core.events import Names
from heldout.detectors.core.pipeline import Joinable, ScoringPipeline
from heldout.detectors.core.roles import Scorer, Stage


class Detector(Joinable, Scorer):
    """A detector whose kernels are ``score_kernel(state, x) -> float`` and ``learn_kernel(state, x)``.

    It may add ``check_kernel(state, x)``, which raises `InputError` to refuse an event before either runs,
    and ``ready_kernel(state) -> bool`` if its warm-up is not a count of events. A pipeline that ends in a
    detector counts as one too.

    Examples:
        >>> from heldout.detectors import Detector, State, kernel
        >>> @kernel
        ... def score(state, x):
        ...     return x[0] - state.highest
        >>> @kernel
        ... def learn(state, x):
        ...     state.highest = max(state.highest, x[0])
        >>> class Record(Detector):
        ...     score_kernel, learn_kernel = score, learn
        ...     def allocate(self, inputs):
        ...         return State(highest=0.0)
        >>> Record().score_learn_many([1, 3, 2]).tolist()
        [1.0, 2.0, -1.0]
    """


Detector.register(ScoringPipeline)


class Transformer(Joinable, Stage):
    """A stage whose kernels are ``transform_kernel(state, x, out)`` and ``learn_kernel(state, x)``.

    Examples:
        >>> from heldout.detectors import State, Transformer, kernel
        >>> @kernel
        ... def subtract(state, x, out):
        ...     out[0] = x[0] - state.last
        >>> @kernel
        ... def remember(state, x):
        ...     state.last = x[0]
        >>> class Change(Transformer):
        ...     transform_kernel, learn_kernel = subtract, remember
        ...     def allocate(self, inputs):
        ...         return State(last=0.0)
        >>> change = Change()
        >>> change.learn_one({"bytes": 100})
        >>> change.transform_one({"bytes": 130})
        {'bytes': 30.0}
    """

    transform_kernel: Any
    _applies = "transform_kernel"

    def outputs(self, inputs: Names) -> Sequence[Any]:
        """The names of the values written to `out`, in order."""
        return inputs

    def _output_names(self, inputs: Names) -> Names:
        return tuple(self.outputs(inputs))

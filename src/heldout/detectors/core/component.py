"""What detectors and transformers share: parameters, the features they are tied to, learning and saving."""

import weakref
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from heldout.base import codec
from heldout.base.errors import InputError
from heldout.compiled.jit import NATIVE_CALLS
from heldout.compiled.state import State, buffers, distrust, is_untrusted
from heldout.detectors.core import loops
from heldout.detectors.core.events import Event, Names, check_present, check_same_names, keys_of, names_of
from heldout.detectors.core.model import Model
from heldout.detectors.core.program import Program
from heldout.detectors.core.reader import handle_event
from heldout.detectors.core.state import raw_fields, write_fields


class Component(Model):
    """A detector or transformer. The first event that it learns fixes its set of features.

    Attributes:
        id: Its name in the catalog.
        paper: Where the algorithm comes from.
        warmup: The events it must learn before its output means something, or None if that is not a count.
        limit: It refuses values larger than this in size, so that its arithmetic stays finite.
        state: What it has learned, or None before the first event.
    """

    id: ClassVar[str]
    paper: ClassVar[str] = ""
    warmup: Any = 0
    limit: float = 1e100
    state: Any = None

    learn_kernel: Any = loops.do_nothing
    check_kernel: Any = loops.do_nothing
    ready_kernel: Any = loops.always_ready

    _applies: ClassVar[str]  # the kernel that does not learn
    _unpickled = Model._unpickled | {"_program", "_routed", "_pipelines"}
    _names: Names | None = None
    _fixed = False
    _program: Program | None = None
    _learn_count: np.ndarray  # one count, which kernels raise too
    _pipelines: "weakref.WeakSet[Component]"  # whose programs hold this one's state

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        component = super().__new__(cls)
        component._learn_count = np.zeros(1, np.int64)
        component._pipelines = weakref.WeakSet()
        return component

    def inputs(self, names: Names) -> Sequence[Any]:
        """Which of the sorted feature `names` the kernels get as `x`, in order."""
        return names

    def categorical(self, inputs: Names) -> Collection[Any]:
        """Which inputs are identifiers. They may be text, which reaches kernels as a whole number."""
        return ()

    def allocate(self, inputs: Names) -> State:
        """The state before any learning. It must be the same each time."""
        return State()

    def reset(self) -> None:
        """Forget all that was learned, and the set of features. The seed stays."""
        self.restore(None)

    def learn_one(self, x: Event) -> None:
        """Learn one event. An event that is refused changes nothing."""
        self._learn_event(x)

    def snapshot(self) -> Any:
        """What it has learned, as plain values that `restore` takes."""
        with self._lock:
            return (self._names, [array.copy() for array in self._buffers]) if self._fixed else None

    def restore(self, snapshot: Any) -> None:
        """Return to a snapshot of this model, or of one with the same parameters."""
        with self._lock:
            if snapshot is None:
                self._unbind()
                self.state = self._names = None
                self._fixed, self._learn_count[0] = False, 0
                return
            names, arrays = snapshot
            if not self._fixed or names != self._names:
                self._bind(names)
            own = self._buffers
            if _layout(own) != _layout(arrays):
                raise InputError(f"The snapshot is not of a {self!r}.")
            for array, saved in zip(own, arrays, strict=True):
                array[...] = saved
            self._fixed = True

    @property
    def _buffers(self) -> list[np.ndarray]:
        return [] if self.state is None else [*buffers(self.state).values(), self._learn_count]

    def _learned(self) -> Any:
        if not self._fixed:
            return None
        fields = {} if self.state is None else raw_fields(self.state)
        return {"names": codec.encode(self._names), "count": self._learn_count.item(), "fields": fields}

    def _relearn(self, learned: Any) -> None:
        if learned is None:
            self.reset()
            return
        names, count = codec.decode(learned["names"]), np.int64(learned["count"])
        if not self._fixed or names != self._names:
            self._bind(names)
        if self.state is not None:
            write_fields(distrust(self.state), learned["fields"])
            self._unbind()
        self._fixed, self._learn_count[0] = True, count

    def __getstate__(self) -> dict[str, Any]:
        """Checkpoints recognise a model by this, so it holds nothing that it can do without."""
        kept = super().__getstate__()
        dropped = set() if kept["_learn_count"][0] else {"_learn_count"}
        dropped |= set() if kept.get("_fixed") else {"_names", "state"}
        return {name: value for name, value in kept.items() if name not in dropped}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._learn_count = np.array(self._learn_count, np.int64)  # it can arrive read-only
        if self.state is not None:
            # Kernels trust the layout, so the numbers go into one of our own. A field not pickled stays as allocated.
            pickled, self.state = self.state, self.allocate(self._checked_inputs(self._names or ()))
            write_fields(self.state, raw_fields(self.state) | raw_fields(pickled))
            if is_untrusted(pickled):
                distrust(self.state)

    def _bind(self, names: Names) -> Program:
        """The program for events with these features. Until something is learned, they may still change."""
        if self._fixed and names != self._names:
            check_same_names(self._names or (), names)
        elif names != self._names:
            try:
                state = self.allocate(self._checked_inputs(names))
            except (MemoryError, OverflowError) as error:
                raise InputError(f"{self!r} is too large for {len(names):,} features: {error}") from error
            self._unbind()
            self.state, self._names = state, names
        if self._program is None:
            inputs = self._checked_inputs(names)
            outputs, categorical = self._output_names(inputs), frozenset(self.categorical(inputs))
            self._program = Program(
                names, inputs, outputs, categorical, float(self.limit), self.state, self._kernels(), [self]
            )
        return self._program

    def _unbind(self) -> None:
        """Drop the program, and everything else that points to the state."""
        self._retire_natives()
        self._program = None
        for pipeline in self._pipelines:
            pipeline._unbind()

    def _checked_inputs(self, names: Names) -> Names:
        inputs = tuple(self.inputs(names))
        check_present(inputs, names)
        if not names:
            raise InputError("An event needs at least one feature.")
        return inputs

    def _output_names(self, inputs: Names) -> Names:
        return ()

    def _kernels(self) -> loops.Kernels:
        found = getattr(self, self._applies), self.learn_kernel, self.check_kernel, self.ready_kernel
        return loops.Kernels(*(getattr(each, "__func__", each) for each in found))  # not bound to this object

    def _learn_event(self, x: Event) -> None:
        self._run_checked(x, Component.learn_one, Component._learn_event)

    def _run_checked(self, x: Event, public: Any, checked: Any) -> Any:
        """Handle any event in Python, and leave the plain ones that follow to a kernel."""
        if type(x) is not dict:  # a subclass may have a __getitem__ of its own
            return getattr(self, checked.__name__)({name: x[name] for name in keys_of(x)})
        with self._lock:
            program, learning = self._bind(names_of(x)), public is Component.learn_one
            result = program.run_event(x, learning)
            if NATIVE_CALLS and public.__name__ not in self._natives:
                self._go_native(public, checked, handle_event, *program.for_reader(x, learning, self._lock))
        return result


def _layout(arrays: Sequence[Any]) -> list[Any]:
    return [(np.shape(array), np.asarray(array).dtype) for array in arrays]


def is_stock(component: Component) -> bool:
    """Whether its methods are the framework's. Compiled code would bypass an override."""
    methods = [getattr(component, name, None) for name in ("score_one", "transform_one", "learn_one")]
    modules = [str(getattr(method, "__module__", "")) for method in methods if method]
    return all(module.startswith(("heldout.detectors.core.", "heldout.compiled.")) for module in modules)

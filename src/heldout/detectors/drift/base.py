"""What drift detectors share: one kernel, ``step(state, value) -> bool``, run on a value or a block of them."""

import functools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from heldout.base.errors import InputError
from heldout.compiled import native
from heldout.compiled.jit import NATIVE_CALLS, kernel
from heldout.compiled.state import distrust
from heldout.detectors.core.events import as_number
from heldout.detectors.core.lock import is_free
from heldout.detectors.core.model import Model
from heldout.detectors.core.state import State, raw_fields, write_fields

LIMIT = 1e100


class DriftDetector(Model):
    """Watches numbers, such as a feature, a score or a model's errors, for a lasting change.

    Attributes:
        drift_detected: Whether the latest value completed the evidence of a change.
    """

    step_kernel: Any
    drift_detected: bool
    state: Any

    def allocate(self) -> State:
        """The state before any value. It counts `detections`."""
        raise NotImplementedError

    def reset(self) -> None:
        """Forget every value."""
        with self._lock:
            self._retire_natives()
            self.state, self.drift_detected = self.allocate(), False

    def update(self, value: float) -> Self:
        """Take the next value and set `drift_detected`. A value that is refused changes nothing."""
        return self._update(value)

    def update_many(self, values: ArrayLike) -> np.ndarray:
        """`update` with each value, in compiled code. Returns the positions at which drift was detected."""
        try:
            values = np.require(values, np.float64, ["C", "W"])
        except (TypeError, ValueError) as error:
            raise InputError(f"values must be numbers: {error}.") from error
        if values.ndim != 1:
            raise InputError(f"values must be a row of numbers, not have shape {values.shape}.")
        if len(values) and not -LIMIT <= values.min() <= values.max() <= LIMIT:
            position = (np.abs(values) <= LIMIT).argmin()
            as_number(f"values[{position}]", values[position], LIMIT)
        detected = np.zeros(len(values), bool)
        with self._lock:
            _runners(type(self).step_kernel)[1](self.state, values, detected)
            if len(values):
                self._report(detected[-1])
        return np.flatnonzero(detected)

    @property
    def n_detections(self) -> int:
        """How many changes were detected since the last `reset`."""
        return self.state.detections

    def _update(self, value: float) -> Self:
        run = _runners(type(self).step_kernel)[0]
        with self._lock:
            self._report(run(self.state, as_number("value", value, LIMIT)))
            if NATIVE_CALLS and "update" not in self._natives:
                objects = {"attribute": "drift_detected", "yes": True, "no": False, "model_state": self.state}
                fields = {
                    "code": native.address_of(run, self.state, 0.0),
                    "model": int(self.state),
                    "locks": self._lock.addresses,
                    "was_detected": True,
                }
                self._go_native(DriftDetector.update, DriftDetector._update, _handle_value, objects, fields)
        return self

    def _learned(self) -> Any:
        return {"detected": self.drift_detected, "fields": raw_fields(self.state)}

    def _relearn(self, learned: Any) -> None:
        self._retire_natives()
        write_fields(distrust(self.state), learned["fields"])
        self._report(learned["detected"])

    def _report(self, detected: object) -> None:
        self.drift_detected = bool(detected)
        for method in self._natives.values():
            method.state.was_detected = True


@kernel(inline=True, nogil=False)
def _handle_value(method: State, item: int) -> int:
    value = native.as_float(item)
    if not abs(value) <= LIMIT or (value == -1.0 and native.error_is_set()) or not is_free(method.locks):
        return native.DECLINED
    failed, detected = native.run_at(method.code, (method.model, value))
    if failed:
        return 0
    if detected or method.was_detected:  # setting the attribute costs as much as a step
        method.was_detected = detected
        if native.set_attribute(method.owner, method.attribute, method.yes if detected else method.no):
            return 0
    native.keep(method.owner)
    return method.owner


@functools.cache
def _runners(step: Any) -> tuple[Any, Any]:
    @kernel(inline=True, nogil=False)
    def run_one(state: State, value: float) -> float:
        detected = step(state, value)
        state.detections += detected
        return 1.0 if detected else 0.0

    @kernel
    def run_many(state: State, values: np.ndarray, detected: np.ndarray) -> None:
        for position in range(len(values)):
            detected[position] = run_one(state, values[position])

    return run_one, run_many

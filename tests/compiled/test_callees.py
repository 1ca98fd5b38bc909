"""Kernels that only other kernels call, in a package whose name makes them count as heldout's own."""

import numpy as np
import pytest

from heldout.compiled.jit import NATIVE_CALLS, kernel

pytestmark = pytest.mark.skipif(not NATIVE_CALLS, reason="numba's ordinary path is in use")
SOURCE = """
@kernel
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)

@kernel(inline=True)
def checked(value, most=20):
    if value > most:
        raise ValueError("too large", value)
    return value

@kernel
def total(values):
    return sum([factorial(checked(value)) for value in values])
"""


@pytest.fixture(scope="module")
def kernels():
    names = {"kernel": kernel, "__package__": "heldout.example", "__name__": __name__}
    exec(SOURCE, names)
    return names


def test_a_callee_is_not_compiled_for_python_until_python_calls_it(kernels):
    assert kernels["total"](np.array([3, 5])) == 126
    assert not kernels["factorial"].signatures and not kernels["checked"].signatures
    assert kernels["factorial"](6) == 720


def test_a_callee_raises_an_error_that_holds_a_value(kernels):
    with pytest.raises(ValueError) as caught:
        kernels["total"](np.array([3, 21]))
    assert caught.value.args == ("too large", 21)

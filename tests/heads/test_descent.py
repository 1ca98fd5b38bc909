import numpy as np
import pytest
from scipy import sparse

from heldout.heads.learners import descent


def solved(monkeypatch, seldom, one_sided):
    rng = np.random.default_rng(0)
    rows = sparse.csr_array((rng.normal(size=(60, 30)) * (rng.random((60, 30)) < 0.25)).astype(np.float32))
    goals = np.where(rng.random((60, 37)) < 0.4, rng.normal(size=(60, 37)), np.nan).astype(np.float32)
    goals[3], goals[:, 5] = np.nan, np.nan
    monkeypatch.setattr(descent, "_SELDOM", seldom)
    settings = np.full(37, one_sided), np.full(37, 40.0)
    return rows.toarray(), goals, *descent.coordinate_descent(rows, np.zeros(60), goals, *settings, rng)


@pytest.mark.parametrize("one_sided", [False, True])
def test_both_kernels_give_the_same_bits(monkeypatch, one_sided):
    for one, other in zip(solved(monkeypatch, 0, one_sided), solved(monkeypatch, 2, one_sided), strict=True):
        np.testing.assert_array_equal(one, other)

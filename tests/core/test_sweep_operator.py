"""The sweep of a batch of matrices, against LAPACK."""

import numpy as np
import pytest

from cwmglm_cli.core.arrays import sweep


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_sweeping_all_but_the_border_gives_the_regression_on_the_rest(size):
    roots = np.random.default_rng(size).normal(size=(7, size + 1, size + 4))
    whole = roots @ roots.mT
    corner, border, inner = whole[:, 0, 0], whole[:, 1:, 0], whole[:, 1:, 1:]
    pivots = sweep(swept := whole.transpose(1, 2, 0).copy(), 1)
    solved = np.linalg.solve(inner, border[..., None])[..., 0]
    assert pivots.prod(axis=0) == pytest.approx(np.linalg.det(inner))
    assert swept[1:, 1:].transpose(2, 0, 1) == pytest.approx(-np.linalg.inv(inner))
    assert pytest.approx(solved) == swept[0, 1:].T
    assert swept[0, 0] == pytest.approx(corner - np.vecdot(border, solved))

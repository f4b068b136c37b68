"""Class probabilities with their derivatives in the parameters.

A probability is z_j = exp(l_j) / sum_h exp(l_h), and class h's parameters move l_h by its scores
s_h. So for any values v,

    d sum_j v_j z_j / d theta_h = z_h (v_h - sum_j v_j z_j) s_h
"""

from functools import cached_property

import numpy as np

from cwmglm_cli.core.analysis.scores import class_scores
from cwmglm_cli.core.arrays import Array, dot
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows


class Posteriors:
    """Of a chunk, under the first parts of a model whose parameters are (k, width) `theta`."""

    def __init__(self, model: Model, theta: Array, rows: Rows, shares: Array) -> None:
        self._model, self._theta, self._rows = model, theta, rows
        self.shares = shares
        """(k, rows)."""

    @cached_property
    def _scores(self) -> Array:
        return class_scores(self._model, self._theta[:, : self._model.width], self._rows)

    def gradient(self, values: Array) -> Array:
        """(..., k, width) of the sum over classes and rows of (..., k, rows) `values` times z."""
        gradient = np.zeros((*values.shape[:-1], self._theta.shape[1]))
        if len(self.shares) > 1:
            # Negligible shares would fill the products with slow subnormal numbers.
            shares = np.where(self.shares > 1e-40, self.shares, 0.0)
            weights = shares * (values - dot(values, shares, axis=-2)[..., None, :])
            flat = weights.reshape(-1, *shares.shape).swapaxes(0, 1) @ self._scores.mT
            gradient[..., : self._model.width] = flat.swapaxes(0, 1).reshape(*values.shape[:-1], -1)
        return gradient

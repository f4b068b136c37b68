"""The variances of a growth mixture: their derivatives, and their M-step.

A class holds v = (s, U, w). Its residual variance is exp(s), and its random effects have the
covariance G = unit² exp(w) U'U, with U upper triangular. So G is never negative, and can reach its
boundary. The classes share U unless their covariances are free, and w is 0 unless they are
proportional. In the terms of `random_effects.py`, D = G exp(-s), and the log-likelihood l has

    dl/ds = (r'O^-1 r exp(-s) - n) / 2     at a fixed D
    dl    = tr(P dD)                       at a fixed s, where P = (u u' exp(-s) - A) / 2
"""

from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, diagonal, finite_or_zero, pack, upper_triangle
from cwmglm_cli.core.parts.constraints import Constraints
from cwmglm_cli.core.parts.random_effects import Sums

_LONGEST_LOG_STEP = 2.0
LEAST_LOG_PROPORTION = -40.0
_LEAST_PIVOT = 1e-9
_ESCAPE_SHARE = 0.01


def triangles(packed: Array, size: int) -> Array:
    """U, from its entries."""
    matrices = np.zeros((*packed.shape[:-1], size, size), packed.dtype)
    matrices[(..., *upper_triangle(size))] = packed
    return matrices


class Variances:
    """At (..., k, count) values of v."""

    def __init__(self, values: Array, size: int, unit: float) -> None:
        self.values, self.size = values, size
        self.precision = np.exp(-values[..., 0])
        self.root = triangles(values[..., 1:-1], size)
        self.ratio = (unit**2 * np.exp(values[..., -1] - values[..., 0]))[..., None, None]
        """D over U'U."""

    @property
    def factors(self) -> Array:
        """L, where D = L'L."""
        return np.asarray(np.sqrt(self.ratio) * self.root)

    @property
    def jacobian(self) -> Array:
        """(..., count, q, q) the derivative of D in each entry of v."""
        rows, columns = upper_triangle(self.size)
        half = np.eye(self.size)[columns][..., None] * self.root[..., rows, None, :]
        whole = (self.root.mT @ self.root)[..., None, :, :]
        jacobian = np.concatenate([-whole, half + half.mT, whole], axis=-3)
        return np.asarray(self.ratio[..., None] * jacobian)

    def gradient_in_d(self, sums: Sums) -> Array:
        """P."""
        return np.asarray((sums.uu * self.precision[..., None, None] - sums.a) / 2)

    def derivatives(self, sums: Sums, squares: Array) -> tuple[Array, Array]:
        """The gradient in v, and the expected information. `squares` is the sum of r'O^-1 r."""
        jacobian = self.jacobian
        gradient = traces(jacobian, self.gradient_in_d(sums))
        gradient[..., 0] += (squares * self.precision - sums.counts) / 2
        return gradient, self._information(sums.counts, sums.a, sums.aa)

    def _information(self, with_s: Array, with_both: Array, with_d: Array) -> Array:
        """By the chain rule, from twice the information in s, in s and D, and in D."""
        jacobian = self.jacobian
        flat = jacobian.reshape(*jacobian.shape[:-2], -1)
        # tr(A X B Y) is X_bc A_ab B_cd Y_ad.
        middle = np.einsum("...abcd->...bcad", with_d).reshape(*flat.shape[:-2], -1, self.size**2)
        information, mixed = flat @ middle @ flat.mT, traces(jacobian, with_both)
        information[..., 0, :] += mixed
        information[..., :, 0] += mixed
        information[..., 0, 0] += with_s
        return np.asarray(information / 2)

    def observed_information(self, sums: Sums, squares: Array, uua: Array) -> Array:
        """`uua` sums the products of the entries of u u' and of A."""
        precision = self.precision[..., None, None]
        with_d = 2 * precision[..., None, None] * uua - sums.aa
        information = self._information(squares * self.precision, sums.uu * precision, with_d)
        # D is curved in v, which matters where P is not 0: the Hessian of tr(P D) at a fixed P.
        gradient_in_d = self.gradient_in_d(sums)
        slopes, hessian = traces(self.jacobian, gradient_in_d), np.zeros(information.shape)
        hessian[..., 1:-1, 1:-1] = self.hessian_in_u(self.ratio * gradient_in_d)
        hessian[..., 0, :] = hessian[..., :, 0] = -slopes
        hessian[..., -1, :] = hessian[..., :, -1] = slopes
        return np.asarray(information - hessian)

    def hessian_in_u(self, gradient_in_d: Array) -> Array:
        """The Hessian of tr(P U'U) in the entries of U."""
        rows, columns = upper_triangle(self.size)
        return np.asarray(
            2 * (rows[:, None] == rows) * gradient_in_d[..., columns[:, None], columns]
        )


def traces(jacobian: Array, matrix: Array) -> Array:
    """tr(move · matrix) for each of the moves."""
    return np.asarray(np.einsum("...vab,...ab->...v", jacobian, matrix))


class VarianceStep(NamedTuple):
    """Fisher scoring, with the curvature that brings U to a boundary, or away from a saddle."""

    constraints: Constraints

    def __call__(self, at: Variances, sums: Sums, squares: Array, step_length: Array) -> Array:
        """(runs, k, count) v after each run's `step_length` of its step."""
        gradient, information = at.derivatives(sums, squares)
        values, vectors = np.linalg.eigh(
            finite_or_zero(self._pooled(at.ratio * at.gradient_in_d(sums)))
        )
        sharers = at.values.shape[-2] if self.constraints.shared[1] else 1
        absolute = vectors * np.abs(values)[..., None, :] @ vectors.mT
        information[..., 1:-1, 1:-1] += at.hessian_in_u(absolute / sharers)
        # A log variance then moves by about 1 at most. The thousandth settles the scale, which U
        # and the w could otherwise trade.
        information[..., 0, 0] += np.maximum(gradient[..., 0], 0)
        information[..., -1, -1] = 1.001 * information[..., -1, -1] + np.abs(gradient[..., -1])
        step = self.constraints.ascent_step(information, gradient)
        longest = np.abs(step[..., [0, -1]]).max(axis=-1, keepdims=True)
        step *= self.constraints.common(np.fmin(1.0, _LONGEST_LOG_STEP / longest))
        moved: Array = at.values + step_length[:, None, None] * step
        # At a singular U the gradient in U vanishes, even where G would gain from a direction x.
        x = vectors[..., -1]
        resistance = np.einsum("...abcd,...a,...b,...c,...d->...", sums.aa, x, x, x, x)
        resistance = self._pooled(at.ratio**2 * resistance[..., None, None] / 2)[..., 0]
        added = _ESCAPE_SHARE * step_length[:, None, None] * values[..., -1:].clip(0) / resistance
        row = np.sqrt(finite_or_zero(added).clip(0, 1))[..., None] * x[..., None, :]
        stacked = np.concatenate([triangles(moved[..., 1:-1], at.size), row], axis=-2)
        root = np.asarray(np.linalg.qr(finite_or_zero(stacked), "r"))
        root *= np.where(diagonal(root) < 0, -1, 1)[..., None]
        diagonal(root)[:] = np.maximum(diagonal(root), _LEAST_PIVOT)
        moved[..., 1:-1] = pack(root) + 0 * moved[..., 1:-1]
        moved[..., -1] = np.maximum(moved[..., -1], LEAST_LOG_PROPORTION)
        return moved

    def _pooled(self, matrices: Array) -> Array:
        """Summed over the classes that share U."""
        if not self.constraints.shared[1]:
            return matrices
        return np.broadcast_to(matrices.sum(axis=-3, keepdims=True), matrices.shape)

"""The normal part: all that does not depend on how its density is evaluated."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import (
    LOG_2PI,
    Array,
    cholesky,
    diagonal,
    multiplicities,
    pack,
    pair_products,
    unpack,
    upper_triangle,
)
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.parts.base import Parameter, Part, StepControl, TangentSpace, Total
from cwmglm_cli.core.parts.normal.curvature import pattern_information, tangent_basis
from cwmglm_cli.core.parts.normal.patterns import Completion, Patterns
from cwmglm_cli.core.parts.normal.structure import (
    DEPENDS_ON_UNITS,
    DIAGONAL,
    TILTS,
    constrain,
    free_count,
)
from cwmglm_cli.core.parts.occam import Occam, UnitInformation, log_f_weight
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import COVARIANCE_MODELS

_COVARIANCE_DF = 4.0


class Normal(Part):
    """theta is the standardised mean, the packed covariance, and the covariance model's number.

    With the model among the parameters, runs of different models can share a batch.
    """

    name = "normal"
    continuous = True
    _least_variance: float
    """A conditional variance below this times the squared mean has collapsed."""

    def __init__(self, variables: Sequence[Variable], model: str, blanks: bool) -> None:
        self.variables, self.model, self.blanks = variables, model, blanks
        self.modelled = tuple(variable.name for variable in variables)
        self.size = len(variables)
        self.width = self.size * (self.size + 3) // 2 + 1
        self._centres = np.array([variable.centre for variable in variables])
        self._scales = np.array([variable.scale for variable in variables])
        self._log_scale = float(np.log(self._scales).sum())
        self._units = self._scales / np.exp(self._log_scale / self.size)

    @abstractmethod
    def _moments(self, theta: Array, statistics: Array) -> tuple[Array, Array]:
        """The weighted means and the covariances about them."""

    def _standardised(self, rows: Rows, out: Array | None = None) -> Array:
        out = np.empty((self.size, len(rows))) if out is None else out
        for name, centre, values in zip(self.modelled, self._centres, out, strict=True):
            np.subtract(rows.columns[name], centre, out=values)
        np.multiply(out, 1 / self._scales[:, None], out=out)
        return out

    def _split(self, theta: Array) -> tuple[Array, Array]:
        return theta[..., : self.size], unpack(theta[..., self.size : -1])

    def _whiteners(self, theta: Array) -> tuple[Array, Array, Array]:
        """Means, inverse Cholesky factors, and the log-density at the mean (NaN if collapsed)."""
        means, covariances = self._split(theta)
        factors, valid = cholesky(covariances)
        peaks = self._peaks(means, diagonal(covariances), diagonal(factors) ** 2)
        peaks[~valid] = np.nan
        factors[np.isnan(peaks)] = np.eye(self.size)
        return means, np.linalg.inv(factors), peaks

    def _peaks(self, means: Array, variances: Array, conditional: Array) -> Array:
        """-log|2 pi Sigma|/2, from each variance given the earlier variables. NaN if collapsed."""
        floors = self._least_variance * (1 + means * means) + 1e-13 * np.abs(variances)
        logs = np.log(np.where(conditional > floors, conditional, np.nan))
        return np.asarray((logs.sum(axis=-1) + self.size * LOG_2PI) / -2)

    def _complete(self, theta: Array, rows: Rows) -> tuple[Completion, Array]:
        means, whiteners, _ = self._whiteners(theta)
        precisions = whiteners.mT @ whiteners
        return Completion(Patterns(self._standardised(rows)), means, precisions), precisions

    def start(self) -> Array:
        number = COVARIANCE_MODELS.index(self.model)
        return np.concatenate([np.zeros(self.size), pack(np.eye(self.size)), [number]])

    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        means, scatter = self._moments(theta, statistics)
        models = np.rint(theta[:, 0, -1]).astype(np.intp)
        sizes, previous = statistics[..., 0], self._split(theta)[1]
        covariances = constrain(scatter, sizes, previous, models, self._units, control.sweeps)
        return np.concatenate([means, pack(covariances), np.rint(theta[..., -1:])], axis=-1)

    def occam(self, theta: Array, statistics: Array, prior: UnitInformation | None) -> Occam:
        """A class's weight is F about the classes' average covariance, times |Sigma|^(1/2).

        The second comes of a flat prior on the mean. The average lies below the data's own
        covariance, where an F about that goes with |average|^(df/2). Free axes add d - 1 to df,
        since any d rows lie in a plane and so tell nothing of the spread across it.
        """
        sizes, covariances = statistics[..., 0], self._split(theta)[1]
        shares = sizes / sizes.sum(axis=1, keepdims=True)
        average = np.einsum("rk,rkab->rab", shares, covariances)[:, None]
        own, overall, midpoint = (
            np.linalg.slogdet(matrix)[1]
            for matrix in (covariances, average, (covariances + average) / 2)
        )
        models = theta[:, :1, -1].astype(np.intp)
        tilt, shared_tilt = ((self.size - 1) * free[models] for free in (TILTS, ~DIAGONAL))
        spread, _ = log_f_weight((own + overall) / 2 - midpoint, _COVARIANCE_DF + tilt, 1 + tilt)
        shared = (_COVARIANCE_DF + shared_tilt) * overall / 2
        return Occam((spread + own / 2).sum(axis=1) + shared[:, 0])

    def free_count(self, k: int) -> int:
        return k * self.size + free_count(self.model, k, self.size)

    def _reported_entries(self) -> Array:
        first, second = upper_triangle(self.size)
        return np.flatnonzero((first == second) | (self.model[2] != "I"))

    def parameters(self) -> list[Parameter]:
        first, second = (side[self._reported_entries()] for side in upper_triangle(self.size))
        names = self.modelled
        return [Parameter("mean", v.name, v.label) for v in self.variables] + [
            Parameter("cov", f"{names[a]},{names[b]}", range="positive" if a == b else "real")
            for a, b in zip(first, second, strict=True)
        ]

    def report(self, theta: Array) -> Array:
        covariances = theta[..., self.size : -1] * pack(np.outer(self._scales, self._scales))
        means = theta[..., : self.size] * self._scales + self._centres
        return np.concatenate([means, covariances[..., self._reported_entries()]], axis=-1)

    def scores(self, theta: Array, rows: Rows) -> Array:
        """With P = Sigma^-1 and u = P (x - mean): u for the mean, and (u u' - P) / 2 for Sigma.

        An entry off the diagonal counts twice. P is that of the row's observed variables.
        """
        completion, precisions = self._complete(theta, rows)
        scores = np.zeros((*theta.shape, len(rows)))
        mean_scores, products = scores[:, : self.size], scores[:, self.size : -1]
        np.matmul(precisions, completion.residuals, out=mean_scores)
        pair_products(mean_scores.swapaxes(0, 1), products.swapaxes(0, 1))
        observed, pattern = completion.observed_precisions(precisions)
        products -= pack(observed).mT[..., pattern if pattern.any() else [0]]
        products *= multiplicities(self.size)[:, None] / 2
        return scores

    def _score_sums(self, theta: Array, statistics: Array) -> tuple[Array, Array, Array, Array]:
        """The arguments of `pattern_information`, were all the rows complete."""
        means, whiteners, _ = self._whiteners(theta)
        precisions, sizes = whiteners.mT @ whiteners, statistics[:, 0]
        centres, scatter = self._moments(theta, statistics)
        shift = (centres - means)[..., None]
        mean_scores = sizes[:, None] * (precisions @ shift)[..., 0]
        squares = sizes[:, None, None] * (precisions @ (scatter + shift @ shift.mT) @ precisions)
        return precisions, sizes, mean_scores, squares

    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        def by_pattern(rows: Rows, z: Array) -> Array:
            completion, precisions = self._complete(theta, rows)
            observed, pattern = completion.observed_precisions(precisions)
            order = np.argsort(pattern, kind="stable")
            present, firsts = np.unique(pattern[order], return_index=True)
            mean_scores = (precisions @ completion.residuals)[..., order].mT
            weighted = z[:, order, None] * mean_scores
            sums = (z[:, order], weighted, weighted[..., None] * mean_scores[..., None, :])
            summed = (np.add.reduceat(values, firsts, axis=1) for values in sums)
            return pattern_information(observed[:, present], *summed)

        if self.blanks:
            blocks = total(by_pattern)
        else:
            blocks = pattern_information(*(s[:, None] for s in self._score_sums(theta, statistics)))
        return np.pad(blocks, ((0, 0), (0, 1), (0, 1)))

    def tangent_space(self, theta: Array, statistics: Array) -> TangentSpace:
        indices = np.arange(theta.size).reshape(theta.shape)
        if self.model == "VVV":
            return TangentSpace(indices[:, :-1].ravel())
        precisions, sizes, _, squares = self._score_sums(theta, statistics)
        gradients = (squares - sizes[:, None, None] * precisions) / 2
        dependent = DEPENDS_ON_UNITS[COVARIANCE_MODELS.index(self.model)]
        units = np.outer(self._units, self._units) if dependent else np.ones_like(gradients[0])
        jacobian, curvature = tangent_basis(
            self._split(theta)[1] * units, gradients / units, self.model
        )
        entries = self._reported_entries()
        jacobian = (jacobian.reshape(len(theta), -1, len(curvature)) / pack(units)[:, None])[
            :, entries
        ]
        means = len(theta) * self.size
        basis = np.pad(jacobian.reshape(-1, len(curvature)), (means, 0))
        basis[:means, :means] = np.eye(means)
        moving = np.r_[indices[:, : self.size].ravel(), indices[:, self.size + entries].ravel()]
        return TangentSpace(moving, basis, np.pad(curvature, (means, 0)))

    def undetermined(self, theta: Array, statistics: Array, total: Total, slack: float) -> Array:
        """The covariance of two variables that no row has together, where nothing else sets it."""
        if not self.blanks or self.model not in ("EEE", "VEE", "VVV"):
            return super().undetermined(theta, statistics, total, slack)

        def together(rows: Rows, z: Array) -> Array:
            seen = 1.0 - np.isnan(rows.matrix(self.modelled))
            return pack(z[:, None] * seen @ seen.T)

        weights = total(together)
        unseen = np.zeros(theta.shape, bool)
        unseen[:, self.size : -1] = (weights if self.model == "VVV" else weights.sum(0)) < 1e-6
        return np.asarray(np.arange(theta.size)[:, None] == np.flatnonzero(unseen), float)

    def variances(self, theta: Array) -> Array:
        return np.asarray(diagonal(self._split(theta)[1]) * self._scales**2)

    def expect(self, theta: Array, rows: Rows) -> dict[str, Array]:
        values = self._complete(theta, rows)[0].residuals + theta[:, : self.size, None]
        return self._in_data_units(values.swapaxes(0, 1))

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        residuals = self._complete(theta, rows)[0].draw(classes, rng)
        return self._in_data_units(residuals + theta[classes, : self.size].T)

    def _in_data_units(self, values: Array) -> dict[str, Array]:
        return {v.name: x * v.scale + v.centre for v, x in zip(self.variables, values, strict=True)}

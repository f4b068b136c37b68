"""A linear regression with normal random effects: the part that makes a growth mixture."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.arrays import (
    Array,
    diagonal,
    pack,
    packed_positions,
    upper_triangle,
)
from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.parts.base import Parameter, StepControl, TangentSpace, Total, over_rows
from cwmglm_cli.core.parts.constraints import Constraints
from cwmglm_cli.core.parts.design import Design
from cwmglm_cli.core.parts.distribution import Distribution
from cwmglm_cli.core.parts.growth_variances import Variances, VarianceStep, traces, triangles
from cwmglm_cli.core.parts.newton import bounded_step
from cwmglm_cli.core.parts.occam import Occam, UnitInformation
from cwmglm_cli.core.parts.random_effects import CrossProducts, Integrated, Sums
from cwmglm_cli.core.parts.regression import Regression
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification

# The residuals' squares come from sums of products, which leave few digits below this.
_LOG_COLLAPSE = np.log(1e-8)
# A variance whose whole effect on the log-likelihood is less than this is on its boundary.
_NO_EFFECT = 1e-6


class Growth(Regression):
    """theta is the plain regression's, which ends in s, and then U and w (`growth_variances.py`).

    Its density is no product over rows, so it reads whole subjects. `distribution` is that of a
    single row, with the effects integrated out.
    """

    def __init__(self, specification: Specification, codebook: Codebook, blanks: bool) -> None:
        super().__init__(specification, codebook, blanks)
        self._plain = plain = Regression(specification, codebook, blanks)
        self.random = Design(codebook.random, codebook.variables)
        self.variables = tuple(dict.fromkeys([*self.variables, *self.random.variables]))
        self.size, entries = self.random.width, len(upper_triangle(self.random.width)[0])
        self.width += entries + 1
        self.iterative, self.has_deviance = True, False
        self._sizes = Sums.sizes(self.size, self.coefficient_count)
        self.row_cost = self.size * (self.size + self.coefficient_count + 1) + self._sizes[1] + 1
        self.class_cost = entries + 2 * self.size
        self.passing_cost = entries * self._sizes[1]

        k, kind = len(plain.constraints.absent), specification.random_cov
        self._proportional = kind == "proportional" and k > 1
        shared = np.r_[plain.constraints.shared, [kind != "free"] * entries, False]
        absent = np.zeros((k, self.width), bool)
        absent[:, : plain.width], absent[:, -1] = plain.constraints.absent, not self._proportional
        self.constraints = Constraints(shared, absent)
        self._variance_step = VarianceStep(
            Constraints(shared[self.coefficient_count :], absent[:, self.coefficient_count :])
        )
        self._alike = kind == "equal" and specification.equal_dispersion

    def start(self) -> Array:
        theta = np.r_[self._plain.start(), pack(np.eye(self.size) / np.sqrt(2 * self.size)), 0.0]
        theta[self.coefficient_count] -= np.log(2)
        return np.asarray(theta)

    def statistic_count(self, k: int) -> int:
        return sum(self._sizes)

    def digest(self, rows: Rows) -> tuple[CrossProducts, float]:  # type: ignore[override]
        each, response, q = rows.each, self.response, self.size
        observed = response.observed(each, self.variables)
        each = each if observed is None else response.filled(each, self.variables)
        offset = response.offset(each)
        y = response.outcome(each).y - (0.0 if offset is None else offset)
        columns = np.vstack([self.random.matrix(each).dense, self.design.matrix(each).dense, y])
        if observed is not None:
            columns *= observed
        # One variable's products at a time, since all of them together may be large.
        sums = np.vstack([rows.summed(own * columns[i:]) for i, own in enumerate(columns)])
        places = packed_positions(len(columns))
        zz, zx, xx = sums[places[:q, :q]], sums[places[:q, q:]], sums[places[q, q] :].copy()
        return CrossProducts(sums[0].copy(), zz, zx, xx), 0.0

    def _variances(self, theta: Array) -> Variances:
        return Variances(
            theta[..., self.coefficient_count :], self.size, self.response.predictor_scale
        )

    def _residual_weights(self, theta: Array) -> Array:
        """g = (-beta, 1)."""
        return np.concatenate(
            [-theta[..., : self.coefficient_count], np.ones((*theta.shape[:-1], 1))], -1
        )

    def _integrated(self, theta: Array, products: CrossProducts) -> Integrated:
        factors = self._variances(theta[..., :1, :] if self._alike else theta).factors
        return Integrated(
            products, self._residual_weights(theta), theta[..., self.coefficient_count], factors
        )

    def integrated(self, theta: Array, rows: Rows) -> Integrated:
        """The subjects' likelihoods, and their effects' posteriors."""
        return self._integrated(theta, self.digest(rows)[0])

    def evaluate(  # type: ignore[override]
        self, prepared: Array, digest: CrossProducts
    ) -> tuple[Array, Callable[[Array], Array]]:
        integrated = self._integrated(prepared, digest)
        return integrated.log_densities, integrated.sums

    def _sums(self, theta: Array, statistics: Array) -> tuple[Sums, Array, Array]:
        """With the sums of X'O^-1 r and of r'O^-1 r."""
        sums, g = (
            Sums.of(statistics, self.size, self.coefficient_count),
            self._residual_weights(theta),
        )
        xr = np.vecdot(sums.xx, g[..., None, :])
        return sums, xr[..., :-1], np.vecdot(xr, g)

    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        """Generalised least squares and a step of the variances, whose information is apart."""
        (sums, xr, squares), at = self._sums(theta, statistics), self._variances(theta)
        precision = at.precision[..., None]
        information = sums.xx[..., :-1, :-1] * precision[..., None]
        step = bounded_step(
            information, xr * precision, 1, self.coefficient_count, np.inf, self.constraints
        )
        coefficients = (
            theta[..., : self.coefficient_count] + control.step_length[:, None, None] * step
        )
        variances = self._variance_step(at, sums, squares, control.step_length)
        moved = self.arrange(np.concatenate([coefficients, variances], axis=-1))
        # Beside the response's variance or the effects', a smaller one is lost in rounding.
        floor = self.response.rough_extras[0] + _LOG_COLLAPSE
        ratios = (self._variances(moved).factors ** 2).sum(axis=(-2, -1))
        moved[(moved[..., self.coefficient_count] < floor) | (np.log(ratios) > -_LOG_COLLAPSE)] = (
            np.nan
        )
        return moved

    def _as_plain(self, theta: Array, statistics: Array) -> tuple[Array, Array]:
        """The parameters and statistics of a plain regression that has the same derivatives."""
        (sums, xr, squares), at = self._sums(theta, statistics), self._variances(theta)
        gradient, information = at.derivatives(sums, squares)
        precision, places = at.precision[..., None], self.equations.information_positions
        plain = np.zeros((*theta.shape[:-1], places.max() + 1))
        plain[..., : 2 + self.coefficient_count] = np.concatenate(
            [statistics[..., :1], xr * precision, gradient[..., :1]], axis=-1
        )
        plain[..., places[:-1, :-1]] = sums.xx[..., :-1, :-1] * precision[..., None]
        plain[..., places[-1, -1]] = information[..., 0, 0]
        return theta[..., : self._plain.width], plain

    def unit_information(self, pooled: Array, total: Total) -> UnitInformation:
        return self._plain.unit_information(pooled[..., : self._plain.width], over_rows(total))

    def occam(self, theta: Array, statistics: Array, prior: UnitInformation | None) -> Occam:
        """The likelihood is bounded in G, so its weight is flat."""
        occam = self._plain.occam(*self._as_plain(theta, statistics), prior)
        return occam._replace(step=self._widened(np.asarray(occam.step)))

    def _widened(self, moves: Array) -> Array:
        """(..., width) moves, from those of the plain regression's parameters."""
        return np.concatenate(
            [moves, np.zeros((*moves.shape[:-1], self.width - self._plain.width))], axis=-1
        )

    def free_count(self, k: int) -> int:
        return self.constraints.free_count - self._proportional

    def parameters(self) -> list[Parameter]:
        names = [name for name, _ in self.random.names]
        return self._plain.parameters() + [
            Parameter("random", f"{names[a]},{names[b]}", range="positive" if a == b else "real")
            for a, b in zip(*upper_triangle(self.size), strict=True)
        ]

    def reported(self, k: int) -> Array:
        extra = self.width - self._plain.width - 1
        return np.pad(self._plain.reported(k), ((0, 0), (0, extra)), constant_values=True)

    def contrasts(self) -> Iterator[tuple[int, str, Array]]:
        return self._plain.contrasts()

    def report(self, theta: Array) -> Array:
        # Each row of U is a combination of effects, and changes units as coefficients do.
        root = self.random.in_data_units(
            triangles(theta[..., self.coefficient_count + 1 : -1], self.size)
        )
        covariance = (
            pack(root.mT @ root) * self.response.predictor_scale**2 * np.exp(theta[..., -1:])
        )
        return np.concatenate([self._plain.report(theta), covariance], axis=-1)

    @property
    def has_costly_curvature(self) -> bool:
        """Never: it comes from sums that each subject needs anyway."""
        return False

    def tangent_space(self, theta: Array, statistics: Array) -> TangentSpace:
        """U and the w could trade a common scale, so the largest w is held."""
        wanted = np.ones(theta.shape, bool)
        wanted[theta[:, -1].argmax(), -1] = False
        absent = self.constraints.absent | ~wanted
        return TangentSpace(
            np.arange(theta.size), Constraints(self.constraints.shared, absent).basis
        )

    def scores(self, theta: Array, rows: Rows) -> Array:
        own, at = self.integrated(theta, rows), self._variances(theta)
        precision = at.precision[:, None]
        gradient_in_d = (
            own.u[:, None] * own.u[:, :, None] * precision[..., None, None] - own.a
        ) / 2
        variances = np.einsum("kvab,kabn->kvn", at.jacobian, gradient_in_d)
        variances[:, 0] += (own.squares * precision - own.products.counts) / 2
        return np.concatenate([own.xr[:, :-1] * precision[..., None], variances], axis=1)

    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        """Observed. Between beta and D it is X'O^-1 Z dD u exp(-s)."""
        (sums, xr, squares), at = self._sums(theta, statistics), self._variances(theta)
        k, q, p = len(theta), self.size, self.coefficient_count

        def with_u(rows: Rows, z: Array) -> Array:
            own = self.integrated(theta, rows)
            zx, weighted = own.products.zx[:, :-1], own.u * z[:, None]
            xz = zx.swapaxes(0, 1) - np.einsum("acn,...abn->...cbn", zx, own.ws)
            uu = (weighted[:, None] * own.u[:, :, None]).reshape(k, q * q, -1)
            products = (
                uu @ own.a.reshape(-1, q * q, len(rows)).mT,
                xz.reshape(-1, p * q, len(rows)) @ weighted.mT,
            )
            return np.hstack([one.reshape(k, -1) for one in products])

        uua, xzu = np.split(total(with_u), [q**4], axis=1)
        mixed = traces(at.jacobian[:, None], xzu.reshape(k, p, q, q))
        mixed[..., 0] += xr
        precision = at.precision[:, None, None]
        variances = at.observed_information(sums, squares, uua.reshape(k, q, q, q, q))
        blocks = [
            [sums.xx[:, :p, :p] * precision, mixed * precision],
            [mixed.mT * precision, variances],
        ]
        return np.block(blocks)

    def conditional_information(self, theta: Array, statistics: Array, total: Total) -> Array:
        return self.information(theta, statistics, total)

    def profile_moves(self, theta: Array, statistics: Array, total: Total) -> Array:
        return self._widened(
            np.reshape(
                self._plain.profile_moves(*self._as_plain(theta, statistics), over_rows(total)),
                (-1, len(theta), self._plain.width),
            )
        )

    def undetermined(self, theta: Array, statistics: Array, total: Total, slack: float) -> Array:
        """Also an effect that has no variance of its own, given those before it."""
        plain = self._plain.undetermined(
            *self._as_plain(theta, statistics), over_rows(total), slack
        )
        found = self._widened(plain.T.reshape(-1, len(theta), self._plain.width))
        at, sums = self._variances(theta), self._sums(theta, statistics)[0]
        effects = diagonal(at.factors) ** 2 * diagonal(sums.a)
        faded = (effects < _NO_EFFECT * slack).all(axis=1) & self._proportional
        if self.constraints.shared[-2]:
            effects = np.broadcast_to(effects.sum(axis=0), effects.shape)
        ends = np.zeros(theta.shape, bool)
        ends[:, self.coefficient_count + 1 : -1] = (effects < _NO_EFFECT * slack)[
            :, upper_triangle(self.size)[1]
        ]
        ends[:, -1] = faded & ~faded.all()
        numbers = self.constraints.numbers(ends).ravel()
        boundaries = numbers[:, None] == np.arange(numbers.max() + 1)
        return np.hstack([found.reshape(-1, theta.size).T, boundaries])

    def shrunk_to_pooled(self, theta: Array, pooled: Array) -> Array:
        return self.arrange(theta)

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        """A subject's mean, its effects as they are and on their principal axes, and its noise."""
        own = self.integrated(theta, rows)
        effects, counts = own.effects[0], own.products.counts
        level = rows.summed(np.nan_to_num(rows.each[self.modelled[0]])) / counts
        axes = np.linalg.eigh(effects @ effects.T)[1].T @ effects
        return np.vstack([level, effects, axes, np.sqrt(own.squares[0].clip(0) / counts)])

    def distribution(self, theta: Array, rows: Rows) -> Distribution:
        plain = self._plain.distribution(theta, rows)
        roots = self.random.matrix(rows).times(self._variances(theta).factors)
        return replace(plain, extras=[plain.extras[0] + np.log1p((roots * roots).sum(axis=-2))])

    def given_other_rows(self, theta: Array, rows: Rows) -> tuple[Distribution, Array]:
        """With h = z'Wz, leaving a row out divides its residual and its variance by 1 - h."""
        each, own = rows.each, self.integrated(theta, rows)
        plain, z = self._plain.distribution(theta, each), self.random.matrix(each).dense
        fitted = plain.eta[0] + (rows.spread(own.effects) * z).sum(axis=1)
        h = np.einsum("an,kabn,bn->kn", z, rows.spread(own.w), z)
        y = self.response.outcome(each).y
        seen = ~np.isnan(y - fitted[0])
        mean = np.where(seen, y - (y - fitted) / (1 - h), fitted)
        log_variance = plain.extras[0] + np.where(seen, -np.log1p(-h), np.log1p(h))
        row = next(self.family.terms(self.response.outcome(each), [mean], [log_variance]))
        others = rows.spread(own.log_densities) - np.where(seen, row, 0.0)
        return replace(plain, eta=[mean], extras=[log_variance]), others

    def given_draws(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> Distribution:
        own, subjects = self.integrated(theta, rows), np.arange(len(rows))
        w = np.broadcast_to(own.w, (len(theta), *own.w.shape[1:]))[classes, ..., subjects]
        values, vectors = np.linalg.eigh(
            w * np.exp(theta[classes, self.coefficient_count, None, None])
        )
        noise = np.sqrt(values.clip(0)) * rng.standard_normal(values.shape)
        effects = own.effects[classes, :, subjects] + np.vecdot(vectors, noise[:, None])
        plain, z = self._plain.distribution(theta, rows.each), self.random.matrix(rows.each).dense
        return replace(plain, eta=[plain.eta[0] + (rows.spread(effects.T) * z).sum(axis=0)])

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        drawn = self.given_draws(theta, classes, rows, rng).draw(rows.spread(classes), rng, 1)
        return {self.modelled[0]: drawn[0]}

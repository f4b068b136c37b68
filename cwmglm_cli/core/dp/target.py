"""The posterior to be sampled: a model's rows as one matrix, and the blocks that read it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.spatial import KDTree

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.distinct import hashes
from cwmglm_cli.core.data.regressors import centre_and_scale
from cwmglm_cli.core.dp.block import Block, Groups
from cwmglm_cli.core.dp.discrete import CategoryBlock, RateBlock
from cwmglm_cli.core.dp.glm import GlmBlock
from cwmglm_cli.core.dp.normal import NormalBlock, Pooled, System
from cwmglm_cli.core.dp.settings import Prior
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.discrete import (
    BinomialCovariates,
    MultinomialCovariates,
    PoissonCovariates,
)
from cwmglm_cli.core.parts.family import Family, load_family
from cwmglm_cli.core.parts.regression import Cases
from cwmglm_cli.core.rows import Rows

# In robust SDs: beyond this a value has no more pull on the priors or the proposals.
_WINSORISED_AT = 6.0
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True)
class Target:
    """All that a chain needs."""

    blocks: Sequence[Block]
    values: Array
    """(columns, rows): what the blocks read."""
    places: Array
    """(coordinates, rows): where rows lie, for starts and proposals only."""
    of_covariates: Array
    """Which of those coordinates do not come from the response."""
    prior: Prior

    def log_density(self, thetas: Sequence[Array], values: Array) -> Array:
        """(clusters, rows), less terms that are the same in all clusters."""
        logs = self.blocks[0].log_density(thetas[0], values)
        for block, theta in zip(self.blocks[1:], thetas[1:], strict=True):
            logs += block.log_density(theta, values)
        return logs


def build_target(model: Model, rows: Rows, prior: Prior, inflated: bool) -> Target:
    """With `inflated`, a logit says whether y is 0 and the regression covers the other rows."""
    builder = _Builder(prior)
    assert model.regression
    cases, family = model.regression.digest(rows)[0], model.regression.family
    if model.normal:
        values = [(rows[v.name] - v.centre) / v.scale for v in model.normal.variables]
        for joint in [values] if model.specification.vcov == "VVV" else [[v] for v in values]:
            builder.add_normal(np.array(joint))
    if family.support == "real":
        zeros = (rows[model.regression.modelled[0]] == 0) & inflated
        builder.add_linear(cases, ~zeros)
    builder.close_systems()
    if inflated:
        builder.add_glm("zero", load_family("binomial"), cases, zeros)
    elif family.support != "real":
        builder.add_glm("glm", family, cases, cases.outcome.y)
    for part in model.parts:
        if isinstance(part, PoissonCovariates | BinomialCovariates | MultinomialCovariates):
            builder.add_discrete(part, rows)
    places = np.vstack([*builder.places, *builder.responses]).clip(-_WINSORISED_AT, _WINSORISED_AT)
    of_covariates = np.arange(len(places) - len(builder.responses))
    return Target(builder.blocks, np.vstack(builder.columns), places, of_covariates, prior)


def rounding_variances(values: Array) -> Array:
    """h²/12 for each value: that of a uniform error of width h. It is about 0 for measured values.

    h is the gap to the nearest other value if the value is tied, and else the smallest gap of all.
    """
    distinct, index, ties = np.unique(values, return_inverse=True, return_counts=True)
    if not len(gaps := np.diff(distinct)):
        return np.full(len(values), _LEAST_VARIANCE)
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    widths = np.where(ties > 1, nearest, gaps.min())
    variances: Array = np.maximum(widths[index] ** 2 / 12, _LEAST_VARIANCE)
    return variances


def repeat_variances(values: Array) -> Array:
    """h²/12 for each row that another repeats in all of (variables, rows) `values`, and else 0.

    h is the distance to the nearest different row, in the variable in which that is largest. A
    cluster of the copies is then no denser than their neighbourhood, and gains nothing by itself.
    """
    _, firsts, index, copies = np.unique(hashes(values), True, True, True)
    gaps = np.zeros(len(firsts))
    if len(values) > 1 and 1 < len(firsts) < len(index):
        points = values[:, firsts].T
        distances, _ = KDTree(points).query(points[copies > 1], [2], p=np.inf)
        gaps[copies > 1] = np.ravel(distances)
    return np.asarray(gaps[index] ** 2 / 12)


class _Builder:
    """Lays the blocks' columns one after another."""

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self.blocks: list[Block] = []
        self.columns: list[Array] = []
        self.places: list[Array] = []
        self.responses: list[Array] = []
        self._systems: list[System] = []
        self._rounding: list[Array] = []
        self._pooled: Pooled | None = None
        self._covered: Array | bool = True

    def _append(self, values: Array) -> slice:
        first = sum(map(len, self.columns))
        self.columns.append(values)
        return slice(first, first + len(values))

    def add_normal(self, values: Array) -> None:
        p = self.prior
        self._rounding += map(rounding_variances, values)
        self._systems.append(System(1, len(values), p.mean_sd, p.covariate_sd, p.covariate_df))
        self._append(np.vstack([np.ones(values.shape[1]), values]))
        self.places.append(values)

    def add_linear(self, cases: Cases, covered: Array) -> None:
        design, y, p = cases.matrix.dense, cases.outcome.y, self.prior
        y = y if cases.offset is None else y - cases.offset
        centre, spread = centre_and_scale(y[covered])
        tamed = y[covered].clip(centre - _WINSORISED_AT * spread, centre + _WINSORISED_AT * spread)
        coefficients = np.linalg.lstsq(
            design[:, covered].clip(-_WINSORISED_AT, _WINSORISED_AT).T, tamed, 1e-8
        )[0]
        residuals = (y - coefficients @ design) * covered
        # With about as many coefficients as rows, the residuals say nothing of the noise.
        roomy = len(tamed) > 2 * len(design)
        scale = max(centre_and_scale(residuals[covered])[1], 1e-6 * spread) if roomy else spread
        self._pooled, self._covered = Pooled(coefficients, scale), covered
        self._rounding.append(rounding := np.zeros(len(y)))
        rounding[covered] = rounding_variances(y[covered] / scale)
        self._systems.append(
            System(len(design), 1, p.coefficient_sd or 1.0, p.residual_sd, p.residual_df)
        )
        self._append(np.vstack([design * covered, residuals / scale]))
        self.responses.append(residuals / scale)

    def close_systems(self) -> None:
        """The normal systems come first, and make one block."""
        if self._systems:
            columns = slice(0, sum(map(len, self.columns)))
            variances, values = np.array(self._rounding), np.vstack([*self.places, *self.responses])
            # Rows may repeat the covariates alone, as a subject's visits do, or the response too.
            for count in {len(values) - len(self.responses), len(values)}:
                variances[:count] = np.maximum(variances[:count], repeat_variances(values[:count]))
            variances[-1] *= self._covered
            rounding, shape = self._append(variances), self.prior.scale_shape
            self.blocks.append(NormalBlock(columns, rounding, self._systems, shape, self._pooled))

    def add_glm(self, name: str, family: Family, cases: Cases, y: Array) -> None:
        design, count = cases.matrix.dense, len(y)
        trials = np.broadcast_to(cases.outcome.trials, count)
        offset = np.zeros(count) if cases.offset is None else cases.offset
        values = np.vstack([design, y, trials, offset])
        sd = (self.prior.zero_sd if name == "zero" else self.prior.coefficient_sd) or 1.0
        shape = self.prior.scale_shape
        vague = GlmBlock(slice(None), name, family, np.zeros(len(design)), 2.5, shape)
        vague.scales[0] = 1e-3
        tamed = np.vstack([design.clip(-_WINSORISED_AT, _WINSORISED_AT), values[-3:]])
        centre = vague.mode(Groups(tamed, np.array([count])), vague.scales)[0]
        self.blocks.append(GlmBlock(self._append(values), name, family, centre, sd, shape))
        observed = np.log((y + 0.5) / trials) - offset
        self.responses.append((observed - observed.mean()) / (observed.std() or 1.0))

    def add_discrete(
        self, part: PoissonCovariates | BinomialCovariates | MultinomialCovariates, rows: Rows
    ) -> None:
        features = np.empty((part.feature_count, len(rows)))
        part.features(rows, features)
        columns = self._append(features)
        if isinstance(part, PoissonCovariates):
            self.blocks.append(RateBlock(columns, part, self.prior.rate_shape))
        else:
            self.blocks.append(CategoryBlock(columns, part, self.prior.category_count))
        places = part.coordinates(features.mean(axis=1)[None], rows)
        places = places - places.mean(axis=1, keepdims=True)
        self.places.append(places / np.maximum(places.std(axis=1, keepdims=True), 0.5))

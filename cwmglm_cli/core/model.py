"""A model is a list of parts whose log-densities add. Its parameters are theirs, side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, normalise_logs, spans, times, weighted_sums
from cwmglm_cli.core.codebook import Codebook, Variable
from cwmglm_cli.core.parts.base import CurvedPart, LinearPart, Part, StepControl
from cwmglm_cli.core.parts.by_subject import SummedDensities, SummedFeatures
from cwmglm_cli.core.parts.concomitant import Concomitant
from cwmglm_cli.core.parts.design import Design
from cwmglm_cli.core.parts.discrete import (
    BinomialCovariates,
    MultinomialCovariates,
    PoissonCovariates,
)
from cwmglm_cli.core.parts.growth import Growth
from cwmglm_cli.core.parts.normal.evaluation import normal_part
from cwmglm_cli.core.parts.normal.part import Normal
from cwmglm_cli.core.parts.priors import Priors
from cwmglm_cli.core.parts.regression import Regression
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import COVARIANCE_MODELS, Specification

_CHUNK_DOUBLES, _CHUNK_ROWS = 1_200_000, 16_384
_RULED_OUT = -1e30


class Digest(NamedTuple):
    """All that can be computed from a chunk without parameters."""

    rows: Rows
    features: Array
    constant: Array | float
    curved: list[Any]
    exclusions: Array | None
    """(k, rows): what to add to a log-density so that a row stays in its known class."""


class WithoutCurvature(NamedTuple):
    """What `Model.without_curvature` gives."""

    model: Model
    left_out: Array
    """The positions of the statistics that it does not compute."""


Posterior = Callable[[Rows], tuple[Array, Array]]
"""From a chunk to its (k, rows) posteriors and its log-densities."""
Prepared = list[Array]
"""All that can be computed from parameters without rows: coefficients, then each curved part's."""


class Model:
    """The first part gives the priors. Statistic 0 is each class's weight."""

    def __init__(
        self,
        specification: Specification,
        codebook: Codebook,
        blanks: bool = False,
        parts: Sequence[Part] | None = None,
    ) -> None:
        assert specification.k is not None
        self.specification, self.codebook, self.k = specification, codebook, specification.k
        self.blanks = blanks
        self.parts = tuple(parts or _parts(specification, codebook, blanks))
        self.spans = spans([part.width for part in self.parts])
        self.width = self.spans[-1].stop
        self.iterative = any(part.iterative for part in self.parts)
        placed = list(zip(self.parts, self.spans, strict=True))
        self._linear = [
            (SummedFeatures(part) if part.by_row else part, span)
            for part, span in placed
            if isinstance(part, LinearPart)
        ]
        self._curved = [
            (SummedDensities(part, codebook.visits) if part.by_row else part, span)
            for part, span in placed
            if isinstance(part, CurvedPart)
        ]
        self._own_ones = int(not isinstance(self.parts[0], Priors))
        counts = [part.feature_count for part, _ in self._linear]
        self.feature_count = self._own_ones + sum(counts)
        counts += [part.statistic_count(self.k) for part, _ in self._curved]
        keys = [part.key for part, _ in self._linear] + [part.key for part, _ in self._curved]
        self._statistics = dict(zip(keys, spans(counts, self._own_ones), strict=True))
        self.statistic_count = self._own_ones + sum(counts)
        self.row_cost = self.feature_count + sum(part.row_cost for part, _ in self._curved)
        self.class_cost = 1 + sum(part.class_cost for part, _ in self._curved)
        passing = sum(part.passing_cost for part, _ in self._curved)
        chunk = _CHUNK_DOUBLES // (self.row_cost + passing + self.k * self.class_cost)
        # A chunk's statistics must not cost more than its rows.
        least = 16 if passing else max(512, self.statistic_count // 8) / codebook.visits
        self.chunk_rows = max(1, round(min(_CHUNK_ROWS / codebook.visits**0.5, max(chunk, least))))

    @property
    def df(self) -> int:
        """The number of free parameters."""
        return sum(part.free_count(self.k) for part in self.parts)

    @property
    def named_classes(self) -> int:
        """How many classes keep their numbers, because they have labels or their own model."""
        s = self.specification
        return max(
            s.numbered_classes, len(self.codebook.variables[s.labels].levels) if s.labels else 0
        )

    @property
    def exchangeable(self) -> list[Array]:
        """Each set of classes that can trade numbers: unnamed, and with one order in time."""
        free = np.arange(self.named_classes, self.k)
        orders = np.array([*map(self.specification.order_of, free.tolist())])
        return [free[orders == order] for order in np.unique(orders)]

    @property
    def regression(self) -> Regression | None:
        """The GLM, if there is a response."""
        return next((part for part in self.parts if isinstance(part, Regression)), None)

    @property
    def normal(self) -> Normal | None:
        """The normal covariates. If some vary within subjects and some do not, the larger set."""
        normals = (part for part in self.parts if isinstance(part, Normal))
        return max(normals, key=lambda part: part.size, default=None)

    def is_by_row(self, name: str) -> bool:
        """Whether a modelled variable has a value for each row, and not one for each subject."""
        return name in self.codebook.by_row or name not in self.specification.covariates

    def span(self, part: Part) -> slice:
        """Where a part's parameters lie."""
        return self.spans[self.parts.index(part)]

    def split(self, theta: Array) -> Iterator[tuple[Part, Array]]:
        """Each part with its parameters."""
        return ((part, theta[..., span]) for part, span in zip(self.parts, self.spans, strict=True))

    def statistics_of(self, part: Part, statistics: Array) -> Array:
        """One part's share of the statistics."""
        return statistics[..., self._statistics[part.key]]

    def changed(self, **options: Any) -> Model:
        """The model of the same variables with another k, covariance model or other option."""
        return Model(replace(self.specification, **options), self.codebook, self.blanks)

    def with_parts(self, parts: Sequence[Part]) -> Model:
        """The same specification evaluated by other parts."""
        return Model(self.specification, self.codebook, self.blanks, parts)

    def without_response(self) -> Model:
        """The classes and covariates alone. Its parameters are the first of this model's."""
        return self.with_parts([part for part in self.parts if part is not self.regression])

    def without_curvature(self) -> WithoutCurvature:
        """A quicker model that leaves out the GLM's information."""
        glm = self.regression
        assert glm is not None
        parts = [glm.without_curvature() if part is glm else part for part in self.parts]
        left_out = self._statistics[glm.key].start + glm.curvature_positions
        return WithoutCurvature(self.with_parts(parts), left_out)

    def precise(self) -> Model:
        """A slower model that copes with extremely tight classes, or this one if it does."""
        parts = tuple(part.precise() for part in self.parts)
        return self if parts == self.parts else self.with_parts(parts)

    def start(self) -> Array:
        """(k, width) rough parameters, alike in all classes."""
        theta = np.concatenate([part.start() for part in self.parts])
        return self.arrange(np.tile(theta, (self.k, 1)))

    def arrange(self, theta: Array) -> Array:
        """Parameters in their reported form, after classes were reordered, added or removed."""
        return np.concatenate([part.arrange(own) for part, own in self.split(theta)], axis=-1)

    def shrunk_to_pooled(self, theta: Array, pooled: Array) -> Array:
        """Parameters that can move in every direction once they meet more rows."""
        shrunk = [
            part.shrunk_to_pooled(own, pooled[..., self.span(part)])
            for part, own in self.split(theta)
        ]
        return np.concatenate(shrunk, axis=-1)

    def off_boundary(self, theta: Array) -> Array:
        """Parameters that are just off any boundary on which EM could stall."""
        return np.concatenate([part.off_boundary(own) for part, own in self.split(theta)], axis=-1)

    def with_vcovs(self, theta: Array, vcovs: Array) -> Array:
        """(runs, k, width) parameters, each run marked with the number of a covariance model."""
        marked = theta.copy()
        for part, own in self.split(marked):
            if isinstance(part, Normal):
                own[..., -1] = vcovs[:, None]
        return marked

    def from_pooled(self, pooled: Array, vcovs: Array) -> Array:
        """For each covariance model, a run whose classes all have the (1, width) `pooled`."""
        return self.with_vcovs(self.arrange(np.tile(pooled, (len(vcovs), self.k, 1))), vcovs)

    def vcovs(self, theta: Array) -> Array:
        """The number of each run's covariance model."""
        if not self.normal:
            return np.full(len(theta), COVARIANCE_MODELS.index(self.specification.vcov))
        return np.array(theta[:, 0, self.span(self.normal).stop - 1], np.intp)

    def digest(self, rows: Rows) -> Digest:
        """Prepare a chunk for any number of evaluations."""
        rows, features = replace(rows, products={}), np.empty((self.feature_count, len(rows)))
        features[: self._own_ones] = 1
        constant: Array | float = 0.0
        for linear, _ in self._linear:
            constant = constant + linear.features(rows, features[self._statistics[linear.key]])
        digests = [part.digest(rows) for part, _ in self._curved]
        constant = sum((own for _, own in digests), constant)
        exclusions = None
        if rows.known is not None and self.k > 1:
            other = (rows.known >= 0) & (rows.known != np.arange(self.k)[:, None])
            exclusions = other * _RULED_OUT
        return Digest(rows, features, constant, [digest for digest, _ in digests], exclusions)

    def prepare(self, theta: Array) -> Prepared:
        """Prepare (runs, k, width) parameters for any number of chunks."""
        weights = [part.coefficients(theta[..., span]) for part, span in self._linear]
        coefficients = np.concatenate([np.zeros((*theta.shape[:2], self._own_ones)), *weights], -1)
        return [coefficients, *(part.prepare(theta[..., span]) for part, span in self._curved)]

    def log_joint(
        self, prepared: Prepared, digest: Digest
    ) -> tuple[Array, Callable[[Array], Array]]:
        """(runs, k, rows) log prior times density, less `digest.constant`.

        With it comes the function from weighted memberships to statistics.
        """
        logs = times(prepared[0], digest.features)
        collectors = []
        for (part, _), own, cases in zip(self._curved, prepared[1:], digest.curved, strict=True):
            log_density, collect = part.evaluate(own, cases)
            logs += log_density
            collectors.append(collect)
        if digest.exclusions is not None:
            logs += digest.exclusions

        def statistics(memberships: Array) -> Array:
            sums = weighted_sums(memberships, digest.features)
            return np.concatenate([sums, *(collect(memberships) for collect in collectors)], -1)

        return logs, statistics

    def able_to_evaluate(self, theta: Array) -> Model:
        """This model, or `precise()` if a class of `theta` is too tight for it."""
        coefficients = self.prepare(theta.reshape(-1, self.k, self.width))[0]
        return self if np.isfinite(coefficients).all() else self.precise()

    def posterior(self, theta: Array) -> Posterior:
        """The posteriors under (k, width) `theta`, or under each of (runs, k, width)."""
        if (able := self.able_to_evaluate(theta)) is not self:
            return able.posterior(theta)
        prepared = self.prepare(theta.reshape(-1, self.k, self.width))

        def evaluate(rows: Rows) -> tuple[Array, Array]:
            digest = self.digest(rows)
            shares = self.log_joint(prepared, digest)[0].reshape(*theta.shape[:-1], -1)
            return shares, normalise_logs(shares) + digest.constant

        return evaluate

    def posteriors(self, theta: Array, rows: Rows) -> tuple[Array, Array]:
        """`posterior` for any number of rows."""
        shares, densities = zip(
            *map(self.posterior(theta), rows.chunks(self.chunk_rows)), strict=True
        )
        return np.concatenate(shares, axis=-1), np.concatenate(densities, axis=-1)

    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        """One M-step for every run."""
        moved = [
            part.m_step(own, self.statistics_of(part, statistics), control)
            for part, own in self.split(theta)
        ]
        return np.concatenate(moved, axis=-1)


def _parts(specification: Specification, codebook: Codebook, blanks: bool) -> Iterator[Part]:
    """In an order in which each can be drawn given those before it."""
    s = specification
    if s.concomitant:
        yield Concomitant(Design(codebook.concomitants, codebook.variables))
    else:
        yield Priors(s.equal_prior)
    kept = {name: v for name, v in codebook.variables.items() if name not in codebook.omitted}
    yield from _covariates(s, {n: v for n, v in kept.items() if n not in codebook.by_row}, blanks)
    by_row = _covariates(s, {n: v for n, v in kept.items() if n in codebook.by_row}, blanks)
    yield from (part.in_each_row() for part in by_row)
    if s.random:
        yield Growth(s, codebook, blanks)
    elif s.y:
        regression = Regression(s, codebook, blanks)
        yield regression.in_each_row() if s.repeated else regression


def _covariates(s: Specification, wanted: Mapping[str, Variable], blanks: bool) -> Iterator[Part]:
    def kept(names: Sequence[str]) -> list[Variable]:
        return [wanted[name] for name in names if name in wanted]

    if variables := kept(s.xnormal):
        yield normal_part(variables, s.vcov, blanks)
    if variables := kept(s.xpoisson):
        yield PoissonCovariates(variables)
    if variables := kept(s.xbinomial):
        trials = s.trials_of
        yield BinomialCovariates(variables, [trials[variable.name] for variable in variables])
    if variables := kept(s.xmultinomial):
        yield MultinomialCovariates(variables)

"""Bootstrap replicates: refits from the estimate, relabelled to match it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cwmglm_cli.core.analysis.delta import as_bytes
from cwmglm_cli.core.analysis.estimates import reported_values, wald_test
from cwmglm_cli.core.analysis.fitted import Fitted
from cwmglm_cli.core.analysis.fitting import HARD_ERRORS
from cwmglm_cli.core.analysis.information import covariance
from cwmglm_cli.core.analysis.simulation import check_replicable, replicate_sample
from cwmglm_cli.core.arrays import Array, best_assignment
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.degeneracy import Degeneracy
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.loop import run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.limits import MAX_KEPT_COVARIANCE
from cwmglm_cli.core.long_table import Estimate
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import BootstrapReport, Fit, WaldTest
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks

_MOST_A_BATCH = 125
_BATCH_WEIGHTS = 4_000_000
_MATCHING_ROWS = 2000
_MOST_PARAMETERS_CHECKED = 1000


@dataclass(frozen=True)
class Resampler:
    """Replicate number r depends on the seed and r alone."""

    model: Model
    theta: Array
    rows: Rows
    seed: int
    parametric: bool = False
    clusters: Array | None = None
    """Each row's cluster, from 0."""

    def refits(self, reps: int) -> Array:
        """(valid replicates, k, width) parameters, with classes in the estimate's order."""
        size = (
            10 if self.parametric else min(_MOST_A_BATCH, max(1, _BATCH_WEIGHTS // len(self.rows)))
        )
        batches = [range(first, min(reps, first + size)) for first in range(0, reps, size)]
        return np.concatenate(map_tasks(self._batch, batches, "Bootstrapping"))

    def _batch(self, numbers: Sequence[int]) -> Array:
        generators = [np.random.default_rng([self.seed, number]) for number in numbers]
        if self.parametric:
            samples = (
                replicate_sample(self.model, self.theta, self.rows, rng) for rng in generators
            )
            return self._relabel(np.concatenate([self._refit(rows, None) for rows in samples]))
        weights = np.array([self._weights(rng) for rng in generators])
        return self._relabel(self._refit(self.rows, weights[self._holds_every_level(weights)]))

    def _weights(self, rng: np.random.Generator) -> Array:
        weights = self.rows.row_weights
        if self.clusters is None and self.model.specification.fweight:
            return np.asarray(rng.multinomial(round(weights.sum()), weights / weights.sum()), float)
        count = len(weights) if self.clusters is None else self.clusters.max() + 1
        drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        return np.asarray(weights * (drawn if self.clusters is None else drawn[self.clusters]))

    @cached_property
    def _level_numbers(self) -> list[Array]:
        atoms = {(n, i is not None) for r in self.model.codebook.columns for n, i in r.atoms}
        each = self.rows.each
        coded = ((np.unique(each[n], return_inverse=True), factor) for n, factor in atoms)
        return [numbers for (values, numbers), factor in coded if factor or len(values) == 2]

    def _holds_every_level(self, weights: Array) -> Array:
        """A replicate that lacks a factor's or an indicator's level cannot estimate its effect."""
        held = np.ones(len(weights), bool)
        for numbers in self._level_numbers:
            held &= [np.bincount(numbers, self.rows.spread(row)).all() for row in weights]
        return held

    def _refit(self, rows: Rows, weights: Array | None) -> Array:
        model = self.model
        starts = Runs.at(np.tile(self.theta, (1 if weights is None else len(weights), 1, 1)))
        e_step = EStep(model, Sample.of(rows))
        runs = run_em(e_step, starts, model.specification.convcrit, weights=weights)
        runs = runs[runs.converged & ~runs.failed]
        return np.asarray(runs.theta[Degeneracy(model, rows).reasons(model, runs) == ""])

    def _relabel(self, replicates: Array) -> Array:
        """Give each replicate's classes the order whose posteriors are nearest the estimate's."""
        if self.model.k == 1 or not len(replicates):
            return replicates
        model, rows = self.model, Sample.of(self.rows).miniature(_MATCHING_ROWS, self.seed)
        roots = np.sqrt(rows.row_weights)
        reference = model.posteriors(self.theta, rows)[0] * roots
        shares = model.posteriors(replicates, rows)[0] * roots
        distances = np.vecdot(shares, shares)[:, None] - 2 * reference @ shares.mT
        # Known labels may be too few to hold a class in its place.
        for classes in model.changed(labels=None).exchangeable:
            for theta, own in zip(replicates, distances, strict=True):
                theta[classes] = theta[classes[best_assignment(own[np.ix_(classes, classes)])]]
        return model.arrange(replicates)


def bootstrap_fit(
    fit: Fit, fitted: Fitted, reps: int, seed: int, parametric: bool, cluster: str | None
) -> Fit:
    """The fit with its standard errors and tests replaced by the bootstrap's."""
    if parametric:
        check_replicable(fitted.model, fitted.sample)
    model, rows = fitted.model, fitted.sample.rows()
    clusters = np.unique(rows.columns[cluster], return_inverse=True)[1] if cluster else None
    if clusters is not None and not clusters.any():
        raise InputError(f"{cluster} has a single value, so there are no clusters to resample.")
    thetas = Resampler(model, fitted.theta, rows, seed, parametric, clusters).refits(reps)
    if len(thetas) < 2:
        raise FitError(
            f"{reps - len(thetas)} of {reps} replicates failed: they collapsed, did not converge, "
            "or lacked a level of a factor. Try --parametric, or a smaller model."
        )
    values = reported_values(model, thetas)
    errors = values.std(axis=0, ddof=1)
    identified = fit.identified and (fit.specification.vce != "none" or _has_a_peak(fitted))
    void = [parameter.flagged or not identified for parameter in fit.parameters]
    errors[(np.ptp(values, axis=0) == 0) | void] = np.nan
    parameters = tuple(
        replace(parameter, se=se if np.isfinite(se) else None)
        for parameter, se in zip(fit.parameters, errors.tolist(), strict=True)
    )
    failed, warnings = reps - len(thetas), [note for note in fit.warnings if note != HARD_ERRORS]
    if fit.identified and not identified:
        warnings.append("The model is not identified, so there are no standard errors.")
    warnings += _heavy_tail_warnings(parameters, values)
    if failed:
        warnings.append(
            f"{failed} of {reps} replicates failed (collapsed, did not converge, or lacked a "
            "level) and are left out."
        )
    small = fitted.theta.size <= MAX_KEPT_COVARIANCE
    kind = "parametric" if parametric else "cluster" if cluster else "nonparametric"
    return replace(
        fit,
        parameters=parameters,
        identified=identified,
        theta_covariance=as_bytes(covariance_of(thetas)) if identified and small else b"",
        wald=_equality_tests(fit, model, values + 0 * errors),
        clusters=None if clusters is None else int(clusters.max()) + 1,
        bootstrap=BootstrapReport(
            kind, reps, failed, seed, cluster, tuple(map(tuple, values.tolist()))
        ),
        warnings=tuple(warnings),
    )


def covariance_of(thetas: Array) -> Array:
    """Of the flattened replicates."""
    return np.atleast_2d(np.cov(thetas.reshape(len(thetas), -1), rowvar=False))


def _has_a_peak(fitted: Fitted) -> bool:
    """On a flat likelihood every replicate would stay where it starts, and look precise."""
    if fitted.theta.size > _MOST_PARAMETERS_CHECKED:
        return True
    return not covariance(fitted, fitted.undetermined()).unidentified.size


def _heavy_tail_warnings(parameters: Sequence[Estimate], values: Array) -> list[str]:
    low, high = np.quantile(values, [0.16, 0.84], axis=0)
    wild = [
        f"{p.term} in class {p.class_}"
        for p, spread in zip(parameters, (high - low) / 2, strict=True)
        if p.range == "real" and p.se and p.se > 3 * spread
    ]
    warning = (
        f"A few far replicates (separated, or at another optimum) inflate the standard error of "
        f"{', '.join(wild[:4])}{' and others' * (len(wild) > 4)}. Prefer the percentile intervals."
    )
    return [warning] if wild else []


def _equality_tests(fit: Fit, model: Model, values: Array) -> tuple[WaldTest, ...]:
    if not (glm := model.regression):
        return ()
    # The regression's estimates come last.
    reported = glm.reported(fit.k)
    places = reported.cumsum().reshape(reported.shape) - 1 - reported.sum()
    estimates = np.array([parameter.estimate for parameter in fit.parameters])
    by_term = ((term, places[classes, place]) for place, term, classes in glm.contrasts())
    return tuple(wald_test(term, estimates[own], np.cov(values[:, own].T)) for term, own in by_term)

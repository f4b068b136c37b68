"""Bootstrap replicates: refits from the estimate, relabelled to match it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cwmglm_cli.core.analysis.cautions import HARD_ERRORS
from cwmglm_cli.core.analysis.class_means import replicated_means
from cwmglm_cli.core.analysis.delta import as_bytes
from cwmglm_cli.core.analysis.estimates import equality_tests, reported_values
from cwmglm_cli.core.analysis.information import covariance
from cwmglm_cli.core.analysis.latent_class_fit import goodness_of_fit, has_a_table
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.relabel import MATCHING_ROWS, relabelled
from cwmglm_cli.core.analysis.simulation import check_replicable, replicate_sample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.degeneracy import Degeneracy
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.loop import run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.limits import MAX_KEPT_COVARIANCE
from cwmglm_cli.core.long_table import Estimate
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import BootstrapReport, Fit, GoodnessOfFit
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks

_MOST_A_BATCH = 125
_BATCH_WEIGHTS = 4_000_000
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
        return self.refits_and_g2(reps)[0]

    def refits_and_g2(self, reps: int) -> tuple[Array, Array]:
        """With the G² of each parametric replicate that has one."""
        size = (
            10 if self.parametric else min(_MOST_A_BATCH, max(1, _BATCH_WEIGHTS // len(self.rows)))
        )
        batches = [range(first, min(reps, first + size)) for first in range(0, reps, size)]
        thetas, statistics = zip(*map_tasks(self._batch, batches, "Bootstrapping"), strict=True)
        return np.concatenate(thetas), np.concatenate(statistics)

    def _batch(self, numbers: Sequence[int]) -> tuple[Array, list[float]]:
        generators = [np.random.default_rng([self.seed, number]) for number in numbers]
        if not self.parametric:
            weights = np.array([self._weights(rng) for rng in generators])
            return self._relabel(
                self._refit(self.rows, weights[self._holds_every_level(weights)])
            ), []
        thetas, statistics = [], []
        for rng in generators:
            rows = replicate_sample(self.model, self.theta, self.rows, rng)
            thetas.append(self._refit(rows, None))
            for theta in thetas[-1] if has_a_table(self.model) else ():
                if found := goodness_of_fit(ModelOnSample(self.model, theta, Sample.of(rows))):
                    statistics.append(found.g2)
        return self._relabel(np.concatenate(thetas)), statistics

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
        rows = Sample.of(self.rows).subsample(MATCHING_ROWS, self.seed)
        return relabelled(self.model, self.theta, replicates, rows)


def resampler_of(
    fitted: ModelOnSample, seed: int, parametric: bool, cluster: str | None
) -> Resampler:
    """Of a model's own sample."""
    if parametric:
        check_replicable(fitted.model, fitted.sample)
    rows = fitted.sample.rows()
    clusters = np.unique(rows.columns[cluster], return_inverse=True)[1] if cluster else None
    if clusters is not None and not clusters.any():
        raise InputError(f"{cluster} has a single value, so there are no clusters to resample.")
    return Resampler(fitted.model, fitted.theta, rows, seed, parametric, clusters)


def bootstrap_fit(
    fit: Fit, fitted: ModelOnSample, reps: int, seed: int, parametric: bool, cluster: str | None
) -> Fit:
    """The fit with its standard errors and tests replaced by the bootstrap's."""
    model, resampler = fitted.model, resampler_of(fitted, seed, parametric, cluster)
    (thetas, statistics), clusters = resampler.refits_and_g2(reps), resampler.clusters
    if len(thetas) < 2:
        raise FitError(
            f"{reps - len(thetas)} of {reps} replicates failed: they collapsed, did not converge, "
            "or lacked a level of a factor. Try --parametric, or a smaller model."
        )
    values = reported_values(model, thetas)
    if extra := len(fit.parameters) - values.shape[1]:
        means = replicated_means(model, thetas, resampler.rows).reshape(len(thetas), -1)
        values = np.hstack([values, means[:, -extra:]])
    errors = values.std(axis=0, ddof=1)
    identified = fit.identified and (fit.specification.vce != "none" or _has_a_peak(fitted))
    void = [parameter.flagged or not identified for parameter in fit.parameters]
    errors[(np.ptp(values, axis=0) <= 1e-14 * np.abs(values[0])) | void] = np.nan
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
        wald=equality_tests(
            replace(fit, parameters=parameters), model, lambda own: np.cov(own @ values.T)
        ),
        goodness_of_fit=_with_bootstrap_p(
            fit.goodness_of_fit or goodness_of_fit(fitted), statistics
        ),
        clusters=None if clusters is None else int(clusters.max()) + 1,
        bootstrap=BootstrapReport(
            kind, reps, failed, seed, cluster, tuple(map(tuple, values.tolist()))
        ),
        warnings=tuple(warnings),
    )


def _with_bootstrap_p(found: GoodnessOfFit | None, statistics: Array) -> GoodnessOfFit | None:
    if found is None or not len(statistics):
        return found
    exceeding = int((statistics >= found.g2 - 1e-6).sum())
    return replace(found, p_bootstrap=(1 + exceeding) / (1 + len(statistics)))


def covariance_of(thetas: Array) -> Array:
    """Of the flattened replicates."""
    return np.atleast_2d(np.cov(thetas.reshape(len(thetas), -1), rowvar=False))


def _has_a_peak(fitted: ModelOnSample) -> bool:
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

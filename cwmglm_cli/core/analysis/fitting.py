"""Fit one model, and assemble everything that is reported about it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.analysis.deviance import decompose
from cwmglm_cli.core.analysis.estimates import tabulate
from cwmglm_cli.core.analysis.fitted import Fitted
from cwmglm_cli.core.analysis.information import Covariance, covariance
from cwmglm_cli.core.analysis.summary import adjusted_rand_index, criteria, cross_table, summarise
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.encoding import Encoded
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.estimation import Estimator, Solution, check_size
from cwmglm_cli.core.em.loop import run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import Estimate, Fit
from cwmglm_cli.core.runtime import report_progress

HARD_ERRORS = "With --hard the standard errors treat the classes as known, so they are too small."
_FEW_ROWS = 5
_NEAR_A_BOUNDARY = 1e5
_BOUNDARY_TOLERANCE = 1e-11
_BOUNDARY_PASSES = 150


def fit_model(encoded: Encoded) -> Fit:
    """Search, converge and report."""
    check_size(encoded.model, encoded.sample)
    check_information_size(encoded.model)
    return assemble(encoded, Estimator(encoded.model, encoded.sample).estimate(encoded.model))


def check_information_size(model: Model) -> None:
    """Refuse, before fitting, standard errors whose matrices would not fit in memory."""
    if model.specification.vce != "none":
        size = model.k * model.width
        task = f"The standard errors of {size:,} parameters"
        check_memory(8 * 10 * size**2, task, "Use --vce none, and then `bootstrap`.")


def identification_problem(model: Model) -> str | None:
    """Categorical variables have only so many frequencies to determine parameters with."""
    cells = math.prod(part.cell_count() for part in model.parts)
    s = model.specification
    if s.concomitant or s.labels or model.df <= cells - 1:
        return None
    return f"not identified: {model.df} parameters, but only {cells - 1:.0f} free frequencies"


def class_labels(model: Model) -> tuple[str, ...]:
    """The level that each class stands for, where the user's variable names them."""
    s = model.specification
    if not (name := s.labels or (s.initial[0] if len(s.initial) == 1 else None)):
        return ()
    names = [level.label or level.name for level in model.codebook.variables[name].levels]
    return (*names, *[""] * (model.k - len(names)))


def _in_order(model: Model, run: Runs) -> Array:
    """By decreasing prior, after any classes that the user has named. Ties go by the estimates."""
    theta, s = run.theta[0], model.specification
    if s.initial:
        return model.arrange(theta)
    named = len(model.codebook.variables[s.labels].levels) if s.labels else 0
    shares = run.sizes[0] / run.sizes[0].sum()
    if not (s.concomitant or s.equal_prior):
        shares = theta[:, 0]
    rest = np.lexsort([theta[named:, model.spans[1].start], -shares[named:].round(9)])
    return model.arrange(theta[[*range(named), *(named + rest)]])


def _settle(encoded: Encoded, run: Runs) -> tuple[Runs, Fitted, list[Array]]:
    """A parameter that is heading for a boundary is taken there, so that it can be recognised."""
    model, sample = encoded.model, encoded.sample
    fitted = Fitted(model, _in_order(model, run), sample)
    suspects = fitted.undetermined(_NEAR_A_BOUNDARY)
    categorical = all(math.isfinite(part.cell_count()) for part in model.parts)
    if not categorical and not any(directions.size for directions in suspects):
        return run, fitted, suspects
    if run.converged[0]:
        further = run_em(EStep(model, sample), run, _BOUNDARY_TOLERANCE, _BOUNDARY_PASSES)
        if not further.failed[0]:
            run = replace(further, converged=run.converged)
            fitted = Fitted(model, _in_order(model, run), sample)
    return run, fitted, fitted.undetermined()


def assemble(encoded: Encoded, solution: Solution) -> Fit:
    """The result of a solution."""
    run, fitted, undetermined = _settle(encoded, solution.run)
    model, s = fitted.model, fitted.model.specification
    summary, problem = summarise(fitted), identification_problem(model)
    report_progress("Standard errors", 0)
    errors = None if s.vce == "none" or problem else covariance(fitted, undetermined)
    parameters, wald = tabulate(fitted, undetermined, errors)
    warnings = [*encoded.notes, *solution.notes]
    if solution.doubt:
        warnings.append(f"The solution may be spurious: {solution.doubt}. Try fewer classes.")
    warnings += _warnings(model, run, problem, parameters, errors)
    warnings += [
        f"Class {j} is the most probable one for just {size} of the {summary.n:,.0f} rows."
        for j, size in enumerate(summary.sizes, 1)
        if size < _FEW_ROWS and model.k > 1
    ]
    shares = summary.by_class.sum(axis=0) / summary.n
    return Fit(
        specification=s,
        codebook=model.codebook,
        theta={p.name: tuple(map(tuple, own.tolist())) for p, own in model.split(fitted.theta)},
        rows=encoded.counts,
        n=round(summary.n),
        k=model.k,
        loglik=summary.loglik,
        loglik_complete=summary.loglik + summary.z_log_z,
        df=model.df,
        converged=bool(run.converged[0]),
        iterations=len(run.traces[0]),
        trace=tuple(run.traces[0]),
        search=solution.report,
        criteria=criteria(summary.loglik, model.df, summary.n, summary.log_modal),
        entropy=summary.entropy,
        prior=tuple((shares if s.concomitant else fitted.theta[:, 0]).tolist()),
        sizes=summary.sizes,
        mean_posteriors=summary.mean_posteriors,
        parameters=parameters,
        deviance=decompose(fitted),
        wald=wald,
        class_labels=class_labels(model),
        ari=adjusted_rand_index(summary.by_truth) if s.truth else None,
        truth=cross_table(fitted, summary),
        clusters=errors.clusters if errors else None,
        identified=not problem and not (errors and errors.unidentified.size),
        warnings=tuple(warnings),
    )


def _warnings(
    model: Model,
    run: Runs,
    problem: str | None,
    parameters: Sequence[Estimate],
    errors: Covariance | None,
) -> Iterator[str]:
    if not run.converged[0]:
        count, stalled = (
            len(run.traces[0]),
            "No step gains, as when a link lets a fitted mean reach the edge of its range.",
        )
        advice = "Raise --iterate." if count >= model.specification.iterate else stalled
        yield f"Not converged after {count} iterations. {advice}"
    if problem:
        yield (
            f"The model is {problem}. Other estimates fit as well as these, and there are no "
            "standard errors. Use fewer classes."
        )
    elif errors and errors.unidentified.size:
        yield (
            "The information matrix is singular or not positive definite: the model is not "
            "identified at these estimates, or they are not a maximum. The parameters concerned "
            "have no standard errors."
        )
    elif flagged := [parameter for parameter in parameters if parameter.flagged]:
        yield from _boundary_warnings(flagged)
    if errors and model.specification.hard and model.k > 1:
        yield HARD_ERRORS
    if errors and errors.clusters is not None and errors.clusters < 20:
        yield f"Too few clusters ({errors.clusters}) for reliable cluster-robust standard errors."


def _boundary_warnings(flagged: Sequence[Estimate]) -> Iterator[str]:
    def listed(parameters: Sequence[Estimate]) -> str:
        names = [f"{p.term} in class {p.class_}" for p in parameters]
        return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

    if coefficients := [p for p in flagged if p.block in ("glm", "concomitant")]:
        yield (
            f"No finite, unique estimate, and so no standard error, for {listed(coefficients)}: "
            "the outcomes are separated (perfectly predicted), or the regressor does not vary."
        )
    if others := [p for p in flagged if p.block not in ("glm", "concomitant")]:
        yield (
            f"No standard error for {listed(others)}: the estimate is on the boundary of its "
            "range, or no row informs it."
        )

"""Fit one model, and assemble everything that is reported about it."""

from dataclasses import replace

from cwmglm_cli.core.analysis.boundaries import settle, with_flat_coefficients
from cwmglm_cli.core.analysis.cautions import (
    SPURIOUS_SOLUTION,
    estimation_warnings,
    sample_warnings,
    search_warning,
)
from cwmglm_cli.core.analysis.class_means import class_means
from cwmglm_cli.core.analysis.criteria import criteria
from cwmglm_cli.core.analysis.delta import as_bytes
from cwmglm_cli.core.analysis.deviance import decompose
from cwmglm_cli.core.analysis.estimates import tabulate
from cwmglm_cli.core.analysis.information import covariance
from cwmglm_cli.core.analysis.latent_class_fit import (
    bivariate_residuals,
    cell_count,
    goodness_of_fit,
)
from cwmglm_cli.core.analysis.misfit import MISFIT, MOST_CHECKED, response_checks
from cwmglm_cli.core.analysis.rivals import check_rival, describe_rivals, rival_warning
from cwmglm_cli.core.analysis.summary import adjusted_rand_index, cross_table, summarise
from cwmglm_cli.core.data.encoding import Encoded, mentioning_lost_rows
from cwmglm_cli.core.em.estimation import Maximiser, Solution, check_size
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.runtime import report_progress


def fit_model(encoded: Encoded) -> Fit:
    """Search, converge and report."""
    return assemble(encoded, solve(encoded))


def solve(encoded: Encoded) -> Solution:
    """Search and converge."""
    with mentioning_lost_rows(encoded.counts):
        check_size(encoded.model, encoded.sample)
        check_information_size(encoded.model)
        return Maximiser(encoded.model, encoded.sample).estimate(encoded.model)


def check_information_size(model: Model) -> None:
    """Refuse, before fitting, standard errors whose matrices would not fit in memory."""
    if model.specification.vce != "none":
        size = model.k * model.width
        task = f"The standard errors of {size:,} parameters"
        check_memory(8 * 10 * size**2, task, "Use --vce none, and then `bootstrap`.")


def identification_problem(model: Model) -> str | None:
    """Categorical variables have only so many frequencies to determine parameters with."""
    cells = cell_count(model)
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


def assemble(encoded: Encoded, solution: Solution, keep_order: bool = False) -> Fit:
    """The result of a solution. Its classes are sorted by size, unless they `keep_order`."""
    s = encoded.model.specification
    check_rival(s.rival, solution.runs)
    run, fitted, undetermined = settle(
        encoded.model, encoded.sample, solution.runs[[s.rival]], keep_order
    )
    model, rivals = fitted.model, tuple(describe_rivals(fitted, solution.runs, s.rival))
    summary, problem = summarise(fitted), identification_problem(model)
    report_progress("Standard errors", 0)
    errors = None if s.vce == "none" or problem else covariance(fitted, undetermined)
    identified = not problem and not (errors and errors.unidentified.size)
    if identified:
        undetermined = with_flat_coefficients(fitted, float(run.loglik[0]), undetermined)
    parameters, wald = tabulate(fitted, undetermined, errors)
    means, slopes = class_means(fitted, errors.matrix if errors else None)
    means = means if identified else [replace(mean, se=None) for mean in means]
    warnings = [*encoded.notes, *[SPURIOUS_SOLUTION] * (s.rival in solution.spurious)]
    warnings += estimation_warnings(model, run, problem, parameters, errors)
    warnings += sample_warnings(model, encoded.counts, summary)
    if identified:
        warnings += [*rival_warning(rivals, summary.loglik), *search_warning(solution.report)]
    if model.regression:
        checks = response_checks(model, fitted.theta, fitted.sample.subsample(MOST_CHECKED, 0))
        warnings += [MISFIT + check.text for check in checks if check.failed]
    return Fit(
        specification=s,
        codebook=model.codebook,
        theta={p.key: tuple(map(tuple, own.tolist())) for p, own in model.split(fitted.theta)},
        rows=encoded.counts,
        n=fitted.observations(encoded.counts),
        n_subjects=round(summary.n) if s.repeated else None,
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
        prior=summary.priors(fitted),
        sizes=summary.sizes,
        mean_posteriors=summary.mean_posteriors,
        parameters=(*parameters, *means),
        deviance=decompose(fitted),
        wald=wald,
        class_labels=class_labels(model),
        ari=adjusted_rand_index(summary.by_truth) if s.truth else None,
        truth=cross_table(fitted, summary),
        clusters=errors.clusters if errors else None,
        identified=identified,
        rivals=rivals,
        theta_covariance=as_bytes(errors.matrix) if errors else b"",
        response_slopes=slopes.astype("<f8").tobytes(),
        goodness_of_fit=goodness_of_fit(fitted),
        bivariate_residuals=tuple(bivariate_residuals(fitted)),
        warnings=tuple(warnings),
    )

"""What follows a fit: margins, functions of the estimates, tests, and three-step analysis."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, islice
from math import prod

import numpy as np
import pandas as pd

from cwmglm_cli.api.execution import column_names, execution, own_source, source_of, sources_of
from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.delta import from_bytes, joint_test
from cwmglm_cli.core.analysis.effects import class_predictors, margins_table
from cwmglm_cli.core.analysis.fitting import check_information_size
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample, on_own_sample
from cwmglm_cli.core.analysis.relation import check_relatable, related_outcomes, related_predictors
from cwmglm_cli.core.analysis.three_step import FirstStep
from cwmglm_cli.core.analysis.uncertainty import (
    Uncertainty,
    has_errors,
    with_covariance,
)
from cwmglm_cli.core.arrays import Array, diagonal
from cwmglm_cli.core.data.auxiliary import Auxiliary
from cwmglm_cli.core.data.factors import typed_equations
from cwmglm_cli.core.data.new_rows import regression_inputs
from cwmglm_cli.core.data.sample import LocalShards
from cwmglm_cli.core.derived import Derived
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.long_table import Estimate, least_df
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.core.terms import Term
from cwmglm_cli.stata.combinations import EstimateNames
from cwmglm_cli.stata.parsing import excerpt
from cwmglm_cli.stata.settings import At, settings
from cwmglm_cli.stata.terms import expand_terms, term_text
from cwmglm_cli.stata.varlist import Columns, Varlist, texts


def checked_fit(model: object) -> Fit:
    """A `Fit`, or the best one of a ranking."""
    if not isinstance(fit := getattr(model, "fit", model), Fit):
        raise InputError(f"This needs a model from fit or select, not a {type(fit).__name__}.")
    return fit


def _with_its_clusters(fit: Fit) -> Specification:
    """A bootstrap may have named them."""
    cluster = fit.bootstrap.cluster if fit.bootstrap else None
    return (
        replace(fit.specification, vce="cluster", cluster=cluster) if cluster else fit.specification
    )


def _on_its_data(fit: Fit, data: pd.DataFrame) -> ModelOnSample:
    s = fit.specification if fit.theta_covariance else _with_its_clusters(fit)
    return on_own_sample(fit, sources_of(data, s)[0], specification=s)


def _uncertainty(fit: Fit, data: pd.DataFrame | None) -> Uncertainty:
    with execution():
        if data is not None and not (fit.theta_covariance or fit.bootstrap):
            fit = with_covariance(fit, _on_its_data(fit, data))
        return Uncertainty.of(fit)


def covariance(model: Fit, data: pd.DataFrame | None = None) -> pd.DataFrame:
    """The covariance matrix of a model's `estimates`.

    Args:
        model: A `Fit`.
        data: What it was fitted to. Only a model that did not keep the matrix needs them: a saved
            one that is very large, or of format 1.

    Returns:
        A DataFrame in the order of `estimates`, under the names that `lincom` takes. An estimate
        that has no standard error has missing values.
    """
    fit = checked_fit(model)
    matrix, void = _uncertainty(fit, data).covariance(), [not p.se for p in fit.parameters]
    matrix[void] = matrix[:, void] = np.nan
    names = [parameter.name for parameter in fit.parameters]
    return pd.DataFrame(matrix, pd.Index(names, name="parameter"), names)


@documented
def margins(
    model: Fit,
    data: pd.DataFrame,
    *,
    dydx: Varlist | None = None,
    at: At = None,
    if_: str | None = None,
    in_: str | None = None,
    jobs: int | None = None,
) -> Derived:
    """The mean response of each class and of the mixture; or with `dydx`, the effects on them.

    Args:
        model: A `Fit` that has a response.
        data: What it was fitted to.
        dydx: Give the average marginal effects of these variables; * is all.
        at: Set variables in every row, with a result for each combination of their values.
        if_: Average over the rows where this Stata expression holds.
        in_: Average over this range of rows.

    Returns:
        A `Derived`, with the margins or effects in `estimates`.

    >>> margins(model, admissions, dydx="age ward", at={"severity": [4, 8]}).estimates
    """
    fit = checked_fit(model)
    if not fit.specification.y:
        raise InputError("Margins are of a response, and the model has none.")
    with execution(jobs):
        fitted = _on_its_data(fit, data)
        inputs = dict.fromkeys([*regression_inputs(fitted.model), *class_predictors(fitted.model)])
        held = settings(at, {name: fit.codebook.variables[name] for name in inputs})
        varied = _variables_of_effects(fitted, dydx)
        source, notes = source_of(data, if_, in_)
        stored = with_covariance(fit, fitted).theta_covariance if has_errors(fit) else b""
        matrix = from_bytes(stored) if stored else None
        result = margins_table(fit, fitted, matrix, varied, held, source.selected)
    return replace(result, warnings=(*notes, *result.warnings))


def _variables_of_effects(fitted: ModelOnSample, dydx: Varlist | None) -> list[str]:
    if not dydx:
        return []
    assert fitted.model.regression is not None
    names = list(
        dict.fromkeys([*fitted.model.regression.variables, *class_predictors(fitted.model)])
    )
    try:
        terms = expand_terms(dydx, Columns(names))
    except InputError as error:
        cause = str(error).partition(" The data have:")[0]
        known = ", ".join(names[:20]) or "none"
        raise InputError(f"--dydx takes the model's covariates: {known}. {cause}") from None
    for term in (term for term in terms if len(term) > 1):
        raise InputError(f"--dydx takes variables, whose effects include {term_text(term)}.")
    return list(dict.fromkeys(atom.variable for (atom,) in terms))


def _combinations(
    fit: Fit, given: Iterable[str], block: str, data: pd.DataFrame | None
) -> tuple[Derived, Array]:
    """The expressions' estimates, and their covariance."""
    expressions = list(islice(given, limits.MAX_MARGINS + 1))
    if not 0 < len(expressions) <= limits.MAX_MARGINS:
        raise InputError(
            f"Give from 1 to {limits.MAX_MARGINS:,} expressions, such as [1]age - [2]age."
        )
    if (length := sum(map(len, expressions))) > limits.MAX_JOINT_CHARACTERS:
        raise InputError(
            f"The expressions have {length:,} characters in all; "
            f"the limit is {limits.MAX_JOINT_CHARACTERS:,}."
        )
    values, gradients = zip(*map(EstimateNames(fit).evaluate, expressions), strict=True)
    slopes, uncertainty = np.array(gradients), _uncertainty(fit, data)
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = uncertainty.covariance(slopes)
        bounds = np.abs(slopes) @ [p.se or 0 for p in fit.parameters]
    for text in compress(expressions, bounds > 1e150):
        raise InputError(f"The standard error of '{excerpt(text)}' is too large to compute.")
    # What cancels, as a shared coefficient less itself does, leaves only rounding.
    scale = np.abs(slopes) @ np.abs(uncertainty.slopes).sum(axis=1)
    fixed = np.abs(slopes @ uncertainty.slopes).sum(axis=1) <= 1e-14 * scale
    # Estimates on a curved scale, such as the priors, have their slopes by differences.
    rounding = [(p.se or 0) * (1e-11 if p.range == "real" else 1e-6) for p in fit.parameters]
    fixed |= diagonal(matrix) <= (np.abs(slopes) @ rounding) ** 2
    matrix[fixed] = matrix[:, fixed] = 0
    flagged = [p for p, own in zip(fit.parameters, slopes.T, strict=True) if p.flagged and any(own)]
    void = np.abs(slopes) @ [p.flagged for p in fit.parameters] > 0
    matrix[void] = matrix[:, void] = np.nan
    denominator_df = [least_df(compress(fit.parameters, own)) for own in slopes]
    parameters = tuple(
        Estimate(
            None, block, " ".join(text.split()), value, se if se > 0 else None, flagged=flag, df=df
        )
        for text, value, se, flag, df in zip(
            expressions,
            values,
            np.sqrt(diagonal(matrix)).tolist(),
            void.tolist(),
            denominator_df,
            strict=True,
        )
    )
    warnings = [
        f"{p.name} has no standard error, so nothing that uses it has one." for p in flagged
    ]
    warnings += [f"The model fixes {p.term}." for p in parameters if not (p.se or p.flagged)]
    return Derived(block, parameters, fit, fit.codebook, fit.n, warnings=tuple(warnings)), matrix


def lincom(model: Fit, *expressions: Varlist, data: pd.DataFrame | None = None) -> Derived:
    """Any smooth functions of the estimates, with standard errors by the delta method.

    Args:
        model: A `Fit`.
        *expressions: `[2]age` is class 2's coefficient of age, and `[2]mean:age` an estimate of
            another block.
        data: As in `covariance`.

    Returns:
        A `Derived`, with a row of `estimates` for each expression.

    >>> lincom(model, "[1]age - [2]age", "exp(10 * [1]age)").estimates
    """
    given = [text for one in expressions for text in texts(one, "the expression")]
    return _combinations(checked_fit(model), given, "lincom", data)[0]


def test(model: Fit, *hypotheses: Varlist, data: pd.DataFrame | None = None) -> Derived:
    """One Wald test of all the hypotheses together.

    Args:
        model: A `Fit`.
        *hypotheses: Written as in `lincom`, with one or more `=`. A bare term is 0 in every class.
        data: As in `covariance`.

    Returns:
        A `Derived`: see its `chi2`, `df` and `p`.

    >>> test(model, "[1]age = [2]age = [3]age").p
    """
    estimates = EstimateNames(fit := checked_fit(model))
    given = [text for one in hypotheses for text in texts(one, "the hypothesis")]
    differences = (one for text in given for one in estimates.hypotheses(text))
    result, matrix = _combinations(fit, differences, "test", data)
    values = np.array([p.estimate for p in result.parameters])
    outcome = joint_test(", ".join(given), values, matrix, least_df(result.parameters))
    if outcome.chi2 is None and not result.warnings:
        raise InputError(
            "The hypotheses contradict one another, or outnumber the clusters or replicates."
        )
    if outcome.chi2 is None:
        raise InputError(f"There is nothing to test. {' '.join(result.warnings[:3])}")
    return replace(result, tests=(outcome,))


@documented
def relate(
    model: Fit,
    data: pd.DataFrame,
    *,
    outcome: Varlist | None = None,
    predictors: Varlist | None = None,
    jobs: int | None = None,
) -> Derived:
    """Relate the classes to variables that did not form them, allowing for misclassification.

    Args:
        model: A `Fit` of two or more classes.
        data: They must hold the model's own sample.
        outcome: Give each class's means of these, or for a factor its shares, by the BCH method.
        predictors: Or else give a logit of the classes on these terms, by the ML method.

    Returns:
        A `Derived`, with `estimates` and `tests`.

    >>> relate(model, admissions, outcome="cost i.ward").estimates
    """
    check_relatable(fit := checked_fit(model))
    if (outcome is None) == (predictors is None):
        raise InputError("Give either --outcome VARS or --predictors TERMS.")
    terms = expand_terms(outcome or predictors or "", Columns(column_names(data)))
    if not terms or (outcome and max(map(len, terms)) > 1):
        raise InputError("--outcome takes variables." if outcome else "Name at least one variable.")
    with execution(jobs):
        source, _ = own_source(data, s := _with_its_clusters(fit))
        fitted = on_own_sample(fit, LocalShards([source]), specification=s)
        check_information_size(fitted.model.changed(vce="robust", cluster=None))
        terms = typed_equations({"": terms}, LocalShards([source]))[""]
        most = limits.MAX_OUTCOME_LEVELS if outcome else limits.MAX_LEVELS
        auxiliary = Auxiliary(source, fit.specification, fitted.sample.rows(), terms, most)
        _check_relation_size(fit.k, auxiliary, terms, bool(outcome))
        if outcome:
            return related_outcomes(fit, FirstStep(fitted, s.cluster), auxiliary)
        return related_predictors(fit, FirstStep(fitted, s.cluster), auxiliary, terms)


def _check_relation_size(
    k: int, auxiliary: Auxiliary, terms: Sequence[Term], outcome: bool
) -> None:
    """The third step holds each row's influence on each estimate; a logit's, for each class."""
    sizes = {name: len(variable.levels) or 1 for name, variable in auxiliary.variables.items()}
    widths = [prod(sizes[atom.variable] for atom in term) for term in terms]
    count, n = k * max(widths) if outcome else (k - 1) * (1 + sum(widths)), len(auxiliary.rows)
    limits.check_memory(
        8 * count * (n * (3 if outcome else 2 * k + 3) + 8 * count),
        f"Relating the classes by {count:,} estimates on {n:,} observations",
        "Use fewer terms or levels. In an interaction, write c. before a continuous variable.",
    )

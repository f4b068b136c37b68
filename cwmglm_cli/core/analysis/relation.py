"""The estimates and tests of `relate`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cwmglm_cli.core.analysis.delta import joint_test
from cwmglm_cli.core.analysis.three_step import FirstStep
from cwmglm_cli.core.arrays import Array, diagonal
from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.data.auxiliary import Auxiliary
from cwmglm_cli.core.derived import Derived, JointTest
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.long_table import Estimate
from cwmglm_cli.core.parts.design import Design
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.terms import Term, variables_of

_POOR_ENTROPY = 0.5


def check_relatable(fit: Fit) -> None:
    """The correction rests on posteriors that mean what they say."""
    if fit.k == 1:
        raise InputError("The model has one class, so there is nothing to relate.")
    if fit.specification.hard or not fit.identified:
        cause = "was fitted with --hard" if fit.identified else "is not identified"
        raise InputError(f"The model {cause}, so its errors of classification are not known.")


def _count(fit: Fit, auxiliary: Auxiliary, which: Array) -> int:
    counts = which * auxiliary.rows.row_weights if fit.specification.fweight else which
    return round(float(counts.sum()))


def _result(
    fit: Fit,
    auxiliary: Auxiliary,
    codebook: Codebook,
    parameters: Sequence[Estimate],
    tests: Sequence[JointTest],
    used: Array,
) -> Derived:
    blanks = {n: _count(fit, auxiliary, np.isnan(auxiliary.rows[n])) for n in auxiliary.variables}
    warnings = [*auxiliary.notes]
    if (fit.entropy or 0) < _POOR_ENTROPY:
        warnings.append(
            f"The classes overlap heavily (entropy {fit.entropy:.2f}), so the correction is large, "
            "and needs many observations to be reliable."
        )
    return Derived(
        "relate",
        tuple(parameters),
        fit,
        codebook,
        _count(fit, auxiliary, used),
        tests=tuple(tests),
        blanks={name: count for name, count in blanks.items() if count},
        warnings=tuple(warnings),
    )


def related_outcomes(fit: Fit, first: FirstStep, auxiliary: Auxiliary) -> Derived:
    """Each class's mean of each variable, or its share of each level."""
    parameters, tests, rows = [], list[JointTest](), auxiliary.rows
    for name, variable in auxiliary.variables.items():
        y, terms = rows[name][None], [(name, variable.label)]
        if np.nanmin(y) == np.nanmax(y):
            raise InputError(f"{name} has the same value in every row that is used.")
        if variable.levels:
            y = np.where(np.isnan(y), np.nan, y == variable.level_values[:, None])
            terms = [(f"{level.name}.{name}", level.label) for level in variable.levels]
        elif variable.labelled and np.isin(y[y == y], [v.value for v in variable.labelled]).all():
            note = f"{name} is taken as a number. For the share of each label, write i.{name}."
            auxiliary.notes += [note] * (len(variable.labelled) > 2)
        means, covariance = first.class_means(y, name)
        errors = np.sqrt(diagonal(covariance)).reshape(means.shape)
        parameters += [
            Estimate(j + 1, "outcome", term, float(own[j]), float(se[j]) or None, label)
            for (term, label), own, se in zip(terms, means, errors, strict=True)
            for j in range(fit.k)
        ]
        tests += _differences(name, means, covariance)
        if (means < np.nanmin(y) - 1e-9).any() or (means > np.nanmax(y) + 1e-9).any():
            auxiliary.notes.append(
                f"An estimate for {name} lies beyond the values that it can take. The correction "
                "can do that where the true value is at or near the end."
            )
    used = np.isfinite(rows.matrix([*auxiliary.variables])).sum(axis=0) > 0
    return _result(fit, auxiliary, Codebook(auxiliary.variables), parameters, tests, used)


def _differences(name: str, means: Array, covariance: Array) -> Iterator[JointTest]:
    """That all the classes are alike, and then that each pair is."""
    outcomes, k = means.shape
    pairs = list(combinations(range(k), 2))
    for chosen in [pairs[: k - 1], *([pair] for pair in pairs if k > 2)]:
        across = np.array([np.eye(k)[b] - np.eye(k)[a] for a, b in chosen])
        # Shares sum to 1, so the first level's follows from the others.
        contrasts = np.kron(np.eye(outcomes)[outcomes > 1 :], across)
        test = joint_test(name, contrasts @ means.ravel(), contrasts @ covariance @ contrasts.T)
        (a, b), is_pair = chosen[0], len(chosen) < k - 1
        yield replace(test, classes=(a + 1, b + 1) if is_pair else None)


def related_predictors(
    fit: Fit, first: FirstStep, auxiliary: Auxiliary, terms: Sequence[Term]
) -> Derived:
    """A multinomial logit of the classes, with a test of each term."""
    codebook = auxiliary.codebook(terms)
    design = Design(codebook.concomitants, codebook.variables)
    dense, used = np.full((design.width, len(auxiliary.rows)), np.nan), auxiliary.complete
    dense[:, used] = design.matrix(auxiliary.rows.take(used)).dense
    (coefficients, covariance), flat = first.class_logit(dense)
    to_data = np.kron(np.eye(fit.k - 1), design.in_data_units(np.eye(design.width)).T)
    values, covariance = to_data @ coefficients.ravel(), to_data @ covariance @ to_data.T
    sizes = np.outer(np.linalg.norm(to_data, axis=1), np.linalg.norm(flat, axis=0))
    flagged = (np.abs(to_data @ flat) > 1e-3 * sizes).any(axis=1)
    covariance[flagged] = covariance[:, flagged] = np.nan
    names = [(j, *name) for j in range(2, fit.k + 1) for name in design.names]
    parameters = [
        Estimate(j, "concomitant", term, value, None if flag else se, label, flagged=flag)
        for (j, term, label), value, se, flag in zip(
            names,
            values.tolist(),
            np.sqrt(diagonal(covariance)).tolist(),
            flagged.tolist(),
            strict=True,
        )
    ]
    if flagged.any():
        auxiliary.notes.append(
            "Some coefficients have no finite estimate, and are flagged: once the errors of "
            "classification are undone, a class is absent at some value of a predictor."
        )
    tests = []
    for term in dict.fromkeys(map(variables_of, terms)):
        own = np.tile([column.variables == term for column in codebook.concomitants], fit.k - 1)
        if own.any():
            tests.append(joint_test("#".join(term), values[own], covariance[np.ix_(own, own)]))
    return _result(fit, auxiliary, codebook, parameters, tests, used)

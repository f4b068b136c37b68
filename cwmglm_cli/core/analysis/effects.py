"""From the variables and values that `margins` is given to its table of estimates."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product
from math import prod

import numpy as np

from cwmglm_cli.core.analysis.class_means import outcome_terms
from cwmglm_cli.core.analysis.delta import standard_errors
from cwmglm_cli.core.analysis.estimable import estimable
from cwmglm_cli.core.analysis.margins import Change, Scenario, margins
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable, number_text
from cwmglm_cli.core.data.new_rows import modelled_covariates
from cwmglm_cli.core.data.regressors import centre_and_scale
from cwmglm_cli.core.data.roles import variable_roles
from cwmglm_cli.core.data.table import Table, check_domains
from cwmglm_cli.core.derived import Derived, Settings
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_MARGINS
from cwmglm_cli.core.long_table import Estimate
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.design import regressor_name
from cwmglm_cli.core.results import Fit

PARTS = ("regressions", "classes")
_STEP = 5e-5


def class_predictors(model: Model) -> list[str]:
    """The variables on which the class probabilities depend, before the response is seen."""
    concomitants = [name for column in model.codebook.concomitants for name, _ in column.atoms]
    return list(dict.fromkeys([*modelled_covariates(model), *concomitants]))


def _changes(fitted: ModelOnSample, name: str) -> Iterator[tuple[str, str, Change]]:
    """The term, label and change of each of a variable's effects."""
    s, book = fitted.model.specification, fitted.model.codebook
    variable, levels = book.variables[name], book.variables[name].levels
    if name in s.xmultinomial or any(a.factor and a.variable == name for a in s.atoms):
        alone = {c.atoms[0][1] for c in book.columns if c.variables == (name,)}
        base = next((level for i, level in enumerate(levels) if i not in alone), levels[0])
        for level in (level for level in levels if level is not base):
            yield f"{level.name}.{name}", level.label, Change(name, (base.value, level.value))
    elif s.trials_of.get(name) == 1:
        yield name, variable.label, Change(name, (0.0, 1.0))
    else:
        scale = centre_and_scale(fitted.sample.rows(4096).each[name])[1]
        yield name, variable.label, Change(name, step=_STEP * scale)


def _check_values(model: Model, at: Mapping[str, Sequence[float]]) -> None:
    s = model.specification
    roles, trials = variable_roles(s), s.trials_of
    for name, values in at.items():
        if isinstance(trials.get(name), str) or name in trials.values():
            raise InputError(
                f"--at cannot set {name}: a count and its trials must agree in each row."
            )
        try:
            check_domains(
                Table({name: np.array(values)}, np.zeros(len(values), int)), {name: roles[name]}
            )
        except InputError as error:
            raise InputError(f"In --at, {str(error).replace(' in row 1,', ',')}") from None


def _undetermined(fit: Fit) -> set[tuple[int | None, str]]:
    """Each class and variable that has a flagged coefficient."""
    columns = {regressor_name(c, fit.codebook.variables)[0]: c for c in fit.codebook.columns}
    return {
        (p.class_, name)
        for p in fit.parameters
        for term in (p.term, p.term.partition(":")[2])
        if p.flagged and p.block in ("glm", "inflate") and term in columns
        for name in columns[term].variables
    }


def _shown(variable: Variable, value: float) -> float | str:
    if variable.text or (variable.temporal and variable.levels):
        return variable.levels[int(variable.level_numbers(np.array([value]))[0])].name
    return value


def _settings_text(point: Mapping[str, float], variables: Mapping[str, Variable]) -> str:
    shown = ((name, _shown(variables[name], value)) for name, value in point.items())
    return " ".join(f"{name}={v if isinstance(v, str) else number_text(v)}" for name, v in shown)


def margins_table(
    fit: Fit,
    fitted: ModelOnSample,
    covariance: Array | None,
    dydx: Sequence[str],
    at: Mapping[str, Sequence[float]],
    chosen: Array | None,
) -> Derived:
    """At each combination of the `at` values: the effects of `dydx`, or else the margins."""
    model, variables, k = fitted.model, fit.codebook.variables, fit.k
    _check_values(model, at)
    effects: list[tuple[str, str, Change | None]] = [e for n in dydx for e in _changes(fitted, n)]
    if (count := prod(map(len, at.values())) * max(1, len(effects))) > MAX_MARGINS:
        raise InputError(f"That is {count:,} margins for each class; the limit is {MAX_MARGINS:,}.")
    points = [dict(zip(at, values, strict=True)) for values in product(*at.values())]
    wanted = list(product(effects or [("", "", None)], points))
    scenarios = [Scenario(point, change) for (_, _, change), point in wanted]
    determined = estimable(fitted, scenarios, chosen)
    lost = [
        " at ".join(filter(None, (effect[0], _settings_text(point, variables))))
        for (effect, point), kept in zip(wanted, determined, strict=True)
        if not kept
    ]
    left_out = (
        f"Not estimable: {'; '.join(lost[:8])}{'; ...' * (len(lost) > 8)}. That needs a "
        "combination of levels that no row has. Merge levels, simplify the model, or use --if."
    )
    if not any(determined):
        raise InputError(left_out)
    wanted, scenarios = [*compress(wanted, determined)], [*compress(scenarios, determined)]
    found = margins(fitted, scenarios, covariance is not None, chosen)
    errors = (
        0 * found[..., 0] if covariance is None else standard_errors(found[..., 1:], covariance)
    )
    outcomes, undetermined, doubtful = outcome_terms(model), _undetermined(fit), set()
    parameters, settings = [], list[Settings]()
    for ((term, label, change), point), values, ses in zip(wanted, found, errors, strict=True):
        shown = {name: _shown(variables[name], value) for name, value in point.items()}
        moved = [*point, *([change.variable] if change else [])]
        open_ = {j for j, name in undetermined if name in moved}
        doubtful |= {name for _, name in undetermined if name in moved}
        split = k > 1 and change is not None and change.variable in class_predictors(model)
        term = term or _settings_text(point, variables)
        for (outcome, (own, own_label)), row in product(
            enumerate(outcomes), range(k + 1 + 2 * split)
        ):
            value, se = float(values[row, outcome, 0]), float(ses[row, outcome])
            name = own if not term else f"{own}:{term}" if len(outcomes) > 1 else term
            block = "part" if row > k else "dydx" if change else "margin"
            name += f":{PARTS[row - k - 1]}" if row > k else ""
            # A class that lacks the variable has an effect of 0 but for rounding.
            se = se if se > 1e-7 * ses[:, outcome].max(where=ses[:, outcome] > 0, initial=0) else 0
            flagged = row + 1 in open_ or (row >= k and bool(open_))
            class_, error = row + 1 if row < k else None, None if flagged else se or None
            if np.isfinite(value):
                wording = label if term else own_label
                parameters.append(
                    Estimate(class_, block, name, value, error, wording, flagged=flagged)
                )
                settings.append(shown)
    warnings = [
        f"A coefficient of {name} has no finite, unique estimate, so margins that rest on it have "
        "no standard error."
        for name in sorted(doubtful)
    ]
    warnings += [left_out] * bool(lost)
    rows = fitted.sample.rows().each
    n = fit.n
    if chosen is not None:
        counts = chosen[rows.positions] * (rows.row_weights if fit.specification.fweight else 1)
        n = round(float(counts.sum()))
    if not n:
        raise InputError("No row of the model's sample satisfies --if and --in.")
    return Derived(
        "margins",
        tuple(parameters),
        fit,
        fit.codebook,
        n,
        tuple(settings),
        warnings=tuple(warnings),
    )

"""The variables that a fitted model needs, and any rows read as it read its own."""

from collections.abc import Sequence
from dataclasses import replace

from cwmglm_cli.core.data.recoding import matched, roles_to_match
from cwmglm_cli.core.data.roles import variable_roles
from cwmglm_cli.core.data.table import Source, read_table
from cwmglm_cli.core.data.wide import lengthened
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows


def required_inputs(model: Model) -> list[str]:
    """The variables without which a row has no posterior at all."""
    s = model.specification
    names = [name for regressor in model.codebook.concomitants for name, _ in regressor.atoms]
    names += [name for name in (*s.xbinomial_trials, s.id) if isinstance(name, str)]
    return list(dict.fromkeys(names))


def regression_inputs(model: Model) -> list[str]:
    """The variables that the response's distribution depends on."""
    glm = model.regression
    return list(dict.fromkeys([*glm.variables, *glm.response.inputs])) if glm else []


def modelled_covariates(model: Model) -> list[str]:
    """The variables besides the response that have a distribution."""
    return [name for part in model.parts if part is not model.regression for name in part.modelled]


def model_inputs(model: Model) -> list[str]:
    """The columns that a prediction needs."""
    needed = required_inputs(model) + modelled_covariates(model) + regression_inputs(model)
    return list(dict.fromkeys(needed))


def encode_new(
    source: Source,
    model: Model,
    names: Sequence[str],
    drop_blanks: Sequence[str],
    forgiving: Sequence[str] = (),
) -> Rows:
    """The variables `names` of any rows, coded as the model's own were.

    Rows with a blank in one of `drop_blanks` are left out. In the `forgiving` variables, a value
    that the model does not allow becomes a blank.
    """
    every = variable_roles(model.specification)
    roles = {name: replace(every[name], forgiving=name in forgiving) for name in names}
    # New subjects have identifiers of their own.
    variables = {n: model.codebook.variables[n] for n in names if n != model.specification.id}
    source = lengthened(source, model.specification)
    table = read_table(source, roles_to_match(roles, variables))
    for name in drop_blanks:
        table = table.where(~table.blanks(name))
    return Rows(matched(table, roles, variables, source.frame.attrs).columns, table.positions)

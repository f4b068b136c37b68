"""Read any rows as a fitted model read its own."""

from collections.abc import Sequence
from dataclasses import replace

from cwmglm_cli.core.data.matching import matched, roles_to_match
from cwmglm_cli.core.data.roles import variable_roles
from cwmglm_cli.core.data.table import Source, read_table
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows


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
    variables = {name: model.codebook.variables[name] for name in names}
    table = read_table(source, roles_to_match(roles, variables))
    for name in drop_blanks:
        table = table.where(~table.blanks(name))
    return Rows(matched(table, roles, variables, source.frame.attrs).columns, table.positions)

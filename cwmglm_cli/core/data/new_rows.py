"""Read any rows as a fitted model read its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable, number_text
from cwmglm_cli.core.data.roles import Role, variable_roles
from cwmglm_cli.core.data.table import Source, Table, as_number, read_table, recode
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
    roles = variable_roles(model.specification)
    roles |= {name: replace(roles[name], forgiving=True) for name in forgiving}
    variables = model.codebook.variables
    # A variable may now arrive as the labels of the codes that the model knows.
    worded = {str(name) for name, dtype in source.frame.dtypes.items() if dtype.kind not in "iufb"}
    labelled = {n for n in worded & set(names) if any(level.label for level in variables[n].levels)}
    table = read_table(source, {n: Role() if n in labelled else roles[n] for n in names})
    for name in drop_blanks:
        table = table.where(~table.blanks(name))
    columns = {name: _known_codes(table, variables[name], name in forgiving) for name in names}
    return Rows(columns, table.positions)


def _known_codes(table: Table, variable: Variable, forgiving: bool) -> Array:
    values, words = table.columns[variable.name], table.words.get(variable.name)
    if words is None:
        codes = _nearest_levels(values, variable)
        known = not (forgiving and variable.levels) or np.isin(codes, variable.level_values)
        return codes if np.all(known) else np.where(known, codes, np.nan)
    by_word = {level.label: level.value for level in variable.levels if level.label}
    by_word |= {level.name: level.value for level in variable.levels}
    for code in np.unique(values[values >= 0]):
        if words[int(code)] not in by_word and not forgiving:
            raise variable.unseen_level(words[int(code)])
    return recode(values, words, by_word)


def _nearest_levels(values: Array, variable: Variable) -> Array:
    """Numbers may be levels that were text, such as 01, or stored in another precision."""
    if not variable.text and (variable.level_values % 1 == 0).all():
        return values
    spelt = np.array([as_number(v.name) if variable.text else v.value for v in variable.levels])
    distinct, which = np.unique(values, return_inverse=True)
    codes = distinct.astype(float)
    for index in np.flatnonzero(~np.isnan(codes)):
        matches = np.flatnonzero(spelt == codes[index])
        if not len(matches):
            matches = np.flatnonzero(spelt.astype(np.float32) == np.float32(codes[index]))
        if len(matches) == 1:
            codes[index] = variable.level_values[matches[0]]
        elif variable.text:
            raise variable.unseen_level(number_text(codes[index]))
    return np.asarray(codes[which])

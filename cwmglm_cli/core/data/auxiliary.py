"""Variables that are not in a model, read for each of its rows or subjects."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Codebook, Regressor
from cwmglm_cli.core.data.new_columns import Layout
from cwmglm_cli.core.data.profile import profile_table
from cwmglm_cli.core.data.regressors import expand_terms, independent_columns, standardise
from cwmglm_cli.core.data.roles import Role
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.data.table import Source, read_table, recode
from cwmglm_cli.core.data.variables import describe, suspect_codes
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.parts.design import Design
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.core.terms import Term


class Auxiliary:
    """`rows` lines up with the model's `units`, and has blanks where a variable is missing."""

    def __init__(
        self, source: Source, s: Specification, units: Rows, terms: Sequence[Term], most_levels: int
    ) -> None:
        roles: dict[str, Role] = {}
        for atom in (atom for term in terms for atom in term):
            role = roles.setdefault(atom.variable, Role())
            if atom.factor:
                role.most_levels = most_levels
            else:
                role.domains.append(("real", "a continuous regressor or outcome"))
        for name in (name for name in roles if name in s.columns_of(s.likelihood_variables)):
            raise InputError(
                f"{name} helped to form the classes, so it cannot be related to them afterwards. "
                "The model's own tables, or `margins`, describe it."
            )
        layout, attrs = Layout(source, s, units), source.frame.attrs
        selected = np.zeros(len(source.frame), bool)
        selected[layout.positions] = True
        table = read_table(source._replace(selected=selected), roles)
        owners = layout.owners[np.argsort(layout.positions)]
        profiles = profile_table(table, roles, None, attrs.get("value_labels", {}))
        self.variables = {n: describe(n, profiles[n], role, attrs) for n, role in roles.items()}
        self.notes = list(suspect_codes(self.variables, profiles))
        columns = {}
        for name, values in table.columns.items():
            if words := table.words.get(name):
                values = recode(
                    values, words, {v.name: v.value for v in self.variables[name].levels}
                )
            columns[name] = _one_each(
                name, values.astype(float), owners, table.positions, len(units)
            )
        self.rows = Rows(columns, units.positions, units.weights)

    @property
    def complete(self) -> Array:
        """Which rows have all the variables."""
        return np.asarray(~np.isnan(self.rows.matrix([*self.variables]).sum(axis=0)))

    def codebook(self, terms: Sequence[Term]) -> Codebook:
        """With the terms' columns as `concomitants`. Collinear ones are left out, with a note."""
        complete = self.rows.take(self.complete)
        if not len(complete):
            raise InputError(f"No row has all of {', '.join(self.variables)}.")
        sample = Sample.of(replace(complete, weights=None))
        variables, counts = {}, {}
        for name, v in self.variables.items():  # A level may be only in rows that lack another.
            own = np.bincount(v.level_numbers(complete[name])) if v.levels else np.zeros(0)
            variables[name] = replace(v, levels=tuple(compress(v.levels, own)))
            counts[name] = own[own > 0]
        expanded = expand_terms(terms, variables, counts)
        columns: list[Regressor] = [*standardise(expanded, complete, sample, centred=True)]
        design = Design(columns, variables)
        kept = independent_columns(design, sample)
        self.notes += [
            f"{name} omitted because it is constant or collinear."
            for (name, _), keep in zip(design.names, kept, strict=True)
            if not keep
        ]
        held = tuple(column for column, keep in zip(columns, kept, strict=True) if keep)
        return Codebook(variables, concomitants=held)


def _one_each(name: str, values: Array, owners: Array, positions: Array, count: int) -> Array:
    """A subject's value may be in any of its rows."""
    own = np.full(count, np.nan)
    np.fmax.at(own, owners, values)
    for row in np.flatnonzero(values < own[owners])[:1]:
        raise InputError(
            f"{name} varies within the subject of row {positions[row] + 1}, but a subject has one "
            "class. Make a variable that holds one value for each, such as its last."
        )
    return own

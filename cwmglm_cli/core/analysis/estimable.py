"""Whether the data determine a margin, though an empty cell or nested factors cost some columns.

A column was omitted because it is a combination of the kept ones in the observed rows. If it is
not so in the rows that a margin sets, the margin would depend on which column happened to go.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.analysis.margins import Scenario
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.regressors import expand_terms, independent_in, products_of
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.design import Design
from cwmglm_cli.core.rows import Rows

_CHUNK = 4096


def _whole_designs(model: Model) -> Iterator[tuple[Design, bool]]:
    """Each equation that lost a factor's column, with it; and whether it has a row a subject."""
    s, book = model.specification, model.codebook
    counts = {name: np.ones(len(v.levels) or 1) for name, v in book.variables.items()}
    equations = [(s.x, book.regressors), (s.inflate, book.inflate), (s.dispersion, book.dispersion)]
    for terms, kept in (*equations, (s.concomitant, book.concomitants)):
        held = {column.atoms for column in kept}
        # A variable that was omitted altogether is not in the model.
        variables = {name for atoms in held for name, _ in atoms}
        terms = tuple(t for t in terms or () if all(atom.variable in variables for atom in t))
        lost = [
            column
            for column in expand_terms(terms, book.variables, counts)
            if column.atoms not in held and any(level is not None for _, level in column.atoms)
        ]
        if lost:
            yield Design([*kept, *lost], book.variables), kept is book.concomitants


def estimable(
    fitted: ModelOnSample, scenarios: Sequence[Scenario], chosen: Array | None
) -> list[bool]:
    """For each scenario, in the `chosen` positions of the data."""

    def adds_a_column(design: Design, by_subject: bool, scenario: Scenario) -> bool:
        def products(rows: Rows) -> Array:
            marks = np.ones(len(rows.each)) * (1 if chosen is None else chosen[rows.each.positions])
            wanted = (rows.summed(marks) if by_subject else marks) > 0
            seen, *ends = (
                own if by_subject else own.each
                for own in (rows, *scenario.ends(fitted.model, rows))
            )
            observed = products_of(design, seen)
            added = [products_of(design, end.take(wanted)) for end in ends if wanted.any()]
            return np.array([observed, sum(added, observed)])

        before, after = map(independent_in, fitted.sample.total(products, _CHUNK))
        return bool(after.sum() > before.sum())

    designs = list(_whole_designs(fitted.model))
    return [not any(adds_a_column(*own, scenario) for own in designs) for scenario in scenarios]

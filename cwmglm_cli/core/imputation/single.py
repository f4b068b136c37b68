"""Fill each blank once, with what the mixture expects of it."""

from collections.abc import Mapping

import numpy as np

from cwmglm_cli.core.analysis.simulation import modelled_variables
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.imputation.exact_relations import ExactRelations, Fills
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_threads


def expected_fills(model: Model, theta: Array, rows: Rows) -> Fills:
    """Each missing value's mean given the rest of its row, or its most probable level.

        E[x | observed] = sum_j P(class j | observed) E[x | class j, observed]

    It is then brought within the variable's range, and rounded if the variable is whole.
    """
    posterior, glm = model.posterior(theta), model.regression

    def complete(chunk: Rows) -> Fills:
        checkpoint()
        by_class: dict[str, Array] = {}
        for part, own in model.precise().split(theta):
            if any(np.isnan(chunk[name]).any() for name in part.modelled):
                is_response = glm is not None and part.modelled == glm.modelled
                by_class |= (
                    _expected_response(model, own, chunk, by_class)
                    if is_response
                    else part.expect(own, chunk)
                )
        shares = posterior(chunk)[0]
        mixed = {n: np.einsum("kr,k...r->...r", shares, values) for n, values in by_class.items()}
        return _blanks_of(model, chunk, {n: _single_value(model, n, v) for n, v in mixed.items()})

    pieces = list(map_threads(complete, list(rows.chunks(model.chunk_rows))))
    fills = {n: np.concatenate([piece[n] for piece in pieces]) for n in modelled_variables(model)}
    fills = {name: model.codebook.variables[name].possible(own) for name, own in fills.items()}
    return ExactRelations(model, rows).imposed_on(fills)


def _blanks_of(model: Model, rows: Rows, values: Mapping[str, Array]) -> Fills:
    return {
        name: values.get(name, rows[name])[np.isnan(rows[name])]
        for name in modelled_variables(model)
    }


def _with_fills(rows: Rows, values: Mapping[str, Array]) -> Rows:
    return rows.with_columns(
        {n: np.where(np.isnan(rows[n]), v, rows[n]) for n, v in values.items()}
    )


def _expected_response(
    model: Model, theta: Array, rows: Rows, by_class: Mapping[str, Array]
) -> dict[str, Array]:
    """A blank regressor, which only a saved model meets, stands at its expectation in the class."""
    glm = model.regression
    assert glm is not None
    inputs = [name for name in by_class if name in (*glm.variables, *glm.response.inputs)]
    if not inputs:
        return glm.expect(theta, rows)
    factors = {name for name in inputs if model.codebook.variables[name].levels}
    means = []
    for j in range(model.k):
        own = {n: by_class[n][j] for n in inputs}
        own |= {n: _nearest_level(model, n, own[n]) for n in factors}
        means.append(glm.means(theta, _with_fills(rows, own))[j])
    return {glm.modelled[0]: np.array(means)}


def _nearest_level(model: Model, name: str, expected: Array) -> Array:
    levels = model.codebook.variables[name].level_values
    scores = expected if expected.ndim == 2 else -np.abs(expected - levels[:, None])
    return np.where(np.isnan(scores[0]), np.nan, levels[scores.argmax(axis=0)])


def _single_value(model: Model, name: str, expected: Array) -> Array:
    """From a mean, or from the (levels, rows) probabilities."""
    if expected.ndim == 2:
        return _nearest_level(model, name, expected)
    return np.rint(expected) if _is_binary(model, name) else expected


def _is_binary(model: Model, name: str) -> bool:
    """Whether the model takes a variable for one Bernoulli trial."""
    s = model.specification
    if name == s.y:
        return s.family == "binomial" and s.trials in (None, 1)
    return s.trials_of.get(name) == 1

"""Fill blanks from a mixture: once with expectations, or many times with draws."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.analysis.bootstrap import Resampler
from cwmglm_cli.core.analysis.simulation import draw_blanks, modelled_variables
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import FitError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_tasks, map_threads

Fills = dict[str, Array]
"""For each variable, a value for each of its blanks in row order; NaN where there is none."""

_ATTEMPTS_AN_IMPUTATION = 10
_LEAST_ATTEMPTS = 50


def expected_fills(model: Model, theta: Array, rows: Rows) -> Fills:
    """Each blank's mean given the rest of its row, or its most probable level."""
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
    return fills | dict(_omitted_fills(model, rows, fills))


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
    return (name, 1) in zip(s.xbinomial, s.xbinomial_trials, strict=True)


def _omitted_fills(model: Model, rows: Rows, fills: Fills) -> Iterator[tuple[str, Array]]:
    """The model leaves out a constant or a combination of others, which fills itself."""
    s = model.specification
    for name in model.codebook.omitted:
        variable, blank = model.codebook.variables[name], np.isnan(rows[name])
        steady = np.isclose(variable.mean, variable.centre, rtol=1e-9, atol=0)
        if len(variable.levels) == 1 or (steady and variable.scale == (abs(variable.centre) or 1)):
            yield name, np.full(blank.sum(), variable.centre)
        elif blank.any():
            group = next(names for names in (s.xnormal, s.xpoisson, s.xbinomial) if name in names)
            others = [other for other in group if other in fills]
            values = rows.matrix(others)
            values[np.isnan(values)] = np.concatenate([fills[other] for other in others])
            exact = _exact_combination(values, rows[name], blank)
            yield name, np.rint(exact) if _is_binary(model, name) else exact


def _exact_combination(others: Array, target: Array, blank: Array) -> Array:
    """The blanks of `target`, if its other rows show it to be linear in `others`."""
    standard = (others.T - others.mean(axis=1)) / (others.std(axis=1) + 1e-300)
    design, known = np.column_stack([np.ones(len(blank)), standard]), target[~blank]
    if len(known) > design.shape[1]:
        weights = np.linalg.lstsq(design[~blank], known)[0]
        if np.abs(design[~blank] @ weights - known).max() <= 1e-4 * known.std():
            return np.asarray(design[blank] @ weights)
    return np.full(blank.sum(), np.nan)


def drawn_fills(resampler: Resampler, rows: Rows, m: int) -> tuple[list[Fills], int]:
    """`m` proper imputations, each from its own bootstrap refit; and how many refits failed."""
    model = resampler.model
    refitting, *streams = np.random.SeedSequence(resampler.seed).spawn(m + 1)
    thetas, failed = _sound_refits(resampler, m, np.random.default_rng(refitting))
    # A complete row has nothing to draw, though it helps to fill the variables that were omitted.
    names = modelled_variables(model)
    incomplete = rows.take(np.any([np.isnan(rows[name]) for name in names], axis=0))

    def draw(number: int) -> Fills:
        rng = np.random.default_rng(streams[number])
        drawn = draw_blanks(model, thetas[number], incomplete, rng)[0] if len(incomplete) else None
        fills = _blanks_of(model, incomplete, drawn.columns if drawn else {})
        return fills | dict(_omitted_fills(model, rows, fills))

    return map_tasks(draw, range(m), "Drawing imputations"), failed


def _sound_refits(resampler: Resampler, m: int, rng: np.random.Generator) -> tuple[Array, int]:
    """A refit that fails is replaced by one of a new resample."""
    thetas, tried = np.empty((0, *resampler.theta.shape)), 0
    while (wanted := m - len(thetas)) > 0:
        if tried >= max(_LEAST_ATTEMPTS, _ATTEMPTS_AN_IMPUTATION * m):
            raise FitError(
                f"Only {len(thetas)} of {tried} bootstrap refits were sound, and --m needs {m}: "
                "the mixture is too large for these rows. Try fewer classes (--k), fewer "
                "variables, or --vcov EEE."
            )
        fresh = replace(resampler, seed=int(rng.integers(2**63)))
        thetas, tried = np.concatenate([thetas, fresh.refits(wanted)]), tried + wanted
    return thetas, tried - m

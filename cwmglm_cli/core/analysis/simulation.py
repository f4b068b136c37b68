"""Draw rows, or the blanks of rows, from a model."""

from dataclasses import replace

import numpy as np

from cwmglm_cli.core.arrays import Array, choose_rows
from cwmglm_cli.core.data.new_rows import modelled_covariates, regression_inputs, required_inputs
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_EXPANDED_ROWS
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows, join_rows
from cwmglm_cli.core.runtime import checkpoint

# Draws must not depend on how a model happens to be chunked.
_CHUNK_ROWS = 4096


def modelled_variables(model: Model) -> list[str]:
    """The variables that the model can draw."""
    return [name for part in model.parts for name in part.drawn]


def unmodelled_inputs(model: Model) -> list[str]:
    """The variables that draws depend on but that the model cannot draw."""
    time = filter(None, [model.specification.time])
    needed = dict.fromkeys([*required_inputs(model), *time, *regression_inputs(model)])
    return [name for name in needed if name not in modelled_covariates(model)]


def draw_blanks(
    model: Model, theta: Array, rows: Rows, rng: np.random.Generator
) -> tuple[Rows, Array]:
    """The rows with each blank drawn given the rest of its row, and the classes drawn (from 0)."""
    model = Model(model.specification, model.codebook, blanks=True)
    posterior, pieces, classes = model.posterior(theta), [], []
    for chunk in rows.chunks(_CHUNK_ROWS):
        checkpoint()
        classes.append(choose_rows(posterior(chunk)[0], rng))
        pieces.append(_fill(model, theta, chunk, classes[-1], rng))
    return join_rows(pieces), np.concatenate(classes)


def draw_rows(
    model: Model, theta: Array, rows: Rows, rng: np.random.Generator
) -> tuple[Rows, Array]:
    """New values of every modelled variable, given the rows' other columns."""
    _check_drawable(model)
    priors = model.with_parts(model.parts[:1]).posterior(theta[:, model.spans[0]])
    model = Model(model.specification, model.codebook, model.blanks or bool(rows.visits))
    pieces, classes = [], []
    for chunk in rows.chunks(_CHUNK_ROWS):
        checkpoint()
        classes.append(choose_rows(priors(chunk)[0], rng))
        pieces.append(
            _fill(model, theta, chunk.blanked(modelled_variables(model)), classes[-1], rng)
        )
    return join_rows(pieces), np.concatenate(classes)


def _check_drawable(model: Model) -> None:
    """A variable with two roles may be drawn in one as a value that the other cannot take."""
    s = model.specification
    factors = {atom.variable for atom in s.atoms if atom.factor}
    unbounded = factors & {*s.xnormal, *s.xpoisson}
    for name in modelled_variables(model):
        if name in (s.exposure, s.trials, *s.xbinomial_trials) or name in unbounded:
            raise InputError(
                f"Rows cannot be drawn from this model: {name} has a distribution, and its draws "
                "might not be valid in its other role as a factor, an exposure or trials."
            )


def _fill(model: Model, theta: Array, rows: Rows, classes: Array, rng: np.random.Generator) -> Rows:
    for part, own in model.precise().split(theta):
        if part.by_row:
            drawn = part.draw(own, rows.spread(classes), rows.each, rng)
        else:
            drawn = part.draw(own, classes, rows, rng)
        for name, values in drawn.items():
            held = _values(model, rows, name)
            rows = _with_values(model, rows, name, np.where(np.isnan(held), values, held))
    return rows


def _values(model: Model, rows: Rows, name: str) -> Array:
    return (rows.each if model.is_by_row(name) else rows)[name]


def _with_values(model: Model, rows: Rows, name: str, values: Array) -> Rows:
    return (rows.with_each if model.is_by_row(name) else rows.with_columns)({name: values})


def check_replicable(model: Model, sample: Sample) -> None:
    """Refuse, before any work, a sample of which no parametric replicate can be drawn."""
    s = model.specification
    if s.pweight:
        raise InputError("A parametric bootstrap cannot reproduce a survey's --pweight.")
    if s.fweight and sample.n > MAX_EXPANDED_ROWS:
        raise InputError(
            f"The weights in {s.fweight} total {sample.n:,.0f}. A parametric bootstrap draws each "
            f"observation, and its limit for --fweight is {MAX_EXPANDED_ROWS:,}."
        )
    _check_drawable(model)


def replicate_sample(model: Model, theta: Array, rows: Rows, rng: np.random.Generator) -> Rows:
    """A parametric replicate of an estimation sample: the same size, inputs and blanks."""
    if rows.weights is not None:
        rows = replace(
            rows.take(np.arange(len(rows)).repeat(rows.weights.astype(int))), weights=None
        )
    drawn, classes = draw_rows(model, theta, replace(rows, known=None), rng)
    if rows.known is not None:
        drawn = replace(drawn, known=np.where(rows.known >= 0, classes, -1))
    if not model.blanks:
        return drawn
    for name in modelled_variables(model):
        values = np.where(np.isnan(_values(model, rows, name)), np.nan, _values(model, drawn, name))
        drawn = _with_values(model, drawn, name, values)
    return drawn

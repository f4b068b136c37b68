"""Newton steps for coefficients on a design, and the directions that the data leave open."""

from collections.abc import Callable

import numpy as np

from cwmglm_cli.core.arrays import Array, diagonal
from cwmglm_cli.core.parts.constraints import UNCONSTRAINED, Constraints

INFINITE_MOVE = 25.0
"""A move of a logit or a log mean that is as good as infinite."""
# A row's information, on average: below the first it is worth a look, and below the second flat.
_WEAK, _FLAT = 0.05, 1e-12
_FEW_ROWS = 4
_MOST_WEAK = 8


def bounded_step(
    information: Array,
    gradient: Array,
    equations: int,
    width: int,
    max_step: float,
    constraints: Constraints = UNCONSTRAINED,
) -> Array:
    """Newton's step s = H^-1 g, shortened to move the linear predictors by at most `max_step`.

    With H = X'WX, the W-weighted mean square of their move is s'Hs / sum(W), and sum(W) is H's
    entry for the intercept. The parameters are `equations` sets of `width` coefficients, intercept
    first, then any others.
    """
    count = equations * width
    intercepts = np.abs(diagonal(information)[..., :count:width]).sum(axis=-1, keepdims=True)
    damped = information.copy()
    # A regressor that is absent from a class would otherwise take arbitrarily long steps.
    diagonal(damped)[..., :count] += 1e-14 * intercepts
    step = constraints.ascent_step(damped, gradient)
    if max_step < np.inf:
        moved = step[..., :count, None]
        mean_square = np.abs(moved.mT @ damped[..., :count, :count] @ moved)[..., 0] / intercepts
        step *= constraints.common(np.fmin(1.0, max_step / np.sqrt(mean_square)))
    return step


def weak_directions(
    information: Array, gram: Array, fourth_powers: Callable[[Array], Array]
) -> Array:
    """(count, width) moves that `information` resists only as a few rows would, least first.

    A move shifts the predictors u of the rows that it concerns by about 1. `fourth_powers` gives
    sum u^4 for (count, width) directions, and `gram` gives sum u².
    """
    directions = flat_directions(information, gram, _WEAK).T
    resistance = np.vecdot(directions @ information, directions)
    directions, resistance = directions[resistance > _FLAT], resistance[resistance > _FLAT]
    if not len(directions):
        return np.asarray(directions)
    # With sum u² = 1, a direction that shifts m rows alike has sum u^4 = 1/m.
    concerned = 1 / fourth_powers(directions)
    order = np.argsort(resistance * concerned)[:_MOST_WEAK]
    order = order[(resistance * concerned)[order] < _FEW_ROWS]
    return np.asarray(directions[order] * np.sqrt(concerned[order, None]))


def flat_directions(information: Array, reference: Array, least: float) -> Array:
    """Directions in which `information` is under `least` times `reference`."""
    spread = np.sqrt(diagonal(reference)) + 1e-150
    scaled = reference / spread / spread[:, None]
    diagonal(scaled)[:] += 1e-14 * len(scaled)
    whitener = np.linalg.inv(np.linalg.cholesky(scaled)) / spread
    whitened = whitener @ information @ whitener.T
    try:
        np.linalg.cholesky(whitened - least * np.eye(len(whitened)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(whitened)
        directions: Array = whitener.T @ vectors[:, np.abs(values) < least]
        return directions
    return np.zeros((len(whitened), 0))

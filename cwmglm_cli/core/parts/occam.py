"""Occam factors: what a part's likelihood loses when it is averaged over a prior, not maximised.

    log factor = log integral exp(Q(theta)) p(theta) dtheta - Q(estimate)

Q is the part's log-likelihood, weighted by the posteriors. By Laplace's approximation the integral
is exp(Q) p |H|^(-1/2) at the posterior mode, where H is the information. The determinant would
reward a class just for telling little: for few rows, low rates or a missing level. So each prior is
Jeffreys's |H|^(1/2) times a weight g(theta), the determinant cancels, and the factor is g.

Only maxima of one model are compared, so terms that depend on the model alone are left out.
"""

import math
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, diagonal
from cwmglm_cli.core.parts.constraints import UNCONSTRAINED, Constraints

_LOG_RARITY = -math.log(20)


class Occam(NamedTuple):
    """A part's log g for each run, and the way to the mode if that is not at the estimate."""

    log_factor: Array
    step: Array | float = 0.0
    """(runs, k, width) Newton's step toward the mode of Q + log g."""
    gain: Array | float = 0.0
    """What the step would add if Q were quadratic."""
    distance: Array | float = 0.0
    """The step's largest move in a parameter in which Q is not quadratic."""


class UnitInformation(NamedTuple):
    """For a normal weight on a class's coefficients: the pooled fit, and what one row tells."""

    centre: Array
    precision: Array


def log_f_weight(
    closeness: Array, df: Array | float, least_df: Array | float
) -> tuple[Array, Array]:
    """The log weight of a covariance S about A, and its derivative in `closeness`.

    A matrix F(df, df) has the log-density df · closeness, where closeness is
    (log|S| + log|A|)/2 - log|(S + A)/2|. One class in 20 has `least_df` instead, and so may be of
    any tightness. The tails fall as a power: a tight class pays by the log of its tightness, and
    with enough rows earns that back. Under the conjugate inverse Wishart it never would.
    """
    usual, rare = df * closeness, _LOG_RARITY + least_df * closeness
    log_weight = np.logaddexp(usual, rare)
    return log_weight, least_df + (df - least_df) * np.exp(usual - log_weight)


def toward_mode(
    log_weight: Array,
    gradient: Array,
    curvature: Array,
    curved: slice,
    constraints: Constraints = UNCONSTRAINED,
) -> Occam:
    """From log g, and from the first and minus the second derivatives of Q + log g.

    The arguments are (runs, blocks, ...), and only constraints tie the blocks. Q is taken to be
    quadratic in a block's parameters, apart from the `curved` ones.
    """
    step = constraints.ascent_step(curvature, gradient)
    distance = np.abs(step[..., curved]).max(axis=(1, 2), initial=0.0)
    return Occam(log_weight.sum(axis=1), step, np.vecdot(gradient, step).sum(axis=1) / 2, distance)


def mean_products(gram: Array) -> Array:
    """X'X/n from X'X, kept invertible where the rows at hand lack a level."""
    products: Array = gram / gram[0, 0]
    squares = diagonal(products)
    squares[:] = np.where(squares > 0, squares, 1 / gram[0, 0])
    return products

"""Occam factors: what a part's likelihood loses when it is averaged over a prior, not maximised.

    log factor = log integral exp(Q(theta)) p(theta) dtheta - Q(estimate)

Q is the part's log-likelihood, weighted by the posteriors. Only maxima of one model are compared,
so terms that depend on the model alone are left out. `em/evidence.py` adds the factors up.
"""

from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import TINY, Array, ascent_step, diagonal


class Occam(NamedTuple):
    """A part's factor for each run. The fields with defaults are for Laplace's approximation."""

    log_factor: Array
    parameters: Array | int
    """How many of the part's parameters a class has to itself."""
    log_prior: Array | float = 0.0
    """With Q, what the posterior mode maximises."""
    step: Array | float = 0.0
    """(runs, k, width) Newton's step toward the mode."""
    gain: Array | float = 0.0
    """What the step would add to the factor if Q were quadratic."""
    distance: Array | float = 0.0
    """The step's largest move in a parameter in which Q is not quadratic."""


class UnitInformation(NamedTuple):
    """A normal prior on one class's coefficients: where they are, and what one row tells."""

    centre: Array
    precision: Array


def log_factorial_excess(count: Array, extra: Array | float = 0.0) -> Array:
    """log (count + extra)! - (count log count - count), for counts that need not be whole.

    It uses Gosper's form of Stirling's formula, which is within 0.03 even at 0.
    """
    count = np.maximum(count, TINY)
    whole = count + extra
    growth = count * np.log1p(extra / count) + extra * (np.log(whole) - 1)
    return np.asarray(growth + np.log(2 * np.pi * (whole + 1 / 6)) / 2)


def log_f_prior(
    log_own: Array, log_average: Array, log_midpoint: Array, df: Array | float
) -> Array:
    """The log-density of a matrix F(df, df) for a covariance S about A; 0 where they are equal.

    The arguments are log|S|, log|A| and log|(S + A)/2|. The tails fall as a power, so a tight
    class pays by the log of its tightness, and with enough rows earns that back. The conjugate
    inverse Wishart falls exponentially, and would lose a truly tight class however large.
    """
    return np.asarray(df * ((log_own + log_average) / 2 - log_midpoint))


def laplace(log_prior: Array, gradient: Array, curvature: Array, curved: slice) -> Occam:
    """log p(theta) - log|C|/2, where `gradient` and -C are the derivatives of Q + log p.

    The arguments are (runs, blocks, ...), and the blocks are independent. Q is taken to be
    quadratic in a block's parameters, apart from the `curved` ones.
    """
    step, log_prior = ascent_step(curvature, gradient), log_prior.sum(axis=1)
    return Occam(
        log_prior - np.linalg.slogdet(curvature)[1].sum(axis=1) / 2,
        gradient.shape[-1],
        log_prior,
        step,
        np.vecdot(gradient, step).sum(axis=1) / 2,
        np.abs(step[..., curved]).max(axis=(1, 2), initial=0.0),
    )


def mean_products(gram: Array) -> Array:
    """X'X/n from X'X, kept invertible where the rows at hand lack a level."""
    products: Array = gram / gram[0, 0]
    squares = diagonal(products)
    squares[:] = np.where(squares > 0, squares * (1 + 1e-14 * len(gram)), 1 / gram[0, 0])
    return products

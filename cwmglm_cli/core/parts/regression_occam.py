"""The GLM's Occam factor, by Laplace's approximation for each class.

The priors:
    coefficients   normal about the pooled fit's, with the information of 1/k of a row
    dispersion     F about the pooled fit's over k
    other extras   normal about the pooled fit's, on the scale where they are held

With p coefficients, a tight class so pays p/2 log(dispersion), which is what the p rows that it can
always fit exactly have gained. A discrete response has no such gain. There the slopes' prior is
also proportional to w^((p - 1)/2), as Jeffreys's is, where w is the information of the class's
average row; otherwise a class would be rewarded for telling little.
"""

import numpy as np

from cwmglm_cli.core.arrays import Array, diagonal
from cwmglm_cli.core.parts.occam import Occam, UnitInformation, laplace, log_f_prior
from cwmglm_cli.core.parts.response import Response

_DISPERSION_DF = 8.0
_EXTRA_VARIANCE = 4.0


def regression_occam(
    response: Response,
    unit: UnitInformation,
    theta: Array,
    sizes: Array,
    gradient: Array,
    information: Array,
) -> Occam:
    """From (runs, k, width) `theta`, and the derivatives there of the weighted log-likelihood."""
    (_, k, width), slopes = theta.shape, len(unit.precision)
    has_dispersion = response.family.variance_power is not None
    precision = np.eye(width) / _EXTRA_VARIANCE
    precision[:slopes, :slopes] = unit.precision / k
    if has_dispersion:
        precision[slopes, slopes] = 0
    # A pooled extra may lie on a boundary, far from any value that a class could have.
    extras = unit.centre[slopes:].clip(*np.add.outer([-3, 3], response.rough_extras))
    deviation = theta - np.r_[unit.centre[:slopes], extras]
    prior_gradient = -deviation @ precision
    log_prior, curvature = np.vecdot(deviation, prior_gradient) / 2, information + precision
    if has_dispersion:
        own, centre = theta[..., slopes], unit.centre[slopes] - np.log(k)
        log_prior += log_f_prior(own, centre, np.logaddexp(own, centre) - np.log(2), _DISPERSION_DF)
        prior_gradient[..., slopes] = _DISPERSION_DF / 2 * np.tanh((centre - own) / 2)
        diagonal(curvature)[..., slopes] += _DISPERSION_DF / 4
    # Where the predictor has the response's units there is no separation, and Q is near quadratic.
    curved = slice(0 if response.link.reach < np.inf else slopes, None)
    occam = laplace(log_prior, gradient + prior_gradient, curvature, curved)
    if has_dispersion:
        return occam
    terms = slopes // response.equations
    weights = np.abs(diagonal(curvature)[..., :slopes:terms]) / (1 / k + sizes[..., None])
    jeffreys = (terms - 1) / 2 * np.log(weights).sum(axis=(1, 2))
    return occam._replace(log_factor=occam.log_factor + jeffreys)

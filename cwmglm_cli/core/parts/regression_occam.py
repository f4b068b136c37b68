"""The GLM's Occam factor. A class's weight g (see `occam.py`) is the product of these:

coefficients   normal about the pooled fit's, with the information of 1/k of a row
dispersion     F about the pooled fit's over k; and below the pooled, dispersion^(p/2) for p
               coefficients, which takes back the gain on the p rows that always fit exactly;
               but flat if the classes share it, since then none can shrink onto its own rows
other extras   normal about the pooled fit's, on the scale where they are held
"""

import numpy as np

from cwmglm_cli.core.arrays import Array, diagonal
from cwmglm_cli.core.parts.constraints import Constraints
from cwmglm_cli.core.parts.equations import Equations
from cwmglm_cli.core.parts.occam import Occam, UnitInformation, log_f_weight, toward_mode

_DISPERSION_DF = 8.0
_EXTRA_VARIANCE = 4.0


def regression_occam(
    equations: Equations,
    constraints: Constraints,
    prior: UnitInformation,
    theta: Array,
    gradient: Array,
    information: Array,
) -> Occam:
    """From (runs, k, width) `theta`, and the derivatives there of the weighted log-likelihood."""
    (_, k, width), count = theta.shape, len(prior.precision)
    response = equations.response
    has_dispersion, exponent = response.continuous, response.family.dispersion_exponent
    precision = np.eye(width) / _EXTRA_VARIANCE
    precision[:count, :count] = prior.precision / k
    if has_dispersion:
        precision[count, count] = 0
    # A pooled extra may lie on a boundary, far from any value that a class could have.
    extras = prior.centre[count:].clip(*np.add.outer([-3, 3], equations.start()[count:]))
    deviation = theta - np.r_[prior.centre[:count], extras]
    slope = -deviation @ precision
    log_weight, curvature = np.vecdot(deviation, slope) / 2, information + precision
    if has_dispersion and not constraints.shared[count]:
        ratio = exponent * (theta[..., count] - prior.centre[count]) + np.log(k)
        spread, df = log_f_weight(-np.log(np.cosh(ratio / 2)), _DISPERSION_DF, 1.0)
        exact_rows = count * (ratio < np.log(k))
        log_weight += spread + count / 2 * np.minimum(ratio, np.log(k))
        slope[..., count] = exponent * (exact_rows - df * np.tanh(ratio / 2)) / 2
        diagonal(curvature)[..., count] += exponent**2 * df / 4
    if response.point is not None:
        log_weight[:, 0] = 0
    # Without separation, Q is near quadratic in a predictor that has the response's units.
    curved = slice(0 if response.link.max_step < np.inf or response.separable else count, None)
    occam = toward_mode(log_weight, gradient + slope, curvature, curved, constraints)
    if response.separable and response.link.name == "identity":
        return occam._replace(distance=np.abs(occam.step / equations.units).max(axis=(1, 2)))
    return occam

"""The Kaplan-Meier estimate of a survival function."""

import numpy as np

from cwmglm_cli.core.arrays import Array


def kaplan_meier(times: Array, ended: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct times, and at each the product so far of 1 - endings / weight at risk."""
    distinct, which = np.unique(times, return_inverse=True)
    at_risk = np.bincount(which, weights)[::-1].cumsum()[::-1]
    return distinct, np.cumprod(1 - np.bincount(which, weights * ended) / (at_risk + 1e-300))

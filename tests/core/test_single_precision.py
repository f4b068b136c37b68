"""The quick posteriors by which runs are ranked, against scipy's."""

import numpy as np
import pytest
from scipy import special

from cwmglm_cli.core.arrays import SINGLE_ROUNDING, normalise_logs


@pytest.mark.parametrize("seed", range(8))
def test_shares_and_likelihood_are_within_the_stated_rounding(seed):
    rng = np.random.default_rng(seed)
    shape = (3, rng.integers(2, 21), 500)
    logs = rng.normal(rng.choice([0, -1e6]), rng.choice([0.1, 3, 1000]), shape)
    weights, shares = rng.integers(1, 9, shape[-1]) * 1.0, logs.copy()
    with np.errstate(under="ignore"):
        sums = normalise_logs(shares, weights, single=True)
    errors = (sums - special.logsumexp(logs, axis=1)) @ weights
    assert np.abs(errors).max() < SINGLE_ROUNDING * weights.sum() / 2
    assert np.allclose(shares, special.softmax(logs, axis=1) * weights, 1e-5, 1e-30)
    assert shares.min() > 0

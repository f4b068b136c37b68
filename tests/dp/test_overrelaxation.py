"""Each overrelaxed update keeps its distribution, as scipy gives it, and opposes the old value."""

import numpy as np
import pytest
from scipy import stats

from cwmglm_cli.core.dp import overrelaxation


@pytest.mark.parametrize("shape", [0.3, 1, 2.5, 400])
def test_gammas(shape):
    rng, shapes = np.random.default_rng(0), np.full(40_000, shape)
    new = rng.standard_gamma(shapes)
    for _ in range(10):
        old, new = new, overrelaxation.gammas(new, shapes, -0.95, rng)
    assert stats.kstest(new, stats.gamma(shape).cdf).pvalue > 0.001
    assert stats.spearmanr(old, new).statistic < (-0.6 if shape >= 1 else 0.02)


@pytest.mark.parametrize("chances", [[0.1, 0.2, 0.3, 0.4], [0.05, 0.8, 0.15]])
def test_categories(chances):
    rng, count = np.random.default_rng(0), 40_000
    old = rng.choice(len(chances), count, p=chances)
    cumulative = np.outer(np.cumsum([0, *chances]), rng.lognormal(size=count))
    new = overrelaxation.categories(old, cumulative, rng.random(count))
    assert stats.chisquare(np.bincount(new), count * np.array(chances)).pvalue > 0.001
    # No update that keeps the distribution can leave fewer rows where they were.
    assert np.mean(new == old) == pytest.approx(max(2 * max(chances) - 1, 0), abs=0.01)

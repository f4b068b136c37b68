"""Geweke's test: sweeps that alternate with new data must leave the prior as it is.

CWMGLM_SWEEP_FACTOR=100 runs the chains that many times as long.
"""

import os

import numpy as np
import pytest
from scipy import special, stats

from cwmglm_cli.api.execution import execution
from cwmglm_cli.core.arrays import unpack
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.dp.chain import Chain
from cwmglm_cli.core.dp.discrete import CategoryBlock, RateBlock
from cwmglm_cli.core.dp.glm import GlmBlock
from cwmglm_cli.core.dp.normal import NormalBlock, Pooled, System
from cwmglm_cli.core.dp.settings import Prior
from cwmglm_cli.core.dp.target import Target
from cwmglm_cli.core.parts.discrete import BinomialCovariates, PoissonCovariates
from cwmglm_cli.core.parts.family import load_family

FACTOR = int(os.environ.get("CWMGLM_SWEEP_FACTOR", "1"))
N, DF, SHAPE, SD, COEFFICIENT_SD, CENTRE = 4, 6.0, 4.0, 0.7, 0.6, np.array([0.3, -0.2])
PRIOR = Prior(alpha_shape=3, alpha_rate=2)
LINEAR = ("gaussian", "zigaussian")


def blocks_of(family):
    """Columns: 1, x1, x2; 1, x1, y; 1, x1, y, trials, offset; flag; count; three of no rounding."""
    systems = [System(1, 2, 1.0, SD, DF), System(2, 1, COEFFICIENT_SD, SD, DF)]
    if family in LINEAR:
        blocks = [NormalBlock(slice(0, 6), slice(15, 18), systems, SHAPE, Pooled(np.zeros(2), 1.0))]
    else:
        blocks = [NormalBlock(slice(0, 3), slice(15, 17), systems[:1], SHAPE, None)]
    if family == "gaussian":
        return [
            *blocks,
            CategoryBlock(slice(11, 13), BinomialCovariates([Variable("flag")], [1]), 1.5),
            RateBlock(slice(13, 15), PoissonCovariates([Variable("count", mean=1.0)]), 2.0),
        ]
    formulas = load_family("poisson" if family == "poisson" else "binomial")
    return [*blocks, GlmBlock(slice(6, 11), "curved", formulas, CENTRE, COEFFICIENT_SD, SHAPE)]


def draw_data(family, own, rng):
    """From each row's own parameters, named as the blocks export them."""
    roots = np.linalg.cholesky(unpack(own["normal"][:, 2:5]))
    x = own["normal"][:, :2] + (roots @ rng.normal(size=(N, 2, 1)))[..., 0]
    values = np.zeros((18, N))
    values[[0, 3, 6, 9, 14]], values[[1, 4, 7]], values[2] = 1, x[:, 0], x[:, 1]
    if "glm" in own:
        mean = own["glm"][:, 0] + own["glm"][:, 1] * x[:, 0]
        values[5] = rng.normal(mean, np.exp(own["glm"][:, 2] / 2))
    if "curved" in own:
        eta = own["curved"][:, 0] + own["curved"][:, 1] * x[:, 0]
        if family == "poisson":
            # A bounded regressor, so that no count runs away.
            values[7] = np.tanh(x[:, 0])
            values[8] = rng.poisson(np.exp(own["curved"][:, 0] + own["curved"][:, 1] * values[7]))
        else:
            values[8] = rng.random(N) < special.expit(eta)
        values[3:6] *= 1 - values[8] * (family == "zigaussian")
    else:
        values[12] = rng.random(N) < own["binomial"][:, 1]
        values[11], values[13] = 1 - values[12], rng.poisson(own["poisson"][:, 0])
    return values


def draw_from_the_prior(family, rng):
    """Written from the model's definition, with none of the sampler's code."""
    alpha, labels = rng.gamma(PRIOR.alpha_shape, 1 / PRIOR.alpha_rate), [0]
    for row in range(1, N):
        opens = rng.random() < alpha / (alpha + row)
        labels.append(max(labels) + 1 if opens else labels[rng.integers(row)])
    means = np.array([1, DF * SD**2, DF * SD**2, *[COEFFICIENT_SD**-2] * 2, DF * SD**2])
    scales = means * rng.gamma(SHAPE, 1 / SHAPE, 6)
    # A Wishart precision with DF + 1 degrees of freedom, as a sum of outer products.
    normals = rng.normal(size=(N, int(DF) + 1, 2)) / np.sqrt(scales[1:3])
    covariances = np.linalg.inv(normals.mT @ normals)
    centres = (np.linalg.cholesky(covariances / scales[0]) @ rng.normal(size=(N, 2, 1)))[..., 0]
    own = {"normal": np.column_stack([centres, covariances.reshape(N, 4)[:, [0, 1, 3]]])}
    if family in LINEAR:
        variances = scales[5] / rng.chisquare(DF, (N, 1))
        own["glm"] = np.hstack([rng.normal(0, np.sqrt(variances / scales[3:5])), np.log(variances)])
    scales = scales if family in LINEAR else scales[:3]
    if family == "gaussian":
        own |= {"binomial": rng.dirichlet([1.5, 1.5], N), "poisson": rng.gamma(2, 0.5, (N, 1))}
    else:
        scales = np.r_[scales, rng.gamma(SHAPE, COEFFICIENT_SD**-2 / SHAPE, 2)]
        own["curved"] = rng.normal(CENTRE, scales[-2:] ** -0.5, (N, 2))
    own = {name: values[labels] for name, values in own.items()}
    return watched(alpha, np.array(labels), scales, own, draw_data(family, own, rng))


def watched(alpha, labels, scales, own, values):
    parameters = np.hstack([own[name][:, :5] for name in sorted(own)])
    bounded = np.tanh(np.hstack([parameters, values.T]))
    # Each number, its square, and its product with the same number of another row.
    moments = [bounded.mean(axis=0), (bounded**2).mean(axis=0), bounded[0] * bounded[1]]
    k = len(set(labels))
    return np.concatenate([[alpha, k, alpha * k, labels[0] == labels[1]], np.log(scales), *moments])


def sweep_and_redraw(family, rng, count):
    blocks, values = blocks_of(family), np.zeros((18, N))
    values[[0, 3, 6, 9, 11, 14]] = 1
    target = Target(blocks, values, rng.normal(size=(2, N)), np.arange(2), PRIOR)
    chain = Chain(target, np.zeros(N, int), rng)
    for _ in range(count):
        chain.sweep()
        own = {}
        for block, theta in zip(blocks, chain.thetas, strict=True):
            own |= block.export(theta[chain.labels])
        values[:] = draw_data(family, own, rng)
        yield watched(chain.alpha, chain.labels, np.concatenate(chain.scales), own, values)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "zigaussian"])
def test_sweeps_keep_the_joint_distribution(family):
    rng, count = np.random.default_rng(3), 1500 * FACTOR
    with execution(1):
        direct = np.array([draw_from_the_prior(family, rng) for _ in range(count)])
        swept = np.array(list(sweep_and_redraw(family, rng, count + 20)))[20:]
    batches = swept.reshape(25, -1, swept.shape[1]).mean(axis=1)
    varying = np.ptp(direct, axis=0) > 0
    independent = stats.sem(direct[:, varying])
    # Batches understate the error of a skewed moment whose tail a short run happens to miss.
    inflation = stats.sem(batches[:, varying]) / independent
    errors = independent * np.hypot(1, np.maximum(inflation, np.median(inflation)))
    z = (swept.mean(axis=0) - direct.mean(axis=0))[varying] / errors
    print(f"{family}: {count:,} sweeps, {len(z)} moments, largest z {np.abs(z).max():.1f}")
    assert np.abs(z).max() < 4.5

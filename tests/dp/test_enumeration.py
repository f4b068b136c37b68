"""The sampler's partition probabilities on six rows, against all 203 computed by other means.

CWMGLM_SWEEP_FACTOR=100 runs the chains that many times as long, and tightens the bounds to match.
"""

import os
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from cwmglm_cli.api.dp import specify_dp
from cwmglm_cli.api.execution import execution, sources_of
from cwmglm_cli.core.data.encoding import encode
from cwmglm_cli.core.dp.block import Groups
from cwmglm_cli.core.dp.chain import Chain
from cwmglm_cli.core.dp.settings import Prior
from cwmglm_cli.core.dp.target import build_target, rounding_variances

FACTOR = int(os.environ.get("CWMGLM_SWEEP_FACTOR", "1"))
# The last two values of each measurement nearly tie, so that none of them counts as rounded.
DATA = pd.DataFrame(
    {
        "x": [-1.2, -0.9, 0.1, 0.5, 1.3, 1.3001],
        "w": [0.3, -0.8, 1.1, 0.2, -0.5, -0.5001],
        "group": ["a", "a", "b", "c", "b", "c"],
        "flag": [0, 1, 1, 0, 0, 0],
        "visits": [0, 1, 5, 2, 7, 3],
        "gaussian": [2.0, 1.1, -0.7, 0.4, 1.6, 1.6001],
        "zigaussian": [0, 1.1, 0, 3.4, 1.6, 1.6001],
        "binomial": [1, 0, 0, 1, 1, 1],
        "poisson": [0, 1, 6, 0, 3, 9],
    }
)
PRIOR = Prior(
    **{"coefficient_sd": 1.5, "zero_sd": 2, "residual_df": 3, "covariate_df": 2.5, "mean_sd": 1.3},
    **{"alpha_shape": 2, "alpha_rate": 1.5, "scale_shape": 1e6, "category_count": 0.7},
)
EVERY_KIND = {"xnormal": "x w", "xmultinomial": "group", "xbinomial": "flag", "xpoisson": "visits"}


def partitions(n):
    found = [(0,)]
    for _ in range(n - 1):
        found = [(*labels, next_) for labels in found for next_ in range(max(labels) + 2)]
    return found


PARTITIONS = partitions(len(DATA))


def prepared(family, data=DATA, **options):
    specification, _ = specify_dp({"y": family, "x": "x", "family": family, **options}, list(data))
    encoded = encode(sources_of(data, specification)[0], specification)
    target = build_target(encoded.model, encoded.sample.rows(), PRIOR, family == "zigaussian")
    return encoded.model.codebook.variables, target


def normal_evidence(points):
    """By Student's t predictions, one row at a time."""
    size = points.shape[1]
    mean, weight, df = np.zeros(size), PRIOR.mean_sd**-2, PRIOR.covariate_df
    scatter, total = np.eye(size) * df * PRIOR.covariate_sd**2, 0
    for point in points:
        total += stats.multivariate_t(mean, scatter * (1 + 1 / weight) / df, df).logpdf(point)
        scatter = scatter + np.outer(point - mean, point - mean) * weight / (weight + 1)
        mean, weight, df = (weight * mean + point) / (weight + 1), weight + 1, df + 1
    return total


def linear_evidence(design, y):
    shape = (np.eye(len(y)) + design @ design.T * PRIOR.coefficient_sd**2) * PRIOR.residual_sd**2
    return stats.multivariate_t(shape=shape, df=PRIOR.residual_df).logpdf(y) if len(y) else 0


def glm_evidence(design, y, centre, sd, counts):
    """By a sum over a grid of the two coefficients."""
    axis = np.linspace(-6, 6, 161)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    eta = (centre + sd * grid) @ design.T
    logs = y * eta - (np.exp(eta) if counts else np.logaddexp(0, eta))
    weights = -(grid**2).sum(axis=1) / 2
    return special.logsumexp(logs.sum(axis=1) + weights) - special.logsumexp(weights)


def discrete_evidence(rows):
    total = 0
    for name in ("group", "flag"):
        seen = dict.fromkeys(DATA[name], PRIOR.category_count)
        for value in DATA[name][rows]:
            total += np.log(seen[value] / sum(seen.values()))
            seen[value] += 1
    shape, rate = PRIOR.rate_shape, PRIOR.rate_shape / DATA.visits.mean()
    for count in DATA.visits[rows]:
        total += stats.nbinom.logpmf(count, shape, rate / (rate + 1))
        shape, rate = shape + count, rate + 1
    return total


def independent_evidence(family, variables, target, every_kind):
    scaled = {
        n: ((DATA[n] - v.centre) / v.scale).to_numpy() for n, v in variables.items() if n in "xw"
    }
    design, y = np.column_stack([np.ones(6), scaled["x"]]), DATA[family].to_numpy()

    def evidence(rows):
        total = normal_evidence(np.column_stack(list(scaled.values()))[rows])
        total += discrete_evidence(rows) if every_kind else 0
        if family in ("gaussian", "zigaussian"):
            residuals, kept = target.values[target.blocks[0].columns][-1], rows[y[rows] != 0]
            total += linear_evidence(design[kept], residuals[kept])
        if family != "gaussian":
            zero = family == "zigaussian"
            sd, outcome = (PRIOR.zero_sd, y == 0) if zero else (PRIOR.coefficient_sd, y)
            centre = target.blocks[1].centre
            total += glm_evidence(design[rows], outcome[rows], centre, sd, family == "poisson")
        return total

    return evidence


@cache
def weight_of_count(k):
    """The Chinese restaurant's factor for k tables, averaged over alpha."""
    prior = stats.gamma(PRIOR.alpha_shape, scale=1 / PRIOR.alpha_rate)
    return np.log(integrate.quad(lambda a: a**k / special.poch(a, 6) * prior.pdf(a), 0, 60)[0])


def exact_probabilities(evidence):
    cluster = cache(lambda rows: evidence(np.array(rows)) + special.gammaln(len(rows)))
    logs = [
        weight_of_count(max(labels) + 1)
        + sum(cluster(tuple(np.flatnonzero(np.array(labels) == j))) for j in set(labels))
        for labels in PARTITIONS
    ]
    return special.softmax(logs)


def only_gibbs(chain):
    chain.draw_hyperparameters()
    chain.draw_mixture_and_labels()


def only_split_merge(chain):
    chain.draw_hyperparameters()
    for _ in range(2):
        chain.split_or_merge()


def visited(target, step, sweeps):
    """The number of the partition after each step."""
    numbers = {labels: number for number, labels in enumerate(PARTITIONS)}
    chain, found = Chain(target, np.zeros(6, int), np.random.default_rng(1)), []
    if step is only_split_merge:
        # Its parameters go stale, and so must not be used to draw the scales.
        for block in target.blocks:
            block.draw_scales = lambda theta, rng, block=block: block.scales
    for _ in range(sweeps * FACTOR):
        step(chain)
        first_seen = {}
        found.append(
            numbers[tuple(first_seen.setdefault(j, len(first_seen)) for j in chain.labels)]
        )
    return np.array(found)


def assert_agrees(found, exact):
    labels = np.array(PARTITIONS)
    first, second = np.triu_indices(6, 1)
    likeliest = np.eye(len(exact))[:, np.argsort(-exact)[:5]]
    events = np.column_stack([labels[:, first] == labels[:, second], labels.max(axis=1), likeliest])
    batches = events[found].reshape(25, -1, events.shape[1]).mean(axis=1)
    # Batches understate the error of a rare event that a short run happens to miss.
    independent = np.sqrt((exact @ events**2 - (exact @ events) ** 2) / len(found))
    inflation = stats.sem(batches) / independent
    errors = independent * np.maximum(inflation, np.median(inflation))
    z = (batches.mean(axis=0) - exact @ events) / errors
    distance = np.abs(np.bincount(found, minlength=len(exact)) / len(found) - exact).sum() / 2
    print(f"{len(found):,} steps: largest z {np.abs(z).max():.1f}, total variation {distance:.4f}")
    assert np.abs(z).max() < 4.5
    # Independent draws would leave about 0.4 of this.
    assert distance < np.sqrt(exact / len(found)).sum()


@pytest.mark.parametrize(
    ("family", "every_kind", "step", "sweeps"),
    [
        ("gaussian", False, only_gibbs, 4000),
        ("gaussian", True, Chain.sweep, 1500),
        ("binomial", False, Chain.sweep, 1000),
        ("poisson", False, Chain.sweep, 1000),
        ("poisson", False, only_split_merge, 500),
        ("zigaussian", False, Chain.sweep, 1000),
    ],
)
def test_partition_probabilities_match_enumeration(family, every_kind, step, sweeps):
    with execution(1):
        variables, target = prepared(family, **(EVERY_KIND if every_kind else {"xnormal": "x"}))
        exact = exact_probabilities(independent_evidence(family, variables, target, every_kind))
        assert_agrees(visited(target, step, sweeps), exact)


def test_split_merge_corrects_for_vague_proposals(monkeypatch):
    """On so few rows the usual proposals are nearly certain, and would hide a wrong ratio."""
    monkeypatch.setattr("cwmglm_cli.core.dp.splitmerge._LAUNCH_STEPS", 0)
    test_partition_probabilities_match_enumeration("gaussian", False, only_split_merge, 3000)


def test_a_tied_value_is_rounded_to_its_own_gap():
    widths = np.array([5, 0.5, 0.5, 5, 0.5, 3, 3, 0.5])
    values = np.array([15, 0.5, 1, 15, 1, 4, 4, 10])
    assert rounding_variances(values) == pytest.approx(stats.uniform(0, widths).var())


def test_on_rounded_values_the_densities_agree_with_the_evidence():
    data = DATA.assign(x=[0, 0, 0, 3, 3, 4], w=[1, 1, 4, 5, 1, 1], gaussian=[1, 1, 1, 2, 5, 5])
    with execution(1):
        _, target = prepared("gaussian", data, xnormal="x w", vcov="VVI")
        (block,) = target.blocks

        def evidence(rows):
            groups = Groups(target.values[:, rows], np.array([len(rows)]))
            return block.evidence(None, slice(0), groups, block.scales, None)[0]

        assert_agrees(visited(target, only_gibbs, 4000), exact_probabilities(evidence))

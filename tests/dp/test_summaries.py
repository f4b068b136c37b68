"""The point partition against brute force, and the diagnostics against known processes."""

import numpy as np
import pytest
from scipy import signal, stats

from cwmglm_cli.core.dp.diagnostics import diagnose, has_mixed, is_stuck
from cwmglm_cli.core.dp.partition import point_partition
from cwmglm_cli.core.dp.results import Diagnostic
from tests.dp.test_enumeration import PARTITIONS


def variation_of_information(first, second):
    table = stats.contingency.crosstab(first, second).count
    return 2 * stats.entropy(table.ravel()) - sum(stats.entropy(table.sum(axis)) for axis in (0, 1))


def noisy_copies(truth, count, noise, rng):
    """Some rows are moved at random, and each draw has its own numbering."""
    k = truth.max() + 2
    moved = np.where(
        rng.random((count, len(truth))) < noise, rng.integers(k, size=(count, len(truth))), truth
    )
    return np.array([rng.permutation(k)[draw] for draw in moved]), np.full(count, k)


@pytest.mark.parametrize("seed", range(3))
def test_the_point_partition_has_the_least_expected_loss(seed):
    rng = np.random.default_rng(seed)
    labels, counts = noisy_copies(np.array([0, 0, 0, 1, 1, 2 - seed % 2]), 6, 0.3, rng)

    def loss(partition):
        return sum(variation_of_information(partition, draw) for draw in labels)

    assert loss(point_partition(labels, counts)) == pytest.approx(min(map(loss, PARTITIONS)))


def test_the_point_partition_is_better_than_any_draw():
    truth = np.repeat([0, 1, 2], [150, 100, 50])
    labels, counts = noisy_copies(truth, 100, 0.25, np.random.default_rng(0))
    assert point_partition(labels, counts).tolist() == truth.tolist()


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_effective_sample_size_of_an_autoregression(correlation):
    chains = signal.lfilter(
        [1], [1, -correlation], np.random.default_rng(0).normal(size=(4, 10_000))
    )
    found = diagnose("x", chains)
    assert found.ess == pytest.approx(40_000 * (1 - correlation) / (1 + correlation), rel=0.15)
    assert found.rhat < 1.01
    assert has_mixed(found)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda chains: chains + np.array([[0], [0], [0], [1]]),
        lambda chains: chains * np.array([[1], [1], [1], [5]]),
        lambda chains: chains[:1] + np.linspace(0, 2, 500),
        lambda chains: np.zeros((2, 500)) + np.array([[2], [3]]),
    ],
    ids=["shifted", "wider", "drifting", "stuck apart"],
)
def test_chains_that_disagree_have_not_mixed(spoil):
    assert not has_mixed(diagnose("x", spoil(np.random.default_rng(0).normal(size=(4, 500)))))


@pytest.mark.parametrize(("ess", "stuck"), [(8.0, True), (20.0, False), (None, False)])
def test_chains_are_stuck_if_four_times_the_length_would_not_give_half_the_ess(ess, stuck):
    assert is_stuck([Diagnostic("k", 5.0, 1.4, ess)], 4) == stuck

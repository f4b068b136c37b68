"""Split R-hat and effective sample size, on normal scores of the ranks, which tame the tails."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp.results import Diagnostic

MOST_RHAT = 1.05
LEAST_ESS = 100


@lru_cache(4)
def _normal_scores(count: int) -> Array:
    shares = (np.arange(1, count + 1) - 0.375) / (count + 0.25)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())))


def _scores(values: Array) -> Array:
    """Tied values share the mean of their scores."""
    _, index, ties = np.unique(values, return_inverse=True, return_counts=True)
    means = np.add.reduceat(_normal_scores(values.size), np.cumsum(ties) - ties) / ties
    scores: Array = means[index].reshape(values.shape)
    return scores


def _halves(chains: Array) -> Array:
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def _variances(chains: Array) -> tuple[float, float]:
    """Within chains, and of the posterior."""
    within, length = float(chains.var(axis=1, ddof=1).mean()), chains.shape[1]
    return within, within * (length - 1) / length + float(chains.mean(axis=1).var(ddof=1))


def _rhat(chains: Array) -> float:
    within, total = _variances(chains)
    return min((total / max(within, 1e-12)) ** 0.5, 999.0)


def _ess(chains: Array) -> float:
    """Autocorrelations are summed in pairs, while those are positive and falling (Geyer)."""
    length, (within, total) = chains.shape[1], _variances(chains)
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[:, : length // 2 * 2].mean(axis=0) / length
    correlations = 1 - (within - covariances) / total
    correlations[0] = 1
    pairs = np.minimum.accumulate(correlations.reshape(-1, 2).sum(axis=1))
    return float(chains.size / max(2 * pairs[pairs > 0].sum() - 1, 1.0))


def diagnose(name: str, chains: Array) -> Diagnostic:
    """Of (chains, draws), as in Vehtari and others (2021).

    R-hat = sqrt(posterior variance / variance within chains). It is the worse of those for
    location, and for spread about the median.
    """
    if (chains == chains[0, 0]).all():
        return Diagnostic(name, float(chains[0, 0]), None, None)
    halves = _halves(chains)
    scores, folded = _scores(halves), _scores(np.abs(halves - np.median(halves)))
    if not np.ptp(scores):
        return Diagnostic(name, float(chains.mean()), None, None)
    return Diagnostic(name, float(chains.mean()), max(_rhat(scores), _rhat(folded)), _ess(scores))


def worst_of(name: str, diagnostics: Sequence[Diagnostic]) -> Diagnostic:
    """The highest R-hat and the lowest effective sample size."""
    rhats = [d.rhat for d in diagnostics if d.rhat is not None]
    sizes = [d.ess for d in diagnostics if d.ess is not None]
    return Diagnostic(name, None, max(rhats, default=None), min(sizes, default=None))


def has_mixed(diagnostic: Diagnostic) -> bool:
    """Whether it passes both thresholds."""
    return (diagnostic.rhat or 1) <= MOST_RHAT and (diagnostic.ess or LEAST_ESS) >= LEAST_ESS


def is_stuck(diagnostics: Sequence[Diagnostic], lengthening: float) -> bool:
    """Whether chains that many times as long would still not have half the ESS that they need."""
    return any((one.ess or LEAST_ESS) * lengthening < LEAST_ESS / 2 for one in diagnostics)

"""A batch of EM runs between their iterations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cwmglm_cli.core.arrays import Array


@dataclass
class Runs:
    """Every array has a leading run axis."""

    theta: Array
    """Of a failed run: its last valid parameters."""
    loglik: Array
    evidence: Array
    sizes: Array
    """Each class's total posterior weight."""
    converged: Array
    tolerance: Array
    """The one under which the run converged or used up its iterations; until then, infinity."""
    failed: Array
    hits: Array
    """How many starts this run stands for, because they went its way. A move is no start."""
    traces: Array
    """For each run, a list of its log-likelihood after each iteration."""

    @staticmethod
    def at(theta: Array, hits: Array | int = 1) -> Runs:
        """Runs that have not begun."""
        count, k, _ = theta.shape
        traces = np.empty(count, object)
        for index in range(count):
            traces[index] = []
        return Runs(
            theta=theta.copy(),
            loglik=np.full(count, -np.inf),
            evidence=np.full(count, -np.inf),
            sizes=np.zeros((count, k)),
            converged=np.zeros(count, bool),
            tolerance=np.full(count, np.inf),
            failed=np.zeros(count, bool),
            hits=np.full(count, hits),
            traces=traces,
        )

    @staticmethod
    def join(batches: Sequence[Runs]) -> Runs:
        """The batches one after another."""
        return Runs(*map(np.concatenate, zip(*(vars(b).values() for b in batches), strict=True)))

    def __len__(self) -> int:
        return len(self.theta)

    def __getitem__(self, index: Array | list[int] | slice) -> Runs:
        return Runs(*(values[index] for values in vars(self).values()))

    @property
    def iterations(self) -> Array:
        """How many iterations each run has had."""
        return np.array([len(trace) for trace in self.traces], int)

    @property
    def shares(self) -> Array:
        """Each class's share of the weight."""
        return np.asarray(self.sizes / self.sizes.sum(axis=1, keepdims=True))

    def alike(self, gap: float) -> Array:
        """(runs, runs) which have the same class shares, and log-likelihoods within `gap`."""
        shares = np.sort(self.shares)
        same_shares = np.abs(shares[:, None] - shares).max(axis=-1, initial=0) < 0.01
        return np.asarray(same_shares & (np.abs(self.loglik[:, None] - self.loglik) < gap))

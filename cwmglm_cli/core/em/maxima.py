"""What a search has found: the distinct local maxima of one model, by decreasing evidence."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.model import Model

SAME_MAXIMUM = 0.1
"""Runs with the same class shares, and log-likelihoods this close, are at one maximum."""
_MOST_KEPT = 30
_PROMISING = 3


@dataclass
class Maxima:
    """With an account of the runs that it took."""

    runs: Runs
    starts: int = 0
    """All runs, the `moves` among them."""
    moves: int = 0
    operations: float = 0.0
    discards: Counter[str] = field(default_factory=Counter)
    """The degenerate runs, by reason."""
    searches: int = 1
    agreeing: int = 1
    """How many of the independent `searches` reached the best maximum."""
    cut_short: bool = False
    """Whether more searches were wanted than the budget allowed."""

    @staticmethod
    def none(model: Model) -> Maxima:
        """Before any run."""
        return Maxima(Runs.at(np.empty((0, model.k, model.width))))

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def evidence(self) -> float:
        """Of the best maximum."""
        return float(self.runs.evidence[0]) if self else -np.inf

    def add(self, runs: Runs) -> None:
        """Record runs that have ended. Of those at one maximum, the nearest to it is kept."""
        runs = Runs.join([self.runs, runs])
        finest = runs.tolerance == runs.tolerance.min(initial=np.inf)
        runs = runs[np.argsort(-(runs.loglik + 1e-3 * finest), kind="stable")]
        kept = runs.alike(SAME_MAXIMUM).argmax(axis=1) if len(runs) else runs.hits
        runs.hits = np.bincount(kept, runs.hits, len(runs)).astype(int)
        distinct = np.unique(kept)
        ranked = distinct[np.argsort(-runs.evidence[distinct], kind="stable")]
        # The highest likelihood is kept too, wherever it ranks.
        self.runs = runs[ranked[(np.arange(len(ranked)) < _MOST_KEPT) | (ranked == 0)]]

    def tally(self) -> Maxima:
        """The count of runs so far, without their maxima, to go on with on other rows."""
        return replace(self, runs=self.runs[:0])

    def withdraw(self, chosen: Array) -> Runs:
        """Take out some runs, to iterate them further."""
        withdrawn, self.runs = self.runs[chosen], self.runs[~chosen]
        return withdrawn

    def absorb(self, other: Maxima) -> None:
        """Add what another search of the same rows found."""
        self.starts += other.starts
        self.moves += other.moves
        self.operations += other.operations
        self.discards += other.discards
        self.add(other.runs)

    def leading(self, margin: float, most: int) -> Array:
        """Which are within `margin` of the best's evidence, up to `most` of them."""
        near = self.runs.evidence >= self.evidence - margin
        return np.asarray(near & (np.arange(len(self)) < most))

    def promising(self) -> Runs:
        """The best few, and the one that most starts reached: on more rows they often prove one."""
        places = np.arange(len(self))
        return self.runs[(places < _PROMISING) | (places == np.r_[self.runs.hits, 0].argmax())]

    def includes(self, runs: Runs) -> Array:
        """For each of `runs`, whether it ended at one of these maxima."""
        alike = Runs.join([runs, self.runs]).alike(SAME_MAXIMUM)
        return np.asarray(alike[: len(runs), len(runs) :].any(axis=1))

"""A Metropolis-Hastings move that splits one cluster or merges two, with all rows at once.

Two anchor rows are picked without regard to the partition. A few steps of classification EM from
them give every other row of their clusters a probability of going with each. Those depend only on
the rows' union, so the same probabilities serve a split and the merge that undoes it.
"""

import math
from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp.block import Groups
from cwmglm_cli.core.dp.target import Target

_LAUNCH_STEPS = 2
_MOST_CANDIDATES = 8
_PARTS, _UNION = slice(0, 2), slice(2, 3)


class SplitMerge:
    """One proposal. Its rows are the two anchors, then the rest of their clusters."""

    def __init__(
        self, target: Target, labels: Array, scales: Sequence[Array], rng: np.random.Generator
    ) -> None:
        self._target, self._labels, self._scales, self._rng = target, labels, scales, rng
        self._metric = rng.standard_exponential(len(target.places)) ** 2
        anchors = self._anchors()
        self._first, self._second = labels[anchors].tolist()
        inside = (labels == self._first) | (labels == self._second)
        inside[anchors] = False
        self._rows = np.concatenate([anchors, inside.nonzero()[0]])
        self._values = target.values.take(self._rows, axis=1)

    def _anchors(self) -> list[int]:
        """A random row and the nearest of a few others: distant clusters seldom merge."""
        count, places = len(self._labels), self._target.places
        uniform = self._rng.random(2 + _MOST_CANDIDATES)
        first, tries = int(uniform[0] * count), 1 + int(uniform[1] ** 2 * _MOST_CANDIDATES)
        others = (first + 1 + (uniform[-tries:] * (count - 1)).astype(np.intp)) % count
        distances = self._metric @ (places.take(others, axis=1) - places[:, first, None]) ** 2
        return [first, int(others[distances.argmin()])]

    def _log_odds(self) -> Array:
        """Of each row's going with the second anchor."""
        places = self._target.places.take(self._rows, axis=1)
        along = ((places[:, 1] - places[:, 0]) * self._metric) @ places
        odds: Array = along - (along[0] + along[1]) / 2
        for _ in range(_LAUNCH_STEPS):
            odds[:2] = -1, 1
            groups = Groups.of(self._values, odds > 0)
            pairs = zip(self._target.blocks, self._scales, strict=True)
            thetas = [block.estimate(groups, scales) for block, scales in pairs]
            logs = self._target.log_density(thetas, self._values)
            odds = logs[1] - logs[0] + math.log(groups.sizes[1] / groups.sizes[0])
        odds[:2] = -np.inf, np.inf
        return odds

    def _split_gain(self, sides: Array, alpha: float, thetas: list[Array], fresh: slice) -> float:
        """The log posterior of the two parts over that of their union (Jain and Neal 2004).

        With m each cluster's marginal likelihood, the ratio is
        alpha · gamma(n1) gamma(n2) / gamma(n1 + n2) · m1 m2 / m12.
        """
        parts = Groups.of(self._values, sides)
        first, second = parts.sizes.tolist()
        both = np.concatenate([parts.values, parts.values], axis=1)
        groups = Groups(both, np.array([first, second, first + second]))
        gain = math.log(alpha) + math.lgamma(first) + math.lgamma(second)
        for block, theta, scales in zip(self._target.blocks, thetas, self._scales, strict=True):
            one, other, union = block.evidence(theta, fresh, groups, scales, self._rng).tolist()
            gain += one + other - union
        return gain - math.lgamma(first + second)

    def attempt(self, thetas: list[Array], alpha: float) -> bool:
        """If accepted, change the labels and `thetas` in place; a merge leaves a label unused.

        Conjugate blocks are integrated out, so their parameters must be drawn again before use.
        """
        first, second = self._first, self._second
        trios = [theta.take([first, second, first], axis=0) for theta in thetas]
        threshold = -self._rng.standard_exponential()
        if first == second:
            odds = self._log_odds()
            sides = odds > self._rng.logistic(size=len(odds))
            gain = self._split_gain(sides, alpha, trios, _PARTS) - _log_chance(odds, sides)
            if accepted := gain > threshold:
                self._labels[self._rows[sides]] = len(thetas[0])
                for index, trio in enumerate(trios):
                    thetas[index] = np.concatenate([thetas[index], trio[1:2]])
                    thetas[index][first] = trio[0]
            return accepted
        sides = self._labels.take(self._rows) == second
        gain = -self._split_gain(sides, alpha, trios, _UNION)
        # The chance of the reverse split can only lower the gain, so most merges end here.
        if accepted := gain > threshold and gain + _log_chance(self._log_odds(), sides) > threshold:
            self._labels[self._rows] = first
            for theta, trio in zip(thetas, trios, strict=True):
                theta[first] = trio[2]
        return accepted


def _log_chance(odds: Array, sides: Array) -> float:
    return -float(np.logaddexp(0, np.where(sides, -odds, odds)).sum())

"""A response as it is seen, in the data's units: the family, within its limits, and a point mass.

A time is not censored here, because the end of follow-up is no property of the subject.
"""

from dataclasses import dataclass, replace

import numpy as np

from cwmglm_cli.core.arrays import TINY, Array, dot
from cwmglm_cli.core.parts.derivatives import at_rows
from cwmglm_cli.core.parts.family import Outcome
from cwmglm_cli.core.parts.response import Response, clipped
from cwmglm_cli.core.quantiles import invert_cdf

_RANGES = {"real": (-np.inf, np.inf), "positive": (TINY, np.inf), "unit": (TINY, 1.0)}


@dataclass(frozen=True)
class Distribution:
    """The family's arguments are (k, rows) or (k, 1); trials and limits are (rows,)."""

    response: Response
    eta: list[Array]
    extras: list[Array]
    trials: Array
    lower: Array | None
    upper: Array | None

    def take(self, index: Array) -> Distribution:
        """Of some of the rows."""
        lower, upper = (None if end is None else end[index] for end in (self.lower, self.upper))
        return replace(
            self,
            eta=[one[:, index] for one in self.eta],
            extras=[at_rows(one, index) for one in self.extras],
            trials=self.trials[index],
            lower=lower,
            upper=upper,
        )

    def means(self) -> Array:
        """(k, rows) means, or (k, levels, rows) probabilities. The cured have no mean time.

        Within limits a and b the mean is a F(a) + E[Y; a < Y <= b] + b S(b).
        """
        response, family, arguments = self.response, self.response.family, (self.eta, self.extras)
        means = family.mean(*arguments)
        if self.upper is not None:
            end = Outcome(self.upper - response.shift)
            means = family.mean_below(end, *arguments) + end.y * family.survival(end, *arguments)
        if self.lower is not None:
            end = Outcome(self.lower - response.shift)
            means = means + end.y * family.cdf(end, *arguments) - family.mean_below(end, *arguments)
        means = means * self.trials + response.shift
        if (point := response.point) is not None and response.categorical:
            means[..., 0, :, :] = (response.variable.level_values == point)[:, None]
        elif point is not None:
            means[..., 0, :] = np.nan if response.event else point
        return np.asarray(means)

    def cdf(self, y: Array) -> Array:
        """(k, rows) probabilities of a response up to each row's y."""
        response = self.response
        least, most = _RANGES.get(response.family.support, (0.0, np.inf))
        outcome = Outcome(y.clip(least, most) - response.shift, self.trials)
        below = response.family.cdf(outcome, self.eta, self.extras)
        below = np.where(y < min(least, 0.0) if self.lower is None else y < self.lower, 0.0, below)
        below = below if self.upper is None else np.where(y >= self.upper, 1.0, below)
        if response.point is not None:
            below[0] = y >= response.point
        return below

    def cdf_before(self, y: Array) -> Array:
        """The probabilities of a response under y."""
        return self.cdf(np.nextafter(y, -np.inf) if self.response.continuous else y - 1)

    def quantiles(self, shares: Array, level: float) -> Array:
        """Of each row's mixture of the classes; NaN if too many never have the event."""
        response, family = self.response, self.response.family
        means = family.mean(self.eta, self.extras) * self.trials + response.shift
        centre = dot(shares, means, axis=0)
        variances = family.variance(self.eta, self.extras) * self.trials + (means - centre) ** 2
        spread, found = np.sqrt(dot(shares, variances, axis=0)), np.full(len(centre), np.nan)
        atoms = (self.lower, self.upper, 0.0 if response.hurdle else None, response.point)
        # The jumps are settled first, which leaves a smooth function to invert.
        for atom in (a + 0 * self.trials for a in atoms if a is not None and response.continuous):
            if np.isinf(atom).all():
                centre[1 - shares[0] <= level] = np.nan
                continue
            before, after = (dot(shares, cdf(atom), axis=0) for cdf in (self.cdf_before, self.cdf))
            there = (before < level) & (level <= after)
            found[there], centre[there] = atom[there], np.nan

        def mixed(y: Array, index: Array) -> Array:
            return dot(shares[:, index], self.take(index).cdf(y), axis=0)

        ends = invert_cdf(mixed, level, centre, spread, not response.continuous)
        return np.where(np.isnan(found), ends, found)

    def draw(self, classes: Array, rng: np.random.Generator, count: int) -> Array:
        """(count, rows) responses, given each row's class."""
        response, which = self.response, np.tile(np.arange(len(classes)), count)
        own, shape = classes[which], self.eta[0].shape
        eta = [one[own, which] for one in self.eta]
        extras = [np.broadcast_to(one, shape)[own, which] for one in self.extras]
        drawn = response.values(response.family.draw(rng, eta, extras, self.trials[which]))
        drawn = clipped(drawn.reshape(count, -1), self.lower, self.upper)
        return drawn if response.point is None else np.where(classes == 0, response.point, drawn)

"""Predictive margins and average marginal effects, with their gradients in the parameters.

With mu_j(x) the mean response of class j, z_j a row's posterior, and p_j(x) the probability of the
class given the covariates alone, the margins at x are

    class j       sum_i z_ij mu_j(x_i) / sum_i z_ij
    the mixture   sum_i sum_j p_j(x_i) mu_j(x_i) / n

An effect is the difference between the margins at two settings. The mixture's splits exactly into
mean(p) · change(mu), through the regressions, and change(p) · mean(mu), through the classes. The
rows count as fixed, as in Stata's `margins`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.posteriors import Posteriors
from cwmglm_cli.core.analysis.scores import score_chunk_rows
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

_NUDGE = 1e-4
_BATCH_NUMBERS = 2**21


class Change(NamedTuple):
    """Of one variable: from one level to another, or by a small `step` about each row's value."""

    variable: str
    levels: tuple[float, float] | None = None
    step: float = 1.0


class Scenario(NamedTuple):
    """Variables that are set in every row; and for an effect, what changes."""

    at: Mapping[str, float] = {}
    change: Change | None = None

    def ends(self, model: Model, rows: Rows) -> Sequence[Rows]:
        """The rows as they are set; for an effect, before and after."""
        for name, value in self.at.items():
            rows = _with(rows, name, value)
        return _before_and_after(model, rows, self.change) if self.change else [rows]


class _Means:
    """Each class's (k, outcomes, rows) mean response, or the probabilities of its levels."""

    def __init__(self, model: Model, theta: Array, rows: Rows) -> None:
        assert model.regression is not None
        self._glm, self._span, self._rows = (
            model.regression,
            model.span(model.regression),
            rows.each,
        )
        self._theta = theta
        self.values = self._at(theta[:, self._span])

    def _at(self, coefficients: Array) -> Array:
        means = self._glm.means(coefficients, self._rows)
        return means.reshape(len(means), -1, len(self._rows))

    @cached_property
    def _slopes(self) -> list[Array]:
        """In each equation's linear predictor, which its intercept moves in every row."""
        equations, own = self._glm.equations, self._theta[:, self._span]
        slopes = []
        for one in equations.all:
            step = _NUDGE * equations.units[one.span.start]
            if self._glm.link.name == "inverse" and not one.extra:
                step *= np.abs(own[:, one.span]).max(axis=1).min()
            nudge = step * (np.arange(own.shape[1]) == one.span.start)
            slopes.append((self._at(own + nudge) - self._at(own - nudge)) / (2 * step))
        return slopes

    def gradient(self, weights: Array) -> Array:
        """(k, outcomes, width) of each class's weighted sum, in its own parameters."""
        gradient = np.zeros((*self.values.shape[:2], self._theta.shape[1]))
        equations, own = self._glm.equations, gradient[..., self._span]
        for one, matrix, slopes in zip(
            equations.all, equations.matrices(self._rows), self._slopes, strict=True
        ):
            weighted = slopes * weights[:, None]
            own[..., one.span] = matrix.cross(weighted) if matrix else weighted.sum(-1)[..., None]
        return gradient


class _Sums:
    """Over a chunk. Each is (k, outcomes, 1 + theta.size): a value, and then its gradient."""

    def __init__(self, theta: Array, rows: Rows, weights: Array, gradients: bool) -> None:
        self._theta, self._rows, self._weights, self._gradients = theta, rows, weights, gradients

    def __call__(self, posteriors: Posteriors, means: _Means | None) -> Array:
        """Of each class's probability times its mean; without means, of the probability."""
        rows, k = self._rows, len(self._theta)
        values = np.ones((k, 1, len(self._weights))) if means is None else means.values
        weights = rows.spread(posteriors.shares) * self._weights
        sums = np.vecdot(values, weights[:, None])[..., None]
        if not self._gradients:
            return np.asarray(sums)
        alone = np.zeros((*values.shape[:2], k, len(rows)))
        alone[range(k), :, range(k)] = rows.summed(values * self._weights)
        gradient = posteriors.gradient(alone)
        if means is not None:
            gradient[range(k), :, range(k)] += means.gradient(weights)
        return np.concatenate([sums, gradient.reshape(*sums.shape[:2], -1)], axis=-1)


def _with(rows: Rows, name: str, values: float | Array) -> Rows:
    """A variable that a subject has just once changes in all its rows."""
    if name in rows.columns:
        return rows.with_columns({name: np.broadcast_to(values, len(rows))})
    return rows.with_each({name: np.broadcast_to(values, len(rows.each))})


def _before_and_after(model: Model, rows: Rows, change: Change) -> tuple[Rows, Rows]:
    name, s = change.variable, model.specification
    if change.levels:
        return _with(rows, name, change.levels[0]), _with(rows, name, change.levels[1])
    own = rows if name in rows.columns else rows.each
    low = own[name] - change.step / 2
    if name in (*s.xpoisson, *s.xbinomial):  # A count cannot leave its range.
        trials = s.trials_of.get(name, np.inf)
        low = low.clip(0, own.amounts(trials) - change.step)
    return _with(rows, name, low), _with(rows, name, low + change.step)


def margins(
    fitted: ModelOnSample,
    scenarios: Sequence[Scenario],
    gradients: bool,
    chosen: Array | None = None,
    of_mixture: bool = True,
) -> Array:
    """(scenarios, k + 3, outcomes, 1 + theta.size) values, each followed by any gradient.

    After the classes come the mixture and an effect's two parts. `chosen` says which positions in
    the data to average over.
    """
    model, theta, posterior, k = fitted.model, fitted.theta, fitted.posterior, fitted.model.k
    covariates = model.without_response()
    from_covariates = covariates.posterior(theta[:, : covariates.width])

    def view(rows: Rows) -> tuple[Posteriors, _Means]:
        rows = replace(rows, known=None)
        shares = from_covariates(rows)[0] if of_mixture else np.empty(0)
        return Posteriors(covariates, theta, rows, shares), _Means(model, theta, rows)

    def chunk_sums(some: Sequence[Scenario], rows: Rows) -> Array:
        weights = rows.each.row_weights * (1 if chosen is None else chosen[rows.each.positions])
        summed, z = _Sums(theta, rows, weights, gradients), posterior(rows)[0]
        observed, found = Posteriors(model, theta, rows, z), []
        for scenario in some:
            ends, change = [*map(view, scenario.ends(model, rows))], scenario.change
            # For an effect, the first axis is before and after.
            by_class = np.array([summed(observed, means) for _, means in ends])
            mixed = np.zeros((3, *by_class.shape[2:]))
            if of_mixture:
                pairs = np.array([[summed(p, m).sum(axis=0) for _, m in ends] for p, _ in ends])
                mixed[0] = pairs[-1, -1] - pairs[0, 0] * bool(change)
                mixed[1] = (pairs[:, -1] - pairs[:, 0]).mean(axis=0)
                mixed[2] = (pairs[-1] - pairs[0]).mean(axis=0)
            own = np.concatenate([by_class[-1] - by_class[0] * bool(change), mixed])
            found.append(own / (change.step if change else 1))
        sizes = np.zeros(found[0].shape)
        sizes[:k], sizes[k:, :, 0] = summed(observed, None), weights.sum()
        return np.array([sizes, *found])

    def averages(some: Sequence[Scenario]) -> Array:
        sizes, *sums = fitted.sample.total(partial(chunk_sums, some), score_chunk_rows(model))
        ratios = np.array(sums) / sizes[..., :1]
        ratios[..., 1:] -= ratios[..., :1] * sizes[..., 1:] / sizes[..., :1]
        return np.asarray(ratios)

    assert model.regression is not None
    response = model.regression.response
    outcomes = len(response.variable.levels) if response.categorical else 1
    numbers = (k + 3) * outcomes * (1 + theta.size * gradients)
    task = f"{len(scenarios):,} margins of {theta.size:,} parameters"
    check_memory(2 * 8 * numbers * len(scenarios), task, "Ask for fewer at a time.")
    # Many chunks' sums are held at once, so large ones are made for a few scenarios at a time.
    batch = max(1, _BATCH_NUMBERS // numbers)
    return np.concatenate(
        [averages(scenarios[first : first + batch]) for first in range(0, len(scenarios), batch)]
    )

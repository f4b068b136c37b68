"""The interface of a response distribution. Each module in `families` defines one as `FAMILY`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import TINY, Array
from cwmglm_cli.core.parts.derivatives import central_differences
from cwmglm_cli.core.parts.links import LINKS

Support = Literal["real", "positive", "unit", "count", "successes", "levels"]
CONTINUOUS = ("real", "positive", "unit")
Extras = Sequence[Array] | Array
"""One array for each extra parameter."""


class Extra(NamedTuple):
    """A class's parameter besides its coefficients, held as a log, or a probability as a logit."""

    name: str
    start: float = 0.0
    low: float = -np.inf
    high: float = np.inf
    is_probability: bool = False

    def value(self, held: Array) -> Array:
        """The parameter as it is reported."""
        value: Array = 1 / (1 + np.exp(-held)) if self.is_probability else np.exp(held)
        return value


@dataclass(frozen=True)
class Outcome:
    """A chunk's responses, with what formulas compute from them alone."""

    y: Array
    trials: Array | float = 1.0
    censored: tuple[Array, Array] | None = None
    """The indices of the rows known only to be at most y, and of those known to be above it."""

    @cached_property
    def log_y(self) -> Array:
        logs: Array = np.log(self.y)
        return logs

    @cached_property
    def zeros(self) -> Array:
        """The indices of the rows where y is 0."""
        return np.flatnonzero(self.y == 0)

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        if (largest := int(self.y.max())) < len(self.y) // 8:
            return np.arange(largest + 1.0), self.y.astype(np.intp)
        values, index = np.unique(self.y, return_inverse=True)
        return values, index

    @cached_property
    def descending(self) -> tuple[Array, Array, Array]:
        """The rows by decreasing y, each row's place among them, and their y."""
        order, places = np.argsort(-self.y), np.empty(len(self.y), np.intp)
        places[order] = np.arange(len(order))
        return order, places, self.y[order]

    def by_count(self, function: Callable[[Array], Sequence[Array]]) -> list[Array]:
        """Costly functions of a count, computed once for each distinct value."""
        values, index = self._distinct
        return [table.take(index, axis=-1) for table in function(values)]


class Family(ABC):
    """Formulas only. Predictors are (..., rows) on the family's `default_link`.

    An extra is (..., 1), or (..., rows) if it has regressors.
    """

    support: Support
    default_link: str
    """The link on whose scale the formulas are written. It is the default link."""
    links: tuple[str, ...]
    bounds: tuple[float, float] | None = None
    """The range of predictors within which the formulas cannot overflow."""
    extras: tuple[Extra, ...] = ()
    variance_power: int | None = None
    """If set, the first extra is a dispersion, and the variance goes with it times mean^power."""
    dispersion_exponent: int = 1
    """2 if the dispersion is like a standard deviation, and not like a variance."""
    least_squares: bool = False
    """Whether the log-density is quadratic in the predictor."""
    exact_tail_slope: bool = False
    """Whether `survival` rises with eta at the rate exp(terms(y)); for counts, (y + 1) f(y + 1).

    The first holds where eta just shifts y or log y, and the second for gamma mixtures of Poissons.
    """
    ordered: bool = False
    """Whether its levels share one predictor, and its extras are the gaps between cut points."""
    exponential: bool = False
    """Whether any dispersion just scales the deviance, as in R's `glm` families."""
    has_deviance: bool = True

    @abstractmethod
    def terms(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Iterator[Array]:
        """The log-density less its `constant`; its first derivatives; minus its second ones.

        Derivatives are in the predictors and then the held extras. Second derivatives run along
        the rows of the upper triangle. A second derivative in two predictors may be the same
        for all rows, with a last axis of 1. Callers stop reading when they have what they need.
        """

    def for_levels(self, count: int, link: str) -> Family:
        """The family of a response with this many levels."""
        return self

    def constant(self, outcome: Outcome) -> Array | float:
        """The part of the log-density that no parameter enters."""
        return 0.0

    def mean(self, eta: Sequence[Array], extras: Extras) -> Array:
        """The expected response, for one trial."""
        return LINKS[self.default_link].mean(eta[0])

    def inverse_mean(self, mean: Array) -> Sequence[Array]:
        """The predictors that give this mean; the inverse of `mean` where there is a deviance."""
        if self.default_link != "identity":
            mean = mean.clip(1e-40, 1 - 1e-15 if self.default_link == "logit" else None)
        return [LINKS[self.default_link].predictor(mean)]

    @abstractmethod
    def variance(self, eta: Sequence[Array], extras: Extras) -> Array:
        """The variance for one trial; without a deviance, any squared scale of that size."""

    @abstractmethod
    def cdf(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        """The probability of a response no greater than y, for y within the support."""

    def survival(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        """The probability of a greater response. Families that can be censored keep its digits."""
        return 1 - self.cdf(outcome, eta, extras)

    def mean_below(self, outcome: Outcome, eta: Sequence[Array], extras: Extras) -> Array:
        """E[Y; Y <= y], for families that can be censored."""
        raise NotImplementedError

    def tail_terms(
        self, outcome: Outcome, eta: Sequence[Array], extras: Extras, upper: bool
    ) -> Iterator[Array]:
        """As `terms`, for the log of `survival` if `upper`, or else of `cdf`."""
        tail = self.survival if upper else self.cdf

        def log_tail(arguments: Sequence[Array]) -> Array:
            return np.asarray(np.log(np.maximum(tail(outcome, arguments[:1], arguments[1:]), TINY)))

        if not self.exact_tail_slope:
            unit = np.sqrt(self.variance(eta, extras)) if self.default_link == "identity" else 1.0
            yield from central_differences(
                log_tail, [eta[0], *extras], [unit, *[1.0] * len(extras)]
            )
            return
        # Only the extras then need differences.
        shape = central_differences(
            lambda at: log_tail([eta[0], *at]), [*extras], [1.0] * len(extras)
        )
        (value, *firsts), whole = islice(shape, 1 + len(extras)), self.support == "count"
        density = self.terms(Outcome(outcome.y + 1) if whole else outcome, eta, extras)
        log_slope = next(density) + (self.constant(outcome) if whole else 0.0)
        slope = np.exp(log_slope - value) * (1 if upper else -1)
        yield from (value, slope, *firsts)
        yield from (slope * (first - next(density)) for first in (slope, *firsts))
        yield from shape

    @abstractmethod
    def draw(
        self, rng: np.random.Generator, eta: Sequence[Array], extras: Extras, trials: Array
    ) -> Array:
        """One response for each row."""


def load_family(name: str) -> Family:
    """The family that the module of this name defines."""
    family: Family = import_module(f"cwmglm_cli.core.parts.families.{name}").FAMILY
    return family

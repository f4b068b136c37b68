"""The interface of a part: one multiplicand of the class density, for all classes at once.

A part is stateless. Its parameters `theta` are (runs, k, width) in estimation and (k, width)
in everything after it; its statistics are (runs, k, count) and add over rows. Rows are always on
the last axis. A run that has no valid parameters is marked with NaN, never with an exception.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.occam import Occam, UnitInformation
from cwmglm_cli.core.rows import Rows

Range = Literal["real", "positive", "unit"]
Total = Callable[[Callable[[Rows, Array], Array]], Array]
"""Sums a function of a chunk and its (k, rows) weighted posteriors over the whole sample."""


def over_rows(total: Total) -> Total:
    """The sum of a function of each row, with its subject's posteriors."""
    return lambda function: total(lambda rows, z: function(rows.each, rows.spread(z)))


class Parameter(NamedTuple):
    """The name of one reported number."""

    block: str
    term: str
    label: str = ""
    range: Range = "real"


@dataclass(frozen=True)
class StepControl:
    """How one M-step is taken."""

    step_length: Array
    """(runs,): the share of a Newton step to take. It is halved after the likelihood falls."""
    sweeps: int = 1
    """The limit on the inner iterations of a covariance model."""


@dataclass(frozen=True)
class TangentSpace:
    """The directions in which a part's flattened (k, width) parameters are free to move."""

    moving: Array
    """The indices of the parameters that move at all."""
    basis: Array | None = None
    """(moving, free). None means that each moves by itself."""
    curvature: Array | float = 0.0
    """What the bending of the constraint adds to the Hessian in the free directions."""


class Part(ABC):
    """What drivers and analyses may ask of any part."""

    name: str
    width: int
    modelled: tuple[str, ...] = ()
    """The variables whose distribution this part gives."""
    continuous: bool = False
    iterative: bool = False
    """Whether an M-step only approaches the maximum for its memberships."""
    by_row: bool = False
    """Whether it counts in each of a subject's rows. Its methods are then given those."""

    def in_each_row(self) -> Self:
        """Make it count in each row."""
        self.by_row = True
        return self

    def own_total(self, total: Total) -> Total:
        """The sum over the rows that it reads, from that over the subjects."""
        return over_rows(total) if self.by_row else total

    @property
    def key(self) -> str:
        """What tells it from the model's other parts, of which one may be of the same kind."""
        return f"{self.name} by row" if self.by_row and self.name != "glm" else self.name

    @property
    def inputs(self) -> tuple[str, ...]:
        """The variables that its density reads."""
        return self.modelled

    @abstractmethod
    def start(self) -> Array:
        """(width,) rough parameters of a single class."""

    @abstractmethod
    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        """Parameters that raise the expected complete-data log-likelihood."""

    def occam(self, theta: Array, statistics: Array, prior: UnitInformation | None) -> Occam:
        """This part's share of each run's evidence. `prior` is what `unit_information` gave."""
        return Occam(np.zeros(len(theta)))

    def unit_information(self, pooled: Array, total: Total) -> UnitInformation | None:
        """The prior of any coefficients, from the (1, width) fit of one class to all the rows."""
        return None

    @abstractmethod
    def free_count(self, k: int) -> int:
        """This part's share of the degrees of freedom."""

    @abstractmethod
    def parameters(self) -> list[Parameter]:
        """The names of the numbers that `report` gives."""

    def reported(self, k: int) -> Array:
        """(k, parameters) which of them each class has."""
        return np.ones((k, len(self.parameters())), bool)

    @abstractmethod
    def report(self, theta: Array) -> Array:
        """Parameters in the data's units. It is differentiated by a complex step: no abs or max."""

    @abstractmethod
    def scores(self, theta: Array, rows: Rows) -> Array:
        """(k, width, rows) derivatives of each class's log-density."""

    @abstractmethod
    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        """Minus the Hessian of the log-density, weighted by the posteriors, as diagonal blocks.

        They are (k, width, width), or (1, k·width, k·width) where the classes are tied together.
        """

    def shared_scores(self, theta: Array, rows: Rows) -> Array | float:
        """What `scores` leaves out because it is the same whichever class the row is in."""
        return 0.0

    def conditional_information(self, theta: Array, statistics: Array, total: Total) -> Array:
        """The information that a separate fit of each class, weighted by its posteriors, shows."""
        return self.information(theta, statistics, total)

    def tangent_space(self, theta: Array, statistics: Array) -> TangentSpace:
        """The constraints on the parameters, around their estimate."""
        return TangentSpace(np.arange(theta.size))

    def undetermined(self, theta: Array, statistics: Array, total: Total, slack: float) -> Array:
        """(k·width, count) directions that have run to a boundary or that no row informs.

        A `slack` above 1 widens the test to those that may do so if iteration goes on.
        """
        return np.zeros((theta.size, 0))

    def profile_moves(self, theta: Array, statistics: Array, total: Total) -> Array:
        """(count, k, width) long moves of coefficients, along which the likelihood may be flat."""
        return np.zeros((0, *theta.shape))

    def arrange(self, theta: Array) -> Array:
        """The form in which equivalent parameters are reported, once the classes have an order."""
        return theta

    def shared_among(self, theta: Array, copies: Array) -> Array:
        """The parameters of each class when it is one of that many (k,) identical `copies`."""
        return theta

    def shrunk_to_pooled(self, theta: Array, pooled: Array) -> Array:
        """Parameters drawn back from any boundary, which EM could not leave when rows are added."""
        return theta

    def off_boundary(self, theta: Array) -> Array:
        """Parameters just far enough from any boundary for EM to show whether they belong on it."""
        return theta

    def variances(self, theta: Array) -> Array:
        """(..., k, modelled) each class's variance of each variable; 0 where it depends on x."""
        return np.zeros((*theta.shape[:-1], len(self.modelled)))

    @property
    def drawn(self) -> tuple[str, ...]:
        """The variables that `draw` gives."""
        return self.modelled

    def measurements(self, rows: Rows) -> list[Array]:
        """Each modelled variable, blank in the rows that have a probability and not a density."""
        return [rows[name] for name in self.modelled]

    def coordinates(self, theta: Array, rows: Rows) -> Array:
        """(count, rows) numbers along which classes may differ, given (1, width) pooled `theta`."""
        return rows.matrix(self.modelled)

    def cell_count(self) -> float:
        """How many distinct values the modelled variables can take together."""
        return np.inf if self.modelled else 1.0

    def expect(self, theta: Array, rows: Rows) -> dict[str, Array]:
        """For blanks, each class's (k, rows) conditional mean or (k, levels, rows) probabilities.

        Entries for observed cells have no meaning.
        """
        return {}

    def draw(
        self, theta: Array, classes: Array, rows: Rows, rng: np.random.Generator
    ) -> dict[str, Array]:
        """For blanks, draws given each row's class and observed cells, as `expect` lays out."""
        return {}

    def precise(self) -> Part:
        """A slower part with the same parameters that copes with extremely tight classes."""
        return self


class LinearPart(Part):
    """A part whose log-density is linear in fixed features of the row.

    Its statistics are the weighted sums of those features.
    """

    feature_count: int

    @abstractmethod
    def features(self, rows: Rows, out: Array) -> Array | float:
        """Fill (feature_count, rows) `out`; return the log-density's parameter-free term."""

    @abstractmethod
    def coefficients(self, theta: Array) -> Array:
        """(runs, k, feature_count) weights of the features."""


class CurvedPart(Part):
    """Any other part."""

    row_cost: int
    """About how many doubles a digest holds for each row."""
    class_cost: int = 4
    """About how many doubles an evaluation holds for each row and class."""
    passing_cost: int = 0
    """About how many more it holds for each row, whatever the classes."""

    @abstractmethod
    def statistic_count(self, k: int) -> int:
        """The number of statistics for each class."""

    @abstractmethod
    def digest(self, rows: Rows) -> tuple[Any, Array | float]:
        """What can be computed without parameters, and the log-density's parameter-free term."""

    def prepare(self, theta: Array) -> Array:
        """(runs, k, any) what can be computed without rows."""
        return theta

    @abstractmethod
    def evaluate(self, prepared: Array, digest: Any) -> tuple[Array, Callable[[Array], Array]]:
        """(runs, k, rows) log-densities, and a function from memberships to statistics."""

"""The response of a GLM: how it, its limits, its trials and its offset are read from the rows."""

from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.parts.family import CONTINUOUS, Outcome
from cwmglm_cli.core.parts.links import LINKS
from cwmglm_cli.core.parts.response_rules import checked_family
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification


def clipped(y: Array, lower: Array | None, upper: Array | None) -> Array:
    """Values held within whichever limits there are."""
    y = y if lower is None else np.maximum(y, lower)
    return y if upper is None else np.minimum(y, upper)


class Response:
    """Under the identity link a real response is centred, so that a large mean loses no digits."""

    def __init__(self, specification: Specification, codebook: Codebook, blanks: bool) -> None:
        s = self._specification = specification
        assert s.y is not None
        self._codebook, self._blanks = codebook, blanks
        self.variable, family = codebook.variables[s.y], checked_family(s)
        self.link = LINKS[s.link or family.default_link]
        self.family = family = family.for_levels(len(self.variable.levels), self.link.name)
        self.relinked = self.link.name != family.default_link
        """Whether the link is not the family's own, so that a step can leave the mean's range."""
        self.categorical, self.continuous = family.support == "levels", family.support in CONTINUOUS
        self.trials, self.event, self.hurdle = s.trials, s.event, s.hurdle
        self.has_offset = bool(s.offset or s.exposure)
        self.outcomes = (s.y, s.event) if s.event else (s.y,)
        inputs = (s.offset, s.exposure, s.trials, s.ll, s.ul)
        self.inputs = tuple(name for name in inputs if isinstance(name, str))
        self.censored = bool(s.event) or s.ll is not None or s.ul is not None
        self.separable = self.censored or s.hurdle or not self.continuous
        """Whether a coefficient can run to infinity, by predicting outcomes with certainty."""
        self.separable &= self.continuous or self.link.max_step < np.inf
        self.has_point_mass = s.pointmass is not None
        self.point = (np.inf if s.event else s.pointmass) if self.has_point_mass else None
        """Class 1's only value. The single class of a pooled fit has none."""
        self.point = None if s.k == 1 else self.point
        self._signed = family.support == "real" and self.link.name == "identity"
        centred = self._signed and s.free_intercepts and not s.hurdle
        self.shift = self.variable.centre if centred else 0.0
        self.predictor_scale = self.variable.scale if self.link.name == "identity" else 1.0
        """Of a predictor: the response's scale under the identity link."""
        self.predictor_names = [("", "")]
        if self.categorical and not family.ordered:
            levels = self.variable.levels[1:]
            self.predictor_names = [(f"{v.name}:", v.label and f"{v.label}: ") for v in levels]
        self.rough_extras = [extra.start for extra in family.extras]
        if (power := family.variance_power) is not None:
            log_variance = 2 * np.log(self.variable.scale) - power * np.log(self._positive_mean)
            self.rough_extras[0] += log_variance / family.dispersion_exponent

    @property
    def _positive_mean(self) -> float:
        mean = self.variable.mean if self.variable.mean > 0 else self.variable.scale
        return min(mean, 0.99) if self.family.support == "unit" else mean

    @property
    def rough_intercept(self) -> float:
        """An intercept that gives about the response's mean."""
        if self.categorical:
            return float(np.exp(self.rough_extras).sum() / 2) - self._codebook.offset_mean
        trials = self.trials or 1
        trials_mean = self._codebook.variables[trials].mean if isinstance(trials, str) else trials
        mean = (
            self.variable.mean - self.shift if self._signed else self._positive_mean / trials_mean
        )
        return float(self.link.predictor(np.array(mean))) - self._codebook.offset_mean

    @property
    def cell_count(self) -> float:
        """How many values the response can take."""
        if self.categorical:
            return len(self.variable.levels)
        bounded = self.family.support == "successes" and not self.inputs
        return int(self.trials or 1) + 1 if bounded else np.inf

    @property
    def stand_in(self) -> float:
        """A value that the family can evaluate, for rows whose terms are then multiplied by 0."""
        if self.categorical:
            return self.variable.levels[0].value
        if self.continuous:
            return self.variable.centre if self.family.support == "real" else self._positive_mean
        return 0.0

    def observed(self, rows: Rows, regressors: Sequence[str]) -> Array | None:
        """1 for rows that have the response and all that it depends on; None if all have."""
        if not self._blanks:
            return None
        blank = np.isnan(rows.matrix([*self.outcomes, *self.inputs, *regressors])).any(axis=0)
        return np.where(blank, 0.0, 1.0) if blank.any() else None

    def filled(self, rows: Rows, regressors: Sequence[str]) -> Rows:
        """The rows with valid stand-ins for blanks."""
        s, y = self._specification, self.variable.name
        variables = (self._codebook.variables[name] for name in regressors)
        values = {v.name: v.levels[0].value if v.levels else v.centre for v in variables}
        values |= dict.fromkeys((*self.inputs, *self.outcomes), 1.0) | {y: self.stand_in}
        if isinstance(s.trials, str):
            values[s.trials] = max(1.0, np.nanmax(rows[y], initial=1.0))
        if self.continuous:
            values |= {name: self.stand_in for name in (s.ll, s.ul) if isinstance(name, str)}
        return rows.with_columns({n: np.nan_to_num(rows[n], nan=v) for n, v in values.items()})

    def without(self, rows: Rows, left_out: Array) -> Rows:
        """The rows, with a stand-in for the response of some."""
        y = self.variable.name
        return rows.with_columns({y: np.where(left_out, self.stand_in, rows[y])})

    def limits(self, rows: Rows) -> tuple[Array | None, Array | None]:
        """Each row's lower and upper censoring limit."""
        ends = self._specification.ll, self._specification.ul
        lower, upper = (None if end is None else rows.amounts(end) for end in ends)
        return lower, upper

    def seen(self, rows: Rows) -> Array:
        """The response, with any value beyond a limit put at the limit."""
        return clipped(rows[self.variable.name], *self.limits(rows))

    def censoring(self, rows: Rows) -> tuple[Array, Array]:
        """Which rows are censored from below, and which from above."""
        y, (lower, upper) = rows[self.variable.name], self.limits(rows)
        above = rows[self.event] == 0 if self.event else y >= (np.inf if upper is None else upper)
        return (y <= (-np.inf if lower is None else lower)) & ~above, above

    def at_point(self, rows: Rows) -> tuple[Array, Array]:
        """Which rows can come from the point mass, and which must.

        A continuous family gives a single value no probability, unless censoring does.
        """
        below, above = self.censoring(rows)
        possible = above if self.event else self.seen(rows) == self._specification.pointmass
        return possible, possible & ~below & ~above & self.continuous

    def measurements(self, rows: Rows) -> Array:
        """The response where it has a density, and blanks elsewhere."""
        y = rows[self.variable.name]
        atoms = np.any(self.censoring(rows), axis=0) | ((y == 0) & self.hurdle)
        return np.where(atoms | (self.at_point(rows)[0] & self.has_point_mass), np.nan, y)

    def outcome(self, rows: Rows) -> Outcome:
        """The response as the family's formulas take it."""
        y = self.seen(rows)
        if self.categorical:
            return Outcome(self.variable.level_numbers(y))
        y = y - self.shift if self.shift else y
        if self.censored:
            below, above = self.censoring(rows)
            # A count of at least u is above u - 1.
            y = y if self.continuous else y - above
            return Outcome(y, 1.0, (np.flatnonzero(below), np.flatnonzero(above)))
        return Outcome(y) if self.trials is None else Outcome(y, rows.amounts(self.trials))

    def targets(self, outcome: Outcome) -> Array:
        """What the family's mean estimates: the response for one trial, or level indicators."""
        if self.categorical:
            return np.eye(len(self.variable.levels))[:, outcome.y]
        return outcome.y / outcome.trials

    def values(self, y: Array) -> Array:
        """Outcomes in the form that the rows hold them."""
        return self.variable.level_values[y] if self.categorical else y + self.shift

    def recorded(self, drawn: Array, rng: np.random.Generator) -> dict[str, Array]:
        """The columns of drawn responses. Times are followed up as the fitted rows were."""
        if not self.event:
            return {self.variable.name: drawn}
        ends = np.full(len(drawn), np.inf)
        if quantiles := self._codebook.follow_up:
            ends = np.interp(rng.random(len(drawn)), np.linspace(0, 1, len(quantiles)), quantiles)
        return {self.variable.name: np.minimum(drawn, ends), self.event: 1.0 * (drawn <= ends)}

    def offset(self, rows: Rows) -> Array | None:
        """The offset plus the log of the exposure."""
        s = self._specification
        offset = rows[s.offset] if s.offset else None
        if not s.exposure:
            return offset
        logs: Array = np.log(rows[s.exposure])
        return logs if offset is None else logs + offset

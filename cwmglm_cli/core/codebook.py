"""What a model remembers of its data: units, levels, labels and the regressors that it kept."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError


def number_text(value: float) -> str:
    """A value as a user would type it."""
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.7g}"


@dataclass(frozen=True)
class Level:
    """One value of a categorical variable."""

    value: float
    """The number in the rows: the variable's own, or the code of its text."""
    name: str
    label: str = ""


@dataclass(frozen=True)
class Variable:
    """One variable. Parts work on (value - centre) / scale, which keeps sums well conditioned."""

    name: str
    label: str = ""
    centre: float = 0.0
    scale: float = 1.0
    mean: float = 0.0
    levels: tuple[Level, ...] = ()
    """In increasing order of value; empty unless the variable is text or used as categories."""
    text: bool = False
    temporal: str | None = None
    """`date` if its numbers are days since 1960, and `time` if they are seconds."""
    labelled: tuple[Level, ...] = ()
    """The values that have labels, if it has no `levels`."""
    bounds: tuple[float, float] | None = None
    """Its least and greatest values."""
    whole: bool = False

    def possible(self, values: Array) -> Array:
        """The nearest values that are within its range, and whole if it is."""
        values = np.rint(values) if self.whole else values
        return values.clip(*self.bounds) if self.bounds else values

    @property
    def named_values(self) -> tuple[Level, ...]:
        """The values that other data may give by name or by label."""
        return self.levels or self.labelled

    @cached_property
    def level_values(self) -> Array:
        """The values of the levels."""
        return np.array([level.value for level in self.levels])

    @cached_property
    def by_label(self) -> Mapping[str, Level]:
        """The levels whose label can stand for them: it is no number, and no other level's text."""
        texts = Counter(text for v in self.levels for text in {v.label, v.name})
        return {
            v.label: v
            for v in self.levels
            if v.label and texts[v.label] == 1 and not re.fullmatch(r"-?[\d.]+", v.label)
        }

    def level_numbers(self, values: Array) -> Array:
        """Each value's index among the levels, or -1 for a blank."""
        numbers = self.level_values.searchsorted(values).clip(max=len(self.levels) - 1)
        unmatched = self.level_values[numbers] != values
        if unmatched.any():
            unseen = values[unmatched & ~np.isnan(values)]
            if len(unseen):
                raise self.unseen_level(number_text(unseen[0]))
            numbers[unmatched] = -1
        return numbers

    def unseen_level(self, name: str) -> InputError:
        """The refusal of a level that the model was not fitted on."""
        if not self.levels:
            return InputError(f"{self.name} has the text '{name}', but the model needs numbers.")
        known = ", ".join(f"{v.name} ({v.label})" if v.label else v.name for v in self.levels[:12])
        return InputError(
            f"{self.name} has the level '{name}', which the model has not seen. "
            f"Its levels are {known}{', ...' if len(self.levels) > 12 else ''}."
        )


@dataclass(frozen=True)
class Regressor:
    """One column of a design: a product of variables and level indicators. Empty is `_cons`."""

    atoms: tuple[tuple[str, int | None], ...] = ()
    """Each variable, with the index of the level that it indicates, or None if it is continuous."""
    centre: float = 0.0
    scale: float = 1.0
    origin: float = 0.0
    """Of a power of one variable: what is taken from the variable before it is raised."""

    def degree_in(self, name: str | None) -> int:
        """The power of this variable that the column is; 0 if it is anything else."""
        return len(self.atoms) * all(atom == (name, None) for atom in self.atoms)

    @property
    def variables(self) -> tuple[str, ...]:
        """As `variables_of` gives them for its term."""
        return tuple(sorted(name for name, _ in self.atoms))


@dataclass(frozen=True)
class Codebook:
    """With a specification, it determines a model; so new rows are read as the fitted ones were."""

    variables: Mapping[str, Variable]
    regressors: tuple[Regressor, ...] = (Regressor(),)
    concomitants: tuple[Regressor, ...] = (Regressor(),)
    omitted: tuple[str, ...] = ()
    """Covariates left out as constant or collinear."""
    offset_mean: float = 0.0
    na_values: tuple[str, ...] | None = None
    """What meant missing in its file, if that was stated."""
    inflate: tuple[Regressor, ...] = ()
    dispersion: tuple[Regressor, ...] = ()
    """As `inflate`, it is empty where the parameter is a constant."""
    follow_up: tuple[float, ...] = ()
    """Evenly spaced quantiles of the censoring time, from which `simulate` draws."""
    random: tuple[Regressor, ...] = ()
    by_row: tuple[str, ...] = ()
    """The covariates that vary within subjects, and so count in each row."""
    visits: float = 1.0
    """The mean number of rows of a subject."""

    @property
    def columns(self) -> tuple[Regressor, ...]:
        """Of all the equations."""
        return self.regressors + self.inflate + self.dispersion + self.random + self.concomitants

"""A fitted model with the rows that its figures show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import restore
from cwmglm_cli.core.analysis.prediction import predict_rows
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.distribution import Distribution
from cwmglm_cli.core.parts.regression import Regression
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.output.figures.style import wrapped_text

MOST_ROWS = 50_000
MOST_POINTS = 10_000
_FEWEST_SUBJECTS = 300
SUBJECT = " "
"""The column that holds each row's place among a scene's subjects. No variable has that name."""


@dataclass(frozen=True)
class SceneRows:
    """A model's rows in random order, so that the first few are a sample of them."""

    model: Model
    rows: Rows
    n: int
    """How many observations the rows were drawn from."""
    own: bool
    """Whether they are the data that the model was fitted to."""

    def having(self, *names: str) -> Self:
        """Without the rows in which one of these variables is blank."""
        kept = np.asarray(~np.isnan(self.rows.matrix(names)).any(axis=0))
        if not kept.any():
            raise InputError(f"No row has a value of {' and of '.join(names)}.")
        if kept.all():
            return self
        return replace(self, rows=self.rows.take(kept), n=round(self.n * kept.mean()))

    def first(self, count: int) -> Self:
        """A random sample of at most `count` rows."""
        return self if count >= len(self.rows) else replace(self, rows=self.rows.take(slice(count)))

    def variable(self, name: str) -> Variable:
        return self.model.codebook.variables[name]

    @property
    def glm(self) -> Regression:
        assert self.model.regression is not None
        return self.model.regression

    @property
    def y(self) -> Variable:
        return self.glm.response.variable

    @cached_property
    def weights(self) -> Array:
        """How many of the `n` observations each row stands for."""
        return np.asarray(self.rows.row_weights * self.n / self.rows.row_weights.sum())

    def indicators(self, name: str) -> Array:
        """(levels, rows) of a categorical variable; NaN for a blank."""
        values = self.rows[name]
        return np.where(
            np.isnan(values), np.nan, self.variable(name).level_values[:, None] == values
        )

    def note(self, points: int | None = None) -> str:
        """What a reader must know about the rows, of which only `points` may be drawn."""
        shown = min(len(self.rows), points or len(self.rows))
        notes = [] if self.own else ["These rows are not the estimation sample."]
        if shown < self.n:
            units = "subjects" if self.rows.visits else "observations"
            notes.append(f"A random {shown:,} of the {self.n:,} {units} are shown.")
        return " ".join(notes)


@dataclass(frozen=True)
class Scene(SceneRows):
    """The rows with a finite mixture."""

    fit: Fit
    theta: Array
    subjects: Scene | None = None
    """With repeated rows: those whose visits the rows are."""

    @staticmethod
    def of(fit: Fit, rows: Rows, own: bool = True) -> Scene:
        """At most `MOST_ROWS` observations. A frequency weight stands for repeated rows."""
        counts = rows.weights if fit.specification.fweight else None
        n = len(rows) if counts is None else round(counts.sum())
        chosen = shuffled(n, max(_FEWEST_SUBJECTS, round(MOST_ROWS / fit.codebook.visits)))
        if counts is not None:
            rows, chosen = (
                replace(rows, weights=None),
                counts.cumsum().searchsorted(chosen, "right"),
            )
        model, theta = restore(fit, blanks=True)
        scene = Scene(model, rows := rows.take(chosen), n, own, fit, theta)
        if not rows.visits:
            return scene
        each = rows.with_columns({SUBJECT: np.arange(len(rows))}).each
        total = fit.n if own else round(n * len(each) / len(rows))
        return Scene(
            model, each.take(shuffled(len(each), MOST_ROWS)), total, own, fit, theta, scene
        )

    @property
    def by_subject(self) -> Scene:
        """With a row for each unit that has a class."""
        return self.subjects or self

    @property
    def undetermined(self) -> list[int]:
        """The classes, from 0, that have a flagged coefficient."""
        flagged = (p for p in self.fit.parameters if p.flagged and p.block == "glm")
        return sorted({(p.class_ or 1) - 1 for p in flagged})

    @property
    def coefficients(self) -> Array:
        """The parameters of `glm`."""
        return self.theta[:, self.model.span(self.glm)]

    @cached_property
    def posteriors(self) -> Array:
        """(k, rows)."""
        if self.subjects:
            return np.asarray(self.subjects.posteriors[:, self.rows.columns[SUBJECT]])
        return predict_rows(self.model, self.theta, self.rows, ["posterior"])["posterior"]

    @cached_property
    def shares(self) -> Array:
        """(k, rows) class probabilities before the response is seen."""
        if self.subjects:
            return np.asarray(self.subjects.shares[:, self.rows.columns[SUBJECT]])
        return replace(self, rows=self.rows.blanked([self.y.name])).posteriors

    @cached_property
    def classes(self) -> Array:
        """Each row's most probable class, from 0."""
        return np.asarray(self.posteriors.argmax(axis=0))

    def class_means(self, values: Array) -> Array:
        """(k, ...) means weighted by the posteriors, of (..., rows) values that may be blank."""
        weights = self.posteriors * self.weights
        return np.asarray((weights @ np.nan_to_num(values).T) / (weights @ ~np.isnan(values).T))

    @cached_property
    def distribution(self) -> Distribution:
        """Of the response, in each class and row."""
        return self.glm.distribution(self.coefficients, self.rows)


def shuffled(n: int, most: int) -> Array:
    """At most so many of the numbers below n, in a random order that never changes."""
    return np.random.default_rng(0).choice(n, min(n, most), replace=False)


def legend_names(fit: Fit) -> list[str]:
    """For legends: each class's name, or else its number, and its share."""
    names = [
        wrapped_text(label, 28)
        if label[:1].isalpha()
        else f"Class {j}" + f": {wrapped_text(label, 18)}" * bool(label)
        for j, label in enumerate(fit.class_labels or [""] * fit.k, 1)
    ]
    return [f"{name} ({percent(share)})" for name, share in zip(names, fit.prior, strict=True)]


def percent(share: float) -> str:
    """Whole percentages, unless that would round a small share away."""
    return f"{share:.0%}" if share >= 0.0095 or share == 0 else f"{100 * share:.1g}%"


def weighted_quantiles(values: Array, weights: Array, levels: Sequence[float]) -> Array:
    return np.asarray(np.quantile(values, levels, weights=weights + 1e-300, method="inverted_cdf"))

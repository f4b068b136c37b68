"""A section through a regression: one variable runs along the axis, and the rest are held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable, number_text
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scales import Scale
from cwmglm_cli.output.figures.scene import MOST_POINTS, SceneRows, percent
from cwmglm_cli.stata.settings import one_of

_MOST_LEVELS = 24
_GRID_POINTS = 200
_MOST_STATED = 12


@dataclass(frozen=True)
class Horizontal:
    """The values at which curves are evaluated. Categories are placed at 0, 1, ..."""

    variable: Variable
    grid: Array
    labels: list[str]
    """Empty for a continuous variable."""
    scale: Scale = field(default_factory=Scale)

    @staticmethod
    def of(variable: Variable, values: Array) -> Horizontal:
        distinct, counts = np.unique(values, return_counts=True)
        if not variable.levels and len(distinct) > 2:
            scale = Scale.of(values)
            low, high = scale.forward(distinct[[0, -1]])
            grid = scale.back(np.linspace(low, high, _GRID_POINTS))
            return Horizontal(variable, grid, [], scale)
        grid = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        return Horizontal(variable, grid, [value_name(variable, value) for value in grid])

    @property
    def places(self) -> Array:
        """Where the grid lies on the axis."""
        return np.arange(len(self.grid)) if self.labels else self.grid

    def scatter(self, axes: Axes, x: Array, y: Array, classes: Array, k: int) -> None:
        """The first rows as points. Within a category, the classes stand side by side."""
        x, y, classes = x[:MOST_POINTS], _spread_ties(y[:MOST_POINTS], 0), classes[:MOST_POINTS]
        if not self.labels:
            style.scatter(axes, _spread_ties(x, 1), y, classes)
            return
        shown = np.isin(x, self.grid)
        places = self.grid.searchsorted(x[shown]) + shifts(k)[classes[shown].clip(max=k - 1)]
        style.scatter(axes, style.jittered(places, 0.3 / k, 1), y[shown], classes[shown], 0.8)

    def label(self, axes: Axes, width: int) -> None:
        """`width` is about how many letters fit along the axis."""
        axes.set_xlabel(style.wrapped_text(style.axis_label(self.variable), width, 2))
        if not self.labels:
            self.scale.apply(axes, "x", self.grid)
            return
        room = width // len(self.labels)
        upright = room < min(10, max(map(len, self.labels)) + 1)
        shape = (20, 1) if upright else (room, 2)
        names = [style.wrapped_text(label, *shape) for label in self.labels]
        axes.set_xticks(range(len(names)), names, rotation=90 * upright)
        axes.set_xlim(-0.6, len(names) - 0.4)


def value_name(variable: Variable, value: float) -> str:
    """A level's label, or a number."""
    names = {level.value: level.label or level.name for level in variable.levels}
    return names.get(value) or number_text(value)


@dataclass(frozen=True)
class Section:
    """Where curves are evaluated, and the response on the scale of those curves."""

    horizontal: Horizontal
    held: Mapping[str, float]
    by_class: Sequence[str]
    """The variables that each class holds at its own mean."""
    y: Array
    y_label: str
    per_unit: bool
    """Whether `y` was divided by trials or an exposure."""
    note: str
    """Says what is jittered, left out and held."""
    scale: Scale
    holding: str
    """Says just what is held, and which axes are not linear."""

    @staticmethod
    def of(
        scene: SceneRows,
        request: Request,
        name: str,
        inputs: Sequence[str],
        own_means: bool,
    ) -> Section:
        """`inputs` are the variables that the curves depend on.

        Those that the request does not set are at each class's `own_means`, or the overall ones.
        """
        s, others = scene.model.specification, {n: scene.variable(n) for n in inputs if n != name}
        stated = request.settings(others)
        for amount in (s.trials, s.exposure):
            if isinstance(amount, str) and stated.get(amount, 1) <= 0:
                raise InputError(f"--at needs a value above 0 for {amount}.")
        units, divisor, per = _per_unit(scene, [*stated, name])
        free = [n for n in others if n not in stated | units]
        by_class = free if own_means else []
        stated |= {n: _typical(scene, n) for n in free if not own_means}
        x, y = scene.rows[name], scene.rows[scene.y.name] / divisor
        horizontal = Horizontal.of(scene.variable(name), x)
        scale = Scale() if scene.glm.response.categorical else Scale.of(y)
        outlying = (
            0.0 if scene.glm.response.categorical else float(_is_outlier(scale.forward(y)).mean())
        )
        axis_notes = scale.note(style.short(scene.y.name)), horizontal.scale.note(style.short(name))
        notes = [
            "Points are jittered." * bool(horizontal.labels or _is_coarse(x) or _is_coarse(y)),
            f"The {_MOST_LEVELS} commonest levels are shown." * _has_left_out(horizontal, x),
            f"{percent(outlying)} of the observations lie beyond the axis." * bool(outlying),
            _holding_note(others, stated, bool(by_class)),
            *axis_notes,
        ]
        return Section(
            horizontal=horizontal,
            held=stated | units,
            by_class=by_class,
            y=y,
            y_label=style.axis_label(scene.y) + per,
            per_unit=bool(units),
            note=" ".join(filter(None, notes)),
            scale=scale,
            holding=" ".join(filter(None, [_holding_note(others, stated, False), *axis_notes])),
        )

    def rows(self, more: Mapping[str, float] | None = None) -> Rows:
        """One for each point of the grid."""
        grid, held = self.horizontal.grid, {**self.held, **(more or {})}
        columns = {name: np.full(len(grid), value) for name, value in held.items()}
        return Rows(columns | {self.horizontal.variable.name: grid}, np.arange(len(grid)))

    def canvas(self) -> tuple[Figure, Axes]:
        """A figure with one labelled panel."""
        figure = style.canvas()
        axes = figure.subplots()
        axes.set_ylabel(style.wrapped_text(self.y_label, 52, 2))
        self.horizontal.label(axes, 80)
        self.scale.apply(axes, "y", self.y)
        return figure, axes


def horizontal_variable(
    request: Request, choices: Sequence[str], preferred: Sequence[str], rows: Rows
) -> str:
    """The one asked for; or of those `preferred`, the first with many values, or else the first."""
    if request.against:
        return one_of("against", request.against, choices)
    return next((n for n in preferred if len(np.unique(rows[n][:2000])) > 12), preferred[0])


def shifts(k: int) -> Array:
    """Of each class, within a category."""
    return style.side_by_side_shifts(k, 0.42)


def limit_axis_to_data(axes: Axes, y: Array) -> None:
    """Neither a curve that runs far from the data nor a wild value may flatten the rest."""
    scale = axes.yaxis.get_transform()
    places, (low, high) = scale.transform(y), scale.transform(np.array(axes.get_ylim()))
    outlying = _is_outlier(places)
    near, linear = places[~outlying], axes.get_yscale() == "linear"
    if reach := float(np.ptp(near)) * (1 if linear and not outlying.any() else 0.1):
        ends = np.array([max(low, near.min() - reach), min(high, near.max() + reach)])
        axes.set_ylim(*scale.inverted().transform(ends))


def _is_outlier(y: Array) -> Array:
    low, high = np.quantile(y, [0.005, 0.995])
    reach = 10 * (high - low) or np.inf
    return np.asarray((y < low - reach) | (y > high + reach))


def _has_left_out(horizontal: Horizontal, x: Array) -> bool:
    return bool(horizontal.labels) and not np.isin(x, horizontal.grid).all()


def _is_coarse(values: Array) -> bool:
    """Whole numbers within a short range would hide one another."""
    return bool((values % 1 == 0).all() and np.ptp(values) <= 80)


def _spread_ties(values: Array, seed: int) -> Array:
    reach = min(0.25, 0.04 * max(np.ptp(values), 1))
    return style.jittered(values, reach, seed) if _is_coarse(values) else values


def _per_unit(scene: SceneRows, fixed: list[str]) -> tuple[dict[str, float], Array, str]:
    """Rows with different trials or exposures can be compared only as proportions or rates.

    Returns the values that make one unit, each row's number of units, and the words for them.
    """
    s, rows, logged = scene.model.specification, scene.rows, scene.glm.link.name == "log"
    units, divisor, words = {}, np.ones(len(rows)), ""
    for name in (s.trials, s.exposure if logged else None):
        if isinstance(name, str) and name not in [*fixed, *scene.glm.variables]:
            units[name], divisor, words = 1.0, divisor * rows[name], f"{words} / {name}"
    if logged and s.offset and s.offset not in [*fixed, *scene.glm.variables]:
        units[s.offset], divisor = 0.0, divisor * np.exp(rows[s.offset])
        words += f" / exp({s.offset})"
    return units, divisor, words


def _typical(scene: SceneRows, name: str) -> float:
    """The commonest level, or the mean: rounded, so that the note states the value that is used."""
    if (variable := scene.variable(name)).levels:
        return float(variable.level_values[(scene.indicators(name) @ scene.weights).argmax()])
    values = scene.rows[name]
    mean, spread = float(np.average(values, weights=scene.weights)), values.std()
    return round(mean, 2 - int(np.floor(np.log10(spread)))) if spread > 0 else mean


def _holding_note(
    variables: Mapping[str, Variable], values: Mapping[str, float], by_class: bool
) -> str:
    settings = [
        f"{style.short(name)} = {style.short(value_name(variables[name], value))}"
        for name, value in values.items()
    ]
    if (rest := len(settings) - _MOST_STATED) > 0:
        settings[_MOST_STATED:] = [f"and {rest} more (by default, the mean or commonest level)"]
    own = "Other regressors are at each class's own mean or commonest level." * by_class
    return (f"Held at {', '.join(settings)}. " * bool(settings) + own).strip()

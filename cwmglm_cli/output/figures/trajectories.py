"""Each class's course over time: its curve and band, its observed means, and its subjects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from cwmglm_cli.core.analysis.delta import from_bytes, jacobian, standard_errors
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.new_rows import regression_inputs
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.checks import normal_quantile
from cwmglm_cli.output.figures.kinds import horizontal_choices, time_of
from cwmglm_cli.output.figures.request import OVERALL_MEANS, Request
from cwmglm_cli.output.figures.scene import SUBJECT, Scene, legend_names, weighted_quantiles
from cwmglm_cli.output.figures.section import Section, value_name
from cwmglm_cli.stata.settings import one_of

_GRID_STEP, _ROWS_AVERAGED = 3, 100
_MOST_TIMES, _BINS = 25, 10
_MOST_PATHS, _MOST_PANELS = 150, 12


@dataclass(frozen=True)
class _TimeCourse:
    """The response, or for a categorical one each level's indicator, along time."""

    scene: Scene
    section: Section
    time: Array
    y: Array
    """(outcomes, rows)."""
    grid: Array
    curves: Array
    """(3, k, outcomes, grid): the means, and the ends of their band."""
    notes: list[str]

    @staticmethod
    def of(scene: Scene, request: Request) -> _TimeCourse:
        name = time_of(scene.fit) or ""
        if request.against:
            name = one_of("against", request.against, horizontal_choices(scene.fit))
        scene, inputs = scene.having(scene.y.name, name), regression_inputs(scene.model)
        section = Section.of(scene, request, name, inputs, request.means != OVERALL_MEANS)
        grid = section.horizontal.grid
        grid = grid if section.horizontal.labels else np.r_[grid[:-1:_GRID_STEP], grid[-1]]
        y = scene.indicators(scene.y.name) if scene.glm.response.categorical else section.y[None]
        curves = _curves(scene, section, grid, request.level)
        averaged = [style.short(other) for other in section.by_class]
        notes = [
            "Lines: fitted means"
            + (f", averaged over each class's {', '.join(averaged[:6])}" if averaged else "")
            + f", with {request.level:g}% confidence bands" * bool(np.isfinite(curves[1]).any())
            + ". Markers: observed means, weighted by the posteriors.",
            section.holding,
        ]
        return _TimeCourse(scene, section, scene.rows[name], y, grid, curves, notes)

    def _places(self, values: Array) -> Array:
        horizontal = self.section.horizontal
        return np.interp(values, horizontal.grid, horizontal.places)

    def draw_class(self, axes: Axes, j: int, outcome: int = 0) -> None:
        """Over the times at which the class is seen."""
        weights = self.scene.posteriors[j] * self.scene.weights
        first, last = weighted_quantiles(self.time, weights, [0.002, 0.998])
        seen = np.flatnonzero((self.grid >= first) & (self.grid <= last))
        near = slice(max(0, seen[0] - 1), seen[-1] + 2) if len(seen) else slice(None)
        places, (mean, low, high) = self._places(self.grid[near]), self.curves[:, j, outcome, near]
        colour = style.colour(j)
        axes.fill_between(places, low, high, color=colour, alpha=0.2, lw=0, zorder=2.5)
        axes.plot(places, mean, color=colour, gid=f"curve-{j + 1}", **style.CURVE)
        times, means = observed_means(self.time, self.y[outcome], weights)
        mark = style.look(j, markeredgecolor="white", markeredgewidth=0.6, markersize=6, zorder=4)
        axes.plot(self._places(times), means, linestyle="", gid=f"observed-{j + 1}", **mark)

    def draw_paths(self, axes: Axes, classes: Sequence[int], alpha: float) -> int:
        """Of some of the subjects in these classes. Returns how many were left out."""
        scene, owners = self.scene, self.scene.rows[SUBJECT]
        own = np.isin(scene.classes, classes)
        everyone = np.unique(owners[own])
        shown = np.flatnonzero(np.isin(owners, everyone[:_MOST_PATHS]))
        shown = shown[np.lexsort([self.time[shown], owners[shown]])]
        firsts = np.flatnonzero(np.diff(owners[shown], prepend=-1))
        points = np.column_stack([self._places(self.time[shown]), self.y[0, shown]])
        colours = [style.colour(j) for j in scene.classes[shown[firsts]]]
        paths = np.split(points, firsts[1:]) if len(shown) else []
        axes.add_collection(LineCollection(paths, colors=colours, lw=0.5, alpha=alpha, gid="paths"))
        return max(0, len(everyone) - _MOST_PATHS)

    def fit_axis(self, axes: Axes, tail: float) -> None:
        """Room for the curves and the observed means, and for all but the wildest of the paths."""
        marked = [line.get_ydata() for line in axes.lines]
        ends = np.concatenate([*marked, np.quantile(self.y, [tail, 1 - tail])])
        ends = self.section.scale.forward(ends[np.isfinite(ends)])
        if reach := 0.06 * float(np.ptp(ends)):
            axes.set_ylim(
                *self.section.scale.back(np.array([ends.min() - reach, ends.max() + reach]))
            )


def observed_means(time: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """At each time, or if there are many in each tenth of the rows; where the class has a row."""
    cuts = np.unique(time)
    if len(cuts) > _MOST_TIMES:
        cuts = np.quantile(time, np.arange(1, _BINS) / _BINS)
    sizes, times, sums = (np.bincount(cuts.searchsorted(time), weights * v) for v in (1, time, y))
    return times[sizes >= 1] / sizes[sizes >= 1], sums[sizes >= 1] / sizes[sizes >= 1]


def _curves(scene: Scene, section: Section, grid: Array, level: float) -> Array:
    """Each class's mean over its own rows, had all been seen at each point of the grid.

    With it come the ends of a pointwise Wald band, by the delta method.
    """
    some = scene.first(10 * _ROWS_AVERAGED if section.by_class else 1)
    values, which = np.unique(some.rows.matrix(section.by_class), axis=1, return_inverse=True)
    if values.shape[1] > _ROWS_AVERAGED:
        some = some.first(3 * _ROWS_AVERAGED)
        values, which = some.rows.matrix(section.by_class), np.arange(len(some.rows))
    weights = np.array([np.bincount(which.ravel(), z * some.weights) for z in some.posteriors])
    weights = (weights + 1e-300) / (weights + 1e-300).sum(axis=1, keepdims=True)
    count = len(grid) * values.shape[1]
    columns = {name: np.full(count, value) for name, value in section.held.items()}
    columns |= dict(zip(section.by_class, np.tile(values, len(grid)), strict=True))
    columns[section.horizontal.variable.name] = grid.repeat(values.shape[1])
    rows, span = Rows(columns, np.arange(count)), scene.model.span(scene.glm)

    def means(theta: Array) -> Array:
        own = scene.glm.means(theta[:, span], rows).reshape(
            len(theta), -1, len(grid), len(weights.T)
        )
        return np.asarray(np.vecdot(own, weights[:, None, None]))

    centre = means(scene.theta)
    reach = np.full(centre.shape, np.nan)
    if scene.fit.theta_covariance:
        covariance, wanted = (
            from_bytes(scene.fit.theta_covariance),
            np.zeros(scene.theta.shape, bool),
        )
        wanted[:, span] = True
        errors = standard_errors(jacobian(means, scene.theta, covariance, wanted), covariance)
        reach = errors * normal_quantile(np.array(1 - tail_share(level)))
        reach[scene.undetermined] = np.nan
    least = -np.inf if scene.glm.family.support == "real" else 0
    return np.array([centre, np.maximum(centre - reach, least), centre + reach])


def _has_paths(course: _TimeCourse) -> bool:
    """Lines between 0 and 1 would show nothing."""
    return len(course.y) == 1 and len(np.unique(course.y)) > 2


def _title(course: _TimeCourse) -> str:
    names = course.scene.y.name, course.section.horizontal.variable.name
    return "Trajectories of {} over {}".format(*map(style.short, names))


def trajectories(scene: Scene, request: Request) -> Figure:
    course, k = _TimeCourse.of(scene, request), scene.fit.k
    if (outcomes := min(len(course.y), _MOST_PANELS)) == 1:
        figure, axes = course.section.canvas()
        grid = [axes]
    else:
        figure, grid = style.panels(outcomes, 3, (2.9, 2.7), sharey=True)
        figure.supylabel("Probability", fontsize=9)
    for outcome, axes in enumerate(grid):
        for j in range(k):
            course.draw_class(axes, j, outcome)
        if outcomes > 1:
            level = value_name(scene.y, scene.y.level_values[outcome])
            axes.set_title(style.wrapped_text(f"{scene.y.name} = {level}", 36, 2))
            course.section.horizontal.label(axes, 36)
    notes = course.notes
    if _has_paths(course):
        left_out = course.draw_paths(grid[0], range(k), 0.13)
        notes = [*notes, f"Faint lines: {f'{_MOST_PATHS} random ' * bool(left_out)}subjects."]
    course.fit_axis(grid[0], 0.02)
    keys = style.class_keys(legend_names(scene.fit))
    return style.finish(figure, _title(course), [*notes, scene.by_subject.note()], keys)


def paths(scene: Scene, request: Request) -> Figure:
    course, names = _TimeCourse.of(scene, request), legend_names(scene.fit)[:_MOST_PANELS]
    figure, grid = style.panels(len(names), 3, (2.6, 2.7), sharex=True, sharey=True)
    left_out = 0
    for j, (axes, name) in enumerate(zip(grid, names, strict=True)):
        left_out += course.draw_paths(axes, [j], 0.3)
        course.draw_class(axes, j)
        axes.set_title(name)
        course.section.scale.apply(axes, "y", course.y)
        course.section.horizontal.label(axes, 36)
    course.fit_axis(grid[0], 0.001)
    figure.supylabel(style.wrapped_text(course.section.y_label, 52, 2), fontsize=9)
    some = f", up to {_MOST_PATHS} at random" * bool(left_out)
    notes = [*course.notes, f"Faint lines: the subjects assigned to the class{some}."]
    return style.finish(figure, f"{_title(course)}, class by class", notes)

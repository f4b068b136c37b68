"""The response against one covariate, with each class's fitted curve."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.new_rows import regression_inputs
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.kinds import horizontal_choices
from cwmglm_cli.output.figures.request import OVERALL_MEANS, Request
from cwmglm_cli.output.figures.scales import Scale
from cwmglm_cli.output.figures.scene import MOST_POINTS, Scene, legend_names, weighted_quantiles
from cwmglm_cli.output.figures.section import (
    Horizontal,
    Section,
    horizontal_variable,
    limit_axis_to_data,
    shifts,
    value_name,
)

_MOST_PANELS = 12
_ROWS_SHUFFLED = 3000


def regression(scene: Scene, request: Request) -> Figure:
    choices = horizontal_choices(scene.fit)
    name = (None if request.against else _most_influential(scene)) or horizontal_variable(
        request, choices, choices, scene.rows
    )
    scene = scene.having(scene.y.name, name)
    # At the overall means, a class may have no rows, and its curve would miss its points.
    own_means = request.means != OVERALL_MEANS and scene.fit.k > 1
    section = Section.of(scene, request, name, regression_inputs(scene.model), own_means)
    curves, notes = _curves(scene, section), [_reading_note(section.horizontal), section.note]
    if doubtful := ", ".join(str(j + 1) for j in scene.undetermined):
        notes.append(f"Some coefficients are not determined in class {doubtful}: see the tables.")
    if scene.glm.response.categorical:
        figure = _level_panels(scene, section.horizontal, curves, notes)
    else:
        figure, axes = section.canvas()
        _draw(axes, scene, section.horizontal, section.y, curves)
    title = f"{style.short(scene.y.name)} against {style.short(name)}, by class"
    keys = style.class_keys(legend_names(scene.fit))
    return style.finish(figure, title, [*notes, scene.note(MOST_POINTS)], keys)


def _most_influential(scene: Scene) -> str | None:
    """The regressor that moves the fitted means most, as the axis shows them, when it is shuffled.

    So factors, powers and interactions count with their variable, and a class by its size.
    """
    glm, some = scene.glm, scene.having(scene.y.name).first(_ROWS_SHUFFLED)
    y = some.rows[scene.y.name]
    scale = Scale() if glm.response.categorical else Scale.of(y)

    def means(rows: Rows) -> Array:
        own = glm.means(scene.coefficients, rows)
        own = own if glm.response.categorical else scale.forward(own.clip(y.min(), y.max()))
        return own.reshape(scene.fit.k, -1, len(rows))

    # Within a class, since another class's values may lie where this one has no rows.
    order, partners = np.argsort(some.classes, kind="stable"), np.empty(len(y), np.intp)
    for members in np.split(order, np.flatnonzero(np.diff(some.classes[order])) + 1):
        partners[members] = np.roll(members, 1)
    fitted, own = means(some.rows), (some.classes, slice(None), np.arange(len(y)))

    def movement(name: str) -> float:
        moved = means(some.rows.with_columns({name: some.rows[name][partners]})) - fitted
        return float(some.weights @ (moved[own] ** 2).sum(axis=1))

    return max(glm.variables, key=movement, default=None)


def _curves(scene: Scene, section: Section) -> Array:
    """(k, grid) means or (k, levels, grid) probabilities."""
    own = {name: _class_values(scene, name) for name in section.by_class}
    rows = [section.rows({name: own[name][j] for name in own}) for j in range(scene.fit.k)]
    return np.array([scene.glm.means(scene.coefficients, one)[j] for j, one in enumerate(rows)])


def _class_values(scene: Scene, name: str) -> Array:
    """Each class's mean of a variable, or its commonest level."""
    if (variable := scene.variable(name)).levels:
        shares = scene.class_means(scene.indicators(name))
        return np.asarray(variable.level_values[shares.argmax(axis=1)])
    return scene.class_means(scene.rows[name])


def _level_panels(scene: Scene, horizontal: Horizontal, curves: Array, notes: list[str]) -> Figure:
    indicators = scene.indicators(scene.y.name)
    shown = np.sort(np.argsort(-indicators @ scene.weights, kind="stable")[:_MOST_PANELS])
    if len(shown) < len(indicators):
        notes.append(f"The {len(shown)} commonest of {len(indicators)} outcomes are shown.")
    figure, grid = style.panels(len(shown), 3, (2.9, 2.7), sharey=True)
    for axes, level in zip(grid, shown, strict=True):
        _draw(axes, scene, horizontal, indicators[level], curves[:, level])
        outcome = value_name(scene.y, scene.y.level_values[level])
        axes.set_title(style.wrapped_text(f"{scene.y.name} = {outcome}", 36, 2))
        horizontal.label(axes, 36)
    figure.supylabel("Probability", fontsize=9)
    return figure


def _draw(axes: Axes, scene: Scene, horizontal: Horizontal, y: Array, curves: Array) -> None:
    x, k = scene.rows[horizontal.variable.name], scene.fit.k
    horizontal.scatter(axes, x, y, scene.classes, k)
    for j, curve in enumerate(curves):
        if horizontal.labels:
            mark = style.look(j, markeredgecolor=style.INK, markersize=7, zorder=3, linestyle="")
            axes.plot(horizontal.places + shifts(k)[j], curve, gid=f"curve-{j + 1}", **mark)
            continue
        low, high = weighted_quantiles(x, scene.posteriors[j] * scene.weights, [0.005, 0.995])
        near = slice(
            max(0, horizontal.grid.searchsorted(low) - 1), horizontal.grid.searchsorted(high) + 1
        )
        dashes = ":" if j in scene.undetermined else "-"
        line = {
            "color": style.colour(j),
            "linestyle": dashes,
            "gid": f"curve-{j + 1}",
            **style.CURVE,
        }
        axes.plot(horizontal.grid[near], curve[near], **line)
    limit_axis_to_data(axes, y)


def _reading_note(horizontal: Horizontal) -> str:
    fitted = "Lines: fitted means, over the middle 99% of each class."
    if horizontal.labels:
        fitted = "Large markers: each class's fitted mean."
    return f"{fitted} Colours: each row's most probable class."

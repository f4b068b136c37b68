"""Survival curves: the model's, over the Kaplan-Meier estimates."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cwmglm_cli.core.kaplan_meier import kaplan_meier
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import Scene, legend_names

_GRID_POINTS = 150
_ROWS_AVERAGED = 2000


def survival(scene: Scene, request: Request) -> Figure:
    y, event = scene.glm.drawn
    scene = scene.having(y, event)
    some, grid = scene.first(_ROWS_AVERAGED), np.linspace(0, scene.rows[y].max(), _GRID_POINTS)
    weights = some.shares * some.weights
    ended = [np.vecdot(weights, some.distribution.cdf(np.full(len(some.rows), t))) for t in grid]
    figure = style.canvas(height=4.2)
    axes = figure.subplots()
    names = legend_names(scene.fit) if scene.fit.k > 1 else []
    for j, curve in enumerate((1 - ended / weights.sum(axis=1)).T[: len(names)]):
        axes.plot(grid, curve, color=style.colour(j), gid=f"curve-{j + 1}", **style.CURVE)
    times, alive = kaplan_meier(scene.rows[y], scene.rows[event], scene.weights)
    [steps] = axes.step(
        np.r_[0, times], np.r_[1, alive], where="post", color=style.INK, lw=1, label="Kaplan-Meier"
    )
    mixture = 1 - np.sum(ended, axis=1) / weights.sum()
    [whole] = axes.plot(grid, mixture, "--", color=style.MUTED, label="Model", gid="mixture")
    axes.set(ylim=(0, 1.03), xlim=(0, None), ylabel="Probability of no event yet")
    axes.set_xlabel(style.wrapped_text(style.axis_label(scene.y), 80, 2))
    keys: list[Line2D] = [*style.class_keys(names), whole, steps]
    reading = "Fitted curves are averages over the rows. If the model is right, the dashed one "
    reading += "follows the steps."
    return style.finish(figure, f"Survival: {style.short(y)}", [reading, scene.note()], keys)

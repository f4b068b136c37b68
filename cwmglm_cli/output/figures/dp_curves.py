"""The data of a Dirichlet-process mixture: under its predictive bands, and by cluster."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.new_rows import model_inputs
from cwmglm_cli.core.dp.prediction import mean_draws, predict_rows
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.dp_scene import DPScene
from cwmglm_cli.output.figures.kinds import horizontal_choices
from cwmglm_cli.output.figures.request import OWN_MEANS, Request
from cwmglm_cli.output.figures.scales import histogram_edges
from cwmglm_cli.output.figures.section import (
    Horizontal,
    Section,
    horizontal_variable,
    limit_axis_to_data,
)

_DRAWS_SHOWN = 20
_BLUE, _MIDDLE, _PALE = "#00466e", "#8cc3e8", "#e0eef8"


def predictive(scene: DPScene, request: Request) -> Figure:
    section = _section(scene, request, model_inputs(scene.model))
    if request.means == OWN_MEANS:
        raise InputError("--at class does not apply to dp: its one curve averages over clusters.")
    horizontal, rows = section.horizontal, section.rows().blanked([scene.y.name])
    # One unit's interval would not describe the points, and that of a 0 or 1 says nothing.
    spread = not section.per_unit and scene.glm.response.cell_count > 2
    found = predict_rows(scene.fit, rows, ["interval"] * spread, tail_share(request.level))
    figure, axes = section.canvas()
    bands = [("interval", "prediction interval", _PALE)] * spread
    keys = [
        _band(
            axes, horizontal, found[key], label=f"{request.level:g}% {words}", color=colour, gid=key
        )
        for key, words, colour in [*bands, ("credible", "interval of the mean", _MIDDLE)]
    ]
    x = scene.rows[horizontal.variable.name]
    horizontal.scatter(axes, x, section.y, np.full(len(x), style.DARK_GREY), 1)
    if not horizontal.labels:
        draws = mean_draws(scene.mixtures, rows)
        some = draws[np.linspace(0, len(draws) - 1, _DRAWS_SHOWN).astype(int)]
        lines = axes.plot(horizontal.places, some.T, color=_BLUE, lw=0.5, alpha=0.3)
        lines[0].set_label(f"{_DRAWS_SHOWN} draws of the mean")
        keys.append(lines[0])
    look: dict[str, Any] = (
        {"marker": "D", "linestyle": "", "zorder": 3} if horizontal.labels else style.CURVE
    )
    keys += axes.plot(
        horizontal.places, found["yhat"], color=_BLUE, label="Posterior mean", gid="mean", **look
    )
    limit_axis_to_data(axes, section.y)
    notes = [section.note, scene.note(), "The chains have NOT mixed." * (not scene.fit.converged)]
    return style.finish(figure, _title(scene, section), notes, keys[::-1])


def partition(scene: DPScene, request: Request) -> Figure:
    notes = [scene.memberships_note(), scene.note()]
    if not request.against and not horizontal_choices(scene.fit):
        title = f"{style.short(scene.y.name)} by cluster"
        return style.finish(_histogram(scene), title, notes, scene.keys())
    section, keys = _section(scene, request, []), scene.keys()
    figure, axes = section.canvas()
    x = scene.rows[section.horizontal.variable.name]
    section.horizontal.scatter(axes, x, section.y, scene.colours, len(keys))
    limit_axis_to_data(axes, section.y)
    return style.finish(
        figure, f"{_title(scene, section)}, by cluster", [section.note, *notes], keys
    )


def _section(scene: DPScene, request: Request, inputs: Sequence[str]) -> Section:
    if not (choices := horizontal_choices(scene.fit)):
        raise InputError("--against needs a model with a covariate.")
    name = horizontal_variable(request, choices, scene.glm.design.variables or choices, scene.rows)
    return Section.of(scene, request, name, inputs, own_means=False)


def _title(scene: DPScene, section: Section) -> str:
    return f"{style.short(scene.y.name)} against {style.short(section.horizontal.variable.name)}"


def _band(axes: Axes, horizontal: Horizontal, ends: Array, **look: Any) -> Any:
    low, high = ends
    if horizontal.labels:
        axes.use_sticky_edges = False
        return axes.bar(horizontal.places, high - low, 0.75, low, **look)
    return axes.fill_between(horizontal.places, low, high, linewidth=0, **look)


def _histogram(scene: DPScene) -> Figure:
    figure, y = style.canvas(height=4.2), scene.rows[scene.y.name]
    axes, edges = figure.subplots(), histogram_edges(y, 50)
    members = (np.arange(style.GREY + 1)[:, None] == scene.colours) * scene.weights
    style.stacked(axes, edges, np.array([np.histogram(y, edges, weights=w)[0] for w in members]))
    axes.set(xlabel=style.wrapped_text(style.axis_label(scene.y), 80, 2), ylabel="Observations")
    return figure

"""How the classes differ, variable by variable."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.new_rows import modelled_covariates, required_inputs
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import Scene, legend_names

_MOST_LINES = 40
_BLOCKS = ("mean", "poisson", "binomial", "multinomial")

_Estimates = Mapping[tuple[int, str], Mapping[str, Any]]


class _Line(NamedTuple):
    label: str
    values: Array
    """(3, k): the estimates and the ends of their intervals."""
    probability: bool
    factor: str = ""


def profiles(scene: Scene, request: Request) -> Figure:
    model, notes = scene.model, []
    glm = model.regression
    names = [*(glm.modelled if glm else ()), *modelled_covariates(model)]
    names += [*(glm.variables if glm else ()), *required_inputs(model)]
    estimates = {
        (row["class"] - 1, row["term"]): row
        for row in scene.fit.estimate_rows(request.level)
        if row["block"] in _BLOCKS
    }
    chosen = request.chosen(list(dict.fromkeys(names)))
    lines = [line for name in chosen for line in _lines(scene, name, estimates)]
    if len(lines) > _MOST_LINES:
        notes.append(f"Of {len(lines)} points, the {_MOST_LINES} that differ most are shown.")
        gaps = [np.ptp(line.values[0]) * (1 + line.probability) for line in lines]
        lines = [lines[i] for i in sorted(np.argsort(np.negative(gaps))[:_MOST_LINES])]
    groups = [
        group for flag in (False, True) if (group := [x for x in lines if x.probability == flag])
    ]
    longest = max(map(len, groups))
    figure = style.canvas(float(np.clip(2.6 + 0.45 * longest, 7.6, 16)), 1.1 + 3.3 * len(groups))
    for axes, group in zip(figure.subplots(len(groups), squeeze=False).flat, groups, strict=True):
        _panel(axes, group, figure.get_figwidth() - 2.6)
    if any(np.isfinite(line.values[1:]).any() for line in lines):
        notes.append(f"Bars: {request.level:g}% confidence intervals.")
    if set(chosen) - set(modelled_covariates(model)):
        notes += ["* A mean of the data weighted by the posteriors, not a parameter.", scene.note()]
    return style.finish(figure, "Class profiles", notes, style.class_keys(legend_names(scene.fit)))


def _lines(scene: Scene, name: str, estimates: _Estimates) -> Iterator[_Line]:
    variable, values, k = scene.variable(name), scene.rows[name], scene.fit.k
    modelled = name in modelled_covariates(scene.model)
    star = "" if modelled else " *"

    def by_class(term: str, column: Array) -> Array:
        if not modelled:
            return np.vstack([scene.class_means(column), np.full((2, k), np.nan)])
        ends = ("estimate", "ci_low", "ci_high")
        return np.array([[estimates[j, term][end] for j in range(k)] for end in ends], float)

    s = scene.fit.specification
    if variable.levels and (not modelled or name in s.xmultinomial):
        for level, column in zip(variable.levels, scene.indicators(name), strict=True):
            label = f"{name} = {level.label or level.name}{star}"
            yield _Line(label, by_class(f"{level.name}.{name}", column), True, name)
    elif name in s.xbinomial or (not modelled and np.isin(values[values == values], (0, 1)).all()):
        yield _Line(
            (variable.label if variable.text else name) + star, by_class(name, values), True
        )
    else:
        seen = scene.having(name)
        mean = np.average(seen.rows[name], weights=seen.weights)
        spread = np.sqrt(np.average((seen.rows[name] - mean) ** 2, weights=seen.weights))
        yield _Line(name + star, (by_class(name, values) - mean) / (spread or 1), False)


def _panel(axes: Axes, lines: list[_Line], inches: float) -> None:
    """The levels of one factor are not joined to those of the next."""
    values, places = np.array([line.values for line in lines]), np.arange(len(lines))
    k = values.shape[-1]
    breaks = [i for i in places[1:] if lines[i].factor != lines[i - 1].factor]
    for j, shift in enumerate(style.side_by_side_shifts(k, 0.12)):
        estimate, low, high = values[..., j].T
        axes.vlines(places + shift, low, high, color=style.colour(j), linewidth=1.0)
        mark = style.look(j, markersize=5 if k < 9 else 3.5, linewidth=1.4, gid=f"profile-{j + 1}")
        axes.plot(*(np.insert(own, breaks, np.nan) for own in (places + shift, estimate)), **mark)
    room = int(14 * inches / len(lines))
    slanted = room < min(12, max(len(line.label) for line in lines) + 1)
    labels = [
        style.wrapped_text(line.label, *((26, 1) if slanted else (room, 3))) for line in lines
    ]
    axes.set_xticks(places, labels)
    if slanted:
        axes.set_xticklabels(labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(lines) - 0.5)
    if lines[0].probability:
        axes.set(ylim=(-0.03, 1.03), ylabel="Probability")
    else:
        axes.axhline(0, color=style.MUTED, linewidth=0.7, zorder=1)
        axes.set_ylim(min(axes.get_ylim()[0], -0.5), max(axes.get_ylim()[1], 0.5))
        axes.set_ylabel("Class mean, in standard deviations\nfrom the overall mean")

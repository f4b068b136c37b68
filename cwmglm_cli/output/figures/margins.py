"""The result of `margins`: lines along the first variable that was set, or else points."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cwmglm_cli.core.derived import Derived
from cwmglm_cli.output.derived_views import settings_text, title
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import legend_names
from cwmglm_cli.output.wording import Wording

_MOST_PANELS, _MOST_BARS = 16, 8
_MIXTURE: dict[str, Any] = {"color": style.INK, "marker": "d"}

_Rows = Sequence[Mapping[str, Any]]


def margins(result: Derived, request: Request) -> Figure:
    fit, y = result.fit, result.codebook.variables[str(result.fit.specification.y)]
    wording, effects = Wording(result.codebook, y.name), result.parameters[0].block == "dydx"
    along = next((name for name in result.at[0] if len({at[name] for at in result.at}) > 1), None)
    panels: dict[str, list[Mapping[str, Any]]] = {}
    for row, at in zip(result.estimate_rows(request.level), result.at, strict=True):
        if row["block"] != "part" and (row["class"] or fit.k > 1):
            worded = wording(row["block"], row["term"])
            name = worded.inline if effects or worded.group else worded.outcome
            held = settings_text(result, {n: value for n, value in at.items() if n != along})
            place = settings_text(result, {along: at[along]}).partition(" = ")[2] if along else ""
            panels.setdefault(", ".join(filter(None, (name, held))), []).append(
                row | {"place": place}
            )
    shown = list(panels)[:_MOST_PANELS]
    size = (2.9, 2.6) if along else (2.3, 1.0 + 0.2 * fit.k)
    size = size if len(shown) > 1 else (6.0, 3.7 if along else size[1] + 0.6)
    figure, grid = style.panels(len(shown), 3, size, sharey=bool(along) and not effects)
    measure = "Probability" if y.levels and len(panels) > 1 and not effects else style.axis_label(y)
    measure = f"Effect on {style.axis_label(y)}" if effects else measure
    for axes, name in zip(grid, shown, strict=True):
        axes.set_title(style.wrapped_text(name, 36, 2))
        if along:
            variable = result.codebook.variables[along]
            _lines(axes, panels[name], f"at_{along}", bool(variable.levels))
            axes.set_xlabel(style.wrapped_text(style.axis_label(variable), 36, 2))
        else:
            _points(axes, panels[name])
        if effects:
            (axes.axhline if along else axes.axvline)(
                0, color=style.MUTED, lw=0.7, ls="--", zorder=1
            )
    (grid[0].set_ylabel if along else grid[-1].set_xlabel)(style.wrapped_text(measure, 36, 2))
    keys = style.class_keys(legend_names(fit)) * (fit.k > 1)
    keys += [Line2D([], [], **_MIXTURE, linestyle="none", label="Mixture")] * (fit.k > 1)
    notes = [
        f"With {request.level:g}% confidence intervals." * any(p.se for p in result.parameters),
        "Each panel has its own scale." * (len(shown) > 1 and (effects or not along)),
        f"The first {len(shown)} of {len(panels)} panels are shown." * (len(panels) > len(shown)),
    ]
    return style.finish(figure, title(result), notes, keys)


def _numbers(rows: _Rows) -> Any:
    return np.array(
        [[row[key] for row in rows] for key in ("estimate", "ci_low", "ci_high")], float
    )


def _look(class_: int | None) -> dict[str, Any]:
    return (style.look(class_ - 1) if class_ else _MIXTURE) | {"gid": f"margins-{class_ or 'all'}"}


def _lines(axes: Axes, rows: _Rows, key: str, categorical: bool) -> None:
    classes = list(dict.fromkeys(row["class"] for row in rows))
    for class_, shift in zip(classes, style.side_by_side_shifts(len(classes), 0.25), strict=True):
        own = [row for row in rows if row["class"] == class_]
        own = own if categorical else sorted(own, key=lambda row: row[key])
        x = np.arange(len(own)) + shift if categorical else [row[key] for row in own]
        (estimate, low, high), look = _numbers(own), _look(class_)
        if categorical or len(own) <= 2:
            axes.vlines(x, low, high, color=look["color"], linewidth=1.3)
        else:
            axes.fill_between(x, low, high, color=look["color"], alpha=0.16, linewidth=0)
        size, dashes = 5 * (len(own) <= 2 * _MOST_BARS), "-" if class_ else "--"
        axes.plot(x, estimate, markersize=size, linestyle="" if categorical else dashes, **look)
    if categorical:
        names = [style.wrapped_text(row["place"], 14, 2) for row in own]
        axes.set_xticks(range(len(own)), names, rotation=90 * (len(own) > _MOST_BARS))


def _points(axes: Axes, rows: _Rows) -> None:
    for place, (row, (estimate, low, high)) in enumerate(zip(rows, _numbers(rows).T, strict=True)):
        look = _look(row["class"])
        axes.hlines(place, low, high, color=look["color"], linewidth=1.6)
        axes.plot(estimate, place, markersize=5, **look)
    axes.set_yticks(range(len(rows)), [str(row["class"] or "All") for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.locator_params("x", nbins=4)

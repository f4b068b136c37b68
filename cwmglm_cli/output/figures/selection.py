"""The criterion of each candidate in a selection or a comparison."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cwmglm_cli.core.analysis.ranking import can_win
from cwmglm_cli.core.results import Candidate, Ranking
from cwmglm_cli.core.specification import COVARIANCE_MODELS
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.fit_header import CRITERION_NAMES
from cwmglm_cli.output.ranking_views import model_name

_SHAPES = list(dict.fromkeys(name[1:] for name in COVARIANCE_MODELS))
_NEAR_THE_BEST = 10
_RING: dict[str, Any] = {"marker": "o", "ms": 13, "mfc": "none", "color": style.INK, "ls": "none"}


def selection(ranking: Ranking, request: Request) -> Figure:
    name = CRITERION_NAMES[ranking.criterion]
    if ranking.best.name is not None:
        return _comparison(ranking, name)
    best, lines = ranking.best, _lines(ranking)
    values = np.sort([y for _, _, line in lines for y in line.values() if np.isfinite(y)])
    reach = values[min(_NEAR_THE_BEST, len(values) // 2)] - values[0]
    # Poor models are often so poor that the contest among the good ones cannot be seen.
    zoomed = bool(0 < 6 * reach < np.ptp(values))
    figure, grid = style.panels(1 + zoomed, 2, (3.8, 3.6))
    keys = _draw(grid[0], ranking, lines)
    grid[0].set_ylabel(name)
    if zoomed:
        _draw(grid[1], ranking, lines)
        grid[0].set_title("All models")
        grid[1].set(title="Near the best", ylim=(values[0] - 0.12 * reach, values[0] + 1.3 * reach))
    winner = model_name(best)
    left_out = sum(np.isnan(_value(ranking, model)) for model in ranking.models)
    notes = [
        f"Smaller is better. The ring marks the best: {winner}.",
        f"{left_out} of {len(ranking.models)} models cannot win, and leave gaps." * bool(left_out),
    ]
    return style.finish(
        figure, f"{name} by number of classes", notes, keys if len(keys) > 1 else []
    )


_Line = tuple[str, dict[str, Any], dict[int, float]]


def _value(ranking: Ranking, model: Candidate) -> float:
    value = model.criteria.get(ranking.criterion)
    return np.nan if value is None or not can_win(model) else value


def _lines(ranking: Ranking) -> list[_Line]:
    """Each covariance model and family, unless it equals another at every k."""
    groups: dict[tuple[str | None, str | None], list[Candidate]] = {}
    for model in ranking.models:
        groups.setdefault((model.family, model.vcov), []).append(model)
    families = list(dict.fromkeys(family for family, _ in groups))
    lines = []
    for (family, vcov), models in groups.items():
        if all(model.same_as and (family, model.same_as) in groups for model in models):
            continue
        shape = _SHAPES.index(vcov[1:]) if vcov else 0
        look = style.look(shape) | {"linestyle": "--" if vcov and vcov[0] == "E" else "-"}
        if len(families) > 1:
            look["color"] = style.colour(families.index(family))
        label = " ".join(filter(None, [vcov, family if len(families) > 1 else None]))
        # Of several orders at one k, the best is shown.
        values = {
            k: float(np.fmin.reduce([_value(ranking, m) for m in models if m.k == k]))
            for k in sorted({model.k for model in models})
        }
        lines.append((label, look, values))
    return lines


def _draw(axes: Axes, ranking: Ranking, lines: Sequence[_Line]) -> list[Line2D]:
    keys = [
        axes.plot(list(values), list(values.values()), label=label, ms=4, lw=1.1, **look)[0]
        for label, look, values in lines
    ]
    axes.plot(ranking.best.k, _value(ranking, ranking.best), gid="best", **_RING)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("Number of classes, k")
    axes.grid(axis="y")
    return keys


def _comparison(ranking: Ranking, name: str) -> Figure:
    models = ranking.models
    figure = style.canvas(height=1.6 + 0.35 * len(models))
    axes = figure.subplots()
    axes.plot([_value(ranking, m) for m in models], range(len(models)), "o", color=style.INK)
    axes.plot(_value(ranking, ranking.best), models.index(ranking.best), gid="best", **_RING)
    axes.set_yticks(range(len(models)), [style.wrapped_text(m.name or "", 36, 2) for m in models])
    axes.set(xlabel=name, ylim=(len(models) - 0.5, -0.5))
    axes.grid(axis="y")
    return style.finish(figure, f"{name} by model", ["Smaller is better. The ring marks the best."])

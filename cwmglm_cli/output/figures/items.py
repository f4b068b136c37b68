"""Latent classes as stacked bars: each class's probabilities of each item's answers."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.results import Fit
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.kinds import items_of
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import legend_names

_MOST_ITEMS, _MOST_CLASSES, _MOST_KEYS = 40, 12, 12
_LETTERS_AN_INCH = 15


def items(fit: Fit, request: Request) -> Figure:
    """Items that have the same answers share a legend. Otherwise the bars carry the names."""
    shares = {name: _shares(fit, name) for name in request.chosen(items_of(fit))}
    notes = []
    if len(shares) > _MOST_ITEMS:
        notes.append(f"Of {len(shares)} items, the {_MOST_ITEMS} that differ most are shown.")
        ranked = sorted(shares, key=lambda name: -np.ptp(shares[name], axis=0).sum())
        shares = {name: own for name, own in shares.items() if name in ranked[:_MOST_ITEMS]}
    variables = [fit.codebook.variables[name] for name in shares]
    answers = [[level.label or level.name for level in v.levels] for v in variables]
    common = max(answers, key=len)
    shared = len(common) <= _MOST_KEYS and all(set(own) <= set(common) for own in answers)
    names = legend_names(fit)[:_MOST_CLASSES]
    width = max(2.2, 5.4 / len(names)) if shared else 2.9
    figure, grid = style.panels(len(names), 4, (width, 0.9 + 0.3 * len(shares)), sharey=True)
    for j, (axes, name) in enumerate(zip(grid, names, strict=True)):
        for place, (own, levels) in enumerate(zip(shares.values(), answers, strict=True)):
            colours = (
                _colours(len(common))[[*map(common.index, levels)]]
                if shared
                else _colours(len(levels))
            )
            _bar(axes, place, own[j], colours, [] if shared else levels, width)
        axes.set(title=name, xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel="Probability")
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    labels = [v.name if v.text else style.axis_label(v) for v in variables]
    grid[0].set_yticks(range(len(labels)), [style.wrapped_text(text, 30, 2) for text in labels])
    keys = [
        Patch(color=colour, label=style.wrapped_text(text, 24))
        for colour, text in zip(_colours(len(common)), common, strict=True)
    ]
    notes += ["Each item's answers run from light to dark, in their order."] * (not shared)
    notes += [f"The first {len(names)} classes are shown."] * (len(names) < fit.k)
    return style.finish(figure, "Answers by class", notes, keys * shared)


def _shares(fit: Fit, name: str) -> Array:
    """(k, levels)."""
    terms = {f"{level.name}.{name}" for level in fit.codebook.variables[name].levels}
    block, terms = (
        ("binomial", {name}) if name in fit.specification.xbinomial else ("multinomial", terms)
    )
    found = [p.estimate for p in fit.parameters if p.block == block and p.term in terms]
    shares = np.reshape(found, (fit.k, -1))
    return np.hstack([1 - shares, shares]) if block == "binomial" else shares


def _colours(count: int) -> Array:
    return np.asarray(colormaps["YlGnBu"](np.linspace(0.14, 0.9, count)))


def _bar(
    axes: Axes, place: int, shares: Array, colours: Array, names: list[str], inches: float
) -> None:
    lefts = shares.cumsum() - shares
    axes.barh(place, shares, 0.8, lefts, color=colours, edgecolor="white", linewidth=0.6)
    for left, share, colour, name in zip(lefts, shares, colours, names, strict=False):
        if (room := int(share * inches * _LETTERS_AN_INCH) - 2) >= min(len(name), 5):
            ink = "white" if colour[:3].mean() < 0.5 else style.INK
            text = style.wrapped_text(name, room)
            axes.text(left + share / 2, place, text, ha="center", va="center", color=ink, size=7)

"""The distribution of the response: what was observed, and what the model expects."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.checks import expected_counts
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scales import histogram_edges
from cwmglm_cli.output.figures.scene import Scene, legend_names, percent, weighted_quantiles
from cwmglm_cli.output.figures.section import Horizontal, value_name


class _Bins(NamedTuple):
    edges: Array
    observed: Array
    expected: Array
    """(k, bins)."""
    note: str = ""


def distribution(scene: Scene, request: Request) -> Figure:
    scene = scene.having(scene.y.name)
    bins = _levels(scene) if scene.glm.response.categorical else _bins(scene)
    figure = style.canvas(height=4.2)
    axes = figure.subplots()
    style.stacked(axes, bins.edges, bins.expected, 0.8)
    axes.stairs(bins.observed, bins.edges, color=style.INK, linewidth=1.2, gid="observed")
    axes.set(ylim=(0, max(axes.get_ylim()[1], 1.05 * bins.observed.max())), ylabel="Observations")
    _label(axes, scene)
    keys = [
        *style.class_keys(legend_names(scene.fit)),
        Line2D([], [], color=style.INK, label="Data"),
    ]
    reading = "Colours: the observations that each class expects, given the rows' covariates."
    title = f"Distribution of {style.short(scene.y.name)}"
    return style.finish(figure, title, [reading, bins.note, scene.note()], keys)


def rootogram(scene: Scene, request: Request) -> Figure:
    scene = scene.having(scene.y.name)
    edges, observed, expected, note = _bins(scene)
    centres, tops = (edges[1:] + edges[:-1]) / 2, np.sqrt(expected.sum(axis=0))
    figure = style.canvas(height=4.2)
    axes = figure.subplots()
    axes.use_sticky_edges = False
    roots = np.sqrt(observed)
    axes.bar(centres, roots, 0.88 * np.diff(edges), tops - roots, color=style.FAINT)
    axes.axhline(0, color=style.INK, linewidth=0.8)
    names = legend_names(scene.fit) if scene.fit.k > 1 else []
    for j in range(len(names)):
        axes.plot(centres, np.sqrt(expected[j]), **style.look(j), linewidth=1, markersize=2.5)
    (total,) = axes.plot(centres, tops, "o-", color=style.INK, markersize=3, label="Expected")
    axes.set_ylabel("Square root of the number of observations")
    _label(axes, scene)
    reading = (
        "Observed counts hang from the expected ones. A bar that ends below 0 marks a value that "
        "is commoner than the model expects; one that ends above 0, a rarer one."
    )
    keys = [Patch(color=style.FAINT, label="Observed"), total, *style.class_keys(names)]
    title = f"Rootogram of {style.short(scene.y.name)}"
    return style.finish(figure, title, [reading, note, scene.note()], keys)


def _bins(scene: Scene) -> _Bins:
    """A few far values are left out, or the rest would fall into one bin."""
    y, weights = scene.glm.response.seen(scene.rows), scene.weights
    low, high = weighted_quantiles(y, weights, [0.01, 0.99])
    reach = max(high - low, 0 if scene.glm.continuous else 20) / 2 or np.inf
    near = (y >= low - reach) & (y <= high + reach)
    # Zero is where a model of counts most often fails, so it is shown if it is at all close.
    zero = [0.0] if not scene.glm.continuous and low < reach else []
    edges = histogram_edges(np.r_[zero, y[near]], 60, whole=not scene.glm.continuous)
    # As in the histogram, a mass on an edge belongs to the bin on its right.
    uppers = np.r_[np.nextafter(edges[:-1], -np.inf), edges[-1]]
    expected = expected_counts(scene, uppers if scene.glm.continuous else edges - 0.5)
    far = weights[~near].sum() / weights.sum()
    note = f"{percent(far)} of the observations lie beyond the axis." if far else ""
    return _Bins(edges, np.histogram(y, edges, weights=weights)[0], expected, note)


def _levels(scene: Scene) -> _Bins:
    probabilities = scene.glm.means(scene.coefficients, scene.rows)
    expected = np.vecdot(probabilities, (scene.shares * scene.weights)[:, None])
    observed = scene.indicators(scene.y.name) @ scene.weights
    return _Bins(np.arange(len(observed) + 1) - 0.5, observed, expected)


def _label(axes: Axes, scene: Scene) -> None:
    y = scene.y
    Horizontal(y, y.level_values, [value_name(y, v) for v in y.level_values]).label(axes, 80)
    if not y.levels and not scene.glm.continuous:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))

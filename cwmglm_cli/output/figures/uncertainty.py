"""How surely rows are assigned to their classes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.e_step import modal_indicators
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import Scene, legend_names

_MOST_WITH_NUMBERS = 10


def uncertainty(scene: Scene, request: Request) -> Figure:
    scene, unit = scene.by_subject, scene.fit.specification.unit
    figure, (left, right) = style.panels(2, 2, (3.6 + 0.06 * min(scene.fit.k, 20), 3.2))
    members = modal_indicators(scene.posteriors) * scene.weights
    _largest_posteriors(left, scene.posteriors.max(axis=0), members)
    _confusion(right, members @ scene.posteriors.T / members.sum(axis=1, keepdims=True))
    left.set(xlabel=f"Posterior probability of the {unit}'s class", ylabel=f"{unit.title()}s")
    right.set_ylabel(f"{unit.title()}s assigned to class")
    notes = [
        f"Left: a {unit} near 1 clearly belongs to its class. Right: a dark cell off the diagonal",
        "marks two classes that are hard to tell apart.",
        scene.note(),
    ]
    keys = style.class_keys(legend_names(scene.fit))
    return style.finish(figure, "Certainty of the classification", notes, keys)


def _largest_posteriors(axes: Axes, largest: Array, members: Array) -> None:
    edges = np.arange(min(np.floor(40 * largest.min()), 20), 41) / 40
    counts = np.array([np.histogram(largest.clip(max=1), edges, weights=w)[0] for w in members])
    style.stacked(axes, edges, counts)


def _confusion(axes: Axes, means: Array) -> None:
    k = len(means)
    axes.imshow(means, cmap="Greys", vmin=0, vmax=1.15, interpolation="none")
    ticks = np.arange(0, k, -(-k // 20))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [str(tick + 1) for tick in ticks], fontsize=8 if k < 13 else 6.5)
    axes.set(xlabel="Mean posterior probability of class")
    axes.spines[:].set_visible(True)
    for (down, across), mean in np.ndenumerate(
        means if k <= _MOST_WITH_NUMBERS else np.empty((0, 0))
    ):
        ink = "white" if mean > 0.6 else style.INK
        text = "" if np.isnan(mean) else f"{mean:.2f}"
        axes.text(across, down, text, ha="center", va="center", color=ink, size=9 if k < 7 else 7)

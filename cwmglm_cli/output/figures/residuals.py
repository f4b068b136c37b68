"""Figures that check the regression row by row: residuals, and calibration."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.checks import (
    normal_quantile,
    outcome_probabilities,
    quantile_residuals,
)
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import MOST_POINTS, Scene, legend_names, weighted_quantiles
from cwmglm_cli.output.figures.section import value_name

_MOST_OUTCOMES = 12


def residuals(scene: Scene, request: Request) -> Figure:
    scene = scene.having(scene.y.name).first(MOST_POINTS)
    classes, fitted, values = quantile_residuals(scene)
    figure, (left, right) = style.panels(2, 2, (3.6, 3.2), sharey=True)
    style.scatter(left, fitted, values, classes, 0.8)
    left.axhline(0, color=style.INK, linewidth=0.8)
    left.set_xlabel(style.wrapped_text(f"Fitted mean of {scene.y.name}", 44, 2))
    left.set_ylabel("Quantile residual")
    expected = np.empty(len(values))
    for j in np.unique(classes):
        own = np.flatnonzero(classes == j)
        order = own[values[own].argsort()]
        weights = scene.weights[order]
        expected[order] = normal_quantile((weights.cumsum() - weights / 2) / weights.sum())
    style.scatter(right, expected, values, classes, 0.8)
    right.axline((0, 0), slope=1, color=style.INK, linewidth=0.8)
    right.set_xlabel("Normal quantile, within the class")
    response = scene.glm.response
    masses = response.censored or response.hurdle or response.has_point_mass
    notes = [
        "If the model is right, the left shows no pattern and the right follows the line.",
        "Each row's class is drawn from its posterior.",
        "" if scene.glm.continuous else "Residuals of whole numbers are randomised.",
        "Those of censored rows, or of a mass at one value, are drawn at random." * masses,
        scene.note(),
    ]
    title = f"Residuals of {style.short(scene.y.name)}"
    return style.finish(figure, title, notes, style.class_keys(legend_names(scene.fit)))


def calibration(scene: Scene, request: Request) -> Figure:
    scene = scene.having(scene.y.name)
    expected, observed = outcome_probabilities(scene)
    weights = scene.weights * scene.rows.amounts(scene.glm.response.trials)
    shown = np.sort(np.argsort(-observed @ weights, kind="stable")[:_MOST_OUTCOMES])
    size = (2.6, 2.5) if len(shown) > 1 else (4.0, 3.5)
    figure, grid = style.panels(len(shown), 3, size, sharex=True, sharey=True)
    for axes, level in zip(grid, shown, strict=True):
        _calibrate(axes, expected[level], observed[level], weights)
        if len(observed) > 1:
            outcome = value_name(scene.y, scene.y.level_values[level])
            axes.set_title(style.wrapped_text(outcome, 32, 2))
    figure.supylabel("Observed proportion", fontsize=9)
    notes = [
        "Rows are grouped by the probability that their covariates predict.",
        "If the model is right, the groups lie near the line.",
        f"The {len(shown)} commonest outcomes are shown." * (len(shown) < len(observed)),
        scene.note(),
    ]
    return style.finish(figure, f"Calibration of {style.short(scene.y.name)}", notes)


def _calibrate(axes: Axes, expected: Array, observed: Array, weights: Array) -> None:
    count = int(np.clip(len(expected) // 30, 3, 10))
    cuts = weighted_quantiles(expected, weights, list(np.arange(1, count) / count))
    groups = np.unique(cuts.searchsorted(expected), return_inverse=True)[1]
    x, y = (
        np.bincount(groups, weights * v) / np.bincount(groups, weights)
        for v in (expected, observed)
    )
    axes.add_line(Line2D([0, 1], [0, 1], color=style.FAINT, linewidth=1.2))
    axes.plot(x, y, "o", color=style.INK, markersize=5, gid="groups")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="Predicted probability")

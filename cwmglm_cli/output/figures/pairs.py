"""The normal covariates two at a time, with each class's ellipse and marginal density."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cwmglm_cli.core.arrays import LOG_2PI, Array, diagonal
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.results import Fit
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.kinds import kept
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scales import histogram_edges
from cwmglm_cli.output.figures.scene import Scene, legend_names

_USUAL_VARIABLES = 5
_MOST_VARIABLES = 10
_MOST_POINTS = 4_000


def pairs(scene: Scene, request: Request) -> Figure:
    fit, notes = scene.fit, []
    names = request.chosen(kept(fit, fit.specification.xnormal))
    if request.variables and len(names) > _MOST_VARIABLES:
        raise InputError(f"A pairs plot takes at most {_MOST_VARIABLES} --variables.")
    if not request.variables and len(names) > _USUAL_VARIABLES:
        which = "that separate the classes most" if fit.k > 1 else "that come first"
        notes.append(f"Of {len(names)} variables, the {_USUAL_VARIABLES} {which} are shown.")
        names = _most_separating(fit, names)
    size, (means, covariances) = len(names), normal_moments(fit, names)
    side = 4.8 if size == 1 else max(5.6, 1.5 * size + 0.8)
    figure = style.canvas(max(7.6, side + 1.4), side)
    layout, grid = figure.add_gridspec(size, size), {}
    for across, down in combinations_with_replacement(range(size), 2):
        grid[down, across] = figure.add_subplot(layout[down, across])
    limits = [_limits(scene.rows[name], means[:, index]) for index, name in enumerate(names)]
    for (down, across), axes in grid.items():
        both = [across, down]
        if down == across:
            _marginal(axes, scene, names[down], means[:, down], covariances[:, down, down])
        else:
            _points(axes, scene, names[across], names[down])
            _ellipses(axes, means[:, both], covariances[:, both][:, :, both], request.level)
            axes.set_ylim(limits[down])
        axes.set_xlim(limits[across])
        _label(axes, scene, names, down, across)
    reading = "Histograms: the data, with each class's density times its share."
    reading += " Dashed: their sum." * (fit.k > 1)
    if size > 1:
        reading = f"Ellipses hold {request.level:g}% of each class. {reading}"
    notes = [reading, *notes, scene.note(_MOST_POINTS if size > 1 else None)]
    return style.finish(figure, "Normal covariates", notes, style.class_keys(legend_names(fit)))


def normal_moments(fit: Fit, names: Sequence[str]) -> tuple[Array, Array]:
    """(k, d) means and (k, d, d) covariances, as the tables report them."""
    found = {((p.class_ or 1) - 1, p.block, p.term): p.estimate for p in fit.parameters}

    def covariance(j: int, first: str, second: str) -> float:
        return found.get(
            (j, "cov", f"{first},{second}"), found.get((j, "cov", f"{second},{first}"), 0)
        )

    classes = range(fit.k)
    means = np.array([[found[j, "mean", name] for name in names] for j in classes])
    return means, np.array([[[covariance(j, a, b) for b in names] for a in names] for j in classes])


def _most_separating(fit: Fit, names: list[str]) -> list[str]:
    """By the variance between the classes over that within them."""
    (means, covariances), prior = normal_moments(fit, names), np.array(fit.prior)
    ratios = prior @ (means - prior @ means) ** 2 / (prior @ diagonal(covariances))
    order = np.argsort(-ratios.round(12), kind="stable")
    return [names[index] for index in sorted(order[:_USUAL_VARIABLES])]


def _limits(values: Array, means: Array) -> tuple[float, float]:
    both = np.r_[values, means]
    low, high = np.nanmin(both), np.nanmax(both)
    margin = 0.07 * (high - low) or 1.0
    return low - margin, high + margin


def _points(axes: Axes, scene: Scene, across: str, down: str) -> None:
    x, y = (scene.rows[name][:_MOST_POINTS] for name in (across, down))
    style.scatter(axes, x, y, scene.classes[:_MOST_POINTS], 0.7)


def _ellipses(axes: Axes, means: Array, covariances: Array, level: float) -> None:
    """The contours that hold a share p of each bivariate normal.

    Their Mahalanobis radius has r² = -2 log(1 - p), the quantile of a chi-square with 2 df. The
    curve is mean + r sd (cos t, cos(t + lag)), where cos(lag) is the correlation.
    """
    radius = np.sqrt(-2 * np.log(2 * tail_share(level)))
    angles = np.linspace(0, 2 * np.pi, 81)
    for j, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        spreads = np.sqrt(covariance.diagonal())
        lag = np.arccos(np.clip(covariance[0, 1] / spreads.prod(), -1, 1))
        x, y = mean[:, None] + radius * spreads[:, None] * np.cos([angles, angles + lag])
        axes.plot(x, y, color=style.colour(j), linewidth=1.3, zorder=3, gid=f"ellipse-{j + 1}")


def _marginal(axes: Axes, scene: Scene, name: str, means: Array, variances: Array) -> None:
    scene = scene.having(name)
    values, spreads = scene.rows[name], np.sqrt(variances)
    edges = histogram_edges(values, 40)
    heights = np.histogram(values, edges, weights=scene.weights, density=True)[0]
    axes.stairs(heights, edges, fill=True, color=style.FAINT)
    # Points around each mean catch the peak of a class, however narrow it is.
    around = (means[:, None] + spreads[:, None] * np.linspace(-4, 4, 33)).ravel()
    grid = np.sort(np.r_[np.linspace(*_limits(values, means), 120), around])
    logs = -(((grid - means[:, None]) / spreads[:, None]) ** 2 + LOG_2PI) / 2
    densities = np.exp(logs) * (scene.fit.prior / spreads)[:, None]
    for j, density in enumerate(densities):
        axes.plot(grid, density, color=style.colour(j), linewidth=1.4, gid=f"density-{j + 1}")
    if len(means) > 1:
        axes.plot(grid, densities.sum(axis=0), color=style.INK, linewidth=0.8, linestyle="--")
    axes.set_ylim(0, min(axes.get_ylim()[1], 2.5 * heights.max()))


def _label(axes: Axes, scene: Scene, names: Sequence[str], down: int, across: int) -> None:
    size = len(names)
    width = {1: 80, 2: 34, 3: 24}.get(size, 20)

    def name(index: int) -> str:
        variable = scene.variable(names[index])
        return style.wrapped_text(
            style.axis_label(variable) if size < 3 else variable.name, width, 2
        )

    if size > 1:
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(3 if size > 2 else 5))
    if down == size - 1:
        axes.set_xlabel(name(across))
    else:
        axes.xaxis.set_major_formatter("")
    if size == 1:
        axes.set_ylabel("Density")
    elif down == across:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    elif across == 0:
        axes.set_ylabel(name(down))
    else:
        axes.yaxis.set_major_formatter("")

"""Figures that need no data: the coefficients by class, and the log-likelihood by iteration."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cwmglm_cli.core.codebook import Regressor
from cwmglm_cli.core.long_table import Estimate
from cwmglm_cli.core.parts.design import regressor_name
from cwmglm_cli.core.results import Fit
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import legend_names

_MOST_PANELS = 24

_Entry = tuple[Estimate, Mapping[str, Any]]


def coefficients(fit: Fit, request: Request) -> Figure:
    """A panel for each term, because terms have different units."""
    wanted, notes = _wanted_terms(fit, request), []
    terms: dict[tuple[str, str], list[_Entry]] = {}
    rows = fit.estimate_rows(request.level, request.eform)
    for parameter, row in zip(fit.parameters, rows, strict=True):
        if (parameter.block, parameter.term) in wanted:
            terms.setdefault((parameter.block, parameter.term), []).append((parameter, row))
    shown = [key for key in wanted if key in terms]
    if len(shown) > _MOST_PANELS:
        notes.append(f"Of {len(shown)} terms, the {_MOST_PANELS} with the largest |z| are shown.")
        strength = {key: max(abs(row["z"] or 0) for _, row in terms[key]) for key in shown}
        strongest = sorted(shown, key=lambda key: -strength[key])[:_MOST_PANELS]
        shown = [key for key in shown if key in strongest]
    figure, grid = style.panels(len(shown), 4 if len(shown) > 6 else 3, (2.1, 0.9 + 0.16 * fit.k))
    for axes, key in zip(grid, shown, strict=True):
        _panel(axes, terms[key], fit.k, float(request.eform))
    title = "Exponentiated coefficients" if request.eform else "Coefficients"
    notes = [_interval_note(fit, request.level), "Each panel has its own scale.", *notes]
    return style.finish(figure, f"{title} by class", notes, style.class_keys(legend_names(fit)))


def _wanted_terms(fit: Fit, request: Request) -> list[tuple[str, str]]:
    """Blocks and terms, in the order of the tables; with `variables`, only those that hold one."""
    book, s = fit.codebook, fit.specification
    used = [name for column in book.columns for name, _ in column.atoms]
    chosen = set(request.chosen(list(dict.fromkeys(used))))

    def names(columns: Sequence[Regressor]) -> list[str]:
        return [
            regressor_name(column, book.variables)[0]
            for column in columns
            if not request.variables or chosen & {name for name, _ in column.atoms}
        ]

    prefixes = [""]
    if s.y and s.family == "multinomial":
        prefixes = [f"{level.name}:" for level in book.variables[s.y].levels[1:]]
    glm = [("glm", prefix + name) for prefix in prefixes for name in names(book.regressors)]
    glm += [("inflate", name) for name in names(book.inflate)]
    return glm + [("concomitant", name) for name in names(book.concomitants)]


def _panel(axes: Axes, entries: list[_Entry], k: int, null: float) -> None:
    first = entries[0][0]
    for parameter, row in entries:
        j = (parameter.class_ or 1) - 1
        if parameter.flagged or row["estimate"] is None:
            _remark(axes, j, "not determined")
            continue
        ends = np.array([row["ci_low"], row["ci_high"]], float)
        axes.plot(ends, [j, j], color=style.colour(j), linewidth=1.6, gid=f"interval-{j + 1}")
        axes.plot(row["estimate"], j, **style.look(j), markersize=5)
    if first.block == "concomitant":
        _remark(axes, 0, "base class")
    if not first.term.endswith("_cons"):
        axes.axvline(null, color=style.MUTED, linewidth=0.7, linestyle="--", zorder=1)
    title = {"concomitant": "Membership: ", "inflate": "Zeros: "}.get(first.block, "") + first.term
    if first.label:
        title = f"{style.wrapped_text(title, 26)}\n{style.wrapped_text(first.label, 28)}"
    axes.set_title(title if first.label else style.wrapped_text(title, 26, 2))
    axes.set_yticks(range(k), [str(j + 1) for j in range(k)])
    axes.set_ylim(k - 0.4, -0.6)
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator(3))


def _remark(axes: Axes, j: int, text: str) -> None:
    place, paper = axes.get_yaxis_transform(), {"color": "white", "pad": 1}
    axes.text(0.04, j, text, transform=place, va="center", size=7, color=style.MUTED, bbox=paper)


def _interval_note(fit: Fit, level: float) -> str:
    if not any(parameter.se for parameter in fit.parameters):
        return "The model has no standard errors, so there are no intervals."
    source = "bootstrap" if fit.bootstrap else fit.specification.vce
    errors = {"oim": "observed-information", "cluster": "cluster-robust"}.get(source, source)
    return f"Bars: {level:g}% confidence intervals from {errors} standard errors."


def trace(fit: Fit, request: Request) -> Figure:
    figure = style.canvas(height=3.6)
    axes = figure.subplots()
    marker = "o" if len(fit.trace) < 60 else ""
    axes.plot(range(1, len(fit.trace) + 1), fit.trace, marker=marker, ms=3, color=style.INK)
    name = "Classification log-likelihood" if fit.specification.hard else "Log-likelihood"
    axes.set(xlabel="Iteration", ylabel=name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    outcome = "It converged." if fit.converged else "It did not converge."
    return style.finish(figure, f"{name} by iteration", [f"The run that won the search. {outcome}"])

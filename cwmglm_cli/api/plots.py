"""Figures and the report. matplotlib loads only when one is drawn."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from cwmglm_cli.api.display import with_class_names
from cwmglm_cli.api.execution import execution, source_of, sources_of, weight_column
from cwmglm_cli.api.keywords import documented
from cwmglm_cli.api.prediction import prediction_inputs
from cwmglm_cli.core.analysis.model_on_sample import on_own_sample, restore
from cwmglm_cli.core.data.new_rows import encode_new, regression_inputs, required_inputs
from cwmglm_cli.core.data.subjects import as_subjects
from cwmglm_cli.core.derived import Derived
from cwmglm_cli.core.dp.columns import new_rows
from cwmglm_cli.core.dp.posterior import DPResult
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.intervals import tail_share
from cwmglm_cli.core.results import Fit, Ranking
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.files.atomic import atomic_write
from cwmglm_cli.output.figures import kinds
from cwmglm_cli.output.figures.files import file_format
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.view import View
from cwmglm_cli.stata.rows import with_weight
lazy from cwmglm_cli.output.figures.dp_scene import DPScene
lazy from cwmglm_cli.output.figures.scene import Scene
lazy from cwmglm_cli.output.figures.style import render
lazy from cwmglm_cli.output.report.commands import Origin
lazy from cwmglm_cli.output.report.dp_page import dp_page
lazy from cwmglm_cli.output.report.fit_page import fit_page

Drawable = Fit | Ranking | DPFit | DPResult


@documented
def plot(
    model: Drawable | Derived,
    data: pd.DataFrame | None = None,
    kind: str | None = None,
    *,
    against: str | None = None,
    at: str | Sequence[str] | Mapping[str, float | str] | None = None,
    variables: str | Sequence[str] | None = None,
    level: float = 95,
    eform: bool = False,
    class_names: str | Sequence[str] | None = None,
    title: str | None = None,
    xtitle: str | None = None,
    ytitle: str | None = None,
    if_: str | None = None,
    in_: str | None = None,
    jobs: int | None = None,
) -> Figure:
    """Draw one figure.

    Args:
        model: What `fit`, `select`, `compare`, `margins` or `dp` returned.
        data: The model's own sample, or any other rows that have its variables. The figures of
            estimates alone need none.
        kind: The figure, as `cwmglm plot --help` lists them. Default: the model's main one.
        against: The covariate on the horizontal axis.
        at: Values of the other regressors. Default: each class's own means and commonest
            levels; the word mean gives the overall ones.
        variables: Which to show in pairs, profiles, items or coefficients.
        if_: Draw the rows where this Stata expression holds, in place of the estimation sample.
        in_: Likewise, a range of rows.

    Returns:
        A matplotlib figure.

    >>> plot(model, admissions, against="age", at={"severity": 2}).savefig("stay.png")
    """
    tail_share(level)  # Refuses a bad level, even in a figure that has no interval.
    request = Request(against, at, variables, level, eform, title, xtitle, ytitle)
    model = with_class_names(model, class_names)
    chosen = _kind(model, kind, request)
    if isinstance(model, Ranking) and chosen is not kinds.SELECTION:
        model = model.fit
    with execution(jobs):
        return chosen.draw(_scene(model, data, if_, in_) if chosen.uses_data else model, request)


@documented
def report(
    model: Drawable,
    data: pd.DataFrame,
    *,
    level: float = 95,
    eform: bool = False,
    class_names: str | Sequence[str] | None = None,
    data_file: str | Path | None = None,
    jobs: int | None = None,
    **reading: object,
) -> str:
    """One self-contained page: tables, figures, diagnostics and the commands that remake it.

    Args:
        model: What `fit`, `select`, `compare` or `dp` returned.
        data: What it was fitted to. The figures show these rows.
        data_file: The file that the page's commands are to read.
        **reading: The keywords of `read` with which they are to read it.

    Returns:
        The page, as HTML.
    """
    model = with_class_names(model, class_names)
    view, origin = View(level=level, eform=eform), Origin(str(data_file or Origin.file), reading)
    with execution(jobs):
        if isinstance(fit := _fit_of(model), Fit):
            ranking = model if isinstance(model, Ranking) else None
            return fit_page(_own_scene(fit, data), ranking, origin, view).html()
        scene = _result_scene(model) if isinstance(model, DPResult) else _own_dp_scene(fit, data)
        return dp_page(scene, origin, view).html()


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a figure atomically.

    Args:
        figure: What `plot` returned.
        path: A .png, .svg or .pdf file, which is overwritten.
    """
    content = render(figure, file_format(path))
    with atomic_write(path) as draft:
        draft.write_bytes(content)


def _fit_of(model: object) -> Fit | DPFit:
    fit = model.fit if isinstance(model, Ranking | DPResult) else model
    if not isinstance(fit, Fit | DPFit):
        raise InputError(
            f"The model must be a fitted model or a ranking, not {type(fit).__name__}."
        )
    return fit


def _kind(model: object, name: str | None, request: Request) -> kinds.Kind:
    if isinstance(model, Derived) and model.command != "margins":
        raise InputError(f"The result of {model.command} has no figure.")
    known, fit = list(kinds.DP_KINDS), model if isinstance(model, Derived) else _fit_of(model)
    if isinstance(fit, Derived):
        known = [kinds.MARGINS]
    elif isinstance(fit, Fit):
        main = kinds.main_kind(fit)
        known = [kinds.SELECTION] * isinstance(model, Ranking)
        known += sorted(kinds.FIT_KINDS, key=lambda kind: kind.name != main)
    usable = [kind for kind in known if kind.applies(fit)]
    given = {o for o in ("against", "at", "variables", "eform") if getattr(request, o)}
    # An option can imply the kind: `against` means the regression.
    implied = [kind for kind in usable + known if given <= set(kind.options)] or usable
    by_name = {kind.name: kind for kind in known}
    chosen = by_name[choose("kind", name, by_name)] if name else implied[0]
    if chosen not in usable:
        raise InputError(
            f"The {chosen.name} figure needs a model with {chosen.needs}. "
            f"This model has: {', '.join(kind.name for kind in usable)}."
        )
    if unused := sorted(given - set(chosen.options)):
        raise InputError(f"--{unused[0]} does not apply to the {chosen.name} figure.")
    return chosen


def _scene(
    model: object, data: pd.DataFrame | None, if_: str | None, in_: str | None
) -> Scene | DPScene:
    """The estimation sample if the data hold it, and otherwise whatever rows they have."""
    fit = _fit_of(model)
    if data is None:
        if isinstance(model, DPResult) and not (if_ or in_):
            return _result_scene(model)
        raise InputError("This figure needs the data as well as the model.")
    if not (if_ or in_):
        with suppress(InputError):  # A fault in the data themselves is met again below.
            if isinstance(fit, Fit):
                return _own_scene(fit, data)
            own = _own_dp_scene(fit, data)
            return _result_scene(model) if isinstance(model, DPResult) else own
    if isinstance(fit, Fit):
        return _other_scene(fit, data, if_, in_)
    return _dp_scene(fit, _dp_rows(fit, data, if_, in_), own=False)


def _own_scene(fit: Fit, data: pd.DataFrame) -> Scene:
    sources, _ = sources_of(data, fit.specification)
    return Scene.of(fit, on_own_sample(fit, sources).sample.rows())


def _other_scene(fit: Fit, data: pd.DataFrame, if_: str | None, in_: str | None) -> Scene:
    s, (model, _) = fit.specification, restore(fit, blanks=True)
    data = with_weight(data, s)
    weight = weight_column(data, s)
    names = [*prediction_inputs(fit), *filter(None, [s.y, s.event, s.time]), *weight]
    needed = [*required_inputs(model), *regression_inputs(model), *filter(None, [s.time]), *weight]
    source, _ = source_of(data, if_, in_)
    rows = encode_new(source, model, names, names if s.missing == "drop" else needed)
    for name in weight:
        rows = replace(rows, weights=rows[name]).take(rows[name] > 0)
    if not len(rows):
        raise InputError("No row is left to draw: none that is selected has the model's variables.")
    return Scene.of(fit, as_subjects(rows, s, fit.codebook.by_row), own=False)


def _dp_scene(fit: DPFit, rows: Rows, own: bool, result: DPResult | None = None) -> DPScene:
    return DPScene.of(fit, rows, own, result)


def _result_scene(result: DPResult) -> DPScene:
    return _dp_scene(result.fit, result.rows, True, result)


def _dp_rows(fit: DPFit, data: pd.DataFrame, if_: str | None, in_: str | None) -> Rows:
    rows, y = new_rows(fit, source_of(data, if_, in_)[0]), str(fit.specification.y)
    if not len(rows := rows.take(~np.isnan(rows[y]))):
        raise InputError(f"No row is left to draw: none that is selected has {y}.")
    return rows


def _own_dp_scene(fit: DPFit, data: pd.DataFrame) -> DPScene:
    """A saved model knows its data only by their number and their means."""
    rows = _dp_rows(fit, data, fit.specification.if_, fit.specification.in_)
    refusal = "These are not the data that the model was fitted to"
    if len(rows) != fit.n:
        raise InputError(f"{refusal}: they give {len(rows):,} observations, not {fit.n:,}.")
    for name in rows.columns:
        variable, values = fit.codebook.variables[name], rows[name]
        if not variable.text and abs(values.mean() - variable.mean) > 1e-6 * np.abs(values).max():
            raise InputError(f"{refusal}: the mean of {name} has changed.")
    return _dp_scene(fit, rows, own=True)

"""Fill missing values from a mixture."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from cwmglm_cli.api.execution import column_names, execution, own_source
from cwmglm_cli.api.imputation_plan import Planner, refuse_censored_times
from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis.model_on_sample import restore
from cwmglm_cli.core.analysis.simulation import unmodelled_inputs
from cwmglm_cli.core.data.kinds import read_column
from cwmglm_cli.core.data.new_rows import encode_new, regression_inputs
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.imputation.chained import SampleDesign, drawn_fills
from cwmglm_cli.core.imputation.completed import (
    ROW_COLUMN,
    FilledCells,
    Imputation,
    completed_table,
)
from cwmglm_cli.core.imputation.corrected import corrected_fills
from cwmglm_cli.core.imputation.exact_relations import Fills
from cwmglm_cli.core.imputation.single import expected_fills
from cwmglm_cli.core.imputation_numbers import number_columns
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import Progress
from cwmglm_cli.core.specification import DEFAULT_SEED, Specification, whole_number
from cwmglm_cli.files.dta.names import LONGEST_NAME, stata_name, valid_names
from cwmglm_cli.stata.options import merge_line
from cwmglm_cli.stata.values import number, words
from cwmglm_cli.stata.vocabulary import ModelOptions, flag

_FLAG_ENDING = "_imputed"
_MARKS_OF_LONG_DATA = (ROW_COLUMN, "_mi_id", "_mi_miss")


@documented
def impute(
    data: pd.DataFrame,
    line: str | None = None,
    *,
    model: Fit | None = None,
    m: int | None = None,
    stored: pd.DataFrame | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[ModelOptions],
) -> Imputation:
    """Fill missing values from a mixture, once or by multiple imputation.

    A single fill is the conditional mean given the rest of the row, or the most probable level.

    Args:
        data: A DataFrame.
        line: As in `fit`.
        **options: Those of `fit`, but for those of repeated rows, `event`, `rival` and `pool`. By
            default every suitable column is modelled, and BIC chooses `k` and `vcov`.
        model: A `Fit` to fill from, in place of a new mixture.
        m: Draw this many proper imputations instead, by chained equations within the classes.
        stored: A table of the same rows to put the values in, in place of `data`.

    Returns:
        An `Imputation`. Its `data` is the completed table, long if `m` is given, and its `fit` is
        the mixture.

    >>> impute(admissions, xnormal="age severity bmi", k="1/4").data
    """
    given, _ = merge_line(line, options)
    column_names(data)
    if {"id", "time", "random"} & {*given} or (isinstance(model, Fit) and model.n_subjects):
        raise InputError(
            "impute takes no repeated rows. Impute wide data, with a column for each visit; or "
            "let `predict` forecast the missing responses."
        )
    stored = data if stored is None else stored
    if len(stored) != len(data):
        raise InputError(f"`stored` has {len(stored):,} rows, but the data have {len(data):,}.")
    if m is not None:
        m = _checked_count(
            m, stored, model.specification.fweight if model else given.get("fweight")
        )
    planner = Planner(data, for_draws=bool(m))
    with execution(jobs, scheduler, progress):
        fit = planner.fit(given) if model is None else model
        s = fit.specification if model is None else _on_new_data(model, given, column_names(data))
        source, notes = own_source(data, s)
        refuse_censored_times(s)
        rows = _rows_to_fill(fit, s, source, every_column=bool(m))
        if model is not None and (gaps := _blank_regressors(fit, rows)) and m:
            fit = planner.refit_jointly(s)
            rows = _rows_to_fill(fit, s := fit.specification, source, every_column=True)
        elif model is not None:
            notes += _saved_model_notes(s, gaps, m)
        mixture, theta = restore(fit, blanks=True)
        if m:
            design = _sample_design(s, source, rows)
            fills = drawn_fills(mixture, theta, rows, design, planner.regression or s, m)
        elif model is None and "k" not in given:
            fills = [corrected_fills(mixture, theta, rows, _sample_design(s, source, rows).weights)]
        else:
            fills = [expected_fills(mixture, theta, rows)]
    fillings = list(_fillings(mixture, rows, fills, data, stored))
    filled = {one.variable.name: len(one.rows) for one in fillings}
    flags = _flag_names(list(filled), column_names(stored))
    notes += planner.notes
    if planner.regression and not m:
        notes.append(
            f"A regressor has missing values, so {s.y} is modelled jointly with the other "
            "variables, not by a regression on them."
        )
    if fit is not model and not m:
        notes += (w for w in fit.warnings if s.vce != "none" or "standard error" not in w)
    notes += _fill_notes(mixture, source, filled)
    table = completed_table(stored, fillings, list(flags.values()), m)
    return Imputation(table, fit, m, filled, flags, planner.left_out, tuple(notes))


def _checked_count(m: int, table: pd.DataFrame, fweight: object) -> int:
    m = whole_number("m", number("m", m), 1, limits.MAX_IMPUTATIONS)
    if fweight:
        raise InputError(
            "--m cannot be combined with --fweight: each observation needs draws of its own. "
            "Expand the table to one row an observation first."
        )
    names = column_names(table)
    if marks := [*number_columns(names), *(name for name in _MARKS_OF_LONG_DATA if name in names)]:
        raise InputError(
            f"The data have a column {marks[0]}, as data that are already multiply imputed do. "
            "Impute the original rows, without that column."
        )
    needed = 24 * table.size * (m + 1)
    limits.check_memory(needed, f"{m:,} imputations of {len(table):,} rows", "Use a smaller --m.")
    return m


def _on_new_data(model: Fit, given: Mapping[str, Any], names: Sequence[str]) -> Specification:
    """A saved specification with this call's rows and seed, and no columns that it can spare."""
    if not isinstance(model, Fit):
        raise InputError(f"The model must be a result of `fit`, not {type(model).__name__}.")
    if others := [option for option in given if option not in ("if_", "in_", "seed", "missing")]:
        raise InputError(f"{flag(others[0])} cannot be combined with --model, which is fitted.")
    s = model.specification
    kept: dict[str, Any] = {
        option: name if (name := getattr(s, option)) in names else None
        for option in ("labels", "cluster", "pweight", "fweight")
    }
    kept |= {"if_": str(given.get("if_", "")).strip() or None, "initialize": "auto", "initial": ()}
    kept["in_"] = " ".join(words(given.get("in_", ""))) or None
    kept["seed"] = number("seed", given.get("seed", DEFAULT_SEED))
    return replace(
        s,
        missing="em",
        truth=None,
        rival=0,
        pool=False,
        vce="cluster" if kept["cluster"] else "none",
        **kept,
    )


def _rows_to_fill(fit: Fit, s: Specification, source: Source, every_column: bool) -> Rows:
    """The selected rows, wholly blank ones too. A saved model's response may be absent."""
    model, _ = restore(fit, blanks=True)
    inputs = unmodelled_inputs(model)
    absent = [s.y] if s.y and s.y not in column_names(source.frame) and not every_column else []
    names = [n for n in (*inputs, *s.covariates, s.y, s.labels) if n and n not in absent]
    rows = encode_new(source, model, list(dict.fromkeys(names)), inputs)
    if not len(rows):
        raise InputError(
            f"No row has all of {', '.join(inputs)}." if inputs else "No rows are selected."
        )
    if s.labels:
        rows = replace(rows, known=model.codebook.variables[s.labels].level_numbers(rows[s.labels]))
    return rows.blanked(absent)


def _blank_regressors(fit: Fit, rows: Rows) -> list[str]:
    return [name for name in regression_inputs(restore(fit)[0]) if np.isnan(rows[name]).any()]


def _saved_model_notes(s: Specification, gaps: Sequence[str], m: int | None) -> Iterator[str]:
    if m:
        yield "With --m the saved model gives only the classes. The fills come from these rows."
    if gaps:
        yield (
            f"The saved model regresses {s.y} on {', '.join(gaps)}, whose missing values are "
            f"filled without the help of {s.y}. To use it, name the variables in place of --model."
        )


def _sample_design(s: Specification, source: Source, rows: Rows) -> SampleDesign:
    """A row that lacks its weight or its cluster is filled, but is no donor."""
    selected = np.arange(len(source.frame))
    selected = selected if source.selected is None else selected[source.selected]
    weights, clusters = (
        read_column(source, name)[0][selected.searchsorted(rows.positions)] if name else default
        for name, default in ((s.weight, np.ones(len(rows))), (s.cluster, rows.positions))
    )
    usable = (weights > 0) & ~np.isnan(clusters)
    if len(np.unique(clusters[usable])) < 2:
        raise InputError(f"impute needs at least two {'clusters' if s.cluster else 'rows'}.")
    return SampleDesign(np.where(usable, weights, 0), np.unique(clusters, return_inverse=True)[1])


def _fillings(
    model: Model, rows: Rows, fills: Sequence[Fills], data: pd.DataFrame, stored: pd.DataFrame
) -> Iterator[FilledCells]:
    """In the order of the table's columns."""
    places = {name: _position_of(stored, name) for name in fills[0] if name in column_names(data)}
    for name in sorted(places, key=places.__getitem__):
        blank, values = np.isnan(rows[name]), np.array([one[name] for one in fills])
        if (found := np.isfinite(values).all(axis=0)).any():
            filled = rows.positions[blank][found], values[:, found]
            observed = rows.positions[~blank], rows[name][~blank]
            yield FilledCells(model.codebook.variables[name], places[name], *filled, *observed)


def _position_of(table: pd.DataFrame, name: str) -> int:
    """The position of a variable's column, whose name may differ from a saved model's in case."""
    names = column_names(table)
    folded = [other.casefold() for other in names]
    return names.index(name) if name in names else folded.index(name.casefold())


def _flag_names(variables: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """Valid in Stata, and never the name of a column that is there."""
    stems = [stata_name(name)[: LONGEST_NAME - len(_FLAG_ENDING)] for name in variables]
    names = valid_names([*dict.fromkeys(taken), *(stem + _FLAG_ENDING for stem in stems)], str)
    return dict(zip(variables, names[len(names) - len(stems) :], strict=True))


def _fill_notes(model: Model, source: Source, filled: Mapping[str, int]) -> Iterator[str]:
    s, present = model.specification, column_names(source.frame)
    names = [name for name in s.modelled if name in present]
    blanks = {name: int(np.isnan(read_column(source, name)[0]).sum()) for name in names}
    if not any(blanks.values()):
        yield "The model's variables have no missing values."
    if left := {
        n: count - filled.get(n, 0) for n, count in blanks.items() if count > filled.get(n, 0)
    }:
        yield (
            f"Still missing: {', '.join(f'{name} in {count:,}' for name, count in left.items())}. "
            "Those rows lack an input that has no distribution, or the variable was omitted."
        )

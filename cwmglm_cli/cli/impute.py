"""`cwmglm impute`."""

from pathlib import Path
from typing import Any

lazy import pandas as pd

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.specification import REPEATED_TOPIC
lazy from cwmglm_cli.api import imputation
lazy from cwmglm_cli.api.imputation_plan import names_variables
lazy from cwmglm_cli.cli.inputs import (
    load_fit,
    model_options,
    open_source,
    present_in,
    read_columns,
    read_sample,
    spelling_in,
)
lazy from cwmglm_cli.cli.outputs import EXIT_NOT_CONVERGED, Outputs
lazy from cwmglm_cli.core.imputation.completed import Imputation
lazy from cwmglm_cli.core.results import Fit
lazy from cwmglm_cli.files.filling import write_filled
lazy from cwmglm_cli.files.models import save
lazy from cwmglm_cli.files.reading import DataFile
lazy from cwmglm_cli.files.storage import check_storable
lazy from cwmglm_cli.files.writing import TABLE_SUFFIXES, check_target, write_frame
lazy from cwmglm_cli.stata.options import specify_grid

_M = Option(
    "--m",
    "N",
    "Draw this many multiple imputations, in the long format of mice and Stata's mi.",
    "Imputation",
    "number",
)
_MODEL = Option("--model", "MODEL.json", "Fill from this saved model.", "Imputation")
_REWORDED = {
    "y": "The analysis's response. With missing regressors, it is one more joint variable.",
    "k": 'Class counts for BIC to choose among: 3, 1/6 or "2 4". Default: from 1 until BIC stops '
    "improving.",
    "vcov": "Covariance models for BIC to choose among, or all. Default: VVV and EEE; with one "
    "--k, VVV.",
    "missing": "Fit the mixture to the complete rows only, or to all. Default: em.",
    "initialize": "Search as fit and select do. Default: a quicker search from k-means.",
    "ndraw": "Search as fit and select do, from this many starts.",
    "convcrit": "The Aitken threshold. Default: 1e-5, rising with the rows to 0.1.",
    "vce": "Standard errors of the saved mixture. Default: none.",
    "cluster": "With --m, resample the clusters of this variable.",
    "if_": "Use and fill only the rows where this Stata expression holds.",
}
_SPECIFICATION = [
    one._replace(help=_REWORDED.get(one.name, one.help))
    for one in o.SPECIFICATION
    if one.topic != REPEATED_TOPIC
]


@command(
    *(o.DATA, o.STATA_LINE, _M, _MODEL, *_SPECIFICATION, *o.READING, *o.RUNNING),
    o.FORMAT._replace(help="Print a summary. Default: table; without --out, the data as CSV."),
    o.OUT._replace(help="Write the completed data, in the format of the extension."),
    *(o.SAVE, o.REPLACE._replace(help="Allow an existing file to be overwritten.")),
    examples=(
        "cwmglm impute admissions.dta --out completed.dta",
        'cwmglm impute admissions.dta --y los --xnormal "age severity bmi" --m 20 --out long.dta',
    ),
)
def impute(given: Given) -> int:
    """Fill missing values from a mixture, once or by multiple imputation.

    A missing value gets its mean given the rest of its row, or its most probable level, and the new
    VAR_imputed flags it. If no variables are named, all but identifiers, dates and free text are
    used. --m draws observed values instead; include every variable of the later analysis, its
    response too, and then use `fit --pool`.
    """
    _take_model_argument(given)
    options, outputs = model_options(given), Outputs(given)
    if given["out"] is None and (given["format"] is None or outputs.view.format == "csv"):
        given["out"] = "-"
    if given["out"]:
        check_target(given["out"], replace=given["replace"], suffixes=TABLE_SUFFIXES)
    model = None if given["model"] is None else load_fit(given["model"])
    with progress_bar() as progress:
        hints = model.specification.covariates if model else options
        source = open_source(given, hints, model.codebook if model else None)
        data = _read(source, options, model)
        options |= pick(given, _M, *o.RUNNING)
        stored = source.read_all_for_copy()
        _check_room(given, stored)
        result = imputation.impute(data, model=model, stored=stored, progress=progress, **options)
    if given["save"]:
        save(result.fit, given["save"])
    if given["out"]:
        _write(source, result, given["out"])
    outputs.print(result)
    return 0 if result.m or result.fit.converged else EXIT_NOT_CONVERGED


def _check_room(given: Given, stored: pd.DataFrame) -> None:
    copies = 1 + given["m"] if isinstance(given["m"], int) else 1
    check_storable(stored, Path(given["out"] or "").suffix.lower(), copies=copies)


def _take_model_argument(given: Given) -> None:
    """`impute MODEL.json DATA`, in the order of `predict`."""
    if given["data"].lower().endswith(".json") and given["stata_line"] and not given["model"]:
        given.update(model=given["data"], data=given["stata_line"], stata_line=None)
    elif given["data"].lower().endswith(".json"):
        raise InputError("Name the data too: cwmglm impute DATA --model MODEL.json.")


def _read(source: DataFile, options: dict[str, Any], model: Fit | None) -> pd.DataFrame:
    if model is None and names_variables(options):
        return read_sample(source, specify_grid(options, source.columns)[0])
    if model is None:
        return read_columns(source, source.columns)
    names = present_in(source, model.specification.columns)
    return read_columns(source, [*names, *(source.columns if "if_" in options else ())])


def _write(source: DataFile, result: Imputation, out: str) -> None:
    flags = {spelling_in(source, name) or name: flag for name, flag in result.flags.items()}
    if not result.m:
        write_filled(source, result.data, flags, out)
        return
    # R reads an empty cell among words as a word, which mice would take for an observed value.
    result.data.attrs["na_word"] = [n for n in flags if result.data[n].dtype.kind not in "iuf"]
    write_frame(result.data, out)

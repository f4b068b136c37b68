"""`cwmglm table`."""

from functools import partial
from pathlib import Path

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import warn
from cwmglm_cli.core.errors import InputError
lazy from cwmglm_cli.api import journal
lazy from cwmglm_cli.cli.inputs import load_fit
lazy from cwmglm_cli.cli.outputs import Outputs
lazy from cwmglm_cli.files.writing import check_target
lazy from cwmglm_cli.stata.values import names_in

_table = partial(Option, topic="Table")
_SETTINGS = (
    _table("--ci", "", "Confidence intervals in place of standard errors."),
    _table("--stars", "", "Mark coefficients with p below 0.05, 0.01 and 0.001."),
    _table("--digits", "N", "Decimals. Default: as many as each row needs.", kind="number"),
    _table(
        "--keep", "NAMES", "Only these variables, terms or blocks; wildcards work.", kind="list"
    ),
    _table("--drop", "NAMES", "Leave these out.", kind="list"),
    _table("--title", "TEXT", "The caption."),
    *(o.CLASS_NAMES, o.LEVEL, o.EFORM),
)


@command(
    o.MODEL._replace(help="One or more models written by --save.", kind="list"),
    o.OUT._replace(
        help="A .docx, .tex, .html, .md or .xlsx file. Without it, the table is printed."
    ),
    _table(
        "--names", "NAMES", "Of the models, with commas between. Default: those of their files."
    ),
    *(*_SETTINGS, o.FORMAT, o.ESTIMATES, o.REPLACE),
    examples=(
        "cwmglm table model.json --stars --out table.docx",
        "cwmglm table model.json regressions.json --eform --ci --keep glm --out table.tex",
    ),
)
def table(given: Given) -> int:
    """One table for a journal, with classes and models side by side.

    It has the variables' labels, and a footer of shares, n, log-likelihood and BIC. Covariances of
    normal covariates are left out unless --keep names cov.
    """
    paths, out = given["model"], None if given["out"] == "-" else given["out"]
    outputs = Outputs(given | {"out": out})
    if out:
        check_target(out, replace=given["replace"], suffixes=journal.SUFFIXES)
    stems = [Path(path).stem for path in paths]
    names = (
        names_in(given["names"])
        if given["names"]
        else stems
        if len({*stems}) == len(stems)
        else paths
    )
    if not len(names) == len({*names}) == len(paths):
        raise InputError(f"Each of the {len(paths)} models needs a name of its own, in --names.")
    models = {name: load_fit(path) for name, path in zip(names, paths, strict=True)}
    result = journal.table(models, out, **pick(given, *_SETTINGS))
    if out and not given["format"]:
        outputs.write_estimates(result)
        warn(result.warnings)
        return 0
    return outputs.deliver(result)

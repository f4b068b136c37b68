"""The command line's views of a result, as text."""

from dataclasses import replace
from typing import Any

from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.results import Fit
from cwmglm_cli.output.formats import render
from cwmglm_cli.output.view import View
from cwmglm_cli.stata.values import names_in
from cwmglm_cli.stata.varlist import Varlist


def with_class_names(result: Any, class_names: Varlist | None) -> Any:
    """A fit, or a result that holds one, with these names for its classes."""
    if class_names is None:
        return result
    if not isinstance(fit := getattr(result, "fit", result), Fit):
        raise InputError("--class-names needs a model from fit or select.")
    named = fit.named(names_in(class_names))
    return named if fit is result else replace(result, fit=named)


@documented
def show(
    result: Any,
    format: str = "table",
    *,
    level: float = 95,
    eform: bool = False,
    noclustertable: bool = False,
    nodeviance: bool = False,
    nomarginal: bool = False,
    noregtable: bool = False,
    class_names: Varlist | None = None,
    width: int = 80,
) -> str:
    """A result as the command would print it.

    Args:
        result: A fit, a ranking, an imputation, a table or a DataFrame; or the result of
            `margins`, `lincom`, `test` or `relate`. Of the result of `dp`, give the `fit`.
        format: table, json, csv, markdown or latex.
        width: Of the table format, in characters.

    Returns:
        The text, which ends in a newline.

    >>> print(show(fit(admissions, y="los", family="poisson", xnormal="age"), eform=True))
    """
    switches = noclustertable, nodeviance, nomarginal, noregtable
    return render(
        with_class_names(result, class_names), View(format, level, eform, *switches, width)
    )

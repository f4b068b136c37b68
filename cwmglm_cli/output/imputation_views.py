"""Views of an imputation: the mixture, and what was filled from it."""

from typing import Any

import pandas as pd

from cwmglm_cli.core.imputation.completed import Imputation
from cwmglm_cli.output.fit_header import row_facts
from cwmglm_cli.output.tables import Table, count, counted, fixed
from cwmglm_cli.output.view import View


def tables(result: Imputation, view: View) -> list[Table]:
    """The mixture, and a row for each of its variables."""
    fit, s = result.fit, result.fit.specification
    method = "conditional means, and the most probable levels"
    if result.m:
        method = f"{counted(result.m, 'imputation')}, by chained equations within the classes"
    mixture = counted(fit.k, "class", "classes") + (f", {s.vcov}" if s.xnormal else "")
    facts = [
        ("Filled with", method),
        ("Mixture", mixture + ("" if fit.converged else "; NOT CONVERGED")),
        ("Its rows", next(row_facts(fit.rows, fit.n, fit.specification))[1]),
        ("Log-likelihood", f"{fixed(fit.loglik, 4)} with {counted(fit.df, 'parameter')}"),
        ("BIC", fixed(fit.criteria["bic"])),
    ]
    rows = [(name, kind, count(cells), flag) for name, kind, cells, flag in _variables(result)]
    return [
        Table(f"Imputation of {counted(sum(result.filled.values()), 'cell')}", (), facts),
        Table("", ("Variable", "Modelled as", "Filled", "Flag"), rows, stubs=2, remarks=True),
    ]


def record(result: Imputation, view: View) -> dict[str, Any]:
    """The keys of `fit`, with each variable's distribution and what was filled."""
    return result.to_dict() | {"variables": {row[0]: row[1] for row in _variables(result)}}


def frame(result: Imputation, view: View) -> pd.DataFrame:
    """A row for each variable."""
    return pd.DataFrame(_variables(result), columns=["variable", "distribution", "filled", "flag"])


def _variables(result: Imputation) -> list[tuple[str, str, int, str]]:
    s = result.fit.specification
    kinds = {s.y: f"{s.family} response"} if s.y else {}
    for kind in ("normal", "poisson", "binomial", "multinomial"):
        kinds |= dict.fromkeys(getattr(s, f"x{kind}"), kind)
    return [
        (name, kind, result.filled.get(name, 0), result.flags.get(name, ""))
        for name, kind in kinds.items()
    ]

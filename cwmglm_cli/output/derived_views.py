"""Views of what `margins`, `lincom`, `test` and `relate` return."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

lazy import pandas as pd

from cwmglm_cli.core.codebook import number_text
from cwmglm_cli.core.derived import Derived, Settings
from cwmglm_cli.output.estimate_cells import (
    FLAG_NOTE,
    POOLED_TEST_NOTE,
    Entry,
    interval_columns,
    with_headings,
)
from cwmglm_cli.output.fit_header import errors_text
from cwmglm_cli.output.parameter_tables import class_names
from cwmglm_cli.output.tables import INDENT, Row, Table, counted, p_value, statistic
from cwmglm_cli.output.view import View
from cwmglm_cli.output.wording import Wording, level_text


def tables(result: Derived, view: View) -> list[Table]:
    """The estimates, and then any tests."""
    wording = Wording(result.codebook, result.fit.specification.y)
    entries = [
        Entry(parameter, row, wording(parameter.block, parameter.term))
        for parameter, row in zip(
            result.parameters, result.estimate_rows(view.level, view.eform), strict=True
        )
    ]
    block = entries[0].parameter.block
    columns = {"estimate": _ESTIMATES[block][view.eform]}
    if any(parameter.se for parameter in result.parameters):
        columns |= interval_columns(
            view.level, block not in ("margin", "outcome"), bool(result.fit.imputations)
        )
    if block in ("lincom", "test"):
        rows: list[Row] = [(e.parameter.term, *map(e.cell, columns)) for e in entries]
    elif block == "concomitant":
        rows = list(_by_class(result, entries, list(columns)))
    else:
        rows = list(_by_term(result, entries, list(columns)))
    notes = [*_notes(result, block), *[FLAG_NOTE] * any(p.flagged for p in result.parameters)]
    first = Table(title(result), ("", *columns.values()), rows, notes)
    return [first, *([_tests(result)] if result.tests else [])]


def record(result: Derived, view: View) -> dict[str, Any]:
    """The estimates and tests."""
    return result.to_dict(view.level, view.eform)


def frame(result: Derived, view: View) -> pd.DataFrame:
    """The long table of estimates."""
    return result.table(view.level, view.eform)


_ESTIMATES = {
    **{"margin": ("Margin",) * 2, "dydx": ("dy/dx",) * 2, "outcome": ("Estimate",) * 2},
    **{"lincom": ("Estimate", "exp(b)"), "test": ("Estimate",) * 2},
    "concomitant": ("Coef.", "Odds ratio"),
}


def title(result: Derived) -> str:
    """What the estimates are."""
    y = result.fit.specification.y
    return {
        "margin": f"Predictive margins of {y}",
        "dydx": f"Average marginal effects on {y}",
        "lincom": "Functions of the estimates",
        "test": "What the hypotheses hold to be 0",
        "outcome": "Outcomes by class, corrected by the BCH method",
        "concomitant": "Predictors of the classes, against class 1, corrected by the ML method",
    }[result.parameters[0].block]


def settings_text(result: Derived, at: Settings) -> str:
    """With the levels' labels."""

    def text(name: str, value: float | str) -> str:
        variable = result.codebook.variables[name]
        labels = {level.value: level_text(variable, level) for level in variable.levels}
        return value if isinstance(value, str) else labels.get(value) or number_text(value)

    return ", ".join(f"{name} = {text(name, value)}" for name, value in at.items())


def _by_term(result: Derived, entries: Sequence[Entry], columns: Sequence[str]) -> Iterator[Row]:
    """With one class, that is the mixture, so a term takes one row."""
    names = class_names(result.fit)
    for entry, at in zip(entries, result.at or [{}] * len(entries), strict=True):
        p, worded, held = entry.parameter, entry.worded, settings_text(result, at)
        heading = worded.inline + f", at {held}" * bool(held)
        if p.block == "margin" and held:
            heading = worded._replace(name=held, group="").inline
        if p.block != "part" and p.class_ == min(e.parameter.class_ or 1 for e in entries[:1]):
            yield (heading, *map(entry.cell, columns)) if len(names) == 1 else heading
        if len(names) > 1:
            name = f"Class {names[p.class_ - 1]}" if p.class_ else "Mixture"
            name = f"{INDENT}via the {p.term.rpartition(':')[2]}" if p.block == "part" else name
            yield name, *map(entry.cell, columns)


def _by_class(result: Derived, entries: Sequence[Entry], columns: Sequence[str]) -> Iterator[Row]:
    for j, members in groupby(entries, lambda entry: entry.parameter.class_ or 1):
        yield f"Class {class_names(result.fit)[j - 1]}"
        yield from with_headings((e.worded, [[*map(e.cell, columns)]]) for e in members)


def _notes(result: Derived, block: str) -> Iterator[str]:
    s = result.fit.specification
    if result.command == "relate":
        blanks = ", ".join(f"{name} in {count:,}" for name, count in result.blanks.items())
        yield f"{counted(result.n, s.unit)}{f'; missing: {blanks}' * bool(blanks)}."
        by = f", clustered by {s.cluster}" * bool(s.cluster)
        yield f"Std. errors: robust{by}, and allowing for the uncertainty of the classes."
        return
    if result.command == "margins":
        weighted = "; for a class, weighted by the posteriors" * (result.fit.k > 1)
        yield f"Averages over {counted(result.n, 'observation')}{weighted}."
    if block == "dydx":
        yield "Factors and 0/1 covariates change from their base; other variables by a derivative."
    if any(parameter.se for parameter in result.parameters):
        yield f"Std. errors: delta method, from the model's: {errors_text(result.fit)}."


def _tests(result: Derived) -> Table:
    rows = [
        (
            f"{INDENT}class {test.classes[0]} = class {test.classes[1]}"
            if test.classes
            else test.term,
            *(statistic(test.chi2), str(test.df), p_value(test.p)),
        )
        for test in result.tests
    ]
    hypothesis = {"outcome": "the classes are alike", "concomitant": "a term has no effect"}
    claim = hypothesis.get(result.parameters[0].block)
    notes = ["Pairs are not adjusted for their number."] * any(t.classes for t in result.tests)
    notes += [POOLED_TEST_NOTE] * bool(result.fit.imputations)
    heading = f"Wald tests that {claim}" if claim else "Joint Wald test"
    return Table(heading, ("", "chi2", "df", "p"), rows, notes)

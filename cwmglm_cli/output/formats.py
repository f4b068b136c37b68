"""Any result in any format."""

import json
import math
from dataclasses import replace
from importlib import import_module
from typing import Any, Protocol, cast

lazy import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.output.tables import Table
from cwmglm_cli.output.view import View
lazy from cwmglm_cli.files.writing import csv_text
lazy from cwmglm_cli.output.markup import latex, markdown
lazy from cwmglm_cli.output.text import text

# For each type of result, the module of this package that has its `Views`.
_VIEWS = {
    "Fit": "fit_views",
    "Ranking": "ranking_views",
    "DPFit": "dp_views",
    "DataFrame": "row_views",
    "Imputation": "imputation_views",
    "Derived": "derived_views",
    "JournalTable": "journal.views",
}


class Views(Protocol):
    """The three functions from which every format of a result is rendered. `latex` is optional."""

    def tables(self, result: Any, view: View) -> list[Table]:
        """For people: text, Markdown, LaTeX and HTML."""

    def record(self, result: Any, view: View) -> Any:
        """For JSON."""

    def frame(self, result: Any, view: View) -> pd.DataFrame:
        """For CSV and `--estimates`."""


def views_of(result: Any) -> Views:
    """The views of this type of result."""
    if (kind := type(result).__name__) not in _VIEWS:
        raise InputError(f"A {kind} is not a result that can be shown.")
    return cast(Views, import_module(f"cwmglm_cli.output.{_VIEWS[kind]}"))


def render(result: Any, view: View) -> str:
    """The result in the view's format, ending in a newline."""
    views = views_of(result)
    if view.format == "json":
        return json.dumps(_strict(views.record(result, view)), indent=2, allow_nan=False) + "\n"
    if view.format == "csv":
        return csv_text(views.frame(result, view))
    if view.format == "latex" and hasattr(views, "latex"):
        return str(views.latex(result))
    first, *others = views.tables(result, view)
    if view.origin and first.header:
        first = replace(first, notes=[*first.notes, f"Data: {view.origin}."])
    elif view.origin:
        first = replace(first, rows=[("Data", view.origin), *first.rows])
    return render_tables([first, *others], view)


def render_tables(tables: list[Table], view: View) -> str:
    """Tables as Markdown, LaTeX or otherwise text."""
    if view.format in ("markdown", "latex"):
        return markdown(tables) if view.format == "markdown" else latex(tables)
    return text(tables, view.width, view.styled)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    return [_strict(item) for item in value] if isinstance(value, list | tuple) else value

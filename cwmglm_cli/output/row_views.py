"""Views of rows of data, such as predictions."""

from typing import Any

import pandas as pd

from cwmglm_cli.output.tables import MISSING, Table, significant
from cwmglm_cli.output.view import View


def tables(rows: pd.DataFrame, view: View) -> list[Table]:
    """The rows, numbered from 1."""
    lines = enumerate(record(rows, view), 1)
    cells = [(str(number), *map(_cell, row.values())) for number, row in lines]
    return [Table("", ("Row", *map(str, rows.columns)), cells)]


def record(rows: pd.DataFrame, view: View) -> list[dict[Any, Any]]:
    """An object for each row."""
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def frame(rows: pd.DataFrame, view: View) -> pd.DataFrame:
    """The rows as they are."""
    return rows


def _cell(value: object) -> str:
    return (
        MISSING if value is None else significant(value) if isinstance(value, float) else str(value)
    )

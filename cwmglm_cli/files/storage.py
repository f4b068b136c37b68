"""What each format can store, and how our types become the few that Stata and SPSS have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.codebook import number_text
from cwmglm_cli.core.data.types import BY_COLUMN, Series, as_number, as_text, type_of, typed
from cwmglm_cli.core.errors import InputError

# The most rows, columns, and characters or bytes in a cell.
_LIMITS = {".xlsx": (1_048_575, 16_384, 32_767), ".sav": (2**31, 2**31, 32_767)}
_LIMITS[".dta"] = 2**47, 32_767, 2**31


def check_storable(frame: pd.DataFrame, suffix: str, added: int = 0, copies: int = 1) -> None:
    """Refuse a table that the format cannot hold, once it has grown by so much."""
    if suffix not in _LIMITS:
        return
    most_rows, most_columns, longest = _LIMITS[suffix]
    rows, columns = len(frame) * copies, frame.shape[1] + added
    if rows > most_rows or columns > most_columns:
        limit = f"{most_rows:,} rows" if rows > most_rows else f"{most_columns:,} columns"
        raise InputError(
            f"A {suffix} file holds {limit}, and this table has {rows:,} rows and {columns:,} "
            "columns. Use .csv or .parquet."
        )
    for name, series in pd.DataFrame(frame, copy=False).select_dtypes(["object", "string"]).items():
        texts = (str(cell) if suffix == ".xlsx" else str(cell).encode() for cell in series.tolist())
        if max(map(len, texts), default=0) > longest:
            raise InputError(f"The text in {name} is too long for {suffix}. Use another format.")


def storable(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Numbers, dates, times and text under valid `names`. A name that had to change is a label."""
    columns, described = {}, {key: dict[str, Any]() for key in BY_COLUMN}
    for name, (old, series) in zip(names, pd.DataFrame(frame, copy=False).items(), strict=True):
        own = {key: frame.attrs.get(key, {}).get(old) for key in BY_COLUMN}
        own["variable_labels"] = own["variable_labels"] or str(old) * (name != old)
        columns[name], labels = _stored(typed(series))
        for key, value in (own | ({"value_labels": labels} if labels else {})).items():
            described[key] |= {name: value} if value else {}
    data = pd.DataFrame(columns, copy=False)
    described["notes"]["_dta"] = frame.attrs.get("notes", {}).get("_dta", [])
    data.attrs.update(described.items(), data_label=frame.attrs.get("data_label", ""))
    return data


def _stored(series: Series) -> tuple[Any, dict[float, str]]:
    """A category is labelled codes from 0, so that two levels are a binary variable."""
    kind = type_of(series)
    if kind == "category":
        levels = series.cat.categories.tolist()
        numbers = [*map(as_number, levels)]
        if np.isnan(numbers).any():
            return series.cat.codes.where(series.notna()).to_numpy(), dict(enumerate(levels))
        # Codes of our own would pass for the numbers that these levels spell.
        if [*map(number_text, numbers)] == levels:
            return series.astype(float).to_numpy(), {}
    if kind in ("category", "identifier", "text"):
        return as_text(series).to_numpy(object, na_value=""), {}
    exact = isinstance(series.dtype, np.dtype) and series.dtype.kind != "b"
    return series.to_numpy() if exact else series.to_numpy(float, na_value=np.nan), {}

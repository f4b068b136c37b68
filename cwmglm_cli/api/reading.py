"""A data file as a DataFrame whose columns keep their types and labels."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from cwmglm_cli.api.keywords import documented
from cwmglm_cli.core.data.dates import DATE_ORDERS
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.files.reading import DataFile
from cwmglm_cli.files.tables import Reading
from cwmglm_cli.stata.options import name_hints
from cwmglm_cli.stata.varlist import Varlist, expand_varlist, listed

_MARKS = {"comma": ",", "point": ".", "dot": ".", "period": ".", "semicolon": ";", "bar": "|"}
_MARKS |= {"tab": "\t", r"\t": "\t", "space": " ", "whitespace": " "}


@documented
def read(
    path: str | os.PathLike[str],
    variables: Varlist | None = None,
    *,
    no_header: bool = False,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    na_values: str | float | Sequence[str | float] | None = None,
    date_order: str | None = None,
) -> pd.DataFrame:
    """Read a file as the commands do.

    Args:
        path: A file in the format of its extension.
        variables: The columns to read, with wildcards and ranges. Default: all.

    Returns:
        A DataFrame. Its `attrs` hold the labels and, for a text file or a sheet, `warnings`.

    >>> read("survey.csv", "age q1-q5", decimal=",", na_values=[-9, "Refused"])
    """
    options = {"no_header": no_header, "encoding": encoding, "delimiter": delimiter, "sheet": sheet}
    # In a list, each element is one value, whatever spaces or commas it holds.
    if not isinstance(na_values, str | None):
        na_values = ",".join(f'"{value}"' for value in listed(na_values))
    stated = options | {"decimal": decimal, "na_values": na_values, "date_order": date_order}
    source = DataFile(os.fspath(path), reading_of(stated, name_hints({"x": variables})))
    return source.read(None if variables is None else expand_varlist(variables, source.columns))


def reading_of(options: Mapping[str, Any], hints: Sequence[str]) -> Reading:
    """The reading options among a command's, checked."""
    encoding, delimiter, decimal, sheet, order = (
        None if (value := options.get(name)) is None else re.sub(r'^"(.+)"$', r"\1", str(value))
        for name in ("encoding", "delimiter", "decimal", "sheet", "date_order")
    )
    delimiter, decimal = (mark and _MARKS.get(mark.lower(), mark) for mark in (delimiter, decimal))
    if delimiter is not None and not re.fullmatch(r"[\t !#-/:-@[-`{-~]", delimiter):
        raise InputError(
            f"--delimiter must be one punctuation mark, tab or space, not '{delimiter}'."
        )
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , (or point or comma), not '{decimal}'.")
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except LookupError, ValueError:
        raise InputError(
            f"'{encoding}' is not an encoding. Common ones are utf-8, cp1252, cp1250 and gbk."
        ) from None
    missing = options.get("na_values")
    if missing is not None:
        missing = tuple(item for text in listed(missing) for item in _items(str(text)))
    order = None if order is None else choose("date-order", order, DATE_ORDERS)
    no_header = bool(options.get("no_header"))
    return Reading(no_header, encoding, delimiter, decimal, sheet, missing, order, tuple(hints))


def _items(text: str) -> list[str]:
    """Commas separate them, or else spaces do. Double quotes hold either."""
    item = r'[^,"\s][^,]*' if "," in re.sub('"[^"]*"', "", text) else r"\S+"
    return [(quoted or bare).strip() for quoted, bare in re.findall(f'"([^"]*)"|({item})', text)]

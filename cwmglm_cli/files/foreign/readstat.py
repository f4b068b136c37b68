"""SPSS and SAS files, and new Stata files, through pyreadstat."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.files.dta.appender import LONGEST_LABEL
from cwmglm_cli.files.dta.missing import MISSING, nan_tags
from cwmglm_cli.files.dta.names import stata_name, valid_names
from cwmglm_cli.files.foreign.storage import storable
from cwmglm_cli.files.tables import library_errors, make_frame, model_column

_SPSS_RESERVED = re.compile("all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with", re.IGNORECASE)
_TEXT = re.compile(r"%[-~]?\d+s")
_STATA_14 = 14  # Writes release 118, which holds Unicode and which every Stata since 14 reads.


class ReadstatTable:
    is_whole_file = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self._meta = self._load(metadataonly=True)[1]
        self.columns = tuple(self._meta.column_names)

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        data, _ = self._load(
            usecols=[*names] or [self.columns[0]], disable_datetime_conversion=True
        )
        return self._frame({name: model_column(data[name]) for name in names}, len(data))

    def copy(self) -> pd.DataFrame:
        data, _ = self._load()
        return self._frame({name: data[name] for name in self.columns}, len(data))

    def _frame(self, columns: Mapping[str, Any], rows: int) -> pd.DataFrame:
        value_labels = {
            name: {float(code): text for code, text in labels.items() if not isinstance(code, str)}
            for name, labels in self._meta.variable_value_labels.items()
        }
        variable_labels = self._meta.column_names_to_labels
        return make_frame(columns, rows, variable_labels=variable_labels, value_labels=value_labels)

    def _load(self, **options: Any) -> tuple[Any, Any]:
        import pyreadstat

        is_sas = self._path.suffix.lower() == ".sas7bdat"
        with library_errors(f"Cannot read {self._path}"):
            read: Any = pyreadstat.read_sas7bdat if is_sas else pyreadstat.read_sav
            data, meta = read(str(self._path), **options)
        return data, meta


def write_dta(frame: pd.DataFrame, path: Path) -> None:
    import pyreadstat

    data = _prepare(frame, valid_names([*map(str, frame.columns)], stata_name))
    attributes, data.attrs = data.attrs, {}
    value_labels: dict[str, Any] = {
        name: {_stata_code(code): text for code, text in labels.items()}
        for name, labels in attributes["value_labels"].items()
        if all(float(code).is_integer() and abs(code) < 2**31 for code in labels)
    }
    lettered = set(value_labels)
    for name in data.select_dtypes("float64").columns:
        values = data[name].to_numpy()
        data[name] = np.where(np.isinf(values), np.nan, values)
        if (tags := nan_tags(values)).any():
            letters = np.array(["", *ascii_lowercase], dtype=object)
            data[name] = np.where(tags > 0, letters[tags], data[name])
            lettered.add(name)
    pyreadstat.write_dta(
        data,
        str(path),
        version=_STATA_14,
        file_label=frame.attrs.get("data_label", "")[:LONGEST_LABEL],
        column_labels={
            n: text[:LONGEST_LABEL] for n, text in attributes["variable_labels"].items()
        },
        variable_value_labels=value_labels,
        missing_user_values={name: [*ascii_lowercase] for name in lettered},
        variable_format={
            n: f for n, f in attributes["stata_formats"].items() if not _TEXT.match(f)
        },
    )


def write_sav(frame: pd.DataFrame, path: Path) -> None:
    import pyreadstat

    data = _prepare(frame, valid_names([*map(str, frame.columns)], _spss_name, str.casefold))
    attributes, data.attrs = data.attrs, {}
    pyreadstat.write_sav(
        data,
        str(path),
        column_labels=attributes["variable_labels"],
        variable_value_labels={
            name: _spss_labels(labels, whole=data[name].dtype.kind == "i")
            for name, labels in attributes["value_labels"].items()
        },
    )


def _prepare(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The data and its attributes under valid names. A name that had to change becomes a label."""
    bare = pd.DataFrame(frame, copy=False)
    data = pd.DataFrame({name: _column(bare.iloc[:, i]) for i, name in enumerate(names)})
    old_name = dict(zip(names, frame.columns, strict=True))
    numeric = data.select_dtypes("number").columns
    labels = frame.attrs.get("variable_labels", {})
    data.attrs["variable_labels"] = {
        name: labels.get(old) or str(old)
        for name, old in old_name.items()
        if labels.get(old) or name != old
    }
    for key in ("value_labels", "stata_formats"):
        given = frame.attrs.get(key, {})
        data.attrs[key] = {
            name: given[old_name[name]] for name in numeric if old_name[name] in given
        }
    return data


def _column(series: "pd.Series[Any]") -> Any:
    series = storable(series)
    kind = pd.api.types.infer_dtype(series)
    if kind == "string":
        return series.astype(object).fillna("").to_numpy()
    if kind not in ("integer", "floating", "boolean"):
        return series.to_numpy()
    values = series.to_numpy(np.float64, na_value=np.nan)
    if kind != "floating" and (np.abs(values) < MISSING["i4"]).all():
        return values.astype(np.int32)
    return values


def _stata_code(code: float) -> int | str:
    letter = int(code) - int(MISSING["i4"])
    return ascii_lowercase[letter - 1] if letter > 0 else int(code)


def _spss_labels(labels: Mapping[float, str], *, whole: bool) -> dict[float, str]:
    """pyreadstat wants codes of the column's own type."""
    codes = [code for code in labels if code < MISSING["i4"] and not (whole and code % 1)]
    return {int(code) if whole else float(code): labels[code] for code in codes}


def _spss_name(name: str) -> str:
    name = re.sub(r"[^\w.]", "_", name).rstrip(".")
    if not name[:1].isalpha() or _SPSS_RESERVED.fullmatch(name):
        name = f"v{name}".replace("v.", "v_", 1)
    return name.encode()[:60].decode(errors="ignore")

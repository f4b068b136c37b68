"""A data frame saved by R's saveRDS, through rdata."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.tables import import_extra, library_errors, make_frame, model_column

_MILLISECONDS = {"Date": 86_400_000, "POSIXct": 1000}


class RdsTable:
    """The format has no index, so the whole file is parsed; columns are converted on demand."""

    is_whole_file = True

    def __init__(self, path: Path) -> None:
        self._rdata = import_extra("rdata", "rds")
        self._failure = f"Cannot read {path}"
        with library_errors(self._failure), warnings.catch_warnings(action="ignore"):
            self._parsed = self._rdata.parser.parse_file(path)
            frame = self._parsed.object
            if "data.frame" not in self._attribute(frame, "class"):
                raise InputError(f"{path} holds no data frame. In R: saveRDS(as.data.frame(x), f).")
            names = map(str, self._attribute(frame, "names"))
            self._vectors = dict(zip(names, frame.value, strict=True))
        self.columns = tuple(self._vectors)

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        return self._frame(names, for_copy=False)

    def copy(self) -> pd.DataFrame:
        return self._frame(self.columns, for_copy=True)

    def _frame(self, names: Sequence[str], *, for_copy: bool) -> pd.DataFrame:
        # rdata warns of each class that it reads as its plain parent.
        with library_errors(self._failure), warnings.catch_warnings(action="ignore"):
            series = {name: self._series(name, dated=for_copy) for name in names}
            return make_frame(
                series if for_copy else {name: model_column(s) for name, s in series.items()},
                len(series[names[0]] if names else self._series(self.columns[0], dated=False)),
                variable_labels={name: self._label(self._vectors[name]) for name in names},
                value_labels={name: self._value_labels(self._vectors[name]) for name in names},
            )

    def _series(self, name: str, *, dated: bool) -> "pd.Series[Any]":
        vector = self._vectors[name]
        series = _as_series(self._convert(vector)).rename(name)
        for kind in self._attribute(vector, "class"):
            if dated and kind in _MILLISECONDS:
                elapsed = series.to_numpy(np.float64, na_value=np.nan) * _MILLISECONDS[kind]
                return pd.Series(np.round(elapsed).astype("datetime64[ms]"))
        return series

    def _label(self, vector: Any) -> str:
        return " ".join(map(str, self._attribute(vector, "label")))

    def _value_labels(self, vector: Any) -> dict[float, str]:
        """haven keeps them as a named vector of codes."""
        if (labels := self._raw_attributes(vector).get("labels")) is None:
            return {}
        pairs = zip(
            self._attribute(vector, "labels"), self._attribute(labels, "names"), strict=False
        )
        return {float(c): str(text) for c, text in pairs if not isinstance(c, str) and c == c}

    def _attribute(self, vector: Any, name: str) -> list[Any]:
        found = self._raw_attributes(vector).get(name)
        return [] if found is None else np.ravel(self._convert(found)).tolist()

    def _raw_attributes(self, vector: Any) -> dict[str, Any]:
        attributes, node = {}, vector.attributes
        while node is not None and node.tag is not None:
            attributes[str(self._convert(node.tag))], node = node.value[0], node.value[1]
        return attributes

    def _convert(self, vector: Any) -> Any:
        return self._rdata.conversion.convert(replace(self._parsed, object=vector))


def _as_series(values: Any) -> "pd.Series[Any]":
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "ib":  # Those with an NA.
        return pd.Series(values.data).convert_dtypes().mask(np.ma.getmaskarray(values))
    if getattr(values, "ndim", 1) > 1:  # A matrix; scale() returns one with a single column.
        matrix = np.asarray(values)
        return pd.Series(matrix[:, 0] if matrix.shape[1] == 1 else list(matrix))
    return pd.Series(values)

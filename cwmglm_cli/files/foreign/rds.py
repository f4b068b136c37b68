"""A data frame saved by R's saveRDS, through rdata."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dateutil.tz import tzlocal

from cwmglm_cli.core.data.types import from_clock
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.tables import Reading, Table, import_extra, library_errors, make_frame


class RdsTable(Table):
    """The format has no index, so the whole file is parsed; columns are converted on demand."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._rdata, self._encoding = import_extra("rdata", "rds"), reading.encoding
        self._failure = f"Cannot read {path}"
        with library_errors(self._failure), warnings.catch_warnings(action="ignore"):
            self._parsed = self._rdata.parser.parse_file(path)
            frame = self._parsed.object
            if "data.frame" not in self._attribute(frame, "class"):
                raise InputError(f"{path} holds no data frame. In R: saveRDS(as.data.frame(x), f).")
            names = map(str, self._attribute(frame, "names"))
            self._vectors = dict(zip(names, frame.value, strict=True))
        self.columns = tuple(self._vectors)

    def read(self, names: Sequence[str], *, for_copy: bool = False) -> pd.DataFrame:
        # rdata warns of each class that it reads as its plain parent.
        with library_errors(self._failure), warnings.catch_warnings(action="ignore"):
            vectors = {name: self._vectors[name] for name in names or self.columns[:1]}
            columns = {name: self._series(vector) for name, vector in vectors.items()}
            labels = {
                n: " ".join(map(str, self._attribute(v, "label"))) for n, v in vectors.items()
            }
            return make_frame(
                {name: columns[name] for name in names},
                len(next(iter(columns.values()))),
                variable_labels=labels,
                value_labels={name: self._value_labels(v) for name, v in vectors.items()},
            )

    def _series(self, vector: Any) -> pd.Series[Any]:
        values, classes = self._convert(vector), self._attribute(vector, "class")
        if "integer64" in classes:  # Its doubles hold the bits of integers.
            whole = np.asarray(values, float).view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min))
        series = _as_series(values)
        series = series.mask(series.isna()) if series.dtype == float else series  # R's NA signals.
        if "factor" in classes:  # A level may be NA itself.
            levels = pd.Series(self._attribute(vector, "levels"))
            cells = levels.array.take(series.fillna(0).to_numpy(int) - 1, allow_fill=True)
            return pd.Series(pd.Categorical(cells, levels.dropna().unique(), "ordered" in classes))
        if {"Date", "POSIXct", "hms"} & set(classes):
            counts = series.to_numpy(float, na_value=np.nan)
            origin = None if "hms" in classes else "1970"
            series = pd.Series(from_clock(counts, origin, 86_400 if "Date" in classes else 1))
        if "POSIXct" in classes:  # As R prints it: in its own zone, or else in this computer's.
            zone = next(filter(None, self._attribute(vector, "tzone")[:1]), tzlocal())
            return pd.Series(pd.DatetimeIndex(series, tz="UTC").tz_convert(zone))
        # haven keeps SPSS's user-missing codes among the values.
        if codes := self._attribute(vector, "na_values"):
            series = series.mask(series.isin(codes))
        limits = self._attribute(vector, "na_range")
        return series.mask(series.between(*limits)) if limits else series

    def _value_labels(self, vector: Any) -> dict[float | str, str]:
        """haven keeps them as a named vector of codes."""
        if (labels := self._raw_attributes(vector).get("labels")) is None:
            return {}
        codes, names = self._attribute(vector, "labels"), self._attribute(labels, "names")
        return {c: str(text) for c, text in zip(codes, names, strict=False) if pd.notna(c)}

    def _attribute(self, vector: Any, name: str) -> list[Any]:
        found = self._raw_attributes(vector).get(name)
        return [] if found is None else np.ravel(self._convert(found)).tolist()

    def _raw_attributes(self, vector: Any) -> dict[str, Any]:
        attributes, node = {}, vector.attributes
        while node is not None and node.tag is not None:
            attributes[str(self._convert(node.tag))], node = node.value[0], node.value[1]
        return attributes

    def _convert(self, vector: Any) -> Any:
        options: Any = {"constructor_dict": {}, "default_encoding": self._encoding}
        return self._rdata.conversion.convert(replace(self._parsed, object=vector), **options)


def _as_series(values: Any) -> pd.Series[Any]:
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "ib":  # Those with an NA.
        return pd.Series(values.data).convert_dtypes().mask(np.ma.getmaskarray(values))
    if getattr(values, "ndim", 1) > 1:  # A matrix; scale() returns one with a single column.
        matrix = np.asarray(values)
        return pd.Series(matrix[:, 0] if matrix.shape[1] == 1 else list(matrix))
    return pd.Series(values)

"""Parquet files and folders, through pyarrow."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from cwmglm_cli.core.data.types import as_number, typed
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.tables import TEXT, Reading, Table, library_errors, make_frame

_ATTRIBUTES = b"PANDAS_ATTRS"  # Where pandas keeps `attrs`, and so where we keep labels.
_KEPT = ("variable_labels", "value_labels", "notes", "bases")


class ParquetTable(Table):
    def __init__(self, path: Path, reading: Reading | None = None) -> None:
        self._failure, open_as = f"Cannot read {path}", partial(dataset.dataset, path.absolute())
        with library_errors(self._failure):
            data = open_as(partitioning="hive")
            # In a folder's name, such as zip=007, a code would be read as a number.
            coded = re.findall(r"/([^/=]+)=(?:\+|0\d)", "".join(data.files))
            if coded and path.is_dir():
                found = data.partitioning.schema
                keys = {key.name: "string" if key.name in coded else key.type for key in found}
                data = open_as(partitioning=dataset.HivePartitioning(pa.schema(keys)))
            parts = sorted(data.get_fragments(), key=lambda part: _natural(part.path))
            # The first file alone would decide the columns.
            schemas = [data.schema, *(part.physical_schema for part in parts)]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            self._data = dataset.FileSystemDataset(parts, schema, data.format, data.filesystem)
            self._rows = self._data.count_rows()
        self.columns = tuple(n for n in schema.names if not re.match("__.*_\\d*__$", n))
        if not self.columns:
            raise InputError(f"{path} holds no Parquet data.")

    def read(self, names: Sequence[str], *, for_copy: bool = False) -> pd.DataFrame:
        with library_errors(self._failure):
            columns = {name: self._column(name, for_copy) for name in names}
        stored = json.loads((self._data.schema.metadata or {}).get(_ATTRIBUTES, "{}"))
        described = {key: stored.get(key, {}) for key in _KEPT}
        for name, labels in described["value_labels"].items():
            if name in columns and columns[name].dtype.kind in "iuf":  # JSON's keys are text.
                codes = [code if np.isnan(as_number(code)) else float(code) for code in labels]
                described["value_labels"][name] = dict(zip(codes, labels.values(), strict=True))
        return make_frame(columns, self._rows, **described)

    def _column(self, name: str, for_copy: bool) -> Any:
        """One column at a time, so that only one is ever in memory twice."""
        column = self._data.to_table(columns=[name], use_threads=False).column(0)
        if pa.types.is_decimal(column.type) and not for_copy:
            with suppress(pa.ArrowInvalid):  # Longer integers are left to become text.
                column = column.cast(pa.float64() if column.type.scale else pa.int64())
        types: dict[Any, Any] = {pa.string(): TEXT, pa.large_string(): TEXT}
        if pa.types.is_integer(column.type) and column.null_count:
            types[column.type] = pd.array(np.zeros(0, column.type.to_pandas_dtype())).dtype
        # The copy lets go of Arrow's memory, and of its read-only views.
        return column.to_pandas(types_mapper=types.get, date_as_object=for_copy).copy()


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    def stored(series: pd.Series[Any]) -> pd.Series[Any]:
        return typed(series) if pd.api.types.infer_dtype(series).startswith("mixed") else series

    columns = pd.DataFrame(frame, copy=False).items()
    data = pd.DataFrame({str(name): stored(series) for name, series in columns}, copy=False)
    data.attrs = {key: frame.attrs.get(key, {}) for key in _KEPT}
    data.to_parquet(path, engine="pyarrow", index=False)


def _natural(path: str) -> list[Any]:
    """Sorts part.2 before part.10."""
    return [int(text) if index % 2 else text for index, text in enumerate(re.split(r"(\d+)", path))]

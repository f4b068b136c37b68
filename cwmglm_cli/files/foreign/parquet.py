"""Parquet files and folders, through pyarrow."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.foreign.storage import single_typed
from cwmglm_cli.files.tables import Column, import_extra, library_errors, make_frame, model_column

_ATTRIBUTES = b"PANDAS_ATTRS"  # Where pandas keeps `attrs`, and so where we keep labels.


class ParquetTable:
    is_whole_file = True

    def __init__(self, path: Path) -> None:
        self._failure = f"Cannot read {path}"
        datasets = import_extra("pyarrow.dataset", "parquet")
        with library_errors(self._failure):
            self._data = datasets.dataset(path.absolute(), format="parquet", partitioning="hive")
            parts = sorted(self._data.get_fragments(), key=lambda part: _natural(part.path))
            self._data = datasets.FileSystemDataset(
                parts, self._data.schema, self._data.format, self._data.filesystem
            )
            self._rows = self._data.count_rows()
        self.columns = tuple(n for n in self._data.schema.names if not re.match("__.*_\\d*__$", n))
        if not self.columns:
            raise InputError(f"{path} holds no Parquet data.")

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        with library_errors(self._failure):
            return self._frame({name: self._column(name) for name in names})

    def copy(self) -> pd.DataFrame:
        with library_errors(self._failure):
            table = self._data.to_table(columns=list(self.columns))
            data = table.to_pandas(ignore_metadata=True, types_mapper=_nullable_integer)
            return self._frame({name: data[name] for name in self.columns})

    def _column(self, name: str) -> Column:
        """One column at a time, so that only one is ever in memory twice."""
        column = self._data.to_table(columns=[name], use_threads=False).column(0)
        values = model_column(column.to_pandas().rename(name))
        return values.copy()  # Lets go of Arrow's memory, and of its read-only views.

    def _frame(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        attributes = json.loads((self._data.schema.metadata or {}).get(_ATTRIBUTES, "{}"))
        value_labels = {
            name: {float(code): text for code, text in labels.items()}
            for name, labels in attributes.get("value_labels", {}).items()
        }
        labels = attributes.get("variable_labels", {})
        return make_frame(columns, self._rows, variable_labels=labels, value_labels=value_labels)


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    import_extra("pyarrow", "parquet")
    bare = pd.DataFrame(frame, copy=False)
    data = pd.DataFrame({str(name): single_typed(bare[name]) for name in bare.columns}, copy=False)
    data.attrs = {key: frame.attrs.get(key, {}) for key in ("variable_labels", "value_labels")}
    data.to_parquet(path, engine="pyarrow", index=False)


def _natural(path: str) -> list[Any]:
    """Sorts part.2 before part.10."""
    return [int(text) if index % 2 else text for index, text in enumerate(re.split(r"(\d+)", path))]


def _nullable_integer(arrow_type: Any) -> Any:
    name = str(arrow_type)
    is_integer = re.fullmatch(r"u?int\d+", name)
    return (
        pd.api.types.pandas_dtype(name.replace("u", "U").replace("i", "I")) if is_integer else None
    )

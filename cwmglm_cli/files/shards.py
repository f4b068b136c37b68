"""A Parquet data set cut into runs of row groups, each of which another machine can read."""

import copy
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.foreign.parquet import ParquetTable
from cwmglm_cli.files.tables import PARQUET_SUFFIXES, for_a_model, library_errors

# Shards depend on the data alone, so that sums keep their order on any cluster.
_WANTED_SHARDS = 16
_MOST_ROWS_A_SHARD = 1_000_000


class _RowGroup(NamedTuple):
    path: str
    stamp: tuple[int, int]
    partition: Any
    number: int
    rows: int


class Shard(NamedTuple):
    """Consecutive rows of a data set. It holds only their addresses."""

    first_row: int
    groups: list[_RowGroup]


def is_parquet(path: Path) -> bool:
    """Whether the path names a Parquet file or a folder of them."""
    return path.is_dir() or path.suffix.lower() in PARQUET_SUFFIXES


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


class ShardedParquet(ParquetTable):
    """Opening it reads the files' footers, and no rows."""

    def __len__(self) -> int:
        return int(self._rows)

    def shards(self) -> list[Shard]:
        """All the rows, in order. A row group is never divided."""
        with library_errors(self._failure):
            groups = [
                _RowGroup(file.path, stamp, file.partition_expression, group.id, group.num_rows)
                for file in self._data.get_fragments()
                for stamp in [_stamp(file.path)]
                for group in file.row_groups
                if group.num_rows
            ]
        most = min(_MOST_ROWS_A_SHARD, len(self) / _WANTED_SHARDS)
        shards, first_row = [Shard(0, [])], 0
        for group in groups:
            if shards[-1].groups and first_row + group.rows - shards[-1].first_row > most:
                shards.append(Shard(first_row, []))
            shards[-1].groups.append(group)
            first_row += group.rows
        return shards

    def shard_reader(self, names: Sequence[str]) -> Callable[[Shard], pd.DataFrame]:
        """Gives the rows that `read` would give at a shard's place. It is small to send."""
        bare = self._with_groups([])
        return lambda shard: for_a_model(bare._with_groups(shard.groups).read(names))

    def _with_groups(self, groups: Sequence[_RowGroup]) -> ShardedParquet:
        data, part = self._data, copy.copy(self)
        with library_errors(f"{self._failure} on a worker"):
            # A lost shard is read again, and must then hold what it held before.
            if changed := [g.path for g in groups if _stamp(g.path) != g.stamp]:
                raise InputError(f"{changed[0]} changed during the run. Run the command again.")
            fragments = [
                data.format.make_fragment(g.path, data.filesystem, g.partition, [g.number])
                for g in groups
            ]
            part._data = type(data)(fragments, data.schema, data.format, data.filesystem)
        part._rows = sum(group.rows for group in groups)
        return part

"""A Parquet data set as shards that a cluster's workers read, with `if` and `in` applied."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Shards
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.stata.options import needed_columns
from cwmglm_cli.stata.rows import row_range, select_rows, with_weight
lazy from cwmglm_cli.api.cluster import Cluster
lazy from cwmglm_cli.files.shards import Shard, ShardedParquet, is_parquet


class ParquetData:
    """The data's description. No row is read on this machine."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path).expanduser()
        if not path.exists():
            raise InputError(f"There is no file {path}.")
        if not is_parquet(path):
            raise InputError(f"Workers read only Parquet. Read {path} into a DataFrame first.")
        self._table = ShardedParquet(path)
        self.columns = self._table.columns

    def check_fits_here(self, specification: Specification, option: str) -> None:
        """Refuse an option that needs all the rows on this machine, if they are too many."""
        rows, columns = len(self._table), len(needed_columns(specification, self.columns))
        task = f"{option} needs all {rows:,} rows on this machine, which"
        check_memory(3 * 8 * rows * columns, task, "Leave it out, or use a part of the data.")

    def sources(
        self, cluster: Cluster, specification: Specification
    ) -> tuple[Shards[Source], list[str]]:
        """The shards on the workers, and notes on their selection."""
        names, total = needed_columns(specification, self.columns), len(self._table)
        if_, in_ = specification.if_, specification.in_
        span = row_range(in_, total) if in_ else slice(0, total)
        read = self._table.shard_reader(names)

        def load(shard: Shard) -> tuple[Source, list[str]]:
            frame = with_weight(read(shard), specification)
            selected, notes = _select(frame, shard.first_row, total, if_, span)
            return Source(frame, selected, shard.first_row), notes

        loaded = cluster.load(load, self._table.shards())
        notes = [note for own in loaded.collect(lambda pair: pair[1]) for note in own]
        return loaded.map(lambda pair: pair[0]), notes[:1]


def _select(
    frame: pd.DataFrame, first_row: int, total: int, if_: str | None, span: slice
) -> tuple[Array | None, list[str]]:
    """`select_rows` for one shard, in which `span`, `_n` and `_N` count rows of the whole."""
    first, last = max(span.start - first_row, 0) + 1, min(span.stop - first_row, len(frame))
    if first > last:
        return np.zeros(len(frame), bool), []
    if if_:
        counts: dict[str, Any] = {"_n": first_row + 1 + np.arange(len(frame)), "_N": total}
        frame = frame.assign(**{n: v for n, v in counts.items() if n not in frame})
    selected, notes = select_rows(frame, if_, f"{first}/{last}")
    place = f"In rows {first_row + first:,} to {first_row + last:,} alone,"
    return selected, [f"{place} {note}" for note in notes]

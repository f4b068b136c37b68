"""What every call does first: find its rows, and set up where it runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import pandas as pd

from cwmglm_cli.api.sharding import ParquetData
from cwmglm_cli.core.data.sample import LocalShards, Shards
from cwmglm_cli.core.data.stacked import refuse_stacked
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.runtime import Progress, running
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.stata.rows import select_rows, with_weight
lazy from cwmglm_cli.api.cluster import Cluster, connect

type Data = pd.DataFrame | str | os.PathLike[str]
"""A DataFrame or, with a scheduler, the path of a Parquet data set."""
type Opened = pd.DataFrame | ParquetData

_cluster: ContextVar[Cluster] = ContextVar("cluster")


@contextmanager
def execution(
    jobs: int | None = None, scheduler: str | None = None, progress: Progress | None = None
) -> Iterator[None]:
    """Run the core on this machine's threads, or on the Dask cluster at `scheduler`."""
    if scheduler is None:
        with running(jobs, None, progress):
            yield
        return
    with connect(scheduler) as cluster, running(jobs, cluster.schedule, progress):
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)


def opened(data: Data, scheduler: str | None) -> Opened:
    """The DataFrame, or the data set that the cluster's workers are to read."""
    if scheduler is None or not isinstance(data, str | os.PathLike):
        return _checked(data)
    return ParquetData(data)


def _checked(data: object) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame):
        is_path = isinstance(data, str | os.PathLike)
        raise InputError(
            f"The data must be a pandas DataFrame, not {type(data).__name__}."
            + " Only fit and select take a Parquet path, and only with a scheduler." * is_path
        )
    return data


def column_names(data: Opened) -> list[str]:
    """The data's variables."""
    columns = data.columns if isinstance(data, ParquetData) else _checked(data).columns
    return [str(name) for name in columns]


def weight_column(data: pd.DataFrame, specification: Specification) -> list[str]:
    """The model's weight, if it has one and the data have it too."""
    weight = specification.weight
    return [weight] if weight and weight in column_names(data) else []


def source_of(data: pd.DataFrame, if_: str | None, in_: str | None) -> tuple[Source, list[str]]:
    """The data with the rows that `if` and `in` select, and notes on that selection."""
    selected, notes = select_rows(_checked(data), if_, in_)
    return Source(data, selected), notes


def own_source(data: pd.DataFrame, specification: Specification) -> tuple[Source, list[str]]:
    """`source_of` under a model's own `if`, `in` and weight."""
    s = specification
    return source_of(with_weight(_checked(data), s), s.if_, s.in_)


def sources_of(
    data: Opened, specification: Specification, gathered_by: str | None = None
) -> tuple[Shards[Source], list[str]]:
    """The shards that a specification is fitted to, and notes on their selection.

    `gathered_by` names an option that will bring all the rows to this machine.
    """
    if isinstance(data, ParquetData):
        if gathered_by:
            data.check_fits_here(specification, gathered_by)
        return data.sources(_cluster.get(), specification)
    source, notes = own_source(data, specification)
    return LocalShards([source]), notes


def one_sample(
    data: Opened, specification: Specification, gathered_by: str | None = None
) -> tuple[Shards[Source], list[str]]:
    """`sources_of`, unless they are several imputations."""
    sources, notes = sources_of(data, specification, gathered_by)
    sources.collect(refuse_stacked)
    return sources, notes

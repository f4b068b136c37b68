"""Data that hold several imputations, one after another."""

import numpy as np
import pandas as pd

from cwmglm_cli.core.data.kinds import read_column
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.imputation_numbers import number_columns
from cwmglm_cli.core.limits import MAX_IMPUTATIONS


def refuse_stacked(source: Source) -> None:
    """Each row is there many times, so the standard errors would be far too small."""
    for name in number_columns(source.frame.columns)[:1]:
        numbers = read_column(source, name)[0]
        if len(np.unique(numbers[~np.isnan(numbers)])) > 1:
            raise InputError(
                f"The data are several imputations, numbered in {name}. As one sample, their "
                "standard errors would be far too small. Use `fit --pool`, or choose one with "
                f'--if "{name} == 1".'
            )


def imputations(data: pd.DataFrame) -> list[pd.DataFrame]:
    """The completed copies, without the original, which is number 0."""
    if not (names := number_columns(data.columns)):
        raise InputError(
            "--pool needs a file from `impute --m`, whose column .imp or _imp numbers the "
            "imputations. These data have no such column."
        )
    numbers, words = read_column(Source(data), names[0])
    if words or not (numbers >= 0).all():
        raise InputError(f"{names[0]} must number every row's imputation, with 0 for the original.")
    distinct, sizes = np.unique(numbers, return_counts=True)
    if not 2 <= (count := (distinct > 0).sum()) <= MAX_IMPUTATIONS:
        raise InputError(
            f"--pool takes 2 to {MAX_IMPUTATIONS:,} imputations, and {names[0]} has {count:,}."
        )
    if sizes.min() < sizes.max():
        raise InputError(
            f"The imputations have from {sizes.min():,} to {sizes.max():,} rows, but each must "
            "have them all. In Stata, `mi convert flong` first. To leave rows out, use --if."
        )
    copies = np.argsort(numbers, kind="stable").reshape(len(distinct), -1)[distinct > 0]
    return [data.take(rows).reset_index(drop=True) for rows in copies]

"""Wide data, with a column for each occasion, as long data with a row for each."""

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.table import Source, column_of, without_attrs
from cwmglm_cli.core.data.types import BY_COLUMN, Series, type_of, typed
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.specification import Specification


def lengthened(source: Source, s: Specification) -> Source:
    """Those of the model's variables that the data have. An absent response column is blank."""
    if not s.wide or source.occasions > 1:
        return source
    frame, attrs = without_attrs(source.frame), source.frame.attrs
    wide, count = dict(s.wide), s.occasions
    task = f"{len(frame):,} subjects on {count:,} occasions"
    check_memory(8 * len(frame) * count * (len(s.variables) + 4), task, "Use fewer variables.")
    present, long = set(map(str, frame.columns)), dict[str, Series]()
    rows, occasions = np.divmod(np.arange(len(frame) * count), count)
    for name in s.variables:
        if name == s.time and s.times:
            long[name] = pd.Series(np.array(s.times)[occasions])
        elif name not in wide and name in present:
            long[name] = column_of(frame, name).take(rows)
        elif name in wide and (name == s.y or present.intersection(wide[name])):
            stacked = _stacked(frame, wide[name], present if name == s.y else {*wide[name]})
            long[name] = stacked.take(occasions * len(frame) + rows)
    result = pd.DataFrame({name: own.reset_index(drop=True) for name, own in long.items()})
    result.attrs = dict(attrs)
    for key in {*BY_COLUMN}.intersection(attrs) - {"variable_labels"}:
        firsts = {name: attrs[key].get(columns[0]) for name, columns in wide.items()}
        result.attrs[key] = attrs[key] | {n: own for n, own in firsts.items() if own}
    selected = None if source.selected is None else source.selected[rows]
    return Source(result, selected, source.first_row, count)


def _stacked(frame: pd.DataFrame, names: tuple[str, ...], wanted: set[str]) -> Series:
    """One column after another. A column that is all blank has no type of its own."""
    columns = {name: typed(column_of(frame, name)) for name in names if name in wanted}
    if not (columns := {name: own for name, own in columns.items() if own.notna().any()}):
        return pd.Series(np.full(len(frame) * len(names), np.nan))
    types = {type_of(own).replace("category", "text"): name for name, own in columns.items()}
    if len(types) > 1:
        (first, one), (second, other) = list(types.items())[:2]
        raise InputError(
            f"{one} and {other} are occasions of one variable, but the first is a {first} column "
            f"and the second a {second} column. If a word means missing, list it in --na-values."
        )
    if all(type_of(own) == "category" for own in columns.values()):
        fullest = sorted((own.cat.categories for own in columns.values()), key=len, reverse=True)
        levels = list(dict.fromkeys(level for own in fullest for level in own))
        columns = {name: own.cat.set_categories(levels) for name, own in columns.items()}
    blank = next(iter(columns.values())).iloc[:0].reindex(range(len(frame)))
    return pd.concat([columns.get(name, blank) for name in names], ignore_index=True)


def widened(frame: pd.DataFrame, s: Specification, keys: Array, occasions: Array) -> pd.DataFrame:
    """The inverse of `lengthened`. Rows that have the same key become one."""
    wide, (_, firsts, places) = dict(s.wide), np.unique(keys, True, True)
    columns, sources = {}, {}
    for name in (name for name in frame.columns if name != s.time or not s.times):
        for occasion, column in enumerate(wide.get(name, [name])):
            own = np.flatnonzero(occasions == occasion) if name in wide else firsts
            columns[column] = frame[name].take(own).set_axis(places[own])
            sources[column] = name
    result = pd.DataFrame(columns, index=range(len(firsts)))
    result.attrs = {
        key: {column: own[name] for column, name in sources.items() if name in own}
        for key, own in frame.attrs.items()
    }
    return result

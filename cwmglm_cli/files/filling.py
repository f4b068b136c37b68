"""Write a copy of a data file with some blank cells filled, and with the columns that flag them."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from cwmglm_cli.files.dta.layout import STRL
from cwmglm_cli.files.dta.reader import StataTable
from cwmglm_cli.files.reading import DataFile
from cwmglm_cli.files.writing import ColumnWriter, write_frame


def write_filled(
    source: DataFile, completed: pd.DataFrame, flags: Mapping[str, str], out: str | Path
) -> None:
    """`completed` has every column, and `flags` names the flag of each one that was filled.

    In the source's own format the other bytes are kept, as they are when columns are added.
    """
    writer = ColumnWriter(source, Path(out).expanduser(), write_back=False, replace=True)
    columns = pd.DataFrame(completed, copy=False)[[*flags, *flags.values()]].copy()
    with source.table() as table:
        in_place = writer.appends_bytes(table)
        for name in flags if in_place and isinstance(table, StataTable) else ():
            assert isinstance(table, StataTable)
            in_place &= table.kind(name) != STRL
            if table.kind(name).startswith("S"):
                # Observed cells keep their bytes, and a fill copies those of its level.
                cells, filled = table.stored([name])[name], columns[flags[name]].to_numpy() == 1
                spelt = dict(zip(columns[name].str.strip()[~filled], cells[~filled], strict=True))
                cells[filled] = [spelt.get(text.strip(), text) for text in columns[name][filled]]
                columns[name] = pd.Series(cells, columns.index, object)
    if not in_place:
        return write_frame(completed, out)
    labels = {flag: completed.attrs["variable_labels"][flag] for flag in flags.values()}
    columns.attrs = {"variable_labels": labels, "flags": dict(flags)}
    columns.attrs["from_text"] = completed.attrs.get("from_text", ())
    return writer.write(columns)

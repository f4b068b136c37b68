"""Turn columns into the cells of delimited text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from msgspec.json import encode

from cwmglm_cli.core.data.types import Series, as_text, cell_text, typed
from cwmglm_cli.files.cells import MISSING_TEXT

BLOCK_CELLS = 2**17
_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]|-inf|-\d+:\d\d:[\d.]+")


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal_mark: str = "."
    missing_word: str = ""

    @property
    def missing(self) -> str:
        return "NA" if self.delimiter == " " else self.missing_word

    def text(self, text: str, *, guard: bool = True) -> str:
        """A text cell. A leading apostrophe keeps a spreadsheet from running it as a formula."""
        if guard and re.match(r"'*[=+\-@\t\r]", text) and not _NUMBER.fullmatch(text):
            text = f"'{text}"
        # A spreadsheet may split on a separator other than ours, so quote them all.
        if re.search(r'[",;\t\r\n]', text) or self.delimiter in text or text in MISSING_TEXT[1:]:
            text = '"' + text.replace('"', '""') + '"'
        return text or self.missing

    def cells(self, series: Series, *, guard: bool = True) -> list[str]:
        if (series := typed(series)).dtype.kind == "f" and len(series):
            return self._floats(series)
        codes, levels = pd.factorize(as_text(series) if series.dtype == object else series)
        if series.dtype.kind in "iu":
            texts = [*map(str, levels.tolist())]
        else:
            texts = [self.text(cell_text(level), guard=guard) for level in levels.tolist()]
        cells: list[str] = np.array([*texts, self.missing], dtype=object)[codes].tolist()
        return cells

    def _floats(self, series: Series) -> list[str]:
        """The shortest digits that read back as the same double."""
        values = series.to_numpy(np.float64, na_value=np.nan)
        text = encode(values.tolist()).decode()[1:-1] + ","  # Several times faster than repr.
        cells = text.replace(".0,", ",").replace("null", self.missing).split(",")[:-1]
        for row in np.flatnonzero(np.isinf(values)).tolist():
            cells[row] = "inf" if values[row] > 0 else "-inf"
        if self.decimal_mark == ",":
            form = '"%s"' if self.delimiter == "," else "%s"
            return [form % cell.replace(".", ",") if "." in cell else cell for cell in cells]
        return cells


def text_blocks(frame: pd.DataFrame, delimiter: str) -> Iterator[bytes]:
    """The table in UTF-8. Columns that were copied from a text file get no formula guard.

    A missing value is blank, but NA in the columns that `attrs["na_word"]` names.
    """
    bare = pd.DataFrame(frame, copy=False)  # Without attrs, which pandas copies at every step.
    # An empty line would be skipped, and the row lost.
    worded = frame.attrs.get("na_word", ()) if frame.shape[1] > 1 else frame.columns
    dialects = [Dialect(delimiter, ".", "NA" * (name in worded)) for name in frame.columns]
    guards = [name not in frame.attrs.get("from_text", ()) for name in frame.columns]
    names = [Dialect(delimiter).text(str(n), guard=g) for n, g in zip(bare, guards, strict=True)]
    yield (delimiter.join(names) + "\n").encode()
    step = max(1000, BLOCK_CELLS // max(1, len(guards)))
    for start in range(0, len(frame), step):
        columns = [
            dialect.cells(bare.iloc[start : start + step, position], guard=guards[position])
            for position, dialect in enumerate(dialects)
        ]
        yield ("\n".join(map(delimiter.join, zip(*columns, strict=True))) + "\n").encode()

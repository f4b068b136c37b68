"""The rows that Stata's `if` and `in` qualifiers select, and their weights."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.stata.evaluation import Evaluation
from cwmglm_cli.stata.expression import is_expression, variables_in
from cwmglm_cli.stata.parsing import excerpt
from cwmglm_cli.stata.varlist import Columns


def select_rows(
    frame: pd.DataFrame, if_: str | None, in_: str | None
) -> tuple[NDArray[np.bool_] | None, list[str]]:
    """A mask of the rows to use (None for all, when nothing is asked), and notes for the user."""
    if not if_ and not in_:
        return None, []
    mask = np.zeros(len(frame), dtype=bool)
    mask[row_range(in_, len(frame)) if in_ else slice(None)] = True
    if not if_:
        return mask, []
    evaluation = Evaluation(frame, if_)
    true, doubtful = evaluation.result.truth()
    mask &= true
    return mask, _missing_notes(evaluation, mask & doubtful)


def with_weight(frame: pd.DataFrame, specification: Specification) -> pd.DataFrame:
    """A weight that is an expression becomes a column of that name, if the data have its parts."""
    weight, columns = specification.weight, Columns(list(frame.columns))
    if not weight or weight in columns or not is_expression(weight):
        return frame
    try:
        variables_in(weight, columns)
    except InputError:
        return frame
    try:
        return frame.assign(
            **{weight: np.broadcast_to(Evaluation(frame, weight).result.numbers(), len(frame))}
        )
    except InputError as error:
        raise InputError(str(error).replace("--if", "the weight")) from None


def row_range(text: str, rows: int) -> slice:
    """The rows that an `in` qualifier names, out of so many."""
    bound = r"\s*([fl]|-?[0-9]{1,18})\s*"
    match = re.fullmatch(f"{bound}(?:/{bound})?", text.lower())
    if not match:
        raise InputError(
            f"Cannot read --in '{excerpt(text)}'. Give a row or a range: 5, 1/500, 501/l or "
            "-10/l, where f is the first row and l the last."
        )
    first, last = (int({"f": "1", "l": "-1"}.get(end, end)) for end in match.groups(match[1]))
    first, last = (end + rows + 1 if end < 0 else end for end in (first, last))
    if not (1 <= first <= rows and 1 <= last <= rows):
        raise InputError(f"--in {excerpt(text)} is out of range: the data has {rows:,} rows.")
    if first > last:
        raise InputError(f"--in {excerpt(text)} runs backwards: put the earlier row first.")
    return slice(first - 1, last)


def _missing_notes(evaluation: Evaluation, surprising: NDArray[np.bool_]) -> list[str]:
    if not (count := int(surprising.sum())):
        return []
    names = ", ".join(
        name
        for name, column in evaluation.variables.items()
        if not column.is_text and (column.missing & surprising).any()
    )
    advice = f" Add '& !missing({names})' to leave such rows out." if names else ""
    return [
        f"--if selects {count:,} row{'s' * (count > 1)} with a missing value of "
        f"{names or 'a computed quantity'}: as in Stata, missing is greater than any number."
        + advice
    ]

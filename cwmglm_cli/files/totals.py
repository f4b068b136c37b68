"""Know a row of totals by its arithmetic."""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array

_WORDS = "(sub)?totaa?l[es]?|sum(me|ma)?|(ins)?gesamt|average|mean|итого|合計|合计"
LABEL = rf"(?i)(^|\W)({_WORDS})(\W|$)"
_LEAST_TERMS = 8


def total_rows(columns: Sequence[Array], labelled: list[int], lone: list[int]) -> list[int]:
    """The rows that total others.

    `labelled` have a word such as Total. The `lone` ones are at an end, and have it to themselves.
    """
    for rows in filter(None, [labelled, *([row] for row in lone)]):
        filled = [values for values in columns if not np.isnan(values[rows]).all()]
        holding = sum(_hold_totals(values, rows, set(rows) <= set(lone)) for values in filled)
        if holding and 2 * holding >= len(filled):
            return rows
    return [*_sums_of_the_rest(columns)] if columns else []


def _hold_totals(values: Array, rows: list[int], lone: bool) -> bool:
    """Whether most are the sum of the rows since the last label, up to the next, or of them all.

    A lone label may also hold the mean, or any value that is far beyond the others.
    """
    own, others = values[rows], np.delete(values, rows)
    if np.count_nonzero(others := others[~np.isnan(others)]) < 2:
        return False
    mean = others.mean()
    is_mean = np.isclose(own[0], [round(mean, digits) for digits in range(1, 9)], 1e-9, 0).any()
    if lone and (is_mean or abs(own[0]) > 2 * np.abs(others).max()) and own[0] not in others:
        return True
    terms = np.nan_to_num(values)
    terms[rows] = 0
    sums, counts = (np.diff(np.cumsum(v)[[*rows, -1]], prepend=0) for v in (terms, terms != 0))
    sums, grand = np.where(counts > 1, sums, np.nan), [*[np.nan] * (len(rows) - 1), others.sum()]
    matches = np.isclose(np.array([sums[:-1], sums[1:], grand, grand[::-1]]), own, 2e-3, 0)
    return bool(2 * matches.any(axis=0).sum() > len(own))


def _sums_of_the_rest(columns: Sequence[Array]) -> Iterator[int]:
    """Rows that are, in each column, the sum of all above or of all below.

    That happens by chance too, so three more signs are needed: being at an end of the table, and
    in each column a value that no other row has, or one far beyond those that it sums.
    """
    for step in (1, -1):
        turned = [values[::step] for values in columns]
        rows = np.arange(_LEAST_TERMS, len(turned[0]))
        for values in turned:
            if len(rows):
                above = np.nancumsum(values)[rows - 1]
                rows = rows[~(np.abs(above - values[rows]) > 1e-6 * np.abs(above))]
        rows = rows[np.any([np.nan_to_num(values[rows]) != 0 for values in turned], axis=0)]
        for row in np.unique(np.r_[rows[:5], rows[-5:]]).tolist():
            summed = [
                v for v in turned if v[row] == v[row] and np.count_nonzero(v[:row]) >= _LEAST_TERMS
            ]
            beyond = sum(abs(v[row]) > 2 * np.fmax.reduce(np.abs(v[:row])) for v in summed)
            unique = sum(np.count_nonzero(v == v[row]) == 1 for v in summed)
            if beyond + unique + all(np.isnan(v[row + 1 :]).all() for v in summed) >= 3:
                yield row if step == 1 else len(turned[0]) - 1 - row

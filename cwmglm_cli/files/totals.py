"""Know a row of totals by its arithmetic."""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array

_WORDS = "(sub)?totaa?l[es]?|sum(me|ma)?|(ins)?gesamt|average|mean|итого|合計|合计"
LABEL = rf"(?i)(^|\W)({_WORDS})(\W|$)"
_LEAST_TERMS = 8


def total_rows(columns: Sequence[Array], labelled: Array) -> Array:
    """The rows that total others. `labelled` are those with a word such as Total."""
    if not columns:
        return labelled[:0]
    if len(labelled) and any(_labels_hold_totals(values, labelled) for values in columns):
        return labelled
    return np.array([*_sums_of_the_rest(columns)], int)


def _labels_hold_totals(values: Array, labelled: Array) -> bool:
    """Whether most are the sum of the rows since the last label, up to the next, or of them all.

    A lone label may also hold the mean, or any value that is far beyond the others.
    """
    own, others = values[labelled], np.delete(values, labelled)
    if np.count_nonzero(others := others[~np.isnan(others)]) < 2:
        return False
    if len(own) == 1 and abs(own[0]) > 2 * np.abs(others).max() and len(others) >= _LEAST_TERMS:
        return True
    if len(own) == 1 and own[0] not in others and abs(own[0] - others.mean()) < 0.02 * others.std():
        return True
    terms = np.nan_to_num(values)
    terms[labelled] = 0
    sums, counts = (np.diff(np.cumsum(v)[[*labelled, -1]], prepend=0) for v in (terms, terms != 0))
    sums = np.where(counts > 1, sums, np.nan)
    grand = np.r_[np.full(len(own) - 1, np.nan), others.sum()]
    matches = np.isclose([sums[:-1], sums[1:], grand, grand[::-1]], own, 2e-3, 0)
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

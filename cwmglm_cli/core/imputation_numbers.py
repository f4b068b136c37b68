"""The columns by which programs number their imputations."""

from collections.abc import Iterable

# Ours and mice's, ours in Stata and in SPSS, and those of Stata's mi, SPSS and SAS.
_NUMBER_COLUMNS = (".imp", "_imp", "v_imp", "_mi_m", "Imputation_", "_Imputation_")


def number_columns(columns: Iterable[object]) -> list[str]:
    """Those that number imputations. The first counts."""
    return [name for name in map(str, columns) if name in _NUMBER_COLUMNS]

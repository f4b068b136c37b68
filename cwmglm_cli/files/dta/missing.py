"""Stata's missing values: `.`, and `.a` to `.z`, which are the 27 codes above a type's range.

In memory they are NaNs that carry the letter in their spare bits, so that copies keep it.
"""

import numpy as np

from cwmglm_cli.core.arrays import Array

MISSING = {"i1": 101, "i2": 32_741, "i4": 2_147_483_621, "f4": 2.0**127, "f8": 2.0**1023}
_NAN_BITS = np.float64(np.nan).view(np.uint64)


def with_nans(stored: Array, release: int) -> Array:
    """A variable's numbers, as wide as its missing values need."""
    kind = stored.dtype.str[1:]
    first = MISSING[kind] if release >= 113 or kind[0] == "f" else np.iinfo(stored.dtype).max
    missing = ~(stored < first)
    if release <= 105 and kind == "f8":
        missing |= stored == 2.0**333
    if not missing.any():
        return stored
    with np.errstate(all="ignore"):
        letters = (stored[missing].astype(np.float64) - first) / _step(kind)
        tags = np.where(np.isin(letters, np.arange(27)), letters, 0).astype(np.uint64)
        values = stored.astype(float if tags.any() else np.promote_types(kind, "f4"), copy=False)
    values[missing] = (tags | _NAN_BITS).view(np.float64)
    return values


def with_codes(values: Array, kind: str) -> Array:
    """The inverse of `with_nans`, for doubles. What the type cannot hold is missing too."""
    spare = np.ascontiguousarray(values).view(np.uint64) ^ _NAN_BITS
    codes = MISSING[kind] + np.where(spare <= 26, spare, 0) * float(_step(kind))
    return np.where(np.abs(values) < MISSING[kind], values, codes).astype(kind)


def _step(kind: str) -> float:
    return MISSING[kind] / 2**12 if kind[0] == "f" else 1

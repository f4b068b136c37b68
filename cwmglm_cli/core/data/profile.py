"""What the shards hold, in summaries that merge: blanks, ranges and levels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cwmglm_cli.core.data.roles import Role
from cwmglm_cli.core.data.table import Table
from cwmglm_cli.core.data.types import in_order
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_LEVELS


@dataclass
class Profile:
    """One variable, over the rows that are used."""

    observed: int = 0
    total: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    levels: Counter[float | str] = field(default_factory=Counter)
    """The weight of each value or word, if the variable is text or used as categories."""
    text: bool = False
    order: list[str] = field(default_factory=list)
    """All of a category's levels."""
    temporal: str | None = None
    labelled: Counter[float] = field(default_factory=Counter)
    """How many rows have each labelled value, if the variable has no `levels`."""
    unlabelled: tuple[float, float] = (np.inf, -np.inf)
    """The range of its other values."""
    whole: bool = True

    @property
    def constant(self) -> bool:
        """Whether it takes a single value."""
        return len(self.levels) == 1 if self.levels else self.low == self.high

    def ordered_levels(self) -> list[float | str]:
        """Sorted, unless the source gave its categories an order."""
        if self.order:
            return [word for word in dict.fromkeys(self.order) if word in self.levels]
        return [*in_order(map(str, self.levels))] if self.text else sorted(self.levels)


def profile_table(
    table: Table, roles: Mapping[str, Role], weight: str | None, labels: Mapping[str, Any]
) -> dict[str, Profile]:
    """A profile of each variable of one shard."""
    profiles = {}
    for name, role in roles.items():
        blank, values = table.blanks(name), table.columns[name]
        weights = table.columns[weight] if weight else None
        if blank.any():
            values, weights = values[~blank], None if weights is None else weights[~blank]
        profiles[name] = profile = Profile(len(values), float(values.sum(dtype=float)))
        if not len(values):
            continue
        profile.low, profile.high = float(values.min()), float(values.max())
        profile.whole = values.dtype.kind != "f" or all(
            np.array_equal(some, np.rint(some)) for some in (values[:64], values)
        )
        words, profile.temporal = table.words.get(name), table.temporal.get(name)
        if role.most_levels or role.binary or words:
            distinct = np.unique(values)
            keys = [words[int(v)] if words else float(v) for v in distinct.tolist()]
            check_level_count(name, keys, role)
            counts = np.bincount(distinct.searchsorted(values), weights)
            profile.levels.update(dict(zip(keys, counts.tolist(), strict=True)))
            profile.text = bool(words)
            profile.order = table.words[name] if name in table.ordered else []
        elif codes := [code for code in labels.get(name, ()) if not isinstance(code, str)]:
            has_label = np.isin(values, codes)
            distinct, counts = np.unique(values[has_label].astype(float), return_counts=True)
            profile.labelled.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
            others = values[~has_label].astype(float)
            profile.unlabelled = others.min(initial=np.inf), others.max(initial=-np.inf)
    return profiles


def merge_profiles(name: str, pieces: Sequence[Profile]) -> Profile:
    """One variable's profile over all shards."""
    if len({piece.text for piece in pieces if piece.observed}) > 1:
        raise InputError(f"{name} has numbers in some rows and text in others.")
    merged = Profile(
        sum(piece.observed for piece in pieces),
        sum(piece.total for piece in pieces),
        min(piece.low for piece in pieces),
        max(piece.high for piece in pieces),
        text=any(piece.text for piece in pieces),
        whole=all(piece.whole for piece in pieces),
        temporal=next((piece.temporal for piece in pieces if piece.temporal), None),
        unlabelled=(min(p.unlabelled[0] for p in pieces), max(p.unlabelled[1] for p in pieces)),
    )
    for piece in pieces:
        merged.levels.update(piece.levels)
        merged.labelled.update(piece.labelled)
        merged.order += piece.order
    return merged


def check_level_count(name: str, levels: Sequence[object], role: Role, n: float = np.inf) -> None:
    """Refuse an identifier or a measurement that was given as categories."""
    count = len(levels)
    example = f" such as '{levels[0][:20]}'" if count and isinstance(levels[0], str) else ""
    if role.most_levels == MAX_LEVELS and count > max(50, n * 2 / 3):
        raise InputError(
            f"{name} has {count:,} distinct values{example} in {n:,.0f} rows, too many for "
            "categories. Is it an identifier or a continuous variable?"
        )
    if role.most_levels and count > role.most_levels:
        raise InputError(
            f"{name} has {count:,} distinct values{example}, and in this use the limit is "
            f"{role.most_levels:,}. Is it an identifier or a continuous variable?"
        )

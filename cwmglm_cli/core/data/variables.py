"""From what a column holds to the variable that a model remembers."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.codebook import Level, Variable, number_text
from cwmglm_cli.core.data.profile import Profile, check_level_count
from cwmglm_cli.core.data.roles import Role
from cwmglm_cli.core.data.types import UNITS, as_number, as_temporal, as_text
from cwmglm_cli.core.errors import InputError

_NO_ANSWER = re.compile(r"refus|n.?t know|missing|skip|no answer|not app|unknown|^(dk|n/?a)$", re.I)


def describe(name: str, profile: Profile, role: Role, attrs: Mapping[Any, Any]) -> Variable:
    """Its type, levels and labels."""
    if not profile.observed:
        raise InputError(f"{name} is missing in every row that is used.")
    keys, temporal = profile.ordered_levels(), profile.temporal
    check_level_count(name, keys, role, max(profile.observed, profile.levels.total()))
    mean = profile.total / profile.observed
    label = attrs.get("variable_labels", {}).get(name) or ""
    if temporal and not keys:
        label = f"{label or name} ({UNITS[temporal]})"
    if profile.text and role.binary:
        if len(keys) > 2:
            raise InputError(
                f"{name} has the text values {', '.join(map(str, keys[:5]))}, but a binomial "
                "variable needs 0 and 1, or two words."
            )
        mean = profile.levels[keys[-1]] / sum(profile.levels.values())
        label = f"{name} = {keys[-1]}"
    labels = attrs.get("value_labels", {}).get(name, {})

    def level(code: int, key: float | str) -> Level:
        own = labels.get(key, "").strip()
        if isinstance(key, str):
            return Level(code, key, own)
        return Level(key, _spelt(key, temporal), own)

    levels, labelled = (
        tuple(level(*pair) for pair in enumerate(own)) for own in (keys, sorted(profile.labelled))
    )
    bounds = None if profile.text else (profile.low, profile.high)
    return Variable(
        name, label, 0.0, 1.0, mean, levels, profile.text, temporal, labelled, bounds, profile.whole
    )


def suspect_codes(
    variables: Mapping[str, Variable], profiles: Mapping[str, Profile]
) -> Iterator[str]:
    """A note on each quantity with labelled values that lie apart, or that mean no answer.

    And one on each factor with two spellings of a fraction.
    """
    for name, variable in variables.items():
        fractions = [v.name for v in variable.levels if variable.text and as_number(v.name) % 1 > 0]
        for first, second in islice(
            (p for p in pairwise(fractions) if float(p[0]) == float(p[1])), 1
        ):
            yield f"{name} has codes such as {first} and {second}, which are two levels."
        low, high = profiles[name].unlabelled
        codes = [
            one
            for one in variable.labelled
            if _NO_ANSWER.search(one.label) or (low < high and not low - 1 <= one.value <= high + 1)
        ]
        if codes:
            rows = sum(profiles[name].labelled[one.value] for one in codes)
            listed = ", ".join(f"{one.name} ({one.label})" for one in codes[:5])
            values = ",".join(one.name for one in codes[:5])
            yield (
                f"{name} is {listed} in {rows:,} of the rows, where that counts as a number. "
                f"If it means missing, add --na-values={values}."
            )


def _spelt(value: float, temporal: str | None) -> str:
    """A name that no other level shares."""
    if temporal:
        return str(as_text(pd.Series(as_temporal(np.array([value]), temporal)))[0])
    text = number_text(value)
    return text if value in (float(text), float(np.float32(text))) else repr(value)

"""How an option of a model is declared. Its flag, Stata word, help and reading all follow."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "variable", "variables", "terms", "class terms", "amount", "number", "switch", "choice", "text"
]
"""An `amount` is a number or a variable."""
_VALUE_WORDS = {"variable": "VAR", "variables": "VARS", "terms": "TERMS", "amount": "VAR"}
_VALUE_WORDS |= {"number": "N", "switch": "", "choice": "NAME", "class terms": "J:TERMS"}
_EMPTY = {"variables": (), "terms": (), "class terms": (), "switch": False}


class Declaration(NamedTuple):
    kind: Kind
    help: str
    topic: str
    value: str
    """What the help calls its value."""
    short: str
    """In a Stata line; the capitals are the shortest spelling. Empty if it is spelt in full."""
    choices: Sequence[str]
    in_likelihood: bool
    """Whether its variables decide a row's part in the fit."""


def option(
    kind: Kind,
    help: str,
    default: Any = None,
    *,
    topic: str = "Model",
    value: str | None = None,
    short: str = "",
    choices: Sequence[str] = (),
    in_likelihood: bool = True,
) -> Any:
    """A field of `Specification`. Its help gains the default, unless it states one."""
    if default is not None and "Default" not in help:
        help += f" Default: {default}."
    value = _VALUE_WORDS[kind] if value is None else value
    declaration = Declaration(kind, help, topic, value, short, choices, in_likelihood)
    default = _EMPTY.get(kind) if default is None else default
    return field(default=default, metadata={"declaration": declaration})

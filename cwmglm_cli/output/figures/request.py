"""What a user may ask of a figure, besides its kind."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.data.dates import read_dates, read_time
from cwmglm_cli.core.data.types import as_number, as_numbers
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.stata.varlist import Varlist, expand_varlist, texts

OWN_MEANS = "class"


@dataclass(frozen=True)
class Request:
    """Fields are named as the options are."""

    against: str | None = None
    at: Varlist | Mapping[str, float | str] | None = None
    variables: Varlist | None = None
    level: float = 95
    eform: bool = False

    def chosen(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that `variables` lists, or all of them."""
        if not self.variables:
            return list(names)
        try:
            return list(expand_varlist(self.variables, names)) or list(names)
        except InputError as error:
            listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
            cause = str(error).partition(" The data has:")[0]
            raise InputError(f"--variables can name {listed} in this figure. {cause}") from None

    def settings(self, variables: Mapping[str, Variable]) -> tuple[dict[str, float], bool]:
        """The values that `at` gives, and whether it asks for each class's own means."""
        words = [] if isinstance(self.at, Mapping) else _words(" ".join(texts(self.at or "")))
        pairs = list(self.at.items()) if isinstance(self.at, Mapping) else []
        pairs += [_pair(word) for word in words if word != OWN_MEANS]
        if pairs and not variables:
            raise InputError("--at has nothing to set: the model has no other regressor.")
        values: dict[str, float] = {}
        for written, text in pairs:
            if (name := one_of("at", written, list(variables))) in values:
                raise InputError(f"--at gives {name} twice.")
            values[name] = _value(variables[name], str(text))
        return values, OWN_MEANS in words


def one_of(option: str, name: str, names: Sequence[str]) -> str:
    """The variable that an option names. Names that differ only in case stay apart."""
    return name if name in names else choose(option, name, names)


def _words(text: str) -> list[str]:
    lexer = shlex.shlex(re.sub(r"\s+=\s+", "=", text), posix=True)
    lexer.whitespace_split, lexer.whitespace = True, lexer.whitespace + ","
    lexer.quotes, lexer.escape, lexer.commenters = '"', "", ""
    try:
        return list(lexer)
    except ValueError:
        raise InputError("--at has a quotation mark that is not closed.") from None


def _pair(word: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"(.+?)=(.+)", word)):
        raise InputError(f"--at takes settings such as \"age=60 ward=2\", not '{word}'.")
    return match[1], match[2]


def _value(variable: Variable, text: str) -> float:
    known = {level.label: level.value for level in variable.levels if level.label}
    known |= {level.name: level.value for level in variable.levels}
    try:
        if variable.temporal and text not in known and math.isnan(as_number(text)):
            moment = read_time(text) or read_dates("--at", [text])[0]
            text = repr(as_numbers(pd.Series([moment])).item())
        value = known[text] if text in known or variable.text else float(text)
    except (KeyError, ValueError):
        value = math.nan
    if known and value not in known.values():
        raise variable.unseen_level(text)
    if not abs(value) <= 1e100:
        raise InputError(f"--at needs a finite number for {variable.name}, not '{text}'.")
    return value

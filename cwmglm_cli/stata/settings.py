"""`--at`: variables with the values at which to hold them."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.data.dates import read_dates, read_time
from cwmglm_cli.core.data.types import as_number, as_numbers
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.limits import MAX_LISTED_NUMBERS
from cwmglm_cli.stata.parsing import excerpt
from cwmglm_cli.stata.values import numbers
from cwmglm_cli.stata.varlist import Varlist, listed, texts

At = Varlist | Mapping[str, Any] | None


def one_of(option: str, name: str, names: Sequence[str]) -> str:
    """The variable that an option names. Names that differ only in case stay apart."""
    return name if name in names else choose(option, name, names)


def words_of(at: At) -> list[str]:
    """Split on spaces and commas, outside double quotes."""
    if isinstance(at, Mapping):
        return []
    # Stata writes at(age=(40 60)) and at(age=(20(10)80)).
    text = re.sub(r"=\s*\(((?:[^()]|\([^()]*\))*)\)", r"=\1", " ".join(texts(at or "", "--at")))
    text = re.sub(r'("[^"]*")|(?<!\s)\s*=\s*', lambda match: match[1] or "=", text)
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.whitespace = True, lexer.whitespace + ","
    lexer.quotes, lexer.escape, lexer.commenters = '"', "", ""
    try:
        return list(lexer)
    except ValueError:
        raise InputError("--at has a quotation mark that is not closed.") from None


def settings(
    at: At, variables: Mapping[str, Variable], skipped: Sequence[str] = ()
) -> dict[str, list[float]]:
    """Each variable's values. A word without `=` is a further value of the variable before it."""
    given = [(n, listed(v)) for n, v in at.items()] if isinstance(at, Mapping) else []
    for word in (word for word in words_of(at) if word not in skipped):
        if match := re.fullmatch(r"(.+?)=(.+)", word):
            given.append((match[1], [match[2]]))
        elif given and "=" not in word:
            given[-1][1].append(word)
        else:
            raise InputError(
                f"--at takes settings such as \"age=60 ward=2\", not '{excerpt(word)}'."
            )
    if given and not variables:
        raise InputError("--at has nothing to set: the model has no other regressor.")
    found: dict[str, list[float]] = {}
    for written, own in given:
        if (name := one_of("at", written, list(variables))) in found:
            raise InputError(f"--at gives {name} twice.")
        values = (value for one in own for value in _values(variables[name], str(one)))
        found[name] = list(dict.fromkeys(islice(values, MAX_LISTED_NUMBERS)))
        if next(values, None) is not None:
            raise InputError(f"--at lists over {MAX_LISTED_NUMBERS:,} values of {name}.")
        if not found[name]:
            raise InputError(f"--at gives {name} no value.")
    return found


def _values(variable: Variable, text: str) -> list[float]:
    """One, or those of a range such as 20(10)80."""
    named = text in {name for level in variable.levels for name in (level.name, level.label)}
    if not (named or variable.temporal) and re.fullmatch(r"[-\d.]+(/|\([\d.]+\))[-\d.]+", text):
        return [_value(variable, repr(one)) for one in numbers("at", text)]
    return [_value(variable, text)]


def _value(variable: Variable, text: str) -> float:
    known = {label: level.value for label, level in variable.by_label.items()}
    known |= {level.name: level.value for level in variable.levels}
    try:
        if variable.temporal and text not in known and math.isnan(as_number(text)):
            moment = read_time(text) or read_dates("--at", [text])[0]
            text = repr(as_numbers(pd.Series([moment])).item())
        value = known[text] if text in known or variable.text else float(text)
    except KeyError, ValueError:
        value = math.nan
    if known and value not in known.values():
        raise variable.unseen_level(text)
    if not abs(value) <= 1e100:
        raise InputError(f"--at needs a finite number for {variable.name}, not '{excerpt(text)}'.")
    return value

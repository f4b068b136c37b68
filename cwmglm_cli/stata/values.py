"""Option values that are not variables: numbers, lists of numbers, lists of choices."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from cwmglm_cli.core import limits
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.specification import whole_number
from cwmglm_cli.stata.parsing import check_length, excerpt
from cwmglm_cli.stata.varlist import listed
from cwmglm_cli.stata.vocabulary import CHOICES, NUMBERS, flag


def number(option: str, value: object) -> float:
    """`value` as an int where it is written as one, and otherwise as a float."""
    with suppress(ValueError):
        # An int beyond the range of a float would overflow wherever it met one.
        if math.isfinite(real := float(str(value))):
            with suppress(ValueError):
                return int(str(value))
        return real
    raise InputError(f"{flag(option)} must be a number, not '{excerpt(str(value))}'.")


def words(value: object) -> list[str]:
    """A value or a list of values, split on spaces and commas."""
    text = " ".join(map(str, listed(value)))
    check_length(text, "an option's value")
    return text.replace(",", " ").split()


def names_in(value: object) -> list[str]:
    """Names that may hold spaces: a list, or text with commas between them."""
    texts = [*map(str, listed(value))]
    if isinstance(value, str):
        texts = value.split(",") if "," in value else value.split()
    return [text.strip() for text in texts]


def class_counts(value: object) -> tuple[int, ...]:
    """The numbers in a list such as `2 4`, `1/6`, `1-6` or `2(2)8`, in increasing order."""
    counts: set[int] = set()
    for word in re.sub(r" ?([/:()-]) ?", r"\1", " ".join(words(value))).split():
        span = re.fullmatch(r"(\d+)(?:[/:-]|\((\d+)\))(\d+)", word)
        first, step, last = (
            whole_number("k", number("k", part), 1, limits.MAX_CLASSES)
            for part in (span.groups("1") if span else (word, "1", word))
        )
        if first > last:
            raise InputError(f"--k {word} runs backwards: put the smaller number first.")
        counts.update(range(first, last + 1, step))
    if not counts:
        raise InputError("--k is empty: give a number of classes.")
    return tuple(sorted(counts))


def numbers(option: str, value: object) -> tuple[float, ...]:
    """Those of a list such as `0 1 2.5`, `0/6` or `0(0.5)3`, in its order."""
    found: list[float] = []
    for word in re.sub(r" ?([/()]) ?", r"\1", " ".join(words(value))).split():
        span = re.fullmatch(r"([^/()]+)(?:/|\(([^/()]+)\))([^/()]+)", word)
        parts = span.groups("1") if span else (word, "1", word)
        first, step, last = (number(option, part) for part in parts)
        if not (abs(first) + abs(last) < 1e100 and 0 < step < 1e100 and first <= last):
            raise InputError(
                f"{flag(option)} cannot take '{excerpt(word)}': its numbers must be below 1e100 in "
                "size, and a range must rise."
            )
        start, gap, stop = (Fraction(str(one)) for one in (first, step, last))
        if len(found) + (steps := (stop - start) // gap) >= limits.MAX_LISTED_NUMBERS:
            raise InputError(f"{flag(option)} lists over {limits.MAX_LISTED_NUMBERS:,} numbers.")
        found += [first, *(type(first + step)(start + i * gap) for i in range(1, steps + 1))]
    if not found:
        raise InputError(f"{flag(option)} is empty: give a number.")
    return tuple(found)


def orders(value: object, option: str = "order") -> tuple[int, ...]:
    """Those of a polynomial. As with classes, `0-3` is a range."""
    listed = numbers(option, re.sub(r"(?<=\d)[-:](?=\d)", "/", " ".join(words(value))))
    return tuple(whole_number(option, one, 0, limits.MAX_ORDER) for one in listed)


def choices(option: str, value: object, allowed: Sequence[str]) -> tuple[str, ...]:
    """The distinct members of `allowed` that `value` lists."""
    return tuple(dict.fromkeys(choose(option, word, allowed) for word in words(value) or [""]))


def put(options: dict[str, Any], option: str, value: object) -> None:
    """Set an option, unless it already has a different value."""
    earlier = options.setdefault(option, value)
    if earlier is not value and _meaning(option, earlier) != _meaning(option, value):
        first, second = (excerpt(" ".join(words(each))) for each in (earlier, value))
        raise InputError(
            f"{flag(option)} is given twice, as '{first}' and as '{second}'; keep one."
        )


def _meaning(option: str, value: object) -> object:
    if option == "k":
        return class_counts(value)
    if option in NUMBERS:
        return number(option, value)
    if option in ("if_", "in_", "delimiter", "decimal"):
        return re.findall(r'"[^"]*"|\S', str(value))
    return [word.lower() for word in words(value)] if option in CHOICES else words(value)

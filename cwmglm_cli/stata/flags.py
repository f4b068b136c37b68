"""From a specification back to the flags that give it."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import zip_longest
from typing import Any

from cwmglm_cli.core.specification import DECLARED, Specification, options_of
from cwmglm_cli.core.terms import Atom, Term
from cwmglm_cli.stata.terms import term_text
from cwmglm_cli.stata.varlist import quote
from cwmglm_cli.stata.vocabulary import flag


def command_line(specification: Specification) -> list[str]:
    """The arguments that reproduce `specification`, leaving out what is a default."""
    given = {field.name: getattr(specification, field.name) for field in fields(specification)}
    defaults = {field.name: field.default for field in fields(specification)} | implied(given)
    arguments = []
    for option, value in given.items():
        if option in DECLARED and value != defaults[option]:
            arguments.append(flag(option))
            if value is not True:
                arguments.append(_text(option, value, specification))
    return arguments


def implied(settings: dict[str, Any]) -> dict[str, Any]:
    """The defaults that follow from other settings."""
    defaults: dict[str, Any] = {}
    if settings.get("y") is not None:
        defaults["x"] = tuple(
            (Atom(name, factor=option == "xmultinomial"),)
            for option in ("xnormal", "xbinomial", "xmultinomial", "xpoisson")
            for name in settings.get(option, ())
        )
    if settings.get("initial"):
        defaults["initialize"] = "custom"
    if settings.get("cluster") or settings.get("pweight"):
        defaults["vce"] = "cluster" if settings.get("cluster") else "robust"
    return defaults


def _text(option: str, value: Any, specification: Specification) -> str:
    if specification.wide and option in ("y", "time"):
        columns = specification.columns_of([value])
        return " ".join(map(quote, columns) if columns else map(repr, specification.times))
    if option == "order":
        return " ".join(map(str, value))
    if option in options_of("terms"):
        return _terms_text(value)
    if option in options_of("class terms"):
        return " ".join(f"{number}:{term_text(term)}" for number, term in value)
    if option == "xbinomial":
        pairs = zip_longest(value, specification.xbinomial_trials, fillvalue=1)
        return " ".join(
            quote(str(name)) + ("" if trials == 1 else f":{quote(str(trials))}")
            for name, trials in pairs
        )
    return " ".join(map(quote, value)) if isinstance(value, tuple) else str(value)


def _terms_text(terms: Sequence[Term]) -> str:
    return " ".join(map(term_text, terms)) or "none"

"""What the columns' types say about the terms of a regression."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.core.data.dates import is_date
from cwmglm_cli.core.data.sample import Shards
from cwmglm_cli.core.data.table import Source, column_of
from cwmglm_cli.core.data.types import as_number, type_of, typed
from cwmglm_cli.core.specification import REGRESSOR_OPTIONS, Specification
from cwmglm_cli.core.terms import Atom, Term

_WITH_A_SIGN = re.compile(r"[-+(]?[$€£¥]? ?-?\d[\d.,]* ?[%$€£)]?")


def with_typed_terms(specification: Specification, sources: Shards[Source]) -> Specification:
    """The specification with its `typed_equations`."""
    s = specification
    equations = {option: getattr(s, option) for option in REGRESSOR_OPTIONS}
    retyped: dict[str, Any] = typed_equations(
        equations, sources, (*s.xnormal, *s.xpoisson, *s.xbinomial)
    )
    return replace(s, **retyped)


def typed_equations(
    equations: dict[str, tuple[Term, ...]], sources: Shards[Source], numeric: Sequence[str] = ()
) -> dict[str, tuple[Term, ...]]:
    """Text and categories are factors without `i.`, and a factor has its `fvset` base."""
    atoms = [atom for terms in equations.values() for term in terms for atom in term]
    # In a product, a variable is continuous only if c. says so.
    stated_numbers = {
        a.variable
        for own in equations.values()
        for t in own
        if len(t) > 1
        for a in t
        if not a.factor
    }
    names = list({a.variable for a in atoms if not a.factor} - {*numeric, *stated_numbers})
    if not atoms:
        return equations
    facts = sources.collect(
        lambda one: ([word_surplus(one, n) for n in names], one.frame.attrs.get("bases", {}))
    )
    surpluses, bases = np.sum([fact[0] for fact in facts], axis=0), facts[0][1]
    worded = {name for name, surplus in zip(names, surpluses, strict=True) if surplus > 0}
    stated = {atom.variable: atom.base for atom in atoms if atom.base != "first"}

    def retyped(atom: Atom) -> Atom:
        if not (atom.factor or atom.variable in worded):
            return atom
        return Atom(atom.variable, True, (bases | stated).get(atom.variable, "first"))

    def terms(given: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(dict.fromkeys(tuple(map(retyped, term)) for term in given))

    return {option: terms(own) for option, own in equations.items()}


def word_surplus(source: Source, name: str) -> int:
    """By how many the selected cells that are words outnumber those that spell numbers or dates.

    A few words among numbers are a mistake to be named, not a thousand categories.
    """
    series = typed(column_of(source.frame, name))
    if type_of(series) != "text":
        return len(series) if type_of(series) == "category" else 0
    codes, cells = pd.factorize(series if source.selected is None else series[source.selected])
    words = [str(cell).strip() for cell in cells]
    signs = [bool(w) * (-1 if _is_amount(w) else 1) for w in words]
    return int(np.bincount(codes[codes >= 0], minlength=len(words)) @ np.array(signs, int))


def _is_amount(word: str) -> bool:
    return not np.isnan(as_number(word)) or is_date(word) or bool(_WITH_A_SIGN.fullmatch(word))

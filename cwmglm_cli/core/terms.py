"""The terms of an equation, and which of them constraints can name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from cwmglm_cli.core.errors import InputError


@dataclass(frozen=True)
class Atom:
    """One variable in a regressor term."""

    variable: str
    factor: bool = False
    base: str = "first"
    """Of a factor: `first`, `last`, `frequent`, `none`, `#n` (the nth level) or `=value`."""


Term = tuple[Atom, ...]
"""A product of variables: `i.ward#c.age` has two atoms."""


def variables_of(term: Term) -> tuple[str, ...]:
    """What identifies a term in a constraint, however its factors are written."""
    return tuple(sorted(atom.variable for atom in term))


def powers(variable: str, order: int) -> tuple[Term, ...]:
    """The terms of a polynomial, apart from its intercept."""
    return tuple((Atom(variable),) * degree for degree in range(1, order + 1))


def check_one_form(terms: Sequence[Term]) -> None:
    """Refuse terms that a constraint could not tell apart."""
    for names, count in Counter(map(variables_of, terms)).most_common(1):
        if count > 1:
            raise InputError(
                f"{'#'.join(names)} is in the regression both as a factor and as a number. To give "
                "the two forms different constraints, make a copy of the variable."
            )


def check_constraints(
    x: Sequence[Term], shared: Sequence[Term], omit: Sequence[tuple[int, Term]], noconstant: bool
) -> None:
    """Each must name one term of `x`, and leave the others their meaning."""
    present = {*map(variables_of, x), *[()] * (not noconstant)}
    if not present:
        raise InputError("--noconstant needs a regressor in --x.")
    lacking = dict.fromkeys((number, variables_of(term)) for number, term in omit)
    named = {variables_of(term): "shared" for term in shared} | {v: "omit" for _, v in lacking}
    for names in (names for names in named if names not in present):
        raise InputError(
            f"--{named[names]} names {'#'.join(names) or '_cons'}, which is not a term of the "
            f"regression.{' Add it to --x.' * bool(names)}"
        )
    check_one_form([term for term in x if variables_of(term) in named])
    needs = [
        (variables_of(term), variables_of(term[:i] + term[i + 1 :]))
        for term in x
        for i, atom in enumerate(term)
        if atom.factor and len(term) > 1
    ]
    for j, (kept, needed) in product(dict.fromkeys(j for j, _ in lacking), needs):
        if (j, needed) in lacking and (j, kept) not in lacking:
            raise InputError(
                f"Class {j} leaves out {'#'.join(needed)} but keeps {'#'.join(kept)}, whose base "
                "level needs it. Leave out both."
            )

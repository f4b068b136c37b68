"""Stata's factor-variable notation: `i.ward##c.age` to terms, and back."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from itertools import chain

from cwmglm_cli.core import limits
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.terms import Atom, Term
from cwmglm_cli.stata.parsing import Node, branches, excerpt, leaves, parse, source
from cwmglm_cli.stata.varlist import QUOTED, Columns, Varlist, quote, texts, unquote

OPERATOR = rf'(?i:i|c|i?b(?:n|\d+|\((?:{QUOTED}|[^()"]+)\)))\.'
# Time-series operators (L2., D.), and those that pick or omit levels (2., i(1/3)., o.).
_UNSUPPORTED = r"(?i:[ic]?(?:[ldfso]\d*){1,4}|i?\d+|[ic]?[ildfso]{1,4}\([^()]*\))\."
_NAME = r'(?:"(?:[^"]|"")*"|[^\s,"()#:-]+)'
_GRAMMAR = rf"""
    start: _term*
    _term: factorial
    ?factorial: product ("##" product)*
    ?product: operand ("#" operand)*
    ?operand: variables | group | operated | unsupported
    operated: OPERATOR (variables | group)
    unsupported: UNSUPPORTED operand
    group: "(" _term+ ")"
    variables: SPAN
    OPERATOR.3: /{OPERATOR.replace("*+", "*")}/
    UNSUPPORTED.2: /{_UNSUPPORTED}/
    SPAN: /{_NAME}(?:\s*-\s*{_NAME})?/
    %ignore /[\s,]+/
"""
_ADVICE = "Terms look like: age i.ward ib2.ward c.age#c.age i.ward##c.age."
_NAMED_BASES = {"first": "#1", "last": "last", "freq": "frequent", "none": "none"}
_UNSTATED = ""
"""The base of an atom while it is open: a factor without one, or a name without an operator."""


def expand_terms(value: Varlist, columns: Columns) -> tuple[Term, ...]:
    """The distinct terms of a list of regressors; none for `none` or `_cons`."""
    return _settle_bases(_distinct(term for text in texts(value) for term in _read(text, columns)))


def term_text(term: Term) -> str:
    """A term in Stata's notation, as `expand_terms` reads it."""
    continuous = "c." if len(term) > 1 else ""
    return (
        "#".join(
            (_factor_operator(atom.base) if atom.factor else continuous) + quote(atom.variable)
            for atom in term
        )
        or "_cons"
    )


def terms_with_intercept(value: Varlist, columns: Columns) -> tuple[Term, ...]:
    """As `expand_terms`, where `_cons` names the intercept: a term with no variable."""
    pieces = [
        re.sub(rf"({QUOTED})|(?<![^\s,])_cons(?![^\s,])", r"\1", text) for text in texts(value)
    ]
    terms = expand_terms([piece for piece in pieces if piece.strip()], columns)
    return (*terms, ()) if pieces != list(texts(value)) else terms


def class_terms(value: Varlist, columns: Columns) -> tuple[tuple[int, Term], ...]:
    """Each class and term of a list such as `2:age i.ward 3:age`."""
    before, *pieces = re.split(r"(?<![^\s,])(\d{1,3})\s*:", " ".join(texts(value)))
    if (
        before.strip()
        or not pieces
        or not all(map(str.strip, pieces))
        or 0 in map(int, pieces[::2])
    ):
        raise InputError('--omit takes a class, a colon and terms, as in "2:age i.ward".')
    lists: dict[int, list[str]] = {}
    for j, own in zip(pieces[::2], pieces[1::2], strict=True):
        lists.setdefault(int(j), []).append(own)
    if max(lists) > limits.MAX_CLASSES:
        raise InputError(f"--omit names class {max(lists)}; the limit is {limits.MAX_CLASSES}.")
    return tuple((j, term) for j in lists for term in terms_with_intercept(lists[j], columns))


def _read(text: str, columns: Columns) -> list[Term]:
    if text not in columns and text.strip().lower() in ("none", "_cons"):
        return []
    protected = columns.protect(text)
    if not re.search(r"[#().]", re.sub(QUOTED, "", protected)):
        return [(Atom(name),) for name in columns.expand(text)]
    tree = parse(_GRAMMAR, protected, "the terms", _ADVICE)
    return _expand(tree, protected, columns)


def _expand(node: Node, text: str, columns: Columns) -> list[Term]:
    if node.data == "variables":
        return [(Atom(name, base=_UNSTATED),) for name in columns.span(str(leaves(node)[0]))]
    if node.data == "unsupported":
        raise InputError(
            f"'{excerpt(source(node, text))}' is not a variable, and {leaves(node)[0]} is not "
            "supported: time-series operators and choices of levels need a variable of their "
            f"own, made first.{columns.suggest(source(node, text))}"
        )
    operands = (_expand(branch, text, columns) for branch in branches(node))
    if node.data == "operated":
        return _apply(leaves(node)[0], next(operands))
    if node.data in ("start", "group"):
        return _distinct(chain.from_iterable(operands))
    factors = (_apply("i.", operand) for operand in operands)
    return reduce(_cross if node.data == "product" else _factorial, factors)


def _apply(operator: str, terms: list[Term]) -> list[Term]:
    """Give `operator` to each name that has none yet."""
    factor = operator.lower() != "c."
    base = _base(operator) if factor else "first"
    return [
        tuple(
            Atom(atom.variable, factor, base)
            if not atom.factor and atom.base == _UNSTATED
            else atom
            for atom in term
        )
        for term in terms
    ]


def _base(operator: str) -> str:
    base = re.sub(r"(?i)^i?b?\(?|\)?\.$", "", operator).strip()
    if operator.lower() in ("ibn.", "bn."):
        return "none"
    if base.lower() in (*_NAMED_BASES, "frequent"):
        return _NAMED_BASES.get(base.lower(), "frequent")
    if re.fullmatch(r"#0*[1-9][0-9]{0,8}", base):
        return f"#{int(base[1:])}"
    if base.startswith("#") or (not base and "(" in operator):
        raise InputError(f"{excerpt(operator)} names no level; ib(#2). is the second level.")
    return f"={unquote(base)}" if base else _UNSTATED


def _factor_operator(base: str) -> str:
    if not base.startswith("="):
        short = {"first": "i.", "none": "ibn.", "frequent": "ib(freq)."}
        return short.get(base, f"ib({base}).")
    value = base[1:]
    return f"ib{value}." if value.isdecimal() else 'ib("' + value.replace('"', '""') + '").'


def _cross(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(_multiply(first, second) for first in left for second in right)


def _factorial(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([*left, *right, *_cross(left, right)])


def _multiply(first: Term, second: Term) -> Term:
    """A factor times itself is itself; a continuous variable times itself is its square."""
    factors = {atom.variable for atom in first if atom.factor}
    term = first + tuple(atom for atom in second if not (atom.factor and atom.variable in factors))
    if len(term) > limits.MAX_EXPRESSION_DEPTH:
        raise InputError(f"A term has too many parts; the limit is {limits.MAX_EXPRESSION_DEPTH}.")
    return term


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """Each term once, whatever the order of its atoms. Stated bases stay for `_settle_bases`."""
    seen: dict[tuple[tuple[str, bool, str], ...], Term] = {}
    for count, term in enumerate(terms):
        key = sorted((atom.variable, atom.factor, atom.base * atom.factor) for atom in term)
        seen.setdefault(tuple(key), term)
        # Repeats have their own allowance, so that a flood of them is refused quickly too.
        if max(len(seen), count // 4) > limits.MAX_COEFFICIENTS:
            raise InputError(
                f"The regressors expand to more than {limits.MAX_COEFFICIENTS:,} terms, which is "
                "the limit. Use fewer interactions."
            )
    return list(seen.values())


def _settle_bases(terms: list[Term]) -> tuple[Term, ...]:
    """As in Stata, a base stated once holds wherever the factor appears."""
    bases: dict[str, str] = {}
    for atom in (atom for term in terms for atom in term if atom.factor and atom.base):
        if bases.setdefault(atom.variable, atom.base) != atom.base:
            raise InputError(f"{atom.variable} is given two different base levels; keep one.")

    def settle(atom: Atom) -> Atom:
        return replace(atom, base=bases.get(atom.variable, "first") if atom.factor else "first")

    return tuple(_distinct(tuple(map(settle, term)) for term in terms))

"""The grammar of `if` expressions, and the variables that an expression reads."""

import re

lazy from lark import Token

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.stata.line import refuse_macros
from cwmglm_cli.stata.parsing import Node, branches, check_length, leaves, parse
from cwmglm_cli.stata.varlist import Columns

_STRING = r"""`"(?:[^"]|"(?!'))*"'|"[^"]*\""""
_BACKTICKED = r"`(?:[^`]|``)+`"
_NAME = r"[^\W\d][\w.]*"
GRAMMAR = rf"""
    ?start: either
    ?either: both ("|" both)*
    ?both: comparison ("&" comparison)*
    ?comparison: sum (RELATION sum)*
    ?sum: product ((PLUS | MINUS) product)*
    ?product: signed ((TIMES | OVER) signed)*
    ?signed: power | (PLUS | MINUS) signed -> sign
    ?power: negated (RAISED exponent)*
    ?exponent: negated | (PLUS | MINUS) exponent -> sign
    ?negated: atom | ("!" | "~") negated -> negation
    ?atom: NUMBER -> number
        | MISSING -> missing
        | DATE -> date
        | STRING (":" NAME)? -> string
        | (NAME | BACKTICKED) -> variable
        | NAME "(" (either ("," either)*)? ")" -> call
        | "(" either ")" -> group
    RELATION.2: /[=!~<>]=|[<>]/
    PLUS: "+"
    MINUS: "-"
    TIMES: "*"
    OVER: "/"
    RAISED: "^"
    NUMBER.2: /(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?/
    MISSING: /\.[a-z]?/
    DATE.2: /t[cdmq]\([^()]*\)/
    STRING.2: /{_STRING}/
    BACKTICKED: /{_BACKTICKED}/
    NAME: /{_NAME}/
    %ignore /\s+/
"""
_ADVICE = 'Use Stata\'s syntax, as in: age>=65 & (ward==2 | sex=="F") & !missing(bmi).'
SYSTEM_VALUES = ("_n", "_N", "_pi")


def parse_expression(text: str, columns: Columns) -> Node:
    return _parse(_protect(text, columns))


def is_expression(text: str) -> bool:
    """Whether it has an operator or a function, and so may be more than a name."""
    return bool(re.search(r"[-+*/^(]", text))


def variable_name(token: str, columns: Columns) -> str:
    """The column, or the one of `SYSTEM_VALUES`, that a name in an expression stands for."""
    name = token[1:-1].replace("``", "`") if token.startswith("`") else str(token)
    return name if name in SYSTEM_VALUES else columns.find(name)


def variables_in(text: str, columns: Columns) -> list[str]:
    """The columns that an expression reads."""
    tokens = _variables(parse_expression(text, columns))
    names = dict.fromkeys(variable_name(token, columns) for token in dict.fromkeys(tokens))
    return [name for name in names if name in columns]


def with_full_names(text: str, columns: Columns) -> str:
    """The expression with its variables spelt out, so that it means the same on other data."""
    text = _protect(text, columns)
    pieces, done, tree = [], 0, _parse(text)
    _check_quotes(tree, columns)
    for token in _variables(tree):
        name = variable_name(token, columns)
        spelling = name if re.fullmatch(_NAME, name) else _in_backticks(name)
        pieces += [text[done : token.start_pos], spelling]
        done = token.end_pos or 0
    return "".join([*pieces, text[done:]]).strip()


def _check_quotes(tree: Node, columns: Columns) -> None:
    """Once a shell has taken the quotes from female=="Female", the text passes for the name."""
    for branch in branches(tree):
        _check_quotes(branch, columns)
    spelt = {leaves(side)[0] for side in branches(tree) if side.data == "variable"}
    names = {variable_name(token, columns) for token in spelt}
    if tree.data == "comparison" and len(names) < len(spelt):
        raise InputError(
            f"--if compares {min(names)} with itself. If one side is meant as text, the shell has "
            'removed its quotes: put the whole in single quotes, or write each as \\".'
        )


def _parse(text: str) -> Node:
    refuse_macros(re.sub(r"`[^`']+`", "", text))
    return parse(GRAMMAR, text, "the if expression", _ADVICE)


def _variables(tree: Node) -> list[Token]:
    """The tokens that name variables, from left to right."""
    if tree.data == "variable":
        return leaves(tree)
    return [token for branch in branches(tree) for token in _variables(branch)]


def _protect(text: str, columns: Columns) -> str:
    """`text` with backticks around each column name that would otherwise read as syntax."""
    check_length(text, "the if expression")
    # A name without a letter, such as `1.5` or `=1+1`, could be part of the expression itself.
    lettered = Columns([name for name in columns.names if re.search(r"[^\W\d]", name)])
    if not (odd := lettered.odd_names_in(text)):
        return text
    return re.sub(
        rf"{_STRING}|{_BACKTICKED}|(?<![\w.])({odd})(?![\w.])",
        lambda match: _in_backticks(match[1]) if match[1] else match[0],
        text,
    )


def _in_backticks(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"

"""What the three grammars share: the parser, its limits and its messages."""

from collections.abc import Mapping
from functools import cache

lazy from lark import Lark, Token, Tree, UnexpectedInput

from cwmglm_cli.core import limits
from cwmglm_cli.core.errors import InputError

type Node = Tree[Token]


class Unreadable(InputError):
    """A fault of syntax, as opposed to a limit that is passed."""


def parse(grammar: str, text: str, what: str, advice: str) -> Node:
    """The tree of `text`. `what` and `advice` open and close the message of a syntax error."""
    check_length(text, what)
    try:
        tree = _parser(grammar).parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", None) == "$END"
        rest = text[error.pos_in_stream :]
        fault = "it ends too soon" if ended else f"'{excerpt(rest)}' is unexpected"
        raise Unreadable(f"Cannot read {what} '{excerpt(text)}': {fault}. {advice}") from None
    _check_depth(tree, what)
    return tree


def branches(node: Node) -> list[Node]:
    """The children that are trees."""
    return [child for child in node.children if not isinstance(child, str)]


def leaves(node: Node) -> list[Token]:
    """The children that are tokens."""
    return [child for child in node.children if isinstance(child, str)]


def source(node: Node, text: str) -> str:
    """The stretch of `text` that `node` was parsed from."""
    return "" if node.meta.empty else text[node.meta.start_pos : node.meta.end_pos]


def check_length(text: str, what: str) -> None:
    if len(text) > limits.MAX_LINE_CHARACTERS:
        raise InputError(
            f"There are {len(text):,} characters in {what}; "
            f"the limit is {limits.MAX_LINE_CHARACTERS:,}."
        )


def excerpt(text: str, width: int = 70) -> str:
    """`text` on one line and short enough to quote in a message."""
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr", propagate_positions=True, maybe_placeholders=False)


def _check_depth(tree: Node, what: str) -> None:
    level = [tree]
    for _ in range(limits.MAX_EXPRESSION_DEPTH + 1):
        if not (level := [branch for node in level for branch in branches(node)]):
            return
    raise InputError(
        f"The nesting in {what} is too deep; the limit is {limits.MAX_EXPRESSION_DEPTH} levels."
    )


def spell(word: str, meanings: Mapping[str, str]) -> str:
    """What `word` abbreviates; itself if nothing, for a later check to refuse."""
    return next((full for short, full in meanings.items() if abbreviates(word, short)), word)


def abbreviates(word: str, spelling: str) -> bool:
    """As in Stata's help, the capitals of `spelling` are its shortest form."""
    shortest = sum(letter.isupper() for letter in spelling)
    return len(word) >= shortest and spelling.lower().startswith(word.lower())

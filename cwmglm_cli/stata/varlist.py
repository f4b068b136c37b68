"""Variable lists: from names, abbreviations, wildcards and ranges to the data's columns."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.stata.parsing import check_length, excerpt

Varlist = str | Sequence[str]

QUOTED = r'"(?:[^"]|"")*+"'
NAME = rf'(?:{QUOTED}|[^\s,"()#:-]++)'
SPAN = rf"{NAME}(?:\s*-\s*{NAME})?"
"""A name or pattern, or a range between two names."""


class Columns:
    """The columns of a data set, as a variable list sees them."""

    def __init__(self, names: Sequence[str], response: str | None = None) -> None:
        self.names = [name for name in names if isinstance(name, str)]
        self.response = response
        """Wildcards and ranges pass over it."""
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def find(self, word: str) -> str:
        """The column that `word` spells exactly, or in another case, or abbreviates."""
        if word in self:
            return word
        folded = word.casefold()
        matches = word and (
            [name for name in self.names if name.casefold() == folded]
            or [name for name in self.names if name.startswith(word)]
            or [name for name in self.names if name.casefold().startswith(folded)]
        )
        if not matches:
            raise InputError(f"There is no variable '{excerpt(word)}'.{self.suggest(word)}")
        return _only(word, matches)

    def suggest(self, word: str) -> str:
        return did_you_mean(excerpt(word), self.names) or f" The data have: {_some(self.names)}."

    def single(self, option: str, value: Varlist) -> str:
        """The one column that the value of `option` names."""
        if isinstance(value, str) and value in self:
            return value
        names = self.expand(value)
        if len(names) != 1:
            raise InputError(f"--{option} takes one variable, but got {_some(names) or 'none'}.")
        return names[0]

    def expand(self, value: Varlist) -> tuple[str, ...]:
        """The columns of a list, in order and each once."""
        names: dict[str, None] = {}
        for span, trials in self.items(value):
            if trials:
                raise InputError(f"Only --xbinomial takes trials, as in '{span}:{trials}'.")
            names.update(dict.fromkeys(self.span(span)))
        return tuple(names)

    def items(self, value: Varlist) -> list[tuple[str, str]]:
        """The distinct spans of a list, each with what follows its colon, if it has one."""
        items = []
        for text in map(self.protect, texts(value)):
            for span, trials, rest in re.findall(
                rf"(?s)({SPAN})(?::({NAME}))?(?![^\s,])|([^\s,].*)", text
            ):
                if rest:
                    raise InputError(
                        f"'{excerpt(rest)}' is not a variable, a wildcard or a range."
                        + self.suggest(rest)
                    )
                items.append((span, trials))
        return list(dict.fromkeys(items))

    def span(self, text: str) -> list[str]:
        """The columns of one name, wildcard or range."""
        first, *last = re.findall(NAME, text)
        if last:
            names = self._range(text, unquote(first), unquote(last[0]))
        elif text.startswith('"') or text in self or not re.search(r"[*?~]|^_all$", text):
            return [self.find(unquote(text))]
        else:
            names = self._wildcard(text)
        if names == [self.response]:
            raise InputError(f"'{excerpt(text)}' matches only the response, {self.response}.")
        return [name for name in names if name != self.response]

    def protect(self, text: str) -> str:
        """`text` with quotes around each column name that would otherwise read as syntax."""
        if text in self:
            return _in_quotes(text)
        if not (odd := self.odd_names_in(text)):
            return text
        return re.sub(
            rf"(?<![^\s,(#.:-])({odd})(?![^\s,)#:-])|{QUOTED}",
            lambda match: _in_quotes(match[1]) if match[1] else match[0],
            text,
        )

    def odd_names_in(self, text: str) -> str:
        """A regular expression for the names in `text` that are not single words."""
        folded = text.casefold()
        known = {name.casefold() for name in self.names}
        patterns = []
        for name in sorted(self.names, key=len, reverse=True):
            if re.search(r"\W", name) and name.strip() and name.casefold() in folded:
                # Beside columns a and b, `a b` is those two rather than the column "A B".
                ambiguous = known.issuperset(re.findall(r"\w+", name.casefold()))
                patterns.append(re.escape(name) if ambiguous else f"(?i:{re.escape(name)})")
        return "|".join(patterns)

    def _range(self, text: str, first: str, last: str) -> list[str]:
        try:
            start, stop = self._positions[self.find(first)], self._positions[self.find(last)]
        except InputError as error:
            hyphenated = did_you_mean(excerpt(text), (name for name in self.names if "-" in name))
            reason = f"It is not a variable.{hyphenated}" if hyphenated else error
            raise InputError(f"Cannot read the range '{excerpt(text)}'. {reason}") from None
        if start > stop:
            raise InputError(
                f"The range '{text}' runs backwards: in the data, {last} comes before {first}."
            )
        return self.names[start : stop + 1]

    def _wildcard(self, word: str) -> list[str]:
        pattern = "*" if word == "_all" else word.replace("[", "[[]").replace("~", "*")
        matches = [name for name in self.names if fnmatchcase(name, pattern)] or [
            name for name in self.names if fnmatchcase(name.casefold(), pattern.casefold())
        ]
        if not matches:
            raise InputError(f"No variable matches '{excerpt(word)}'.{self.suggest(word)}")
        return [_only(word, matches)] if "~" in word else matches


def expand_varlist(value: Varlist, columns: Sequence[str]) -> tuple[str, ...]:
    """The columns that a variable list names, in order and each once."""
    return Columns(columns).expand(value)


def texts(value: object, what: str = "the variable list") -> list[str]:
    """The values of an option that may be given once or repeated."""
    values = listed(value)
    for text in values:
        if not isinstance(text, str):
            raise InputError(f"Variables are given by name, as text; got {excerpt(repr(text))}.")
        check_length(text, what)
    return [str(text) for text in values]


def listed(value: object) -> list[object]:
    """The elements of a list, array or index; anything else as a list of one."""
    if isinstance(value, range):
        return list(value[:10_000])  # enough to pass every limit, without building a huge list
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, list | tuple) else [value]


def quote(name: str) -> str:
    """`name` as a variable list must spell it."""
    return name if re.fullmatch(r"\w+|[^\W\d]\w{3,}\.[\w.]+", name) else _in_quotes(name)


def unquote(word: str) -> str:
    return word[1:-1].replace('""', '"') if word.startswith('"') else word


def _in_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _only(word: str, matches: Sequence[str]) -> str:
    if len(matches) > 1:
        raise InputError(f"'{word}' is ambiguous: it could be {_some(matches)}.")
    return matches[0]


def _some(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")

"""Functions of a model's estimates, as `lincom` and `test` take them: `exp([1]age - [2]age)`."""

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.core.results import Fit
from cwmglm_cli.stata.expression import GRAMMAR
from cwmglm_cli.stata.parsing import Node, Unreadable, branches, excerpt, leaves, parse

_STEP = 1e-30
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{"exp": np.exp, "ln": np.log, "log": np.log, "log10": np.log10, "sqrt": np.sqrt},
    "logit": lambda p: np.log(p / (1 - p)),
    "invlogit": lambda x: 1 / (1 + np.exp(-x)),
}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_OPERATORS["^"] = operator.pow
_ADVICE = f"Write, say, [1]age - [2]age, with + - * / ^ and {', '.join(_FUNCTIONS)}."
_CLASS = re.compile(r"\[\s*(\d{1,9})\s*\]\s*")
_OTHER = re.compile(r"(\d++\.?\d*+|\.\d+)([eE][+-]?\d+)?(?![\w.])|\w++\s*+\(|[-+*/^()=\s]")


class EstimateNames:
    """The names of a fit's estimates. A bare term is a coefficient, if there is one so named."""

    def __init__(self, fit: Fit) -> None:
        self.parameters, self._variables = fit.parameters, fit.codebook.variables
        self._places: dict[str, dict[str, dict[int | None, int]]] = {}
        # Tables show a level by its label.
        aliases = {
            f"{level.name}.{name}": f"{label}.{name}"
            for name, variable in self._variables.items()
            for label, level in variable.by_label.items()
        }
        for place, p in enumerate(self.parameters):
            names = [p.term, f"{p.block}:{p.term}", *[f"_b[{p.term}]"] * (p.block == "glm")]
            for name in (*names, aliases.get(p.term, p.term)):
                self._places.setdefault(name, {}).setdefault(p.block, {})[p.class_] = place
        self._lengths = sorted(set(map(len, self._places)), reverse=True)

    def _name_at(self, text: str, start: int) -> str | None:
        """The longest that ends where a word does."""
        for end in (start + length for length in self._lengths):
            if text[start:end] in self._places and not re.match(r"[\w.#:,]", text[end : end + 1]):
                return text[start:end]
        return None

    def _by_class(self, name: str) -> dict[int | None, int]:
        blocks = self._places[name]
        if "glm" not in blocks and len(blocks) > 1:
            raise InputError(f"{name} could be {' or '.join(f'{b}:{name}' for b in blocks)}.")
        return blocks.get("glm") or next(iter(blocks.values()))

    def _place(self, name: str, class_: int | None) -> int:
        places = self._by_class(name)
        if class_ is None and len({self.parameters[i].estimate for i in places.values()}) == 1:
            return next(iter(places.values()))
        if class_ not in places:
            listed = ", ".join(f"[{j}]{name}" for j in list(places)[:6])
            cause = (
                f"Say which class's {name}" if class_ is None else f"Class {class_} has no {name}"
            )
            raise InputError(f"{cause}. The model has {listed}.")
        return places[class_]

    def _numbered(self, text: str) -> str:
        """The text with b17 in place of the estimate that is at place 17."""
        pieces, done = [], 0
        while done < len(text):
            marked, other = _CLASS.match(text, done), _OTHER.match(text, done)
            start = marked.end() if marked else done
            name = self._name_at(text, start)
            if name and (marked or not other or other.end() < start + len(name)):
                pieces.append(f" b{self._place(name, int(marked[1]) if marked else None)} ")
                done = start + len(name)
            elif other and not marked:
                pieces.append(other[0])
                done = other.end()
            else:
                word = re.split(r"[-+*/^()=\s]", text[start:])[0]
                terms = (name for name in self._places if not name.startswith("_b["))
                advice = did_you_mean(excerpt(word), terms) or f" {_ADVICE}"
                raise InputError(f"The model has no estimate '{excerpt(word)}'.{advice}")
        return "".join(pieces)

    def evaluate(self, text: str) -> tuple[float, Array]:
        """An expression's value, and its gradient in the estimates by a complex step."""
        numbered = self._numbered(text)
        if not (used := sorted({*map(int, re.findall(r" b(\d+) ", numbered))})):
            raise InputError(f"'{excerpt(text)}' names no estimate. {_ADVICE}")
        values = {
            f"b{place}": self.parameters[place].estimate + 1j * _STEP * (np.array(used) == place)
            for place in used
        }
        try:
            with np.errstate(all="ignore"):
                result = _value(parse(GRAMMAR, numbered, "the expression", _ADVICE), values)
        except Unreadable, KeyError:
            raise InputError(f"Cannot read '{excerpt(text)}'. {_ADVICE}") from None
        if not np.isfinite(result).all():
            raise InputError(f"'{excerpt(text)}' has no finite value at the estimates.")
        gradient = np.zeros(len(self.parameters))
        gradient[used] = result.imag / _STEP
        return float(result.real[0]), gradient

    def hypotheses(self, text: str) -> Iterable[str]:
        """The differences that a hypothesis holds to be 0.

        A bare term is 0 in every class, and `i.ward` stands for all the levels.
        """
        text, factor = text.strip(), text.strip().removeprefix("i.")
        own = self._variables[factor].levels if factor in self._variables else ()
        terms = {factor, *(f"{level.name}.{factor}" for level in own)}
        levels = [
            [
                f"{block}:{p.term}"
                for p in self.parameters
                if p.block == block and terms & {p.term, p.term.partition(":")[2]}
            ]
            for block in ("glm", "concomitant")
        ]
        names = dict.fromkeys(levels[0] or levels[1] or [text] * (text in self._places))
        if names:
            return [f"[{j}]{name}" for name in names for j in self._by_class(name)]
        first, *others = (side.strip() for side in re.split(r"==?", text))
        brackets = (side if re.fullmatch(r"[^-+*/^]*", side) else f"({side})" for side in others)
        differences = (first if side == "0" else f"{first} - {side}" for side in brackets)
        return differences if others else [first]


def _value(node: Node, values: dict[str, Array]) -> Any:
    tokens, operands = leaves(node), [_value(branch, values) for branch in branches(node)]
    if node.data == "number":
        return np.complex128(float(tokens[0]))
    if node.data == "variable":
        return values[tokens[0]]
    if node.data == "group":
        return operands[0]
    if node.data == "sign":
        return _OPERATORS[tokens[0]](0, operands[0])
    if node.data == "call" and len(operands) == 1:
        # Complex arithmetic would give the log or the root of a negative number a value.
        inside = np.isfinite(_FUNCTIONS[tokens[0]](operands[0].real))
        return np.where(inside, _FUNCTIONS[tokens[0]](operands[0]), np.nan)
    if node.data not in ("sum", "product", "power"):
        raise KeyError(node.data)
    result = operands[0]
    for token, operand in zip(tokens, operands[1:], strict=True):
        inside = np.isfinite(_OPERATORS[token](result.real, operand.real))
        whole = token == "^" and not np.any(operand.imag) and np.all(operand.real % 1 == 0)
        # An even power of a negative number, from its size: the complex power would lose the step.
        sign = np.sign(result.real) + (result.real == 0) if whole else 1
        result = _OPERATORS[token](result * sign, operand) * (sign**operand.real if whole else 1)
        result = np.where(inside, result, np.nan)
    return result

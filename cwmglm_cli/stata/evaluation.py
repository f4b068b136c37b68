"""The value of an `if` expression on each row, by walking its tree."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from cwmglm_cli.core.data.dates import read_date
from cwmglm_cli.core.data.types import as_numbers
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.stata.comparison import compare
from cwmglm_cli.stata.expression import parse_expression, variable_name
from cwmglm_cli.stata.functions import call
from cwmglm_cli.stata.operands import Operand, computed, connect, read_column
from cwmglm_cli.stata.parsing import Node, branches, excerpt, leaves
from cwmglm_cli.stata.varlist import Columns

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}


class Evaluation:
    """One expression on one table. `variables` holds the columns that it read."""

    def __init__(self, frame: pd.DataFrame, expression: str) -> None:
        self._frame = frame
        self._columns = Columns(list(frame.columns))
        self.variables: dict[str, Operand] = {}
        with np.errstate(all="ignore"):
            self.result = self._value(parse_expression(expression, self._columns))

    def _value(self, node: Node) -> Operand:
        tokens = leaves(node)
        operands = map(self._value, branches(node))  # one at a time: a chain can be long
        match node.data:
            case "either" | "both":
                return connect(operands, decisive=node.data == "either")
            case "comparison":
                _check_comparison(node)
                return compare(next(operands), tokens[0], next(operands))
            case "sum" | "product" | "power":
                result = next(operands)
                for sign, operand in zip(tokens, operands, strict=True):
                    result = _arithmetic(result, sign, operand)
                return result
            case "sign":
                return _arithmetic(computed(0), tokens[0], next(operands))
            case "negation":
                true, doubtful = next(operands).truth()
                return replace(computed(~true), doubtful=doubtful)
            case "call":
                return call(tokens[0], list(operands))
            case "variable":
                return self._variable(variable_name(tokens[0], self._columns))
            case "group":
                return next(operands)
        return _constant(node.data, str(tokens[0]))

    def _variable(self, name: str) -> Operand:
        if name not in self._columns:
            rows = len(self._frame)
            return computed({"_n": np.arange(1, rows + 1), "_N": rows, "_pi": np.pi}[name])
        if name not in self.variables:
            self.variables[name] = read_column(self._frame, name)
        return self.variables[name]


def _constant(kind: str, text: str) -> Operand:
    if kind == "string":
        quotes = 2 if text.startswith("`") else 1
        return Operand(np.array(text[quotes:-quotes], dtype=object), excerpt(text))
    if kind == "date":
        return _date_constant(text)
    if kind == "missing" and text != ".":
        raise _extended_missing(text)
    return replace(computed(np.nan if kind == "missing" else float(text)), description=text)


def _date_constant(text: str) -> Operand:
    """Stata's td() and tc() are both days here, as all dates are. tm() and tq() are periods."""
    letter, inner = text[1], text[3:-1].strip().lower()
    if letter in "mq":
        count = {"m": 12, "q": 4}[letter]
        found = re.fullmatch(rf"(\d{{4}}) ?[{letter}/-] ?(\d\d?)", inner)
        if found and 1 <= int(found[2]) <= count:
            periods = (int(found[1]) - 1960) * count + int(found[2]) - 1
            return Operand(np.array(float(periods)), text, temporal="period")
    elif date := read_date(inner, "dmy"):
        return Operand(as_numbers(pd.Series([date])).reshape(()), text, temporal="date")
    example = {"d": "15mar2020", "c": "15mar2020 14:30", "m": "2020m3", "q": "2020q1"}[letter]
    raise InputError(f"{excerpt(text)} is not a date such as t{letter}({example}).")


def _arithmetic(left: Operand, sign: str, right: Operand) -> Operand:
    if sign == "+" and left.is_text and right.is_text:
        return computed(np.asarray(left.text() + right.text(), dtype=object), left, right)
    result = _ARITHMETIC[sign](left.numbers(), right.numbers())
    # NaN^0 and 1^NaN are 1 in floating point, but missing in Stata.
    found = computed(np.where(left.missing | right.missing, np.nan, result), left, right)
    # A date plus or minus a number of days is a date.
    shifted = sign in ("+", "-") and not right.temporal
    return replace(found, temporal=left.temporal) if shifted else found


def _check_comparison(node: Node) -> None:
    relation, *further = leaves(node)
    if further:
        raise InputError(
            "--if chains comparisons, which in Stata compares a 0 or 1 with the last value. "
            "Write 18<age & age<65, or add brackets if that is what you mean."
        )
    left, right = (side.data == "missing" for side in branches(node))
    if (right and relation in (">", "<=")) or (left and relation in ("<", ">=")):
        raise _extended_missing(f"{relation} ." if right else f". {relation}")


def _extended_missing(text: str) -> InputError:
    return InputError(
        f"'{text}' in --if tells one kind of missing value from another, but .a to .z are all "
        "read as '.'. Use missing(), or make an indicator variable in Stata first."
    )

"""Reading the manual's pages, and comparing their excerpts with real output."""

import re

from tests.support import ROOT

_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
_DECIMAL = re.compile(r"-?\d+\.\d+")


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name):
    """Each fenced block's language and content."""
    return _FENCE.findall(page(name))


def prose(name):
    return _FENCE.sub("", page(name))


def _close(shown, real):
    """Where EM stops may move the last digits, but not the figures that a reader would quote."""
    last_digit, size = 10.0 ** -len(shown.partition(".")[2]), abs(float(shown))
    rounding = max(min(2 * last_digit, 0.05), min(30 * last_digit, 0.0003))
    return abs(float(shown) - float(real)) <= max(rounding, 0.002 * size if size < 1000 else 0.02)


def _same_line(shown, real):
    if _DECIMAL.sub("#", shown).split() != _DECIMAL.sub("#", real).split():
        return False
    return all(map(_close, _DECIMAL.findall(shown), _DECIMAL.findall(real), strict=False))


def first_absent_line(excerpt, output):
    """The excerpt's lines must come in order. Spacing, rules and `...` do not count."""
    remaining = iter(output.splitlines())
    for line in excerpt.splitlines():
        if line.strip("─. ") and not any(_same_line(line, real) for real in remaining):
            return line
    return None

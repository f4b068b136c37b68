"""Which options for repeated rows go together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cwmglm_cli.core.terms import powers

if TYPE_CHECKING:
    from cwmglm_cli.core.specification import Specification

_NOT_WITH_RANDOM = ("ll", "ul", "hurdle", "pointmass", "dispersion")


def repeated_problems(s: "Specification") -> Iterator[str]:
    """A message for each that does not."""
    for option in ("time", "random"):
        if s.has(option) and not s.repeated:
            yield f"--{option} needs --id, the variable that says which rows are one subject's."
    for option, needed in (("order", "time"), ("random_cov", "random")):
        if s.has(option) and not s.has(needed):
            yield f"--{option.replace('_', '-')} needs --{needed}."
    if s.id and s.id in s.likelihood_variables and s.id not in (s.labels, *s.initial):
        yield f"{s.id} identifies the subjects, so it cannot also be a variable of the model."
    if s.time and s.time in (s.y, s.event):
        yield f"{s.time} is part of the outcome, so it cannot be --time."
    if s.time:
        lacking = powers(s.time, max(map(len, s.x), default=0))[min(s.order) :]
        if any(term in lacking for term in s.x):
            yield f"--x has a power of {s.time} that is above a class's --order. Raise the order."
        as_factor = any(a.factor and a.variable == s.time for term in s.x for a in term)
        if as_factor and s.polynomial:
            yield f"--x has {s.time} as a factor, which leaves no polynomial. Add --order 0."
    if s.random and s.y:
        yield from _random_problems(s)


def _random_problems(s: "Specification") -> Iterator[str]:
    advice = "Without --random, the classes alone describe how the subjects differ."
    if s.family != "gaussian":
        yield f"--random needs a gaussian response, not a {s.family} one. {advice}"
    if s.link not in (None, "identity"):
        yield f"--random needs the identity link, not {s.link}. {advice}"
    for option in filter(s.has, _NOT_WITH_RANDOM):
        yield f"--random cannot be combined with --{option}. {advice}"

"""What a specification demands of each variable."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from cwmglm_cli.core import limits
from cwmglm_cli.core.parts.family import Support
from cwmglm_cli.core.parts.response_rules import checked_family
from cwmglm_cli.core.specification import Specification

Domain = Support | Literal["trials", "share", "entry"]


@dataclass
class Role:
    """The demands of all the options that name one variable."""

    domains: list[tuple[Domain, str]] = field(default_factory=list)
    """The values that it may take, each with the words for the use that says so."""
    trials: int | str = 1
    most_levels: float = 0
    """Above 0 if it is used as categories."""
    required: bool = False
    """Whether a row with a blank here is left out."""
    forgiving: bool = False
    """Whether a value that it cannot take counts as a blank, rather than being refused."""

    limits: tuple[float | str | None, float | str | None] = (None, None)
    """Of a censored response: it may take any value up to the first, or from the second."""
    masses: tuple[float, ...] = ()
    """Values that it may take besides those of its domain."""
    floor: int | None = None
    """A truncated count is above this."""

    @property
    def numeric(self) -> bool:
        """Whether it needs numbers. Two words can stand in for a binary variable's 0 and 1."""
        return bool(self.domains)

    @property
    def binary(self) -> bool:
        """Whether it is one Bernoulli trial."""
        return self.trials == 1 and any(domain == "successes" for domain, _ in self.domains)


def variable_roles(specification: Specification) -> dict[str, Role]:
    """The role of each of `specification.variables`."""
    s = specification
    roles: dict[str, Role] = defaultdict(Role)
    complete = s.missing == "drop"

    def number(name: float | str | None, domain: Domain, use: str, required: bool = True) -> None:
        if isinstance(name, str):
            roles[name].domains.append((domain, use))
            roles[name].required |= required

    def categories(name: str | None, most: float, required: bool = True) -> None:
        if name:
            roles[name].most_levels = min(most, roles[name].most_levels or most)
            roles[name].required |= required

    if s.y and (support := checked_family(s).support) == "levels":
        categories(s.y, limits.MAX_OUTCOME_LEVELS, complete)
    elif s.y:
        # The second part of a two-part model describes positive values.
        domain: Domain = "share" if s.hurdle and support == "real" else support
        number(s.y, domain, f"a {s.family} response{' with --hurdle' * s.hurdle}", complete)
        own = roles[s.y]
        own.trials, own.limits, own.floor = s.trials or 1, (s.ll, s.ul), s.truncate
        own.masses = (0.0,) * s.hurdle + (() if s.pointmass is None or s.event else (s.pointmass,))
        number(s.ll, support, f"a limit of a {s.family} response")
        number(
            s.ul, "trials" if support == "count" else support, f"a limit of a {s.family} response"
        )
        number(s.event, "successes", "an event indicator")
        number(s.entry, "entry", "a time of entry")
    for name in s.xnormal:
        number(name, "real", "a normal covariate", complete)
    for name in s.xpoisson:
        number(name, "count", "a Poisson covariate", complete)
    for name, trials in s.trials_of.items():
        number(name, "successes", "a binomial covariate", complete)
        number(trials, "trials", "a number of trials")
        roles[name].trials = trials
    for name in s.xmultinomial:
        categories(name, limits.MAX_LEVELS, complete)
    number(s.time, "real", "a time")
    if s.id:
        roles[s.id].required = True
    for atom in s.atoms:
        if atom.factor:
            categories(atom.variable, limits.MAX_LEVELS)
        else:
            number(atom.variable, "real", "a continuous regressor")
    number(s.trials, "trials", "a number of trials")
    number(s.offset, "real", "an offset")
    number(s.exposure, "positive", "an exposure")
    number(s.fweight, "count", "a frequency weight")
    number(s.pweight, "share", "a sampling weight")
    for name in s.initial:
        if len(s.initial) == 1:
            categories(name, limits.MAX_CLASSES, required=False)
        else:
            number(name, "share", "a starting probability", required=False)
    categories(s.labels, limits.MAX_CLASSES, required=False)
    categories(s.truth, limits.MAX_LEVELS, required=False)
    categories(s.cluster, float("inf"))
    return dict(roles)

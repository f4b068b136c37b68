"""What to fit, in terms of the data's own column names. Light to import: `--help` reads it."""

import math
import os
from dataclasses import dataclass

from cwmglm_cli.core import limits
from cwmglm_cli.core.errors import InputError, choose

# A family is a module in parts/families, so adding the file adds the choice.
FAMILIES = tuple(
    sorted(
        name.removesuffix(".py")
        for name in os.listdir(os.path.join(os.path.dirname(__file__), "parts", "families"))
        if name.endswith(".py") and not name.startswith("_")
    )
)
LINKS = ("identity", "log", "logit", "probit", "cloglog", "inverse")
COVARIANCE_MODELS = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE"),
    *("VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
STARTS = ("auto", "kmeans", "randomid", "randompr", "custom")
VCES = ("oim", "robust", "cluster", "conditional", "none")
CRITERIA = ("aic", "aicc", "aicu", "aic3", "awe", "bic", "caic", "sabic", "icl")
DEFAULT_SEED = 20_240_101


@dataclass(frozen=True)
class Atom:
    """One variable in a regressor term."""

    variable: str
    factor: bool = False
    base: str = "first"
    """Of a factor: `first`, `last`, `frequent`, `none`, `#n` (the nth level) or `=value`."""


Term = tuple[Atom, ...]
"""A product of variables: `i.ward#c.age` has two atoms."""


@dataclass(frozen=True)
class Specification:
    """A model and the way to estimate it. Fields are named as the options are."""

    y: str | None = None
    x: tuple[Term, ...] = ()
    xnormal: tuple[str, ...] = ()
    xbinomial: tuple[str, ...] = ()
    xbinomial_trials: tuple[int | str, ...] = ()
    """For each of `xbinomial`: a number of trials, or the variable that holds it."""
    xmultinomial: tuple[str, ...] = ()
    xpoisson: tuple[str, ...] = ()
    family: str = "gaussian"
    link: str | None = None
    vcov: str = "VVV"
    k: int | None = None
    """None means 2, or as many classes as `labels` or `initial` hold."""
    if_: str | None = None
    in_: str | None = None
    offset: str | None = None
    exposure: str | None = None
    trials: int | str | None = None
    fweight: str | None = None
    pweight: str | None = None
    concomitant: tuple[Term, ...] = ()
    labels: str | None = None
    missing: str = "drop"
    initialize: str = "auto"
    initial: tuple[str, ...] = ()
    ndraw: int | None = None
    iterate: int = 1200
    convcrit: float = 1e-5
    iteratexnorm: int = 1200
    iterateglm: int = 25
    hard: bool = False
    equal_prior: bool = False
    vce: str = "oim"
    cluster: str | None = None
    seed: int = DEFAULT_SEED
    truth: str | None = None
    rival: int = 0
    """Which of the maxima that compete is reported; 0 has the most evidence."""

    def __post_init__(self) -> None:
        self._spell_choices()
        self._check_numbers()
        self._check_roles()
        self._check_combinations()

    @property
    def covariates(self) -> tuple[str, ...]:
        """The variables, other than the response, whose distribution is modelled."""
        return (*self.xnormal, *self.xpoisson, *self.xbinomial, *self.xmultinomial)

    @property
    def modelled(self) -> tuple[str, ...]:
        """The response, if there is one, and the covariates."""
        return (self.y, *self.covariates) if self.y else self.covariates

    @property
    def weight(self) -> str | None:
        """The variable of frequency or sampling weights; they exclude each other."""
        return self.fweight or self.pweight

    @property
    def likelihood_variables(self) -> tuple[str, ...]:
        """The columns that decide a row's part in the fit, apart from its weight."""
        names = (
            self.y,
            *self.covariates,
            *(atom.variable for term in self.x + self.concomitant for atom in term),
            *(*self.xbinomial_trials, self.offset, self.exposure, self.trials),
            *(self.labels, *self.initial),
        )
        return tuple(dict.fromkeys(name for name in names if isinstance(name, str)))

    @property
    def variables(self) -> tuple[str, ...]:
        """Every column that estimation reads, apart from those in the `if` expression."""
        names = (*self.likelihood_variables, self.weight, self.cluster, self.truth)
        return tuple(dict.fromkeys(name for name in names if name))

    def _spell_choices(self) -> None:
        for option, choices in (
            ("family", FAMILIES),
            ("link", LINKS),
            ("vcov", COVARIANCE_MODELS),
            ("missing", ("drop", "em")),
            ("initialize", STARTS),
            ("vce", VCES),
        ):
            if (value := getattr(self, option)) is not None:
                object.__setattr__(self, option, choose(option, value, choices))

    def _check_numbers(self) -> None:
        for option, least, most in (
            ("k", 1, limits.MAX_CLASSES),
            ("ndraw", 1, limits.MAX_STARTS),
            ("iterate", 1, math.inf),
            ("iteratexnorm", 1, math.inf),
            ("iterateglm", 1, math.inf),
            ("seed", 0, math.inf),
            ("rival", 0, math.inf),
        ):
            if (value := getattr(self, option)) is not None:
                object.__setattr__(self, option, whole_number(option, value, least, most))
        if not 0 < self.convcrit < math.inf:
            raise InputError(f"--convcrit must be a positive number, not {self.convcrit}.")
        for what, count, limit in (
            ("normal variables", len(self.xnormal), limits.MAX_NORMAL_VARIABLES),
            ("variables", len(self.variables), limits.MAX_VARIABLES),
        ):
            if count > limit:
                raise InputError(f"The model has {count:,} {what}; the limit is {limit:,}.")

    def _check_roles(self) -> None:
        if self.y is None and not self.covariates:
            raise InputError(
                "Nothing to model: give a response with --y, or covariates with --xnormal, "
                "--xbinomial, --xmultinomial or --xpoisson."
            )
        roles = {self.y: "--y"}
        for option in ("xnormal", "xpoisson", "xbinomial", "xmultinomial"):
            for name in getattr(self, option):
                if name in roles:
                    raise InputError(
                        f"{name} is given two distributions, by {roles[name]} and --{option}."
                    )
                roles[name] = f"--{option}"
        for option, terms in (("x", self.x), ("concomitant", self.concomitant)):
            if any(atom.variable == self.y for term in terms for atom in term):
                raise InputError(f"{self.y} is the response, so it cannot be in --{option}.")
        for name in (atom.variable for term in self.concomitant for atom in term):
            if name in roles:
                raise InputError(
                    f"{name} is in both --concomitant and {roles[name]}. The priors can depend "
                    "on a variable or the classes can model it, but not both."
                )

    def _check_combinations(self) -> None:
        for option in ("x", "link", "offset", "exposure", "trials"):
            if self.y is None and getattr(self, option):
                raise InputError(f"--{option} needs a response: give one with --y.")
        if self.y is None and self.family != "gaussian":
            raise InputError("--family needs a response: give one with --y.")
        for first, second in (("fweight", "pweight"), ("concomitant", "equal_prior")):
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"--{first} and --{second.replace('_', '-')} exclude each other.")
        if (self.initialize == "custom") != bool(self.initial):
            raise InputError("--initialize custom and --initial VARS go together.")
        if self.rival and self.initial:
            raise InputError("--rival needs a search, and --initial follows a single start.")
        if (self.vce == "cluster") != bool(self.cluster):
            raise InputError("--vce cluster and --cluster VAR go together.")
        if self.pweight and self.vce in ("oim", "conditional"):
            raise InputError(
                f"--vce {self.vce} is not valid with --pweight: use robust or cluster."
            )


def whole_number(option: str, value: float, least: float, most: float = math.inf) -> int:
    """`value` as an int, refused unless it is whole and between `least` and `most`."""
    if not least <= value <= most or value % 1 != 0:
        bounds = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"--{option} must be a whole number {bounds}, not {value}.")
    return int(value)

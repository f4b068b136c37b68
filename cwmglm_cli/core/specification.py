"""What to fit, in terms of the data's own column names. Light to import: `--help` reads it."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cache, partial

from cwmglm_cli.core import limits
from cwmglm_cli.core.declaration import Declaration, option
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.option_rules import check_options
from cwmglm_cli.core.terms import Atom, Term, powers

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


REGRESSOR_OPTIONS = ("x", "inflate", "dispersion", "random", "concomitant")
RESPONSE_TOPIC, REPEATED_TOPIC = "Equations and responses", "Repeated rows"
DEFAULT_ORDER = 2

_response = partial(option, topic=RESPONSE_TOPIC)
_repeated = partial(option, topic=REPEATED_TOPIC)
_rows = partial(option, topic="Rows", in_likelihood=False)
_estimation = partial(option, topic="Estimation")
_inference = partial(option, topic="Inference", in_likelihood=False)


@dataclass(frozen=True)
class Specification:
    """A model and the way to estimate it. Fields are named as the options are."""

    y: str | None = option(
        "variable",
        "The response, or in wide data its columns. Without it, a mixture of distributions.",
    )
    x: tuple[Term, ...] = option(
        "terms",
        "Regressors, with i., ib2., c., # and ##; none for an intercept only. Default: the "
        "covariates below, multinomial ones as factors.",
    )
    xnormal: tuple[str, ...] = option(
        "variables", "Multivariate normal covariates.", short="XNormal"
    )
    xbinomial: tuple[str, ...] = option(
        "variables", "Binomial covariates; v:10 gives v's trials.", short="XBINomial"
    )
    xbinomial_trials: tuple[int | str, ...] = ()
    """For each of `xbinomial`: a number of trials, or the variable that holds it."""
    xmultinomial: tuple[str, ...] = option(
        "variables", "Categorical covariates.", short="XMULtinomial"
    )
    xpoisson: tuple[str, ...] = option("variables", "Poisson covariates.", short="XPOIsson")
    family: str = option(
        "choice", "The response's family.", "gaussian", short="Family", choices=FAMILIES
    )
    link: str | None = option(
        "choice", "The link. Default: the family's usual one.", short="LInk", choices=LINKS
    )
    vcov: str = option(
        "choice", "The covariance model of the normal covariates.", "VVV", choices=COVARIANCE_MODELS
    )
    k: int | None = option("text", "The number of classes. Default: 2.", value="N")
    """None means 2, or as many classes as `labels` or `initial` hold."""
    offset: str | None = option("variable", "Added to the linear predictor.", short="OFFset")
    exposure: str | None = option(
        "variable", "Its logarithm is added to the linear predictor.", short="EXPosure"
    )
    trials: int | str | None = option(
        "amount", "The trials of a binomial response: a variable or a number."
    )
    concomitant: tuple[Term, ...] = option(
        "terms", "Terms of a multinomial logit for the priors.", short="CONComitant"
    )
    labels: str | None = option("variable", "Known classes, missing where unknown.")
    equal_prior: bool = option("switch", "Hold the priors equal.")

    shared: tuple[Term, ...] = _response(
        "terms", "These regressors have one coefficient for all classes; _cons is the intercept."
    )
    omit: tuple[tuple[int, Term], ...] = _response(
        "class terms", 'Leave regressors out of some classes: "2:age i.ward 3:age".'
    )
    equal_dispersion: bool = _response("switch", "One dispersion for all classes.")
    noconstant: bool = _response("switch", "No intercept.", short="NOCONStant")
    inflate: tuple[Term, ...] = _response(
        "terms", "Regressors of the logit of a zero, for zip, zinb and --hurdle.", short="INFlate"
    )
    dispersion: tuple[Term, ...] = _response("terms", "Regressors of the log dispersion.")
    ll: float | str | None = _response(
        "amount", "Values up to this number or variable are censored: a tobit model.", value="LIMIT"
    )
    ul: float | str | None = _response(
        "amount", "Values from this number or variable up are censored.", value="LIMIT"
    )
    truncate: int | None = _response("number", "Only counts above N can be seen.")
    event: str | None = _response(
        "variable", "1 where a time ended in the event, 0 where it was censored."
    )
    entry: str | None = None
    """The entry times of data from Stata's `stset`, which are read to check that all are 0."""
    hurdle: bool = _response(
        "switch", "Zeros by a logit, and the other values by the family: a two-part model."
    )
    pointmass: float | None = _response(
        "number",
        "Class 1 always has this value. With --event it never has the event: a cure model.",
        value="V",
    )

    id: str | None = _repeated(
        "variable", "One class for all the rows of a subject.", in_likelihood=False
    )
    time: str | None = _repeated(
        "variable", "Adds a polynomial in time. In wide data: a column or a number for each of --y."
    )
    order: tuple[int, ...] = _repeated(
        "text",
        f'Its order, or one for each class: "1 3 2". Default: {DEFAULT_ORDER}.',
        (),
        value="LIST",
    )
    random: tuple[Term, ...] = _repeated(
        "terms",
        "Normal random effects: an intercept and these terms; _cons is the intercept alone.",
    )
    random_cov: str = _repeated(
        "choice",
        "Their covariance across classes.",
        "equal",
        choices=("equal", "proportional", "free"),
    )
    wide: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """In wide data: each variable that has a column for each occasion, with those columns."""
    times: tuple[float, ...] = ()
    """In wide data: the occasions' times, if they were given as numbers."""

    if_: str | None = _rows("text", "Use the rows where this Stata expression holds.", value="EXPR")
    in_: str | None = _rows("text", "Use this range of rows, such as 1/500.", value="RANGE")
    missing: str = _rows(
        "choice", "Drop incomplete rows, or use them by likelihood.", "drop", choices=("drop", "em")
    )
    fweight: str | None = _rows("variable", "Frequency weights.")
    pweight: str | None = _rows(
        "variable", "Sampling weights, or an expression such as 1/p; they imply robust errors."
    )

    initialize: str = _estimation("choice", "Starts.", "auto", choices=STARTS)
    initial: tuple[str, ...] = _estimation(
        "variables",
        "A custom start: one variable of labels, or k of probabilities.",
        short="INITial",
    )
    ndraw: int | None = _estimation(
        "number",
        "The number of starts. Default: until searches agree; 10 if not auto.",
        short="NDraw",
    )
    iterate: int = _estimation("number", "The limit on EM iterations.", 1200, short="ITERate")
    convcrit: float = _estimation(
        "number", "The Aitken threshold for convergence.", 1e-5, value="X", short="CONVcrit"
    )
    iteratexnorm: int = _estimation(
        "number", "The limit on a covariance model's inner iterations.", 1200, short="ITERATEXnorm"
    )
    iterateglm: int = _estimation(
        "number", "The limit on the GLM's inner iterations.", 25, short="ITERATEGlm"
    )
    hard: bool = _estimation(
        "switch", "Classification EM. With --equal-prior and EII it is k-means."
    )
    rival: int = _estimation(
        "number", "Report the Nth rival maximum, in place of the one with most evidence.", 0
    )
    pool: bool = _estimation(
        "switch", "Fit each imputation in a file from impute --m, and pool by Rubin's rules."
    )

    vce: str = _inference("choice", "Standard errors.", "oim", choices=VCES)
    cluster: str | None = _inference(
        "variable", "Cluster-robust standard errors, by this variable.", short="CLuster"
    )
    truth: str | None = _inference(
        "variable", "Cross-tabulate the classes with VAR; adjusted Rand index."
    )
    seed: int = option(
        "number", "The random seed. Default: a fixed one.", DEFAULT_SEED, topic="Running"
    )

    def __post_init__(self) -> None:
        self._spell_choices()
        self._check_numbers()
        self._settle_orders()
        check_options(self, options_of("terms"), RESPONSE_OPTIONS)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The variables, other than the response, whose distribution is modelled."""
        return (*self.xnormal, *self.xpoisson, *self.xbinomial, *self.xmultinomial)

    @property
    def modelled(self) -> tuple[str, ...]:
        """The response, if there is one, and the covariates."""
        return (self.y, *self.covariates) if self.y else self.covariates

    @property
    def repeated(self) -> bool:
        """Whether a subject may have several rows."""
        return bool(self.id or self.wide)

    @property
    def unit(self) -> str:
        """What has a class, in messages."""
        return "subject" if self.repeated else "row"

    @property
    def occasions(self) -> int:
        """How many rows each row of the data stands for."""
        return len(self.wide[0][1]) if self.wide else 1

    @property
    def polynomial(self) -> tuple[Term, ...]:
        """The powers of time, up to the highest order."""
        return powers(self.time, max(self.order)) if self.time else ()

    @property
    def terms(self) -> tuple[Term, ...]:
        """Of the response's mean: the polynomial, and then `x`."""
        return tuple(dict.fromkeys([*self.polynomial, *self.x]))

    def order_of(self, index: int) -> int:
        """Of the class with this index, from 0."""
        return self.order[index % len(self.order)] if self.order else 0

    @property
    def orders(self) -> tuple[int, ...] | None:
        """Each class's, if there is a polynomial in time."""
        return tuple(map(self.order_of, range(self.k or 1))) if self.time else None

    def columns_of(self, names: Iterable[str]) -> list[str]:
        """The data's own columns that hold these variables."""
        wide = dict(self.wide) | ({self.time or "": ()} if self.times else {})
        return list(dict.fromkeys(column for name in names for column in wide.get(name, [name])))

    @property
    def free_intercepts(self) -> bool:
        """Whether each class has its own, so that the regressors can be centred."""
        return not (self.noconstant or () in (*self.shared, *(term for _, term in self.omit)))

    @property
    def numbered_classes(self) -> int:
        """How many of the first classes have a model of their own, and so keep their numbers."""
        return max([int(self.pointmass is not None), *(number for number, _ in self.omit)])

    @property
    def fewest_classes(self) -> int:
        """A point mass needs another class beside it."""
        return max(self.numbered_classes, 1 + (self.pointmass is not None), len(self.order))

    @property
    def weight(self) -> str | None:
        """The variable of frequency or sampling weights; they exclude each other."""
        return self.fweight or self.pweight

    @property
    def likelihood_variables(self) -> tuple[str, ...]:
        """The columns that decide a row's part in the fit, apart from its weight."""
        names = (*self.modelled, *self.xbinomial_trials, *self._named(in_likelihood=True))
        return tuple(dict.fromkeys(name for name in names if isinstance(name, str)))

    @property
    def variables(self) -> tuple[str, ...]:
        """Every variable that estimation reads, apart from those in the `if` expression."""
        others = filter(None, [*self._named(in_likelihood=False), self.entry])
        return tuple(dict.fromkeys([*self.likelihood_variables, *others]))

    @property
    def columns(self) -> list[str]:
        """The data's columns that hold the `variables`."""
        return self.columns_of(self.variables)

    @property
    def atoms(self) -> tuple[Atom, ...]:
        """Of the terms of every equation."""
        terms = (term for name in REGRESSOR_OPTIONS for term in getattr(self, name))
        return tuple(atom for term in terms for atom in term)

    def _named(self, in_likelihood: bool) -> Iterator[str]:
        """The variables that options name."""
        for name in options_of("terms", "variable", "amount", "variables"):
            value, declaration = getattr(self, name), DECLARED[name]
            if declaration.in_likelihood != in_likelihood:
                continue
            if declaration.kind == "terms":
                yield from (atom.variable for term in value for atom in term)
            elif isinstance(value, str | tuple):
                yield from [value] if isinstance(value, str) else value

    def _spell_choices(self) -> None:
        for name in options_of("choice"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, choose(name, value, DECLARED[name].choices))

    def _check_numbers(self) -> None:
        for name, least, most in (
            ("k", 1, limits.MAX_CLASSES),
            ("ndraw", 1, limits.MAX_STARTS),
            ("iterate", 1, math.inf),
            ("iteratexnorm", 1, math.inf),
            ("iterateglm", 1, math.inf),
            ("seed", 0, math.inf),
            ("rival", 0, math.inf),
            ("truncate", 0, limits.MAX_TRUNCATION),
        ):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, least, most))
        for name in ("ll", "ul", "pointmass"):
            if isinstance(value := getattr(self, name), int | float) and not abs(value) <= 1e100:
                raise InputError(f"--{name} must be a finite number up to 1e100, not {value}.")
        if not 0 < self.convcrit < math.inf:
            raise InputError(f"--convcrit must be a positive number, not {self.convcrit}.")
        for what, count, limit in (
            ("normal variables", len(self.xnormal), limits.MAX_NORMAL_VARIABLES),
            ("variables", len(self.variables), limits.MAX_VARIABLES),
        ):
            if count > limit:
                raise InputError(f"The model has {count:,} {what}; the limit is {limit:,}.")

    def _settle_orders(self) -> None:
        """Several orders give k, and equal ones are one."""
        order = tuple(whole_number("order", one, 0, limits.MAX_ORDER) for one in self.order)
        if len(order) > limits.MAX_CLASSES:
            raise InputError(
                f"--order lists {len(order):,} classes; the limit is {limits.MAX_CLASSES}."
            )
        if len(order) > 1:
            if self.k not in (None, len(order)):
                raise InputError(f"--order lists {len(order)} classes, but --k is {self.k}.")
            object.__setattr__(self, "k", len(order))
        order = order if len(set(order)) > 1 else order[:1] or (DEFAULT_ORDER,) * bool(self.time)
        object.__setattr__(self, "order", order)

    @property
    def trials_of(self) -> dict[str, int | str]:
        """For each binomial covariate, its number of trials or the variable that holds them."""
        return dict(zip(self.xbinomial, self.xbinomial_trials, strict=True))

    def has(self, name: str) -> bool:
        """Whether an option differs from its default."""
        return bool(getattr(self, name) != getattr(Specification, name))


DECLARED: dict[str, Declaration] = {
    one.name: one.metadata["declaration"] for one in fields(Specification) if one.metadata
}
RESPONSE_OPTIONS = (
    *("x", "family", "link", "offset", "exposure", "trials", "time", "random"),
    *(name for name, declaration in DECLARED.items() if declaration.topic == RESPONSE_TOPIC),
)
"""Those that mean nothing without `y`."""


@cache
def options_of(*kinds: str) -> tuple[str, ...]:
    """The options of these kinds, in the order in which they are declared."""
    return tuple(name for name, declaration in DECLARED.items() if declaration.kind in kinds)


def whole_number(option: str, value: float, least: float, most: float = math.inf) -> int:
    """`value` as an int, refused unless it is whole and between `least` and `most`."""
    if not least <= value <= most or value % 1 != 0:
        bounds = f"of {least:,} or more" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"--{option} must be a whole number {bounds}, not {value}.")
    return int(value)

"""The kinds of figure, and which models have them. Light to import: `--help` reads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

lazy from matplotlib.figure import Figure

lazy from cwmglm_cli.core.dp.results import DPFit
lazy from cwmglm_cli.core.parts.family import load_family
lazy from cwmglm_cli.core.results import Fit
lazy from cwmglm_cli.output.figures.request import Request
lazy from cwmglm_cli.output.figures.style import retitle, styled

_MOST_IN_A_MAIN_PAIRS_PLOT = 4


@dataclass(frozen=True)
class Kind:
    """It is drawn by the function of its name in `module`."""

    name: str
    module: str
    needs: str = ""
    applies: Callable[[Any], object] = lambda model: True
    options: tuple[str, ...] = ()
    """Which of `against`, `at`, `variables` and `eform` it takes."""
    uses_data: bool = True

    def draw(self, subject: object, request: Request) -> Figure:
        """`subject` is the model, with its rows if the figure `uses_data`."""
        module = import_module(f"{__package__}.{self.module}")
        with styled():
            figure: Figure = getattr(module, self.name)(subject, request)
            retitle(figure, request.title, request.xtitle, request.ytitle)
        return figure


def kept(fit: Fit | DPFit, names: Sequence[str]) -> list[str]:
    """Those that were not omitted as constant or collinear."""
    return [name for name in names if name not in fit.codebook.omitted]


def horizontal_choices(fit: Fit | DPFit) -> list[str]:
    """What the response can be drawn against, regressors first."""
    s, book = fit.specification, fit.codebook
    regressors, concomitants = (
        [name for column in columns for name, _ in column.atoms]
        for columns in (
            book.regressors + book.inflate + book.dispersion + book.random,
            book.concomitants,
        )
    )
    names = [
        s.time,
        *regressors,
        *kept(fit, s.covariates),
        *concomitants,
        s.exposure,
        s.offset,
        s.trials,
    ]
    return [name for name in dict.fromkeys(names) if isinstance(name, str)]


def items_of(fit: Fit) -> list[str]:
    """The covariates that are one of a few answers."""
    s = fit.specification
    binary = [name for name, trials in s.trials_of.items() if trials == 1]
    return kept(fit, [*binary, *s.xmultinomial])


def time_of(fit: Fit) -> str | None:
    """`--time`, or else the first variable that has a random slope."""
    slopes = (name for column in fit.codebook.random for name, i in column.atoms if i is None)
    return fit.specification.time or next(slopes, None)


def _support(fit: Fit) -> str:
    s = fit.specification
    support = load_family(s.family).support if s.y else ""
    return "binary" if support == "successes" and s.trials in (None, 1) else support


def _has_a_course(fit: Fit) -> bool:
    return bool(time_of(fit)) and not fit.specification.event


FIT_KINDS = (
    Kind("trajectories", "trajectories", "--time", _has_a_course, ("against", "at")),
    Kind(
        "paths",
        "trajectories",
        "--time, and a response that has more than two values",
        lambda fit: _has_a_course(fit) and _support(fit) not in ("binary", "levels"),
        ("against", "at"),
    ),
    Kind(
        "regression",
        "curves",
        "a covariate, and a response that is not a censored time",
        lambda fit: fit.specification.y and not fit.specification.event and horizontal_choices(fit),
        ("against", "at"),
    ),
    Kind("survival", "survival", "times with --event", lambda fit: fit.specification.event),
    Kind(
        "pairs",
        "pairs",
        "a normal covariate",
        lambda fit: kept(fit, fit.specification.xnormal),
        ("variables",),
    ),
    Kind(
        "profiles",
        "profiles",
        options=("variables",),
    ),
    Kind("items", "items", "a categorical covariate", items_of, ("variables",), uses_data=False),
    Kind(
        "coefficients",
        "estimates",
        "a response or concomitant variables",
        lambda fit: any(p.block in ("glm", "inflate", "concomitant") for p in fit.parameters),
        ("variables", "eform"),
        uses_data=False,
    ),
    Kind("uncertainty", "uncertainty", "two or more classes", lambda fit: fit.k > 1),
    Kind(
        "distribution",
        "frequencies",
        "a response that is not a censored time",
        lambda fit: _support(fit) and not fit.specification.event,
    ),
    Kind(
        "rootogram",
        "frequencies",
        "a response that is a count",
        lambda fit: _support(fit) in ("count", "successes"),
    ),
    Kind(
        "residuals",
        "residuals",
        "a numeric response",
        lambda fit: _support(fit) not in ("", "levels"),
    ),
    Kind(
        "calibration",
        "residuals",
        "a binomial or categorical response",
        lambda fit: _support(fit) in ("binary", "successes", "levels"),
    ),
    Kind("trace", "estimates", uses_data=False),
)
SELECTION = Kind("selection", "selection", uses_data=False)
MARGINS = Kind("margins", "margins", uses_data=False)
DP_KINDS = (
    Kind("predictive", "dp_curves", "a covariate", horizontal_choices, ("against", "at")),
    Kind("partition", "dp_curves", options=("against",)),
    Kind("coclustering", "dp_draws"),
    Kind("trace", "dp_draws", uses_data=False),
)
KIND_NAMES = tuple(dict.fromkeys(kind.name for kind in FIT_KINDS + DP_KINDS))


def main_kind(fit: Fit) -> str:
    """The figure that says most about a model."""
    s = fit.specification
    if s.event:
        return "survival"
    if time_of(fit):
        return "trajectories"
    if s.y and len(fit.codebook.regressors) > 1:
        return "regression"
    if s.y:
        return "regression" if kept(fit, s.covariates) else "distribution"
    normal, others = kept(fit, s.xnormal), set(kept(fit, s.covariates)) - set(items_of(fit))
    if not others:
        return "items"
    return (
        "pairs"
        if 0 < len(normal) <= _MOST_IN_A_MAIN_PAIRS_PLOT or (normal and fit.k == 1)
        else "profiles"
    )


def report_kinds(fit: Fit) -> list[Kind]:
    """The main figure first. Of two that would say the same, the one that suits the family."""
    main, support, s = main_kind(fit), _support(fit), fit.specification
    spare = {"trace"} if fit.converged else set()
    spare |= {"binary": {"residuals", "distribution"}}.get(support, set())
    spare |= {"distribution"} if support in ("count", "successes", "levels") else set()
    spare |= {"profiles"} if fit.k == 1 or main == "items" else set()
    spare |= {"regression", "profiles"} if main == "trajectories" and not s.covariates else set()
    kinds = [k for k in FIT_KINDS if k.applies(fit) and (k.name == main or k.name not in spare)]
    return sorted(kinds, key=lambda kind: kind.name != main)

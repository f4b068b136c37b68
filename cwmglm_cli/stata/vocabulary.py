"""The names of the options, and the kind of value that each takes."""

from collections.abc import Sequence
from typing import TypedDict

from cwmglm_cli.core.specification import DECLARED, options_of
from cwmglm_cli.stata.varlist import Varlist


class ModelOptions(TypedDict, total=False):
    """A model as users give it, named as the flags are. None means not given.

    This is for type checkers. The options are declared in `Specification`.
    """

    y: Varlist | None
    x: Varlist | None
    xnormal: Varlist | None
    xbinomial: Varlist | None
    xmultinomial: Varlist | None
    xpoisson: Varlist | None
    family: str | Sequence[str] | None
    link: str | None
    vcov: str | Sequence[str] | None
    k: int | str | Sequence[int | str] | None
    if_: str | None
    in_: str | None
    offset: str | None
    exposure: str | None
    trials: int | str | None
    fweight: str | None
    pweight: str | None
    concomitant: Varlist | None
    labels: str | None
    shared: Varlist | None
    omit: Varlist | None
    equal_dispersion: bool | None
    noconstant: bool | None
    inflate: Varlist | None
    dispersion: Varlist | None
    ll: float | str | None
    ul: float | str | None
    truncate: int | None
    event: str | None
    hurdle: bool | None
    pointmass: float | None
    id: str | None
    time: Varlist | Sequence[float] | None
    order: int | str | Sequence[int] | None
    random: Varlist | None
    random_cov: str | None
    missing: str | None
    initialize: str | None
    start: str | None
    initial: Varlist | None
    ndraw: int | None
    iterate: int | None
    convcrit: float | None
    iteratexnorm: int | None
    iterateglm: int | None
    hard: bool | None
    equal_prior: bool | None
    vce: str | None
    cluster: str | None
    seed: int | None
    truth: str | None
    rival: int | None
    pool: bool | None


MODEL_OPTIONS = (*DECLARED, "start")
OUTPUT_SWITCHES = ("log", "noclustertable", "nodeviance", "nomarginal", "noregtable", "eform")
OUTPUT_OPTIONS = (*OUTPUT_SWITCHES, "level", "posterior", "map", "yhat")
READING_OPTIONS = (
    "no_header",
    "encoding",
    "delimiter",
    "decimal",
    "sheet",
    "na_values",
    "date_order",
)

SWITCHES = (*options_of("switch"), "no_header", *OUTPUT_SWITCHES)
NUMBERS = (*options_of("number"), "level")
CHOICES = options_of("choice")


def flag(option: str) -> str:
    """The command-line spelling of an option: `if_` is `--if`."""
    return "--" + option.rstrip("_").replace("_", "-")

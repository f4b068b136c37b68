"""What the analyses return: frozen values, from which every output format is rendered.

Classes count from 1. A number that does not exist is None, never NaN.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

lazy import pandas as pd

from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.long_table import Estimate, NotebookDisplay, WithEstimates, estimate_rows
from cwmglm_cli.core.specification import Specification


@dataclass(frozen=True)
class RowCounts:
    """total = used + excluded + dropped."""

    total: int
    used: int
    excluded: int
    """By `if` and `in`."""
    dropped: int
    """For a blank or a weight of 0."""
    dropped_blanks: Mapping[str, int] = field(default_factory=dict)
    """How many rows lack each variable that a row must have."""
    modelled_blanks: Mapping[str, int] = field(default_factory=dict)
    """Under `missing="em"`: how many of the used rows lack each variable."""


@dataclass(frozen=True)
class ClassDeviance:
    """The deviance within a class, and its explained and residual parts. r2 = ewd / wd."""

    wd: float
    ewd: float
    rwd: float
    r2: float | None


@dataclass(frozen=True)
class Deviance:
    """Total = between classes + explained within + residual within: td = bd + ewd + rwd.

    r2 = ewd / (ewd + rwd), and `local` has each class's part.
    """

    td: float
    bd: float
    ewd: float
    rwd: float
    r2: float | None
    local: tuple[ClassDeviance, ...]


@dataclass(frozen=True)
class WaldTest:
    """A Wald test. In a `Fit`, that a coefficient is the same in all classes."""

    term: str
    chi2: float | None
    df: int
    p: float | None


@dataclass(frozen=True)
class CrossTable:
    """Classes against the `truth` variable."""

    variable: str
    levels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
    """For each class, its count in each level."""


@dataclass(frozen=True)
class SearchReport:
    """How the optimum was found."""

    starts: int = 1
    """All runs, the `moves` among them."""
    moves: int = 0
    reached_best: int = 1
    discarded: int = 0
    """Those that collapsed or sat on ties. The rest had less evidence."""
    rows: int | None = None
    """The size of the subsample that was searched, if there was one."""
    searches: int = 1
    """Independent searches, each with starts and moves of its own."""
    agreeing: int = 1
    """How many of them reached the best maximum."""
    spurious_loglik: float | None = None
    """The highest log-likelihood that was found, if its maximum was passed over as spurious."""


@dataclass(frozen=True)
class Rival:
    """Another maximum that competes with the reported one."""

    number: int
    """What `--rival` takes. The maximum with the most evidence is 0."""
    loglik: float
    prior: tuple[float, ...]
    ari: float
    """The adjusted Rand index of its modal classes with the reported ones."""
    evidence: float
    """Its log evidence less that of the reported maximum."""


@dataclass(frozen=True)
class BootstrapReport:
    """Where the standard errors of a bootstrapped fit come from."""

    kind: str
    """`nonparametric`, `cluster` or `parametric`."""
    reps: int
    failed: int
    seed: int
    cluster: str | None
    replicates: tuple[tuple[float, ...], ...] = field(repr=False)
    """For each valid replicate, its value of each of the fit's `parameters`."""


@dataclass(frozen=True)
class GoodnessOfFit:
    """A latent class model against the table of its `n` complete rows: G² and Pearson's X²."""

    g2: float
    x2: float
    df: float
    n: int
    sparse: bool
    """Whether too many cells expect too few for the chi-square distribution to hold."""
    p: float | None
    p_bootstrap: float | None = None


@dataclass(frozen=True)
class BivariateResidual:
    """Pearson's X² of two items' table over its df: how they are related within the classes."""

    first: str
    second: str
    residual: float


@dataclass(frozen=True)
class Fit(WithEstimates):
    """A fitted model. It holds no rows of data."""

    specification: Specification = field(repr=False)
    codebook: Codebook = field(repr=False)
    theta: Mapping[str, tuple[tuple[float, ...], ...]] = field(repr=False)
    """For each part, each class's parameters in the codebook's standardised units."""
    rows: RowCounts = field(repr=False)
    n: int
    k: int
    loglik: float
    loglik_complete: float
    """With the posteriors z in place of the classes: loglik + sum z log z."""
    df: int
    """The number of free parameters."""
    converged: bool
    iterations: int
    trace: tuple[float, ...] = field(repr=False)
    """The log-likelihood after each iteration of the winning run (classification one if `hard`)."""
    search: SearchReport = field(repr=False)
    criteria: Mapping[str, float | None]
    entropy: float | None
    """1 + sum z log z / (n log k), which is 1 if every class is certain."""
    prior: tuple[float, ...]
    """The mixing proportions; with `concomitant`, the mean posteriors."""
    sizes: tuple[int, ...]
    """By modal class."""
    mean_posteriors: tuple[tuple[float | None, ...], ...] = field(repr=False)
    """For each modal class, the mean posterior of each class."""
    parameters: tuple[Estimate, ...] = field(repr=False)
    deviance: Deviance | None = field(default=None, repr=False)
    wald: tuple[WaldTest, ...] = field(default=(), repr=False)
    class_labels: tuple[str, ...] = ()
    """With `labels` or a variable of `initial` labels: the level that each class stands for."""
    ari: float | None = None
    """The adjusted Rand index of the modal classes with the `truth` variable."""
    truth: CrossTable | None = field(default=None, repr=False)
    clusters: int | None = field(default=None, repr=False)
    """How many the cluster-robust or cluster-bootstrap standard errors rest on."""
    identified: bool = field(default=True, repr=False)
    bootstrap: BootstrapReport | None = field(default=None, repr=False)
    rivals: tuple[Rival, ...] = field(default=(), repr=False)
    """By decreasing evidence."""
    warnings: tuple[str, ...] = ()
    n_subjects: int | None = None
    """With repeated rows. `n` counts the rows, but the sizes and the criteria count subjects."""
    theta_covariance: bytes = field(default=b"", repr=False)
    """Of `theta`, with each class's parts side by side; see `analysis/delta.py`. Empty if none."""
    response_slopes: bytes = field(default=b"", repr=False)
    """The gradient in `theta` of each estimate of the block `response`, which needs the data."""
    goodness_of_fit: GoodnessOfFit | None = field(default=None, repr=False)
    bivariate_residuals: tuple[BivariateResidual, ...] = field(default=(), repr=False)
    imputations: int | None = field(default=None, repr=False)
    """How many were pooled."""

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of `estimates`, labelled."""
        matrix: pd.DataFrame = resolve_name("cwmglm_cli.api.postestimation:covariance")(self)
        return matrix

    def named(self, names: Sequence[str]) -> Fit:
        """With these names for its classes in tables and figures."""
        if len(names) != self.k:
            raise InputError(
                f"--class-names has {len(names)} for {self.k} classes. Put commas between them."
            )
        return replace(self, class_labels=tuple(names))

    @property
    def n_units(self) -> int:
        """How many subjects, or else rows, have a class."""
        return self.n_subjects or self.n

    @property
    def appa(self) -> tuple[float | None, ...]:
        """For each class, the average posterior probability of those who are assigned to it."""
        return tuple(means[j] for j, means in enumerate(self.mean_posteriors))

    @property
    def occ(self) -> tuple[float | None, ...]:
        """The odds of correct classification: (appa / (1 - appa)) / (prior / (1 - prior))."""
        return tuple(
            None if own is None or own > 1 - 1e-12 else own / (1 - own) * (1 - prior) / prior
            for own, prior in zip(self.appa, self.prior, strict=True)
        )

    def estimate_rows(self, level: float = 95, eform: bool = False) -> list[dict[str, Any]]:
        """The rows of `table`, in the order of `parameters`."""
        replicates = self.bootstrap.replicates if self.bootstrap else None
        return estimate_rows(self.parameters, replicates, level, eform)

    def to_dict(self, level: float = 95, eform: bool = False) -> dict[str, Any]:
        """What `--format json` prints."""
        s = self.specification
        described: dict[str, Any] = {"y": s.y, "family": s.family if s.y else None}
        described |= {"vcov": s.vcov if s.xnormal else None, "vce": s.vce}
        described |= {"order": s.orders}
        plain = (
            *("n", "k", "loglik", "loglik_complete", "df", "converged", "iterations", "criteria"),
            *("entropy", "prior", "sizes", "ari", "warnings", "mean_posteriors", "class_labels"),
            *("n_subjects", "appa", "occ", "imputations"),
        )
        nested = {
            name: getattr(self, name)
            for name in ("rows", "search", "deviance", "truth", "goodness_of_fit")
        }
        result = described | {name: getattr(self, name) for name in plain}
        result |= {name: value and asdict(value) for name, value in nested.items()}
        for name in ("wald", "rivals", "bivariate_residuals"):
            result[name] = [*map(asdict, getattr(self, name))]
        if report := self.bootstrap:
            kept = ("kind", "reps", "failed", "seed", "cluster")
            result |= {"vce": "bootstrap", "bootstrap": {key: getattr(report, key) for key in kept}}
        return result | {"level": level, "estimates": self.estimate_rows(level, eform)}


@dataclass(frozen=True)
class Candidate:
    """One row of a selection or a comparison."""

    k: int
    vcov: str | None
    family: str | None
    status: str
    """`ok`, `not converged`, or the reason why the row cannot be the best."""
    loglik: float | None = None
    df: int | None = None
    criteria: Mapping[str, float | None] = field(default_factory=dict)
    entropy: float | None = None
    smallest: int | None = None
    """The size of the smallest class."""
    r2: float | None = None
    same_as: str | None = None
    """In a selection: the covariance model that this one equals, at this k and dimension."""
    name: str | None = None
    """In a comparison: the model's name."""
    added: tuple[str, ...] = ()
    """In a comparison: the variables whose one-class fit was added to this model's figures."""
    order: tuple[int, ...] | None = None
    """With `time`: each class's."""


@dataclass(frozen=True)
class ClassCountTest:
    """The parametric bootstrap test of k classes against k + 1.

    `statistic` is twice the gain in log-likelihood, and p = (1 + exceedances) / (1 + valid).
    """

    k: int
    vcov: str | None
    family: str | None
    statistic: float
    reps: int
    valid: int
    exceedances: int
    p: float | None


@dataclass(frozen=True)
class Ranking(NotebookDisplay):
    """Models on one sample, ranked by a criterion: what `select` and `compare` return."""

    criterion: str
    n: int
    models: tuple[Candidate, ...]
    best: Candidate
    fit: Fit = field(repr=False)
    """The best model."""
    lrt: tuple[ClassCountTest, ...] = ()
    warnings: tuple[str, ...] = ()

    def table(self) -> pd.DataFrame:
        """One row for each model, with a column for each criterion."""
        rows = [asdict(model) | dict(model.criteria) for model in self.models]
        frame = pd.DataFrame(rows).astype({"df": "Int64", "smallest": "Int64"})
        frame["added"] = frame["added"].map(" ".join)
        frame["best"] = [int(model is self.best) for model in self.models]
        naming = ["name", "added"] if self.best.name is not None else []
        orders = [" ".join(map(str, model.order or ())) for model in self.models]
        frame["order"], shape = orders, ["order"] * any(orders)
        figures = ["loglik", "df", *self.best.criteria, "entropy", "smallest", "r2"]
        return frame[[*naming, "k", "vcov", "family", *shape, *figures, "status", "best"]]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {
            "criterion": self.criterion,
            "n": self.n,
            "n_subjects": self.fit.n_subjects,
            "models": [asdict(model) for model in self.models],
            "best": asdict(self.best),
            "lrt": [asdict(test) for test in self.lrt],
            "warnings": self.warnings,
        }

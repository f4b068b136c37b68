"""The priors and the length of a run. Light to import: `--help` reads it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace

from cwmglm_cli.core import limits
from cwmglm_cli.core.errors import InputError, choose
from cwmglm_cli.core.specification import whole_number

DP_FAMILIES = ("gaussian", "binomial", "poisson", "zigaussian")
DP_COVARIANCE_MODELS = ("VVV", "VVI")
_MOST_DEFAULT_SWEEPS = 64_000
_MOST_ROW_SWEEPS = 100_000_000


@dataclass(frozen=True)
class Prior:
    """Every number is free of units: it applies to centred and scaled variables.

    The `*_sd` values are only first guesses. Each is learned, for each variable, under a
    gamma prior of shape `scale_shape`; a shape of 1e6 holds them where they are.
    """

    alpha: float | None = None
    """A fixed concentration. None samples it under a gamma prior."""
    alpha_shape: float | None = None
    """None is 2, or more where `settled` expects many clusters."""
    alpha_rate: float | None = None
    """None expects many clusters if the regression varies with the covariates, and else few."""
    coefficient_sd: float | None = None
    """About the pooled fit: in the cluster's residual SDs, or on the logit or log scale.

    None takes it from how much the regression varies with the covariates.
    """
    zero_sd: float | None = None
    """The same for the logit of a zero."""
    residual_sd: float = 0.7
    """As a share of the pooled fit's."""
    residual_df: float = 10.0
    mean_sd: float = 3.0
    """Of a normal covariate's cluster mean, in that cluster's SDs."""
    covariate_sd: float = 0.7
    """Within a cluster, as a share of the covariate's own."""
    covariate_df: float = 10.0
    scale_shape: float = 1.0
    category_count: float = 1.0
    """The Dirichlet weight of each level of a binary or categorical covariate."""
    rate_shape: float = 1.0
    """Of the gamma prior of a Poisson covariate's mean, which is centred on the overall mean."""

    @staticmethod
    def of(given: Prior | Mapping[str, float] | Iterable[str] | None) -> Prior:
        """From a mapping, or from text such as `alpha=1 residual_df=10`."""
        if isinstance(given, Prior):
            return given
        pairs: list[tuple[str, object]]
        if isinstance(given, Mapping):
            pairs = list(given.items())
        else:
            text = given if isinstance(given, str) else " ".join(map(str, given or ()))
            pairs = [word.partition("=")[::2] for word in text.replace(",", " ").split()]
        names = [field.name for field in fields(Prior)]
        return Prior(
            **{choose("prior", n.replace("-", "_"), names): _number(n, v) for n, v in pairs}
        )

    @property
    def _varies(self) -> bool:
        return (self.coefficient_sd or 1) >= 1

    @property
    def rate_of_alpha(self) -> float:
        """`alpha_rate`, or its default."""
        return self.alpha_rate or (0.5 if self._varies else 4.0)

    @property
    def shape_of_alpha(self) -> float:
        """`alpha_shape`, or its least default."""
        return self.alpha_shape or 2.0

    def settled(self, normal_count: int, rows: int) -> Prior:
        """With alpha's prior filled in, once `coefficient_sd` is known.

        A regression that varies needs more flat pieces for each normal covariate. With too few the
        mean is biased, and its intervals are too short. The rule is measured up to five of them,
        on 500 rows. Fewer rows can fill fewer pieces.
        """
        shape = self.shape_of_alpha
        if self._varies and self.alpha_rate is None and self.alpha_shape is None:
            shape = max(shape, 4.0 * min(normal_count, 5) * min(1, rows / 500))
        return replace(self, alpha_shape=shape, alpha_rate=self.rate_of_alpha)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = 0.5 if name.endswith(("_df", "_shape")) else 1e-3
            most = limits.MAX_DP_ALPHA if name == "alpha" else 1e6
            if value is not None and not least <= value <= most:
                raise InputError(f"--prior {name} must be from {least:g} to {most:g}, not {value}.")
        if self.shape_of_alpha > limits.MAX_DP_ALPHA * self.rate_of_alpha:
            raise InputError(
                f"--prior alpha_shape / alpha_rate, the mean of alpha, may be at most "
                f"{limits.MAX_DP_ALPHA}."
            )


def _number(name: str, value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        raise InputError(f"--prior needs a number, as in {name}=2; not '{value}'.") from None


@dataclass(frozen=True)
class Sampling:
    """How long the chains run, and how much of them is kept."""

    iterate: int
    """Sweeps of each chain, burn-in included."""
    burnin: int
    chains: int
    keep: int
    """How many evenly spaced draws of each chain predictions and the partition rest on."""

    @staticmethod
    def of(
        iterate: int | None, burnin: int | None, chains: int | None, keep: int | None
    ) -> Sampling:
        """From the options, where `keep` counts the draws of all chains together."""
        most = limits.MAX_DP_SWEEPS
        if burnin is not None:
            burnin = whole_number("burnin", burnin, 0, most)
        iterate = (500 if burnin is None else burnin) + 1500 if iterate is None else iterate
        iterate = whole_number("iterate", iterate, 10, most)
        burnin = iterate // 4 if burnin is None else burnin
        if iterate - burnin < 8:
            raise InputError(
                f"--iterate counts the burn-in too, so it must exceed --burnin ({burnin:,}) by 8 "
                f"or more; it is {iterate:,}."
            )
        chains = whole_number("chains", 4 if chains is None else chains, 1, limits.MAX_DP_CHAINS)
        keep = whole_number("keep", 1000 if keep is None else keep, 8, most)
        return Sampling(iterate, burnin, chains, min(max(keep // chains, 8), iterate - burnin))

    def doublings(self, rows: int) -> list[Sampling]:
        """This run, then the longer ones that it may become. The limit bounds the wait."""
        runs, most = [self], min(_MOST_DEFAULT_SWEEPS, _MOST_ROW_SWEEPS // rows)
        while 2 * (last := runs[-1]).iterate <= most:
            runs.append(replace(last, iterate=2 * last.iterate, burnin=2 * last.burnin))
        return runs

    @property
    def kept_sweeps(self) -> list[int]:
        """Counting from 0."""
        length = self.iterate - self.burnin
        return [self.burnin + (draw + 1) * length // self.keep - 1 for draw in range(self.keep)]

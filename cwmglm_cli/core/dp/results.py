"""A fitted Dirichlet-process mixture: a frozen value that is saved without any rows of data."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.dp.draws import Draws
from cwmglm_cli.core.dp.partition import component_counts
from cwmglm_cli.core.dp.settings import Prior, Sampling
from cwmglm_cli.core.dp.summary import estimate_rows
from cwmglm_cli.core.long_table import WithEstimates
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import RowCounts
from cwmglm_cli.core.specification import Specification


@dataclass(frozen=True)
class Diagnostic:
    """A quantity that does not depend on the labels. None means that it never varied."""

    name: str
    mean: float | None
    rhat: float | None
    ess: float | None


@dataclass(frozen=True)
class DPFit(WithEstimates):
    """What `dp --save` writes. Clusters count from 1, by decreasing size."""

    specification: Specification = field(repr=False)
    codebook: Codebook = field(repr=False)
    family: str
    prior: Prior = field(repr=False)
    sampling: Sampling
    rows: RowCounts = field(repr=False)
    n: int
    k: int
    """Of the point partition."""
    sizes: tuple[int, ...]
    certainty: tuple[float, ...] = field(repr=False)
    """For each cluster, its rows' mean probability of belonging to it."""
    k_posterior: tuple[tuple[int, float], ...] = field(repr=False)
    """Each number of occupied clusters, with its probability."""
    diagnostics: tuple[Diagnostic, ...] = field(repr=False)
    converged: bool
    draws: Draws = field(repr=False)
    largest_predictor: float | None = field(default=None, repr=False)
    """For counts: the log rate at which a cluster's prediction is held."""
    warnings: tuple[str, ...] = ()

    @property
    def components(self) -> tuple[float, ...]:
        """For each cluster, the median over draws of its effective number of components."""
        counts = component_counts(self.draws.overlaps, np.array(self.draws.counts))
        return tuple(np.median(counts, axis=0).tolist())

    def estimate_rows(self, level: float = 95, eform: bool = False) -> list[dict[str, Any]]:
        """The rows of `table`: posterior medians, SDs and equal-tailed intervals."""
        return estimate_rows(Model(self.specification, self.codebook), self.draws, level, eform)

    def to_dict(self, level: float = 95, eform: bool = False) -> dict[str, Any]:
        """What `--format json` prints."""
        s = self.specification
        kinds = ("xnormal", "xbinomial", "xmultinomial", "xpoisson")
        plain = ("family", "n", "k", "sizes", "certainty", "components", "converged", "warnings")
        return {
            "y": s.y,
            **{name: getattr(self, name) for name in plain},
            "covariates": {kind: getattr(s, kind) for kind in kinds},
            **{name: getattr(self.sampling, name) for name in ("iterate", "burnin", "chains")},
            "kept": len(self.draws.counts),
            "seed": s.seed,
            "k_posterior": [{"k": k, "probability": p} for k, p in self.k_posterior],
            "diagnostics": [asdict(diagnostic) for diagnostic in self.diagnostics],
            "priors": asdict(self.prior),
            "rows": asdict(self.rows),
            "level": level,
            "estimates": self.estimate_rows(level, eform),
        }

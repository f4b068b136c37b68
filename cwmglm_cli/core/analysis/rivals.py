"""The other maxima that compete with the reported one, and how far their classes differ."""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.summary import adjusted_rand_index, summarise
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.e_step import modal_indicators
from cwmglm_cli.core.em.evidence import STRONG
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.results import Rival
from cwmglm_cli.core.rows import Rows

_SAME_STORY = 0.9
"""Classes with an adjusted Rand index above this are the same but for a few rows."""


def check_rival(number: int, runs: Runs) -> None:
    """Refuse a `--rival` that the search did not find."""
    if number >= len(runs):
        found = {1: "no rival", 2: "just one rival"}.get(len(runs), f"{len(runs) - 1} rivals")
        raise InputError(f"There is no --rival {number}: the search found {found}.")


def describe_rivals(fitted: ModelOnSample, runs: Runs, reported: int) -> Iterator[Rival]:
    """Each of `runs` but the `reported` one, which `fitted` holds."""
    posterior = fitted.posterior
    for number in (number for number in range(len(runs)) if number != reported):
        rival = ModelOnSample.in_order(fitted.model, runs[[number]], fitted.sample)

        def cross_table(rows: Rows, z: Array) -> Array:
            own = modal_indicators(posterior(rows)[0]) * rows.row_weights
            return np.asarray(own @ modal_indicators(z).T)

        summary = summarise(rival)
        yield Rival(
            number,
            summary.loglik,
            summary.priors(rival),
            adjusted_rand_index(rival.total(cross_table)),
            float(runs.evidence[number] - runs.evidence[reported]),
        )


def rival_warning(rivals: Sequence[Rival], loglik: float) -> Iterator[str]:
    """One line, for the best rival that is nearly as good and tells a different story."""
    for rival in rivals:
        if rival.ari < _SAME_STORY and (rival.evidence > -STRONG or rival.loglik > loglik):
            shares = ", ".join(f"{share:.2f}" for share in rival.prior)
            yield (
                f"A rival maximum (log-likelihood {rival.loglik:.2f}; shares {shares}) has other "
                f"classes: the adjusted Rand index is {rival.ari:z.2f}. See it with fit --rival "
                f"{rival.number}."
            )
            return

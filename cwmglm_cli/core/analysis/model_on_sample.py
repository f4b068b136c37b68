"""A model at given parameters on a sample: the starting point of every analysis."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.encoding import sample_under
from cwmglm_cli.core.data.sample import Sample, Shards
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.em.e_step import EStep, modal_indicators
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.base import Part, Total
from cwmglm_cli.core.results import Fit, RowCounts
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification


class ModelOnSample:
    """`theta` is (k, width)."""

    def __init__(self, model: Model, theta: Array, sample: Sample) -> None:
        self.model, self.theta, self.sample = model.able_to_evaluate(theta), theta, sample
        self.posterior = self.model.posterior(theta)
        hard, posterior = model.specification.hard, self.posterior

        # A closure, so that sending it to a shard does not send the sample along.
        def memberships(rows: Rows) -> Array:
            shares = modal_indicators(posterior(rows)[0]) if hard else posterior(rows)[0]
            return shares if rows.weights is None else shares * rows.weights

        self.memberships = memberships

    @staticmethod
    def in_order(
        model: Model, run: Runs, sample: Sample, keep_order: bool = False
    ) -> ModelOnSample:
        """Classes by decreasing prior, after any that the user has named. Ties go by estimates."""
        theta, s = run.theta[0], model.specification
        if not (s.initial or keep_order):
            shares = run.shares[0] if s.concomitant or s.equal_prior else theta[:, 0]
            order = np.arange(model.k)
            for own in model.exchangeable:
                order[own] = own[
                    np.lexsort([theta[own, model.spans[1].start], -shares[own].round(9)])
                ]
            theta = theta[order]
        return ModelOnSample(model, model.arrange(theta), sample)

    @cached_property
    def statistics(self) -> Array:
        """(k, count) the statistics at `theta`."""
        return np.asarray(EStep(self.model, self.sample)(self.theta[None])[1][0])

    def of(self, part: Part) -> tuple[Array, Array, Total]:
        """One part's parameters and statistics, and the sum over the rows that it reads."""
        own = self.theta[:, self.model.span(part)]
        statistics = self.model.statistics_of(part, self.statistics)
        return own, statistics, part.own_total(self.total)

    def observations(self, counts: RowCounts) -> int:
        """The rows that were used, or with frequency weights the number that they stand for."""
        if not self.model.specification.fweight:
            return counts.used
        return round(self.sample.total(lambda rows: float(rows.each.row_weights.sum()), 2**16))

    def total(self, function: Callable[[Rows, Array], Array]) -> Array:
        """The sum over chunks of a function of the rows and their weighted memberships."""
        memberships = self.memberships
        return self.sample.total(
            lambda rows: function(rows, memberships(rows)), self.model.chunk_rows
        )

    def undetermined(self, slack: float = 1.0) -> list[Array]:
        """For each part, the directions of its parameters that the data leave open."""
        return [part.undetermined(*self.of(part), slack) for part in self.model.parts]


def restore(fit: Fit, blanks: bool | None = None) -> tuple[Model, Array]:
    """The model and (k, width) parameters of a result. `blanks`: whether rows may have them."""
    blanks = bool(fit.rows.modelled_blanks) if blanks is None else blanks
    model = Model(fit.specification, fit.codebook, blanks)
    return model, np.hstack([np.array(fit.theta[part.key], float) for part in model.parts])


def on_own_sample(
    fit: Fit,
    sources: Shards[Source],
    name: str = "the model",
    specification: Specification | None = None,
) -> ModelOnSample:
    """The result on the data that it was fitted to. Other data are refused.

    `specification` may ask for more columns than the fit's own.
    """
    if fit.imputations:
        raise InputError(
            f"This needs the one sample that {name} was fitted to, but it was pooled over "
            f"{fit.imputations} imputations. show, lincom, test, table, predict and plot take it."
        )
    sample, counts = sample_under(fit.codebook, sources, specification or fit.specification)
    fitted = ModelOnSample(*restore(fit, bool(counts.modelled_blanks)), sample)
    n = fitted.observations(counts)
    posterior, refusal = fitted.posterior, f"These are not the data that {name} was fitted to"
    cluster = specification and specification.cluster
    if n < fit.n and cluster and cluster in counts.dropped_blanks:
        raise InputError(f"{cluster} is missing in rows that {name} uses, so they have no cluster.")
    if n != fit.n:
        raise InputError(f"{refusal}: they give {n:,} observations, not {fit.n:,}.")
    loglik = sample.total(
        lambda rows: posterior(rows)[1] @ rows.row_weights, fitted.model.chunk_rows
    )
    if not abs(loglik - fit.loglik) <= 1e-6 + 1e-11 * abs(fit.loglik):
        raise InputError(f"{refusal}: the log-likelihood is {loglik:.6f}, not {fit.loglik:.6f}.")
    return fitted

"""The kept mixtures, evaluated by the model's own parts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import TINY, Array, normalise_logs
from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.model import Model, Prepared
from cwmglm_cli.core.parts.links import LINKS
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification

_ATOMS_PER_BATCH = 256


class _Batch(NamedTuple):
    draws: Array
    atoms: Array
    theta: Array
    covariates: Model
    prepared: Prepared


class Components(NamedTuple):
    """Some of the mixtures at some rows. Arrays are (draws, atoms, rows), or broadcast to that."""

    draws: Array
    atoms: Array
    """(draws, atoms) numbers. A short mixture is padded with weightless copies of its last."""
    shares: Array
    """Given the covariates alone."""
    eta: Array
    extras: Array
    zero: Array | None
    """The probability of an exact 0, in the zero-inflated family."""
    means: Array
    posterior: Array | None
    """Given the response too, in rows that have one."""


class Mixtures:
    """Draws of about the same length are evaluated together, as EM's runs are."""

    def __init__(
        self,
        specification: Specification,
        codebook: Codebook,
        counts: Array,
        atoms: Array,
        largest_predictor: float | None,
    ) -> None:
        self.model = Model(specification, codebook)
        assert self.model.regression
        self.glm, self.count = self.model.regression, len(counts)
        self._largest, self._inflated = largest_predictor, atoms.shape[1] > self.model.width
        self._covariates = self.model.without_response()
        self.firsts = np.cumsum(counts) - counts
        pieces = min(len(counts), -(-len(atoms) // _ATOMS_PER_BATCH))
        batches = np.array_split(np.argsort(counts, kind="stable"), pieces)
        self._batches = [self._batch(draws, counts[draws, None], atoms) for draws in batches]

    @staticmethod
    def of(fit: DPFit) -> Mixtures:
        draws = np.array(fit.draws.counts), fit.draws.atoms
        return Mixtures(fit.specification, fit.codebook, *draws, fit.largest_predictor)

    def _batch(self, draws: Array, counts: Array, atoms: Array) -> _Batch:
        ranks = np.arange(counts.max())
        numbers = self.firsts[draws, None] + np.minimum(ranks, counts - 1)
        theta, model = atoms[numbers], self._covariates
        theta[..., 0] = np.where(ranks < counts, theta[..., 0], 0) + TINY
        prepared = model.prepare(theta[..., : model.width])
        if not np.isfinite(prepared[0]).all():
            model = model.precise()
            prepared = model.prepare(theta[..., : model.width])
        return _Batch(draws, numbers, theta, model, prepared)

    def components(self, rows: Rows, with_response: bool = False) -> Iterator[Components]:
        """Batch by batch. The rows must have every covariate."""
        glm, y = self.glm, self.glm.modelled[0]
        observed = ~np.isnan(rows[y]) & with_response
        rows = rows.with_columns({y: np.where(observed, rows[y], 0.0)})
        cases = glm.digest(rows)[0]
        offset = 0.0 if cases.offset is None else cases.offset
        digests = {}
        for draws, atoms, theta, model, prepared in self._batches:
            kind = tuple(map(type, model.parts))
            if kind not in digests:
                digests[kind] = model.digest(replace(rows, known=None))
            shares = model.log_joint(prepared, digests[kind])[0]
            own = theta[..., self.model.span(glm)]
            ((eta,), held), odds = glm.equations.arguments(own, cases.matrices), None
            extras = np.reshape(held, (len(held), *own.shape[:-1], 1))
            if self._inflated:
                odds = cases.matrix.times(theta[..., self.model.width :])
            posterior = None
            if observed.any():
                logs = _with_zeros(glm.evaluate(own, cases)[0], odds, rows[y] == 0)
                posterior = shares + np.where(observed, logs, 0.0)
                normalise_logs(posterior)
            normalise_logs(shares)
            eta = (eta if self._largest is None else np.minimum(eta, self._largest)) + offset
            means = glm.family.mean([eta], extras) * cases.outcome.trials + glm.response.shift
            zero = None if odds is None else LINKS["logit"].mean(odds)
            means = means if zero is None else means * (1 - zero)
            yield Components(draws, atoms, shares, eta, extras, zero, means, posterior)


def _with_zeros(logs: Array, odds: Array | None, zeros: Array) -> Array:
    return logs if odds is None else np.where(zeros, odds, logs) - np.logaddexp(0, odds)

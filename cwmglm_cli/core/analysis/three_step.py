"""Relate the classes to variables that did not form them, without moving the classes.

Each subject is assigned to its most probable class W, and the errors of that assignment are undone
(Vermunt 2010; Bakk and Vermunt 2016). With z the posteriors and a the indicators of W:

    outcomes, by BCH    sum_i a_i (y_i - z_i' mu) = 0
    predictors, by ML   maximise sum_i log sum_t P(t | x_i) D(t, W_i),   D(t, s) = P(W = s | t)

The first is the BCH weighted mean, written as instrumental variables. Both hold for any fixed rule
of assignment, so the first step's uncertainty reaches them only through z. It is added to each
subject's influence, and the errors are the sandwich of those.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.analysis.information import covariance
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.posteriors import Posteriors
from cwmglm_cli.core.analysis.scores import score_chunk_rows, weighted_scores
from cwmglm_cli.core.arrays import Array, dot, normalise_logs
from cwmglm_cli.core.em.e_step import modal_indicators
from cwmglm_cli.core.errors import FitError
from cwmglm_cli.core.parts.newton import bounded_step, flat_directions

_MOST_STEPS, _MOST_HALVINGS = 300, 30
_FLAT = 1e-7


class Corrected(NamedTuple):
    values: Array
    covariance: Array
    """Of the flattened values."""


class FirstStep:
    """The fitted classes, with what the third step needs of their uncertainty."""

    def __init__(self, fitted: ModelOnSample, cluster: str | None) -> None:
        self._fitted, self._cluster, self.rows = fitted, cluster, fitted.sample.rows()
        self.z = fitted.model.posteriors(fitted.theta, self.rows)[0]
        self.assigned, self.weights = modal_indicators(self.z), self.rows.row_weights
        self._inverse_information = covariance(fitted, fitted.undetermined(), "oim").matrix

    def covariance(self, own: Array, through_z: Callable[[slice], Array]) -> Array:
        """Of estimates on which each subject has the (count, subjects) influence `own`.

        `through_z` gives their (count, k, subjects) derivatives in some subjects' posteriors.
        """
        model, theta, s = self._fitted.model, self._fitted.theta, self._fitted.model.specification
        chunks = list(self.rows.chunks(score_chunk_rows(model)))
        gradient = sum(
            Posteriors(model, theta, c, self.z[:, c.span]).gradient(through_z(c.span))
            for c in chunks
        )
        carried = np.reshape(gradient, (len(own), -1)) @ self._inverse_information
        influences, count = own * self.weights, self._fitted.sample.n
        for chunk in chunks:
            shares = self.z[:, chunk.span] * chunk.row_weights
            influences[:, chunk.span] += carried @ weighted_scores(model, theta, chunk, shares)
        if self._cluster:
            numbers = np.unique(self.rows.columns[self._cluster], return_inverse=True)[1]
            influences = np.array([np.bincount(numbers, row) for row in influences])
            count = influences.shape[1]
        elif s.fweight:
            influences /= np.sqrt(self.weights)
        return np.asarray(influences @ influences.T * count / (count - 1))

    def _check_assigned(self, seen: Array, what: str) -> None:
        for j in np.flatnonzero(self.assigned @ seen == 0)[:1]:
            unit = self._fitted.model.specification.unit
            raise FitError(
                f"No {unit} that has {what} is assigned to class {j + 1}, so the errors of "
                "classification cannot be undone."
            )

    def class_means(self, y: Array, name: str) -> Corrected:
        """(outcomes, k) of (outcomes, subjects) values, which may be blank."""
        seen, k = ~np.isnan(y[0]), len(self.z)
        self._check_assigned(seen, name)
        y, instruments = np.where(seen, y, 0.0), self.assigned * seen
        bch_weights = np.linalg.solve(instruments * self.weights @ self.z.T, instruments)
        means = y * self.weights @ bch_weights.T
        own = (y - means @ self.z)[:, None] * bch_weights

        def through_z(span: slice) -> Array:
            weighted = (bch_weights * self.weights)[:, None, span]
            return np.asarray(-means[:, None, :, None] * weighted).reshape(means.size, k, -1)

        return Corrected(means, self.covariance(own.reshape(means.size, -1), through_z))

    def class_logit(self, design: Array) -> tuple[Corrected, Array]:
        """(k - 1, width) coefficients against class 1, and any directions that the data leave open.

        `design` is (width, subjects), and blank where a subject lacks a predictor.
        """
        seen, sizes = ~np.isnan(design.sum(axis=0)), self.z @ self.weights
        self._check_assigned(seen, "the predictors")
        x, weights = np.where(seen, design, 0.0), self.weights * seen
        errors = self.z * self.weights @ self.assigned.T / sizes[:, None]
        logit = _Logit.maximum(x, weights, errors @ self.assigned)
        gram = np.kron(np.eye(len(errors) - 1), x * weights @ x.T)
        flat = flat_directions(logit.information, gram, _FLAT)
        inverse = np.linalg.inv(logit.information + 1e-13 * gram)
        # The score moves with D(h, s) in the subjects assigned to s.
        moves = (np.eye(len(errors))[1:, :, None] - logit.posteriors[1:, None]) * logit.ratios
        by_errors = np.einsum("thn,pn,sn->tphs", moves, x * weights, self.assigned, optimize=True)
        by_errors = np.tensordot(inverse, by_errors.reshape(len(inverse), *errors.shape), 1)
        by_errors /= sizes[:, None]

        def through_z(span: slice) -> Array:
            return np.asarray(
                by_errors @ self.assigned[:, span] - np.vecdot(by_errors, errors)[..., None]
            )

        own = inverse @ logit.scores + dot(through_z(slice(None)), self.z, axis=1)
        matrix = self.covariance(own, lambda span: through_z(span) * self.weights[span])
        return Corrected(logit.coefficients, matrix), flat


class _Logit:
    """The third step's likelihood. `given` is (k, subjects): D(t, W) for each class t."""

    def __init__(self, coefficients: Array, x: Array, weights: Array, given: Array) -> None:
        self.coefficients, self._x, self._weights = coefficients, x, weights
        self._priors = np.vstack([np.zeros(x.shape[1]), coefficients @ x])
        normalise_logs(self._priors)
        likelihoods = dot(self._priors, given, axis=0)
        self.loglik = float(np.log(likelihoods) @ weights)
        self.ratios = self._priors / likelihoods
        self.posteriors = self.ratios * given

    @property
    def scores(self) -> Array:
        residuals = (self.posteriors - self._priors)[1:, None]
        return np.asarray(residuals * self._x).reshape(self.coefficients.size, -1)

    @property
    def information(self) -> Array:
        """The variance of the class before W is seen, less that after."""

        def variance(p: Array) -> Array:
            return np.asarray(p[1:, None] * (np.eye(len(p) - 1)[..., None] - p[1:]))

        weights = (variance(self._priors) - variance(self.posteriors)) * self._weights
        return np.block([[self._x * w @ self._x.T for w in row] for row in weights])

    @staticmethod
    def maximum(x: Array, weights: Array, given: Array) -> _Logit:
        """By Newton's method, with halving."""
        shape = len(given) - 1, len(x)
        best = _Logit(np.zeros(shape), x, weights, given)
        for _ in range(_MOST_STEPS):
            step = bounded_step(best.information, best.scores @ weights, *shape, max_step=1.0)
            for _ in range(_MOST_HALVINGS):
                trial = _Logit(best.coefficients + step.reshape(shape), x, weights, given)
                if trial.loglik >= best.loglik:
                    break
                step /= 2
            if not trial.loglik - best.loglik > 1e-12:
                break
            best = trial
        return best

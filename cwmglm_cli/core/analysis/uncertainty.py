"""The covariance of a fit's estimates, as J V J'.

V is that of theta, whose standardised units keep it well conditioned. A gradient is carried through
J before it meets V, so that a prediction at the year 2000 from raw coefficients loses no digits.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.analysis.bootstrap import covariance_of, resampler_of
from cwmglm_cli.core.analysis.delta import as_bytes, from_bytes, standard_errors
from cwmglm_cli.core.analysis.estimates import reported_jacobian
from cwmglm_cli.core.analysis.information import covariance
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample, restore
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.results import Fit


def has_errors(fit: Fit) -> bool:
    """Whether it has a covariance at all."""
    return any(parameter.se for parameter in fit.parameters)


def with_covariance(fit: Fit, fitted: ModelOnSample) -> Fit:
    """A model that has standard errors but did not keep their covariance gets it again."""
    if fit.theta_covariance or not has_errors(fit):
        return fit
    if report := fit.bootstrap:
        resampler = resampler_of(fitted, report.seed, report.kind == "parametric", report.cluster)
        matrix = covariance_of(resampler.refits(report.reps))
    else:
        matrix = covariance(fitted, fitted.undetermined()).matrix
    return replace(fit, theta_covariance=as_bytes(matrix))


class Uncertainty(NamedTuple):
    slopes: Array
    """J, with a row for each of the fit's `parameters`."""
    inner: Array | None
    """V. None is the identity."""

    @staticmethod
    def of(fit: Fit) -> Uncertainty:
        if not has_errors(fit):
            cause = "was fitted with --vce none" if fit.identified else "is not identified"
            raise InputError(f"The model {cause}, so its estimates have no covariance.")
        if fit.bootstrap:
            replicates = np.array(fit.bootstrap.replicates)
            deviations = (replicates - replicates.mean(axis=0)).T
            return Uncertainty(deviations / np.sqrt(len(replicates) - 1), None)
        if not fit.theta_covariance:
            raise InputError(
                "This model did not keep the covariance of its estimates: it is very large, or of "
                "format 1. Give the data that it was fitted to, with --data."
            )
        model, theta = restore(fit)
        of_means = np.frombuffer(fit.response_slopes, "<f8").reshape(-1, theta.size)
        slopes = np.vstack([reported_jacobian(model, theta), of_means])
        inner = from_bytes(fit.theta_covariance)
        if fit.imputations:  # The estimates were pooled on their own scales, and V on theta's.
            errors = standard_errors(slopes, inner).clip(1e-300)
            slopes *= np.array([(p.se or 0) for p in fit.parameters])[:, None] / errors[:, None]
        return Uncertainty(slopes, inner)

    def covariance(self, gradients: Array | None = None) -> Array:
        """Of functions with these (count, parameters) gradients, or of the parameters."""
        slopes = self.slopes if gradients is None else gradients @ self.slopes
        matrix = (slopes if self.inner is None else slopes @ self.inner) @ slopes.T
        return np.asarray((matrix + matrix.T) / 2)

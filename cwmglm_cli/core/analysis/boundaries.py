"""Find the parameters that the data leave open, wherever EM happened to stop."""

import math
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.loop import run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.model import Model

FLAT_LOGLIK = 0.125
"""A boundary is as good as the estimate if its log-likelihood is within this.

That is half a standard error. A Wald interval then says nothing true of either end.
"""
_NEAR_A_BOUNDARY = 1e5
_BOUNDARY_TOLERANCE = 1e-11
_BOUNDARY_PASSES = 150
_PROFILE_PASSES = 12


def settle(
    model: Model, sample: Sample, run: Runs, keep_order: bool = False
) -> tuple[Runs, ModelOnSample, list[Array]]:
    """The run, taken on to any boundary that it is heading for; and its open directions by part."""
    fitted = ModelOnSample.in_order(model, run, sample, keep_order)
    undetermined = fitted.undetermined(_NEAR_A_BOUNDARY)
    categorical = all(math.isfinite(part.cell_count()) for part in model.parts)
    if categorical or any(directions.size for directions in undetermined):
        if run.converged[0]:
            further = run_em(EStep(model, sample), run, _BOUNDARY_TOLERANCE, _BOUNDARY_PASSES)
            if not further.failed[0]:
                run = replace(further, converged=run.converged)
                fitted = ModelOnSample.in_order(model, run, sample, keep_order)
        undetermined = fitted.undetermined()
    return run, fitted, undetermined


def with_flat_coefficients(
    fitted: ModelOnSample, loglik: float, undetermined: list[Array]
) -> list[Array]:
    """Add the directions in which the profile likelihood is flat all the way to infinity.

    In a mixture such a coefficient can have a finite maximum, because other classes take the rows
    that would contradict it. So it is pushed far out, and the rest are estimated again.
    """
    model, undetermined = fitted.model, list(undetermined)
    for index, (part, span) in enumerate(zip(model.parts, model.spans, strict=True)):
        if not len(profile_moves := part.profile_moves(*fitted.of(part))):
            continue
        theta = np.array([fitted.theta] * len(profile_moves))
        theta[..., span] += profile_moves
        runs = run_em(
            EStep(model, fitted.sample), Runs.at(theta), FLAT_LOGLIK / 100, _PROFILE_PASSES
        )
        for far in runs.theta[runs.loglik > loglik - FLAT_LOGLIK]:
            there = ModelOnSample(model, far, fitted.sample)
            flat = there.undetermined()[index]
            undetermined[index] = np.hstack([undetermined[index], flat])
    return undetermined

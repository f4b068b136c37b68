"""What the mixture that fills blanks has to model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cwmglm_cli.core.data.kinds import DISTRIBUTIONS
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import RESPONSE_OPTIONS, Specification

JITTER = 1e-4


def joint_specification(s: Specification, kind_of: Callable[[str], str]) -> Specification:
    """No regression: the response and all that it depends on are covariates.

    `kind_of` gives the option for the response, and for a regressor that has no distribution yet.
    """
    assert s.y is not None
    for option in (one for one in ("ll", "ul", "truncate", "hurdle", "pointmass") if s.has(one)):
        raise InputError(
            f"With missing regressors, {s.y} cannot be filled by a regression with --{option}. "
            "Fill the regressors first, or leave that one out."
        )
    factors = {atom.variable for atom in s.atoms if atom.factor}
    inputs = [*(atom.variable for atom in s.atoms), s.offset, s.exposure]
    placed = {*s.covariates, *(atom.variable for term in s.concomitant for atom in term)}
    lists: dict[str, Any] = {kind: getattr(s, kind) for kind in DISTRIBUTIONS}
    trials = s.xbinomial_trials
    for name in dict.fromkeys(name for name in (*inputs, s.y) if name and name not in placed):
        kind = "xmultinomial" if name in factors else kind_of(name)
        lists[kind] += (name,)
        if kind == "xbinomial":
            trials += ((s.trials or 1) if name == s.y else 1,)
    lists |= {option: getattr(Specification, option) for option in RESPONSE_OPTIONS}
    return replace(s, y=None, xbinomial_trials=trials, **lists)


def jittered(model: Model, rows: Rows) -> Rows:
    """With a trace of noise, a total and its terms have an invertible covariance matrix."""
    rng = np.random.default_rng(model.specification.seed)
    variables = model.normal.variables if model.normal else ()
    return rows.with_columns(
        {v.name: rng.normal(rows[v.name], JITTER * v.scale) for v in variables}
    )

"""What the mixture that fills blanks has to model, and how many classes that takes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cwmglm_cli.core.data.encoding import Encoded
from cwmglm_cli.core.data.kinds import DISTRIBUTIONS
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import RESPONSE_OPTIONS, Specification

BLUR = 1e-4
_MOST_CLASSES_FOR_LINKS = 12
_ROWS_A_CLASS = 40


def joint_specification(s: Specification, kind_of: Callable[[str], str]) -> Specification:
    """No regression: the response and all that it depends on are covariates.

    `kind_of` gives the option for the response, and for a regressor that has no distribution yet.
    """
    assert s.y is not None
    for option in (one for one in ("ll", "ul", "truncate", "hurdle", "pointmass") if s.has(one)):
        raise InputError(
            f"A regressor has blanks, so {s.y} cannot be filled by a regression with --{option}. "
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


def discrete_contrasts(model: Model) -> int:
    """How many indicators and counts are related to the other covariates by the classes alone.

    It is 0 if that cannot matter. k classes carry at most k - 1 such relations.
    """
    s, codebook = model.specification, model.codebook
    names = [name for name in s.covariates if name not in codebook.omitted]
    discrete = [codebook.variables[name] for name in names if name not in s.xnormal]
    return sum(max(1, len(one.levels) - 1) for one in discrete) if len(names) > 1 else 0


def least_classes_for_draws(encoded: Encoded) -> int:
    """BIC leaves out weak relations, which biases their pooled estimates; spare classes do not."""
    contrasts = discrete_contrasts(encoded.model)
    if not contrasts or set(encoded.counts.modelled_blanks) <= {encoded.model.specification.y}:
        return 1
    affordable = min(_MOST_CLASSES_FOR_LINKS, encoded.sample.size // _ROWS_A_CLASS)
    return max(1, min(2 * contrasts + 2, affordable))


def blurred(model: Model, rows: Rows) -> Rows:
    """With a trace of noise, a total and its terms have a covariance matrix with an inverse."""
    rng = np.random.default_rng(model.specification.seed)
    variables = model.normal.variables if model.normal else ()
    return rows.with_columns({v.name: rng.normal(rows[v.name], BLUR * v.scale) for v in variables})

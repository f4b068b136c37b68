"""What a selection and a comparison share: which models compare, and which one wins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.analysis.criteria import criteria
from cwmglm_cli.core.analysis.deviance import decompose
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.summary import summarise
from cwmglm_cli.core.em.evidence import DECISIVE
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.parts.family import CONTINUOUS, load_family
from cwmglm_cli.core.parts.normal.structure import DIAGONAL, equivalent_model, is_nested
from cwmglm_cli.core.results import Candidate
from cwmglm_cli.core.specification import COVARIANCE_MODELS

OK, NOT_CONVERGED, PASSED_OVER = "ok", "not converged", "passed over"
_CLEARLY_BETTER_AIC = 4.0


def check_comparable(families: Sequence[str]) -> None:
    """A probability cannot be weighed against a density."""
    densities = [name for name in families if load_family(name).support in CONTINUOUS]
    if densities and (masses := [name for name in families if name not in densities]):
        raise InputError(
            f"The likelihoods of {masses[0]} and {densities[0]} do not compare: one is a "
            "probability of a count or category and the other a density."
        )


def candidate_of(fitted: ModelOnSample, status: str) -> Candidate:
    """A model's figures at its maximum."""
    model, s = fitted.model, fitted.model.specification
    summary, deviance = summarise(fitted), decompose(fitted)
    return Candidate(
        model.k,
        s.vcov if model.normal else None,
        s.family if s.y else None,
        status,
        summary.loglik,
        model.df,
        criteria(summary.loglik, model.df, summary.n, summary.log_modal),
        summary.entropy,
        min(summary.sizes),
        deviance.r2 if deviance else None,
        order=s.orders,
    )


def can_win(candidate: Candidate) -> bool:
    """Whether it has a sound fit of its own."""
    return candidate.status in (OK, NOT_CONVERGED)


def ranked(candidates: Sequence[Candidate], criterion: str) -> list[Candidate]:
    """Those that can win, by the criterion; of equals, an alias comes last."""
    scored = [c for c in candidates if can_win(c) and c.criteria[criterion] is not None]
    return sorted(scored, key=lambda c: (c.criteria[criterion], c.same_as is not None))


def passed_over_by_aic(
    cells: Sequence[Candidate], criterion: str, size: int
) -> tuple[Candidate, ...]:
    """Mark the leading cells whose extra classes only stand in for a freer covariance.

    A row of spheres imitates one tilted ellipse with fewer parameters, so BIC can prefer it. Real
    classes also predict better than fewer do, and that is what AIC estimates. On real data
    AIC favours the freest covariance whatever k is, so a cell that has correlations of its own
    yields only to one that the criterion cannot decisively reject. `size` counts the normal
    variables: a single one has no correlation to imitate.
    """
    order, causes = ranked(cells, criterion), list[Candidate]()
    for cell in order if criterion != "aic" else ():
        vcov = equivalent_model(cell.vcov or "VVV", cell.k, size)
        diagonal = DIAGONAL[COVARIANCE_MODELS.index(vcov)]
        reach = np.inf if diagonal else (cell.criteria[criterion] or 0.0) + 2 * DECISIVE
        freer = [
            one
            for one in order
            if _is_smaller_but_freer(one, cell) and (one.criteria[criterion] or 0.0) <= reach
        ]
        if not freer or _aic(cause := min(freer, key=_aic)) > _aic(cell) + _CLEARLY_BETTER_AIC:
            # This k is justified, and the criterion chooses among its cells.
            del causes[[(one.family, one.k) for one in order].index((cell.family, cell.k)) :]
            break
        causes.append(cause)
    statuses = {
        id(cell): f"{PASSED_OVER}: k={cause.k} {cause.vcov} predicts as well (AIC)"
        for cell, cause in zip(order, causes, strict=False)
    }
    return tuple(replace(cell, status=statuses.get(id(cell), cell.status)) for cell in cells)


def _is_smaller_but_freer(one: Candidate, cell: Candidate) -> bool:
    if one.family != cell.family or one.k >= cell.k or one.same_as:
        return False
    return bool(one.vcov and cell.vcov and not is_nested(one.vcov, cell.vcov))


def _aic(cell: Candidate) -> float:
    return cell.criteria["aic"] or 0.0


def best_candidate(candidates: Sequence[Candidate], criterion: str) -> Candidate:
    """The first of `ranked`."""
    if not (order := ranked(candidates, criterion)):
        valid = any(map(can_win, candidates))
        reason = f"{criterion} needs more rows than parameters" if valid else candidates[0].status
        raise FitError(f"None of the {len(candidates)} models has a valid fit: {reason}.")
    return order[0]

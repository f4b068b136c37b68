"""What a selection and a comparison share: which models compare, and which one wins."""

from collections.abc import Sequence

from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.parts.family import load_family
from cwmglm_cli.core.results import Candidate

OK, NOT_CONVERGED = "ok", "not converged"


def check_comparable(families: Sequence[str]) -> None:
    """A probability cannot be weighed against a density."""
    densities = [name for name in families if load_family(name).support in ("real", "positive")]
    if densities and (masses := [name for name in families if name not in densities]):
        raise InputError(
            f"The likelihoods of {masses[0]} and {densities[0]} do not compare: one is a "
            "probability of a count or category and the other a density."
        )


def can_win(candidate: Candidate) -> bool:
    """Whether it has a sound fit of its own."""
    return candidate.status in (OK, NOT_CONVERGED)


def ranked(candidates: Sequence[Candidate], criterion: str) -> list[Candidate]:
    """Those that can win, by the criterion; of equals, an alias comes last."""
    scored = [c for c in candidates if can_win(c) and c.criteria[criterion] is not None]
    return sorted(scored, key=lambda c: (c.criteria[criterion], c.same_as is not None))


def best_candidate(candidates: Sequence[Candidate], criterion: str) -> Candidate:
    """The first of `ranked`."""
    if not (order := ranked(candidates, criterion)):
        valid = any(map(can_win, candidates))
        reason = f"{criterion} needs more rows than parameters" if valid else candidates[0].status
        raise FitError(f"None of the {len(candidates)} models has a valid fit: {reason}.")
    return order[0]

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


def best_candidate(candidates: Sequence[Candidate], criterion: str) -> Candidate:
    """The valid one with the least criterion; of equals, the first that is not an alias."""
    valid = [c for c in candidates if can_win(c)]
    scored = [(value, c) for c in valid if (value := c.criteria[criterion]) is not None]
    if not scored:
        reason = f"{criterion} needs more rows than parameters" if valid else candidates[0].status
        raise FitError(f"None of the {len(candidates)} models has a valid fit: {reason}.")
    return min(scored, key=lambda pair: (pair[0], pair[1].same_as is not None))[1]

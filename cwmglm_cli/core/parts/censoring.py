"""The likelihood of censored rows, for any family: a tail probability in place of the density."""

from collections.abc import Iterator, Sequence

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.derivatives import at_rows, spliced
from cwmglm_cli.core.parts.family import Extras, Family, Outcome


def observed_terms(
    family: Family, outcome: Outcome, eta: Sequence[Array], extras: Extras
) -> Iterator[Array]:
    """`Family.terms` of what was seen of each row."""
    tails = []
    for index, upper in zip(outcome.censored or (), (False, True), strict=False):
        if len(index):
            own = [at_rows(argument, index) for argument in (*eta, *extras)]
            terms = family.tail_terms(Outcome(outcome.y[index]), own[:1], own[1:], upper)
            tails.append((index, terms))
    for term in family.terms(outcome, eta, extras):
        pieces = [(index, next(terms)) for index, terms in tails]
        yield spliced(term, eta[0].shape, *pieces) if pieces else term


def observed_constant(family: Family, outcome: Outcome) -> Array | float:
    """`Family.constant`, which a tail probability does not have."""
    constant = family.constant(outcome)
    if outcome.censored is None:
        return constant
    return spliced(constant, outcome.y.shape, *((index, 0 * index) for index in outcome.censored))

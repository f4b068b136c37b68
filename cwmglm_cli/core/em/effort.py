"""How long to search: until independent searches agree, or the budget is spent."""

from collections.abc import Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.em.evidence import DECISIVE, STRONG
from cwmglm_cli.core.em.maxima import Maxima
from cwmglm_cli.core.em.race import Found
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import LEADER_TOLERANCE, Search, SearchRows, Stream, nothing_found
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.runtime import map_tasks, report_progress

_STARTS_A_TASK = 100
_CHANCE_OF_A_MISS = 0.02
_NEW_MAXIMA_A_SEARCH = 0.2
_LEADING = 4
_MOST_SEARCHES = 25
MOST_OPERATIONS = 1.5e10
"""Of all the searches of a fit together: a few seconds of one core."""


def _usual_starts(searched: SearchRows, model: Model, vcov_count: int = 1) -> int:
    """Of one search, under each of the covariance models that share it."""
    if model.specification.initialize != "auto":
        return 10
    if vcov_count == 1:
        return searched.affordable(model, 20 * model.k, 8)
    return searched.affordable(model, 8 * model.k, 4, vcov_count)


def race_starts(searched: SearchRows, model: Model, vcovs: Sequence[int], number: int = 0) -> Found:
    """The starts that the specification asks for, under each covariance model."""
    s = model.specification
    count = (
        s.ndraw or _usual_starts(searched, model, len(vcovs)) if searched.has_choices(model) else 1
    )

    def race(first: int) -> Found:
        search = Search(searched, model, nothing_found(model, vcovs), Stream.STARTS, first, number)
        starts = search.starts(s.initialize, min(_STARTS_A_TASK, count - first))
        search.race.run(starts, stages=s.initialize == "auto" and count > 2)
        return search.found

    found, *others = map_tasks(race, range(0, count, _STARTS_A_TASK))
    for other in others:
        for vcov, maxima in found.items():
            maxima.absorb(other[vcov])
    return found


def makes_moves(searched: SearchRows, model: Model) -> bool:
    """Only `auto` goes beyond its starts."""
    return model.specification.initialize == "auto" and searched.has_choices(model)


def improve(searched: SearchRows, model: Model, found: Found, number: int = 0) -> None:
    """Moves from the best maxima of one covariance model."""
    if makes_moves(searched, model):
        k, count = model.k, searched.affordable(model, 12 * model.k, model.k)
        # A later search is checked by the others, so it may give up sooner than the first.
        patience = min(2 if number else 4, k - 1 + (k > 3))
        patience = patience if count > 3 * k else _least_patience(model)
        Search(searched, model, found, Stream.MOVES, number).improve(count, patience, rounds=4 * k)


def _least_patience(model: Model) -> int:
    """Among many classes, one round of moves tries too few of the pairs."""
    return 1 + model.k // 8


def widen(searched: SearchRows, model: Model, found: Found, number: int | None = None) -> Found:
    """Rank the leading maxima again on more rows. Search `number` looks there for rarer classes."""
    tallies = {vcov: maxima.tally() for vcov, maxima in found.items()}
    search = Search(searched, model, tallies, Stream.MORE_ROWS, number or 0)
    entrants = Runs.join([maxima.promising() for maxima in found.values()])
    search.race.follow(searched.restarts(model, entrants))
    if unfound := [vcov for vcov, maxima in search.found.items() if not maxima]:
        search.found.update(race_starts(searched, model, unfound))
    if number is not None and makes_moves(searched, model):
        count = searched.affordable(model, 4 * model.k, model.k)
        search.improve(count, _least_patience(model), rounds=model.k)
    return search.found


def whole_search(
    searched: SearchRows, model: Model, vcov: int, number: int, known: Runs | None = None
) -> Maxima:
    """Starts and moves on a subsample of its own, then on all of `searched`.

    `known` maxima take the place of the starts.
    """
    narrow, found = searched.narrowed(model, number), nothing_found(model, [vcov])
    if known:
        narrow.race(model, found).run(Runs.at(known.theta, hits=0), stages=False)
    if not found[vcov]:
        found = race_starts(narrow, model, [vcov], number)
    improve(narrow, model, found, number)
    return (found if narrow is searched else widen(searched, model, found, number))[vcov]


def search_until_agreed(searched: SearchRows, model: Model, vcov: int, budget: float) -> Maxima:
    """Whole searches, while new leading maxima still turn up and the `budget` of operations lasts.

    `ndraw` fixes the number of starts instead, which are shared among searches of the usual size.
    """
    ndraw, repeats = model.specification.ndraw, makes_moves(searched, model)
    planned = (
        -(-ndraw // _usual_starts(searched.narrowed(model), model)) if ndraw and repeats else 1
    )
    searches, maxima, numbers = list[Maxima](), Maxima.none(model), range(planned)

    def search(number: int) -> Maxima:
        own = model.changed(ndraw=(ndraw + number) // planned) if ndraw else model
        return whole_search(searched, own, vcov, number)

    while numbers:
        report_progress("Searching", len(searches))
        for more in map_tasks(search, numbers) if len(numbers) > 1 else [search(0)]:
            searches.append(more)
            maxima.absorb(more)
        # Runs that stopped at several places on one ridge must not count as several maxima.
        searched.race(model, {vcov: maxima}).converge(_leading, LEADER_TOLERANCE)
        finders, done = _count_agreement(maxima, searches), len(searches)
        # Two at a time, whatever the number of cores, so that the result does not depend on it.
        wanted = repeats and not ndraw and _is_worth_going_on(maxima, finders)
        maxima.cut_short = wanted and maxima.operations / done * (done + 2) > budget
        numbers = range(done, done + 2 * (wanted and not maxima.cut_short))
    if len(searches) > 1:
        # No search has had the others' runners-up to move from.
        improve(searched, model, {vcov: maxima}, len(searches))
        _count_agreement(maxima, searches)
    return maxima


def _count_agreement(maxima: Maxima, searches: Sequence[Maxima]) -> Array:
    """How many searches reached each leading maximum. That of the best is noted in `maxima`."""
    leading = maxima.runs[_leading(maxima)]
    finders: Array = np.sum([one.includes(leading) for one in searches], axis=0)
    maxima.searches, maxima.agreeing = len(searches), max(1, int(finders[:1].sum()))
    return finders


def _leading(maxima: Maxima) -> Array:
    return maxima.leading(STRONG, _LEADING)


def _is_worth_going_on(maxima: Maxima, finders: Array) -> bool:
    """`finders` counts the searches that reached each leading maximum.

    Good and Turing: a further search brings as many new ones as the average search alone found.
    """
    done = maxima.searches
    if done >= _MOST_SEARCHES:
        return False
    if done == 1:
        # One search will do if separate starts reached its best maximum, and none comes near it.
        return not (maxima.leading(2 * DECISIVE, 2).sum() == 1 and maxima.runs.hits[0] > 1)
    # The chance that all the searches missed a maximum that is as hard to reach as the best.
    missed = (1 - finders[:1] / done) ** done
    return bool(
        (missed > _CHANCE_OF_A_MISS).any() or (finders == 1).sum() / done > _NEW_MAXIMA_A_SEARCH
    )

"""Fit a grid of k, covariance models and families, and rank the cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cwmglm_cli.core.analysis.class_count import bootstrap_test, likelihood_ratio
from cwmglm_cli.core.analysis.criteria import criteria
from cwmglm_cli.core.analysis.fitting import (
    assemble,
    check_information_size,
    identification_problem,
)
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.orders import OrderSearch
from cwmglm_cli.core.analysis.ranking import (
    NOT_CONVERGED,
    OK,
    best_candidate,
    can_win,
    candidate_of,
    check_comparable,
    passed_over_by_aic,
    ranked,
)
from cwmglm_cli.core.analysis.simulation import check_replicable
from cwmglm_cli.core.data.encoding import Encoded, encode, mentioning_lost_rows
from cwmglm_cli.core.data.sample import Shards
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.em.estimation import Solution
from cwmglm_cli.core.em.grid import Cell, Grid
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.parts.normal.structure import equivalent_model
from cwmglm_cli.core.results import Candidate, ClassCountTest, Ranking
from cwmglm_cli.core.runtime import map_threads
from cwmglm_cli.core.specification import CRITERIA, Specification

SPURIOUS = "may be spurious: the evidence favours fewer classes"
_CLASSES_BEYOND_LABELS = 2
_AT_A_TIME = 2
_CHEAP_OPERATIONS = 1e9
"""Under a second of one core."""
_LEAST_ALLOWANCE = 10.0
"""On the scale of the criteria: how much better a cell may prove under the search of `fit`."""


class _FamilyGrid:
    """The cells of one family."""

    def __init__(
        self, sources: Shards[Source], base: Specification, ks: Sequence[int], vcovs: Sequence[str]
    ) -> None:
        # The largest k is the one that any labels must fit into.
        self.encoded = encode(sources, replace(base, k=max(ks, default=None)))
        model = self.encoded.model
        # Few times leave no room for the highest powers.
        highest = max(one.degree_in(base.time) for one in model.codebook.regressors)
        if base.time and highest < max(base.order):
            self.encoded = encode(sources, replace(model.specification, order=(highest,)))
            model = self.encoded.model
        known = max(model.named_classes, base.fewest_classes)
        default = [model.k] if base.initial else range(known, known + _CLASSES_BEYOND_LABELS + 1)
        ks = [k for k in ks or default if k >= known]
        if base.initial and len(ks) > 1:
            raise InputError("--initial fixes the number of classes, so --k must be a single one.")
        self._allowance = _LEAST_ALLOWANCE
        self._judged: dict[Cell, tuple[Solution | str, Candidate]] = {}
        self.name = base.family if base.y else None
        self.size = model.normal.size if model.normal else 0
        self.cells = [(k, vcov) for k in ks for vcov in (vcovs if self.size else [None])]
        self.grid = Grid(model, self.encoded.sample, [self.key(*cell) for cell in self.cells])

    def key(self, k: int, vcov: str | None) -> tuple[int, str]:
        """The cell that is fitted for this one."""
        return k, equivalent_model(vcov or "VVV", k, self.size)

    def best_cases(self, criterion: str) -> dict[Cell, float]:
        """What each cell's criterion is, or might be."""
        return {key: self._best_case(key, criterion) for key in self._judged}

    def fit_contenders(
        self, threshold: float, leaders: Sequence[Candidate], criterion: str
    ) -> bool:
        """Search further the `leaders`, or cells that may beat `threshold`. False if none is left.

        The best gets the search of `fit`, and so do the others while that is cheap. After that,
        they get moves. The brief search may have missed as much in any cell as it is seen to have
        missed in one.
        """
        best_cases, grid = self.best_cases(criterion), self.grid
        keys = [self.key(c.k, c.vcov) if c.family == self.name else None for c in leaders]
        near = {key for key, case in best_cases.items() if case - self._allowance <= threshold}
        near = near.union(filter(None, keys)) - grid.final
        # The best go first, since they may lower the threshold.
        waiting = sorted(near, key=lambda key: (best_cases[key], key))
        winner = [key for key in waiting if key in keys[:1]]
        cells = [key for key in waiting if key not in grid.improved][:_AT_A_TIME]
        if not cells or (winner and not grid.operations):
            grid.fit_fully(cells := winner)
        elif grid.operations < _CHEAP_OPERATIONS:
            grid.fit_fully(cells, _CHEAP_OPERATIONS)
        else:
            grid.improve(cells)
        self._judge()
        gains = (best_cases[key] - self._best_case(key, criterion) for key in cells)
        self._allowance = max([self._allowance, *filter(np.isfinite, gains)])
        return bool(cells)

    def _best_case(self, key: Cell, criterion: str) -> float:
        """A cell's criterion; without a sound fit, what chance would add to a nested cell's."""
        candidate, model = self._judged[key][1], self.grid.model(*key)
        if identification_problem(model):
            return np.inf
        scores = [candidate.criteria[criterion]]
        if not can_win(candidate):
            gains = [one.loglik - self.grid.model(*c).df for c, one in self.grid.nested(*key)]
            n = self.encoded.sample.n
            scores = [criteria(gain + model.df, model.df, n, 0.0)[criterion] for gain in gains]
        return min((score for score in scores if score is not None), default=np.inf)

    def _judge(self) -> None:
        outcomes = self.grid.outcomes
        keys = [key for key, one in outcomes.items() if self._judged.get(key, [None])[0] is not one]
        for key, candidate in zip(keys, map_threads(self._candidate, keys), strict=True):
            self._judged[key] = outcomes[key], candidate

    def candidates(self) -> Iterator[Candidate]:
        self._judge()
        for k, vcov in self.cells:
            key = self.key(k, vcov)
            equals = [other for size, other in self.cells if self.key(size, other) == key]
            shown = key[1] if key[1] in equals else equals[0]
            yield replace(self._judged[key][1], vcov=vcov, same_as=None if vcov == shown else shown)

    def _candidate(self, key: tuple[int, str]) -> Candidate:
        outcome, model = self.grid.outcomes[key], self.grid.model(*key)
        if isinstance(outcome, str):
            status = identification_problem(model) or outcome
            failed = Candidate(
                *key, self.name, status, df=model.df, order=model.specification.orders
            )
            return replace(failed, criteria=dict.fromkeys(CRITERIA))
        doubt = SPURIOUS if key in self.grid.spurious else ""
        status = identification_problem(model) or self.grid.borrowed.get(key) or doubt
        status = status or (OK if outcome.runs.converged[0] else NOT_CONVERGED)
        return candidate_of(ModelOnSample(model, outcome.theta, self.encoded.sample), status)

    def best_of_each_k(self, criterion: str) -> Iterator[ModelOnSample]:
        """For each k, the best cell under the search of `fit`."""

        def best_cells() -> list[Cell]:
            order = reversed(ranked(list(self.candidates()), criterion))
            return sorted({one.k: self.key(one.k, one.vcov) for one in order}.values())

        unsound = {k for k, _ in self.cells} - {k for k, _ in best_cells()}
        wanted = {*best_cells(), *(self.key(*cell) for cell in self.cells if cell[0] in unsound)}
        self.grid.fit_fully([*wanted - self.grid.final])
        for key in best_cells():
            solution = self.grid.outcomes[key]
            assert isinstance(solution, Solution)
            yield ModelOnSample(self.grid.model(*key), solution.theta, self.encoded.sample)

    def solution(self, cell: Candidate) -> tuple[Encoded, Solution]:
        """What a cell that has a fit is reported from."""
        outcome = self.grid.outcomes[self.key(cell.k, cell.vcov)]
        assert isinstance(outcome, Solution)
        model = self.grid.model(cell.k, cell.vcov)
        return replace(self.encoded, model=model), outcome.under(model)

    def tests(self, vcov: str | None, reps: int) -> Iterator[ClassCountTest]:
        """Each k of the grid against the next, under one covariance model."""
        for k in (k for k, own in self.cells if own == vcov and (k + 1, own) in self.cells):
            keys = self.key(k, vcov), self.key(k + 1, vcov)
            null, larger = (self.grid.outcomes[key] for key in keys)
            if isinstance(null, Solution) and isinstance(larger, Solution):
                models = self.grid.model(*keys[0]), self.grid.model(*keys[1])
                statistic = likelihood_ratio(null.loglik, larger.loglik)
                rows = self.encoded.sample.rows()
                valid, over = bootstrap_test(*models, null.theta, rows, statistic, reps)
                p = (1 + over) / (1 + valid) if valid else None
                yield ClassCountTest(k, vcov, self.name, statistic, reps, valid, over, p)


def select_model(
    sources: Shards[Source],
    base: Specification,
    ks: Sequence[int],
    vcovs: Sequence[str],
    families: Sequence[str],
    criterion: str,
    lrt: int,
    orders: Sequence[int] = (),
) -> Ranking:
    """With `lrt` replicates, the numbers of classes are tested in the best cell's column.

    Without `ks`, the labels or the initial classes say how many to try. With several `orders`,
    the grid has the highest, and each class's is chosen after it.
    """
    check_comparable(families)
    if lrt and ks and not any(k + 1 in ks for k in ks):
        raise InputError("--lrt tests k against k + 1, so --k needs consecutive values, as in 1/3.")
    if lrt and (base.pweight or base.initial or base.hard):
        raise InputError("--lrt cannot be combined with --pweight, --initial or --hard.")
    columns = [
        _FamilyGrid(sources, replace(base, family=name), sorted(ks), vcovs) for name in families
    ]
    for column in columns if lrt else ():
        check_replicable(column.encoded.model, column.encoded.sample)
    for column in columns:
        column.grid.fit()
    tops = (
        [top for column in columns for top in column.best_of_each_k(criterion)]
        if orders[1:]
        else []
    )
    while True:
        cells = [candidate for column in columns for candidate in column.candidates()]
        candidates = passed_over_by_aic(cells, criterion, columns[0].size)
        leaders = [c for c in ranked(candidates, criterion) if not c.same_as][:2]
        best_cases = sorted(
            best_case for column in columns for best_case in column.best_cases(criterion).values()
        )
        passed_over = sum(
            new != old and not old.same_as for new, old in zip(candidates, cells, strict=True)
        )
        threshold = min(max(best_cases[: passed_over + 2]), np.finfo(float).max)
        if not any(column.fit_contenders(threshold, leaders, criterion) for column in columns):
            break
    highest = max(columns[0].encoded.model.specification.order, default=0)
    search = OrderSearch([o for o in orders if o <= highest], criterion, partial(encode, sources))
    if tops:
        both = [*candidates, *search.candidates(candidates, tops)]
        candidates = tuple(sorted(both, key=lambda c: (families.index(c.family or ""), c.k)))
    with mentioning_lost_rows(columns[0].encoded.counts):
        best = best_candidate(candidates, criterion)
    column = next(column for column in columns if column.name == best.family)
    if reduced := [own for own in search.final if own[0] is best]:
        _, encoded, solution = reduced[0]
    else:
        encoded, solution = column.solution(best)
    check_information_size(encoded.model)
    fit = assemble(encoded, solution)
    tests = tuple(column.tests(best.vcov, lrt)) if lrt else ()
    warnings = list(fit.warnings)
    if min(c.k for c in candidates) < best.k == max(c.k for c in candidates):
        warnings.append(f"The best k, {best.k}, is the largest that was tried.")
    return Ranking(criterion, fit.n, candidates, best, fit, tests, tuple(warnings))

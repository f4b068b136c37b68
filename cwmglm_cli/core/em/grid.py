"""Fit many k and covariance models together, more cheaply than each could be fitted separately."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample, noise
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.effort import MOST_OPERATIONS, race_starts, widen
from cwmglm_cli.core.em.estimation import Maximiser, Solution, check_size
from cwmglm_cli.core.em.loop import fit_memberships, run_em
from cwmglm_cli.core.em.neighbours import share
from cwmglm_cli.core.em.nested import are_spurious, embedded
from cwmglm_cli.core.em.race import Found
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.normal.structure import is_nested
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks
from cwmglm_cli.core.specification import COVARIANCE_MODELS

Cell = tuple[int, str]
"""A number of classes and a covariance model."""


class Grid:
    """After `fit`, no cell scores below a sound one that is nested in it."""

    def __init__(self, base: Model, sample: Sample, cells: Sequence[Cell]) -> None:
        self._base, self._sample = base if base.normal else base.changed(vcov="VVV"), sample
        self._vcovs: dict[int, list[int]] = {}
        self._models: dict[Cell, Model] = {}
        self.outcomes: dict[Cell, Solution | str] = {}
        """Each cell's solution, or why it has none."""
        self.borrowed: dict[Cell, str] = {}
        """The cells that hold a nested cell's solution for want of a better one, and why."""
        self.spurious: set[Cell] = set()
        """The cells whose maximum is spurious, and to which the grid has an alternative."""
        for k, vcov in dict.fromkeys(cells):
            try:
                check_size(self.model(k, vcov), sample)
                self._vcovs.setdefault(k, []).append(COVARIANCE_MODELS.index(vcov))
            except InputError as error:
                self.outcomes[k, vcov] = str(error).rstrip(".")
        self.final = {cell for cell in cells if cell[0] == 1 or cell in self.outcomes}
        """The cells that have had the search of `fit`, or that need none."""
        self.improved: set[Cell] = set()
        """The cells that have had more than the brief search."""
        self.operations = 0.0
        """Of the searches of `fit` so far."""
        self._maximiser = Maximiser(self.model(max(self._vcovs, default=1)), sample)

    def model(self, k: int, vcov: str | None = None) -> Model:
        """A cell's model. Without `vcov`, one that serves a batch of all those with this k."""
        if (cell := (k, vcov or self._base.specification.vcov)) not in self._models:
            self._models[cell] = self._base.changed(k=k, vcov=cell[1])
        return self._models[cell]

    def fit(self) -> None:
        """Search all cells briefly, converge, and repair what is out of order."""
        for k, found in self._search().items():
            for vcov, maxima in found.items():
                self.outcomes[k, COVARIANCE_MODELS[vcov]] = self._maximiser.outcome(maxima)
        for k in sorted(self._vcovs):
            self._mark_spurious([(k, COVARIANCE_MODELS[vcov]) for vcov in self._vcovs[k]])
            self._restore_order(k)

    def _search(self) -> dict[int, Found]:
        # Tasks may be sent elsewhere, so they hold the searched rows but not the whole sample.
        maximiser, vcovs = self._maximiser, self._vcovs
        initialize = self._base.specification.initialize
        ks = sorted(vcovs, reverse=True)
        models = {k: self.model(k) for k in ks}
        if initialize == "custom" or not ks:
            return {k: maximiser.from_initial(models[k], vcovs[k]) for k in ks}
        searched = maximiser.searched.narrowed(models[ks[0]])
        raced = map_tasks(
            lambda k: race_starts(searched, models[k], vcovs[k]), ks, "Trying starting values"
        )
        found = before = dict(zip(ks, raced, strict=True))
        if initialize == "auto":
            shared = map_tasks(
                lambda k: share(searched, models, before, k), ks, "Refining the fits"
            )
            found = dict(zip(ks, shared, strict=True))

        def finish(k: int) -> Found:
            wide = maximiser.searched
            return maximiser.finish(
                models[k], found[k] if searched is wide else widen(wide, models[k], found[k])
            )

        # On many rows, each pass uses all the cores by itself.
        finished = map_tasks(finish, ks, "Converging") if maximiser.in_memory else map(finish, ks)
        return dict(zip(ks, finished, strict=True))

    def fit_fully(self, cells: Sequence[Cell], budget: float = MOST_OPERATIONS) -> None:
        """Replace these cells' outcomes by what `fit` gives, or would under a smaller `budget`."""
        if not cells:
            return
        sample = Sample.of(self._sample.rows()) if self._maximiser.in_memory else self._sample
        outcomes = self._solve(cells, lambda model: Maximiser(model, sample).solve(model, budget))
        self.improved.update(cells)
        self.final.update(cells)
        for cell, own in outcomes.items():
            if isinstance(own, Solution):
                self.operations += own.operations
                if own.cut_short and budget < MOST_OPERATIONS:
                    self.final.remove(cell)
        self._replace(outcomes)

    def improve(self, cells: Sequence[Cell]) -> None:
        """Go on by moves from these cells' maxima, which costs a fraction of `fit_fully`."""
        maximiser = self._maximiser
        known = {
            cell: own
            for cell in cells
            if isinstance(own := self.outcomes[cell], Solution) and cell not in self.borrowed
        }

        def search(model: Model) -> Solution | str:
            own = known.get((model.k, model.specification.vcov))
            maxima = maximiser.one_search(model, 1, own.runs if own else None)
            # The moves may be made on a subsample, where a rare class can be lost.
            if own and own.runs.evidence[0] >= maxima.evidence:
                return own
            return maximiser.outcome(maxima)

        self.improved.update(cells)
        if self._base.specification.initialize == "auto":
            self._replace(self._solve(cells, search))

    def _solve(
        self, cells: Sequence[Cell], solve: Callable[[Model], Solution | str]
    ) -> dict[Cell, Solution | str]:
        # A larger k takes longer, so it goes first. On many rows, each pass uses all the cores.
        cells = sorted(cells, reverse=True)
        models = [self.model(*cell) for cell in cells]
        apart = self._maximiser.in_memory and len(cells) > 1
        outcomes = map_tasks(solve, models, "Searching") if apart else map(solve, models)
        return dict(zip(cells, outcomes, strict=True))

    def _replace(self, outcomes: dict[Cell, Solution | str]) -> None:
        self.outcomes |= outcomes
        for cell in outcomes:
            self.borrowed.pop(cell, None)
        for k in sorted(self._vcovs):
            self._mark_spurious([cell for cell in outcomes if cell[0] == k])
            self._restore_order(k)

    def nested(self, k: int, vcov: str) -> Iterator[tuple[Cell, Solution]]:
        """The other cells, with sound solutions, of which this one is a generalisation."""
        s = self._base.specification
        # With equal priors, or hard or named classes, a class cannot be split without a loss.
        fewest = k if s.equal_prior or s.hard or s.labels else 1
        for cell, outcome in self.outcomes.items():
            inside = fewest <= cell[0] <= k and cell != (k, vcov) and is_nested(cell[1], vcov)
            if inside and isinstance(outcome, Solution) and cell not in self.spurious:
                yield cell, outcome

    def _highest_nested(self, cell: Cell, fewer: bool = False) -> tuple[Cell, Solution] | None:
        pairs = [pair for pair in self.nested(*cell) if pair[0][0] < cell[0] or not fewer]
        return max(pairs, key=lambda pair: pair[1].loglik, default=None)

    def _mark_spurious(self, cells: Sequence[Cell]) -> None:
        """Weigh cells that have one k against their nested solutions of fewer classes."""
        own = {cell: one for cell in cells if isinstance(one := self.outcomes[cell], Solution)}
        self.spurious -= set(cells)
        for cell in (cell for cell in own if 0 in own[cell].spurious):
            if cell[0] > min(self._vcovs) or any(self.nested(*cell)):
                self.spurious.add(cell)
        inners = {cell: pair[1] for cell in own if (pair := self._highest_nested(cell, True))}
        if not inners:
            return
        e_step = EStep(self.model(cells[0][0]), self._maximiser.sample)
        runs = Runs.join([own[cell].runs[:1] for cell in inners])
        fewer = [inner.runs for inner in inners.values()]
        spurious = are_spurious(runs, fewer, self._maximiser.searched.evidence, e_step)
        self.spurious.update(compress(inners, spurious))

    def _restore_order(self, k: int) -> None:
        """Restart each cell that a nested one beats from that one's solution.

        If nothing sound and higher results, or the cell is final, it shows the nested solution.
        """
        while beaten := dict(self._beaten(k)):
            vcovs = np.array([COVARIANCE_MODELS.index(vcov) for _, vcov in beaten])
            theta = embedded(self.model(k), [inner.runs for _, inner in beaten.values()], vcovs)
            restarted = self._restart(self.model(k), theta.copy())
            for index, (cell, (_, inner)) in enumerate(beaten.items()):
                self.outcomes[cell] = Solution(restarted[[index]], inner.report)
            self._mark_spurious(list(beaten))
            for index, (cell, (inner_cell, inner)) in enumerate(beaten.items()):
                own, copied = self.outcomes[cell], inner_cell[0] < k or inner_cell in self.borrowed
                assert isinstance(own, Solution)
                self.borrowed.pop(cell, None)
                higher = own.loglik >= inner.loglik + (1e-3 if copied else -1e-7)
                if cell in self.spurious or not higher or cell in self.final:
                    self.spurious.discard(cell)
                    runs = replace(inner.runs[:1], theta=theta[[index]], sizes=np.ones((1, k)))
                    self.outcomes[cell] = Solution(runs, inner.report)
                    named = f" {inner_cell[1]}" if self._base.normal else ""
                    self.borrowed[cell] = f"no valid fit beats k={inner_cell[0]}{named}"

    def _beaten(self, k: int) -> Iterator[tuple[Cell, tuple[Cell, Solution]]]:
        for cell in ((k, COVARIANCE_MODELS[number]) for number in self._vcovs[k]):
            own, pair = self.outcomes[cell], self._highest_nested(cell)
            if isinstance(own, Solution) and pair and pair[1].loglik > own.loglik + 1e-6:
                yield cell, pair

    def _restart(self, model: Model, theta: Array) -> Runs:
        """Runs from nested solutions; a degenerate one has no likelihood.

        EM cannot part copies of a class, so they are first nudged apart.
        """
        searched, e_step = self._maximiser.searched, EStep(model, self._maximiser.sample)
        copied = np.array([len(np.unique(one[:, 1:], axis=0)) < model.k for one in theta])
        if copied.any():
            rng = np.random.default_rng([model.specification.seed, model.k])
            seeds, starts = rng.integers(2**31, size=model.k).tolist(), theta[copied]

            def memberships(rows: Rows, numbers: Array) -> Array:
                tilts = 0.05 + np.array([noise(rows.positions, seed) for seed in seeds])
                shares = model.posterior(starts[numbers])(rows)[0] * tilts
                return np.asarray(shares / shares.sum(axis=1, keepdims=True))

            theta[copied] = fit_memberships(e_step, starts, memberships, 2).theta
        runs = run_em(
            e_step, Runs.at(theta), model.specification.convcrit, evidence=searched.evidence
        )
        runs.loglik[searched.degeneracy.reasons(model, runs) != ""] = -np.inf
        return runs

"""Fit many k and covariance models together, so that cells share their good solutions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample, noise
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.estimation import Estimator, Solution, check_size
from cwmglm_cli.core.em.exploration import Explorer, has_choices
from cwmglm_cli.core.em.loop import fit_memberships, run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.em.search import Standing
from cwmglm_cli.core.em.soundness import Grade, judge
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.normal.structure import is_nested
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks
from cwmglm_cli.core.specification import COVARIANCE_MODELS

Cell = tuple[int, str]
Column = dict[int, Standing]
"""For one k, the standing of each covariance model by its number."""


class Grid:
    """After `fit`, no cell scores below one that is nested in it."""

    def __init__(self, base: Model, sample: Sample, cells: Sequence[Cell]) -> None:
        self._base = base if base.normal else base.changed(vcov="VVV")
        self._vcovs: dict[int, list[int]] = {}
        self.outcomes: dict[Cell, Solution | str] = {}
        self.borrowed: dict[Cell, str] = {}
        """The cells that hold a nested cell's solution for want of a better one, and why."""
        for k, vcov in dict.fromkeys(cells):
            try:
                check_size(self.model(k, vcov), sample)
                self._vcovs.setdefault(k, []).append(COVARIANCE_MODELS.index(vcov))
            except InputError as error:
                self.outcomes[k, vcov] = str(error).rstrip(".")
        self._estimator = Estimator(self.model(max(self._vcovs, default=1)), sample)

    def model(self, k: int, vcov: str | None = None) -> Model:
        """A cell's model. Without `vcov`, one that serves a batch of all those with this k."""
        return self._base.changed(k=k, vcov=vcov or self._base.specification.vcov)

    def fit(self) -> None:
        """Search, share, converge, and repair what is out of order."""
        # Tasks may be sent elsewhere, so they hold the searched rows but not the whole sample.
        explorer, s = self._estimator.explorer, self._base.specification
        ks = sorted(self._vcovs, reverse=True)
        models, vcovs = {k: self.model(k) for k in ks}, self._vcovs
        if s.initialize == "custom":
            finished = [self._estimator.from_initial(models[k], vcovs[k]) for k in ks]
        else:
            found = map_tasks(lambda k: explorer.explore(models[k], vcovs[k]), ks, "Racing starts")
            if s.initialize == "auto":
                before = dict(zip(ks, found, strict=True))
                found = map_tasks(
                    lambda k: _share(explorer, models, before, k), ks, "Sharing solutions"
                )
            finished = self._finish(models, dict(zip(ks, found, strict=True)))
        for k, column in zip(ks, finished, strict=True):
            self.outcomes |= {(k, COVARIANCE_MODELS[vcov]): one for vcov, one in column.items()}
        self._restore_order()

    def _finish(
        self, models: dict[int, Model], found: dict[int, Column]
    ) -> list[dict[int, Solution | str]]:
        estimator = self._estimator
        if estimator.in_memory:
            return map_tasks(
                lambda k: estimator.finish(models[k], found[k]), list(found), "Converging"
            )
        # On many rows, each pass uses all the cores by itself.
        return [estimator.finish(models[k], found[k]) for k in found]

    def deepen(self, cells: Sequence[Cell]) -> None:
        """Give these cells the search that each would get alone."""
        if self._base.specification.initialize != "auto":
            return
        cells = [cell for cell in cells if cell[0] in self._vcovs and cell[0] > 1]
        sample = self._estimator.sample
        models = [self.model(*cell) for cell in cells]

        def alone(model: Model) -> Solution | None:
            try:
                return Estimator(model, sample).estimate(model)
            except FitError:
                return None

        solutions = map_tasks(alone, models) if self._estimator.in_memory else map(alone, models)
        for cell, solution in zip(cells, solutions, strict=True):
            held = self.outcomes[cell]
            least = -np.inf if isinstance(held, str) or held.doubt else held.loglik + 1e-3
            if solution and not solution.doubt and solution.loglik > least:
                self.outcomes[cell] = solution
                self.borrowed.pop(cell, None)
        self._restore_order()

    def _nested(self, k: int, vcov: str) -> Iterator[tuple[Cell, Solution]]:
        s = self._base.specification
        for (inner_k, inner), outcome in self.outcomes.items():
            # With equal priors, or hard classes, a class cannot be split without a loss.
            fewer = inner_k < k and not (s.equal_prior or s.hard or s.labels)
            nested = (inner_k == k or fewer) and is_nested(inner, vcov)
            if (
                nested
                and isinstance(outcome, Solution)
                and (not outcome.doubt or (inner_k, inner) == (k, vcov))
            ):
                yield (inner_k, inner), outcome

    def _restore_order(self) -> None:
        """Restart each cell that a nested one beats from that one's solution."""
        for k in sorted(self._vcovs):
            while beaten := list(self._beaten(k)):
                model = self.model(k)
                numbers = np.array([COVARIANCE_MODELS.index(vcov) for vcov, _, _ in beaten])
                thetas = [with_more_classes(model, inner.run.theta[0]) for _, _, inner in beaten]
                runs = self._restart(model, model.under(np.array(thetas), numbers))
                verdicts = judge(model, self._estimator.wider.rows, runs)
                for index, (vcov, (inner_k, inner_vcov), inner) in enumerate(beaten):
                    run, sound = runs[[index]], verdicts[index].grade == Grade.SOUND
                    self.borrowed.pop((k, vcov), None)
                    least = inner.loglik + (
                        1e-3 if inner_k < k or (inner_k, inner_vcov) in self.borrowed else -1e-7
                    )
                    if not (sound and run.loglik[0] >= least):
                        theta = model.under(thetas[index][None], numbers[[index]])
                        run = replace(inner.run, theta=theta, sizes=np.ones((1, k)))
                        named = f" {inner_vcov}" if model.normal else ""
                        self.borrowed[k, vcov] = f"nothing sound beats k={inner_k}{named}"
                    self.outcomes[k, vcov] = Solution(run, inner.report)

    def _beaten(self, k: int) -> Iterator[tuple[str, Cell, Solution]]:
        for vcov in (COVARIANCE_MODELS[number] for number in self._vcovs[k]):
            if isinstance(own := self.outcomes[k, vcov], Solution):
                cell, inner = max(self._nested(k, vcov), key=lambda pair: pair[1].loglik)
                if inner.loglik > own.loglik + 1e-6:
                    yield vcov, cell, inner

    def _restart(self, model: Model, theta: Array) -> Runs:
        """From a point with twin classes EM cannot move, so the twins are nudged apart."""
        rng = np.random.default_rng([model.specification.seed, model.k])
        e_step = EStep(model, self._estimator.sample)
        twinned = np.array([len(np.unique(one[:, 1:], axis=0)) < model.k for one in theta])
        if twinned.any():
            posteriors = [model.posterior(one) for one in theta[twinned]]
            seeds = rng.integers(2**31, size=model.k).tolist()

            def memberships(rows: Rows, numbers: Array) -> Array:
                tilts = 0.05 + np.array([noise(rows.positions, seed) for seed in seeds])
                shares = np.array([posteriors[number](rows)[0] for number in numbers]) * tilts
                return np.asarray(shares / shares.sum(axis=1, keepdims=True))

            theta[twinned] = fit_memberships(e_step, theta[twinned], memberships, 2).theta
        return run_em(e_step, Runs.at(theta), model.specification.convcrit)


def with_more_classes(model: Model, theta: Array) -> Array:
    """The same mixture with its classes repeated until there are `model.k`."""
    origins = np.arange(model.k) % len(theta)
    widened = theta[origins]
    span = model.spans[0]
    widened[:, span] = model.parts[0].shared_among(widened[:, span], np.bincount(origins)[origins])
    return model.arrange(widened)


def _share(
    explorer: Explorer, models: dict[int, Model], found: dict[int, Column], k: int
) -> Column:
    """One k's standings after starts from its neighbours' solutions and from its own."""
    model = models[k]
    column = {vcov: Standing() for vcov in found[k]}
    for vcov, standing in column.items():
        standing.absorb(found[k][vcov])
    if not has_choices(model, explorer.rows):
        return column
    search = explorer.search(model, column, 3)
    count = explorer.effort(model, 6 * k, 2, len(column))
    batches = []
    for other in (other for other in (k - 1, k + 1) if other in found):
        if parents := list(_parents(found[other], column)):
            batches.append(search.moves(models[other], parents, count))
    if len(column) > 1 and (leaders := _leaders(model, column)):
        labels = [model.posteriors(theta, explorer.rows)[0].argmax(axis=0) for theta in leaders]
        vcovs = np.repeat(list(column), len(labels))
        batches.append(
            search.from_partitions(np.tile(np.array(labels, np.int8), (len(column), 1)), vcovs)
        )
    if batches:
        search.race(Runs.join(batches))
    if wanting := {vcov: standing for vcov, standing in column.items() if not standing.sound}:
        retry = explorer.search(model, wanting, 4)
        retry.race(retry.starts("auto", explorer.effort(model, 40 * k, 12, len(wanting))))
    if len(column) <= 2:
        explorer.improve(model, column)
    return column


def _parents(neighbour: Column, column: Column) -> Iterator[tuple[int, Array]]:
    """For each covariance model, the neighbour's solution under it, or else its best."""
    fitted = {vcov: standing for vcov, standing in neighbour.items() if standing.finishers}
    for vcov in column if fitted else ():
        standing = fitted.get(vcov) or max(fitted.values(), key=lambda one: one.loglik)
        yield vcov, standing.distinct(1)[0].theta[0]


def _leaders(model: Model, column: Column) -> list[Array]:
    """The solutions of the two covariance models that do best for their number of parameters."""

    def penalised(vcov: int) -> float:
        return model.changed(vcov=COVARIANCE_MODELS[vcov]).df - column[vcov].loglik

    ranked = sorted(
        (vcov for vcov, standing in column.items() if standing.finishers), key=penalised
    )
    return [column[vcov].distinct(1)[0].theta[0] for vcov in ranked[:2]]

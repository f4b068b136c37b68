"""The E-step: one pass over the rows, for a batch of runs.

    z_ij   = pi_j f_j(row i) / sum_h pi_h f_h(row i)     the posteriors
    loglik = sum_i w_i log sum_j pi_j f_j(row i)
    T_j    = sum_i w_i z_ij t(row i)                     the statistics that the M-step needs

The posteriors are never stored: each chunk of rows adds to the sums and is forgotten.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import SINGLE_ROUNDING, Array, dot, normalise_logs
from cwmglm_cli.core.data.sample import Sample, in_groups
from cwmglm_cli.core.model import Digest, Model, Prepared, WithoutCurvature
from cwmglm_cli.core.parts.normal.structure import sweep_operations
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_threads

Memberships = Callable[[Rows, Array], Array]
"""From a chunk and the numbers of some runs to their (runs, k, rows) fixed memberships."""

# What Python itself costs in an iteration, for each equation of the response.
_CALL_OPERATIONS = 5e5
_STORED_BYTES = 64 * 2**20
_TILE_DOUBLES = 260_000
_LEAST_DOUBLES_A_THREAD = 1_000_000


class _Request(NamedTuple):
    prepared: Prepared
    numbers: Array
    weights: Array | None
    fixed: Memberships | None
    posteriors_at: Prepared | None
    single: bool


def pass_operations(model: Model, rows: int) -> float:
    """About how many operations an iteration of one run takes."""
    solving = model.regression.width**3 / 30 if model.regression else 0
    by_row = model.row_cost / 2 + (10 if model.blanks else 3) * model.class_cost + 5
    return model.k * (rows * by_row + solving)


def iteration_operations(model: Model, rows: int, runs: int) -> float:
    """Of a batch of runs, with Python's own cost and that of any covariance model."""
    glm, normal = model.regression, model.normal
    calls = len(glm.equations.all) + glm.relinked if glm and glm.iterative else 1
    sweeping = sweep_operations(normal.model, runs, model.k, normal.size) if normal else 0
    return calls * _CALL_OPERATIONS + runs * pass_operations(model, rows) + sweeping


class EStep:
    """A model's E-step on a sample. Digests of the rows are stored if they are small."""

    def __init__(self, model: Model, sample: Sample) -> None:
        self.model, self.sample = model, sample
        self.operations = 0.0
        """The work so far: a measure of time that is the same on every machine."""
        # Sums over a subject's rows take little more room than the rows, and long to make.
        condensed = model.specification.repeated and model.row_cost <= 8 * model.codebook.visits
        stored = condensed or 8 * sample.size * model.row_cost <= _STORED_BYTES
        self._chunks = sample.shards.map(partial(_chunks, model, stored))

    @cached_property
    def precise(self) -> EStep:
        """The slower E-step that copes with extremely tight classes."""
        model = self.model.precise()
        return self if model is self.model else EStep(model, self.sample)

    @cached_property
    def _without_curvature(self) -> WithoutCurvature:
        return self.model.without_curvature()

    def __call__(
        self,
        theta: Array,
        numbers: Array | None = None,
        weights: Array | None = None,
        fixed: Memberships | None = None,
        posteriors_at: Array | None = None,
        single: bool = False,
        earlier: Array | None = None,
    ) -> tuple[Array, Array]:
        """Each run's log-likelihood and statistics.

        `numbers` says which rows of `weights` (runs, all rows) and which of the `fixed` memberships
        belong to these runs. With fixed or hard memberships the objective is the complete-data
        log-likelihood. With `posteriors_at`, z comes from those parameters, and the objective is
        EM's lower bound, sum z log(pi f / z). With `single`, z has single precision, and the
        objective is lowered by its rounding, so that it stays below the exact one. With
        `earlier` statistics, the GLM's information is taken from those.
        """
        numbers = np.arange(len(theta)) if numbers is None else numbers
        self.operations += iteration_operations(self.model, self.sample.size, len(theta))
        held = None if posteriors_at is None else self.model.prepare(posteriors_at)
        request = _Request(self.model.prepare(theta), numbers, weights, fixed, held, single)
        model = self.model if earlier is None else self._without_curvature.model
        sums, *others = self._chunks.collect(partial(_sum_shard, model, request))
        sums = sum(others, sums)
        objective = sums[:, 0] - single * SINGLE_ROUNDING * self.sample.n
        statistics = sums[:, 1:].reshape(len(theta), model.k, -1)
        if earlier is not None:
            left_out = self._without_curvature.left_out
            statistics[..., left_out] = earlier[..., left_out]
        return objective, statistics


def _expectations(
    model: Model, request: _Request, digest: Digest, tile: slice
) -> tuple[Array, Array]:
    """The objective and the statistics of one chunk of rows, for one tile of runs."""
    log_joint, statistics = model.log_joint([array[tile] for array in request.prepared], digest)
    rows, numbers = digest.rows, request.numbers[tile]
    weights = rows.weights if request.weights is None else request.weights[numbers, rows.span]
    scale = 1.0 if weights is None else weights
    if request.fixed is not None:
        z = request.fixed(rows, numbers)
        if rows.known is not None and digest.exclusions is not None:
            z = np.where(rows.known >= 0, digest.exclusions == 0, z)
        objective, z = dot(z, log_joint, axis=1), _weighted(z, scale)
    elif request.posteriors_at is not None:
        held = model.log_joint([array[tile] for array in request.posteriors_at], digest)[0]
        log_joint -= held
        z, objective = _posteriors(model, held, 1.0)
        objective, z = objective + dot(z, log_joint, axis=1), _weighted(z, scale)
    else:
        z, objective = _posteriors(model, log_joint, scale, request.single)
    objective += digest.constant
    total = objective.sum(axis=-1) if weights is None else np.vecdot(objective, weights)
    return total, statistics(z)


def _posteriors(
    model: Model, log_joint: Array, weights: Array | float, single: bool = False
) -> tuple[Array, Array]:
    """z times the weights, which may overwrite `log_joint`, and each row's log-likelihood."""
    if model.specification.hard:
        return _weighted(modal_indicators(log_joint), weights), log_joint.max(axis=1)
    return log_joint, normalise_logs(log_joint, weights, single)


def _weighted(z: Array, weights: Array | float) -> Array:
    return z if isinstance(weights, float) else np.asarray(z * weights[..., None, :])


def modal_indicators(scores: Array) -> Array:
    """1 for the largest entry on axis -2, and 0 for the others."""
    classes = np.arange(scores.shape[-2])[:, None]
    indicators: Array = (scores.argmax(axis=-2)[..., None, :] == classes).astype(float)
    return indicators


def _chunks(model: Model, stored: bool, rows: Rows) -> list[Rows | Digest]:
    return [model.digest(chunk) if stored else chunk for chunk in rows.chunks(model.chunk_rows)]


def _sum_shard(model: Model, request: _Request, chunks: Sequence[Rows | Digest]) -> Array:
    """Share one shard's chunks of rows, and tiles of runs, among the threads."""
    runs = len(request.numbers)
    sums = np.zeros((runs, 1 + model.k * model.statistic_count))
    if not chunks:
        return sums
    first = chunks[0]
    rows = len(first.rows if isinstance(first, Digest) else first)
    step = max(1, _TILE_DOUBLES // (model.k * model.class_cost * rows))
    tiles = [slice(start, min(runs, start + step)) for start in range(0, runs, step)]
    # A matrix product gives some twenty statistics in the time of one elementwise operation.
    work = runs * model.k * rows * len(chunks) * (model.class_cost + model.statistic_count // 20)
    threaded = work >= 2 * _LEAST_DOUBLES_A_THREAD
    # Splitting the runs between threads would make each digest unstored chunks again.
    tile_groups = in_groups(tiles, 2 if threaded and isinstance(first, Digest) else 1)
    chunk_groups = in_groups(chunks) if threaded else [chunks]
    tasks = [(group, some) for group in chunk_groups for some in tile_groups]
    results = map_threads(lambda task: _sum_tiles(model, request, *task), tasks)
    for (_, some), result in zip(tasks, results, strict=True):
        sums[some[0].start : some[-1].stop] += result
    return sums


def _sum_tiles(
    model: Model, request: _Request, chunks: Sequence[Rows | Digest], tiles: Sequence[slice]
) -> Array:
    first = tiles[0].start
    sums = np.zeros((tiles[-1].stop - first, 1 + model.k * model.statistic_count))
    for chunk in chunks:
        checkpoint()
        digest = chunk if isinstance(chunk, Digest) else model.digest(chunk)
        for tile in tiles:
            objective, statistics = _expectations(model, request, digest, tile)
            own = sums[tile.start - first : tile.stop - first]
            own[:, 0] += objective
            own[:, 1:] += statistics.reshape(len(own), -1)
    return sums

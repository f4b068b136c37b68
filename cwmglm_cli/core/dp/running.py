"""Run the chains, and gather what they keep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp.chain import Chain, Draw
from cwmglm_cli.core.dp.settings import Sampling
from cwmglm_cli.core.dp.starts import starting_labels
from cwmglm_cli.core.dp.target import Target
from cwmglm_cli.core.runtime import checkpoint, map_tasks, report_progress

TRACED = ("loglik", "k", "alpha")
_STARTING_CLUSTERS = (12, 30, 4, 20, 2, 50, 8, 1)
# With fewer numbers than this a sweep is all Python, and threads only fight over its lock.
_LEAST_VALUES_FOR_THREADS = 40_000


class _Progress(NamedTuple):
    """A chain, its (quantities, sweeps) trace, and the draws that may be kept, by their sweep."""

    chain: Chain
    trace: Array
    draws: dict[int, Draw]


@dataclass(frozen=True)
class Chains:
    """The kept draws are in order, chain after chain."""

    sampling: Sampling
    traces: Array
    """(quantities, chains, sweeps), burn-in included."""
    counts: Array
    atoms: Array
    labels: Array
    """(draws, rows) numbers of atoms within each draw."""


def run_chains(
    target: Target, runs: Sequence[Sampling], seed: int, parts: Sequence[str]
) -> Iterator[Chains]:
    """The same chains at each length in `runs`. `parts` orders an atom's parameters."""
    states = list(_start(target, runs[0].chains, seed))
    for index, sampling in enumerate(runs):
        wanted = {sweep for later in runs[index:] for sweep in later.kept_sweeps}
        advance, numbered = partial(_advance, sampling, wanted), list(enumerate(states))
        threads = target.values.size >= _LEAST_VALUES_FOR_THREADS
        states = map_tasks(advance, numbered, "Chains", threads)
        draws = [state.draws[sweep] for state in states for sweep in sampling.kept_sweeps]
        yield Chains(
            sampling,
            np.stack([state.trace for state in states], axis=1),
            np.array([len(draw.weights) for draw in draws]),
            _atoms(target, draws, parts),
            np.array([draw.labels for draw in draws]),
        )


def _start(target: Target, count: int, seed: int) -> Iterator[_Progress]:
    """From few clusters to many, each with its own random numbers."""
    for number, clusters in zip(range(count), cycle(_STARTING_CLUSTERS)):
        rng = np.random.default_rng([seed, number])
        chain = Chain(target, starting_labels(target.places, clusters, rng), rng)
        yield _Progress(chain, np.empty((len(TRACED), 0)), {})


def _advance(sampling: Sampling, wanted: set[int], numbered: tuple[int, _Progress]) -> _Progress:
    number, (chain, earlier, draws) = numbered
    draws = {sweep: draw for sweep, draw in draws.items() if sweep in wanted}
    length = sampling.iterate - chain.sweeps
    trace = np.empty((length, len(TRACED)))
    for step, sweep in enumerate(range(chain.sweeps, sampling.iterate)):
        if step % 16 == 0:
            checkpoint()
            report_progress("Sweeps", number * length + step, sampling.chains * length)
        draw = chain.sweep()
        trace[step] = draw.loglik, chain.k, chain.alpha
        if sweep in wanted:
            small = draw.labels.astype(np.min_scalar_type(len(draw.weights)))
            draws[sweep] = draw._replace(labels=small)
    return _Progress(chain, np.hstack([earlier, trace.T]), draws)


def _atoms(target: Target, draws: Sequence[Draw], parts: Sequence[str]) -> Array:
    exported: dict[str, Array] = {}
    for index, block in enumerate(target.blocks):
        exported |= block.export(np.concatenate([draw.thetas[index] for draw in draws]))
    weights = np.concatenate([draw.weights for draw in draws])
    return np.column_stack([weights, *(exported[name] for name in parts)])

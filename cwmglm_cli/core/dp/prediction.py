"""Means, intervals and memberships of any rows, from the kept mixtures."""

from collections.abc import Callable, Collection
from copy import copy

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.dp.mixtures import Components, Mixtures
from cwmglm_cli.core.dp.partition import joining_gains, membership_table
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.parts.distribution import Distribution
from cwmglm_cli.core.parts.response import Response
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import checkpoint, map_threads

_CHUNK_ROWS = 256
_GOLDEN = (5**0.5 - 1) / 2


def _by_chunk(function: Callable[[Rows], dict[str, Array]], rows: Rows) -> dict[str, Array]:
    def one(chunk: Rows) -> dict[str, Array]:
        checkpoint()
        return function(chunk)

    found = list(map_threads(one, list(rows.chunks(_CHUNK_ROWS))))
    return {name: np.concatenate([f[name] for f in found], axis=-1) for name in found[0]}


def _check_size(mixtures: Mixtures, rows: Rows) -> None:
    task = f"{mixtures.count:,} draws for {len(rows):,} rows"
    check_memory(24 * mixtures.count * len(rows), task, "Ask for fewer rows, or lower --keep.")


def _mixed(shares: Array, values: Array) -> Array:
    mixed: Array = np.einsum("dar,dar->dr", shares, values)
    return mixed


def _pick(shares: Array, uniform: Array) -> Array:
    """(draws, 1, rows): the atom in whose share each (draws, rows) uniform number falls."""
    cumulative = shares.cumsum(axis=1)
    passed = cumulative[:, :-1] < uniform[:, None] * cumulative[:, -1:]
    picked: Array = passed.sum(axis=1, keepdims=True)
    return picked


def mean_draws(mixtures: Mixtures, rows: Rows) -> Array:
    """(draws, rows) of the expected response given the covariates."""

    def one(chunk: Rows) -> dict[str, Array]:
        means = np.empty((mixtures.count, len(chunk)))
        for found in mixtures.components(chunk):
            means[found.draws] = _mixed(found.shares, found.means)
        return {"means": means}

    _check_size(mixtures, rows)
    return _by_chunk(one, rows)["means"]


def membership_draws(mixtures: Mixtures, rows: Rows, seed: int) -> Array:
    """(draws, rows) of the atom, from 0, that a new row joins."""

    def one(chunk: Rows) -> dict[str, Array]:
        uniform = np.random.default_rng([seed, chunk.start]).random((mixtures.count, len(chunk)))
        labels = np.empty(uniform.shape, np.int16)
        for found in mixtures.components(chunk, with_response=True):
            labels[found.draws] = _pick(_memberships(found), uniform[found.draws])[:, 0]
        return {"labels": labels}

    _check_size(mixtures, rows)
    return _by_chunk(one, rows)["labels"]


def _memberships(found: Components) -> Array:
    return found.shares if found.posterior is None else found.posterior


def predict_rows(fit: DPFit, rows: Rows, wanted: Collection[str], tail: float) -> dict[str, Array]:
    """`yhat` and `credible`; `interval` if wanted; `posterior` and `map` if `map` is wanted.

    Only the last two use a row's response. Rows are on the last axis.
    """
    mixtures, overlaps, levels = Mixtures.of(fit), fit.draws.overlaps, [tail, 1 - tail]
    sizes = np.array(fit.sizes)
    tables = np.hstack([membership_table(overlaps, sizes), joining_gains(overlaps, sizes)])
    # One atom from each draw stands for it. Evenly spread numbers pick them with little noise.
    uniform = (np.arange(1, mixtures.count + 1)[:, None] * _GOLDEN) % 1

    def one(chunk: Rows) -> dict[str, Array]:
        means = np.empty((mixtures.count, len(chunk)))
        picked, tallies = np.zeros((3, *means.shape)), np.zeros((2 * fit.k, len(chunk)))
        for found in mixtures.components(chunk, "map" in wanted):
            means[found.draws] = _mixed(found.shares, found.means)
            if "map" in wanted:
                flat = _memberships(found).reshape(-1, len(chunk))
                tallies += tables[found.atoms.ravel()].T @ flat
            if "interval" in wanted:
                atom = _pick(found.shares, uniform[found.draws])
                extra = found.extras[0] if len(found.extras) else None
                for out, values in zip(picked, (found.eta, extra, found.zero), strict=True):
                    if values is not None:
                        out[found.draws] = np.take_along_axis(values, atom, axis=1)[:, 0]
        result: dict[str, Array] = {"yhat": means.mean(axis=0)}
        result["credible"] = np.quantile(means, levels, axis=0)
        if "map" in wanted:
            result["posterior"] = tallies[: fit.k] / mixtures.count
            result["map"] = tallies[fit.k :].argmax(axis=0) + 1
        if "interval" in wanted:
            atoms, shares = _predictive(mixtures.glm.response, chunk, picked)
            result["interval"] = np.array([atoms.quantiles(shares, level) for level in levels])
        return result

    return _by_chunk(one, rows)


def _predictive(response: Response, rows: Rows, picked: Array) -> tuple[Distribution, Array]:
    """The picked atoms as equal classes, and their shares. Exact zeros are a first class."""
    eta, extra, zero = picked
    shares = (1 - zero) / len(zero)
    if zero.any():
        response = copy(response)
        response.point = 0.0
        shares = np.vstack([zero.mean(axis=0), shares])
        eta, extra = np.vstack([eta[0], eta]), np.vstack([extra[0], extra])
    extras = [extra] * len(response.family.extras)
    return Distribution(response, [eta], extras, rows.amounts(response.trials), None, None), shares

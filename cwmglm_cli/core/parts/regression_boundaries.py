"""The directions of a regression's parameters that its rows leave open."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.constraints import Constraints, lift, restrict
from cwmglm_cli.core.parts.equations import Equations
from cwmglm_cli.core.parts.newton import INFINITE_MOVE, flat_directions, weak_directions

# Giving up this much posterior weight costs under half a standard error.
_NEXT_TO_NONE = 0.1


class Curvatures(NamedTuple):
    """Each class's (width, width) X'ZX, and its information."""

    equations: Equations
    constraints: Constraints
    grams: Array
    informations: Array

    def flat(
        self, blocks: Array, references: Array, columns: Array, least: float
    ) -> Iterator[Array]:
        """(k·width, count) moves of these columns, curved under `least` times the reference."""
        for numbers in self.constraints.independent_groups(columns):
            pair = restrict(numbers, blocks), restrict(numbers, references)
            yield lift(numbers, flat_directions(*pair, least))


def undetermined(curvatures: Curvatures, at_ends: Array, least: float) -> Array:
    """Where no rows inform a direction, or it predicts their outcomes with certainty.

    `at_ends` (k, width) marks the parameters that are at an end of their range.
    """
    equations, constraints, grams, informations = curvatures
    coefficients, separable = np.zeros((2, equations.width), bool)
    for one in equations.all:
        coefficients[one.span] = one.design is not None
        # An extra that has a bound is a logit or an overdispersion, and flattens toward it.
        bounded = one.design and one.extra and one.extra.low > -np.inf
        separable[one.span] = bool(bounded) or equations.response.family.ordered
    separable[: equations.coefficient_count] = equations.response.separable
    average = np.broadcast_to(grams.sum(axis=0) / grams[:, 0, 0].sum(), grams.shape)
    references = (grams + 1e-9 * average) / np.outer(equations.units, equations.units)
    ends = constraints.numbers(at_ends)
    return np.hstack(
        [
            *curvatures.flat(grams, average, coefficients, least),
            *curvatures.flat(informations, references, separable, least),
            lift(ends, np.eye(ends.max() + 1)),
        ]
    )


def infinite_cuts(
    equations: Equations, constraints: Constraints, theta: Array, rows: Array
) -> Array:
    """(k·width, count) moves of the cuts beyond which a class has next to no (k, levels) `rows`.

    The way out curves in the held parameters, so EM stops long before the information vanishes.
    """
    found, slopes = [], equations.coefficient_count
    for j in np.flatnonzero(constraints.own[:, 0]):
        up_to = rows[j].cumsum()
        low, high = up_to[:-1] < _NEXT_TO_NONE, up_to[-1] - up_to[:-1] < _NEXT_TO_NONE
        for cut in np.flatnonzero(low | high):
            found.append(move := np.zeros(theta.shape))
            move[j, slopes + cut - 1 if cut else 0] = 1
            # That moves the later cuts too, so the gap to the first finite one makes up for it.
            if low[cut] and not low.all():
                shift, gap = (
                    np.exp(theta[j, slopes + cut - 1]) if cut else -1.0,
                    slopes + low.sum() - 1,
                )
                move[j, gap] = -shift * np.exp(-theta[j, gap])
    return np.reshape(found, (len(found), theta.size)).T


def profile_moves(curvatures: Curvatures, fourth_powers: Callable[[Array], Array]) -> Array:
    """(count, k, width) long moves of one class's own coefficients, which few rows resist."""
    equations, constraints, grams, informations = curvatures
    unit = equations.response.predictor_scale
    blocks = informations * unit**2 if equations.response.separable else grams
    found, whole = [], grams.sum(axis=0)
    for j, own in enumerate(constraints.own[:, : equations.coefficient_count]):
        if not own.any():
            continue
        places, columns = (
            np.ix_(*[np.flatnonzero(own)] * 2),
            np.eye(equations.coefficient_count)[own],
        )
        powers = partial(_of_columns, fourth_powers, columns)
        for direction in weak_directions(blocks[j][places], whole[places], powers):
            found.append(np.zeros(grams.shape[:2]))
            found[-1][j, : equations.coefficient_count] = INFINITE_MOVE * unit * direction @ columns
    return np.array([*found, *(-push for push in found)])


def _of_columns(function: Callable[[Array], Array], columns: Array, directions: Array) -> Array:
    return function(directions @ columns)

"""Gibbs draws that land on the far side of their conditional distribution (overrelaxation).

Where clusters overlap, plain draws of parameters and labels follow each other in a random walk. If
both overshoot, the walk keeps its direction for a while. Each update here leaves its distribution
as it is. `correlation` is the correlation of a new value with the old: 0 gives a plain draw.
"""

import math

import numpy as np

from cwmglm_cli.core.arrays import Array


def normals(old: Array, correlation: float, rng: np.random.Generator) -> Array:
    """Standard normals: c * old + sqrt(1 - c²) * noise, for the correlation c."""
    new: Array = correlation * old + rng.normal(
        0, math.sqrt(1 - correlation * correlation), old.shape
    )
    return new


def gammas(old: Array, shapes: Array, correlation: float, rng: np.random.Generator) -> Array:
    """Gamma variates of rate 1, by a Metropolis-Hastings step on their nearly normal cube roots.

    With d = shape - 1/3 and x = d r³, z = 3 sqrt(d) (r - 1) has log-density d (3 log r - r³).
    """
    if not correlation:
        return rng.standard_gamma(shapes)
    d = np.maximum(shapes, 1) - 1 / 3
    root, spread = np.cbrt(old / d), 3 * np.sqrt(d)
    z = spread * (root - 1)
    moved = normals(z, correlation, rng)
    moved_root = np.maximum(1 + moved / spread, 1e-100)
    new = d * moved_root * moved_root * moved_root
    gain = d * np.log(new / old) + old - new + (moved * moved - z * z) / 2
    new = np.where(gain > -rng.standard_exponential(old.shape), new, old)
    # Under a shape of 1 the cube root is far from normal.
    return new if shapes.min() >= 1 else np.where(shapes < 1, rng.standard_gamma(shapes), new)


def categories(old: Array, cumulative: Array, uniform: Array) -> Array:
    """The categories lie around a circle, and each row crosses it from a random point of its own.

    `cumulative` is (categories + 1, rows), rising from 0. Its order must not depend on `old`.
    """
    rows = cumulative.shape[1]
    cells = old * rows + np.arange(rows)
    low, high, total = cumulative.take(cells), cumulative.take(cells + rows), cumulative[-1]
    point = low + uniform * (high - low) - total / 2
    point += total * (point <= 0)
    new: Array = np.add.reduce(cumulative[1:-1] < point, axis=0, dtype=np.int16)
    return new

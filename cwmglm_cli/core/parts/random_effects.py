"""A subject's likelihood under normal random effects, which integrate out exactly.

    y = X beta + Z b + e,   b ~ N(0, s² D),   e ~ N(0, s² I),   so   y ~ N(X beta, s² O)

with O = I + Z D Z'. For D = L'L and S = Z'Z, Woodbury's identity needs only q by q matrices:

    M = I + L S L'        |O| = |M|
    W = L' M^-1 L         O^-1 = I - Z W Z'
    E[b | y] = W Z'r      Var[b | y] = s² W        for the residuals r = y - X beta

So a subject enters only through its sums of products of Z, X and y. Subjects are on the last axis.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import (
    LOG_2PI,
    Array,
    multiplicities,
    pack,
    packed_positions,
    sweep,
    times,
    unpack,
    upper_triangle,
    weighted_sums,
)


class CrossProducts(NamedTuple):
    """Of each subject. X has y as a last column, so that r = X g, with g = (-beta, 1)."""

    counts: Array
    zz: Array
    """(q, q, subjects)."""
    zx: Array
    """(q, p + 1, subjects)."""
    xx: Array
    """(packed, subjects)."""


class Sums(NamedTuple):
    """Over subjects, weighted by the posteriors. With A = Z'O^-1 Z and u = Z'O^-1 r:"""

    counts: Array
    xx: Array
    """X'O^-1 X."""
    a: Array
    uu: Array
    aa: Array
    """The products of the entries of A, as (q, q, q, q)."""

    @staticmethod
    def sizes(q: int, p: int) -> list[int]:
        """How many numbers each takes among the statistics."""
        packed = q * (q + 1) // 2
        return [1, (p + 1) * (p + 2) // 2, packed, packed, packed * packed]

    @staticmethod
    def of(statistics: Array, q: int, p: int) -> Sums:
        counts, xx, a, uu, aa = np.split(statistics, np.cumsum(Sums.sizes(q, p))[:-1], axis=-1)
        places = packed_positions(q)
        aa = aa[..., places[..., None, None] * a.shape[-1] + places]
        return Sums(counts[..., 0], unpack(xx), unpack(a), unpack(uu), aa)


class Integrated:
    """For (..., k) classes. `factors`, the L, have a class axis of 1 if all classes share them."""

    def __init__(self, products: CrossProducts, g: Array, log_variance: Array, factors: Array):
        self.products, self._g, self._log_variance = products, g, log_variance[..., None]
        q, _, count = products.zz.shape
        both = np.einsum("...ac,...bd->...abcd", factors, factors)
        both = both.reshape(*factors.shape[:-2], q * q, q * q)
        m = times(both, products.zz.reshape(q * q, count))
        m[..., :: q + 1, :] += 1
        square = m.reshape(*m.shape[:-2], q, q, count)
        self._log_determinant = np.log(sweep(square).prod(axis=-2))
        self.w = (-both.mT @ m).reshape(square.shape)
        self._zr = np.moveaxis(np.array([times(g, own) for own in products.zx]), 0, -2)
        spherical = _apply(square, -factors @ self._zr)
        self.effects = factors.mT @ spherical
        """(..., k, q, subjects) E[b | y] = L'v."""
        self.u = self._zr - _apply(products.zz, self.effects)
        gg = pack(g[..., None] * g[..., None, :]) * multiplicities(g.shape[-1])
        explained = _inner(self._zr + self.u, self.effects) - _inner(spherical, spherical)
        self.squares = times(gg, products.xx) - explained
        """r'O^-1 r = |r - Z L'v|² + |v|². That is least at v, so v's rounding hardly counts."""

    @property
    def log_densities(self) -> Array:
        logs = self.squares * np.exp(-self._log_variance)
        logs += self._log_determinant
        logs += self.products.counts * (LOG_2PI + self._log_variance)
        logs *= -0.5
        return np.asarray(logs)

    @cached_property
    def ws(self) -> Array:
        """W S."""
        return np.asarray(np.einsum("...abn,bcn->...acn", self.w, self.products.zz))

    @cached_property
    def a(self) -> Array:
        zz = self.products.zz
        return np.asarray(zz - np.einsum("abn,...bcn->...acn", zz, self.ws))

    @property
    def xr(self) -> Array:
        """(k, p + 1, subjects) X'O^-1 r."""
        xx = self.products.xx[packed_positions(self._g.shape[-1])]
        explained = np.einsum("acn,kan->kcn", self.products.zx, self.effects)
        return np.asarray(np.einsum("kd,cdn->kcn", self._g, xx) - explained)

    def sums(self, z: Array) -> Array:
        """`Sums`, one after another."""
        counts, zz, zx, xx = self.products
        first, second = upper_triangle(len(zz))
        weights, a = z[..., None, :], self.a[..., first, second, :]
        # X'Z W Z'X is linear in W, so all runs and classes share one matrix product.
        explained = weighted_sums(
            (self.w[..., first, second, :] * weights).reshape(*z.shape[:-1], -1), _pairs(zx)
        )
        weighted = a * weights
        pieces = [
            (z @ counts)[..., None],
            weighted_sums(z, xx) - explained,
            weighted.sum(axis=-1),
            pack((self.u * weights) @ self.u.mT),
            (weighted @ a.mT).reshape(*z.shape[:-1], -1),
        ]
        return np.concatenate(pieces, axis=-1)


def _pairs(zx: Array) -> Array:
    """What each packed entry of each subject's W multiplies, in each packed entry of X'Z W Z'X."""
    (a, b), (c, d) = upper_triangle(zx.shape[0]), upper_triangle(zx.shape[1])
    c, d = c[:, None], d[:, None]
    pairs = zx[a, c] * zx[b, d]
    pairs[:, a != b] += zx[b[a != b], c] * zx[a[a != b], d]
    return np.asarray(pairs.reshape(len(pairs), -1))


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.einsum("...abn,...bn->...an", matrices, vectors))


def _inner(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("...an,...an->...n", left, right))

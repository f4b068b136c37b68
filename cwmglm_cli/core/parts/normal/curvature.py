"""Second derivatives of the normal log-density, and of the covariance models' constraints."""

import numpy as np

from cwmglm_cli.core.arrays import Array, block_diagonal, dot, multiplicities, pack, upper_triangle
from cwmglm_cli.core.parts.normal.structure import common_axes, principal_axes


def pattern_information(precisions: Array, sizes: Array, pulls: Array, squares: Array) -> Array:
    """(k, d + packed, d + packed) information on the means and the packed covariances.

    The arguments are by class and missingness pattern: the precision of the observed variables
    (0 elsewhere), and the weighted sums of 1, of u = precision · residual, and of u u'.
    """
    k, patterns, size = pulls.shape
    first, second = upper_triangle(size)
    halves = multiplicities(size) / 2
    flat = precisions.reshape(k, patterns, -1).mT
    means = (flat @ sizes[..., None]).reshape(k, size, size)
    mixed = (flat @ pulls).reshape(k, size, size, size)
    mixed = (mixed[..., first, second] + mixed[..., second, first]) * halves
    excess = (squares - sizes[..., None, None] * precisions / 2).reshape(k, patterns, -1)
    pairs = (flat @ excess).reshape(k, size, size, size, size)
    both = pairs[:, first, :, second] + pairs[:, second, :, first]
    both = (both[..., first, second] + both[..., second, first]).swapaxes(0, 1)
    return np.block([[means, mixed], [mixed.mT, both * halves * halves[:, None]]])


def tangent_basis(covariances: Array, gradients: Array, model: str) -> tuple[Array, Array]:
    """A (k · packed, free) basis of a model's moves, and the Hessian term from their bending.

    On a class's own axes, Sigma = M diag(v) M' with M = exp(moves in planes) exp(moves on axes).
    `gradients` are the log-likelihood's derivatives in the unconstrained covariance matrices.
    """
    k, size, _ = covariances.shape
    if model[2] == "V":
        axes = principal_axes(covariances)
    else:
        shared = common_axes(covariances) if model[2] == "E" else np.eye(size)
        axes = np.broadcast_to(shared, covariances.shape)
    tangents = [
        _class_tangents(*one, model) for one in zip(covariances, gradients, axes, strict=True)
    ]
    sharing = _sharing(model, k, size)
    by_class = sharing.reshape(k, -1, sharing.shape[1])
    basis = np.vstack([moves @ own for (moves, _), own in zip(tangents, by_class, strict=True)])
    return basis, sharing.T @ block_diagonal(np.array([bend for _, bend in tangents])) @ sharing


def _class_tangents(
    covariance: Array, gradient: Array, axes: Array, model: str
) -> tuple[Array, Array]:
    size = len(axes)
    variances = dot(axes, covariance @ axes, axis=0)
    first, second = np.triu_indices(size if model[2] != "I" else 0, 1)
    count = size + len(first)
    generators = np.zeros((count, size, size))
    generators[np.arange(size), np.arange(size), np.arange(size)] = 0.5
    planes = np.arange(size, count)
    if model[1] == model[2]:
        # Where shape and axes go together, a shear stays well defined at tied variances.
        ratio = np.sqrt(variances[first] / variances[second])
        generators[planes, first, second] = ratio / 2
        generators[planes, second, first] = 1 / ratio / 2
    else:
        generators[planes, first, second], generators[planes, second, first] = 1, -1
    stretched = generators * variances
    moves = pack(axes @ (stretched + stretched.mT) @ axes.T).T
    turned = axes.T @ gradient @ axes
    flat = generators.reshape(count, -1)
    in_turn = (variances[:, None] * turned @ generators).mT.reshape(count, -1) @ flat.T
    off_diagonal = np.arange(count) >= size
    in_turn *= (1 + off_diagonal[:, None] * 1.0 - off_diagonal) / 2
    across = (turned @ stretched).reshape(count, -1) @ flat.T
    return moves, 2 * (in_turn + in_turn.T + across)


def _sharing(model: str, k: int, size: int) -> Array:
    """How each free parameter moves each class's log variances and planes."""
    planes = size * (size - 1) // 2 if model[2] != "I" else 0
    unit = np.eye(size + planes)
    moves = (
        unit[:, :size].sum(axis=1, keepdims=True),
        unit[:, 1:size] - unit[:, :1],
        unit[:, size:],
    )
    copies = {"I": np.ones((k, 0)), "E": np.ones((k, 1)), "V": np.eye(k)}
    return np.hstack([np.kron(copies[x], move) for x, move in zip(model, moves, strict=True)])

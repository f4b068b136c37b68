"""Second derivatives of the normal log-density, and of the covariance models' constraints."""

import numpy as np

from cwmglm_cli.core.arrays import (
    Array,
    block_diagonal,
    dot,
    multiplicities,
    pack,
    spans,
    upper_triangle,
)
from cwmglm_cli.core.parts.normal.structure import common_axes, principal_axes


def pattern_information(
    precisions: Array, sizes: Array, mean_scores: Array, squares: Array
) -> Array:
    """(k, d + packed, d + packed) information on the means and the packed covariances.

    For a row, l = (log|P| - r'P r) / 2, where P = Sigma^-1 and r = x - mean. Let u = P r, and let
    E and F be the symmetric matrices of 0 and 1 that two packed entries move. As dP = -P dSigma P,

        dl/dmean = u                    dl/dE = tr(E (u u' - P)) / 2
        -d²l/dmean² = P                 -d²l/dmean dE = P E u
        -d²l/dE dF = tr(E P F (u u' - P/2))

    These are linear in 1, u and u u'. So the arguments are, by class and missingness pattern, the P
    of the observed variables (0 elsewhere), and the weighted sums of those three.
    """
    k, patterns, size = mean_scores.shape
    first, second = upper_triangle(size)
    halves = multiplicities(size) / 2
    flat = precisions.reshape(k, patterns, -1).mT
    information = np.empty((k, size + len(first), size + len(first)))
    information[:, :size, :size] = (flat @ sizes[..., None]).reshape(k, size, size)
    mixed = (flat @ mean_scores).reshape(k, size, size, size)
    information[:, :size, size:] = (mixed[..., first, second] + mixed[..., second, first]) * halves
    information[:, size:, :size] = information[:, :size, size:].mT
    excess = squares - sizes[..., None, None] * precisions / 2
    by_entry = precisions.transpose(0, 2, 3, 1)
    # With X the excess, E at (a, b) and F at (c, e), the terms are P_ac X_be in four orders.
    # They are made for one a at a time, since all together would take d⁴ numbers.
    for a, span in enumerate(spans(range(size, 0, -1))):
        later = excess[:, :, a:].swapaxes(1, 2)
        terms = by_entry[:, a, None] @ later + by_entry[:, a:] @ later[:, :1]
        terms = (terms[..., first, second] + terms[..., second, first]) * halves
        information[:, size:, size:][:, span] = terms * halves[span, None]
    return information


def tangent_basis(covariances: Array, gradients: Array, model: str) -> tuple[Array, Array]:
    """A (k · packed, free) basis of a covariance model's moves, and its curvature term.

    The model is a curved surface Sigma(t) among all covariances. With J = dSigma/dt, and with G the
    `gradients` of the log-likelihood in the unconstrained matrices, the chain rule gives

        d²l/dt² = J' (d²l/dSigma²) J + sum_j tr(G_j d²Sigma_j/dt²)

    This returns J and the last term. G is not 0 at a constrained maximum, so the term counts.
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
    basis = np.vstack(
        [jacobian @ own for (jacobian, _), own in zip(tangents, by_class, strict=True)]
    )
    return basis, sharing.T @ block_diagonal(
        np.array([curvature for _, curvature in tangents])
    ) @ sharing


def _class_tangents(
    covariance: Array, gradient: Array, axes: Array, model: str
) -> tuple[Array, Array]:
    """One class's J, and its tr(G d²Sigma/dt²), in its log variances and then its planes.

    On the class's own axes Sigma = M V M', with V diagonal and M = exp(sum t_a K_a over planes)
    exp(sum t_a K_a over axes). K is e e'/2 for an axis, and a rotation or a shear for a plane. Then

        dSigma/dt_a = K_a V + V K_a'
        tr(G d²Sigma/dt_a dt_b) = 2 tr(G K_a V K_b') + 2 tr(G M_ab V)

    where M_ab is K_a K_b if a is a plane and b an axis, and (K_a K_b + K_b K_a) / 2 within a kind.
    """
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
    jacobian = pack(axes @ (stretched + stretched.mT) @ axes.T).T
    turned = axes.T @ gradient @ axes
    flat = generators.reshape(count, -1)
    in_turn = (variances[:, None] * turned @ generators).mT.reshape(count, -1) @ flat.T
    off_diagonal = np.arange(count) >= size
    in_turn *= (1 + off_diagonal[:, None] * 1.0 - off_diagonal) / 2
    across = (turned @ stretched).reshape(count, -1) @ flat.T
    return jacobian, 2 * (in_turn + in_turn.T + across)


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

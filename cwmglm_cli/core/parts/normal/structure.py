"""The 14 covariance models: Sigma = volume · axes · diag(shape) · axes'.

A model's three letters choose one step each, so one sweep serves a batch of mixed models.
"""

from functools import cache

import numpy as np

from cwmglm_cli.core.arrays import Array, diagonal, dot, finite_or_zero
from cwmglm_cli.core.specification import COVARIANCE_MODELS

_ROUND_OPERATIONS = 1e5
_LETTERS = np.array([list(model) for model in COVARIANCE_MODELS])
_VOLUME, _SHAPE, _AXES = _LETTERS.T
_UNCONSTRAINED = COVARIANCE_MODELS.index("VVV")
_TURNS_JOINTLY = (_AXES == "E") & (_SHAPE == "V")
_ITERATES = _TURNS_JOINTLY | ((_VOLUME == "V") & (_SHAPE == "E"))
TILTS = (_AXES == "V") | _TURNS_JOINTLY
"""Whether a class can turn a thin side to the plane through any d rows."""
SPHERICAL, DIAGONAL = _SHAPE == "I", _AXES == "I"
# The other models mean the same in any units, so they stay in the well-conditioned ones.
DEPENDS_ON_UNITS = SPHERICAL | ((_AXES != "I") & (_AXES != _SHAPE))


def free_count(model: str, k: int, size: int) -> int:
    """The number of free covariance parameters."""
    copies = {"I": 0, "E": 1, "V": k}
    counts = (1, size - 1, size * (size - 1) // 2)
    return sum(copies[letter] * count for letter, count in zip(model, counts, strict=True))


def sweep_operations(model: str, runs: int, k: int, size: int) -> float:
    """About what `constrain` costs, in the operations of a pass. On few rows it outweighs one."""
    number = COVARIANCE_MODELS.index(model)
    if number == _UNCONSTRAINED or DIAGONAL[number]:
        return 0.0
    if _TURNS_JOINTLY[number]:
        return size * _ROUND_OPERATIONS + runs * (50 + 5 * k) * size**3
    return runs * k * (15 if TILTS[number] else 5) * size**3


@cache
def is_nested(inner: str, outer: str) -> bool:
    """Whether every covariance of model `inner` is also one of `outer`."""
    return all("IEV".index(a) <= "IEV".index(b) for a, b in zip(inner, outer, strict=True))


def equivalent_model(model: str, k: int, size: int) -> str:
    """One name for all the models that coincide with this many classes and variables."""
    if size == 0:
        return "VVV"
    if k == 1:
        model = model.replace("V", "E")
    return model[0] * 3 if size == 1 else model


def constrain(
    scatter: Array, sizes: Array, previous: Array, models: Array, units: Array, sweeps: int
) -> Array:
    """Covariances that obey each run's model and fit (runs, k, d, d) `scatter` no worse.

    `scatter` is the unconstrained estimate. `previous` warm-starts the models that iterate.
    """
    if (models == _UNCONSTRAINED).all():
        return scatter
    squares = np.where(DEPENDS_ON_UNITS[models, None, None, None], np.outer(units, units), 1.0)
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    target, current = scatter * squares, previous * squares
    for _ in range(sweeps if _ITERATES[models].any() else 1):
        last, current = current, _sweep(target, shares, current, models)
        spread = np.sqrt(diagonal(current))
        if (
            sweeps > 1
            and not (np.abs(current - last) > 1e-9 * spread[..., None] * spread[..., None, :]).any()
        ):
            break
    return np.where((models == _UNCONSTRAINED)[:, None, None, None], scatter, current / squares)


def _sweep(scatter: Array, shares: Array, previous: Array, models: Array) -> Array:
    """One cycle of the M-step of Celeux and Govaert (1995). No update lowers the likelihood.

    With S_j a class's scatter and p_j its share, it lowers
    sum_j p_j (d log volume_j + tr(S_j Sigma_j^-1)). For the spreads v_j = diag(axes' S_j axes),

        axes     eigenvectors of S_j (V), or of sum_j p_j S_j / volume_j (E); see `_turn_jointly`
        shape    v_j (V), or sum_j p_j v_j / volume_j (E), scaled to a product of 1
        volume   mean(v_j / shape) (V), or the p-weighted mean of those (E)
    """
    volume, shape = _VOLUME[models, None], _SHAPE[models, None, None]
    size = scatter.shape[-1]
    volumes = np.ones(shares.shape)
    if (carried := _ITERATES[models] & (_SHAPE[models] == "E")).any():
        volumes[carried] = np.exp(np.linalg.slogdet(previous[carried])[1] / size)
    weights = shares / volumes
    axes = _axes(scatter, shares, weights, previous, models)
    spreads = dot(axes, scatter @ axes, axis=-2)
    pooled = (weights[:, None] @ spreads).clip(0)
    shapes = np.where(shape == "V", spreads, np.where(shape == "E", pooled, 1.0))
    shapes /= np.exp(np.log(shapes).sum(axis=-1, keepdims=True) / size)
    volumes = (spreads / shapes).sum(axis=-1) / size
    volumes = np.where(volume == "V", volumes, np.vecdot(volumes, shares)[:, None])
    covariances: Array = (axes * (volumes[..., None] * shapes)[..., None, :]) @ axes.mT
    return covariances


def _axes(scatter: Array, shares: Array, weights: Array, previous: Array, models: Array) -> Array:
    axes = np.empty(scatter.shape)
    axes[:] = np.eye(scatter.shape[-1])
    if (own := (_AXES[models] == "V") & (models != _UNCONSTRAINED)).any():
        axes[own] = principal_axes(scatter[own])
    if (pooled := (_AXES[models] == "E") & (_SHAPE[models] == "E")).any():
        axes[pooled] = principal_axes(np.einsum("rk,rkab->rab", weights, scatter)[pooled])[:, None]
    if (joint := _TURNS_JOINTLY[models]).any():
        axes[joint] = _turn_jointly(scatter[joint], shares[joint], previous[joint])[:, None]
    return axes


def principal_axes(matrices: Array) -> Array:
    """Eigenvectors as columns, by increasing eigenvalue."""
    matrices = finite_or_zero(matrices)
    if matrices.shape[-1] == 2:
        # The closed form is several times faster than LAPACK on a large batch.
        gap = matrices[..., 1, 1] - matrices[..., 0, 0]
        angle = np.arctan2(2 * matrices[..., 0, 1], gap) / 2
        cos, sin = np.cos(angle), np.sin(angle)
        return np.stack([cos, sin, -sin, cos], axis=-1).reshape(matrices.shape)
    # LAPACK keeps the digits of small eigenvalues when the large entries come first.
    order = np.argsort(-diagonal(matrices).reshape(-1, matrices.shape[-1]).max(axis=0))
    return np.linalg.eigh(matrices[..., order[:, None], order])[1][..., np.argsort(order), :]


def common_axes(covariances: Array) -> Array:
    """The axes that the (..., k, d, d) covariances share, from a blend that has no tied values."""
    blend = np.sqrt(np.arange(2, covariances.shape[-3] + 2)) / diagonal(covariances).sum(axis=-1)
    return principal_axes(np.einsum("...k,...kab->...ab", blend, covariances))


@cache
def _rounds(size: int) -> list[tuple[Array, Array]]:
    """Every pair of axes, in rounds within which no two pairs share an axis."""
    first, second = np.triu_indices(size, 1)
    turn = (first + second) % size
    return [(first[turn == t], second[turn == t]) for t in np.unique(turn)]


def _turn_jointly(scatter: Array, shares: Array, previous: Array) -> Array:
    """Improve the shared axes by the best rotation in each plane, with the variances held.

    Each rotation is exact, so unlike majorisation it does not slow down on ill-scaled variables.
    """
    axes = common_axes(previous)
    variances = dot(axes[:, None], previous @ axes[:, None], axis=-2)
    weights = shares[..., None] / variances
    size, flat = scatter.shape[-1], scatter.reshape(*shares.shape, -1)
    for first, second in _rounds(size):
        left, right = axes[..., first], axes[..., second]
        # In plane (u, v), minimise sum_j w_ju u'S_j u + w_jv v'S_j v, which is linear in the S_j.
        contrast = weights[..., second] - weights[..., first]
        blend = (contrast.mT @ flat).reshape(len(axes), -1, size, size)
        plane = np.stack([left.mT, right.mT], axis=-1)
        turned = plane.mT @ blend @ plane
        angle = np.arctan2(2 * turned[..., 0, 1], turned[..., 0, 0] - turned[..., 1, 1]) / 2
        cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
        axes[..., first], axes[..., second] = cos * left + sin * right, cos * right - sin * left
    return axes

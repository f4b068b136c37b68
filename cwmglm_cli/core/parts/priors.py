"""Class probabilities that are the same for every row."""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.parts.base import LinearPart, Parameter, StepControl, TangentSpace, Total
from cwmglm_cli.core.rows import Rows


class Priors(LinearPart):
    """theta is the class's probability."""

    name = "prior"
    width = feature_count = 1

    def __init__(self, equal: bool = False) -> None:
        self.equal = equal

    def start(self) -> Array:
        return np.ones(1)

    def features(self, rows: Rows, out: Array) -> float:
        out[:] = 1
        return 0.0

    def coefficients(self, theta: Array) -> Array:
        logs: Array = np.log(theta)
        return logs

    def m_step(self, theta: Array, statistics: Array, control: StepControl) -> Array:
        return self.arrange(np.ones_like(theta) if self.equal else statistics)

    def arrange(self, theta: Array) -> Array:
        shares: Array = theta / theta.sum(axis=-2, keepdims=True)
        return shares

    def shared_among(self, theta: Array, copies: Array) -> Array:
        shares: Array = theta / copies[:, None]
        return shares

    def free_count(self, k: int) -> int:
        return 0 if self.equal else k - 1

    def parameters(self) -> list[Parameter]:
        return [Parameter("prior", "prior", range="unit")]

    def report(self, theta: Array) -> Array:
        return theta

    def scores(self, theta: Array, rows: Rows) -> Array:
        return np.broadcast_to(1 / theta[..., None], (*theta.shape, len(rows)))

    def information(self, theta: Array, statistics: Array, total: Total) -> Array:
        return np.asarray(statistics / theta**2)[..., None]

    def tangent_space(self, theta: Array, statistics: Array) -> TangentSpace:
        k = len(theta)
        transfers = np.vstack([-np.ones(k - 1), np.eye(k - 1)])
        return TangentSpace(np.arange(k), transfers[:, : self.free_count(k)])

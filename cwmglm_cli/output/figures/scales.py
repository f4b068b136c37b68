"""An axis that suits its variable: linear or with a long right tail drawn in, and its bins."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import number_text

# A linear axis is the easiest to read, so it is kept up to the skewness of an exponential.
_SKEWED = 2.0


@dataclass(frozen=True)
class Scale:
    """asinh(x / knee) is linear about 0 and logarithmic beyond the knee. None is linear."""

    knee: float | None = None

    @staticmethod
    def of(values: Array) -> Scale:
        """Of the knees at some low quantiles, the one that leaves the least skewness."""
        if values.min() < 0 or len(np.unique(values)) < 8 or not _skewness(values) > _SKEWED:
            return Scale()
        positive = values[values > 0]
        knees = np.quantile(positive, [0.001, 0.05, 0.25, 0.5], method="lower")
        return min(map(Scale, knees.tolist()), key=lambda one: abs(_skewness(one.forward(values))))

    def forward(self, values: Array) -> Array:
        return values if self.knee is None else np.asarray(np.arcsinh(values / self.knee))

    def back(self, places: Array) -> Array:
        return places if self.knee is None else np.asarray(self.knee * np.sinh(places))

    def apply(self, axes: Axes, which: Literal["x", "y"], values: Array) -> None:
        """Ticks are round numbers in the data's own units."""
        if self.knee is None:
            return
        getattr(axes, f"set_{which}scale")("function", functions=(self.forward, self.back))
        first, last = np.log10([max(self.knee, values.min()), values.max()])
        steps = (1,) if last - first > 3.5 else (1, 3) if last - first > 2.2 else (1, 2, 5)
        ticks = np.outer(10.0 ** np.arange(np.floor(first), last + 1), steps).ravel()
        ticks = np.r_[0, ticks[ticks >= 0.4 * self.knee]]
        axis = axes.xaxis if which == "x" else axes.yaxis
        axis.set_major_locator(FixedLocator(ticks.tolist()))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(
            lambda tick, _: f"{tick:,.0f}" if 1 <= tick < 1e9 else number_text(tick)
        )

    def note(self, name: str) -> str:
        return f"The axis of {name} is logarithmic, and linear near 0." * (self.knee is not None)


def _skewness(values: Array) -> float:
    deviations = (values - values.mean()) / (values.std() or 1)
    return float(np.mean(deviations**3))


def histogram_edges(values: Array, most: int, whole: bool = False) -> Array:
    """Bins of whole numbers hold equally many of them, or the histogram would show false teeth."""
    low, high = values.min(), values.max()
    count = most if whole else int(np.clip(1.5 * np.sqrt(len(values)), 8, most))
    if low < high and (values % 1 != 0).any():
        return np.linspace(low, high, count + 1)
    width = np.ceil((high - low + 1) / count)
    return np.asarray(low - 0.5 + width * np.arange((high - low) // width + 2))

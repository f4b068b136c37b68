"""Derivatives that several families share, in the order of `Family.terms`."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import Array

# Rounding and truncation then both cost a second difference about 1e-7.
_STEP = 2e-4


def location_scale_terms(
    z: Array, rate: Array, power: float, value: Array, slope: Array, curvature: Array
) -> Iterator[Array]:
    """Of a function g of z = (t - eta) · rate, where rate = exp(-power · held), from g, g', g''."""
    yield value
    yield slope * -rate
    stretched = z * -power
    yield slope * stretched
    yield curvature * (-rate * rate)
    mixed = curvature * z + slope
    yield mixed * (-power * rate)
    yield mixed * stretched * power


def central_differences(
    function: Callable[[list[Array]], Array],
    arguments: Sequence[Array],
    units: Sequence[Array | float],
) -> Iterator[Array]:
    """For tail probabilities whose derivatives in a shape parameter have no closed form."""
    steps, places = [_STEP * unit for unit in units], range(len(arguments))

    def both_ways(*moved: int) -> tuple[Array, Array]:
        up, down = (
            function([arguments[i] + sign * steps[i] * (i in moved) for i in places])
            for sign in (1, -1)
        )
        return (up - down) / 2, 2 * centre - up - down

    yield (centre := function(list(arguments)))
    alone = [both_ways(i) for i in places]
    yield from (alone[i][0] / steps[i] for i in places)
    for i in places:
        yield alone[i][1] / steps[i] ** 2
        for j in places[i + 1 :]:
            yield (both_ways(i, j)[1] - alone[i][1] - alone[j][1]) / (2 * steps[i] * steps[j])


def trigamma(x: Array) -> Array:
    """To 2e-8, by four steps of its recurrence and Stirling's series. scipy's is far slower."""
    near = sum(1 / np.square(x + step) for step in range(4))
    inverse = 1 / (x + 4)
    square = inverse * inverse
    series = 1 / 6 + square * (-1 / 30 + square * (1 / 42 - square / 30))
    return np.asarray(near + inverse + square * (0.5 + inverse * series))


def at_rows(values: Array, index: Array) -> Array:
    """Some rows of a predictor or an extra, which may be one value for all rows."""
    return values if values.shape[-1] == 1 else values.take(index, axis=-1)


def spliced(term: Array | float, shape: tuple[int, ...], *pieces: tuple[Array, Array]) -> Array:
    """A copy of a term, with other values in the rows of each (indices, values) piece."""
    merged = np.broadcast_to(term, shape).copy()
    for index, values in pieces:
        merged[..., index] = values
    return merged

"""Derivatives that several families share, in the order of `Family.terms`."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cwmglm_cli.core.arrays import LOG_2PI, Array

# Rounding and truncation then both cost a second difference about 1e-7.
_STEP = 2e-4
# In powers of 1/t², highest first.
_STIRLING = (
    (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12),
    (-1 / 132, 1 / 240, -1 / 252, 1 / 120, -1 / 12),
    (5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1),
)


def location_scale_terms(
    z: Array, rate: Array, power: float, value: Array, slope: Array, curvature: Array
) -> Iterator[Array]:
    """The terms of g(z), from g, g' and g''. z = (t - eta) · rate, and rate = exp(-power · held).

    The chain rule uses dz/deta = -rate and dz/dheld = -power · z.
    """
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


def log_gamma_terms(x: Array) -> tuple[Array, Array, Array]:
    """log gamma(x), digamma and trigamma, to 1e-12, 1e-11 and 1e-10. scipy's share no work.

    gamma(x) = gamma(t) / p, with t = x + 6 and p = x (x + 1) ... (x + 5). Stirling's series gives
    gamma(t). With u = x (x + 5), p = u (u + 4) (u + 6).
    """
    t = x + 6
    u, rise = x * (x + 5), 2 * x + 5
    p, slope = _polynomial(u, 1, 10, 24) * u, _polynomial(u, 3, 20, 24)
    first = rise * slope / p
    second = (rise * rise * (6 * u + 20) + 2 * slope) / p
    log_t, inverse = np.log(t), 1 / t
    square = inverse * inverse
    value, digamma, trigamma = (_polynomial(square, *series) for series in _STIRLING)
    value *= inverse
    value += (t - 0.5) * log_t - t - np.log(p) + LOG_2PI / 2
    digamma *= square
    digamma += log_t - 0.5 * inverse - first
    trigamma *= inverse
    trigamma += 0.5 * square + first * first - second
    return value, digamma, trigamma


def _polynomial(x: Array, leading: float, *others: float) -> Array:
    """By Horner's rule, in place."""
    value = x * leading
    for coefficient in others[:-1]:
        value += coefficient
        value *= x
    value += others[-1]
    return value


def at_rows(values: Array, index: Array) -> Array:
    """Some rows of a predictor or an extra, which may be one value for all rows."""
    return values if values.shape[-1] == 1 else values.take(index, axis=-1)


def spliced(term: Array | float, shape: tuple[int, ...], *pieces: tuple[Array, Array]) -> Array:
    """A copy of a term, with other values in the rows of each (indices, values) piece."""
    merged = np.broadcast_to(term, shape).copy()
    for index, values in pieces:
        merged[..., index] = values
    return merged

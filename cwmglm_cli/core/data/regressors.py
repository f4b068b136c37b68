"""From factor terms to the regressors that a design keeps, by Stata's rules."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from cwmglm_cli.core import limits
from cwmglm_cli.core.arrays import Array, dot, unpack
from cwmglm_cli.core.codebook import Regressor, Variable
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.parts.design import Design
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.terms import Atom, Term

# A column is collinear when less than this share of its variance is its own.
_COLLINEAR = 1e-11


def centre_and_scale(
    values: Array, mean_square: Callable[[float], float] | None = None
) -> tuple[float, float]:
    """A centre and a spread that one wild value does not move. The spread is never 0.

    If most values are alike, it is the root of the `mean_square` about the centre.
    """
    values = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
    low, centre, high = values[[len(values) // 10, len(values) // 2, -1 - len(values) // 10]]
    mean_square = mean_square or (lambda centre: float(np.mean((values - centre) ** 2)))
    spread = (high - low) / 2.56 or math.sqrt(mean_square(centre))
    return float(centre), float(spread or abs(centre) or 1.0)


def scaling_of(
    names: Sequence[str], some: Rows, sample: Sample, origin: float = 0.0
) -> tuple[float, float]:
    """Of a product of variables, from `some` rows. Rare values, which they may lack, count too."""

    def values(rows: Rows) -> Array:
        return np.asarray((rows.matrix(names) - origin).prod(axis=0))

    def mean_square(centre: float) -> float:
        def squares(rows: Rows) -> float:
            return float(np.nansum((values(rows) - centre) ** 2))

        return sample.total(squares, 2**16) / sample.size

    return centre_and_scale(values(some), mean_square)


def expand_terms(
    terms: Sequence[Term], variables: Mapping[str, Variable], counts: Mapping[str, Array]
) -> list[Regressor]:
    """The intercept and each term's columns. `counts` holds the weight of every level."""
    present = {_shape(term) for term in terms} | {_shape(())}
    regressors = [Regressor()]
    for term in terms:
        bases = [_base(a, variables[a.variable], counts) if a.factor else None for a in term]
        choices: list[Sequence[int | None]] = []
        for index, (atom, base) in enumerate(zip(term, bases, strict=True)):
            # A factor loses its base level where the rest of the term is in the model.
            dropped = base if _shape(term[:index] + term[index + 1 :]) in present else None
            levels = range(len(variables[atom.variable].levels))
            choices.append([i for i in levels if i != dropped] if atom.factor else [None])
        if (count := len(regressors) + math.prod(map(len, choices))) > limits.MAX_COEFFICIENTS:
            raise InputError(
                f"With {'#'.join(atom.variable for atom in term)} the regressors number {count:,}; "
                f"the limit is {limits.MAX_COEFFICIENTS:,}. In an interaction, write c. before a "
                "continuous variable."
            )
        names, only_factors = [atom.variable for atom in term], all(atom.factor for atom in term)
        regressors += [
            Regressor(tuple(zip(names, cell, strict=True)))
            for cell in product(*choices)
            if not (only_factors and list(cell) == bases and None not in bases)
        ]
    return regressors


def _shape(term: Term) -> tuple[tuple[str, bool], ...]:
    return tuple(sorted((atom.variable, atom.factor) for atom in term))


def _base(atom: Atom, variable: Variable, counts: Mapping[str, Array]) -> int | None:
    names = [level.name for level in variable.levels]
    named = {"first": 0, "last": len(names) - 1, "none": None}
    named["frequent"] = int(counts[variable.name].argmax())
    named |= {f"#{index + 1}": index for index in range(len(names))}
    # A level can be given by its label, and the code 007 as 7. Its own name comes first.
    named |= {f"={level.label}": index for index, level in enumerate(variable.levels)}
    named |= {f"={name.lstrip('0') or 0}": index for index, name in enumerate(names)}
    named |= {f"={name}": index for index, name in enumerate(names)}
    if atom.base not in named:
        raise InputError(
            f"{variable.name} has no level {atom.base.removeprefix('=')} to be the base. "
            f"In the rows used its levels are {', '.join(names[:12])}."
        )
    return named[atom.base]


def standardise(
    regressors: Sequence[Regressor],
    some: Rows,
    sample: Sample,
    centred: bool,
    movable: Collection[str] = (),
) -> Iterator[Regressor]:
    """The regressors, with their scales, and their centres if the intercept can absorb them.

    Powers of a year or a date are collinear to the last digit. So those of a `movable` variable
    are taken about its centre, where the lower powers can absorb that.
    """
    scaling = cache(lambda names, origin=0.0: scaling_of(names, some, sample, origin))
    earlier = set()
    for regressor in regressors:
        continuous = tuple(name for name, level in regressor.atoms if level is None)
        earlier.add(atoms := regressor.atoms)
        if not continuous:
            yield regressor
        elif centred and len(continuous) == len(atoms):
            moves = continuous[0] in movable and regressor.degree_in(continuous[0]) > 1
            moves &= all(atoms[:degree] in earlier for degree in range(len(atoms)))
            origin = scaling(continuous[:1])[0] if moves else 0.0
            yield Regressor(atoms, *scaling(continuous, origin), origin)
        else:
            yield replace(regressor, scale=math.hypot(*scaling(continuous)))


def products_of(design: Design, rows: Rows) -> Array:
    """The columns' cross-products, for judging collinearity. A blank counts as the centre."""
    matrix = design.matrix(rows)
    if design.indicators.any():
        return unpack(matrix.gram(np.ones(len(rows))))
    dense = np.where(np.isnan(matrix.dense), 0.0, matrix.dense)
    # Rescaling a row leaves collinearity as it is, and stops one wild row from faking it.
    dense /= np.sqrt(dot(dense, dense, axis=0))
    return np.asarray(dense @ dense.T)


def independent_columns(design: Design, sample: Sample, intercept: bool = True) -> Array:
    """Which columns are not combinations of earlier ones."""
    chunk = max(2048, min(16_384, 2**18 // design.width), 8 * design.width)
    products = sample.total(partial(products_of, design), chunk)
    if not intercept:
        products[0] = products[:, 0] = np.arange(len(products)) == 0
    return independent_in(products)


def independent_in(products: Array) -> Array:
    """The same from their cross-products, by a Cholesky factorisation that skips the others."""
    factor = np.zeros(products.shape)
    kept = np.zeros(len(products), bool)
    for index, column in enumerate(products):
        residual = column[index:] - factor[index:, :index] @ factor[index, :index]
        kept[index] = residual[0] > _COLLINEAR * column[index]
        if kept[index]:
            factor[index:, index] = residual / math.sqrt(residual[0])
    return kept

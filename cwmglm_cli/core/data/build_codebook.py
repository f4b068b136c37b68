"""Give the variables their centres and scales, and leave out those that add nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Codebook, Regressor, Variable
from cwmglm_cli.core.data.profile import Profile
from cwmglm_cli.core.data.regressors import (
    expand_terms,
    independent_columns,
    scaling_of,
    standardise,
)
from cwmglm_cli.core.data.response_data import check_event, follow_up
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_COEFFICIENTS, MAX_GROWTH_COEFFICIENTS, MAX_RANDOM_EFFECTS
from cwmglm_cli.core.parts.design import Design
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.core.terms import variables_of

_ROWS_FOR_SCALES = 4096


def build_codebook(
    specification: Specification,
    variables: dict[str, Variable],
    profiles: Mapping[str, Profile],
    sample: Sample,
    notes: list[str],
) -> Codebook:
    """The codebook of a sample. What is left out is explained in `notes`."""
    s, some = specification, sample.rows(_ROWS_FOR_SCALES)
    if s.y and profiles[s.y].constant and not isinstance(s.trials, str):
        raise InputError(f"The response {s.y} has the same value in every row that is used.")
    for name in s.modelled:
        centre, scale = scaling_of([name], some, sample)
        variables[name] = replace(variables[name], centre=centre, scale=scale)
    for own in (variables[name] for name in s.modelled):
        if own.text and len(own.levels) == 2 and own.label:
            notes.append(f"{own.name} is text: {own.levels[1].name} counts as 1.")
    if s.event:
        check_event(variables[s.event])
    omitted = tuple(_redundant_covariates(s, variables, profiles, sample))
    dropped = list(omitted)

    def regressors(option: str) -> tuple[Regressor, ...]:
        if not (terms := s.terms if option == "x" else getattr(s, option)):
            return (Regressor(),) if option in ("x", "concomitant") else ()
        counts = {
            name: np.array([profile.levels[key] for key in profile.ordered_levels()])
            for name, profile in profiles.items()
        }
        centred, intercept = option != "x" or s.free_intercepts, option != "x" or not s.noconstant
        expanded = expand_terms(terms, variables, counts)
        informing = sample if option == "concomitant" else _with_response(s, sample)
        # A power can have an origin only if each lower one is kept, and is free in each class.
        movable = set(variables) - _constrained_alone(s) if option == "x" else set(variables)
        while True:
            columns = list(standardise(expanded, some, sample, centred, movable))
            design = Design(columns, variables)
            kept = independent_columns(design, informing, intercept)
            held = {column.atoms for column in compress(columns, kept)}
            moved = (one.atoms for one in compress(columns, kept) if one.origin)
            if not (stuck := {atoms[0][0] for atoms in moved if atoms[:-1] not in held}):
                break
            movable -= stuck
        if option == "x" and not kept.all():
            _check_collinear_in_every_class(s, columns, kept, variables, informing)
        dropped.extend(name for (name, _), keep in zip(design.names, kept, strict=True) if not keep)
        dropped.extend(a.variable for t in terms for a in t if len(counts[a.variable]) == 1)
        return tuple(column for column, keep in zip(columns, kept, strict=True) if keep)

    offset = variables[s.offset].mean if s.offset else 0.0
    offset += math.log(variables[s.exposure].mean) if s.exposure else 0.0
    codebook = Codebook(
        variables,
        regressors("x"),
        regressors("concomitant"),
        omitted,
        offset,
        inflate=regressors("inflate"),
        dispersion=regressors("dispersion"),
        follow_up=follow_up(s, some),
        random=regressors("random"),
    )
    for what, count, limit in (
        ("random effects", len(codebook.random), MAX_RANDOM_EFFECTS),
        ("regressors", len(codebook.regressors) * bool(s.random), MAX_GROWTH_COEFFICIENTS),
    ):
        if count > limit:
            raise InputError(f"The model has {count:,} {what}; with --random the limit is {limit}.")
    for name in dict.fromkeys(dropped):
        constant = name in profiles and profiles[name].constant
        notes.append(
            f"{name} omitted because {'it is constant' if constant else 'of collinearity'}."
        )
    return codebook


def _constrained_alone(s: Specification) -> set[str]:
    """The variables of which a power is shared, or left out of a class."""
    named = (set(variables_of(term)) for term in (*s.shared, *(term for _, term in s.omit)))
    return {name for names in named if len(names) == 1 for name in names}


def _check_collinear_in_every_class(
    s: Specification,
    columns: Sequence[Regressor],
    kept: Array,
    variables: Mapping[str, Variable],
    sample: Sample,
) -> None:
    """A column is dropped for all classes, so none may need it in place of a term that it lacks."""
    for j in dict.fromkeys(number for number, _ in s.omit):
        lacking = {variables_of(term) for number, term in s.omit if number == j}
        own = [i for i, one in enumerate(columns) if not i or one.variables not in lacking]
        design = Design([columns[i] for i in own], variables)
        needed = independent_columns(design, sample, not (s.noconstant or () in lacking))
        for place in np.flatnonzero(needed & ~kept[own])[:1]:
            raise InputError(
                f"{design.names[place][0]} is collinear with a term that class {j} leaves out. "
                "The classes' terms together must be free of collinearity."
            )


def _with_response(specification: Specification, sample: Sample) -> Sample:
    """The rows that inform the regression."""
    if specification.missing == "drop" or not (y := specification.y):
        return sample
    return Sample.across(sample.shards.map(lambda rows: rows.take(~np.isnan(rows[y]))))


def _redundant_covariates(
    specification: Specification,
    variables: Mapping[str, Variable],
    profiles: Mapping[str, Profile],
    sample: Sample,
) -> Iterator[str]:
    """Those that are constant, or combinations of earlier ones with the same distribution."""
    s = specification
    yield from (name for name in s.covariates if profiles[name].constant)
    for group in (s.xnormal, s.xpoisson, s.xbinomial):
        names = [name for name in group if not profiles[name].constant]
        # With few rows any variable is a combination of the others.
        if len(names) > 1 and sample.n > (1 if group is s.xnormal else 3) * (len(names) + 1):
            own = [variables[name] for name in names]
            columns = [Regressor(((v.name, None),), v.centre, v.scale) for v in own]
            kept = independent_columns(Design([Regressor(), *columns], variables), sample)
            yield from (name for name, keep in zip(names, kept[1:], strict=True) if not keep)
    yield from _redundant_categories(s, variables, profiles, sample)


def _redundant_categories(
    specification: Specification,
    variables: Mapping[str, Variable],
    profiles: Mapping[str, Profile],
    sample: Sample,
) -> Iterator[str]:
    """Multinomial covariates that earlier categorical ones determine."""
    s = specification
    names = [
        name
        for name in (*s.xbinomial, *s.xmultinomial)
        if len(variables[name].levels) > 1 and profiles[name].observed == sample.size
    ]
    columns = [Regressor(((n, i),)) for n in names for i in range(1, len(variables[n].levels))]
    if s.xmultinomial and len(names) > 1 and len(columns) < min(sample.n / 3, MAX_COEFFICIENTS):
        kept = independent_columns(Design([Regressor(), *columns], variables), sample)[1:]
        informative = {
            column.atoms[0][0] for column, keep in zip(columns, kept, strict=True) if keep
        }
        yield from (name for name in names if name in s.xmultinomial and name not in informative)

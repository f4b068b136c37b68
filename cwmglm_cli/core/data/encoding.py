"""Decide which rows and columns a model uses, and encode them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Codebook, Variable
from cwmglm_cli.core.data.build_codebook import build_codebook
from cwmglm_cli.core.data.factors import with_typed_terms
from cwmglm_cli.core.data.profile import Profile, merge_profiles, profile_table
from cwmglm_cli.core.data.recoding import matched, roles_to_match
from cwmglm_cli.core.data.response_data import check_response
from cwmglm_cli.core.data.roles import Role, variable_roles
from cwmglm_cli.core.data.sample import Sample, Shards
from cwmglm_cli.core.data.subjects import sample_of_subjects
from cwmglm_cli.core.data.table import Source, Table, read_table, recode
from cwmglm_cli.core.data.variables import describe, suspect_codes
from cwmglm_cli.core.data.wide import lengthened
from cwmglm_cli.core.errors import CwmglmError, InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import RowCounts
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification


@dataclass(frozen=True)
class Encoded:
    """A model, the sample that it reads, and an account of what was left out."""

    model: Model
    sample: Sample
    counts: RowCounts
    notes: tuple[str, ...]


class _Screened(NamedTuple):
    table: Table
    total: int
    selected: int
    blanks: Counter[str]
    attrs: Mapping[Any, Any]


def encode(sources: Shards[Source], specification: Specification) -> Encoded:
    """Everything that estimation needs from the data."""
    sources = _lengthened(sources, specification)
    specification = with_typed_terms(specification, sources)
    sample, variables, profiles, counts = encode_sample(sources, specification)
    notes = list(suspect_codes(variables, profiles))
    with mentioning_lost_rows(counts):
        specification = replace(specification, k=_class_count(specification, variables))
        codebook = build_codebook(specification, variables, profiles, sample, notes)
        stated = sources.collect(lambda one: one.frame.attrs.get("na_values"))[0]
        subjects, by_row = sample_of_subjects(sample, specification)
        visits = sample.size / subjects.size
        codebook = replace(codebook, na_values=stated, by_row=by_row, visits=visits)
        if specification.random and visits == 1:
            raise InputError("--random needs subjects with several rows, and each has just one.")
        model = Model(specification, codebook, bool(counts.modelled_blanks))
        if glm := model.regression:
            check_response(specification, glm.response, profiles[glm.modelled[0]], sample)
        if len(model.parts) == 1:
            raise InputError(f"Nothing to model: {', '.join(codebook.omitted)} never varies.")
    return Encoded(model, subjects, counts, tuple(notes))


def sample_under(
    codebook: Codebook, sources: Shards[Source], s: Specification
) -> tuple[Sample, RowCounts]:
    """Rows as a model that exists already reads them."""
    known = {n: codebook.variables[n] for n in s.likelihood_variables if n not in s.initial}
    sample, _, _, counts = encode_sample(sources, s, known)
    return sample_of_subjects(sample, s, codebook.by_row)[0], counts


def encode_alike(sources: Shards[Source], other: Encoded) -> Encoded:
    """Other rows for the same model."""
    s, codebook = other.model.specification, other.model.codebook
    sample, counts = sample_under(codebook, sources, s)
    return Encoded(Model(s, codebook, bool(counts.modelled_blanks)), sample, counts, other.notes)


def _lengthened(sources: Shards[Source], specification: Specification) -> Shards[Source]:
    return sources.map(partial(lengthened, s=specification)) if specification.wide else sources


@contextmanager
def mentioning_lost_rows(counts: RowCounts) -> Iterator[None]:
    """If most rows were dropped, that is the likely cause of a failure, so its message says so."""
    try:
        yield
    except CwmglmError as error:
        if counts.dropped <= counts.used:
            raise
        cause = _missing_values(counts.dropped_blanks)
        lost = f"{counts.dropped:,} of the {counts.dropped + counts.used:,} rows were dropped"
        raise type(error)(f"{error} {lost}: {cause}") from error


def encode_sample(
    sources: Shards[Source], specification: Specification, known: Mapping[str, Variable] = {}
) -> tuple[Sample, dict[str, Variable], dict[str, Profile], RowCounts]:
    """The rows that a specification uses, not yet grouped into subjects, and what they hold.

    The `known` variables are coded as a fitted model has them.
    """
    roles, sources = variable_roles(specification), _lengthened(sources, specification)
    screened = sources.map(partial(_screen, specification, roles, known))
    counts, attrs = _count_rows(screened)
    labels, weight = attrs.get("value_labels", {}), specification.weight
    pieces = screened.collect(lambda one: profile_table(one.table, roles, weight, labels))
    profiles = {name: merge_profiles(name, [piece[name] for piece in pieces]) for name in roles}
    with mentioning_lost_rows(counts):
        variables = {
            name: known.get(name) or describe(name, profiles[name], role, attrs)
            for name, role in roles.items()
        }
    # Sampling weights have no scale of their own, so they are made to average 1.
    unit = variables[specification.pweight].mean if specification.pweight else 1.0
    sample = Sample.across(
        screened.map(lambda one: _rows(one.table, specification, variables, unit))
    )
    # Identifiers are needed to fit, but have no place in a saved model.
    for name in filter(None, (specification.cluster, specification.id)):
        if roles[name].most_levels in (0, np.inf):
            variables[name] = replace(variables[name], levels=(), labelled=())
    gaps = {n: counts.used - profiles[n].observed for n in specification.modelled}
    counts = replace(counts, modelled_blanks={name: gap for name, gap in gaps.items() if gap})
    return sample, variables, profiles, counts


def _screen(
    specification: Specification,
    roles: Mapping[str, Role],
    known: Mapping[str, Variable],
    source: Source,
) -> _Screened:
    s, attrs = specification, source.frame.attrs
    table = read_table(source, roles_to_match(roles, known))
    kept = np.ones(len(table.positions), bool)
    if weight := s.weight:
        kept &= table.columns[weight] != 0
    blanks: Counter[str] = Counter()
    for name in (name for name, role in roles.items() if role.required):
        if (blank := table.blanks(name)).any():
            blanks[name] = int(blank.sum())
            if s.missing == "em":
                _refuse_blank_regressor(s, name, table.positions[blank & kept])
            kept &= ~blank
    if s.missing == "em":
        kept &= ~np.all([table.blanks(name) for name in s.modelled], axis=0)
    table = matched(table.where(kept), roles, known, attrs)
    return _Screened(table, len(source.frame), len(kept), blanks, attrs)


def _refuse_blank_regressor(specification: Specification, name: str, positions: Array) -> None:
    terms = specification.x + specification.inflate + specification.dispersion
    terms += specification.random
    if len(positions) and any(atom.variable == name for term in terms for atom in term):
        raise InputError(
            f"{name} is a regressor and is missing in {len(positions):,} rows, the first being row "
            f"{positions[0] + 1}. --missing em cannot integrate over a regressor: fill it by "
            "multiple imputation with `impute --m`, or leave it out of --x."
        )


def _count_rows(screened: Shards[_Screened]) -> tuple[RowCounts, Mapping[Any, Any]]:
    facts: list[Any] = screened.collect(lambda one: (len(one.table.positions), *one[1:]))
    used, total, selected = (sum(fact[index] for fact in facts) for index in range(3))
    blanks: Counter[str] = sum((fact[3] for fact in facts), Counter())
    if not selected:
        raise InputError("No rows satisfy --if and --in." if total else "The data have no rows.")
    if not used:
        raise InputError(f"None of the {selected:,} rows can be used: {_missing_values(blanks)}")
    return RowCounts(total, used, total - selected, selected - used, dict(blanks)), facts[0][4]


def _missing_values(blanks: Mapping[str, int]) -> str:
    listed = ", ".join(f"{name} in {count:,}" for name, count in Counter(blanks).most_common(5))
    return f"values are missing for {listed}." if blanks else "they are empty or weigh 0."


def _class_count(specification: Specification, variables: Mapping[str, Variable]) -> int:
    k, initial, labels = specification.k, specification.initial, specification.labels
    if initial:
        given = len(initial) if len(initial) > 1 else len(variables[initial[0]].levels)
        if k not in (None, given):
            raise InputError(
                f"--initial {' '.join(initial)} gives {given} classes, but --k is {k}."
            )
        k = given
    known = len(variables[labels].levels) if labels else 0
    if k is not None and k < known:
        raise InputError(f"--labels {labels} holds {known} classes, but --k is {k}.")
    if k is not None and k < (fewest := specification.fewest_classes):
        cause = (
            "--omit names class" if specification.omit else "--pointmass needs a --k of at least"
        )
        raise InputError(f"{cause} {fewest}, but --k is {k}.")
    return k or max(2, known, specification.fewest_classes)


def _rows(
    table: Table, specification: Specification, variables: Mapping[str, Variable], unit: float
) -> Rows:
    columns = dict(table.columns)
    for name, words in table.words.items():
        codes = {level.name: level.value for level in variables[name].levels}
        columns[name] = recode(columns[name], words, codes)
    rows = Rows(columns, table.positions)
    if weight := specification.weight:
        rows = replace(rows, weights=rows[weight] / unit)
    if labels := specification.labels:
        rows = replace(rows, known=variables[labels].level_numbers(rows[labels]))
    return rows

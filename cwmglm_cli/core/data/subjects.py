"""From rows in any order, on any shards, to subjects with their visits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.sample import Sample, Shards
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_MOVED_ROWS, MAX_VISITS
from cwmglm_cli.core.rows import Rows, Visits, join_rows
from cwmglm_cli.core.specification import Specification


def subject_keys(rows: Rows, s: Specification) -> Array:
    """What a subject's rows share. In wide data without `--id`, it is their place in the file."""
    return rows.columns[s.id] if s.id else rows.positions


def as_subjects(rows: Rows, s: Specification, by_row: Sequence[str]) -> Rows:
    """In the order of their first rows. Covariates other than those `by_row` must not vary."""
    if not s.repeated:
        return rows
    return _with_own_values(s, by_row, _grouped(s, rows))


def sample_of_subjects(
    sample: Sample, s: Specification, by_row: Sequence[str] | None = None
) -> tuple[Sample, tuple[str, ...]]:
    """With the covariates that count in each row: those `by_row`, or else those that vary."""
    if not s.repeated:
        return sample, ()
    shards = _whole_subjects(sample, s).map(partial(_grouped, s))
    if by_row is None:
        varying = {name for own in shards.collect(partial(_varying_covariates, s)) for name in own}
        by_row = [name for name in s.covariates if name in varying]
    subjects = Sample.across(shards.map(partial(_with_own_values, s, by_row)))
    if s.pweight:  # They have no scale of their own, so they are made to average 1.
        unit = subjects.n / subjects.size
        scaled = subjects.shards.map(lambda rows: replace(rows, weights=rows.row_weights / unit))
        subjects = Sample.across(scaled)
    return subjects, tuple(by_row)


def _grouped(s: Specification, rows: Rows) -> Rows:
    numbers = pd.factorize(subject_keys(rows, s))[0]
    if (numbers[1:] < numbers[:-1]).any():
        rows = rows.take(np.argsort(numbers, kind="stable"))
    visits = Visits(replace(rows, weights=None, known=None), np.bincount(numbers))
    firsts = visits.bounds[:-1]
    if visits.counts.max(initial=0) > MAX_VISITS:
        raise InputError(
            f"The subject of row {rows.positions[firsts[visits.counts.argmax()]] + 1} has "
            f"{visits.counts.max():,} rows; the limit is {MAX_VISITS:,}. Is {s.id} its identifier?"
        )
    weights = None if rows.weights is None else rows.weights[firsts]
    known = None if rows.known is None else np.maximum.reduceat(rows.known, firsts)
    return Rows({}, rows.positions[firsts], weights, known, visits=visits)


def _range(subjects: Rows, name: str) -> tuple[Array, Array]:
    """Each subject's least and greatest value, of those that are not blank."""
    assert subjects.visits is not None
    values, firsts = subjects.visits.rows.columns[name], subjects.visits.bounds[:-1]
    return np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)


def _varying_covariates(s: Specification, subjects: Rows) -> list[str]:
    def varies(name: int | str) -> bool:
        return isinstance(name, str) and bool(np.less(*_range(subjects, name)).any())

    trials = s.trials_of
    return [name for name in s.covariates if varies(name) or varies(trials.get(name, 1))]


def _counted_once(s: Specification, by_row: Sequence[str]) -> Iterator[tuple[object, str]]:
    """The variables of which a subject has a single value, each with the reason."""
    for atom in (atom for term in s.concomitant for atom in term):
        yield atom.variable, "--concomitant predicts a subject's one class. Use its baseline value"
    for option in ("fweight", "pweight", "labels", "truth", "cluster"):
        yield getattr(s, option), f"--{option} takes one value for each subject"
    yield from ((name, "--initial takes one value for each subject") for name in s.initial)
    trials = s.trials_of
    for name in (name for name in s.covariates if name not in by_row):
        for own in (name, trials.get(name)):
            yield own, "the model was fitted to subjects who each have one value of it"


def _with_own_values(s: Specification, by_row: Sequence[str], subjects: Rows) -> Rows:
    columns, each = {}, subjects.each
    for name, reason in _counted_once(s, by_row):
        if not isinstance(name, str) or name not in each.columns:
            continue
        low, columns[name] = _range(subjects, name)
        for subject in np.flatnonzero(low < columns[name])[:1]:
            own = subjects.take(np.array([subject])).each
            rows = np.sort(own.positions[[np.nanargmin(own[name]), np.nanargmax(own[name])]]) + 1
            where = f"rows {rows[0]} and {rows[1]}" if rows[0] < rows[1] else f"row {rows[0]}"
            raise InputError(f"{name} varies within a subject, as in {where}, but {reason}.")
    return replace(subjects, columns=columns)


def _whole_subjects(sample: Sample, s: Specification) -> Shards[Rows]:
    """The rows of a subject that spans shards move to the first of those."""
    if not s.id or len(sample.extents) == 1:
        return sample.shards
    name = s.id
    held = sample.shards.collect(lambda rows: pd.unique(rows.columns[name]))
    keys, places, shards = np.unique(np.concatenate(held), return_index=True, return_counts=True)
    if not len(spanning := keys[shards > 1]):
        return sample.shards
    # A shard is known by its first position.
    homes = np.repeat([first for first, _ in sample.extents], [*map(len, held)])[places[shards > 1]]

    def home_of(rows: Rows) -> Array:
        found = spanning.searchsorted(rows.columns[name]).clip(max=len(spanning) - 1)
        return np.where(spanning[found] == rows.columns[name], homes[found], -1)

    def leaving(rows: Rows) -> Array:
        return np.asarray(~np.isin(home_of(rows), [-1, *rows.positions[:1]]))

    if (count := sum(sample.shards.collect(lambda rows: leaving(rows).sum()))) > MAX_MOVED_ROWS:
        raise InputError(
            f"{count:,} rows lie on other workers than their subjects' first rows, and at most "
            f"{MAX_MOVED_ROWS:,} can be moved. Sort the data by {name}."
        )
    moved = join_rows(sample.shards.collect(lambda rows: rows.take(leaving(rows))))

    def rearranged(rows: Rows) -> Rows:
        arriving = np.isin(home_of(moved), rows.positions[:1])
        return join_rows([rows.take(~leaving(rows)), moved.take(arriving)])

    return sample.shards.map(rearranged)

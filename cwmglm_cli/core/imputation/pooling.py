"""Fit each imputation, and find the same classes in them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cwmglm_cli.core.analysis.fitting import assemble, solve
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.relabel import MATCHING_ROWS, class_distances, relabelled
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.data.encoding import Encoded, encode, encode_alike
from cwmglm_cli.core.data.sample import Shards
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.estimation import Solution
from cwmglm_cli.core.em.loop import run_em
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.imputation.rubin import pooled
from cwmglm_cli.core.limits import check_memory
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.runtime import map_tasks
from cwmglm_cli.core.specification import Specification

_CANDIDATES = 20


def fit_and_pool(imputations: Sequence[Shards[Source]], specification: Specification) -> Fit:
    """Search each imputation, give their classes one order, and pool by Rubin's rules.

    An imputation that finds other classes than the most typical one starts again from those.
    """
    encoded = list(_under_one_model(imputations, specification))
    first = encoded[0]
    if specification.vce != "none":
        size = first.model.k * first.model.width
        task = f"Pooling {len(encoded):,} covariance matrices of {size:,} parameters"
        check_memory(8 * len(encoded) * size**2, task, "Use fewer imputations or variables.")
    solutions = map_tasks(solve, encoded, "Fitting the imputations")
    model, m = first.model, len(encoded)
    rows = first.sample.subsample(MATCHING_ROWS, specification.seed)
    thetas = model.arrange(np.array([solution.theta for solution in solutions]))
    reference = _most_typical(model, thetas, rows)
    reference = _by_size(encoded, relabelled(model, reference, thetas, rows), reference)
    thetas = relabelled(model, reference, thetas, rows)
    unmatched = ~_classes_match(model, reference, thetas, rows)
    thetas[unmatched] = reference

    def converge(number: int) -> Runs:
        e_step = EStep(encoded[number].model, encoded[number].sample)
        return run_em(e_step, Runs.at(thetas[[number]]), specification.convcrit)

    runs = map_tasks(converge, range(m))
    ends = np.concatenate([run.theta for run in runs])
    drifted = (
        any(run.failed[0] for run in runs) or not _classes_match(model, reference, ends, rows).all()
    )
    if drifted or 2 * unmatched.sum() > m:
        raise FitError(
            f"The classes cannot be matched: {max(1, unmatched.sum())} of the {m} imputations give "
            "other classes than the most typical one, so their estimates cannot be pooled. Try a "
            "smaller --k."
        )

    def report(number: int) -> Fit:
        solution = Solution(
            runs[number], solutions[number].report, solutions[number].spurious & {0}
        )
        return assemble(encoded[number], solution, keep_order=True)

    result = pooled(map_tasks(report, range(m), "Standard errors"))
    warning = (
        f"In {unmatched.sum()} of the {m} imputations the best maximum has other classes, so the "
        "one that matches was pooled. The standard errors leave out that doubt about the classes."
    )
    return replace(result, warnings=(*result.warnings, *[warning] * bool(unmatched.any())))


def _under_one_model(imputations: Sequence[Shards[Source]], s: Specification) -> Iterator[Encoded]:
    """Each imputation under the first's codebook. By itself it must give the same terms."""

    def terms(one: Encoded) -> set[tuple[str, str]]:
        return {(p.block, p.term) for part in one.model.parts for p in part.parameters()}

    first = encode(imputations[0], s)
    yield first
    for number, sources in enumerate(imputations[1:], 2):
        try:
            unshared = sorted(term for _, term in terms(first) ^ terms(encode(sources, s)))
            if unshared:
                raise InputError(
                    f"The model differs from the first one's in {', '.join(unshared[:4])}, as when "
                    "a level is too rare to be in every sample. Merge it or leave it out."
                )
            yield encode_alike(sources, first)
        except InputError as error:
            raise InputError(f"In imputation {number}: {error}") from error


def _classes_match(model: Model, reference: Array, thetas: Array, rows: Rows) -> Array:
    """Whether each class is nearer to the reference's of its number than to any other.

    That fails where a fit splits one class and merges two others. Its posteriors must also predict
    the reference's better than the class's share does, which fails for an unrelated division.
    """
    if model.k == 1:
        return np.ones(len(thetas), bool)
    distances, weights = class_distances(model, reference, thetas, rows), rows.row_weights
    shares = model.posteriors(reference, rows)[0]
    spread = (shares - (shares @ weights / weights.sum())[:, None]) ** 2 @ weights
    nearest = np.minimum(np.minimum(distances.min(axis=1), distances.min(axis=2)), spread)
    return np.asarray((distances.diagonal(axis1=1, axis2=2) <= nearest).all(axis=1))


def _most_typical(model: Model, thetas: Array, rows: Rows) -> Array:
    """The medoid of the fits, where each class is as far as the other fit's nearest class."""

    def spread(theta: Array) -> float:
        distances = class_distances(model, theta, thetas, rows)
        return float(np.sqrt(distances.min(axis=1).clip(0) + distances.min(axis=2).clip(0)).sum())

    return np.asarray(min(thetas[:_CANDIDATES], key=spread))


def _by_size(encoded: Sequence[Encoded], thetas: Array, reference: Array) -> Array:
    """The reference, with its classes in the order of their shares over all the imputations."""
    model, order = encoded[0].model, np.arange(len(reference))
    shares = np.sum(
        [
            ModelOnSample(one.model, theta, one.sample).total(lambda _, z: z.sum(axis=1))
            for one, theta in zip(encoded, thetas, strict=True)
        ],
        axis=0,
    )
    for own in model.exchangeable if not model.specification.initial else ():
        order[own] = own[np.argsort(-shares[own], kind="stable")]
    return model.arrange(reference[order])

"""Checks of the response against replicates drawn from the fitted model.

Each observation gets a class and any random effects from their posterior, and then replicates.
If the model is right, its rank among them is uniform, in every family.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cwmglm_cli.core.arrays import Array, choose_rows
from cwmglm_cli.core.data.distinct import distinct_rows
from cwmglm_cli.core.intervals import chi2_tail
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.rows import Rows

MISFIT = "Poor fit: "
"""What a failed check begins with, among a fit's warnings."""
MOST_CHECKED = 5000
# Of 200 ranks, the lowest and the highest are 1%.
_REPLICATES = 199
_TAIL_SHARE = 2 / (_REPLICATES + 1)
_TREND_SHARE, _TREND_SIGNIFICANCE, _MOST_TRENDS = 0.01, 0.001, 30
_WIDER = {"gaussian": "t", "poisson": "nbinomial", "zip": "zinb"}
_INFLATED = {"poisson": "zip", "nbinomial": "zinb"}


class Check(NamedTuple):
    """One check's outcome, in words."""

    topic: str
    text: str
    failed: bool = False


def response_checks(model: Model, theta: Array, rows: Rows) -> Iterator[Check]:
    """Of the tails, the form and the zeros, as far as they apply to the response."""
    glm, s, rng = model.regression, model.specification, np.random.default_rng(0)
    if glm is None or glm.response.categorical or s.y is None:
        return
    answered = rows.summed(1 - np.isnan(rows.each[s.y])) > 0
    if not len(rows := rows.take(answered)):
        return
    subjects, coefficients = _observations(model, rows), theta[:, model.span(glm)]
    classes = choose_rows(model.posteriors(theta, subjects)[0], rng)
    seen = np.flatnonzero(~np.isnan(subjects.each[s.y]))
    seen = seen[:: -(-len(seen) // (2 * MOST_CHECKED))]
    distribution = glm.given_draws(coefficients, classes, subjects, rng).take(seen)
    rows, classes = subjects.each.take(seen), subjects.spread(classes)[seen]
    y = glm.response.seen(rows)
    replicates = distribution.draw(classes, rng, _REPLICATES)
    # A censored time may rank anywhere above the end of its follow-up.
    latest = np.where(rows[s.event] == 0, np.inf, y) if s.event else y
    ranks = rng.integers((replicates < y).sum(axis=0), 1 + (replicates <= latest).sum(axis=0))
    if glm.response.cell_count > 2:
        yield _tails(s.y, "" if s.random else s.family, ranks)
    if glm.variables:
        names = [
            name
            for name in s.likelihood_variables
            if name not in (*glm.drawn, s.labels, *s.initial)
        ]
        columns = {n: rows[n] for n in names[:_MOST_TRENDS] if not np.isnan(rows[n]).any()}
        columns["the fitted mean"] = np.nan_to_num(distribution.means()[classes, np.arange(len(y))])
        yield _form(ranks, classes, columns)
    if glm.family.support == "count":
        yield from _zeros(s.y, s.family, y, replicates)


def _observations(model: Model, rows: Rows) -> Rows:
    """Unweighted rows, evenly spaced along the weights: whole weights become repeated rows."""
    weights = rows.row_weights
    # Sampling weights make the rows worth fewer: Kish's effective size.
    n = weights.sum() ** 2 / (weights**2).sum() if model.specification.pweight else weights.sum()
    most = math.ceil(MOST_CHECKED / model.codebook.visits)
    count, rows = min(most, round(n)), distinct_rows(rows, model.specification)
    ends = rows.row_weights.cumsum()
    chosen = ends.searchsorted((np.arange(count) + 0.5) * ends[-1] / count)
    return replace(rows.take(chosen), weights=None)


def _is_surprising(observed: float, expected: float, n: int) -> bool:
    """Of two shares: apart by three standard errors, and by enough to matter in large data."""
    noise = 3 * np.sqrt(expected * (1 - expected) / n) + 1 / n
    return bool(abs(observed - expected) > max(noise, 0.005, 0.1 * expected))


def _tails(name: str, family: str, ranks: Array) -> Check:
    share = float(np.mean((ranks == 0) | (ranks == _REPLICATES)))
    text = (
        f"{share:.1%} of the values of {name} lie outside the range that should hold "
        f"{1 - _TAIL_SHARE:.0%} of them."
    )
    if not _is_surprising(share, _TAIL_SHARE, len(ranks)):
        return Check("Tails", f"{text} That is in line with the model.")
    if share < _TAIL_SHARE:
        return Check("Tails", f"{text} The data have lighter tails than the model.", True)
    wider = f"--family {_WIDER[family]} or " if family in _WIDER else ""
    text += " The data are more spread out than the model allows."
    return Check("Tails", f"{text} Look for outliers, or try {wider}more classes.", True)


def _zeros(name: str, family: str, y: Array, replicates: Array) -> Iterator[Check]:
    observed, expected = float(np.mean(y == 0)), float(np.mean(replicates == 0))
    text = f"{name} is 0 in {observed:.1%} of the observations; the model expects {expected:.1%}."
    surprising = _is_surprising(observed, expected, len(y))
    if surprising and observed > expected and family in _INFLATED:
        text += f" Try --family {_INFLATED[family]}."
    if surprising or observed:
        yield Check("Zeros", text, surprising)


def _form(ranks: Array, classes: Array, columns: dict[str, Array]) -> Check:
    levels = (np.arange(_REPLICATES + 1) + 0.5) / (_REPLICATES + 1)
    residuals = np.array([NormalDist().inv_cdf(level) for level in levels])[ranks]
    trends = {name: _trend(residuals, classes, x) for name, x in columns.items()}
    clear = {
        name: share
        for name, (share, p) in trends.items()
        if share > _TREND_SHARE and p * len(trends) < _TREND_SIGNIFICANCE
    }
    if not clear:
        return Check("Form", "Within the classes, no clear trend was found in the residuals.")
    worst = max(clear, key=clear.__getitem__)
    text = (
        f"Within the classes the residuals still follow {worst}, which accounts for "
        f"{clear[worst]:.0%} of their variance. Try another term in --x, such as a square; "
        "more classes; or, if the classes differ in it, --concomitant."
    )
    return Check("Form", text, True)


def _trend(residuals: Array, classes: Array, along: Array) -> tuple[float, float]:
    """The share of the residuals' variance that slices of each class along a variable explain.

    With it comes the p-value: n times that share is chi-square on the number of slices.
    """
    count = int(np.clip(len(along) // (50 * (classes.max() + 1)), 3, 8))
    cells = classes * count
    for j in np.unique(classes):
        own = classes == j
        cells[own] += np.quantile(along[own], np.arange(1, count) / count).searchsorted(along[own])
    cells = np.unique(cells, return_inverse=True)[1]
    sums = np.bincount(cells, residuals)
    share = float((sums**2 / np.bincount(cells)).sum() / (residuals**2).sum())
    return share, chi2_tail(len(along) * share, len(sums))

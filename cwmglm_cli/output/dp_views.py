"""Views of a Dirichlet-process mixture."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

lazy import pandas as pd

from cwmglm_cli.core.dp.diagnostics import LEAST_ESS, MOST_RHAT
from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.output.estimate_cells import with_headings
from cwmglm_cli.output.fit_header import row_facts
from cwmglm_cli.output.tables import Row, Table, count, counted, fixed, significant
from cwmglm_cli.output.view import View
from cwmglm_cli.output.wording import Worded, Wording
from cwmglm_cli.stata.terms import term_text

_FAMILIES = {
    "gaussian": "gaussian, identity link",
    "binomial": "binomial, logit link",
    "poisson": "poisson, log link",
    "zigaussian": "a logit for 0, and otherwise gaussian",
}
_QUANTITIES = {
    "loglik": "Log-likelihood",
    "k": "Occupied clusters",
    "alpha": "Concentration (alpha)",
    "yhat": "Predicted means (worst row)",
}
_COVARIATE_TERMS = {
    "mean": "Mean of {}",
    "cov": "Cov({})",
    "poisson": "Mean of {}",
    "binomial": "P({})",
    "multinomial": "P({})",
}
_REGRESSION_TERMS = {"glm": "{}", "dispersion": "Residual {}", "zero": "Logit of 0: {}"}
_RARE = 0.005
_UNCERTAIN = 0.7

_EstimateRows = Sequence[Mapping[str, Any]]


def tables(fit: DPFit, view: View) -> list[Table]:
    """Every table that the view asks for and the model has."""
    estimates = fit.estimate_rows(view.level, view.eform)
    found = [_header(fit), _diagnostics(fit), _cluster_counts(fit)]
    if not view.noclustertable:
        found.append(_partition(fit))
    if not view.nomarginal:
        found.append(_parameters(fit, "Covariates by cluster", estimates, _COVARIATE_TERMS, view))
    if not view.noregtable:
        found.append(_regressions(fit, estimates, view))
    return [table for table in found if table.rows]


def record(fit: DPFit, view: View) -> dict[str, Any]:
    """The whole result, whichever tables are switched off."""
    return fit.to_dict(view.level, view.eform) | {"eform": view.eform}


def frame(fit: DPFit, view: View) -> pd.DataFrame:
    """The long table of estimates."""
    return fit.table(view.level, view.eform)


def separation(fit: DPFit) -> tuple[str, bool]:
    """What the rows' probabilities say of the point partition, and whether to doubt it."""
    certainty = sum(size * p for size, p in zip(fit.sizes, fit.certainty, strict=True)) / fit.n
    text = f"On average a row is in its cluster with probability {certainty:.2f}."
    if doubtful := certainty < _UNCERTAIN:
        text += " Rely on the predictions, which average over partitions, not on the clusters."
    return text, doubtful


def _header(fit: DPFit) -> Table:
    run = fit.sampling
    sweeps = f"{counted(run.chains, 'chain')} of {run.iterate:,} sweeps, {run.burnin:,} for burn-in"
    facts = [
        *((name, text) for name, text in _model(fit) if text),
        *row_facts(fit.rows, fit.n, fit.specification),
        ("Sampling", f"{sweeps}; {len(fit.draws.counts):,} draws kept"),
        ("Convergence", "the chains have mixed" if fit.converged else "NOT MIXED"),
    ]
    return Table("Dirichlet-process mixture of regressions", (), facts)


def _model(fit: DPFit) -> Iterator[tuple[str, str]]:
    s = fit.specification
    yield "Formula", f"{s.y} ~ {' + '.join(map(term_text, s.x)) or '1'}"
    yield "Family", _FAMILIES[fit.family]
    for name in ("trials", "offset", "exposure"):
        yield name.title(), str(getattr(s, name) or "")
    yield f"Normal ({s.vcov})", ", ".join(s.xnormal)
    for name in ("poisson", "binomial", "multinomial"):
        yield name.title(), ", ".join(getattr(s, f"x{name}"))


def _diagnostics(fit: DPFit) -> Table:
    rows = [
        (_QUANTITIES[d.name], fixed(d.rhat), fixed(d.ess, 0), fixed(d.mean, 2) if d.mean else "")
        for d in fit.diagnostics
    ]
    note = f"Mixed means R-hat at most {MOST_RHAT} and ESS at least {LEAST_ESS}."
    return Table("Diagnostics", ("Quantity", "Split R-hat", "ESS", "Mean"), rows, [note])


def _cluster_counts(fit: DPFit) -> Table:
    likely = {k: share for k, share in fit.k_posterior if share >= _RARE}
    rows = [(str(k), fixed(share)) for k, share in likely.items()]
    if len(likely) < len(fit.k_posterior):
        rows.append(("Other", fixed(1 - sum(likely.values()))))
    note = "This counts clusters of a row or two, so it overstates the number of real groups."
    return Table("Number of occupied clusters", ("k", "Probability"), rows, [note])


def _partition(fit: DPFit) -> Table:
    clusters = zip(fit.sizes, fit.certainty, fit.components, strict=True)
    rows = [
        (str(number), count(size), fixed(size / fit.n), fixed(certainty), fixed(components, 1))
        for number, (size, certainty, components) in enumerate(clusters, 1)
    ]
    notes = [
        "It minimises the expected variation of information over the draws.",
        "Components: how many a typical draw divides the cluster into; 0 if another absorbs it.",
    ]
    text, doubtful = separation(fit)
    notes += [text] * doubtful
    header = ("Cluster", "Size", "Share", "Mean probability", "Components")
    return Table(f"Point partition with {counted(fit.k, 'cluster')}", header, rows, notes)


def _regressions(fit: DPFit, estimates: _EstimateRows, view: View) -> Table:
    ratios = {"binomial": "odds ratios", "poisson": "rate ratios", "zigaussian": "odds ratios of 0"}
    title = f"Regression of {fit.specification.y} by cluster"
    title += f", with {ratios[fit.family]}" if view.eform and fit.family in ratios else ""
    return _parameters(fit, title, estimates, _REGRESSION_TERMS, view)


def _parameters(
    fit: DPFit, title: str, estimates: _EstimateRows, terms: Mapping[str, str], view: View
) -> Table:
    rows: list[Row] = []
    wording = Wording(fit.codebook, None)
    shown = (row for row in estimates if row["block"] in terms)
    for cluster, members in groupby(shown, lambda row: row["class"]):
        rows.append(f"Cluster {cluster}")
        rows += with_headings(
            (_worded(wording, row, terms[row["block"]]), [_cells(row)]) for row in members
        )
    level = f"{view.level:g}%"
    return Table(title, ("Term", "Median", "Post. SD", f"{level} low", f"{level} high"), rows)


def _worded(wording: Wording, row: Mapping[str, Any], pattern: str) -> Worded:
    worded = wording("glm" if row["block"] == "zero" else row["block"], row["term"])
    if worded.group:
        return worded._replace(group=pattern.format(worded.group))
    return Worded(pattern.format(row["term"]))


def _cells(row: Mapping[str, Any]) -> tuple[str, ...]:
    median, low, high = (
        significant(row[key], row["se"]) for key in ("estimate", "ci_low", "ci_high")
    )
    return median, significant(row["se"]), low, high

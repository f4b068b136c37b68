"""Views of a fitted model. The model, the classes and the coefficients come first."""

from collections.abc import Iterator
from typing import Any

lazy import pandas as pd

from cwmglm_cli.core.results import CrossTable, Deviance, Fit
from cwmglm_cli.output.fit_header import CRITERION_NAMES, estimation, header, variable_labels
from cwmglm_cli.output.parameter_tables import ParameterTables, class_names
from cwmglm_cli.output.tables import Table, count, fixed, p_value, significant, statistic
from cwmglm_cli.output.view import View

_PAIRS_SHOWN = 6


def tables(fit: Fit, view: View) -> list[Table]:
    """Every table that the view asks for and the model has."""
    return [table for table in _tables(fit, view) if table.rows]


def record(fit: Fit, view: View) -> dict[str, Any]:
    """The whole result, whichever tables are switched off."""
    return fit.to_dict(view.level, view.eform) | {"eform": view.eform}


def frame(fit: Fit, view: View) -> pd.DataFrame:
    """The long table of estimates."""
    return fit.table(view.level, view.eform)


def _tables(fit: Fit, view: View) -> Iterator[Table]:
    parameters = ParameterTables(fit, view)
    yield header(fit)
    if fit.k > 1:
        yield parameters.priors()
    if not view.noregtable:
        yield parameters.class_means()
        yield parameters.coefficients()
        yield parameters.random_effects()
        yield from parameters.other_equations()
        yield parameters.concomitants()
        yield parameters.equality_tests()
    if not view.nomarginal:
        yield parameters.marginals()
    yield from _latent_class_fit(fit)
    if fit.k > 1 and not view.noclustertable:
        yield from [_adequacy(fit)] * fit.specification.repeated
        yield _mean_posteriors(fit)
    if fit.truth:
        yield _truth(fit, fit.truth)
    if fit.deviance and not view.nodeviance:
        yield _local_deviance(fit, fit.deviance)
        yield _global_deviance(fit.deviance)
    yield _criteria(fit)
    yield from [estimation(fit)] * (not fit.imputations)
    yield variable_labels(fit)


def _latent_class_fit(fit: Fit) -> Iterator[Table]:
    if found := fit.goodness_of_fit:
        df = f"{found.df:,.0f}" if found.df < 1e12 else f"{found.df:.3g}"
        cells = {"G²": fixed(found.g2), "X²": statistic(found.x2), "df": df, "p": p_value(found.p)}
        if found.p_bootstrap is not None:
            cells["Bootstrap p"] = p_value(found.p_bootstrap)
        notes = [f"Of the {found.n:,} complete rows."] * (found.n != fit.n_units)
        if found.p is None and found.df > 0:
            cause = "The table is sparse" if found.sparse else "Some rows have missing values"
            advice = " `bootstrap --parametric` gives one." * (found.p_bootstrap is None)
            notes.append(f"{cause}, so the chi-square gives no p-value.{advice}")
        yield Table("Goodness of fit", list(cells), [[*cells.values()]], notes, stubs=0)
    pairs = fit.bivariate_residuals
    rows = [(one.first, one.second, statistic(one.residual)) for one in pairs[:_PAIRS_SHOWN]]
    title = "Bivariate residuals" + f": the largest of {len(pairs)}" * (len(pairs) > len(rows))
    note = "Values well above 4 mark items that are related within the classes."
    yield Table(title, ("Item", "Item", "X² / df"), rows, [note], stubs=2)


def _adequacy(fit: Fit) -> Table:
    rows = [
        (name, fixed(prior), fixed(size / sum(fit.sizes)), fixed(appa), statistic(occ))
        for name, prior, size, appa, occ in zip(
            class_names(fit), fit.prior, fit.sizes, fit.appa, fit.occ, strict=True
        )
    ]
    note = (
        "APPA: the average posterior probability of the assigned subjects. OCC: the odds of "
        "correct classification. Nagin asks for at least 0.7 and 5."
    )
    columns = ("Class", "Estimated share", "Assigned share", "APPA", "OCC")
    return Table("Classification of the subjects", columns, rows, [note])


def _mean_posteriors(fit: Fit) -> Table:
    rows = [
        (name, *map(fixed, means))
        for name, means in zip(class_names(fit), fit.mean_posteriors, strict=True)
    ]
    columns = (f"Class {j}" for j in range(1, fit.k + 1))
    return Table("Mean posterior probabilities, by assigned class", ("Assigned", *columns), rows)


def _criteria(fit: Fit) -> Table:
    values = {CRITERION_NAMES[name]: fixed(value) for name, value in fit.criteria.items()}
    if fit.entropy is not None:
        values["Entropy"] = fixed(fit.entropy)
    title = "Information criteria (smaller is better)" + " and entropy" * ("Entropy" in values)
    return Table(title, ("Measure", "Value"), list(values.items()))


def _local_deviance(fit: Fit, deviance: Deviance) -> Table:
    rows = [
        (name, *map(significant, (own.wd, own.ewd, own.rwd)), fixed(own.r2, 4))
        for name, own in zip(class_names(fit), deviance.local, strict=True)
    ]
    if fit.k > 1:
        totals = deviance.ewd + deviance.rwd, deviance.ewd, deviance.rwd
        rows.append(("Overall", *map(significant, totals), fixed(deviance.r2, 4)))
    columns = ("Class", "Within (WD)", "Explained (EWD)", "Residual (RWD)", "R²")
    return Table("Local deviance", columns, rows)


def _global_deviance(deviance: Deviance) -> Table:
    parts = {
        "Between classes (BD)": deviance.bd,
        "Explained within (EWD)": deviance.ewd,
        "Residual within (RWD)": deviance.rwd,
        "Total (TD)": deviance.td,
    }
    rows = [
        (name, significant(value), fixed(value / deviance.td if deviance.td else None, 4))
        for name, value in parts.items()
    ]
    return Table("Global deviance", ("Source", "Deviance", "Share of TD"), rows)


def _truth(fit: Fit, truth: CrossTable) -> Table:
    """The levels are the rows, since there may be many of them."""
    by_level = zip(truth.levels, zip(*truth.counts, strict=True), strict=True)
    rows = [(level, *map(count, counts)) for level, counts in by_level]
    columns = (truth.variable, *(f"Class {j}" for j in range(1, fit.k + 1)))
    note = f"Adjusted Rand index (ARI): {fixed(fit.ari, 4)}"
    return Table(f"Classes against {truth.variable}", columns, rows, [note])

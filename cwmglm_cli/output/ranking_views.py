"""Views of a selection or a comparison."""

from collections.abc import Sequence
from typing import Any

lazy import pandas as pd

from cwmglm_cli.core.analysis.ranking import OK, PASSED_OVER
from cwmglm_cli.core.results import Candidate, Ranking
from cwmglm_cli.output.fit_header import CRITERION_NAMES
from cwmglm_cli.output.tables import MISSING, Table, count, counted, fixed
from cwmglm_cli.output.view import View


def tables(ranking: Ranking, view: View) -> list[Table]:
    """The models, and the tests of their class counts if there are any."""
    return [_models(ranking), *([_tests(ranking)] if ranking.lrt else [])]


def record(ranking: Ranking, view: View) -> dict[str, Any]:
    """Every model, equivalent ones included."""
    return ranking.to_dict()


def frame(ranking: Ranking, view: View) -> pd.DataFrame:
    """Every model, with every criterion."""
    return ranking.table()


def _models(ranking: Ranking) -> Table:
    models = [model for model in ranking.models if model.same_as is None]
    names, figures = _names(models), _figures(models, ranking.criterion)
    # The mark goes in the first column, where a narrow screen cannot push it out of the row.
    first = next(iter(names))
    names[first] = [
        name + " *" * (model == ranking.best)
        for name, model in zip(names[first], models, strict=True)
    ]
    columns, has_remarks = names | figures, any(model.status != OK for model in models)
    if has_remarks:
        columns["Status"] = ["" if model.status == OK else model.status for model in models]
    criterion = CRITERION_NAMES[ranking.criterion]
    title = f"{counted(len(models), 'model')} of {counted(ranking.n, 'observation')}"
    if subjects := ranking.fit.n_subjects:
        title += f" on {counted(subjects, 'subject')}"
    title += "" if has_remarks else "; status ok for all"
    notes = [f"* Best by {criterion} (smaller is better): {model_name(ranking.best)}."]
    if any(model.status.startswith(PASSED_OVER) for model in models):
        notes[0] += (
            " A model is passed over if fewer classes with a freer covariance have as low an AIC,"
            " since its extra classes may only imitate that covariance."
        )
    notes += _equivalents(ranking.models)
    notes += [
        f"{model.name} includes the one-class fit of {', '.join(model.added)}."
        for model in models
        if model.added
    ]
    rows = list(zip(*columns.values(), strict=True))
    return Table(title, list(columns), rows, notes, stubs=len(names), remarks=has_remarks)


def _names(models: Sequence[Candidate]) -> dict[str, list[str]]:
    names = {"Model": [model.name or "" for model in models]} if models[0].name else {}
    names["k"] = [str(model.k) for model in models]
    if len({model.family for model in models}) > 1:
        names["Family"] = [model.family or MISSING for model in models]
    if any(model.vcov for model in models):
        names["vcov"] = [model.vcov or MISSING for model in models]
    if any(model.order for model in models):
        names["Order"] = [" ".join(map(str, model.order or [MISSING])) for model in models]
    return names


def _figures(models: Sequence[Candidate], criterion: str) -> dict[str, list[str]]:
    """Beside the ranking criterion stands one other; JSON and CSV have them all."""
    figures = {
        "Log-lik.": [fixed(model.loglik, 2) for model in models],
        "df": [count(model.df) for model in models],
    }
    for name in ("aic", "bic") if criterion in ("aic", "bic") else ("bic", criterion):
        figures[CRITERION_NAMES[name]] = [fixed(model.criteria.get(name), 2) for model in models]
    optional = {
        "Entropy": [fixed(model.entropy) for model in models],
        "Min n": [count(model.smallest) for model in models],
        "R²": [fixed(model.r2) for model in models],
    }
    return figures | {name: cells for name, cells in optional.items() if set(cells) != {MISSING}}


def model_name(model: Candidate) -> str:
    """What tells a model from the others."""
    order = model.order and f"order {' '.join(map(str, model.order))}"
    choices = (f"k = {model.k}", model.vcov, model.family, order)
    return model.name or ", ".join(choice for choice in choices if choice)


def _equivalents(models: Sequence[Candidate]) -> list[str]:
    """Which covariance models each row stands for, with the class counts that agree joined."""
    by_count: dict[int, dict[str, dict[str | None, None]]] = {}
    for model in models:
        if model.same_as:
            by_count.setdefault(model.k, {}).setdefault(model.same_as, {})[model.vcov] = None
    counts: dict[str, list[str]] = {}
    for k, groups in by_count.items():
        text = "; ".join(
            f"{kept} equals {' '.join(map(str, folded))}" for kept, folded in groups.items()
        )
        counts.setdefault(text, []).append(str(k))
    return [f"At k = {', '.join(ks)}: {text}." for text, ks in counts.items()]


def _tests(ranking: Ranking) -> Table:
    rows = [
        (
            f"{test.k} against {test.k + 1}",
            fixed(test.statistic, 2),
            *map(count, (test.reps, test.valid, test.exceedances)),
            fixed(test.p, 4),
        )
        for test in ranking.lrt
    ]
    under = ", ".join(filter(None, (ranking.lrt[0].vcov, ranking.lrt[0].family)))
    return Table(
        "Parametric bootstrap tests of the number of classes" + (f" ({under})" if under else ""),
        ("k", "LR statistic", "Replicates", "Valid", "Exceeding", "p"),
        rows,
        ["p = (1 + exceeding) / (1 + valid)."],
    )

"""The warnings that a fit may carry."""

from collections.abc import Iterator, Sequence

from cwmglm_cli.core.analysis.information import Covariance
from cwmglm_cli.core.analysis.summary import Summary
from cwmglm_cli.core.em.runs import Runs
from cwmglm_cli.core.long_table import COEFFICIENT_BLOCKS, Estimate
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.results import RowCounts, SearchReport

MANY_DROPPED = 0.05
HARD_ERRORS = "With --hard the standard errors treat the classes as known, so they are too small."
_FEW_ROWS = 5
_EQUATIONS = {"inflate": " (logit of a zero)"}
SPURIOUS_SOLUTION = (
    "The solution may be spurious: the evidence favours fewer classes, so its likelihood may rest "
    "on rows that fit by chance. Try a smaller --k."
)


def sample_warnings(model: Model, counts: RowCounts, summary: Summary) -> Iterator[str]:
    """Of rows that need not have been lost, and of classes that have hardly any."""
    s, selected = model.specification, counts.used + counts.dropped
    avoidable = not s.y and s.missing != "em" and set(counts.dropped_blanks) & set(s.modelled)
    if avoidable and len(s.modelled) > 1 and counts.dropped > MANY_DROPPED * selected:
        yield (
            f"{counts.dropped:,} of {selected:,} rows were left out for missing values. "
            "--missing em uses what they do have."
        )
    for j, size in enumerate(summary.sizes, 1):
        if size < _FEW_ROWS and model.k > 1:
            yield (
                f"Class {j} is the most probable one for just {size} of the {summary.n:,.0f} "
                f"{s.unit}s."
            )


def estimation_warnings(
    model: Model,
    run: Runs,
    problem: str | None,
    parameters: Sequence[Estimate],
    errors: Covariance | None,
) -> Iterator[str]:
    """Of convergence, identification, boundaries and the standard errors."""
    if not run.converged[0]:
        count, stalled = (
            len(run.traces[0]),
            "The likelihood cannot be raised, as when a fitted mean reaches the edge of its range.",
        )
        advice = "Raise --iterate." if count >= model.specification.iterate else stalled
        yield f"Not converged after {count} iterations. {advice}"
    if problem:
        yield (
            f"The model is {problem}. Other estimates fit as well as these, and there are no "
            "standard errors. Use fewer classes."
        )
    elif errors and errors.unidentified.size:
        yield (
            "The information matrix is singular or not positive definite: the model is not "
            "identified at these estimates, or they are not a maximum. The parameters concerned "
            "have no standard errors."
        )
    elif flagged := [parameter for parameter in parameters if parameter.flagged]:
        yield from _boundary_warnings(flagged)
    if errors and model.specification.hard and model.k > 1:
        yield HARD_ERRORS
    if errors and errors.clusters is not None and errors.clusters < 20:
        yield f"Too few clusters ({errors.clusters}) for reliable cluster-robust standard errors."


def search_warning(search: SearchReport) -> Iterator[str]:
    """If no second search confirmed the best maximum."""
    if search.agreeing == 1 < search.searches:
        yield (
            f"Only one of {search.searches} searches reached the best maximum, so a better one may "
            f"exist. To search longer, set --ndraw above {search.starts - search.moves}."
        )


def _boundary_warnings(flagged: Sequence[Estimate]) -> Iterator[str]:
    def listed(parameters: Sequence[Estimate]) -> str:
        names = [f"{p.term}{_EQUATIONS.get(p.block, '')} in class {p.class_}" for p in parameters]
        return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

    if coefficients := [p for p in flagged if p.block in COEFFICIENT_BLOCKS]:
        yield (
            f"No finite, unique estimate, and so no standard error, for {listed(coefficients)}: "
            "the likelihood is flat there, because the outcomes are separated (perfectly "
            "predicted) or the regressor does not vary."
        )
    if effects := [p for p in flagged if p.block == "random"]:
        shared = len({(p.term, p.estimate) for p in effects}) < len(effects)
        names = ", ".join(dict.fromkeys(p.term for p in effects)) if shared else listed(effects)
        yield (
            f"The random effects' covariance is on its boundary, or very near it: a variance "
            f"is 0, or one effect follows from the others. No standard error for {names}. Fewer "
            "terms in --random may fit as well."
        )
    if others := [p for p in flagged if p.block not in (*COEFFICIENT_BLOCKS, "random")]:
        yield (
            f"No standard error for {listed(others)}: the estimate is on the boundary of its "
            "range, or very near it, or no row informs it."
        )

"""The diagnostics of a fit in plain words. `docs/figures.md` states the thresholds."""

from collections.abc import Iterator, Sequence

import numpy as np

from cwmglm_cli.core.analysis.cautions import MANY_DROPPED
from cwmglm_cli.core.analysis.misfit import MISFIT, response_checks
from cwmglm_cli.core.results import Fit, RowCounts
from cwmglm_cli.output.figures.scene import Scene, percent
from cwmglm_cli.output.report.page import Finding
from cwmglm_cli.output.tables import counted

_CLEAR_ENTROPY, _POOR_ENTROPY = 0.8, 0.6
_DOUBTFUL_POSTERIOR = 0.7
_SMALL_CLASS, _ROWS_A_PARAMETER = 30, 5
_MANY_FAILED = 0.1
_FEW_REPLICATES = 200
_SIGNIFICANCE = 0.05
_MOST_NAMED = 8


def findings(scene: Scene) -> Iterator[Finding]:
    """What a careful analyst would check before reading the estimates."""
    fit = scene.fit
    # The response is checked again below, on the rows at hand.
    warnings = (warning for warning in fit.warnings if not warning.startswith(MISFIT))
    yield from (Finding("From the fit", warning, caution=True) for warning in warnings)
    if fit.converged:
        steps = counted(fit.iterations, "iteration")
        yield Finding("Convergence", f"The estimates settled after {steps}.")
    yield rows_finding(fit.rows)
    if fit.k > 1:
        yield from _search(fit)
        yield _separation(scene.by_subject)
        yield _sizes(fit)
        yield from _differences(fit)
    yield from _explained(fit)
    checks = response_checks(scene.model, scene.theta, scene.by_subject.rows)
    yield from (Finding(*check) for check in checks)
    if len(scene.rows) < scene.n and (fit.k > 1 or fit.specification.y):
        text = f"The checks of single rows rest on a random {len(scene.rows):,} observations."
        yield Finding("Sample", f"{text} The estimates and tables use them all.")
    yield from _errors(fit)
    if fit.truth and fit.ari is not None:
        scale = "1 is perfect agreement, and 0 is what chance gives"
        text = f"The adjusted Rand index with {fit.truth.variable} is {fit.ari:.2f}; {scale}."
        yield Finding("Agreement", text)


def rows_finding(rows: RowCounts) -> Finding:
    if not rows.dropped_blanks:
        return Finding(
            "Rows", f"{rows.used:,} rows were used, and none was lost to missing values."
        )
    share = rows.dropped / (rows.used + rows.dropped)
    text = f"{percent(share)} of the selected rows ({rows.dropped:,}) were left out, for missing "
    text += f"{_listed(list(rows.dropped_blanks))}."
    if many := share > MANY_DROPPED:
        text += " If they differ from the rest, the estimates may be biased."
    return Finding("Rows", text, many)


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _search(fit: Fit) -> Iterator[Finding]:
    search, s = fit.search, fit.specification
    proof = "That suggests, but cannot prove, that there is no better one."
    if search.agreeing > 1:
        text = f"{search.agreeing:,} of {search.searches:,} independent searches"
        yield Finding("Search", f"{text} reached this solution. {proof}")
    elif search.searches > 1:  # The fit's own warning says that they disagreed.
        return
    elif search.reached_best > 1 and fit.converged:
        starts = search.starts - search.moves
        text = f"{search.reached_best:,} of {starts:,} starts reached this solution."
        yield Finding("Search", f"{text} {proof}")
    elif not (s.labels and search.starts == 1):
        runs = "At most one start converged to this solution"
        runs = runs if search.starts > 1 else "There was only one start"
        advice = "Try another --seed or a larger --ndraw, and compare."
        advice = "Compare with a fit without --initial." if s.initial else advice
        yield Finding("Search", f"{runs}, so a better one may exist. {advice}", caution=True)


def _separation(scene: Scene) -> Finding:
    entropy, unit = scene.fit.entropy or 0.0, scene.fit.specification.unit
    verdict = "The classes overlap somewhat"
    if entropy >= _CLEAR_ENTROPY:
        verdict = "The classes are well separated"
    elif entropy < _POOR_ENTROPY:
        verdict = "The classes overlap heavily"
    doubtful = scene.weights @ (scene.posteriors.max(axis=0) < _DOUBTFUL_POSTERIOR) / scene.n
    text = (
        f"{verdict}: the entropy is {entropy:.2f}, where 1 means that every {unit}'s class is "
        f"certain. {percent(doubtful)} of the {unit}s have no class with a probability of "
        f"{_DOUBTFUL_POSTERIOR} or more."
    )
    if poor := entropy < _POOR_ENTROPY:
        text += " In later analyses use the posterior probabilities, not the most probable class."
    return Finding("Separation", text, poor)


def _sizes(fit: Fit) -> Finding:
    smallest, unit = int(np.argmin(fit.prior)), fit.specification.unit
    size, parameters = fit.n_units * fit.prior[smallest], fit.df / fit.k
    text = (
        f"The smallest, class {smallest + 1}, holds about {size:,.0f} {unit}s "
        f"({percent(fit.prior[smallest])}), for about {counted(round(parameters), 'parameter')}."
    )
    if thin := size < max(_SMALL_CLASS, _ROWS_A_PARAMETER * parameters):
        text += " That is few: its estimates are fragile, and fewer classes may serve better."
    if empty := [str(j) for j, count in enumerate(fit.sizes, 1) if not count]:
        text += f" No {unit} has class {_listed(empty)} as its most probable."
    return Finding("Class sizes", text, thin or bool(empty))


def _differences(fit: Fit) -> Iterator[Finding]:
    tests = {t.term: t.p for t in fit.wald if t.p is not None and not t.term.endswith("_cons")}
    if not tests:
        return
    differing = [term for term, p in tests.items() if p < _SIGNIFICANCE]
    text = "There is no clear evidence that any slope differs between the classes"
    if differing:
        text = f"The classes differ in the effect of {_listed(differing)}"
    basis = f"Wald tests at {_SIGNIFICANCE:.0%}, not adjusted for their number or the choice of k"
    yield Finding("Effects", f"{text} ({basis}).")


def _explained(fit: Fit) -> Iterator[Finding]:
    if not (deviance := fit.deviance) or not deviance.td > 0:
        return
    shares = {
        "lies between the classes": deviance.bd if fit.k > 1 else None,
        "is explained by the regressors": deviance.ewd if fit.specification.terms else None,
    }
    parts = [f"{value / deviance.td:z.0%} {words}" for words, value in shares.items() if value]
    if parts:
        text = _listed([*parts, f"{deviance.rwd / deviance.td:.0%} is left unexplained"])
        yield Finding("Fit", f"Of the deviance of {fit.specification.y}, {text}.")


def _errors(fit: Fit) -> Iterator[Finding]:
    if report := fit.bootstrap:
        valid = report.reps - report.failed
        text = f"They rest on {valid:,} bootstrap replicates; {report.failed:,} more failed."
        if unstable := report.failed > _MANY_FAILED * report.reps:
            text += " So many failures mean an unstable model, and errors that may be too small."
        elif valid < _FEW_REPLICATES:
            text += " That is too few for the ends of the percentile intervals."
        yield Finding("Standard errors", text, unstable)
    elif fit.specification.vce == "conditional" and fit.k > 1:
        text = "They treat the classes as known, so they are too small. Prefer --vce oim."
        yield Finding("Standard errors", text, caution=True)
    elif fit.specification.vce == "none":
        yield Finding("Standard errors", "None were computed, so there are no intervals or tests.")

"""What was fitted, to which rows, and how the search went."""

import math
from collections.abc import Iterator, Mapping

from cwmglm_cli.core.codebook import number_text
from cwmglm_cli.core.parts.family import load_family
from cwmglm_cli.core.results import Fit, RowCounts
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.output.tables import Table, counted, fixed
from cwmglm_cli.stata.terms import term_text

CRITERION_NAMES = {
    **{name: name.upper() for name in ("aic", "aic3", "awe", "bic", "caic", "sabic", "icl")},
    **{"aicc": "AICc", "aicu": "AICu"},
}
_ERRORS = {
    "oim": "observed information of the whole mixture (oim)",
    "robust": "robust (sandwich)",
    "conditional": "conditional on the memberships, which makes them too small",
    "none": "not computed",
}
_POOLED = (
    "{} imputations. FMI is the fraction of missing information. The log-likelihood, criteria and "
    "sizes are means over them"
)


def header(fit: Fit) -> Table:
    """The facts that head a fit's tables."""
    s = fit.specification
    kind = "Cluster-weighted model" if s.covariates else "Mixture of regressions"
    kind = kind if s.covariates or fit.k > 1 else "Regression"
    kind = kind if s.y else "Mixture of distributions"
    kind = "Trajectory model" if s.time and not s.covariates else kind
    if s.random and not s.covariates:
        kind = "Growth mixture" if fit.k > 1 else "Linear mixed model"
    loglik = f"{fixed(fit.loglik, 4)} with {counted(fit.df, 'parameter')}"
    criteria = [f"{name.upper()} {fixed(fit.criteria[name], 2)}" for name in ("aic", "bic")]
    criteria += [f"entropy {fixed(fit.entropy)}"] * (fit.k > 1)
    facts = [
        *_model(s),
        *row_facts(fit.rows, fit.n, fit.specification),
        *_subjects(fit),
        *[("Pooled", _POOLED.format(fit.imputations))] * bool(fit.imputations),
        *[("Reported", f"rival {s.rival}, which has less evidence than rival 0")] * bool(s.rival),
        *[("Convergence", _convergence(fit))] * (not fit.converged),
        ("Std. errors", errors_text(fit)),
        ("Log-likelihood", loglik + ("" if fit.identified else "; not identified")),
        ("Fit", ", ".join(criteria)),
    ]
    return Table(f"{kind} with {counted(fit.k, 'class', 'classes')}", (), facts)


def estimation(fit: Fit) -> Table:
    """How the search went, and the figures that other programs print."""
    s = fit.specification
    # Without covariates the counterpart is Stata's fmm, which prints the log-likelihood itself.
    stata = " (the log-likelihood that Stata prints)" * (bool(s.covariates) and not s.repeated)
    facts = [
        ("Search", search_text(fit)),
        *_other_maxima(fit),
        ("Convergence", _convergence(fit)),
        ("Complete-data", fixed(fit.loglik_complete, 4) + stata),
    ]
    if s.time and not s.random:  # traj's BIC is loglik - df/2 log n, so there larger is better.
        by_subjects, by_rows = (fit.loglik - fit.df / 2 * math.log(n) for n in (fit.n_units, fit.n))
        facts.append(("traj's BIC", f"{by_subjects:.2f} by subjects, {by_rows:.2f} by rows"))
    return Table("Estimation", (), facts)


def variable_labels(fit: Fit) -> Table:
    """The labels of the model's variables; no rows if they have none."""
    variables = fit.codebook.variables.values()
    return Table("Variables", (), [(v.name, v.label) for v in variables if v.label])


def link_of(specification: Specification) -> str:
    """The link, given or implied."""
    return specification.link or load_family(specification.family).default_link


def row_facts(rows: RowCounts, n: int, specification: Specification) -> Iterator[tuple[str, str]]:
    """Which rows were used, and what was missing."""
    parts = [f"{rows.used:,} used" + (f" of {rows.total:,}" if rows.used < rows.total else "")]
    if specification.wide:
        parts[0] += f", {specification.occasions} for each row of the data"
    if n != rows.used:
        parts.append(f"weighted to n = {n:,}")
    if rows.excluded:
        parts.append(f"{rows.excluded:,} excluded by if or in")
    if rows.dropped:
        weighted = specification.weight
        causes = {"all missing": specification.missing == "em", "weight 0": weighted}
        cause = " or ".join(words for words, possible in causes.items() if possible)
        cause = f"missing {_tally(rows.dropped_blanks)}" if rows.dropped_blanks else cause
        parts.append(f"{rows.dropped:,} dropped ({cause})")
    yield "Rows", "; ".join(parts)
    if rows.modelled_blanks:
        yield (
            "Missing",
            f"{_tally(rows.modelled_blanks)}; these rows are kept, by full-information ML",
        )


def _subjects(fit: Fit) -> Iterator[tuple[str, str]]:
    if count := fit.n_subjects:
        by = f" by {fit.specification.id}" if fit.specification.id else ""
        yield "Subjects", f"{count:,}{by}, with {fit.codebook.visits:.1f} rows each on average"
    if fit.n_subjects and (covariates := fit.specification.covariates):
        once = [name for name in covariates if name not in fit.codebook.by_row]
        counts = {"once for a subject": once, "in each row": fit.codebook.by_row}
        yield "Counted", "; ".join(f"{', '.join(own)} {how}" for how, own in counts.items() if own)


def _tally(blanks: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {number:,}" for name, number in blanks.items())


def _model(s: Specification) -> Iterator[tuple[str, str]]:
    if s.y:
        yield "Formula", f"{s.y} ~ {' + '.join(map(term_text, s.terms)) or '1'}"
        extras = [(name, getattr(s, name)) for name in ("trials", "offset", "exposure")]
        named = [f"{name} {value}" for name, value in extras if value]
        yield "Family", ", ".join((s.family, f"{link_of(s)} link", *named))
        yield from ((name, text) for name, text in _equations(s).items() if text)
    trials = s.trials_of
    binomial = [
        name if trials.get(name, 1) == 1 else f"{name}:{trials[name]}" for name in s.xbinomial
    ]
    facts = {
        f"Normal ({s.vcov})": ", ".join(s.xnormal),
        "Poisson": ", ".join(s.xpoisson),
        "Binomial": ", ".join(binomial),
        "Multinomial": ", ".join(s.xmultinomial),
        "Concomitant": " + ".join(map(term_text, s.concomitant)),
        "Priors": "held equal" if s.equal_prior else "",
        "Known classes": s.labels,
        "Weights": f"{s.fweight} (frequency)"
        if s.fweight
        else s.pweight and f"{s.pweight} (sampling)",
        "Subset": " ".join(
            f"{word} {text}" for word, text in (("if", s.if_), ("in", s.in_)) if text
        ),
    }
    yield from ((name, text) for name, text in facts.items() if text)


def _equations(s: Specification) -> dict[str, str]:
    """What the options of constraints and responses add to the formula."""
    ends = (("at or below", s.ll), ("at or above", s.ul))
    censored = [
        f"{words} {limit if isinstance(limit, str) else number_text(limit)}"
        for words, limit in ends
        if limit is not None
    ]
    point = "never has the event" if s.event else f"always has {s.y} = {s.pointmass}"
    across = {"equal": "equal in all classes", "free": "free in each class"}
    covariance = f"; covariance {across.get(s.random_cov, 'proportional across classes')}"
    orders = f"order {', '.join(map(str, s.order))}" + " by class" * (len(s.order) > 1)
    stubs = [f"{name} is {own[0]} to {own[-1]}" for name, own in s.wide]
    times = [f"{s.time} is {', '.join(map(number_text, s.times))}"] * bool(s.times)
    return {
        "Wide data": "; ".join(stubs + times),
        "Polynomial": f"in {s.time}, of {orders}" * bool(s.time),
        "Random": (", ".join(map(term_text, s.random)) + covariance * (s.k != 1)) * bool(s.random),
        "Intercept": "none" * s.noconstant,
        "Shared": ", ".join([*map(term_text, s.shared), *["the dispersion"] * s.equal_dispersion]),
        "Left out": ", ".join(f"{term_text(term)} in class {j}" for j, term in s.omit),
        "Censored": f"where {s.event} is 0" if s.event else " and ".join(censored),
        "Truncated": f"only counts above {s.truncate} are seen" * (s.truncate is not None),
        "Hurdle": "zeros by a logit, the other values by the family" * s.hurdle,
        "Point mass": f"class 1 {point}" * (s.pointmass is not None),
    }


def search_text(fit: Fit) -> str:
    """How the maximum was found."""
    s, search = fit.specification, fit.search
    if s.initial:
        return f"started from {', '.join(s.initial)}"
    text = counted(search.starts - search.moves, f"{s.initialize} start".removeprefix("auto "))
    if search.moves:
        text += f", {counted(search.moves, 'move')}"
    if search.rows:
        text += f" on {search.rows:,} rows"
    if search.starts > 1:
        text += f"; {search.reached_best:,} reached the best, {search.discarded:,} discarded"
    if search.searches > 1:
        text += f"; {search.agreeing:,} of {search.searches:,} searches agree"
    return text


def _other_maxima(fit: Fit) -> Iterator[tuple[str, str]]:
    for rival in fit.rivals:
        text = f"log-likelihood {rival.loglik:.2f}, evidence {rival.evidence:+z.1f}"
        yield f"Rival {rival.number}", f"{text}, adjusted Rand index {rival.ari:z.2f}"
    if (highest := fit.search.spurious_loglik) is not None:
        yield "Passed over", f"a spurious maximum with log-likelihood {highest:.2f}"


def _convergence(fit: Fit) -> str:
    method = "classification EM iteration" if fit.specification.hard else "iteration"
    outcome = "converged" if fit.converged else "NOT CONVERGED"
    return f"{outcome} after {counted(fit.iterations, method)}"


def errors_text(fit: Fit) -> str:
    """Where the standard errors come from."""
    s = fit.specification
    if report := fit.bootstrap:
        by = f" by {report.cluster}" if report.cluster else ""
        return f"{report.kind} bootstrap{by}: {report.reps:,} replicates, {report.failed:,} failed"
    clusters = f"robust, clustered by {s.cluster} ({counted(fit.clusters or 0, 'cluster')})"
    pooled = ", pooled by Rubin's rules" * (s.pool and s.vce != "none")
    return (clusters if s.cluster else _ERRORS[s.vce]) + pooled

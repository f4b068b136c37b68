"""What the GRoLTS checklist (van de Schoot and others 2017) asks a trajectory study to report."""

from collections.abc import Iterator

import numpy as np

from cwmglm_cli.core.results import Ranking
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.version import __version__
from cwmglm_cli.output.figures.kinds import time_of
from cwmglm_cli.output.figures.scene import Scene, percent
from cwmglm_cli.output.fit_header import CRITERION_NAMES, search_text
from cwmglm_cli.output.tables import Table, count, counted, fixed, significant
from cwmglm_cli.stata.terms import term_text

_MOST_WAVES = 25


def grolts_tables(scene: Scene, ranking: Ranking | None) -> list[Table]:
    """None for a model that has no time."""
    if not (time := time_of(scene.fit)):
        return []
    note = "Item numbers are the checklist's. Items 3a and 3b need your knowledge of the study."
    checklist = Table("For the GRoLTS checklist", (), list(_items(scene, ranking, time)), [note])
    return [checklist, _waves(scene, time)]


def _items(scene: Scene, ranking: Ranking | None, time: str) -> Iterator[tuple[str, str]]:
    fit, s, times = scene.fit, scene.fit.specification, scene.rows[time]
    span = f"{significant(times.min())} to {significant(times.max())}"
    yield "1. Metric of time", f"{scene.variable(time).label or time}, from {span}."
    yield "2, 4. Times, outcome", "The next table gives both, wave by wave."
    yield (
        "3c. Missing data",
        f"Each subject counts with the visits it has, by maximum likelihood, which assumes that "
        f"they are missing at random. {counted(fit.rows.dropped, 'row')} had a missing value.",
    )
    yield "5. Software", f"cwmglm {__version__}."
    effects = f"Random effects of {', '.join(map(term_text, s.random))}: a growth mixture."
    yield "6a. Within classes", effects if s.random else "No random effects: latent class growth."
    shared = "is equal across" if s.equal_dispersion else "differs between"
    between = [f"The dispersion {shared} classes."] * bool(scene.glm.family.extras)
    between += [f"The random effects' covariance is {s.random_cov}."] * bool(s.random)
    yield "6b. Between classes", " ".join(between) or f"The {s.family} family has no dispersion."
    orders = ", ".join(map(str, s.orders or ()))
    yield "7. Shape", f"Polynomials of order {orders}." if orders else "As in the formula."
    roles = {"Predictors of the class": s.concomitant, "In the regression": s.x}
    listed = [f"{role}: {', '.join(map(term_text, own))}." for role, own in roles.items() if own]
    listed += [f"With distributions: {', '.join(s.covariates)}."] * bool(s.covariates)
    yield (
        "8. Covariates",
        " ".join(listed) + " All were estimated in one step." if listed else "None.",
    )
    yield "9. Starts", f"{search_text(fit)}. {counted(fit.iterations, 'final iteration')}."
    if ranking:
        compared = (
            f"{counted(len(ranking.models), 'model')}, by {CRITERION_NAMES[ranking.criterion]}"
        )
        yield "10, 11. Comparison", f"{compared}; their table is below."
    else:
        yield "10, 11. Comparison", "This page has one model. Report the table of `cwmglm select`."
    sizes = (f"{size:,} ({percent(size / sum(fit.sizes))})" for size in fit.sizes)
    yield "12. Subjects by class", f"{', '.join(sizes)}."
    yield "13. Entropy", f"{fixed(fit.entropy)}." if fit.k > 1 else "One class has none."
    yield "14. Figures", "The trajectories are above. For each other model, run `cwmglm plot`."
    yield "15, 16. Estimates, syntax", "The tables below, and the commands at the end."


def _waves(scene: Scene, time: str) -> Table:
    """A wave is a time, if there are few; or else a subject's first visit, its second and so on."""
    subjects = scene.by_subject.rows
    each, owners = subjects.each, subjects.spread(np.arange(len(subjects)))
    seen = np.flatnonzero(~np.isnan(each[scene.y.name]))
    seen = seen[np.lexsort([each[time][seen], owners[seen]])]
    each, owners = each.take(seen), owners[seen]
    distinct, waves = np.unique(each[time], return_inverse=True)
    if len(distinct) > _MOST_WAVES:
        waves = np.arange(len(each)) - owners.searchsorted(owners)
    names = [time, *[scene.y.name] * (not scene.glm.response.categorical)]
    rows = [
        (str(wave + 1), count(len(own)), *(cell for n in names for cell in _moments(own, n)))
        for wave in range(min(int(waves.max()) + 1, _MOST_WAVES))
        for own in [each.take(waves == wave)]
    ]
    columns = (f"{what} {name}" for name in names for what in ("Mean", "SD"))
    notes = [f"The first {_MOST_WAVES} waves."] * bool(waves.max() >= _MOST_WAVES)
    notes += filter(None, [scene.by_subject.note()])
    return Table("The data by wave", ("Wave", "Rows", *columns), rows, notes)


def _moments(rows: Rows, name: str) -> tuple[str, str]:
    values, weights = rows[name] - rows[name][0], rows.row_weights
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights) / max(1e-300, 1 - 1 / len(rows))
    return significant(mean + rows[name][0]), significant(
        np.sqrt(variance) if len(rows) > 1 else None
    )

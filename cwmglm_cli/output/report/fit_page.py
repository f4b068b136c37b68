"""The report of a fitted model."""

from collections.abc import Iterator

from cwmglm_cli.core.results import Ranking
from cwmglm_cli.output.figures import kinds, style
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import Scene
from cwmglm_cli.output.formats import views_of
from cwmglm_cli.output.report.commands import Origin, fit_commands
from cwmglm_cli.output.report.findings import findings
from cwmglm_cli.output.report.grolts import grolts_tables
from cwmglm_cli.output.report.page import Image, Page
from cwmglm_cli.output.tables import counted, fixed
from cwmglm_cli.output.view import View


def fit_page(scene: Scene, ranking: Ranking | None, origin: Origin, view: View) -> Page:
    """With a `ranking`, its table and figure come too."""
    fit = scene.fit
    summary, *tables = views_of(fit).tables(fit, view)
    if ranking:
        tables = views_of(ranking).tables(ranking, view) + tables
    tables = grolts_tables(scene, ranking) + tables
    return Page(
        title=summary.title,
        subtitle=subtitle(fit.specification.y, fit.n, origin),
        summary=summary,
        findings=list(findings(scene)),
        images=list(_images(scene, ranking, Request(level=view.level, eform=view.eform))),
        tables=tables,
        commands=fit_commands(fit, origin, view),
        commands_note=f"The log-likelihood should be {fixed(fit.loglik, 4)}.",
    )


def subtitle(y: str | None, n: int, origin: Origin) -> str:
    """What was modelled, and where it came from."""
    text = counted(n, "observation") + (f" of {style.wrapped_text(y, 80)}" if y else "")
    return text if origin.file == Origin.file else f"{text} in {origin.file}"


def _images(scene: Scene, ranking: Ranking | None, request: Request) -> Iterator[Image]:
    if ranking:
        yield Image.of(kinds.SELECTION.draw(ranking, request))
    for kind in kinds.report_kinds(scene.fit):
        yield Image.of(kind.draw(scene if kind.uses_data else scene.fit, request))

"""The report of a Dirichlet-process mixture."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from cwmglm_cli.core.dp.results import DPFit
from cwmglm_cli.core.dp.settings import Prior
from cwmglm_cli.output.dp_views import separation
from cwmglm_cli.output.figures import kinds
from cwmglm_cli.output.figures.dp_scene import DPScene
from cwmglm_cli.output.figures.request import Request
from cwmglm_cli.output.figures.scene import percent
from cwmglm_cli.output.formats import views_of
from cwmglm_cli.output.report.commands import Origin
from cwmglm_cli.output.report.findings import rows_finding
from cwmglm_cli.output.report.fit_page import subtitle
from cwmglm_cli.output.report.page import Finding, Image, Page
from cwmglm_cli.output.tables import counted
from cwmglm_cli.output.view import View
from cwmglm_cli.stata.flags import command_line

_SIZEABLE = 0.02


def dp_page(scene: DPScene, origin: Origin, view: View) -> Page:
    fit, request = scene.fit, Request(level=view.level)
    summary, *tables = views_of(fit).tables(fit, view)
    figures = (
        kind.draw(scene if kind.uses_data else scene.result or fit, request)
        for kind in kinds.DP_KINDS
        if kind.applies(fit)
    )
    return Page(
        title=summary.title,
        subtitle=subtitle(fit.specification.y, fit.n, origin),
        summary=summary,
        findings=list(_findings(fit)),
        images=list(map(Image.of, figures)),
        tables=tables,
        commands=[origin.estimation("dp", _options(fit)), origin.report(view)],
        commands_note="The seed is fixed, so this release gives the same draws on this machine.",
    )


def _options(fit: DPFit) -> list[str]:
    run = fit.sampling
    # In dp the family has its own names, and there is no k.
    options = command_line(replace(fit.specification, k=None, family="gaussian"))
    options += ["--x", "none"] * (not fit.specification.x and "--x" not in options)
    numbers = {"iterate": run.iterate, "burnin": run.burnin, "chains": run.chains}
    for name, value in ({"family": fit.family} | numbers | {"keep": run.keep * run.chains}).items():
        options += [f"--{name}", str(value)]
    for name, value in asdict(fit.prior).items():
        options += ["--prior", f"{name}={value}"] * (value != getattr(Prior, name))
    return options


def _findings(fit: DPFit) -> Iterator[Finding]:
    yield from (Finding("From the fit", warning, caution=True) for warning in fit.warnings)
    if fit.converged and fit.sampling.chains > 1:
        text = f"The {fit.sampling.chains} chains agree, and gave enough effective draws."
        yield Finding("Mixing", text)
    elif fit.sampling.chains == 1:
        yield Finding("Mixing", "One chain cannot show that it is stuck. Run --chains 4.", True)
    yield rows_finding(fit.rows)
    sizeable = sum(size >= _SIZEABLE * fit.n for size in fit.sizes)
    yield Finding(
        "Clusters",
        f"The best single partition has {counted(fit.k, 'cluster')}, {sizeable} of them with "
        f"{percent(_SIZEABLE)} of the rows or more. Clusters also serve to bend the curve, so they "
        "need not be real groups.",
    )
    text, doubtful = separation(fit)
    if doubtful or fit.k > 1:
        yield Finding("Separation", text, doubtful)

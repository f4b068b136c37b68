"""S1, S2, S3 and S7: whole commands on small data, where start-up time counts."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    Row,
    Settings,
    call,
    comparison,
    cwmglm,
    flags,
    measure,
    median_run,
    require_r,
    rscript,
)

COVID = {
    "y": "los",
    "family": "poisson",
    "xnormal": "admday age mortrisk",
    "xpoisson": "n1",
    "xbinomial": "female",
}
_MCLUST_RELATIVE_TOLERANCE = 1e-5


def convert(source: str, target: str) -> None:
    """Write a .dta file's numbers as CSV, with every digit."""
    import pandas as pd

    numbers = pd.read_stata(source, convert_categoricals=False).select_dtypes("number")
    numbers.astype(float).to_csv(target, index=False)


def as_csv(settings: Settings, name: str) -> Path:
    """A copy for R, which reads CSV without loading a package."""
    target = settings.scratch / f"{name}.csv"
    call(convert, settings.file(name), target)
    return target


def default_fit(settings: Settings) -> Iterator[Row]:
    """S1."""
    require_r("flexmix", "mvtnorm")
    starts, data = settings.size(20, 2), settings.file("covid.dta")
    ours = median_run(
        lambda: cwmglm("fit", data, *flags(COVID), "--k", 3, "--format", "json"),
        settings.size(5, 1),
    )
    peer = rscript("flexmix.R", "starts", as_csv(settings, "covid.dta"), 3, starts)
    yield comparison(
        "S1",
        "Default `fit`, `covid.dta`, k=3",
        f"flexmix, best of {starts} starts",
        (ours.seconds, peer.seconds),
        25,
        (ours.result["loglik"], peer.result["loglik"]),
    )


def selection(settings: Settings) -> Iterator[Row]:
    """S2. The log-likelihoods shown are those of the cell that mclust chooses."""
    require_r("mclust")
    largest, repeats = settings.size((9, 3), (3, 1))
    data, csv = settings.file("multinorm.dta"), as_csv(settings, "multinorm.dta")
    peer = median_run(lambda: rscript("mclust.R", csv, largest), repeats)
    theirs, best = _by_cell(peer.result), min(peer.result, key=lambda cell: cell["bic"])
    tolerance = _MCLUST_RELATIVE_TOLERANCE * abs(best["loglik"])

    def row(work: str, options: Row, target: float, slack: float, least_share: float) -> Row:
        options = options | {"xnormal": "x1 x2", "k": f"1/{largest}", "format": "json"}
        ours = median_run(lambda: cwmglm("select", data, *flags(options)), repeats)
        own = _by_cell(ours.result["models"])
        high = sum(own[cell] >= loglik - slack for cell, loglik in theirs.items())
        return comparison(
            "S2",
            f"`select`, `multinorm.dta`, k 1 to {largest}, 14 models, {work}",
            "`mclustBIC`",
            (ours.seconds, peer.seconds),
            target,
            (own[best["k"], best["vcov"]], best["loglik"]),
            slack=slack,
            also=(f"as high in {high} of {len(theirs)} cells", high >= least_share * len(theirs)),
        )

    one_start = {"initialize": "kmeans", "ndraw": 1, "convcrit": f"{tolerance:.2g}"}
    yield row(f"one start, `--convcrit {tolerance:.2g}`", one_start, 2, tolerance, 0)
    yield row("default", {}, 0.5, 0.002, 0.95)


def _by_cell(cells: list[dict[str, Any]]) -> dict[tuple[int, str], float]:
    return {(cell["k"], cell["vcov"]): cell["loglik"] or -float("inf") for cell in cells}


def bootstrap(settings: Settings) -> Iterator[Row]:
    """S3. Both sides start every replicate from our estimate."""
    require_r("flexmix", "mvtnorm")
    (reps, timed), data = settings.size((1000, 100), (50, 3)), settings.file("covid.dta")
    model, posteriors = settings.scratch / "covid.json", settings.scratch / "posteriors.csv"
    outputs = {"k": 3, "save": model, "posterior": "z", "out": posteriors}
    cwmglm("fit", data, *flags(COVID | outputs), "--replace")
    ours = median_run(
        lambda: cwmglm("bootstrap", model, data, "--reps", reps, "--format", "json"),
        settings.size(3, 1),
    )
    peer = rscript("flexmix.R", "bootstrap", posteriors, 3, timed).result
    yield comparison(
        "S3",
        f"`bootstrap --reps {reps}`, `covid.dta`, k=3",
        f"flexmix, {timed} refits scaled to {reps:,}",
        (ours.seconds, peer["seconds"] * reps / timed),
        50,
        (ours.result["loglik"], peer["loglik"]),
        also=(f"{ours.result['bootstrap']['failed']} replicates failed", True),
    )


def start_up(settings: Settings) -> Iterator[Row]:
    """S7."""
    repeats, imports = settings.size(21, 3), "import typer, rich"
    ours = median_run(lambda: cwmglm("--help"), repeats)
    peer = median_run(lambda: measure(sys.executable, "-c", imports), repeats)
    yield comparison("S7", "`cwmglm --help`", f"`{imports}`", (ours.seconds, peer.seconds), 1 / 1.5)

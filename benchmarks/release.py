"""S16: the slowest kinds of work, beside the last release of this program."""

import shutil
import sys
from collections.abc import Iterator

from benchmarks.harness import ROOT, Row, Settings, Skipped, comparison, cwmglm, flags, measure
from benchmarks.large_data import simulated_file

_RELEASE = "991d7fa"
_MOST_MEGABYTES = 700
_COUNTS = {"y": "y", "family": "poisson"}
# The command, the rows, variables and classes of its simulated data, and its options.
_CASES = {
    "60 normal variables": ("fit", (20_000, 60, 3), {"xnormal": "x*", "k": 3}),
    "200 regressors": ("fit", (20_000, 200, 2), _COUNTS | {"x": "x*", "k": 2}),
    "20 classes": ("fit", (50_000, 8, 20), _COUNTS | {"xnormal": "x*", "k": 20}),
    "`select --lrt 20`, k 1 to 3": (
        "select",
        (5000, 4, 2),
        _COUNTS | {"xnormal": "x*", "vcov": "VVV", "k": "1/3", "lrt": 20},
    ),
    "Default `dp`, `medpar.csv`": (
        "dp",
        None,
        _COUNTS | {"y": "los", "x": "hmo white age80 i.type"},
    ),
}


def run(settings: Settings) -> Iterator[Row]:
    """The release comes out of this repository's history."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        raise Skipped("the git history is not here")
    archive = settings.scratch / "release.zip"
    measure("git", "archive", "--output", archive, _RELEASE, "cwmglm_cli")
    shutil.unpack_archive(archive, folder := settings.scratch / "release")
    measure(sys.executable, "-m", "compileall", "-q", folder)
    start = f"import sys; sys.path.insert(0, {str(folder)!r}); import cwmglm_cli.__main__"
    for work, (command, shape, options) in settings.size(
        _CASES, dict([*_CASES.items()][4:])
    ).items():
        if shape:
            sizes = dict(zip(("rows", "variables", "k"), shape, strict=True))
            data = simulated_file(settings, sizes | {"family": "poisson"})
        else:
            data = settings.file("medpar.csv")
        arguments = [command, data, *flags(options | {"format": "json"})]
        ours, old = (
            cwmglm(*arguments),
            measure(sys.executable, "-c", start, *arguments, codes=(0, 3)),
        )
        logliks = (ours.result["loglik"], old.result["loglik"]) if command == "fit" else None
        peak, before = ours.peak_bytes / 1e6, old.peak_bytes / 1e6
        also = f"{peak:,.0f} MB, against {before:,.0f}", peak < _MOST_MEGABYTES
        peer = f"ours at {_RELEASE}"
        yield comparison("S16", work, peer, (ours.seconds, old.seconds), 4, logliks, also=also)

"""Run benchmarks by name, and print their rows as Markdown tables."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks.harness import ROOT, Failed, Row, Settings, Skipped

BENCHMARKS = {
    "S1": "small_data:default_fit",
    "S2": "small_data:selection",
    "S3": "small_data:bootstrap",
    "S4": "large_data:normal_mixture",
    "S5": "large_data:poisson_response",
    "S6": "dp:run",
    "S7": "small_data:start_up",
    "S8": "large_data:growth",
    "S9": "real_data:profiles",
    "S10": "real_data:latent_classes",
    "S11": "real_data:count_regressions",
    "S12": "repeated:growth_mixture",
    "S13": "repeated:trajectories",
    "S14": "repeated:many_subjects",
    "S15": "large_data:many_variables",
    "S16": "release:run",
    "responses": "commands:families",
    "commands": "commands:commands",
    "formats": "commands:formats",
    "subject-coverage": "repeated:coverage",
    "three-step": "three_step:run",
    "search": "search:run",
    "recovery": "recovery:run",
    "agreement": "agreement:run",
    "families": "passes:families",
    "passes": "passes:against_the_machine",
    "wide": "wide:run",
    "coverage": "calibration:coverage",
    "lrt": "calibration:lrt_size",
    "sweep": "sweep:run",
    "imputation": "imputation:run",
    "pooled-mixture": "imputation:pooled_mixture",
    "mixed-imputation": "mixed_imputation:accuracy",
    "imputation-speed": "mixed_imputation:speed",
    "dp-growth": "dp:growth",
    "dp-mixing": "dp_defaults:mixing",
    "dp-coverage": "dp_defaults:coverage",
}
SPEED_TARGETS = [name for name in BENCHMARKS if name.startswith("S")]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"{', '.join(BENCHMARKS)}; by default the speed targets",
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that they run")
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared" / "data",
        help="the folder that holds covid.dta and the other files that README.md names",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    return arguments


def _rows(name: str, settings: Settings) -> Iterator[Row]:
    module, function = BENCHMARKS[name].split(":")
    yield from getattr(import_module(f"benchmarks.{module}"), function)(settings)


def _line(cells: list[object]) -> str:
    texts = (("yes" if cell else "**no**") if isinstance(cell, bool) else cell for cell in cells)
    return "| " + " | ".join(str(text).replace("|", r"\|") for text in texts) + " |"


def main() -> int:
    """The exit code is 1 if a benchmark could not finish. A missed target is only reported."""
    arguments, headings = _arguments(), []
    skipped, failed = [], []
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(arguments.quick, arguments.data.resolve(), Path(scratch))
        for name in arguments.names or SPEED_TARGETS:
            try:
                for row in _rows(name, settings):
                    if list(row) != headings:
                        headings = list(row)
                        print(f"\n{_line(headings)}\n{_line(['---'] * len(headings))}")
                    print(_line(list(row.values())), flush=True)
            except Skipped as reason:
                skipped.append(f"{name} was skipped: {reason}.")
            except Failed as reason:
                failed.append(f"{name} failed: {reason}")
    quick = ["With --quick the sizes are small, so the targets do not apply."] * arguments.quick
    for note in (*skipped, *failed, *quick):
        print(f"\n{note}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

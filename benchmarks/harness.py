"""Run one side of a benchmark in its own process, and describe the outcome as a row.

A benchmark is a function that takes `Settings` and yields rows. It raises `Skipped` if a peer or
a data file is absent, and `__main__.BENCHMARKS` gives it its name.
"""

import json
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

Row = dict[str, Any]
"""Values by column heading. Consecutive rows with the same headings print as one table."""

ROOT = Path(__file__).resolve().parent.parent
# These would hold OpenBLAS to the kernels of an older processor.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class Skipped(Exception):
    """A peer or a data file is absent."""


class Failed(Exception):
    """A process ended with an error, or passed its time cap."""


@dataclass(frozen=True)
class Settings:
    """What the command line chose."""

    quick: bool
    data: Path
    scratch: Path
    """A folder that is removed at the end."""

    def size[T](self, full: T, quick: T) -> T:
        """The one that applies."""
        return quick if self.quick else full

    def file(self, name: str) -> Path:
        """A data file that is not part of the project."""
        if not (path := self.data / name).is_file():
            raise Skipped(f"{name} is not in the --data folder")
        return path


@dataclass(frozen=True)
class Measured:
    """One process, from its start to its exit."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str

    @property
    def result(self) -> Any:
        """What it printed, as JSON."""
        return json.loads(self.output)


def measure(*command: object, cap: float = 900, codes: tuple[int, ...] = (0,)) -> Measured:
    """Run a command, which must exit with one of `codes` within `cap` seconds."""
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=environment, cwd=ROOT
        )
        timer = threading.Timer(cap, process.kill)
        timer.daemon = True
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if seconds >= cap:
            raise Failed(f"stopped at the cap of {cap:g} s")
        if process.returncode not in codes:
            raise Failed(f"exit {process.returncode}: {' '.join(errors.read().split())[-300:]}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measured(seconds, usage.ru_utime + usage.ru_stime, peak, output.read())


def median_run(run: Callable[[], Measured], repeats: int) -> Measured:
    """Of several runs, the one with the median time."""
    return sorted((run() for _ in range(repeats)), key=lambda one: one.seconds)[repeats // 2]


def flags(options: Mapping[str, object]) -> list[str]:
    """The API's keywords as the command's options."""
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def cwmglm(*arguments: object, cap: float = 900) -> Measured:
    """The installed command. Results that did not converge still count."""
    return measure(Path(sys.executable).with_name("cwmglm"), *arguments, cap=cap, codes=(0, 3))


def call(function: Callable[..., Any] | str, *arguments: object, cap: float = 900) -> Measured:
    """A module-level function in a new Python process. Arguments and result travel as JSON.

    `"module:function"` spares this process the import. A child's peak memory is never below its
    parent's, so this process should stay small.
    """
    named = function if isinstance(function, str) else f"{function.__module__}:{function.__name__}"
    program = (
        f"import json, pkgutil, sys; function = pkgutil.resolve_name({named!r}); "
        "print(json.dumps(function(*json.loads(sys.argv[1])), default=float))"
    )
    return measure(sys.executable, "-c", program, json.dumps(arguments, default=str), cap=cap)


def over_seeds(function: Callable[..., Any], count: int, *arguments: object) -> list[Any]:
    """`function(seed, *arguments)` for `count` seeds from 0, in one process for each core."""
    named, cores = f"{function.__module__}:{function.__name__}", os.cpu_count() or 1
    shares = [(count * i // cores, count * (i + 1) // cores) for i in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        runs = pool.map(lambda ends: call(_each_seed, named, ends, arguments, cap=7200), shares)
        return [result for run in runs for result in run.result]


def _each_seed(named: str, ends: list[int], arguments: list[Any]) -> list[Any]:
    function = pkgutil.resolve_name(named)
    return [function(seed, *arguments) for seed in range(*ends)]


def rscript(name: str, *arguments: object, cap: float = 900) -> Measured:
    """A script in `benchmarks/peers`."""
    return measure("Rscript", ROOT / "benchmarks" / "peers" / name, *arguments, cap=cap)


@cache
def has_r_package(package: str) -> bool:
    """Whether R is installed and has the package."""
    probe = ["Rscript", "-e", f"quit(status = !nzchar(system.file(package = '{package}')))"]
    return bool(shutil.which("Rscript")) and not subprocess.run(probe, check=False).returncode


def require_r(*packages: str) -> None:
    """Skip unless R has these, and jsonlite to report with."""
    if absent := [name for name in (*packages, "jsonlite") if not has_r_package(name)]:
        raise Skipped(f"R with {', '.join(absent)} is not installed")


def require_python(module: str) -> None:
    """Skip unless the module can be imported."""
    if find_spec(module) is None:
        raise Skipped(f"the Python module {module} is not installed")


def duration(seconds: float) -> str:
    """Three digits, in a unit that suits them."""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{three_digits(seconds * scale)} {unit}"


def three_digits(value: float) -> str:
    """A number without an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def comparison(
    name: str,
    work: str,
    peer: str,
    seconds: tuple[float, float],
    target: float,
    logliks: tuple[float, float] | None = None,
    *,
    slack: float = 0.002,
    also: tuple[str, bool] | None = None,
) -> Row:
    """A row of the table of speed targets. In each pair ours comes first.

    The target is met if the peer takes `target` times as long, our log-likelihood is no more than
    `slack` below the peer's, and the condition that `also` describes is true.
    """
    ratio = seconds[1] / seconds[0]
    note, holds = also or ("", True)
    as_high = logliks is None or logliks[0] >= logliks[1] - slack
    return {
        "#": name,
        "Work": work,
        "Peer": peer,
        "Our time": duration(seconds[0]),
        "Peer's time": duration(seconds[1]),
        "Ratio": f"{three_digits(ratio)}×",
        "Target": f"{target:.2g}×" if target < 1 else f"{target:g}×",
        "Our log-likelihood": f"{logliks[0]:.2f}" if logliks else "",
        "Peer's log-likelihood": f"{logliks[1]:.2f}" if logliks else "",
        "Also": note,
        "Met": ratio >= target and as_high and holds,
    }

"""S4, S5, S8 and S15: a million simulated rows and more."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import (
    Measured,
    Row,
    Settings,
    call,
    comparison,
    cwmglm,
    flags,
    median_run,
    require_python,
    require_r,
    rscript,
)

_VARIABLES, _K = 8, 5
_NORMAL = {"xnormal": "x*", "k": _K}


def simulated_file(settings: Settings, shape: Row, suffix: str = ".dta") -> Path:
    """`simulated.mixture(**shape)` on disk."""
    stem = "-".join(f"{name}{value}" for name, value in shape.items())
    if not (path := settings.scratch / (stem + suffix)).exists():
        call("benchmarks.simulated:write", path, shape)
    return path


def our_pass(shape: Row, options: Row, jobs: int | None = None) -> Row:
    """`timing.our_pass` in a child process."""
    return call("benchmarks.timing:our_pass", shape, options, jobs).result


def _shape(rows: int, **more: str) -> Row:
    return {"rows": rows, "variables": _VARIABLES, "k": _K, **more}


def _whole_command(settings: Settings, rows: int, repeats: int) -> Measured:
    data = simulated_file(settings, _shape(rows))
    options = flags(_NORMAL | {"vce": "none", "format": "json"})
    return median_run(lambda: cwmglm("fit", data, *options), settings.size(repeats, 1))


def normal_mixture(settings: Settings) -> Iterator[Row]:
    """S4."""
    require_python("sklearn")
    rows, name = settings.size(1_000_000, 30_000), "scikit-learn `GaussianMixture`"
    work = f"{rows:,} rows, 8 normal variables, k=5, VVV"
    ours = our_pass(_shape(rows), _NORMAL)
    peer = call("benchmarks.timing:scikit_learn_pass", _shape(rows), 10).result
    seconds, logliks = ((ours[key], peer[key]) for key in ("seconds", "loglik"))
    yield comparison("S4", f"{work}: a pass", name, seconds, 15, logliks)

    command, data = _whole_command(settings, rows, 3), simulated_file(settings, _shape(rows))
    script = call("benchmarks.timing:scikit_learn_fit", data, _VARIABLES, _K)
    seconds = command.seconds, script.seconds - script.result["uncharged"]
    logliks = command.result["loglik"], script.result["loglik"]
    yield comparison("S4", "The same: whole command, `--vce none`", name, seconds, 3, logliks)


def many_variables(settings: Settings) -> Iterator[Row]:
    """S15."""
    require_python("sklearn")
    rows, variables, k = settings.size(1_000_000, 30_000), 11, 4
    data = simulated_file(settings, {"rows": rows, "variables": variables, "k": k})
    options = flags({"xnormal": "x*", "k": k, "vce": "none", "format": "json"})
    ours = median_run(lambda: cwmglm("fit", data, *options), settings.size(3, 1))
    peer = call("benchmarks.timing:scikit_learn_fit", data, variables, k)
    yield comparison(
        "S15",
        f"{rows:,} rows, {variables} normal variables, k={k}, `--vce none`",
        "scikit-learn `GaussianMixture`",
        (ours.seconds, peer.seconds - peer.result["uncharged"]),
        6,
        (ours.result["loglik"], peer.result["loglik"]),
    )


def poisson_response(settings: Settings) -> Iterator[Row]:
    """S5. The log-likelihoods are those of the tenth that flexmix is given."""
    require_r("flexmix", "mvtnorm")
    rows, options = settings.size(1_000_000, 30_000), _NORMAL | {"y": "y", "family": "poisson"}
    whole, tenth = (_shape(count, family="poisson") for count in (rows, rows // 10))
    peer = rscript("flexmix.R", "passes", simulated_file(settings, tenth, ".csv"), _K, 10).result
    yield comparison(
        "S5",
        f"{rows:,} rows, the same with a Poisson response: a pass",
        "flexmix, a tenth of the rows scaled by 10",
        (our_pass(whole, options)["seconds"], 10 * peer["seconds"]),
        80,
        (our_pass(tenth, options)["loglik"], peer["loglik"]),
    )


def growth(settings: Settings) -> Iterator[Row]:
    """S8."""
    rows = settings.size(10_000_000, 300_000)
    small, large = _whole_command(settings, rows // 10, 3), _whole_command(settings, rows, 1)
    peak, allowed = large.peak_bytes / 1e6, 300 + 3 * 8 * _VARIABLES * rows / 1e6
    note = (
        f"{large.seconds / small.seconds:.1f} times as long, of 11 allowed; "
        f"peak memory {peak:,.0f} MB, of {allowed:,.0f}"
    )
    yield comparison(
        "S8",
        f"S4's whole command on {rows:,} rows",
        f"ours on {rows // 10:,} rows",
        (large.seconds, small.seconds),
        1 / 11,
        also=(note, peak < allowed),
    )

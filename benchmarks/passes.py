"""What one pass costs: by family, and against the arithmetic that it cannot avoid."""

from collections.abc import Iterator

from benchmarks.harness import Failed, Row, Settings, call, duration, three_digits
from benchmarks.large_data import our_pass
from cwmglm_cli.core.specification import FAMILIES

_MULTINOMIAL_LEVELS = 4
# Timing a pass needs parameters near the optimum, not at it.
_BRIEFLY = {"iterate": 3, "iterateglm": 5}


# Each has its family, its options, and how its response is `seen`.
_VARIANTS = {
    "poisson, 2 shared slopes": ("poisson", {"shared": "x1 x2"}, ""),
    "poisson, a term left out": ("poisson", {"omit": "2:x1"}, ""),
    "gaussian, shared slopes and dispersion": (
        "gaussian",
        {"shared": "x*", "equal_dispersion": True},
        "",
    ),
    "gaussian, dispersion regressor": ("gaussian", {"dispersion": "x1"}, ""),
    "gaussian, censored below": ("gaussian", {"ll": 0.5}, ""),
    "weibull, censored": ("weibull", {"event": "event"}, "event"),
    "gamma, censored": ("gamma", {"event": "event"}, "event"),
    "poisson, censored above": ("poisson", {"ul": 5}, ""),
    "nbinomial, censored above": ("nbinomial", {"ul": 5}, ""),
    "beta, censored above": ("beta", {"ul": 0.6}, ""),
    "poisson, truncated": ("poisson", {"truncate": 0}, "positive"),
    "nbinomial, truncated": ("nbinomial", {"truncate": 0}, "positive"),
    "poisson, hurdle": ("poisson", {"hurdle": True}, ""),
    "lognormal, hurdle": ("lognormal", {"hurdle": True}, "zeros"),
    "poisson, point mass": ("poisson", {"pointmass": 0}, ""),
    "zip, inflation regressor": ("zip", {"inflate": "x1"}, ""),
}


def families(settings: Settings) -> Iterator[Row]:
    """A mixture of 3 regressions on 4 regressors, so that the family is all of the cost."""
    sizes, poisson = settings.size((1000, 1_000_000), (1000, 20_000)), {}
    plain = {name: (name, {}, "") for name in sorted(FAMILIES, key=lambda name: name != "poisson")}
    for name, (family, more, seen) in (plain | _VARIANTS).items():
        share = _MULTINOMIAL_LEVELS if family == "multinomial" else 1
        row: Row = {"Response": name + f", for each of {share} levels" * (share > 1)}
        for rows in sizes:
            shape = {"rows": rows, "variables": 4, "k": 3, "family": family, "seen": seen}
            options = _BRIEFLY | {"y": "y", "x": "x*", "family": family} | more
            try:
                seconds = our_pass(shape, options)["seconds"] / share
                cells = duration(seconds), f"{seconds / poisson.setdefault(rows, seconds):.2f}"
            except Failed as reason:
                cells = str(reason), ""
            row[f"A pass, {rows:,} rows"], row[f"Times Poisson's, {rows:,}"] = cells
        yield row


def _arithmetic(rows: int, variables: int, k: int, family: str | None) -> tuple[int, int]:
    """A pass's operations in matrix products, and its calls of `exp` and `log`.

    Each feature of a row is multiplied and added once in the E-step and once in the M-step.
    """
    products = (variables + 1) * (variables + 2) // 2
    flops, exps = 4 * k * products, k + 1
    if family == "gaussian":
        flops += 4 * k * (variables + 2)
    if family == "poisson":
        flops += 4 * k * (variables + 1) + 2 * k * products
        exps += k
    return rows * flops, rows * exps


def against_the_machine(settings: Settings) -> Iterator[Row]:
    """On one thread, so that the floor and the pass have the same processor."""
    machine = call("benchmarks.timing:throughput").result
    yield {
        "Matrix product, one thread": f"{three_digits(machine['flops'] / 1e9)} GFLOP/s",
        "`exp`, one thread": f"{three_digits(machine['exps'] / 1e6)} million/s",
    }
    for rows, variables, k, family in (
        (1000, 3, 3, "poisson"),
        (1_000_000, 1, 3, None),
        (1_000_000, 8, 5, None),
        (1_000_000, 8, 5, "gaussian"),
        (1_000_000, 8, 5, "poisson"),
        (1_000_000, 8, 20, None),
        (100_000, 60, 5, None),
    ):
        rows = settings.size(rows, min(rows, 5000))
        shape = {"rows": rows, "variables": variables, "k": k, "family": family}
        options = _BRIEFLY | {"xnormal": "x*", "y": family and "y", "family": family}
        alone, together = (our_pass(shape, options, jobs)["seconds"] for jobs in (1, None))
        flops, exps = _arithmetic(**shape)
        floors = flops / machine["flops"], exps / machine["exps"]
        yield {
            "Rows": f"{rows:,}",
            "Normal variables": variables,
            "k": k,
            "Response": family or "none",
            "Products at full speed": duration(floors[0]),
            "`exp` at full speed": duration(floors[1]),
            "A pass, one thread": duration(alone),
            "Times the floor": three_digits(alone / sum(floors)),
            "A pass, all cores": duration(together),
        }

"""Whether intervals cover, and the test of k rejects, as often as they claim on simulated data."""

import math
from collections.abc import Iterator
from itertools import product
from statistics import fmean
from typing import Any

from benchmarks.harness import Row, Settings, over_seeds

# Normal intervals are asymptotic, so two sizes show how soon they hold.
_SIZES = (1000, 4000)
_FAMILIES = ("gaussian", "poisson")
_BOOTSTRAP_REPS = 100
# With 19 replicates p can be exactly 0.05 and 0.10.
_LRT_REPS = 19
_LRT_ROWS = 200
# By block and term: the values in class 1 and in class 2.
_TRUTH = {
    ("prior", "prior"): (0.6, 0.4),
    ("mean", "x"): (-0.5, 1.0),
    ("cov", "x,x"): (1.0, 0.64),
    ("glm", "_cons"): (0.5, 1.8),
    ("glm", "x"): (0.4, -0.3),
    ("dispersion", "variance"): (0.36, 0.25),
}


def _draw(seed: int, rows: int, family: str, k: int) -> Any:
    """Rows from the first `k` classes of `_TRUTH`."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(seed)
    classes = (rng.random(rows) < _TRUTH["prior", "prior"][1] * (k - 1)).astype(int)
    _, mean, spread, intercept, slope, variance = (np.array(v)[classes] for v in _TRUTH.values())
    x = rng.normal(mean, np.sqrt(spread))
    eta = intercept + slope * x
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta, np.sqrt(variance))
    return pd.DataFrame({"x": x, "y": y, "truth": classes + 1})


def intervals(seed: int, family: str, rows: int) -> Row | None:
    """For one data set and each method, which parameters' 95% intervals hold the truth.

    The fit starts from the true classes, which also fixes their order.
    """
    from cwmglm_cli import FitError, bootstrap, fit

    data = _draw(seed, rows, family, 2)
    options = {"y": "y", "xnormal": "x", "family": family, "initial": "truth", "jobs": 1}
    try:
        fits = {vce: fit(data, vce=vce, **options) for vce in ("oim", "robust")}
        fits["bootstrap"] = bootstrap(fits["oim"], data, reps=_BOOTSTRAP_REPS, seed=seed, jobs=1)
    except FitError:
        return None
    covered = {
        name: [_covers(row) for row in one.estimate_rows() if row["block"] != "response"]
        for name, one in fits.items()
    }
    return {"covered": covered, "entropy": fits["oim"].entropy}


def _covers(row: Row) -> bool:
    truth = _TRUTH[row["block"], row["term"]][row["class"] - 1]
    return row["ci_low"] is not None and row["ci_low"] <= truth <= row["ci_high"]


def coverage(settings: Settings) -> Iterator[Row]:
    """The target is 93% to 97% for every parameter."""
    count = settings.size(1000, 10)
    for rows, family in product(_SIZES, _FAMILIES):
        results = [result for result in over_seeds(intervals, count, family, rows) if result]
        for method in results[0]["covered"]:
            by_parameter = zip(*(result["covered"][method] for result in results), strict=True)
            shares = [fmean(hits) for hits in by_parameter]
            within = sum(0.93 <= share <= 0.97 for share in shares)
            yield {
                "Rows": f"{rows:,}",
                "Response": family,
                "Intervals": method,
                "Data sets fitted": f"{len(results):,} of {count:,}",
                "Mean entropy": f"{fmean(result['entropy'] for result in results):.2f}",
                "Coverage": f"{fmean(shares):.1%}",
                "Lowest": f"{min(shares):.1%}",
                "Highest": f"{max(shares):.1%}",
                "Parameters within 93% to 97%": f"{within} of {len(shares)}",
                "Met": within == len(shares),
            }


def p_value(seed: int, family: str) -> float | None:
    """The test of one class against two, on data that have one."""
    from cwmglm_cli import select

    options = {"y": "y", "xnormal": "x", "family": family, "vcov": "VVV", "vce": "none"}
    data = _draw(seed, _LRT_ROWS, family, 1)
    tests = select(data, k="1/2", lrt=_LRT_REPS, seed=seed, jobs=1, **options).lrt
    return tests[0].p if tests else None


def lrt_size(settings: Settings) -> Iterator[Row]:
    """The target is a rate within 1.96 simulation errors of the level."""
    count = settings.size(150, 2)
    for family in _FAMILIES:
        values = [p for p in over_seeds(p_value, count, family) if p is not None]
        for level in (0.05, 0.10):
            rate = fmean(p <= level + 1e-9 for p in values)
            margin = 1.96 * math.sqrt(level * (1 - level) / len(values))
            yield {
                "Response": family,
                "Data sets tested": f"{len(values):,} of {count:,}",
                "Level": f"{level:.0%}",
                "Rejected": f"{rate:.1%}",
                "Range of chance": f"{max(0, level - margin):.1%} to {level + margin:.1%}",
                "Mean p": f"{fmean(values):.3f}",
                "Met": abs(rate - level) <= margin,
            }

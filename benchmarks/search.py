"""How often the default search reaches the best sound optimum known on `covid.dta`."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.harness import (
    Row,
    Settings,
    duration,
    has_r_package,
    over_seeds,
    require_r,
    rscript,
)
from benchmarks.small_data import COVID, as_csv

# The highest known without a collapsed class.
_BEST_KNOWN = {2: -9803.38, 3: -9399.33, 4: -9123.00, 5: -8968.24}
# The optima are known to two decimals, and flexCWM stops a little short of them.
_CLOSE = 0.05


def our_search(seed: int, path: str, k: int) -> Row:
    """The default fit on one thread."""
    import pandas as pd

    from cwmglm_cli import FitError, fit

    data = pd.read_stata(path, convert_categoricals=False)
    started = time.perf_counter()
    try:
        loglik = fit(data, k=k, seed=seed, vce="none", jobs=1, **COVID).loglik
    except FitError:
        loglik = None
    return {"loglik": loglik, "seconds": time.perf_counter() - started}


def _row(program: str, k: int, results: list[Row]) -> Row:
    found, best = sorted(r["loglik"] for r in results if r["loglik"]), _BEST_KNOWN[k]
    return {
        "k": k,
        "Best known": f"{best:.2f}",
        "Program": program,
        "Seeds": len(results),
        "Reached it": sum(abs(loglik - best) <= _CLOSE for loglik in found),
        "Higher": sum(loglik > best + _CLOSE for loglik in found),
        "Failed": len(results) - len(found),
        "Lowest": f"{found[0]:.2f}" if found else "",
        "Median": f"{median(found):.2f}" if found else "",
        "Highest": f"{found[-1]:.2f}" if found else "",
        "Median time": duration(median(r["seconds"] for r in results)),
    }


def run(settings: Settings) -> Iterator[Row]:
    """Ours, and flexCWM's default start if that package is installed."""
    data, seeds = settings.file("covid.dta"), settings.size(20, 2)
    for k in settings.size(list(_BEST_KNOWN), [2, 3]):
        yield _row("cwmglm", k, over_seeds(our_search, seeds, data, k))
        if has_r_package("flexCWM") and has_r_package("jsonlite"):
            peer = rscript("flexcwm.R", as_csv(settings, "covid.dta"), k, seeds)
            yield _row("flexCWM", k, peer.result)
    require_r("flexCWM")

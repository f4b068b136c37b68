"""`impute` with its defaults: error and time beside scikit-learn, and the coverage of `--m 20`."""

import time
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import (
    ROOT,
    Failed,
    Row,
    Settings,
    call,
    duration,
    over_seeds,
    require_python,
)

_BLANK_SHARE = 0.2
_PEERS = ("IterativeImputer", "KNNImputer")
_CAP_SECONDS = 60
# A data set, and how many of its rows; None is all.
_CASES = (
    *(("simulated clusters", rows) for rows in (1000, 100_000)),
    *(("photograph's pixels", rows) for rows in (1000, 100_000)),
    *((name, None) for name in ("penguins", "wine", "diabetes", "breast cancer")),
)
_DESIGNS = {
    "Clustered regressors; blanks at random given y": {"_cons": 1.0, "a": 1.0, "b": -0.5},
    "A binary regressor; blanks in all": {"_cons": 1.0, "a": 1.0, "b": 0.5},
}


def run(settings: Settings) -> Iterator[Row]:
    """Times are the CPU seconds of the call alone, on one thread."""
    yield from coverage(settings)
    yield from beside_scikit_learn(settings)


def beside_scikit_learn(settings: Settings) -> Iterator[Row]:
    """The root mean squared error of the filled cells, in standard deviations."""
    require_python("sklearn")
    for name, rows in settings.size(_CASES, (_CASES[0], _CASES[4])):
        ours = call(fill, "ours", name, rows).result
        row: Row = {"Data": name, "Size": ours["size"], "Mixture": ours["mixture"]}
        row |= {"Our error": f"{ours['error']:.3f}", "Our time": duration(ours["seconds"])}
        finished = []
        for peer in _PEERS:
            try:
                finished.append(found := call(fill, peer, name, rows, cap=_CAP_SECONDS).result)
                error, seconds = f"{found['error']:.3f}", duration(found["seconds"])
            except Failed as reason:
                error, seconds = "", str(reason)
            row |= {f"{peer} error": error, f"{peer} time": seconds}
        yield row | {
            "Lowest error": all(ours["error"] < peer["error"] for peer in finished),
            "Half the time": all(2 * ours["seconds"] <= peer["seconds"] for peer in finished),
        }


def fill(method: str, name: str, rows: int | None) -> dict:
    """Standardised columns, as KNNImputer needs, with cells blanked completely at random."""
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(0)
    truth = _values(name, rows, rng)
    truth = (truth - truth.mean(axis=0)) / truth.std(axis=0)
    blank = rng.random(truth.shape) < _BLANK_SHARE
    frame = pd.DataFrame(np.where(blank, np.nan, truth)).add_prefix("x")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        _impute(method, frame[:100])  # Imports are not charged to anyone.
        times = []
        while len(times) < 5 and sum(times) < 3:
            started = time.process_time()
            filled, mixture = _impute(method, frame)
            times.append(time.process_time() - started)
    error = np.sqrt(np.mean((filled - truth)[blank] ** 2))
    size = f"{len(truth):,} × {truth.shape[1]}"
    return {"error": error, "seconds": np.median(times), "mixture": mixture, "size": size}


def _impute(method: str, frame: pd.DataFrame) -> tuple[np.ndarray, str]:
    if method == "ours":
        import cwmglm_cli

        result = cwmglm_cli.impute(frame, xnormal="x*", jobs=1)
        mixture = f"k = {result.fit.k}, {result.fit.specification.vcov}"
        return result.data[frame.columns].to_numpy(), mixture
    from sklearn import impute
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401

    return getattr(impute, method)().fit_transform(frame), ""


def _values(name: str, rows: int | None, rng: np.random.Generator) -> np.ndarray:
    """The real data are scikit-learn's bundled sets, and the Palmer penguins."""
    from sklearn import datasets

    if name == "simulated clusters":
        means, shapes = rng.normal(0, 2.5, (4, 8)), rng.normal(0, 8**-0.5, (4, 8, 8))
        classes = rng.integers(4, size=rows)
        within = np.einsum("rab,rb->ra", shapes[classes], rng.normal(size=(rows, 8)))
        return means[classes] + within + rng.normal(0, 0.3, (rows, 8))
    if name == "photograph's pixels":
        colours = datasets.load_sample_image("china.jpg").reshape(-1, 3)
        return rng.choice(colours, rows, replace=False).astype(float)
    if name == "penguins":
        return pd.read_csv(ROOT / "data/penguins.csv").filter(regex="_mm|_g").dropna().to_numpy()
    values = getattr(datasets, f"load_{name.replace(' ', '_')}")().data
    return np.delete(values, 1, axis=1) if name == "diabetes" else values  # Without the binary sex.


def coverage(settings: Settings) -> Iterator[Row]:
    """Of the 95% intervals of a linear regression, pooled by Rubin's rules."""
    for (design, truth), samples in zip(_DESIGNS.items(), (600, 400), strict=True):
        samples = settings.size(samples, 4)
        found = np.array(over_seeds(one_sample, samples, design))
        for index, (term, value) in enumerate(truth.items()):
            estimates, reaches = found[..., index].T
            covered = np.mean(np.abs(estimates - value) <= reaches)
            yield {
                "Design": design,
                "Samples": samples,
                "Term": term,
                "Truth": value,
                "Mean estimate": f"{estimates.mean():.3f}",
                "Coverage": f"{covered:.1%}",
                "Within 3 standard errors of 95%": bool(
                    abs(covered - 0.95) <= 3 * np.sqrt(0.95 * 0.05 / samples)
                ),
            }


def one_sample(seed: int, design: str) -> list:
    """300 simulated rows: the pooled coefficients, and the half-widths of their intervals."""
    import cwmglm_cli

    rng, rows, truth = np.random.default_rng(seed), 300, _DESIGNS[design]
    second = rng.random(rows) < 0.4
    a = rng.normal(3 * second, 1)
    binary = "binary" in design
    b = 1.0 * (rng.random(rows) < 0.5) if binary else rng.normal(a * np.where(second, -0.5, 0.8))
    y = rng.normal(truth["_cons"] + truth["a"] * a + truth["b"] * b)
    frame = pd.DataFrame({"y": y, "a": a, "b": b})
    if binary:
        frame = frame.mask(rng.random(frame.shape) < 0.2)
    else:
        chances = 0.6 / (1 + np.exp(-(y - y.mean()) / y.std()))
        frame[["a", "b"]] = frame[["a", "b"]].mask(rng.random((rows, 2)) < chances[:, None])
    long = cwmglm_cli.impute(frame, m=20, seed=seed, jobs=1).data
    return [part.tolist() for part in pooled_regression(long, "y", ["a", "b"])]


def one_mixture(seed: int) -> list:
    """Two lines on 600 rows, with 30% of each regressor blank: pooled estimates and intervals."""
    import cwmglm_cli

    rng, rows = np.random.default_rng(seed), 600
    x, b, second = rng.normal(size=rows), rng.integers(2, size=rows), rng.random(rows) < 0.35
    y = rng.normal(np.where(second, 4 - x, x + b), 0.7)
    frame = pd.DataFrame({"y": y, "x": x, "b": b})
    frame[["x", "b"]] = frame[["x", "b"]].mask(rng.random((rows, 2)) < 0.3)
    long = cwmglm_cli.impute(frame, m=10, seed=seed, jobs=1).data
    fit = cwmglm_cli.fit(long, y="y", x="x b", k=2, pool=True, ndraw=4, jobs=1)
    slopes = fit.estimates.query("block == 'glm'")
    return slopes[["estimate", "ci_low", "ci_high"]].to_numpy().tolist()


def pooled_mixture(settings: Settings) -> Iterator[Row]:
    """Of `impute --m 10` and `fit --pool`."""
    found = np.array(over_seeds(one_mixture, settings.size(300, 2)))
    terms = [f"Class {j}: {term}" for j in (1, 2) for term in ("_cons", "x", "b")]
    for term, value, own in zip(terms, (0, 1, 1, 4, -1, 0), found.swapaxes(0, 1), strict=True):
        covered = np.mean((own[:, 1] <= value) & (value <= own[:, 2]))
        mean = f"{own[:, 0].mean():.3f}"
        yield {"Term": term, "Truth": value, "Mean estimate": mean, "Coverage": f"{covered:.1%}"}


def pooled_regression(long: pd.DataFrame, y: str, x: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients, intercept first, and 95% half-widths (Barnard and Rubin's df)."""
    from scipy.special import stdtrit

    estimates, variances = [], []
    for _, rows in long[long[".imp"] > 0].groupby(".imp"):
        design = np.column_stack([np.ones(len(rows)), rows[x]])
        spare = len(rows) - design.shape[1]
        coefficients, squares = np.linalg.lstsq(design, rows[y])[:2]
        estimates.append(coefficients)
        variances.append(np.diag(np.linalg.inv(design.T @ design)) * squares / spare)
    m = len(estimates)
    between = (1 + 1 / m) * np.var(estimates, axis=0, ddof=1)
    total = np.mean(variances, axis=0) + between
    lost = between / total
    freedom = 1 / (lost**2 / (m - 1) + (spare + 3) / ((spare + 1) * spare * (1 - lost)))
    return np.mean(estimates, axis=0), stdtrit(freedom, 0.975) * np.sqrt(total)

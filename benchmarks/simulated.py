"""Seeded data with known classes. Only child processes import this, so the parent stays small."""

from pathlib import Path

import numpy as np
import pandas as pd


def mixture(
    rows: int,
    variables: int,
    k: int,
    family: str | None = None,
    levels: int = 0,
    unused: int = 0,
    seen: str = "",
) -> pd.DataFrame:
    """Correlated normal `x1`, `x2`, ..., the true `class`, and with a `family` the response `y`.

    `levels` adds the factor `g`, and `unused` that many columns of noise. The parameters do not
    depend on `rows`. `seen` makes 30% of the rows `zeros`, or adds an `event` that 30% lack, or
    makes counts `positive`.
    """
    rng = np.random.default_rng([variables, k])
    priors = rng.dirichlet(np.full(k, 20))
    means = rng.normal(0, 3 / np.sqrt(variables), (k, variables))
    roots = np.eye(variables) + rng.normal(0, 0.4 / np.sqrt(variables), (k, variables, variables))
    slopes = rng.normal(0, 0.3 / np.sqrt(variables), (k, variables))
    intercepts, effects = np.linspace(0, 2, k), rng.normal(0, 0.2, levels)

    classes = rng.choice(k, rows, p=priors)
    x, eta = np.empty((variables, rows)), np.empty(rows)
    for j in range(k):
        own = np.flatnonzero(classes == j)
        noise = roots[j] @ rng.standard_normal((variables, len(own)))
        x[:, own], eta[own] = means[j, :, None] + noise, intercepts[j] + slopes[j] @ noise
    columns = dict(zip(names(variables), x, strict=True)) | {"class": classes.astype(np.int8) + 1}
    if levels:
        columns["g"] = rng.integers(levels, size=rows, dtype=np.int32)
        eta += effects[columns["g"]]
    if family:
        columns["y"] = response(family, eta, rng).astype(float)
        if seen == "event":
            columns["event"] = 1.0 * (rng.random(rows) < 0.7)
        elif seen == "zeros":
            columns["y"] *= rng.random(rows) < 0.7
        elif seen == "positive":
            columns["y"] += 1
    columns |= {f"u{i}": rng.random(rows, np.float32) for i in range(unused)}
    return pd.DataFrame(columns, copy=False)


def names(variables: int) -> list[str]:
    """The normal variables of `mixture`."""
    return [f"x{i}" for i in range(1, variables + 1)]


def response(family: str, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws from a family at the linear predictor `eta`. Categories have four levels."""
    mean, rows = np.exp(eta), len(eta)
    draws = {
        "gaussian": lambda: rng.normal(eta, 0.5),
        "t": lambda: eta + 0.5 * rng.standard_t(5, rows),
        "poisson": lambda: rng.poisson(mean),
        "nbinomial": lambda: rng.negative_binomial(4, 4 / (4 + mean)),
        "binomial": lambda: rng.logistic(eta - 1) > 0,
        "gamma": lambda: rng.gamma(4, mean / 4),
        "igaussian": lambda: rng.wald(mean, 10),
        "multinomial": lambda: rng.gumbel(np.outer(eta - 1, [0, 1, -1, 0.5])).argmax(axis=1),
        "nb1": lambda: rng.negative_binomial(mean, 0.5),
        "lognormal": lambda: rng.lognormal(eta, 0.5),
        "weibull": lambda: mean * rng.weibull(2, rows),
        "beta": lambda: rng.beta(2 * mean, 6).clip(1e-9),
        "ordinal": lambda: np.searchsorted([0, 1, 2], rng.logistic(eta)),
        "zip": lambda: draws["poisson"]() * (rng.random(rows) > 0.2),
        "zinb": lambda: draws["nbinomial"]() * (rng.random(rows) > 0.2),
    }
    return draws[family]()


def write(path: str, shape: dict) -> None:
    """Save `mixture(**shape)` with pandas, in the format of the extension."""
    frame, suffix = mixture(**shape), Path(path).suffix
    if suffix == ".dta":
        frame.rename(columns={"class": "class_"}).to_stata(path, write_index=False, version=118)
    else:
        getattr(frame, f"to_{suffix[1:]}")(path, index=False)

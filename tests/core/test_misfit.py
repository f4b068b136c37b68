"""The warnings of `fit` about a response that the model does not describe."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli


def misfit(data, line, **options):
    return " ".join(w for w in cwmglm_cli.fit(data, line, **options).warnings if "Poor fit" in w)


@pytest.fixture(scope="module")
def faults():
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    return pd.DataFrame(
        {
            "x": x,
            "bent": x**2 + rng.normal(size=3000),
            "spread": rng.negative_binomial(2, 0.2, 3000),
            "zeros": rng.poisson(3, 3000) * (rng.random(3000) > 0.2),
        }
    )


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("bent x, k(1)", "still follow x", "bent c.x##c.x, k(1)"),
        ("spread, family(poisson) k(1)", "--family nbinomial", "spread, family(nbinomial) k(1)"),
        ("zeros, family(poisson) k(1)", "--family zip", "zeros, family(zip) k(1)"),
    ],
)
def test_fit_names_the_fault_until_it_is_mended(faults, wrong, advice, right):
    assert advice in misfit(faults, wrong)
    assert misfit(faults, right) == ""


def test_true_models_are_seldom_faulted():
    faulted = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x, second = rng.normal(size=400), rng.random(400) < 0.4
        y = rng.poisson(np.exp(np.where(second, 2 - 0.3 * x, 0.5 * x)))
        data = pd.DataFrame({"y": y, "x": x, "second": second, "w": rng.lognormal(size=400)})
        weights = {"pweight": "w"} if seed % 2 else {}
        faulted += bool(misfit(data, "y x, family(poisson)", initial="second", **weights))
    assert faulted <= 2


def test_weights_give_the_warnings_of_repeated_rows(faults):
    table = faults.groupby("zeros").size().reset_index(name="count")
    line = "zeros, family(poisson) k(1)"
    assert misfit(table, line, fweight="count") == misfit(faults, line) != ""

"""Advice that names the option to use."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli


def items(missing):
    rng = np.random.default_rng(0)
    chances = np.where(rng.random((400, 1)) < 0.5, 0.15, 0.85)
    answers = pd.DataFrame(1.0 * (rng.random((400, 5)) < chances), columns=list("abcde"))
    answers.iloc[:missing, 0] = np.nan
    return answers


@pytest.mark.parametrize(
    ("missing", "options", "warned"),
    [(80, {}, True), (4, {}, False), (80, {"missing": "em"}, False)],
)
def test_many_rows_lost_to_missing_items_are_pointed_out(missing, options, warned):
    fit = cwmglm_cli.fit(items(missing), xbinomial="a b c d e", **options)
    assert any(text.startswith("80 of 400 rows were left out") for text in fit.warnings) == warned


def test_a_binary_response_that_collapses_as_a_gaussian_is_sent_to_the_binomial():
    data = items(0).assign(x=np.random.default_rng(1).normal(size=400))
    with pytest.raises(cwmglm_cli.FitError, match="a is always 0 or 1: try --family binomial"):
        cwmglm_cli.fit(data, y="a", x="x")

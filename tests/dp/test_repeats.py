"""Rows that repeat each other must not each become a cluster."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from cwmglm_cli.core.dp.target import repeat_variances


def test_a_repeated_row_is_as_wide_as_the_gap_to_the_nearest_other():
    values = np.array([[0, 0, 0, 1, 5, 5], [0, 0, 3, 0.5, 5, 5]])
    assert repeat_variances(values) == pytest.approx(np.array([1, 1, 0, 0, 4.5, 4.5]) ** 2 / 12)
    assert not repeat_variances(np.ones((2, 4))).any()


@pytest.mark.parametrize("copies_the_response", [True, False])
def test_tripled_rows_keep_their_two_groups(copies_the_response):
    rng = np.random.default_rng(5)
    group = np.tile(np.arange(150) % 2, 3)
    a, b, noise = np.tile(rng.normal(size=(3, 150)), 3) + np.outer([8, 8, 0], group)
    noise = noise if copies_the_response else rng.normal(size=450)
    data = pd.DataFrame({"a": a, "b": b, "y": a - b + noise})
    result = cwm.dp(data, y="y", x="a b", iterate=400, chains=2)
    assert result.traces["k"].max() < 60
    assert sum(result.fit.sizes[:4]) > 350
    assert np.sqrt(np.mean((result.predictions.yhat - (a - b)) ** 2)) < 0.4

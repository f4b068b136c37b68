"""Edge cases of the M-step and of the information."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli
from cwmglm_cli.core.analysis.free_directions import Block
from cwmglm_cli.core.analysis.information import _invert


def test_an_item_that_one_known_class_never_answered_is_fitted():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(1.0 * (rng.random((200, 2)) < 0.4), columns=["a", "b"])
    data["group"] = np.arange(200) % 2
    data.loc[data.group == 1, "b"] = np.nan
    fit = cwmglm_cli.fit(data, xbinomial="a b", labels="group", missing="em")
    shares = data.groupby("group").transform("mean")
    cells = np.where(data[["a", "b"]] == 1, shares, 1 - shares)
    assert fit.loglik == pytest.approx(np.nansum(np.log(cells)) + 200 * np.log(0.5))


def test_an_information_that_is_singular_to_rounding_is_not_inverted():
    for roots in np.random.default_rng(0).normal(size=(100, 8, 7)):
        observed = roots @ roots.T
        complete = Block(np.arange(8), observed + np.eye(8))
        assert _invert(observed, [complete])[1].shape == (8, 1)


def test_a_spherical_model_fits_its_starting_classes_as_fully_as_any():
    """In one variable VII is VVV."""
    rng = np.random.default_rng(0)
    group = np.arange(400) % 2
    x = rng.normal(4 * group)
    data = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(4 * group - x / 8)), "group": group})
    options = {"y": "y", "family": "poisson", "xnormal": "x", "initial": "group", "iterate": 20}
    spherical, free = (cwmglm_cli.fit(data, vcov=vcov, **options) for vcov in ("VII", "VVV"))
    assert spherical.trace[0] == pytest.approx(free.trace[0], abs=0.01)


def test_a_direction_with_no_information_leaves_the_others_their_variances():
    for roots in np.random.default_rng(0).normal(size=(20, 4, 9)):
        known = roots @ roots.T
        observed, complete = (np.insert(np.insert(m, 2, 0, 0), 2, 0, 1) for m in (known, 2 * known))
        inverse, flat = _invert(observed, [Block(np.arange(5), complete)])
        assert np.abs(flat[:, 0]) / np.linalg.norm(flat) == pytest.approx(np.eye(5)[2], abs=1e-6)
        assert np.delete(np.delete(inverse, 2, 0), 2, 1) == pytest.approx(np.linalg.inv(known))

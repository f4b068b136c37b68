"""A model saved in format 1 must keep working. The files were written, from the project's root, by

cwmglm fit data/admissions.dta --y los --family poisson --xnormal age --xmultinomial ward --k 3
--save tests/cli/format1.json

cwmglm dp data/penguins.csv --y body_mass_g --x bill_depth_mm --iterate 400 --chains 2 --keep 20
--save tests/cli/format1_dp.json
"""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import admissions

DP_MODEL = Path(__file__).with_name("format1_dp.json")


def densities(estimates, data):
    """For each class: prior × covariate density, and the response's mean; by scipy alone."""
    for _, own in pd.DataFrame(estimates).groupby("class"):
        value = own.set_index(["block", "term"])["estimate"]
        wards = [f"{ward:.0f}.ward" for ward in data.ward]
        shift = value["glm"].reindex(wards, fill_value=0).to_numpy()
        age = data.age.to_numpy(float)
        normal = stats.norm.pdf(age, value["mean", "age"], value["cov", "age,age"] ** 0.5)
        yield (
            value["prior", "prior"] * normal * value["multinomial"][wards].to_numpy(),
            np.exp(value["glm", "_cons"] + value["glm", "age"] * age + shift),
        )


def test_it_is_format_1_and_shows(cwmglm, tmp_path):
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 1
    shown = cwmglm("show model.json")
    assert shown.code == 0
    assert "los ~ age + i.ward" in shown.out
    assert "  Surgical " in shown.out


def test_predictions_follow_from_the_shown_estimates(cwmglm):
    shown, data = cwmglm("show model.json --format json").json, admissions()
    covariates, means = map(np.array, zip(*densities(shown["estimates"], data), strict=True))
    joint = covariates * stats.poisson.pmf(data.los, means)
    assert np.log(joint.sum(0)).sum() == pytest.approx(shown["loglik"], abs=1e-3)

    found = pd.read_csv(io.StringIO(cwmglm("predict model.json admissions.dta").out))
    np.testing.assert_allclose(found.filter(like="posterior").T, joint / joint.sum(0), atol=1e-5)
    np.testing.assert_allclose(found.yhat, (covariates * means).sum(0) / covariates.sum(0), 1e-5)
    np.testing.assert_allclose(found.logdensity, np.log(joint.sum(0)), 1e-5)


def test_a_dp_model_of_format_1_shows(cwmglm):
    document = json.loads(DP_MODEL.read_text())
    assert (document["version"], document["kind"]) == (1, "dp")
    shown = cwmglm("show", DP_MODEL)
    assert shown.code == 3  # Its chains are short, to keep the file small.
    assert "body_mass_g ~ bill_depth_mm" in shown.out
    assert "342 used of 344" in shown.out


def test_dp_predictions_follow_from_the_documented_layout(cwmglm):
    model = json.loads(DP_MODEL.read_text())["model"]
    x, y = (model["codebook"]["variables"][name] for name in ("bill_depth_mm", "body_mass_g"))
    z = (pd.read_csv("penguins.csv").bill_depth_mm.to_numpy() - x["centre"]) / x["scale"]
    atoms = np.frombuffer(base64.b64decode(model["draws"]["packed_atoms"]), "<f8").reshape(-1, 7, 1)
    curves = []
    for mixture in np.split(atoms, np.cumsum(model["draws"]["counts"])[:-1]):
        weight, mean, variance, _, intercept, slope, _ = mixture.swapaxes(0, 1)
        shares = weight * stats.norm.pdf(z, mean, variance**0.5)
        curves.append(y["centre"] + (shares * (intercept + slope * z)).sum(0) / shares.sum(0))

    found = pd.read_csv(io.StringIO(cwmglm("predict", DP_MODEL, "penguins.csv").out))
    np.testing.assert_allclose(found.yhat, np.mean(curves, axis=0), 1e-6)
    np.testing.assert_allclose(found.yhat_low, np.quantile(curves, 0.025, axis=0), 1e-6)

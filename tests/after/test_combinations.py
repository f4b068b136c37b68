"""The covariance of the estimates, and what `lincom` and `test` make of it."""

import random

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cwmglm_cli as cwm
from tests.support import admissions, estimates

OPTIONS = {"y": "los", "family": "poisson", "x": "age severity i.ward"}
NAMES = ["[1]_cons", "[1]age", "[1]severity"]
PEER_NAMES = ["Intercept", "age", "severity"]


@pytest.fixture(scope="module")
def data():
    return admissions().astype({"age": float, "severity": float, "ward": int})


@pytest.fixture(scope="module")
def one(data):
    return cwm.fit(data, k=1, **OPTIONS)


@pytest.fixture(scope="module")
def peer(data):
    return smf.poisson("los ~ age + severity + C(ward)", data)


@pytest.fixture(scope="module")
def three(data):
    return cwm.fit(data, y="los", family="poisson", xnormal="age severity", shared="severity", k=3)


@pytest.mark.parametrize("vce", ["oim", "robust", "cluster"])
def test_the_matrix_is_statsmodels(data, peer, vce):
    theirs, factor, ours = {
        "oim": ({}, 1, {}),
        "robust": ({"cov_type": "HC0"}, 1000 / 999, {"vce": "robust"}),
        "cluster": (
            {"cov_type": "cluster", "cov_kwds": {"groups": data.hospital, "use_correction": False}},
            25 / 24,
            {"cluster": "hospital"},
        ),
    }[vce]
    expected = peer.fit(disp=0, **theirs).cov_params().loc[PEER_NAMES, PEER_NAMES] * factor
    found = cwm.fit(data, k=1, **OPTIONS, **ours).covariance.loc[NAMES, NAMES]
    np.testing.assert_allclose(found, expected, 1e-5)


def test_its_diagonal_gives_the_errors_also_after_saving_and_resampling(data, three, tmp_path):
    for fit in (three, cwm.bootstrap(three, data, reps=30)):
        cwm.save(fit, tmp_path / "model.json")
        matrix = cwm.load(tmp_path / "model.json").covariance
        np.testing.assert_allclose(np.sqrt(np.diag(matrix)), fit.estimates.se, 1e-6)


def test_a_joint_test_and_a_ratio_are_statsmodels(one, peer):
    fitted = peer.fit(disp=0)
    expected = fitted.wald_test("age = 0.01, severity = 2 * age", scalar=True)
    found = cwm.test(one, "age = 0.01", "severity = 2*age")
    assert (found.chi2, found.df) == pytest.approx((expected.statistic, 2), 1e-5)
    wards = fitted.wald_test_terms(scalar=True).table.loc["C(ward)"]
    assert cwm.test(one, "i.ward").chi2 == pytest.approx(wards.statistic, 1e-5)
    a, s = fitted.params[["age", "severity"]]
    slopes = np.array([1 / s, -a / s**2]) * np.exp(a / s)
    variance = slopes @ fitted.cov_params().loc[PEER_NAMES[1:], PEER_NAMES[1:]] @ slopes
    ratio = cwm.lincom(one, "exp(age / severity)").estimates.iloc[0]
    assert (ratio.estimate, ratio.se) == pytest.approx((np.exp(a / s), variance**0.5), 1e-5)


def test_equal_coefficients_across_classes(three):
    names = [f"[{j}]age" for j in (1, 2, 3)]
    slopes = np.array([estimates(three, "glm", class_=j)["age"] for j in (1, 2, 3)])
    contrasts = np.diff(np.eye(3), axis=0)
    gaps, matrix = contrasts @ slopes, contrasts @ three.covariance.loc[names, names].to_numpy()
    chi2 = gaps @ np.linalg.solve(matrix @ contrasts.T, gaps)
    redundant = cwm.test(three, "[1]age = [2]age = [3]age", "[2]age = [3]age")
    assert (redundant.chi2, redundant.df) == pytest.approx((chi2, 2))


def test_what_the_model_fixes_has_no_error(three):
    result = cwm.lincom(three, "[1]severity - [2]severity", "[1]prior + [2]prior + [3]prior")
    np.testing.assert_allclose(result.estimates.estimate, [0, 1], atol=1e-12)
    assert result.estimates.se.isna().all()
    with pytest.raises(cwm.InputError, match="nothing to test"):
        cwm.test(three, "[1]severity = [2]severity")


def test_random_expressions_have_pythons_value_and_slope(three):
    rng, values = random.Random(1), [estimates(three, "mean", class_=j)["age"] for j in (1, 2, 3)]
    names = [f"[{j}]mean:age" for j in (1, 2, 3)]
    matrix = three.covariance.loc[names, names].to_numpy()

    def expression(depth):
        if not depth:
            return "{" + str(rng.randrange(3)) + "}"
        form = rng.choice(["(a + b)", "(a - 2*b)", "a * b", "a / (b)", "(a)^2", "(-a)", "(a)^-1"])
        return form.replace("a", expression(depth - 1)).replace("b", expression(depth - 1))

    for text in (expression(3) + " + {0}" for _ in range(40)):
        python = text.replace("^", "**").format("v[0]", "v[1]", "v[2]")
        at = np.array(values)[:, None] + 1e-5 * np.c_[np.zeros(3), np.eye(3), -np.eye(3)]
        value, *moved = eval(python, {"v": at})
        slopes = np.subtract(moved[:3], moved[3:]) / 2e-5
        found = cwm.lincom(three, text.format(*names)).estimates.iloc[0]
        assert (found.estimate, found.se) == pytest.approx(
            (value, np.sqrt(slopes @ matrix @ slopes)), 1e-4
        )


def test_any_text_is_a_result_or_a_message(three):
    rng = random.Random(2)
    pieces = [*"[]()+-*/^=:.,\"' 012", "age", "[1]", "[9]", "exp", "ln(", "_b[", "mean:", "1e999"]
    refused = 0
    for _ in range(1500):
        try:
            rng.choice([cwm.lincom, cwm.test])(three, "".join(rng.choices(pieces, k=5)))
        except cwm.InputError:
            refused += 1
    assert 1000 < refused < 1500


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("age", r"Say which class's age. The model has \[1\]age"),
        ("[4]age", "Class 4 has no age"),
        ("[1]aeg", "Did you mean age"),
        ("ln(-[1]mean:age)", "no finite value"),
        ("2 + 2", "names no estimate"),
    ],
)
def test_a_bad_expression_is_named(three, text, cause):
    with pytest.raises(cwm.InputError, match=cause):
        cwm.lincom(three, text)


def test_format_1_gets_its_matrix_from_the_data(cwmglm):
    refused = cwmglm("lincom model.json [1]age")
    assert (refused.code, "--data" in refused.err) == (2, True)
    shown = cwmglm("show model.json --format json").json["estimates"]
    age = next(e for e in shown if (e["class"], e["block"], e["term"]) == (1, "glm", "age"))
    found = cwmglm("lincom model.json [1]age --data admissions.dta --format json").json
    assert found["estimates"][0]["se"] == pytest.approx(age["se"], 1e-4)
    assert cwmglm("show model.json --data admissions.dta --covariance v.csv").code == 0
    matrix = pd.read_csv("v.csv", index_col=0)
    assert matrix.loc["[1]age", "[1]age"] == pytest.approx(age["se"] ** 2, 1e-4)
    effects = cwmglm("margins model.json admissions.dta --dydx age --format json").json
    assert all(row["se"] > 0 for row in effects["estimates"])


def test_the_matrix_goes_to_stata_and_a_test_to_json(cwmglm):
    fit = "fit admissions.dta --y los --family poisson --xnormal age --k 2 --save m.json"
    errors = [e["se"] for e in cwmglm(f"{fit} --covariance v.dta --format json").json["estimates"]]
    matrix = pd.read_stata("v.dta").iloc[:, 1:].to_numpy()
    np.testing.assert_allclose(np.sqrt(np.diag(matrix)), errors, 1e-6)
    (gap,) = cwmglm("lincom m.json --format json", "[1]age - [2]age").json["estimates"]
    tested = cwmglm("test m.json --format json", "[1]age = [2]age").json
    assert gap["class"] is None
    assert (tested["chi2"], tested["df"], tested["p"]) == pytest.approx(
        (gap["z"] ** 2, 1, gap["p"])
    )


def test_a_name_means_its_own_term(data):
    rows = data.assign(**{"mother.age": data.severity})
    rows.attrs["value_labels"] = {"ward": {1: "0", 2: "1", 3: "2", 4: "Chest"}}
    fit = cwm.fit(rows, y="cost", x="age mother.age i.ward", k=1)
    own, errors = estimates(fit, "glm"), estimates(fit, "glm", "se")
    assert cwm.test(fit, "age").chi2 == pytest.approx((own["age"] / errors["age"]) ** 2)
    found = cwm.lincom(fit, "2.ward", "3.ward", "Chest.ward").estimates.estimate
    assert found.tolist() == [own[f"{code}.ward"] for code in (2, 3, 4)]
    assert "1 (code 2)" in cwm.show(fit)
    with pytest.raises(cwm.InputError, match="level"):
        cwm.margins(fit, rows, at="ward=0")


def test_hypotheses_that_contradict_are_refused(one):
    with pytest.raises(cwm.InputError, match="contradict"):
        cwm.test(one, "age = 0", "age = 1")

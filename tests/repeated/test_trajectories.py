"""Polynomials in time, wide data, the choice of orders, and what a paper shows of them."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from cwmglm_cli.cli.main import run
from cwmglm_cli.stata.flags import command_line
from cwmglm_cli.stata.options import merge_line, specify
from tests.support import estimates, recovery

PAIN = {"ll": 0, "ul": 10, "equal_dispersion": True}
LONG = {"y": "pain", "id": "patient", "time": "month"}
MONTHS = [0, 1, 2, 4, 6, 9, 12]


@pytest.fixture(scope="module")
def wide():
    data = recovery().assign(visit=lambda d: np.searchsorted(MONTHS, d["month"]) + 1)
    table = data.pivot(
        index=["patient", "age"], columns="visit", values=["pain", "month", "mobility"]
    )
    return table.set_axis([f"{name}{visit}" for name, visit in table.columns], axis=1).reset_index()


@pytest.fixture(scope="module")
def pain():
    return cwm.fit(recovery(), order="2 0 2", **LONG, **PAIN)


def test_an_order_is_the_terms_that_a_class_has(pain):
    omit = "2:month c.month#c.month"
    options = {"y": "pain", "id": "patient", "x": "c.month##c.month", "omit": omit, "k": 3}
    written = cwm.fit(recovery(), **options, **PAIN)
    assert (pain.df, pain.loglik) == (written.df, pytest.approx(written.loglik, abs=1e-4))
    assert [len(estimates(pain, "glm", class_=j)) for j in (1, 2, 3)] == [3, 1, 3]
    assert pain.prior[0] > pain.prior[2]
    assert [*estimates(pain, "glm", class_=3).values()] == pytest.approx([5, -1, 0.1], 0.1)


def test_select_finds_the_simulated_classes_and_orders(pain):
    ranking = cwm.select(recovery(), k="2/3", **LONG, **PAIN)
    assert ranking.best.order == (2, 0, 2)
    assert ranking.fit.loglik == pytest.approx(pain.loglik)
    assert ranking.table().query("best == 1")["order"].item() == "2 0 2"


def test_select_tries_no_order_that_the_times_cannot_carry():
    ranking = cwm.select(recovery(), k="1/2", if_="month == 0 | month == 12", **LONG)
    assert max(max(model.order) for model in ranking.models) == 1
    assert not [warning for warning in ranking.warnings if "collinear" in warning]


@pytest.mark.parametrize("time", ["month1-month7", MONTHS, "0/2 4(2)6 9 12", "month"])
def test_wide_data_give_the_long_datas_fit(wide, time):
    options = {"x": "mobility", "concomitant": "age", "order": 1, "k": 2}
    long, fit = (
        cwm.fit(recovery(), **LONG, **options),
        cwm.fit(wide, y="pain?", time=time, **options),
    )
    assert (fit.n, fit.n_subjects, fit.loglik) == (long.n, 400, pytest.approx(long.loglik))
    found, expected = cwm.predict(fit, wide), cwm.predict(long, recovery())
    assert np.allclose(found.filter(like="yhat").stack().dropna(), expected["yhat"], atol=1e-3)
    words = command_line(fit.specification)
    again = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
    assert specify(again, list(wide)) == fit.specification


def test_wide_times_are_one_random_slope(wide):
    long = cwm.fit(recovery(), y="mobility", id="patient", time="month", random="month", k=1)
    for slope in ("month1-month7", "time", "month"):
        fit = cwm.fit(wide, y="mobility?", time="month1-month7", random=slope, k=1)
        assert (fit.df, fit.loglik) == (long.df, pytest.approx(long.loglik))


def test_wide_subjects_are_classified_before_their_last_waves_exist(wide):
    fit = cwm.fit(wide, y="pain1-pain7", time=MONTHS, k=3)
    early = cwm.predict(fit, wide[["pain1", "pain2"]])
    blanked = cwm.predict(fit, wide.assign(**{f"pain{t}": np.nan for t in range(3, 8)}))
    pd.testing.assert_frame_equal(early, blanked)
    assert early["yhat_7"].notna().all()
    drawn = cwm.simulate(fit, 50)
    assert (list(drawn), len(drawn)) == ([*(f"pain{t}" for t in range(1, 8)), "class"], 50)


def test_occasions_of_different_types_are_named(wide):
    worded = wide.assign(pain3=wide["pain3"].astype(object).fillna("absent"))
    with pytest.raises(cwm.InputError, match="pain3"):
        cwm.fit(worded, y="pain1-pain7", time=MONTHS)


@pytest.mark.parametrize(
    ("options", "same"),
    [
        ("model(cnorm) max(10) risk(age)", PAIN | {"concomitant": "age"}),
        ("model(cnorm) min(1) sigmabygroup", {"ll": 1}),
        ("model(zip)", {"family": "poisson"}),
        ("model(zip) iorder(2)", {"family": "zip", "inflate": "c.time##c.time"}),
        ("model(logit) weight(age)", {"family": "binomial", "pweight": "age"}),
    ],
)
def test_a_traj_line(wide, options, same):
    line = f"traj if age > 40, var(pain1-pain7) indep(month1-month7) order(1 1 2) {options}"
    flags = {"y": "pain?", "time": "month?", "order": [1, 1, 2], "if_": "age > 40"}
    assert specify(merge_line(line, {})[0], list(wide)) == specify(flags | same, list(wide))


def test_appa_and_the_odds_of_correct_classification():
    data = recovery().query("month <= 2")
    fit = cwm.fit(data, k=2, order=1, **LONG)
    own = cwm.new_columns(fit, data, posterior="z", map="class").groupby(data["patient"]).first()
    appa = np.array([own.loc[own["class"] == j, f"z{j}"].mean() for j in (1, 2)])
    record, prior = fit.to_dict(), np.array(fit.prior)
    assert record["appa"] == pytest.approx(appa)
    assert record["occ"] == pytest.approx(appa / (1 - appa) / (prior / (1 - prior)))
    assert f"{fit.loglik - fit.df / 2 * np.log(400):.2f} by subjects" in cwm.show(fit)


def test_the_figure_has_curves_bands_observed_means_and_paths():
    data = recovery()
    fit = cwm.fit(data, y="contacts", family="poisson", id="patient", time="month", order=1, k=3)
    [axes] = cwm.plot(fit, data).axes
    drawn = {one.get_gid(): one for one in (*axes.lines, *axes.collections)}
    z = cwm.new_columns(fit, data, posterior="z")["z2"]
    means = (z * data["contacts"]).groupby(data["month"]).sum() / z.groupby(data["month"]).sum()
    assert np.allclose(drawn["observed-2"].get_xydata(), means.reset_index())
    x, curve = drawn["curve-2"].get_data()
    intercept, slope = estimates(fit, "glm", class_=2).values()
    assert np.allclose(curve, np.exp(intercept + slope * x))
    band = axes.collections[1].get_paths()[0].vertices
    error = np.exp(intercept) * estimates(fit, "glm", "se", 2)["_cons"]
    assert np.ptp(band[band[:, 0] == 0, 1]) == pytest.approx(2 * 1.96 * error, 1e-3)
    assert len(drawn["paths"].get_segments()) == 150


def test_the_report_answers_the_checklist(pain):
    page = cwm.report(pain, data := recovery())
    last = data.query("month == 12")["pain"]
    for text in ("GRoLTS", "Polynomials of order 2, 0, 2", f"{last.std():.4f}", "class by class"):
        assert text in page


def test_commands_on_a_wide_file(wide, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CWMGLM_DEBUG", "1")
    wide.to_csv("w.csv", index=False)
    for line in (
        "fit w.csv --y pain1-pain7 --time month1-month7 --x mobility --save m.json --map class "
        "--yhat fitted --write-back",
        "predict m.json w.csv --out p.dta",
        "bootstrap m.json w.csv --reps 5",
        "simulate m.json --data w.csv --out s.csv",
        "plot m.json s.csv --out f.png",
        "report m.json w.csv --out r.html",
    ):
        assert run(line.split()) == 0, capsys.readouterr().err
    written = pd.read_csv("w.csv")
    assert written["class"].notna().all()
    assert written["fitted_3"].isna().equals(wide["pain3"].isna())
    assert run(["predict", "m.json", "w.csv", "--map", "pain2", "--write-back", "--replace"]) == 2

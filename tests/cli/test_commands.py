"""Each command hands its options to the API, and prints what comes back."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli
from tests.support import admissions

FIT = "fit admissions.dta --y los --family poisson --xnormal age --start kmeans --ndraw 2"


def csv(outcome):
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), skip_blank_lines=False)


def test_the_api_shows_what_the_command_prints(cwmglm):
    model = cwmglm_cli.load("model.json")
    for name in ("table", "json", "csv", "markdown", "latex"):
        printed = cwmglm(f"show model.json --format {name.upper()} --level 90 --eform").out
        assert printed == cwmglm_cli.show(model, name, level=90, eform=True)


def test_show_replays_fit(cwmglm):
    assert cwmglm(f"{FIT} --truth group --save new.json") == cwmglm("show new.json")


def test_a_stata_line_equals_the_flags_and_its_output_options_count(cwmglm):
    flags = cwmglm(f"{FIT} --if age>30 --vcov EEE --nodeviance --nomarginal --level 90")
    line = "los age if age>30, f(poisson) xn(age) eee nodev nomar level(90) start(kmeans) nd(2)"
    assert cwmglm("fit admissions.dta", line.replace(" f(", " family(")) == flags
    assert "90% low" in flags.out
    assert "deviance" not in flags.out


def test_lists_can_be_repeated_split_or_ranges(cwmglm):
    ways = ("age,severity,bmi", "age --xnormal severity --xnormal bmi", "age-bmi", "AGE,sev*,bmi")
    results = [cwmglm(f"fit admissions.dta --k 1 --xnormal {way}") for way in ways]
    assert "age, severity, bmi" in results[0].out
    assert results == [results[0]] * len(ways)


def test_eform_and_level_follow_from_the_coefficients(cwmglm):
    plain = csv(cwmglm("show model.json --format csv")).query("block == 'glm'")
    ratios = csv(cwmglm("show model.json --format csv --eform --level 90")).query("block == 'glm'")
    assert list(plain) == "class block term estimate se z p ci_low ci_high".split()  # noqa: SIM905
    np.testing.assert_allclose(ratios.estimate, np.exp(plain.estimate))
    np.testing.assert_allclose(ratios.ci_high, np.exp(plain.estimate + 1.6448536 * plain.se))


def test_the_log_and_warnings_go_to_standard_error(cwmglm):
    outcome = cwmglm(f"{FIT} --log --if bmi>25 --format json")
    steps = [float(value) for value in re.findall(r"log-likelihood = (\S+)", outcome.err)]
    assert steps[-1] == pytest.approx(outcome.json["loglik"], abs=1e-3)
    assert "missing" in outcome.json["warnings"][0]
    assert outcome.json["warnings"][0] in outcome.err
    assert cwmglm(f"{FIT} --k 3 --nolog").err == ""


def test_no_header(cwmglm):
    admissions()[["los", "age"]].to_csv("bare.csv", header=False, index=False)
    found = cwmglm("fit bare.csv --no-header --y v1 --x v2 --k 1 --format json").json
    slope = next(row for row in found["estimates"] if row["term"] == "v2")
    assert found["n"] == 1000
    assert slope["estimate"] == pytest.approx(
        np.polyfit(admissions().age, admissions().los, 1)[0], 1e-5
    )


def test_select_marks_saves_and_writes_the_best(cwmglm):
    select = "select admissions.dta --y los --family poisson --xnormal age --k 1-2 --vcov vii,vvv"
    ranking = cwmglm(f"{select} --format json --save best.json --posterior z --out z.csv").json
    assert len(ranking["models"]) == 4
    assert ranking["best"]["criteria"]["bic"] == min(
        m["criteria"]["bic"] for m in ranking["models"]
    )
    assert cwmglm("show best.json --format json").json["loglik"] == pytest.approx(
        ranking["best"]["loglik"]
    )
    assert list(pd.read_csv("z.csv"))[-3:] == ["group", "z1", "z2"]
    table = cwmglm(f"{select} --lrt 3").out
    assert re.search(r"^2 \* +VVV", table, re.M)
    assert "VVV equals VII" in table
    assert re.search(r"1 against 2 .* 0\.2500", table)


def test_compare_charges_the_regressions_for_age(cwmglm):
    own = "fit admissions.dta --y los --family poisson --k 1 --format json"
    whole = cwmglm(f"{own} --xnormal age --save a.json").json
    cwmglm(f"{own} --x age --save b.json")
    ranking = cwmglm("compare a.json b.json --data admissions.dta --format json").json
    assert [m["loglik"] for m in ranking["models"]] == pytest.approx([whole["loglik"]] * 2)
    assert (
        "b.json includes the one-class fit of age"
        in cwmglm("compare a.json b.json --data admissions.dta --criterion AIC").out
    )


def test_bootstrap_shows_both_intervals_and_is_reproducible(cwmglm):
    bootstrap = "bootstrap model.json admissions.dta --reps 12 --cluster hosp"
    first = cwmglm(f"{bootstrap} --seed 0 --jobs 1 --save boot.json --estimates boot.csv")
    assert re.search(r"cluster bootstrap by hospital: 12 replicates, \d+ failed", first.out)
    assert re.search(r"95% low +95% high +Pct. low +Pct. high", first.out)
    assert {"ci_low", "pct_low"} <= set(pd.read_csv("boot.csv"))
    assert first == cwmglm(f"{bootstrap} --seed 0 --jobs 2") == cwmglm("show boot.json")
    assert first != cwmglm(bootstrap)


def test_bootstrap_refuses_other_data(cwmglm):
    admissions()[:900].to_csv("part.csv")
    code, _, err = cwmglm("bootstrap model.json part.csv")
    assert code == 2
    assert "not the data" in err


def test_predict_keeps_every_row_in_place(cwmglm):
    everything = csv(cwmglm("predict model.json admissions.dta"))
    some = csv(cwmglm("predict model.json admissions.dta --map c --if fem==1 --in 1/500"))
    chosen = (admissions().female == 1) & (admissions().index < 500)
    assert list(some) == ["c"]
    np.testing.assert_array_equal(some.c, everything["map"].where(chosen))
    records = cwmglm("predict model.json admissions.dta --in 2/2 --format json").json
    assert set(records[0].values()) == {None}
    assert records[1] == pytest.approx(everything.iloc[1].to_dict())


def test_predict_matches_names_in_another_case_but_never_abbreviates(cwmglm):
    data = admissions()[["los", "age", "ward"]].astype(float)
    data.rename(columns=str.title).to_csv("title.csv", index=False)
    data.to_csv("lower.csv", index=False)
    expected = cwmglm("predict model.json lower.csv --if age>40")
    assert expected.code == 0
    assert cwmglm("predict model.json title.csv --if age>40") == expected
    data.rename(columns={"age": "age_group"}).to_csv("other.csv", index=False)
    assert "no variable 'age'" in cwmglm("predict model.json other.csv").err


def test_predict_takes_one_row_without_its_response_and_names_an_unseen_level(cwmglm, tmp_path):
    (tmp_path / "one.csv").write_text("age,ward\n80,1\n")
    (row,) = cwmglm("predict model.json one.csv --format json").json
    assert row["yhat"] == pytest.approx(sum(row[f"posterior{j}"] * row[f"mean{j}"] for j in "123"))
    (tmp_path / "one.csv").write_text("age,ward\n80,9\n")
    assert "level '9'" in cwmglm("predict model.json one.csv").err


def test_simulate_draws_the_priors_and_obeys_its_seed(cwmglm):
    prior = cwmglm("show model.json --format json").json["prior"]
    rows = csv(cwmglm("simulate model.json --n 20000 --seed 3"))
    assert rows["class"].value_counts(normalize=True).sort_index().tolist() == pytest.approx(
        prior, abs=0.015
    )
    assert cwmglm("simulate model.json --n 20000 --seed 3 --out rows.dta") == (0, "", "")
    np.testing.assert_allclose(pd.read_stata("rows.dta").age, rows.age)
    assert "--replace" in cwmglm("simulate model.json --n 5 --out rows.dta").err


def test_simulate_takes_unmodelled_regressors_from_data(cwmglm):
    cwmglm("fit admissions.dta --y los --x followup --k 1 --save regression.json")
    assert "--data" in cwmglm("simulate regression.json --n 5").err
    rows = csv(cwmglm("simulate regression.json --data admissions.dta"))
    assert rows.followup.tolist() == admissions().followup.tolist()


def test_hostile_names_stay_text(cwmglm):
    rng, names = np.random.default_rng(1), ["[red]x[/]", "<b>", "a_b%", "=1+1"]
    data = pd.DataFrame(rng.normal(size=(80, 5)), columns=["y", *names])
    data.assign(g=[*names, "\x1b[2J"] * 16).to_csv("odd.csv", index=False)
    listed = [word for name in names for word in ("--xnormal", name)]
    table = cwmglm("fit odd.csv --y y --xmultinomial g --k 1 --save odd.json", *listed).out
    assert all(f"\n{name} " in table and f"\n  {name} " in table for name in names)
    assert "\x1b" not in table
    latex = cwmglm("show odd.json --format latex").out
    assert r"a\_b\%" in latex
    assert "<b>" not in latex + cwmglm("show odd.json --format markdown").out
    assert not csv(cwmglm("show odd.json --format csv")).term.str.startswith("=").any()
    assert set(names) <= {
        row["term"] for row in json.loads(cwmglm("show odd.json --format json").out)["estimates"]
    }

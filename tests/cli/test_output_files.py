"""Files are written where they were asked for, and nothing else is ever overwritten."""

import io
import os

import numpy as np
import pandas as pd
import pytest

from cwmglm_cli.api import fitting
from tests.support import admissions

FIT = "fit admissions.dta --y los --family poisson --xnormal age,bmi --start kmeans --ndraw 2"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--save admissions.dta --replace", "also an input"),
        ("--save link.json --replace", "also an input"),
        ("--estimates ./admissions.dta --replace", "also an input"),
        ("--map c --out admissions.dta --replace", "--write-back"),
        ("--save penguins.csv", "--replace"),
        ("--estimates penguins.csv", "--replace"),
        ("--map c --out penguins.csv", "--replace"),
        ("--estimates new.csv --map c --out new.csv", "also the file of --out"),
        ("--estimates new.doc", ".csv"),
        ("--save nowhere/model.json", "no folder"),
        ("--save -", "needs a file"),
        ("--save=", "empty"),
        ("--map ward --write-back", "already has ward"),
        ("--map z2 --posterior z --write-back", "both named z2"),
        ("--map 1st --write-back", "1st"),
        ("--map c", "--out"),
        ("--write-back", "--posterior"),
        ("--map c --write-back --out new.dta", "not both"),
    ],
)
def test_refusals_come_before_the_fit(cwmglm, tmp_path, monkeypatch, options, words):
    monkeypatch.setattr(fitting, "fit", lambda *args, **kwargs: pytest.fail("the fit started"))
    (os.symlink if os.name == "posix" else os.link)("admissions.dta", "link.json")
    before = contents(tmp_path)
    code, out, err = cwmglm(f"{FIT} {options}")
    assert (code, out) == (2, "")
    assert words in err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "line",
    [
        "bootstrap model.json admissions.dta --save model.json --replace",
        "simulate model.json --data admissions.dta --out admissions.dta --replace",
    ],
)
def test_no_input_is_overwritten(cwmglm, line):
    assert "also an input" in cwmglm(line).err


@pytest.mark.parametrize(("name", "read"), [("e.csv", pd.read_csv), ("e.dta", pd.read_stata)])
def test_a_rerun_overwrites_its_own_model_and_estimates(cwmglm, name, read):
    for k in (1, 2):
        found = cwmglm(f"{FIT} --k {k} --save model.json --estimates {name} --format json").json
    assert cwmglm("show model.json --format json").json == found
    assert read(name).estimate.tolist() == pytest.approx(
        [r["estimate"] for r in found["estimates"]]
    )


def test_write_back_keeps_the_data_and_leaves_unused_rows_blank(cwmglm):
    found = cwmglm(f"{FIT} --posterior z --map c --yhat fitted --write-back --format json").json
    old, new = admissions(), pd.read_stata("admissions.dta", convert_categoricals=False)
    pd.testing.assert_frame_equal(new[old.columns], old)
    assert list(new)[len(old.columns) :] == ["z1", "z2", "c", "fitted"]
    assert new.c.isna().tolist() == old.bmi.isna().tolist()
    assert new.c.value_counts().sort_index().tolist() == found["sizes"]
    np.testing.assert_allclose([new.z1.mean(), new.z2.mean()], found["prior"], atol=1e-3)
    assert cwmglm(f"{FIT} --map c --write-back --replace").code == 0


def test_out_dash_prints_only_the_data(cwmglm):
    rows = pd.read_csv(io.StringIO(cwmglm(f"{FIT} --map c --out -").out))
    assert list(rows) == [*admissions(), "c"]
    assert len(rows) == 1000


def test_labels_set_the_number_of_posteriors(cwmglm):
    code, _, err = cwmglm(
        "fit admissions.dta --xnormal age --labels group --posterior z --map z3 --out -"
    )
    assert code == 2
    assert "both named z3" in err


def test_a_pasted_posterior_option_needs_a_place_but_does_not_stop_the_fit(cwmglm):
    code, _, err = cwmglm("fit admissions.dta", "los age, k(1) post(z)")
    assert code == 0
    assert "posterior() is ignored" in err
    assert cwmglm("fit admissions.dta --out z.csv", ", xnormal(age) k(1) post(z)").err == ""
    assert (pd.read_csv("z.csv").z1 == 1).all()


def test_predict_appends_its_columns(cwmglm):
    assert cwmglm("predict model.json admissions.dta --write-back") == (0, "", "")
    assert {"posterior3", "map", "yhat", "y_low"} <= set(pd.read_stata("admissions.dta"))
    assert "--replace" in cwmglm("predict model.json admissions.dta --write-back").err


def test_results_are_still_printed_if_the_data_changed_during_the_fit(
    cwmglm, monkeypatch, tmp_path
):
    real, path = fitting.fit, tmp_path / "penguins.csv"
    shorter = b"".join(path.read_bytes().splitlines(keepends=True)[:-1])

    def fit_while_editing(*args, **kwargs):
        path.write_bytes(shorter)
        return real(*args, **kwargs)

    monkeypatch.setattr(fitting, "fit", fit_while_editing)
    code, out, err = cwmglm("fit penguins.csv --xnormal body_mass_g --k 1 --map c --write-back")
    assert code == 2
    assert "changed" in err
    assert "Log-likelihood" in out
    assert path.read_bytes() == shorter


def test_a_posterior_left_from_a_larger_model_is_pointed_out(cwmglm):
    assert "z3" not in cwmglm(f"{FIT} --k 3 --posterior z --write-back").err
    assert "z3 was kept" in cwmglm(f"{FIT} --k 2 --posterior z --write-back --replace").err
    assert "z3" in pd.read_stata("admissions.dta")


def test_a_blank_row_is_not_said_to_have_a_weight(cwmglm):
    out = cwmglm("fit penguins.csv --xnormal bill_depth_mm,body_mass_g --k 1 --missing em").out
    assert "2 dropped (all missing)" in out


def add_a_column(path):
    pd.read_csv(path).assign(note="checked").to_csv(path, index=False)


def add_a_title(path):
    path.write_text("Table 2\n" + path.read_text())


def add_another_model(path):
    pd.concat([pd.read_csv(path)] * 2).to_csv(path, index=False)


def add_a_sheet(path):
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"mine": [1]}).to_excel(book, sheet_name="notes")


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        *(("e.csv", e) for e in (add_a_column, add_a_title, add_another_model)),
        ("e.xlsx", add_a_sheet),
    ],
)
def test_estimates_that_a_user_has_added_to_are_not_overwritten(cwmglm, tmp_path, name, edit):
    for _ in range(2):
        assert cwmglm(f"show model.json --estimates {name}").code == 0
    edit(tmp_path / name)
    edited = (tmp_path / name).read_bytes()
    code, _, err = cwmglm(f"show model.json --estimates {name}")
    assert (code, (tmp_path / name).read_bytes()) == (2, edited)
    assert "--replace" in err


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} --map los",
        f"{FIT} --yhat age",
        "predict model.json admissions.dta --yhat los",
        "dp admissions.dta --y los --x age --map age",
    ],
)
def test_a_variable_of_the_model_is_never_replaced(cwmglm, tmp_path, command):
    before = (tmp_path / "admissions.dta").read_bytes()
    code, _, err = cwmglm(f"{command} --write-back --replace")
    assert (code, (tmp_path / "admissions.dta").read_bytes()) == (2, before)
    assert "is a variable of the model" in err


def test_each_replaced_column_is_named(cwmglm):
    code, _, err = cwmglm(f"{FIT} --map ward --posterior z --out new.csv --replace")
    assert code == 0
    assert "overwrote the data's own ward." in err
    assert set(pd.read_csv("new.csv").ward.dropna()) == {1, 2}


def test_impute_keeps_the_bytes_of_text_in_an_old_stata_file(cwmglm, tmp_path):
    cities = ["Łódź".encode(), "Köln".encode("cp1252"), "Łódź".encode(), b""] * 10
    # pandas writes release 117 in Latin-1, which so passes any bytes through.
    data = pd.DataFrame({"city": [city.decode("latin-1") for city in cities], "age": range(40)})
    data.to_stata("old.dta", version=117, write_index=False)
    assert cwmglm("impute old.dta --xnormal age --xmultinomial city --k 1 --out new.dta").code == 0
    written = [city.encode("latin-1") for city in pd.read_stata("new.dta").city]
    assert written == [city or "Łódź".encode() for city in cities]

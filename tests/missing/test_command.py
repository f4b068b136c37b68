"""`cwmglm impute`, and what becomes of the user's file."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from cwmglm_cli import load
from tests.missing.samples import two_classes, with_blanks
from tests.support import ROOT


def awkward_cells():
    """Every cell as it is typed. Those of the filled columns would not survive being parsed."""
    rows = two_classes(80)
    cells = pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(80)],
            "dose level": rows.a.map("{:.3f}0".format),
            "b": rows.b.map("{:.2e}".format),
            "age": (50 + 9 * rows.c).round().astype(int).astype(str),
            "smoker": rows.smoker.map({0: "FALSE", 1: "TRUE"}),
            "test": rows.region.map({"east": "-ve", "north": "+ve", "west": '"a, b"'}),
            "site": (rows.visits > 2).map({False: "01", True: "02"}),
            "seen": pd.date_range("2021-03-01", periods=80).strftime("%d/%m/%Y"),
            "card": [str(10**18 + number) for number in range(80)],
        }
    )
    return with_blanks(cells, cells.columns[1:7], 0.15)


def write_cells(cells, path, separator=","):
    lines = [cells.columns, *cells.fillna("").to_numpy()]
    Path(path).write_bytes("".join(separator.join(line) + "\r\n" for line in lines).encode())


def test_a_text_file_keeps_every_byte_but_the_blanks(impute_command):
    cells = awkward_cells()
    write_cells(cells, "in.csv")
    code, out, messages = impute_command("in.csv --k 2")
    assert code == 0
    assert "id (an identifier)" in messages
    assert out.count("\r\n") == 81
    done = pd.read_csv(io.StringIO(out.replace("a, b", "a; b")), dtype=str, quoting=3)
    done = done.replace('"a; b"', '"a, b"')
    pd.testing.assert_frame_equal(done[cells.columns].where(cells.notna()), cells)
    assert done.notna().all(axis=None)
    for name in ("smoker", "test", "site"):
        assert set(done[name]) == set(cells[name].dropna())
    assert (done.age[cells.age.isna()].astype(float) % 1 == 0).all()
    assert done.dose_level_imputed.eq("1").equals(cells["dose level"].isna())


def test_fills_take_the_files_decimal_comma(impute_command):
    frame = with_blanks(two_classes(60)[["a", "b", "c"]]).dropna(how="all")
    frame.to_csv("in.csv", sep=";", decimal=",", index=False)
    assert impute_command("in.csv --k 1 --out out.csv")[0] == 0
    printed = pd.read_csv(io.StringIO(impute_command("in.csv --k 1")[1]))
    pd.testing.assert_frame_equal(pd.read_csv("out.csv", sep=";", decimal=","), printed)


@pytest.mark.parametrize("target", ["out.dta", "out.parquet", "out.xlsx", "out.sav", "out.tsv"])
@pytest.mark.parametrize("m", ["", "--m 2"])
def test_other_formats_keep_codes_and_values(impute_command, target, m):
    cells = awkward_cells()
    write_cells(cells, "in.csv")
    assert impute_command(f"in.csv --k 1 {m} --out {target}")[0] == 0
    read = {
        "out.dta": pd.read_stata,
        "out.parquet": pd.read_parquet,
        "out.xlsx": lambda path: pd.read_excel(path, engine="openpyxl", dtype=object),
        "out.sav": lambda path: pyreadstat.read_sav(path)[0],
        "out.tsv": lambda path: pd.read_csv(path, sep="\t", dtype=str),
    }
    done = read[target](target)[-80:].reset_index(drop=True)
    assert (pd.to_datetime(done.seen) == pd.to_datetime(cells.seen, dayfirst=True))[
        cells.seen.notna()
    ].all()
    truths = done.smoker.replace({"TRUE": 1, "FALSE": 0}).astype(float)
    assert (truths == (cells.smoker == "TRUE"))[cells.smoker.notna()].all()
    for name in ("id", "card", "site", "test"):
        assert (
            done[name][cells[name].notna()].tolist() == cells[name].dropna().str.strip('"').tolist()
        )
    assert done.b.astype(float).where(cells.b.notna()).equals(cells.b.astype(float))
    assert done.b.notna().all()


@pytest.fixture
def stata_file(tmp_path):
    rows = with_blanks(two_classes(90))
    frame = pd.DataFrame(
        {
            "a": rows.a.astype(np.float32),
            "age": (50 + 9 * rows.b).round().astype("Int16"),
            "ward": pd.Categorical(rows.region),
            "word": rows.smoker.map({0: "no", 1: "yes"}).fillna(""),
            "day": pd.date_range("2020-01-01", periods=90),
        }
    )
    labels = {name: f"About {name}" for name in frame}
    path = tmp_path / "in.dta"
    frame.to_stata(path, write_index=False, variable_labels=labels, convert_dates={"day": "td"})
    return frame, labels


@pytest.mark.parametrize("m", ["", "--m 2"])
def test_a_stata_file_keeps_its_labels_dates_and_floats(impute_command, stata_file, m):
    frame, labels = stata_file
    assert impute_command(f"in.dta --k 2 {m} --out out.dta")[0] == 0
    with pd.read_stata("out.dta", iterator=True) as reader:
        assert labels.items() <= reader.variable_labels().items()
        done = reader.read()
    assert list(done.columns[:2]) == (["_imp", "_id"] if m else ["a", "age"])
    done = done[-90:].reset_index(drop=True)
    assert done.notna().all(axis=None)
    assert set(done.word) == {"no", "yes"}
    for name in ("a", "age", "ward", "day"):
        assert done[name][frame[name].notna()].tolist() == frame[name].dropna().tolist()
    assert (done.age % 1 == 0).all()


def test_lettered_missing_values_survive_unless_they_are_filled(impute_command):
    frame = two_classes(40)[["a", "b"]].astype(object)
    frame.loc[[0, 30], "a"] = "c"
    pyreadstat.write_dta(frame, "in.dta", missing_user_values={"a": ["c"]})
    for options in ("", "--m 1"):
        assert impute_command(f"in.dta --k 1 --in 1/20 --out out.dta --replace {options}")[0] == 0
        done = pyreadstat.read_dta("out.dta", user_missing=True)[0].a
        # Stata's mi keeps an imputed value only where the original is a plain missing value.
        assert np.isnan(done[0]) == bool(options)
        assert done[30] == "c"


def test_the_summary_and_the_saved_model(impute_command):
    penguins = ROOT / "data/penguins.csv"
    code, out, _ = impute_command("--k 2/3 --format json --save m.json --out first.csv", penguins)
    summary = json.loads(out)
    blanks = pd.read_csv(penguins).isna().sum()
    assert code == 0
    assert summary["filled"] == blanks[blanks > 0].to_dict()
    assert summary["variables"]["sex"] == "multinomial"
    assert summary["loglik"] == load("m.json").loglik
    for order in (("m.json", penguins), (penguins, "--model", "m.json")):
        assert impute_command("", *order)[1] == Path("first.csv").read_text()
    assert "sex_imputed" in impute_command("--model m.json --format markdown", penguins)[1].replace(
        "\\", ""
    )
    assert (
        "--k cannot be combined with --model" in impute_command("--model m.json --k 2", penguins)[2]
    )


@pytest.mark.parametrize("options", ["", "--m 2"])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in.csv --out in.csv --replace", "is also an input"),
        ("in.csv --out old.csv", "already exists"),
        ("in.csv --out new.pdf", "Cannot tell the format"),
        ("m.json", "Name the data too"),
    ],
)
def test_no_file_is_harmed(impute_command, words, message, options):
    for name in ("in.csv", "old.csv"):
        write_cells(awkward_cells(), name)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, messages = impute_command(f"{words} {options}")
    assert (code, out) == (2, "")
    assert message in messages
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_file_without_blanks_comes_back_as_it_is(impute_command):
    two_classes(50).to_csv("in.csv", index=False)
    code, out, messages = impute_command("in.csv")
    assert (code, out) == (0, Path("in.csv").read_bytes().decode())
    assert "no missing values" in messages

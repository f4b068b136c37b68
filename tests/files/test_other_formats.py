import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.writing import check_target, write_frame
from tests.support import open_data

openpyxl = pytest.importorskip("openpyxl")

READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype={"code": str, "key": str}),
    ".tsv": lambda path: pd.read_csv(path, sep="\t", dtype={"code": str, "key": str}),
    ".dta": lambda path: pd.read_stata(path, convert_categoricals=False),
    ".xlsx": lambda path: pd.read_excel(
        path, engine="openpyxl", dtype={"code": object, "key": object}
    ),
    ".parquet": pd.read_parquet,
    ".sav": lambda path: pyreadstat.read_sav(path)[0],
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", READERS)
def test_a_new_table_reads_back_exactly(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "class": pd.array([1, None, 3], "Int64"),
            "term": ["_cons", None, "größe"],
            "estimate": [0.1 + 0.2, np.nan, -1 / 3e30],
            "se": [None] * 3,
            "flag": [True, False, True],
        }
    )
    write_frame(frame, path := tmp_path / f"a{suffix}")
    ours = open_data(path).read()
    for found in (READERS[suffix](path), ours):
        assert list(found.columns) == list(frame.columns)
        assert found["term"][[0, 2]].tolist() == ["_cons", "größe"]
        for name in ("class", "se", "flag"):
            np.testing.assert_array_equal(found[name].astype(float), frame[name].astype(float))
    np.testing.assert_array_equal(ours["estimate"], frame["estimate"])
    assert ours["term"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("suffix", READERS)
def test_codes_survive_a_copy_of_text(text_file, add_columns, suffix):
    path = text_file("code;key;x\n007;9007199254740993;1,5\n010.5;;2\n")
    add_columns(path, {"z": [0.5, 1]}, out=(out := path.with_name(f"b{suffix}")))
    write_frame(open_data(path).read_all_for_copy(), out)
    found = READERS[suffix](out)
    assert found["code"].tolist() == ["007", "010.5"]
    assert (found["key"][0], found["x"].tolist()) == ("9007199254740993", [1.5, 2])


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("source", [".dta", ".sav", ".xlsx", ".parquet"])
def test_dates_and_labels_cross_formats(tmp_path, add_columns, source, suffix):
    days = pd.to_datetime(["1959-12-31", None, "2024-02-29"])
    frame, path = pd.DataFrame({"g": [1, 2, 1], "day": days}), tmp_path / f"a{source}"
    labels, codes = {"g": "Group"}, {"g": {1: "low", 2: "high"}}
    if source == ".dta":
        options = {"variable_labels": labels, "value_labels": codes, "write_index": False}
        frame.to_stata(path, convert_dates={"day": "td"}, **options)
    elif source == ".sav":
        pyreadstat.write_sav(frame, path, column_labels=labels, variable_value_labels=codes)
    else:
        (frame.to_excel if source == ".xlsx" else frame.to_parquet)(path, index=False)
    add_columns(path, {"z": [0.5, 1, 0]}, out=(out := tmp_path / f"b{suffix}"), labels={"z": "Z"})
    found = READERS[suffix](out)
    assert pd.to_datetime(found["day"]).tolist() == days.tolist()
    assert found[["g", "z"]].to_numpy().tolist() == [[1, 0.5], [2, 1], [1, 0]]
    if source in (".dta", ".sav") and suffix in (".dta", ".sav", ".parquet"):
        expected = {"variable_labels": labels | {"z": "Z"}, "value_labels": codes}
        assert expected.items() <= open_data(out).read().attrs.items()


@pytest.mark.parametrize("cell", ["007", '"007"', '  " 007"', "+39021234567"])
def test_a_code_is_found_behind_padding(text_file, cell):
    copy = open_data(text_file(f"a,b,c\n0,1,0.5\n1,{cell},\n")).read_all_for_copy()
    assert copy["b"][1].strip() == cell.strip('" ')
    assert (copy["a"].dtype, copy["c"].dtype) == (np.int64, np.float64)


def test_names_are_made_valid(tmp_path):
    frame = pd.DataFrame([range(7)], columns=[".imp", "class", "a b", "a_b", "2x", "if", "A_B"])
    write_frame(frame, tmp_path / "a.dta")
    write_frame(frame, tmp_path / "a.sav")
    stata, spss = READERS[".dta"](tmp_path / "a.dta"), READERS[".sav"](tmp_path / "a.sav")
    assert list(stata.columns) == ["_imp", "class", "a_b_2", "a_b", "_2x", "_if", "A_B"]
    assert list(spss.columns) == ["v_imp", "class", "a_b_3", "a_b", "v2x", "if", "A_B_2"]


def test_excel_cells_stay_text(tmp_path):
    write_frame(pd.DataFrame({"=a": ["=1+1", "#N/A"]}), tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in cells] == [("=a", "s"), ("=1+1", "s"), ("#N/A", "s")]


def test_excel_as_people_keep_it(tmp_path):
    table = [["Age ", "los", "seen"], [61.5, "3", datetime(2024, 1, 2)], [], ["NA", 1.234, None]]
    rows = [["Report"], [], *([None, *row] for row in [*table, ["2,5", "#DIV/0!", "later"]])]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows)
    frame = open_data(path, hints=["age"]).read(["Age", "los"])
    np.testing.assert_array_equal(frame["Age"], [61.5, np.nan, 2.5])
    np.testing.assert_array_equal(frame["los"], [3, 1.234, np.nan])


def test_an_ambiguous_number_typed_into_excel(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["x", "y"], [900, "0,5"], ["3.750", "1,5"]])
    with pytest.raises(InputError, match=r"Row 3 .* could be"):
        open_data(path).read(["x"])


def test_excel_totals_and_write_back_are_refused(tmp_path, add_columns):
    rows = [["id", "x"], ["a", 1], ["b", 2]]
    with pytest.raises(InputError, match="--out"):
        add_columns(workbook(tmp_path / "a.xlsx", data=rows), {"z": [1, 2]})
    with pytest.raises(InputError, match=r"Row 4 .* totals"):
        open_data(workbook(tmp_path / "a.xlsx", data=[*rows, ["Total", 3]])).read()


def test_a_parquet_folder_is_read_in_the_order_of_its_parts(tmp_path):
    for part in range(12):
        pd.DataFrame({"x": [part]}, index=[5]).to_parquet(tmp_path / f"part.{part}.parquet")
    assert open_data(tmp_path).read().to_dict("list") == {"x": list(range(12))}


def test_files_from_r(tmp_path, run_r):
    pytest.importorskip("rdata")
    run_r(
        "haven",
        """d <- data.frame(x = c(0.1, NA, 3), n = c(NA, 2L, 3L), ok = c(TRUE, NA, FALSE),
                           s = c("é", NA, "None"), day = as.Date(c("1959-12-31", NA, "2024-02-29")))
        attr(d$x, "label") <- "Size"
        suppressWarnings(write_sas(d, "a.sas7bdat"))
        d$g <- labelled(c(1, 2, 1), c(low = 1, high = 2), label = "Group")
        write_sav(d, "a.sav")
        d$f <- factor(c("u", NA, "v")); d$z <- scale(1:3)
        saveRDS(d[3:1, ][3:1, ], "plain.rds"); saveRDS(tibble::as_tibble(d), "a.rds")
        saveRDS(1:3, "vector.rds")""",
    )
    for name in ("a.sas7bdat", "a.sav", "plain.rds", "a.rds"):
        source = open_data(tmp_path / name)
        frame = source.read()
        expected = [[0.1, np.nan, 3], [np.nan, 2, 3], [1, np.nan, 0]]
        np.testing.assert_array_equal(frame[["x", "n", "ok"]].astype(float).T, expected)
        assert frame["s"].fillna("?").tolist() == ["é", "?", "None"]
        if name.startswith("a."):
            assert frame.attrs["variable_labels"]["x"] == "Size"
        if "g" in frame:
            assert frame.attrs["value_labels"] == {"g": {1: "low", 2: "high"}}
        write_frame(source.read_all_for_copy(), tmp_path / "copy.dta")
        assert pd.read_stata(tmp_path / "copy.dta")["day"][2] == pd.Timestamp("2024-02-29")
    assert frame["f"].astype(object).fillna("?").tolist() == ["u", "?", "v"]
    assert frame["z"].tolist() == [-1, 0, 1]
    with pytest.raises(InputError, match="no data frame"):
        open_data(tmp_path / "vector.rds")


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.xlsx", "python_calamine", "excel"),
        ("a.rds", "rdata", "rds"),
    ],
)
def test_a_missing_extra_is_named(text_file, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"cwmglm-cli\[{extra}\]"):
        open_data(text_file("", name))


def test_a_missing_extra_is_named_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match="excel"):
        check_target(tmp_path / "a.xlsx", replace=False)


@pytest.mark.parametrize("suffix", ["dta", "xlsx", "xls", "sav", "sas7bdat", "parquet", "rds"])
def test_a_file_that_is_not_what_it_claims(text_file, suffix):
    with pytest.raises(InputError, match=rf"a\.{suffix}"):
        open_data(text_file("x,y\n1,2\n", f"a.{suffix}"))


def test_a_misspelt_file(text_file):
    with pytest.raises(InputError, match=r"no file .* Did you mean data\.csv"):
        open_data(text_file("x\n1\n").with_name("daat.csv"))

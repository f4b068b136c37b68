"""Files as people really have them, built here. Expected values come from how they were made."""

import json
import struct
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import cwmglm_cli as cwm
from cwmglm_cli import InputError
from cwmglm_cli.cli.main import run
from cwmglm_cli.files.text import records
from tests.support import estimates

openpyxl = pytest.importorskip("openpyxl")
RNG = np.random.default_rng(0)
X = RNG.normal(50, 9, 60).round(1)
EFFECTS = {"Cardiac": 0.0, "Medical": 10.0, "Surgical": 30.0}


@pytest.fixture(autouse=True)
def command(tmp_path, monkeypatch, capsys):
    """Gives the exit code, the output and the messages. Its first argument is split on spaces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CWMGLM_DEBUG", "1")
    return lambda words, *whole: (run([*words.split(), *whole]), *capsys.readouterr())


def wards(codes, names=tuple(EFFECTS) * 20):
    """Rows of these wards, under these codes."""
    noise = np.random.default_rng(1).normal(0, 1e-3, len(names))
    frame = pd.DataFrame(
        {"ward": [codes[n] for n in names], "y": [EFFECTS[n] for n in names] + noise}
    )
    frame.attrs["value_labels"] = {"ward": {code: name for name, code in codes.items()}}
    return frame


def test_new_rows_are_matched_by_label():
    model = cwm.fit(wards({"Cardiac": 0, "Medical": 1, "Surgical": 2}), y="y", x="i.ward", k=1)
    new = wards({"Medical": 0, "Surgical": 1}, ["Surgical", "Medical"])
    np.testing.assert_allclose(cwm.predict(model, new).yhat, [30, 10], atol=0.01)
    drawn = cwm.simulate(model, data=new)
    np.testing.assert_allclose(drawn.y, [30, 10], atol=0.01)
    assert drawn.ward.map(drawn.attrs["value_labels"]["ward"]).tolist() == ["Surgical", "Medical"]
    new.attrs["value_labels"]["ward"][0] = "Maternity"
    with pytest.raises(InputError, match="level 'Maternity'"):
        cwm.predict(model, new)


def test_a_labelled_indicator_is_matched_without_being_a_factor():
    old = wards({"Cardiac": 0, "Medical": 1}, ["Cardiac", "Medical"] * 9)
    new = wards({"Medical": 1, "Cardiac": 2}, ["Cardiac", "Medical"])
    yhat = cwm.predict(cwm.fit(old, y="y", x="ward", k=1), new).yhat
    np.testing.assert_allclose(yhat, [0, 10], atol=0.01)


def test_a_models_own_rows_are_known_under_other_codes():
    model = cwm.fit(wards({"Cardiac": 0, "Medical": 1, "Surgical": 2}), y="y", x="i.ward", k=1)
    recoded = wards({"Cardiac": 7, "Medical": 2, "Surgical": 1})
    yhat = cwm.new_columns(model, recoded, yhat="p").p
    np.testing.assert_allclose(yhat, recoded.y, atol=0.01)


def test_fills_take_the_new_files_codes():
    old = wards({"Cardiac": 0, "Medical": 1, "Surgical": 2})
    model = cwm.fit(old, xnormal="y", xmultinomial="ward", k=3)
    new = wards({"Medical": 0, "Surgical": 1}, ["Surgical", "Medical", "Surgical"])
    new.loc[:1, "ward"] = np.nan
    assert cwm.impute(new, model=model).data.ward.tolist() == [1, 0, 1]
    new.loc[0, "y"] = 0.0
    with pytest.raises(InputError, match="'Cardiac', for which the data have no code"):
        cwm.impute(new, model=model)


def test_a_date_is_never_taken_for_another_number():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60), "y": X})
    counted = days.assign(day=np.arange(60) + 18_262)
    by_date, by_number = (cwm.fit(data, y="y", x="day", k=1) for data in (days, counted))
    assert estimates(by_date, "glm")["day"] == pytest.approx(np.polyfit(range(60), X, 1)[0])
    for model, data in ((by_date, counted), (by_number, days)):
        with pytest.raises(InputError, match="days since 1960"):
            cwm.predict(model, data)
    with pytest.raises(InputError, match=r"td\(15mar2020\)"):
        cwm.fit(days, xnormal="y", if_="day > 13807584000")
    with pytest.raises(InputError, match="from 43831 on"):  # As Excel counts them.
        cwm.fit(days.assign(day=np.arange(60) + 43_831), xnormal="y", if_="day > td(01feb2020)")
    assert cwm.simulate(cwm.fit(days, xnormal="day", k=1), 5).day.dt.year.isin([2019, 2020]).all()


def test_dates_whose_order_is_unclear(command):
    days = [f"{month:02}/{day:02}/2020" for month in range(1, 7) for day in range(1, 11)]
    pd.DataFrame({"day": days, "x": X}).to_csv("a.csv", index=False)
    fit = "fit a.csv --k 1 --format json"
    for words in (
        "--xnormal x --if day>=td(01may2020)",
        '--xnormal x --if day>"2020-05-01"',
        "--y x --x day",
    ):
        assert "--date-order" in command(f"{fit} {words}")[2]
    for order, rows in (("mdy", 20), ("dmy", 36)):
        out = command(f"{fit} --xnormal x --if day>=td(01may2020) --date-order {order}")[1]
        assert json.loads(out)["n"] == rows
    assert json.loads(command(fit, 'x if day>="05/01/2020", dateorder(mdy)')[1])["n"] == 20


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-25",
        "2021/3/25",
        "25.03.2021",
        "3/25/21",
        "25mar2021",
        "25-Mar-21",
        "March 25, 2021",
    ],
)
@pytest.mark.parametrize("clock", ["", " 14:30", "T14:30:00+09:00", " 2:30:00 PM"])
def test_spellings_of_a_date(text, clock):
    Path("a.csv").write_text(f'day,x\n"{text}{clock}",1\nn/a,2\n')
    expected = pd.Timestamp(2021, 3, 25, *([14, 30] if clock else []))
    assert cwm.read("a.csv").day.tolist() == [expected, pd.NaT]


def test_a_quoted_na_is_a_level_in_every_copy(command):
    Path("a.csv").write_text('g,x\n"NA",1\nNA,2\n"EU","NA"\n"NA",4\n')
    for out in ("b.tsv", "b.dta", "b.xlsx"):
        assert command(f"fit a.csv --xnormal x --k 1 --map c --out {out}")[0] == 0
    for name in ("a.csv", "b.tsv", "b.dta", "b.xlsx"):
        assert cwm.read(name).g.fillna("?").tolist() == ["NA", "?", "EU", "NA"]


def test_stated_missing_values(command):
    Path("a.csv").write_text("id,g,x\n999,NA,999\n2,no answer,1.5\n3,no,-\n4,no,2.5\n")
    found = cwm.read("a.csv", "g x", na_values=[999, "-", "no answer"])
    assert found.g.fillna("?").tolist() == ["NA", "?", "no", "no"]
    np.testing.assert_array_equal(found.x, [np.nan, 1.5, np.nan, 2.5])
    out = command(
        "fit a.csv --xnormal x --k 1 --map c --out b.dta --format json --na-values 999,-"
    )[1]
    assert json.loads(out)["n"] == 2
    assert pd.read_stata("b.dta").id.tolist() == [999, 2, 3, 4]


def test_a_labelled_code_in_a_quantity_gets_a_note(command):
    frame = pd.DataFrame({"age": [*X.round()[:57], 999, 999, 999], "mood": np.arange(60) % 7})
    labels = {"age": {999: "Refused"}, "mood": {0: "Not at all", 6: "Very"}}
    frame.to_stata("a.dta", value_labels=labels)
    _, _, messages = command("fit a.dta --k 1 --xnormal age,mood")
    assert "age is 999 (Refused) in 3 of the rows" in messages
    assert "mood" not in messages
    _, out, messages = command("fit a.dta --k 1 --xnormal age --na-values Refused --format json")
    assert (json.loads(out)["n"], messages) == (57, "")


def test_fvset_base_and_notes_are_honoured_and_kept(command):
    frame = wards({"Cardiac": 1, "Medical": 2, "Surgical": 3})
    frame.loc[5, "y"] = np.nan
    frame.to_stata("a.dta", version=118, write_index=False)
    entries = [(b"ward", b"_fv_base", b"3"), (b"_dta", b"note0", b"1"), (b"_dta", b"note1", b"IRB")]
    records_ = [a.ljust(129, b"\0") + b.ljust(129, b"\0") + c + b"\0" for a, b, c in entries]
    added = b"".join(b"<ch>" + struct.pack("<I", len(one)) + one + b"</ch>" for one in records_)
    path = Path("a.dta")
    path.write_bytes(path.read_bytes().replace(b"<characteristics>", b"<characteristics>" + added))
    assert command("impute a.dta --xnormal y --k 1 --m 1 --out b.dta")[0] == 0
    assert pyreadstat.read_dta("b.dta")[1].notes[-1] == "IRB"
    for name, x, terms in (("a", "i", "12"), ("b", "i", "12"), ("a", "ib(first)", "23")):
        fit = cwm.fit(cwm.read(f"{name}.dta"), y="y", x=f"{x}.ward", k=1, in_=f"1/{len(frame)}")
        assert list(estimates(fit, "glm"))[1:] == [f"{level}.ward" for level in terms]


def test_each_variable_keeps_its_own_labels(command):
    names = [
        "q11",
        *(f"a{i}" for i in range(9)),
        "q1",
        "how_satisfied_are_you_with_the_care_received",
    ]
    frame = pd.DataFrame({"x": X, **{name: np.arange(60) % 2 + 1.0 for name in names}})
    labels = {name: {1: f"{name} one", 2: f"{name} two"} for name in names}
    pyreadstat.write_sav(
        frame.assign(s="m"), "a.sav", variable_value_labels=labels | {"s": {"m": "Male"}}
    )
    for out in ("b.dta", "b.sav"):
        assert command(f"fit a.sav --xnormal x --k 1 --map c --out {out}")[0] == 0
    assert pd.read_stata("b.dta").iloc[0, 1:-2].tolist() == [f"{name} one" for name in names]
    assert pyreadstat.read_sav("b.sav")[1].variable_value_labels["s"] == {"m": "Male"}


GROUPS = pd.DataFrame(
    {"g": np.repeat(["a", "b", "c"], 20), "x": X, "y": RNG.normal(size=60).round(3)}
)


def total(label, rows=GROUPS, how="sum"):
    return pd.DataFrame([{"g": label, **rows[["x", "y"]].agg(how).round(3)}])


@pytest.mark.parametrize(
    ("pieces", "line"),
    [
        ([GROUPS, total("Total"), pd.DataFrame({"g": ["Source: a survey"]})], 62),
        ([total("All regions"), GROUPS], 2),
        ([GROUPS, total(None)], 62),
        ([GROUPS, total("Average", how="mean")], 62),
        (
            [part for g, rows in GROUPS.groupby("g") for part in (rows, total(f"{g} Total", rows))],
            22,
        ),
        ([part for g, rows in GROUPS.groupby("g") for part in (rows, total("Zusammen", rows))], 22),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_total_is_known_by_its_arithmetic(pieces, line, name):
    table = pd.concat(pieces)
    (table.to_csv if name == "a.csv" else table.to_excel)(name, index=False)
    with pytest.raises(InputError, match=f" {line} of {name} is a row of totals"):
        cwm.read(name, "x y")


def test_ordinary_rows_are_not_taken_for_totals():
    rng = np.random.default_rng(0)
    draws = (
        lambda size: rng.negative_binomial(0.5, 0.1, size),
        lambda size: rng.choice([-1, 1], size),
        lambda size: rng.normal(size=size).round(1),
        lambda size: rng.lognormal(0, 2, size).round(),
    )
    for trial in range(200):
        table = pd.DataFrame(draws[trial % 4]((60, 1 + trial % 3))).add_prefix("x")
        kinds = rng.choice(["total", "partial"], 60)
        table.insert(0, "kind", np.sort(kinds) if trial % 5 else kinds)
        table.to_csv("a.csv", index=False)
        assert len(cwm.read("a.csv")) == 60


def test_rows_of_questions_under_the_names(command):
    lines = ["Start,Q1,Q2", "Start date,How often?,How far?", 'id0,"{""id"":1}",id2']
    lines += [f"2024-03-0{1 + i % 9} 10:00:00,{i % 3},{i % 2}" for i in range(30)]
    Path("a.csv").write_text("\n".join(lines) + "\n")
    _, out, messages = command(
        "fit a.csv --xmultinomial Q* --k 1 --map c --write-back --format json"
    )
    assert (json.loads(out)["n"], json.loads(out)["df"]) == (30, 3)
    assert "2 more header row" in messages
    ends = [",c", ",", ",", *[",1"] * 30]
    assert Path("a.csv").read_text().splitlines() == [*map("".join, zip(lines, ends, strict=True))]


def test_the_decimal_mark_of_a_file_with_semicolons():
    Path("a.csv").write_text("age;income\n63;23.338\n44;27.158\n")
    with pytest.raises(InputError, match="--decimal"):
        cwm.read("a.csv")
    assert cwm.read("a.csv", decimal=",").income.tolist() == [23_338, 27_158]
    assert cwm.read("a.csv", decimal="point").income.tolist() == [23.338, 27.158]


@pytest.mark.parametrize(
    ("words", "encoding"), [("ЖМ", "utf-8"), ("éü", "cp1252"), ("ŤŹ", "cp1250")]
)
def test_a_file_is_filled_in_its_own_encoding(command, monkeypatch, words, encoding):
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", 2**16)
    text = "g,x\n" + f"a,{'1' * 9}.5\n" * 80_000 + f"{words[0]},2\n{words[1]},3\n" * 50_000
    Path("a.csv").write_bytes(
        f"{text},2\n".replace(f"{words[1]},3", f"{words[0]},3", 9).encode(encoding)
    )
    impute = "impute a.csv --xmultinomial g --k 1 --if x<9 --out b.csv"
    if encoding == "cp1250":
        assert "--encoding" in command(impute)[2]
        impute += " --encoding cp1250"
    code, out, _ = command(impute)
    assert (code, f"encoding {encoding}" in out) == (0, encoding != "utf-8")
    assert Path("b.csv").read_bytes().decode(encoding).endswith(f"{words[1]},3,0\n{words[0]},2,1\n")


@pytest.mark.parametrize("first", [0, 1])
def test_a_header_that_is_one_name_short(first):
    Path("a.txt").write_text("x y\n" + "".join(f"{i + first} {x} 1\n" for i, x in enumerate(X)))
    assert cwm.read("a.txt").x.tolist() == X.tolist()


def test_a_stated_delimiter(command):
    Path("a.txt").write_text("g:x\n" + "".join(f"a, b:{x}\n" for x in X))
    assert json.loads(command("fit a.txt --k 1 --format json", "x, delimiter(:)")[1])["n"] == 60
    for option in ("--delimiter ab", "--decimal ;", "--encoding none", "--date-order ymd"):
        code, _, message = command(f"fit a.txt --xnormal x {option}")
        assert (code, option.split()[1] in message) == (2, True)


def test_the_sheet_is_a_visible_one_and_is_named(command):
    book = openpyxl.Workbook()
    for title, rows in (("old", 10), ("draft", 20), ("final", 30)):
        sheet = book.create_sheet(title)
        for row in [["x"], *X[:rows, None].tolist()]:
            sheet.append(row)
    book["old"].sheet_state, book.active = "hidden", 3
    book.save("a.xlsx")
    for option, sheet, rows in (
        ("", "final", 30),
        ("--sheet OLD", "old", 10),
        ("--sheet 3", "draft", 20),
    ):
        out = command(f"fit a.xlsx --xnormal x --k 1 {option}")[1]
        assert f"a.xlsx, sheet {sheet}\n" in out
        assert f" {rows} used" in out
    assert "final" in command("fit a.xlsx --xnormal x --sheet last")[2]


def test_errors_merged_cells_and_formulas():
    book = openpyxl.Workbook()
    for row in [["g", "x", "z"], ["a", 1, 1], [None, "#DIV/0!", "=1+1"], ["#NULL!", 3, 3]]:
        book.active.append([*row, "more"])
    book.active.merge_cells("A2:A3")
    book.save("a.xlsx")
    found = cwm.read("a.xlsx", "g x")
    assert found.fillna({"g": "?", "x": 0}).to_numpy().tolist() == [["a", 1], ["a", 0], ["?", 3]]
    with pytest.raises(InputError, match=r"Cell C3 .* formula"):
        cwm.read("a.xlsx")


def test_a_sas_transport_file():
    pyreadstat.write_xport(pd.DataFrame({"x": [1.5], "day": [date(2020, 3, 1)]}), "a.xpt")
    assert cwm.read("a.xpt").iloc[0].tolist() == [1.5, pd.Timestamp(2020, 3, 1)]


def test_a_parquet_folder_keeps_late_columns_and_codes():
    for part, columns in (("007", {"x": [1.0]}), ("010", {"x": [2.0], "late": [5]})):
        Path(f"data/zip={part}").mkdir(parents=True)
        pd.DataFrame(columns).to_parquet(f"data/zip={part}/part.parquet")
    found = cwm.read("data")
    assert (found.zip.tolist(), found.late.fillna(0).tolist()) == (["007", "010"], [0, 5])


@pytest.mark.parametrize("out", ["b.xlsx", "b.sav"])
def test_a_write_that_cannot_succeed_is_refused_before_the_fit(command, monkeypatch, out):
    monkeypatch.setattr("cwmglm_cli.api.fitting.fit", pytest.fail)
    pd.DataFrame({"x": X, "essay": "long " * 7000}).to_parquet("a.parquet")
    assert "essay is too long" in command(f"fit a.parquet --xnormal x --map c --out {out}")[2]


def test_a_failure_says_when_most_rows_were_dropped():
    data = pd.DataFrame({"y": X, "x": np.where(np.arange(60) < 3, X**2, np.nan)})
    for function in (cwm.fit, cwm.select):
        with pytest.raises(cwm.CwmglmError, match=r"57 of the 60 rows were dropped.* x in 57"):
            function(data, y="y", x="x", k=3)


def test_a_weight_may_be_an_expression(command):
    data = pd.DataFrame({"y": GROUPS.y, "cost": X})
    data.to_csv("a.csv", index=False)
    out = command("fit a.csv --format json --save m.json", "y [pw=1/co], k(1)")[1]
    assert json.loads(out)["estimates"][1]["estimate"] == pytest.approx(
        np.average(data.y, weights=1 / X)
    )
    for words in ("bootstrap m.json a.csv --reps 5", "report m.json a.csv --out r.html"):
        assert command(words)[0] == 0


def test_text_is_a_factor_unless_it_is_mostly_numbers():
    fit = cwm.fit(GROUPS, y="y", x="g", k=1)
    means = GROUPS.groupby("g").y.mean()
    assert estimates(fit, "glm")["c.g"] == pytest.approx(means.c - means.a)
    with pytest.raises(InputError, match="text '<5' in row 1"):
        cwm.fit(GROUPS.assign(x=["<5", *map(str, X[1:])]), y="y", x="x", k=1)


def test_a_category_serves_every_command_on_the_models_own_rows(command):
    GROUPS.assign(g=pd.Categorical(GROUPS.g, ["c", "a", "b"])).to_parquet("a.parquet")
    assert command("fit a.parquet --y y --x g --k 1 --save m.json --yhat p --out b.csv")[0] == 0
    for data in ("a.parquet", "b.csv"):
        assert command(f"bootstrap m.json {data} --reps 5")[0] == 0
    found = pd.read_csv("b.csv")
    np.testing.assert_allclose(found.p, found.groupby("g").y.transform("mean"))


def test_a_category_is_one_whatever_its_levels_spell():
    data = GROUPS.assign(g=pd.Categorical(GROUPS.g.map({"a": "4", "b": "6", "c": "8"})))
    assert list(estimates(cwm.fit(data, y="y", x="g", k=1), "glm")) == ["_cons", "6.g", "8.g"]
    data["g"] = pd.Categorical(np.where(data.g == "4", "0", "1"), ["1", "0"])
    fit = cwm.fit(data, y="g", family="binomial", k=1)
    assert estimates(fit, "glm")["_cons"] == pytest.approx(np.log(20 / 40))


def test_codes_keep_their_spelling_if_a_word_comes_late(monkeypatch):
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", 2**8)
    Path("a.csv").write_text("dx,id\n" + "250.10,120000000001\n" * 99 + "V45.1,none\n,\n")
    found = cwm.read("a.csv")
    assert (set(found.dx), set(found.id)) == ({"250.10", "V45.1"}, {"120000000001", "none"})


def test_new_rows_are_read_as_the_models_were(command):
    codes = np.repeat(["250.1", "250.10", "True"], 20)
    GROUPS.assign(g=codes, x=[999, *X[1:]]).to_csv("a.csv", index=False)
    assert command("fit a.csv --y y --x i.g,x --k 1 --na-values 999 --save m.json")[0] == 0
    everything = command("predict m.json a.csv --yhat p")[1].split()
    assert everything[1] == "NA"
    for row in (20, 40):
        Path("new.csv").write_text(f"g,x\n{codes[row]},{X[row]}\n")
        found = command("predict m.json new.csv --yhat p")[1].split()[1]
        assert float(found) == pytest.approx(float(everything[1 + row]))


def test_a_sas_format_of_the_users_own_is_no_date():
    frame = pd.DataFrame({"cause": [2.0], "visit": [3.0], "day": [1.0]})
    formats = {"cause": "DTHCAUS", "visit": "TIMEPT", "day": "YYMMDD10"}
    pyreadstat.write_xport(frame, "a.xpt", variable_format=formats)
    assert cwm.read("a.xpt").iloc[0].tolist() == [2, 3, pd.Timestamp(1960, 1, 2)]


def test_measurements_that_were_typed_in_two_ways_stay_measurements(command):
    rows = [("9,5", "10,25"), ("9,50", "+9,1"), ("10", "2,5"), ("", "2,50"), ("11,5", "3")] * 4
    Path("a.csv").write_text("pre;post\n" + "".join(f"{a};{b}\n" for a, b in rows))
    out = command("fit a.csv --xnormal post --k 1 --if post>pre|pre==10 --format json")[1]
    assert json.loads(out)["n"] == 8
    assert command("fit a.csv --xnormal pre --k 1 --map c --out b.dta")[0] == 0
    assert pd.read_stata("b.dta").pre[:3].tolist() == [9.5, 9.5, 10]
    assert command("impute a.csv --xnormal pre --k 1 --out b.csv")[0] == 0
    filled = pd.read_csv("b.csv", sep=";", decimal=",").pre[3]
    assert filled == pytest.approx(10.125)


def test_times_and_dates_in_text_are_never_compared_by_the_alphabet():
    clocks = ["8:05", "11:59 AM", "12:00 PM", "14:30"] * 15
    data = GROUPS.assign(clock=clocks, day=["unknown", *["03/25/2020"] * 59])
    assert cwm.fit(data, xnormal="x", k=1, if_='clock<"12:00"').n == 30
    with pytest.raises(InputError, match="'unknown'"):
        cwm.fit(data, xnormal="x", if_='day<"2020-03-15"')
    with pytest.raises(InputError, match="the shell removed"):
        cwm.fit(data.assign(day=pd.Timestamp("2020")), xnormal="x", if_="day>=2020-03-15")


def test_stated_missing_values_match_floats_and_dates():
    frame = pd.DataFrame({"x": np.float32([99.9, 1]), "day": pd.to_datetime(["2020", "1900"])})
    frame.to_stata("a.dta", write_index=False, convert_dates={"day": "td"})
    found = cwm.read("a.dta", na_values=[99.9, "1900-01-01"])
    assert found.isna().to_numpy().tolist() == [[True, False], [False, True]]


def test_a_total_is_told_from_levels_that_are_named_like_one():
    rated = GROUPS.assign(g=np.tile(["Poor", "Average", "Good"], 20))
    last = pd.DataFrame([{"g": "Total", "x": X.mean().round(2), "y": rated.y.sum()}])
    pd.concat([rated, last]).to_csv("a.csv", index=False)
    with pytest.raises(InputError, match="Line 62 "):
        cwm.read("a.csv")
    rated.loc[30] = "Total knee replacement", 700.0, 0.5
    rated.to_csv("a.csv", index=False)
    assert len(cwm.read("a.csv")) == 60


def test_lists_of_choices_are_not_decimal_commas(command):
    lines = [f'"{choices}",{age}\n' for age, choices in enumerate(["2,3", "1,2,3", "1,4"] * 5)]
    Path("a.csv").write_text("choices,age\n" + "".join(lines))
    for out in ("b.csv", "b.dta"):
        assert command(f"fit a.csv --y age --k 1 --yhat p --out {out}")[0] == 0
        assert cwm.read(out).iloc[0].tolist() == ["2,3", 0, pytest.approx(7)]


@pytest.mark.parametrize("x", ["share", "c.g#c.x"])
def test_amounts_and_stated_quantities_do_not_become_factors(x):
    with pytest.raises(InputError, match="needs numbers"):
        cwm.fit(GROUPS.assign(share=["20%", "30%"] * 30), y="y", x=x, k=1)

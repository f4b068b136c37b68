import csv
import io
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.text import records
from tests.support import open_data

assert_same_values = partial(pd.testing.assert_frame_equal, check_dtype=False)
CLEAN = "age,city,los\n61.5,Zürich,3\n,Bern,12\n-0.25,None,\n40,Bern,7\n"
SEMICOLONS = CLEAN.replace(",", ";")
SPACES = "age city los\n61.5 Zürich 3\nNA Bern 12\n-0.25 None NA\n40 Bern 7\n"
LINES = CLEAN.splitlines()
SAME_DATA = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": SPACES,
    "aligned": "  " + SPACES.replace(" ", "    ").replace("\n", " \n  "),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "spaces and decimal comma": SPACES.replace(".", ","),
    "quoted decimal comma": CLEAN.replace("61.5", '"61,5"').replace("-0.25", '"-0,25"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("12\n", "12\n\n  \n,\n") + ",,\n\n\x1a",
    "title": "Admissions, by age\n\n" + CLEAN,
    "padded title": "Admissions;;\n;;\n" + SEMICOLONS,
    "title that names variables": "age and los report\n" + SPACES,
    "comments": "# Exported: 2024-01-01\n# age, in years\n" + CLEAN,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "group names": "Patient,,Stay\n" + CLEAN,
    "padded cells": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",Bern,", ',   "Bern", '),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in LINES),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",\n",
    "write.csv": "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(LINES)),
    "write.table": "".join(
        f'"r{i}" ' * bool(i) + line + "\n" for i, line in enumerate(SPACES.splitlines())
    ),
    "NA": CLEAN.replace("\n,", "\nNA,").replace(",\n", ", NA \n"),
    "dots": CLEAN.replace("\n,", "\n.,").replace(",\n", ",.a\n"),
    "spreadsheet errors": CLEAN.replace("\n,", "\n#DIV/0!,").replace(",\n", ",#N/A\n"),
    "hard spaces": CLEAN.replace("Bern", "Bern\u00a0"),
    "typographic minus": CLEAN.replace("-", "−"),
    "exponent": CLEAN.replace("61.5", "6.15E+01"),
}


@pytest.mark.parametrize("hints", [["age", "los"], ["AG", "lso", "Bern"]])
@pytest.mark.parametrize("form", SAME_DATA)
def test_each_form_gives_the_clean_values(text_file, form, hints):
    frame = open_data(text_file(SAME_DATA[form]), hints=hints).read(["age", "city", "los"])
    np.testing.assert_array_equal(frame["age"], [61.5, np.nan, -0.25, 40])
    np.testing.assert_array_equal(frame["los"], [3, 12, np.nan, 7])
    assert frame["city"].tolist() == ["Zürich", "Bern", "None", "Bern"]


@pytest.mark.parametrize("form", SAME_DATA)
def test_each_form_takes_a_column_and_keeps_its_bytes(text_file, add_columns, form):
    path = text_file(SAME_DATA[form])
    old, before = path.read_bytes(), open_data(path, hints=["age", "los"]).read()
    add_columns(path, {"z": [0.5, np.nan, 1e-30, 1]}, hints=["age", "los"])
    after = open_data(path, hints=["age", "los"]).read()
    assert_same_values(after, before.assign(z=[0.5, np.nan, 1e-30, 1]))
    remaining = iter(path.read_bytes())
    assert all(byte in remaining for byte in old)


@pytest.mark.parametrize("form", ["title", "padded title", "comments", "excel's hint"])
def test_a_title_is_passed_without_hints(text_file, form):
    content = SAME_DATA[form].replace("Admissions, by", "Admissions by")
    assert open_data(text_file(content)).columns == ("age", "city", "los")


def test_the_header_is_found_in_another_case(text_file):
    path = text_file("Report,2024\nAge,Los\n1,2\n3,4\n")
    assert open_data(path, hints=["age"]).columns == ("Age", "Los")


def test_no_header(text_file):
    path = text_file("1,,3\n4,5,6\n")
    frame = open_data(path, no_header=True).read()
    assert list(frame.columns) == ["v1", "v2", "v3"]
    np.testing.assert_array_equal(frame, [[1, np.nan, 3], [4, 5, 6]])
    with pytest.raises(InputError, match="--no-header"):
        open_data(path, hints=["v1"])


@pytest.mark.parametrize("first", ["NA 2.5", "1.5 nan", ". ."])
def test_a_first_row_with_missing_values_is_not_taken_for_a_header(text_file, first):
    with pytest.raises(InputError, match="--no-header"):
        open_data(text_file(f"{first}\n3 4\n5 6\n"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    source = open_data("-")
    assert source.read(["city"])["city"][0] == "Zürich"
    assert source.read(["los"])["los"][1] == 12


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2\n-3,25\n", [1.5, 2, -3.25]),
        ("x\n1.5\n2\n", [1.5, 2]),
        ("x,y\nTRUE,1\nNA,2\nFALSE,3\n", [1, np.nan, 0]),
        ('x,y\n"1,234.5",1\n"2,000",2\n', [1234.5, 2000]),
        ("x;y\n1.234,5;1\n2.000;2\n", [1234.5, 2000]),
        ("x;y\n1\u00a0234,5;1\n2;2\n", [1234.5, 2]),
        ("x;y\n1,234;0,5\n2,000;2\n", [1.234, 2]),
        ("x;y\n1.234;0.5\n2.000;2\n", [1.234, 2]),
        ("x;y\n3,600;5\n3,600;2\n", [3.6, 3.6]),
        ("x,y\ninf,1\n-Inf,2\nNaN,3\n#N/A,4\n", [np.inf, -np.inf, np.nan, np.nan]),
        ("x,y\n1e300,1\n100000000000000000000,2\n", [1e300, 1e20]),
        ("x,y\n,1\n,2\n", [np.nan, np.nan]),
    ],
)
def test_numbers(text_file, content, expected):
    found = open_data(text_file(content)).read(["x"])["x"]
    np.testing.assert_array_equal(found.astype(float), expected)


@pytest.mark.parametrize("mark", ".,")
def test_numbers_parse_exactly(text_file, mark):
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-20, 12, 3000)
    content = "x;y\n" + "".join(f"{v!r};1\n" for v in values.tolist()).replace(".", mark)
    np.testing.assert_array_equal(open_data(text_file(content)).read()["x"], values)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n1,5;1\n2,5;2\noops;3\n", ["1.5", "2.5", "oops"]),
        ('x,y\n1,0.5\n"2,5",2\n3,3\n', ["1", "2,5", "3"]),
        ("x,y\n9007199254740993,1\n9007199254740992,2\n", ["9007199254740993", "9007199254740992"]),
        ('x,y\n5" pipe,1\n"a ""b"",\nc",2\nnull,3\n', ['5" pipe', 'a "b",\nc', "null"]),
    ],
)
def test_text(text_file, content, expected):
    assert open_data(text_file(content)).read(["x"])["x"].tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y,z\n1,2,3\n\n4,5\n6,7,8\n", "Line 4 .* 2 field"),
        ("x,y,z\r\n1,2,3\r\n4,5,6,7\r\n", "Line 3 .* 4 field"),
        ("x,y\n1,5,2\n2,5,3\n7,1,4\n", "Line 2 .* 3 field"),
        ("x,y\n1,2\n3,4\nSource: a survey\n", "Line 4 "),
        ("id,x\na,1\nb,2\nTotal,3\n", "Line 4 .* totals"),
        ("id,x\n" + "a,2\n" * 9 + ",18\n", "Line 11 .* totals"),
        ('x,y\n5,1\n"1,234",2\n', "Line 3 .*column x: '1,234' could be 1.234 or 1234"),
        ('x,y\n5.5,1\n"1,234",2\n', "Line 3 .*'1,234'"),
        ("x;y\n7;0,5\n1.234;2\n", "Line 3 .*'1.234'"),
        ('x,y\n1,a\n2,"b\n3,c\n', "Line 3 .* quote"),
        ('x,y\n1,"a\n2,b\n3,"c"\n4,d\n', "Line 2 .* quote"),
        ("x,y,x\n1,2,3\n", "several columns named x"),
        ("x,y\n", "no rows"),
        ("\n\n", "empty"),
        ("xx,y\n1,2\n", "no variable 'x'. Did you mean xx"),
        (bytes(range(256)), "not text"),
    ],
)
def test_messages(text_file, content, message):
    with pytest.raises(InputError, match=message):
        open_data(text_file(content), hints=["x"]).read(["x"])


@pytest.mark.parametrize("content", [",x\n0,1\n,\n2,3\n,\n", 'x\n1\n""\n3\n'])
def test_a_row_with_every_value_missing_keeps_its_place(text_file, content):
    source = open_data(text_file(content))
    for frame in (source.read(), source.read_all_for_copy()):
        np.testing.assert_array_equal(frame["x"], [1, np.nan, 3])


def test_a_level_called_total_is_data(text_file):
    path = text_file("kind,x\nTotal,1\nPartial,2\nTotal,3\n")
    assert open_data(path).read()["x"].tolist() == [1, 2, 3]


def test_surprises_far_down_a_file(text_file, monkeypatch):
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", 2**14)
    body = "x,y,z\n" + "01,1.5,a\n" * 9000
    frame = open_data(text_file((body + "b,2,é\n").encode("cp1252"))).read()
    assert frame.iloc[-1].tolist() == ["b", 2, "é"]
    with pytest.raises(InputError, match="Line 9002 "):
        open_data(text_file(body + "1,2,3,4\n")).read(["x"])


@pytest.mark.parametrize("seed", range(40))
def test_awkward_cells_agree_with_the_csv_module(text_file, add_columns, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", int(rng.integers(30, 300)))
    delimiter, end = str(rng.choice([*",;\t"])), str(rng.choice(["\n", "\r\n", "\r"]))
    letters = [*',;\t\r\n é"']
    words = ["a" + "".join(rng.choice(letters, 3)) + "b" for _ in range(15)]
    rows = [["n", "word", "m"], *([str(i), word, f"{i}.5"] for i, word in enumerate(words))]
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    lines = []
    for row in rows:
        csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=int(quoting)).writerow(row)
        lines.append(line.getvalue()[:-2])
    encoding = str(rng.choice(["utf-8", "utf-16", "cp1252"]))
    path = text_file((end.join(lines) + end).encode(encoding))
    assert open_data(path).read()["word"].tolist() == words
    add_columns(path, {"z": range(15)})
    expected = [f"{line}{delimiter}{z}" for line, z in zip(lines, ["z", *range(15)], strict=True)]
    assert path.read_bytes() == (end.join(expected) + end).encode(encoding)


def test_garbage_gets_a_message_or_a_consistent_result(text_file, add_columns):
    rng = np.random.default_rng(0)
    noise, written = [*'",;\t \r\n\0.-e1', "\x1a", "\u00a0", '""'], 0
    for _ in range(150):
        characters = list(str(rng.choice([CLEAN, SPACES, SAME_DATA["all quoted"]])))
        for at in rng.integers(12, len(characters), rng.integers(1, 4)):
            characters[at] = noise[rng.integers(len(noise))]
        path = text_file(content := "".join(characters))
        try:
            before = open_data(path, hints=["age"]).read()
            add_columns(path, {"z": range(len(before))}, hints=["age"])
        except InputError:
            assert path.read_bytes() == content.encode()
        else:
            written += 1
            after = open_data(path, hints=["age"]).read()
            assert_same_values(after, before.assign(z=np.arange(len(before)) * 1.0))
    assert written > 10

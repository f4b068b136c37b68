"""The journal table, read back by each format's own library."""

import re
from html import unescape

import docx
import openpyxl
import pytest

import cwmglm_cli as cwm
from tests.support import admissions, estimates

HOSTILE = "=1+1 <b>&</b> \\end{table} 5% | _x_ $"


@pytest.fixture(scope="module")
def models():
    data = admissions()
    data.attrs["variable_labels"] = {"age": HOSTILE, "severity": "Severity score"}
    data.attrs["value_labels"] = {"ward": {1: "Medical", 2: "Surgical"}}
    options = {"y": "los", "family": "poisson"}
    return {
        "Plain": cwm.fit(data, x="age i.ward", k=1, **options),
        "Weighted": cwm.fit(data, xnormal="age severity", k=3, **options),
    }


def rows_of(path):
    if path.suffix == ".docx":
        return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]
    text = path.read_text("utf-8")
    if path.suffix == ".html":
        cells = [re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", row, re.S) for row in text.split("<tr")]
        shown = r'<span class="pad"[^>]*>.*?</span>|<[^>]*>'
        return [[unescape(re.sub(shown, "", cell)) for cell in row] for row in cells]
    if path.suffix == ".tex":
        text = re.sub(r"\\phantom\{[^}]*\}", "", text).replace("$-$", "-")
        return [re.split(r"(?<!\\)&", line.removesuffix(r"\\")) for line in text.splitlines()]
    return [re.split(r"(?<!\\)\|", line)[1:-1] for line in text.splitlines()]


@pytest.mark.parametrize("suffix", ["docx", "html", "tex", "md"])
def test_classes_stand_side_by_side_under_their_labels(models, tmp_path, suffix):
    cwm.table(models, path := tmp_path / f"t.{suffix}", digits=3, keep="glm")
    rows = [[cell.strip().replace("−", "-") for cell in row] for row in rows_of(path) if row]
    at = next(i for i, row in enumerate(rows) if row[0] == "Severity score")
    fit = models["Weighted"]
    for row, field, form in ((rows[at], "estimate", "{:.3f}"), (rows[at + 1], "se", "({:.3f})")):
        expected = [form.format(estimates(fit, "glm", field, j)["severity"]) for j in (1, 2, 3)]
        assert row[1:] == ["", *expected]
    assert len(rows[at - 2]) == 5  # A label's own marks add no cell.
    footer = {row[0]: " ".join(row) for row in rows}
    assert f"{fit.loglik:.2f}" in footer["Log-likelihood"]
    assert {"Class share", "Observations", "BIC"} <= set(footer)
    if suffix in ("docx", "html"):
        assert HOSTILE in footer


def test_a_sheet_has_numbers_and_no_formula(models, tmp_path):
    cwm.table(models, tmp_path / "t.xlsx", title="=2+2", class_names=["=A1", "b", "c"])
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {HOSTILE, "=2+2", "=A1"} <= {cell.value for cell in cells}
    slope = estimates(models["Plain"], "glm")["age"]
    assert any(cell.value == pytest.approx(slope) for cell in cells)


def test_decimals_line_up_and_options_choose_the_rows(models):
    text = cwm.show(cwm.table(models["Plain"], stars=True, drop="age response"))
    assert "Surgical" in text
    assert "ref. Medical" in text
    assert HOSTILE[:4] not in text
    numbers = [line for line in text.splitlines() if re.search(r"\d\.\d+\**\)?$", line)]
    assert len(numbers) > 8
    assert len({line.rindex(".") for line in numbers}) == 1


def test_ratios_come_with_their_intervals(models):
    row = models["Plain"].table(90, eform=True).query("block == 'glm' and term == 'age'").iloc[0]
    text = cwm.show(cwm.table(models["Plain"], eform=True, ci=True, level=90, digits=4))
    assert f"{row.ci_low:.4f}, {row.ci_high:.4f}" in text


def test_the_command_keeps_a_file_that_is_there(cwmglm, tmp_path):
    (tmp_path / "t.docx").write_text("mine")
    assert cwmglm("table model.json --out t.docx").code == 2
    assert (tmp_path / "t.docx").read_text() == "mine"
    assert (
        cwmglm("table model.json --out t.docx --replace --class-names Routine,Frail,Acute").code
        == 0
    )
    assert ["Routine", "Frail", "Acute"] in [row[1:] for row in rows_of(tmp_path / "t.docx")]
    assert "nothing" in cwmglm("table model.json --keep nothing").err


def test_a_notebook_shows_tables_and_no_markup_of_the_users(models):
    page = models["Weighted"]._repr_html_()
    assert page.count("<table") > 5
    assert "<b>&" not in page + cwm.table(models)._repr_html_()


def test_equal_labels_and_other_bases_keep_their_own_rows():
    data = admissions()
    data.attrs["variable_labels"] = {"age": "Score", "severity": "Score"}
    data.attrs["value_labels"] = {"ward": {2: "Other", 3: "Other"}}
    fits = [cwm.fit(data, y="cost", x=f"age severity {x}", k=1) for x in ("i.ward", "ib4.ward")]
    text = cwm.show(cwm.table(fits))
    for row in ("Score (age)", "Score (severity)", "ward (ref. 1)", "ward (ref. 4)"):
        assert text.count(row) == 1
    assert text.count("Other (code 2)") == text.count("Other (code 3)") == 2

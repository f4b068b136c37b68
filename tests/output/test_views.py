"""The tables of fits and rankings."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cwmglm_cli import InputError, bootstrap, fit, select, show
from cwmglm_cli.output import fit_views
from cwmglm_cli.output.view import View
from tests.support import ROOT, admissions

QUICK = {"initialize": "kmeans", "ndraw": 2}


@pytest.fixture(scope="module")
def model():
    from tests.support import open_data

    return fit(
        open_data(ROOT / "data/admissions.dta").read(),
        "cost age bmi i.ward, k(3) xnormal(age bmi) xmultinomial(ward) xbinomial(female)",
        concomitant="severity",
        truth="group",
        **QUICK,
    )


def titles(model, **options):
    return [
        re.match(r"Mean of|\S+", table.title)[0]
        for table in fit_views.tables(model, View(**options))
    ]


def test_the_classes_and_coefficients_lead_and_tables_can_be_left_out(model):
    assert titles(model) == [
        *("Cluster-weighted", "Priors", "Mean of", "Regression", "Class", "Wald", "Marginal"),
        *("Mean", "Classes", "Local", "Global", "Information", "Estimation", "Variables"),
    ]
    for switch, gone in {
        "noclustertable": {"Mean"},
        "nodeviance": {"Local", "Global"},
        "nomarginal": {"Marginal"},
        "noregtable": {"Mean of", "Regression", "Class", "Wald"},
    }.items():
        assert set(titles(model)) - set(titles(model, **{switch: True})) == gone


def test_labels_and_dropped_rows_are_shown(model):
    shown, blanks = show(model), admissions().bmi.isna().sum()
    assert f"{1000 - blanks} used of 1,000; {blanks} dropped (missing bmi: {blanks})" in shown
    assert all(
        label in shown for label in ("Body mass index", "ward (vs Medical)\n  Surgical ", "Frail")
    )


def test_one_class_prints_least_squares():
    data = admissions()[["los", "age"]].astype(float)
    slope, intercept = np.polyfit(data.age, data.los, 1)
    shown = show(fit(data, y="los", x="age", k=1))
    for term, expected in (("age", slope), ("_cons", intercept)):
        assert float(re.search(rf"^{term} +(\S+)", shown, re.M)[1]) == pytest.approx(expected, 1e-3)
    assert f"{np.corrcoef(data.age, data.los)[0, 1] ** 2:.4f}" in shown


@pytest.mark.parametrize("format", ["table", "markdown"])
def test_each_parameter_is_under_its_own_class(model, format):
    found = []
    for table in fit_views.tables(model, View(format)):
        if table.title.startswith(("Marginal", "Regression", "Class membership")):
            heading = ""
            for row in table.rows:
                if isinstance(row, str):
                    heading = row
                elif row[0] and row[1]:
                    across = table.header[1].startswith("Class")
                    cells = (
                        zip(table.header[1:], row[1:], strict=True)
                        if across
                        else [(heading, row[1])]
                    )
                    found += [(int(name[6]), float(x)) for name, x in cells]
    expected = [
        (p.class_, p.estimate) for p in model.parameters if p.block not in ("prior", "response")
    ]
    assert sorted(found) == [(j, pytest.approx(x, 1e-3)) for j, x in sorted(expected)]


def test_eight_classes_with_long_names_and_extreme_units_fit_80_columns():
    rng, classes = np.random.default_rng(0), np.arange(480) % 8
    small, large = (
        "a_very_long_name_for_a_rather_small_quantity",
        "another_long_name_for_a_large_one",
    )
    data = pd.DataFrame({small: 1e-6 * (8 * classes + rng.normal(size=480)), "class": classes})
    data[large] = 1e6 * (classes + rng.normal(size=480))
    model = fit(data, y=large, xnormal=small, initial="class")
    for result in (model, bootstrap(model, data, reps=5)):
        shown = show(result)
        assert max(map(len, shown.splitlines())) <= 80
        numbers = np.array(re.findall(r"(?<=\s)-?\d[\d.e+-]*(?=\s)", shown), float)
        assert all(np.isclose(numbers, p.estimate, 1e-3, 0).any() for p in result.parameters)


def test_a_flagged_parameter_is_marked():
    rng, second = np.random.default_rng(0), np.arange(200) % 2
    data = pd.DataFrame(
        {"x": 9 * second + rng.normal(size=200), "b": second * rng.integers(2, size=200)}
    )
    shown = show(fit(data, xnormal="x", xbinomial="b", **QUICK))
    assert shown.count("(flagged)") == 1
    assert "flagged: on a boundary" in shown


def test_a_failed_cell_keeps_its_row_and_reason():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=list("abcd"))
    ranking = select(data, xnormal="a-d", k="1 7", vcov="VVV")
    shown = show(ranking)
    assert re.search(r"^1 \* +VVV", shown, re.M)
    assert re.search(r"^7 +VVV", shown, re.M)
    assert ranking.models[1].status in " ".join(shown.split())
    assert max(map(len, shown.splitlines())) <= 80


def test_a_multinomial_response_names_its_base_and_its_ratios():
    data = admissions()
    shown = show(fit(data, y="ward", family="multinomial", x="none", k=1), eform=True)
    assert "Regression of ward, against 1" in shown
    assert "Rel. risk ratio" in shown
    ratio = (data.ward == 2).sum() / (data.ward == 1).sum()
    assert float(re.search(r"^2: _cons +(\S+)", shown, re.M)[1]) == pytest.approx(ratio, 1e-3)


def test_json_is_strict(model):
    assert json.loads(show(replace(model, entropy=float("nan")), "json"))["entropy"] is None


def test_bad_display_options_are_refused(model):
    for call in (lambda: show(model, "html"), lambda: show(model, level=100), lambda: show("x")):
        with pytest.raises(InputError):
            call()

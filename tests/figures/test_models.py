"""Every model has its figures; users' text stays text; bad requests are refused."""

import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from cwmglm_cli.api.plots import _own_scene
from cwmglm_cli.output.figures import kinds, style
from cwmglm_cli.output.report.findings import findings
from tests.figures.looking import drawn, note, points, svg_text
from tests.support import admissions

pytestmark = pytest.mark.filterwarnings("error")

MODELS = {
    "no response": ({"xnormal": "age bmi", "missing": "em"}, "Normal covariates"),
    "no covariates": ({"y": "cost", "family": "gamma"}, "Distribution of cost"),
    "only discrete": (
        {"xbinomial": "female missed:doses", "xmultinomial": "ward"},
        "Class profiles",
    ),
    "no regressors": ({"y": "los", "x": "none", "xpoisson": "comorbid"}, "los against comorbid"),
    "interaction": ({"y": "glucose", "x": "i.ward##c.age", "pweight": "doses"}, "against age"),
    "multinomial": ({"y": "ward", "family": "multinomial", "x": "female"}, "against female"),
    "concomitant": ({"y": "visits", "family": "zip", "concomitant": "age"}, "Distribution"),
    "blank response": (
        {"y": "bmi", "xnormal": "age", "missing": "em", "hard": True},
        "against age",
    ),
    "one class": ({"y": "readmit", "family": "binomial", "x": "age", "k": 1}, "against age"),
}


@pytest.mark.parametrize(("options", "title"), MODELS.values(), ids=MODELS)
def test_every_model_has_a_main_figure_and_findings(options, title):
    data = admissions()
    model = cwm.fit(data, ndraw=2, **options)
    assert title in cwm.plot(model, data).get_suptitle()
    for kind in kinds.FIT_KINDS:
        if kind.applies(model):
            limits = [axes.viewLim.bounds for axes in cwm.plot(model, data, kind.name).axes]
            assert np.isfinite(limits).all()
    assert not [f for f in findings(_own_scene(model, data)) if " nan" in f.text]


def test_a_class_keeps_its_colour_in_every_figure(stays):
    gids = {
        "regression": "curve",
        "pairs": "ellipse",
        "profiles": "profile",
        "coefficients": "interval",
    }
    figures = {gid: cwm.plot(*stays, kind) for kind, gid in gids.items()}
    colours = [
        {drawn(f, f"{gid}-{j}")[0].get_color() for gid, f in figures.items()} for j in (1, 2, 3)
    ]
    assert colours == [{"#0072B2"}, {"#E69F00"}, {"#009E73"}]
    assert len({style.colour(j) for j in range(20)}) == 20
    assert len({tuple(style.look(j).values()) for j in range(100)}) == 100


def test_names_stay_text_whatever_the_user_s_matplotlib_settings():
    data = admissions().rename(columns={"los": "$x$", "age": "<b>", "female": "a_b%"})
    data["ward"] = data.ward.map({1: r"$\frac$", 2: "a\x01b", 3: "病棟", 4: "_x"})
    model = cwm.fit(
        data, y="$x$", xnormal=["<b>"], xbinomial=["a_b%"], xmultinomial="ward", ndraw=2
    )
    with matplotlib.rc_context({"text.usetex": True}):
        figure = cwm.plot(model, data, against="ward", at="mean")
        texts = svg_text(style.render(figure, "svg"))
    assert {"$x$", r"$\frac$", "a?b", "病棟", "_x"} <= set(texts)
    assert "<b> = " in " ".join(texts)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_long_names_and_many_classes_stay_inside_the_figure():
    rng, names = np.random.default_rng(2), [f"{'a_very_long_name_' * 8}{i}" for i in range(3)]
    values = rng.normal(size=(1000, 3)) + 12 * rng.integers(20, size=(1000, 1))
    data = pd.DataFrame(values, columns=names)
    model = cwm.fit(data, y=names[0], xnormal=names[1:], k=20, vcov="EII", ndraw=1, vce="none")
    for kind in ("regression", "pairs", "profiles"):
        figure = cwm.plot(model, data, kind)
        figure.draw_without_rendering()
        box = figure.get_tightbbox()
        assert min(box.min) >= 0
        assert (box.max <= figure.get_size_inches()).all()


def test_many_variables_are_thinned_to_those_that_matter():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(600, 60))).add_prefix("v")
    data[["v17", "v42"]] += 8 * rng.integers(2, size=(600, 1))
    data["y"] = 2 * data.v30 + rng.normal(size=600)
    model = cwm.fit(data, y="y", xnormal="v*", vcov="EEI", ndraw=2)
    assert "against v30" in cwm.plot(model, data).get_suptitle()
    labels = {axes.get_xlabel() for axes in cwm.plot(model, data, "pairs").axes} - {""}
    assert len(labels) == 5
    assert {"v17", "v42"} <= labels


def test_many_rows_are_sampled_and_keep_vector_files_small():
    x = np.random.default_rng(4).normal(size=(2, 200_000))
    data = pd.DataFrame({"x": np.sort(x[0]), "y": x[1]})
    model = cwm.fit(data, y="y", x="x", k=1)
    figure = cwm.plot(model, data)
    assert "A random 10,000 of the 200,000" in note(figure)
    assert abs(points(figure.axes[0])[:, 0].mean()) < 0.05
    assert len(style.render(figure, "svg")) < 600_000
    counts = drawn(cwm.plot(model, data, "distribution"), "observed")[0].get_data().values
    assert counts.sum() == pytest.approx(200_000, rel=1e-3)


def test_a_wild_value_is_left_off_the_axis_and_counted():
    data = admissions()
    data.loc[3, "glucose"] = 1e7
    figure = cwm.plot(cwm.fit(data, y="glucose", family="t", x="age", k=1), data)
    assert data.glucose.drop(3).max() < figure.axes[0].get_ylim()[1] < 1000
    assert "0.1% of the observations lie beyond the axis" in note(figure)


def test_the_estimation_sample_is_drawn_unless_other_rows_are_given():
    data = admissions()
    model = cwm.fit(data, y="cost", x="age", k=1, if_="female==1")
    own, held_out = cwm.plot(model, data), cwm.plot(model, data, if_="female==0")
    new = cwm.plot(model, data[["cost", "age"]].head(7))
    sizes = [len(points(figure.axes[0])) for figure in (own, held_out, new)]
    assert sizes == [data.female.sum(), (data.female == 0).sum(), 7]
    assert ["not the estimation sample" in note(f) for f in (own, held_out, new)] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pair"}, "Did you mean pairs"),
        ({"kind": "calibration"}, "needs a model with a binomial .* has: regression"),
        ({"against": "agee"}, "Did you mean age"),
        ({"kind": "pairs", "against": "age"}, "--against does not apply"),
        ({"at": "severity"}, "takes settings such as"),
        ({"at": "severity=high"}, "finite number for severity"),
        ({"at": "severity=nan"}, "finite number for severity"),
        ({"at": "severity=1 Severity=2"}, "severity twice"),
        ({"at": "ward=9"}, "level '9'"),
        ({"at": 'ward="2'}, "not closed"),
        ({"against": "age", "at": "age=3"}, "--at cannot be 'age'"),
        ({"variables": "cost"}, "--variables can name age, severity"),
        ({"level": 0.95}, "percentage"),
        ({"if_": "age>1000"}, "No row"),
    ],
)
def test_bad_requests_name_their_cause(stays, options, message):
    with pytest.raises(cwm.InputError, match=message):
        cwm.plot(*stays, **options)


def test_missing_data_are_named(stays):
    model, data = stays
    with pytest.raises(cwm.InputError, match="needs the data"):
        cwm.plot(model)
    with pytest.raises(cwm.InputError, match="no variable age"):
        cwm.plot(model, data.drop(columns="age"))
    with pytest.raises(cwm.InputError, match="not DataFrame"):
        cwm.plot(data, model)


def test_help_does_not_load_the_drawing_libraries():
    code = "import sys, cwmglm_cli.cli.plot, cwmglm_cli.cli.report; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"matplotlib", "numpy", "jinja2"} & set(loaded.stdout.split())

import numpy as np
import pytest

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.specification import COVARIANCE_MODELS, Specification
from cwmglm_cli.core.terms import Atom
from cwmglm_cli.stata.flags import command_line
from cwmglm_cli.stata.options import merge_line, name_hints, needed_columns, specify, specify_grid

COLUMNS = ["weight", "height", "heightf", "female", "ward", "visits", "n", "cap", "body mass"]


def from_line(line, **flags):
    return specify(merge_line(line, flags)[0], COLUMNS)


@pytest.mark.parametrize(
    "line",
    [
        "weight height heightf if height<190, k(2) xn(height heightf) eee",
        "cwmglm wei h* if height<190,k (2) xnormal(height-heightf), EEE",
        "cap qui: cwmglm weight height heightf if height<190, k(2) xn(h*) vcov(eee);",
        "quietly weight height heightf if height<190, k(2) xn(h*) eee xpoi()",
        "eststo m1: cwmglm weight height heightf if height<190, k(2) xn(h*) eee // it's (done",
        '* a comment, "\ncwmglm weight /// the response, in kg\r\n h*/* both */ if height<190,///\n'
        "  k(2) /* ,\n */ xn(h*) eee",
        "cwmglm weight h* if height<190, /// k(2) xn(h*) eee",
        ". cwmglm weight h* if height<190, ///\n> k(2) xnor\n> mal(h*) eee",
    ],
)
def test_a_pasted_line(line):
    assert from_line(line) == Specification(
        y="weight",
        x=((Atom("height"),), (Atom("heightf"),)),
        xnormal=("height", "heightf"),
        if_="height<190",
        k=2,
        vcov="EEE",
    )


@pytest.mark.parametrize(
    ("rest", "flags"),
    [
        (", xpoi(visits) xbin(female)", {"xpoisson": "visits", "xbinomial": "female"}),
        (", xmult(i.ward)", {"xmultinomial": "ward"}),
        (", xmul(ward) xbinomial(i.female)", {"xmultinomial": "ward", "xbinomial": "female"}),
        (", nd(3) iter(5) iteratex(7)", {"ndraw": 3, "iterate": 5, "iteratexnorm": 7}),
        (", conv(1e-8) iterateglm(4) seed(9)", {"convcrit": 1e-8, "iterateglm": 4, "seed": 9}),
        (", start(custom) init(ward)", {"initial": "ward"}),
        (", start(randomid)", {"initialize": "randomid"}),
        (", family(Poi) exp(n)", {"family": "poisson", "exposure": "n"}),
        (", f(bin n) link(p)", {"family": "binomial", "trials": "n", "link": "probit"}),
        (", f(binomial 10) link(l)", {"family": "binomial", "trials": 10, "link": "logit"}),
        (", f(gam) link(power -1)", {"family": "gamma", "link": "inverse"}),
        (", f(normal) link(log) off(n)", {"link": "log", "offset": "n"}),
        (", f(nb ml)", {"family": "nbinomial"}),
        (", vce(cl ward)", {"cluster": "ward"}),
        (", robust cluster(ward)", {"cluster": "ward"}),
        (", vce(r) hard equal-prior", {"vce": "robust", "hard": True, "equal_prior": True}),
        (", concomitant(i.ward##c.height)", {"concomitant": "i.ward##c.height"}),
        (", missing(em) labels(ward) truth(n)", {"missing": "em", "labels": "ward", "truth": "n"}),
        (" [fw=n]", {"fweight": "n"}),
        (" if n>1[ pweight = n ] in -10/l", {"pweight": "n", "if_": "n>1", "in_": "-10/l"}),
        (" in 1/5 if(inlist(ward,1,2))", {"in_": "1/5", "if_": "(inlist(ward,1,2))"}),
        (' if ward=="a, in // $b"', {"if_": 'ward=="a, in // $b"'}),
        (" if `body mass`>1", {"if_": "body mass>1"}),
    ],
)
def test_a_line_means_what_the_flags_do(rest, flags):
    assert from_line("weight" + rest) == specify({"y": "weight", "x": "none", **flags}, COLUMNS)


def test_output_options_are_set_apart():
    line = "weight, nolog nocl nodev nomar noregt post(z) map(g) yhat(m) level(90) irr"
    model, output = merge_line(line, {"eform": False, "level": None})
    assert set(model) == {"y", "x"}
    assert output == {
        **dict.fromkeys(
            ["noclustertable", "nodeviance", "nomarginal", "noregtable", "eform"], True
        ),
        **{"log": False, "posterior": "z", "map": "g", "yhat": "m", "level": 90},
    }


def test_line_and_flags_mix():
    assert from_line("weight, xn(height)").x == ()
    assert from_line("weight, xn(height)", x="n").x == ((Atom("n"),),)
    assert from_line(", xn(height)", y="weight").x == ((Atom("height"),),)
    assert from_line("weight, k(3) eee xn(h*)", k=3, vcov="eee", xnormal=["h*"]).k == 3
    assert from_line("cap n").y == "cap"
    assert from_line('"body mass" n').y == "body mass"


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        ("weight, k(2)", {"k": 3}, "--k is given twice"),
        ("weight, k(2) k(3)", {}, "--k is given twice"),
        ("weight n", {"x": "cap"}, "--x is given twice"),
        ("weight, nolog", {"log": True}, "--log is given twice"),
        (None, {"start": "kmeans", "initialize": "auto"}, "--initialize is given twice"),
        ("weight, xnromal(n)", {}, "Did you mean xnormal"),
        (None, {"xnromal": "n"}, "Did you mean xnormal"),
        ("weight, family(posson)", {}, "Did you mean poisson"),
        ("weight, eee vvv", {}, "use `select`"),
        ("weight, k(1/3)", {}, "use `select`"),
        ("weight, k", {}, "needs a value"),
        ("weight, eee(1)", {}, "takes no value"),
        ("weight, k(two)", {}, "must be a number"),
        ("weight, k(2.5)", {}, "whole number"),
        ("weight, k(100000)", {}, "from 1 to 100"),
        ("weight, k(2", {}, "ends too soon"),
        ("weight, k(2) if n", {}, "before the comma"),
        ("weight, k(`k')", {}, "Stata macro"),
        ("weight ~ height + n", {}, "R formula.*'weight height n'"),
        ("weight~height+n, k(2)", {}, "R formula.*'weight height n'"),
        ("weight if n>1 & female==Female", {}, "female with itself.*removed its quotes"),
        ("weight $controls", {}, "Stata macro"),
        ("weight [aw=n]", {}, r"use \[fw=n\]"),
        ("bysort ward: cwmglm weight", {}, "prefix"),
        ("h* n", {}, "--y takes one variable"),
        ("weight, xn(n) xpoi(n)", {}, "two distributions"),
        ("weight, xmult(ward#female)", {}, "takes variables"),
        ("weight, xbin(female:0)", {}, "whole number"),
        ("weight, xbin(female:2 female:3)", {}, "two different"),
        ("weight if hieght>1", {}, "Did you mean height"),
        ("weight", {"hard": "no"}, "True or False"),
        ("weight, xn" + "(" * 3_000 + ")" * 3_000, {}, "too deep"),
        ("weight " * 20_000, {}, "the limit is 100,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_lines_and_options(line, flags, message):
    with pytest.raises(InputError, match=message):
        from_line(line, **flags)


def test_default_regressors_are_the_covariates():
    options = {"xnormal": "height", "xbinomial": "female", "xmultinomial": "ward", "xpoisson": "n"}
    assert specify(options, COLUMNS).x == ()
    assert specify({"y": "weight", **options}, COLUMNS).x == tuple(
        (Atom(name, name == "ward"),) for name in ("height", "female", "ward", "n")
    )


def test_implied_defaults_and_trials():
    assert specify({"y": "n", "pweight": "wei"}, COLUMNS).vce == "robust"
    assert specify({"y": "n", "cluster": "ward", "vce": "Robust"}, COLUMNS).vce == "cluster"
    assert specify({"y": "n", "initial": "ward"}, COLUMNS).initialize == "custom"
    model = specify({"xbinomial": "female visits:10 h*:cap"}, COLUMNS)
    assert model.xbinomial_trials == (1, 10, "cap", "cap")


@pytest.mark.parametrize(
    ("k", "expected"),
    [
        *[(None, (1, 2, 3, 4, 5)), (3, (3,)), (np.int64(3), (3,)), (range(2, 4), (2, 3))],
        *[("1/3", (1, 2, 3)), ("1 - 3", (1, 2, 3)), ("4 2", (2, 4)), ("2(2)7", (2, 4, 6))],
        *[(["1/2", 2, "5,7"], (1, 2, 5, 7)), (np.arange(1, 3), (1, 2))],
    ],
)
def test_class_counts_of_a_grid(k, expected):
    assert specify_grid({"y": "n", "k": k}, COLUMNS)[1:] == (
        expected,
        COVARIANCE_MODELS,
        ("gaussian",),
    )


@pytest.mark.parametrize("k", ["0/2", "3/1", "1/999999999999", "1(0)3", "", True, range(1, 10**30)])
def test_bad_class_counts(k):
    with pytest.raises(InputError, match="--k"):
        specify_grid({"y": "n", "k": k}, COLUMNS)


def test_a_grid_from_a_line():
    options, _ = merge_line("n, k(2/3) eee vvv family(poi nb)", {})
    assert specify_grid(options, COLUMNS)[1:] == ((2, 3), ("EEE", "VVV"), ("poisson", "nbinomial"))


def test_needed_columns_include_the_condition():
    model = specify({"y": "wei", "if_": 'vis>1 & _n<9 & WARD=="vis"'}, COLUMNS)
    assert model.if_ == 'visits>1 & _n<9 & ward=="vis"'
    assert needed_columns(model, COLUMNS) == ["weight", "visits", "ward"]


def test_name_hints():
    options = {"y": "los", "x": ["ib2.ward##c.(age S.Len)"], "xbinomial": "v:10 w:n", "link": "log"}
    assert name_hints(options) == ["los", "ward", "age", "S.Len", "v", "w", "n"]


def test_command_line_leaves_out_defaults():
    options = {"y": "n", "xnormal": "h*", "cluster": "ward", "equal_prior": True, "vcov": "vvv"}
    assert command_line(specify(options, COLUMNS)) == [
        *("--y", "n", "--xnormal", "height heightf", "--equal-prior", "--cluster", "ward"),
    ]


def test_the_typed_keywords_are_the_declared_options():
    from cwmglm_cli.stata.vocabulary import MODEL_OPTIONS, ModelOptions

    assert set(ModelOptions.__annotations__) == set(MODEL_OPTIONS)

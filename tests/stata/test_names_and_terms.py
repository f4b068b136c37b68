import subprocess
import sys

import pandas as pd
import pytest

from cwmglm_cli.core import limits
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.terms import Atom
from cwmglm_cli.stata.options import specify
from cwmglm_cli.stata.terms import term_text
from cwmglm_cli.stata.varlist import expand_varlist

COLUMNS = ["y", "a", "b", "c", "x1", "x2", "x10", "height", "heightf", "Age", "weight"]
ODD = [
    *("Sepal.Length", "body mass", "bill-length", "[red]x[/]", "=1+1", "<b>", "a_b%", "n#"),
    *("cost (usd)", 'say "hi"', "a,b", "i.a", "L.x", "a*", "t:1", "größe", "2020", " padded "),
]


def terms(text, columns=COLUMNS):
    return " ".join(map(term_text, specify({"y": "y", "x": text}, columns).x))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a, b,c", "a b c"),
        (["b", "a c", "b"], "b a c"),
        (pd.Index(["b", "a"]), "b a"),
        ("height", "height"),
        ("age WEI", "Age weight"),
        ("x*", "x1 x2 x10"),
        ("X?", "x1 x2"),
        ("h~f", "heightf"),
        ("b-x2", "b c x1 x2"),
        ("b - x1 wei", "b c x1 weight"),
        ("_all", " ".join(COLUMNS)),
        ("", ""),
    ],
)
def test_variable_lists(value, expected):
    assert expand_varlist(value, COLUMNS) == tuple(expected.split())


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("wieght", "no variable 'wieght'. Did you mean weight"),
        ("qqq", "The data have: y, a, b"),
        ("hei", "ambiguous: it could be height, heightf"),
        ("x~", "ambiguous"),
        ("z*", "No variable matches"),
        ("c-a", "runs backwards"),
        ("a-zzz", "no variable 'zzz'"),
        ("a#b", "not a variable"),
        ('"a', "not a variable"),
        ("a:10", "Only --xbinomial"),
        ([3], "by name"),
    ],
)
def test_bad_variable_lists(value, message):
    with pytest.raises(InputError, match=message):
        expand_varlist(value, COLUMNS)


@pytest.mark.parametrize("name", ODD)
def test_an_exact_name_wins_over_syntax(name):
    columns = [*COLUMNS, *ODD]
    quoted = '"' + name.replace('"', '""') + '"'
    assert specify({"y": name}, columns).y == name
    for spelling in (name, quoted):
        assert expand_varlist(f"c {spelling} x1", columns) == ("c", name, "x1")
        model = specify({"y": "y", "x": f"c.{spelling}#i.c {spelling}"}, columns)
        assert model.x == ((Atom(name), Atom("c", True)), (Atom(name),))
        binomial = specify({"xbinomial": f"{spelling}:5"}, columns)
        assert (binomial.xbinomial, binomial.xbinomial_trials) == ((name,), (5,))


def test_odd_names_in_another_case_and_in_ranges():
    columns = ["a", "b", "A B", "Body Mass", "Sepal.Length", "Sepal.Width"]
    assert expand_varlist("a b body mass", columns) == ("a", "b", "Body Mass")
    assert expand_varlist("Body Mass-sepal.width", columns) == tuple(columns[3:])
    assert expand_varlist("Sepal.*", columns) == tuple(columns[4:])


def test_a_misspelt_odd_name_gets_the_nearest():
    for typo, name in [("Sepal.Lenth", "Sepal.Length"), ("bill-lenth", "bill-length")]:
        with pytest.raises(InputError, match=f"Did you mean {name}"):
            terms(typo, ["y", *ODD])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("none", ""),
        ([], ""),
        ("i.a c.b c", "i.a b c"),
        ("a#b", "i.a#i.b"),
        ("a##b", "i.a i.b i.a#i.b"),
        ("a##b##c", "i.a i.b i.a#i.b i.c i.a#i.c i.b#i.c i.a#i.b#i.c"),
        ("c.a##c.a", "a c.a#c.a"),
        ("a##c.b#c.b", "i.a c.b#c.b i.a#c.b#c.b"),
        ("i.(a b)", "i.a i.b"),
        ("(a b)", "a b"),
        ("(a b)##c.x1", "i.a i.b x1 i.a#c.x1 i.b#c.x1"),
        ("c.(a b)##c.(a b)", "a b c.a#c.a c.a#c.b c.b#c.b"),
        ("i.(a c.b)", "i.a b"),
        ("i.x?", "i.x1 i.x2"),
        ("i.(a-c)", "i.a i.b i.c"),
        ("a c.a a#b b#a i.c#i.c", "a i.a#i.b i.c"),
        ("i.a ib2.a#c.b", "ib2.a ib2.a#c.b"),
        (["i.a", "ib2.a"], "ib2.a"),
    ],
)
def test_factor_notation(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize(
    ("operator", "base"),
    [
        *[("i", "first"), ("ib(first)", "#1"), ("ib(last)", "last"), ("ib(freq)", "frequent")],
        *[("ibn", "none"), ("bn", "none"), ("ib2", "=2"), ("b0", "=0"), ("ib(2)", "=2")],
        *[("ib(#2)", "#2"), ("ib(Gentoo)", "=Gentoo"), ('ib("last")', "=last")],
        *[('ib("ICU (2)")', "=ICU (2)"), ("ib(1.5)", "=1.5"), ("ib(b)", "=b")],
    ],
)
def test_base_levels(operator, base):
    assert specify({"y": "y", "x": f"{operator}.a"}, COLUMNS).x == ((Atom("a", True, base),),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *[(text, "time-series") for text in ("L.a", "L2.a", "D.a", "L(1/3).a", "2.a", "i(1/2).a")],
        *[(text, "Cannot read the terms") for text in ("a#", "i.", "(a b", "a###b", "i.()")],
        ("ib1.a ib2.a#b", "two different base levels"),
        ("ib(#0).a", "names no level"),
        ("i.wieght", "Did you mean weight"),
        ("y", "is the response"),
        ("y*", "only the response"),
    ],
)
def test_bad_terms(text, message):
    with pytest.raises(InputError, match=message):
        terms(text)


def test_wildcards_and_ranges_pass_over_the_response():
    model = specify({"y": "x2", "x": "x*", "xnormal": "c-x10"}, COLUMNS)
    assert model.x == ((Atom("x1"),), (Atom("x10"),))
    assert model.xnormal == ("c", "x1", "x10")


@pytest.mark.parametrize(
    "text",
    [
        "##".join(f"v{i}" for i in range(40)),
        "v*#v*#v*#v*",
        "i.v* " * 2_000,
        "#".join(["c.v1"] * 5_000),
        "(" * 5_000 + "v1" + ")" * 5_000,
        "v1 " * limits.MAX_LINE_CHARACTERS,
    ],
    ids=["factorial", "wildcards", "repeats", "power", "nested", "long"],
)
def test_terms_past_a_limit_are_refused(text):
    with pytest.raises(InputError, match="limit"):
        terms(text, ["y", *(f"v{i}" for i in range(500))])


def test_plain_names_load_no_heavy_library():
    code = (
        "import sys; from cwmglm_cli.stata.options import *;"
        "options, _ = merge_line(None, dict(y='y', x='a* S.L', xmultinomial='b', k='2'));"
        "name_hints(options); columns = ['y', 'a1', 'b', 'S.L'];"
        "needed_columns(specify(options, columns), columns);"
        "print({'lark', 'numpy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

"""The parsers of lines, lists and settings: any text gives the right result or a message.

Set FUZZ_EFFORT to multiply the number of examples.
"""

import math
import os
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cwmglm_cli as cwm
from cwmglm_cli.api.reading import reading_of
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.stata.options import merge_line, specify, specify_grid
from cwmglm_cli.stata.settings import settings as at_settings
from cwmglm_cli.stata.values import numbers, orders
from tests.support import admissions, estimates

EFFORT = int(os.environ.get("FUZZ_EFFORT", 1))
COLUMNS = [*"yabgzt", "id", "_t", "_d", "b c", *(f"{stub}{i}" for stub in "ytd" for i in "123")]
ODD = [*"\"`'#*?~.,:;$\\/()[]=+-^\n\0²٣é", "1e999", "nan", "inf", "9" * 400, "1e-320", "-1", "0"]


def fuzz(examples):
    return settings(
        max_examples=examples * EFFORT,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def damaged(draw, *texts):
    """One of the texts, with a few of its pieces lost, replaced, added or run together."""
    pieces = draw(st.sampled_from(texts)).split()
    others = st.sampled_from(" ".join(texts).split()) | st.sampled_from(ODD) | st.text(max_size=2)
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(pieces)))
        pieces[at : at + draw(st.integers(0, 1))] = draw(st.lists(others, max_size=1))
    tight = draw(st.sets(st.integers(0, len(pieces)), max_size=3) | st.just(range(len(pieces))))
    return "".join(piece + " " * (i not in tight) for i, piece in enumerate(pieces)).strip()


def model(line=None, **options):
    return specify(merge_line(line, options)[0], COLUMNS)


@pytest.fixture(scope="module")
def fit():
    data = admissions().assign(site=lambda d: d.hospital.mod(2).map({0: "St Ann", 1: "2/4"}))
    data["day"] = data.age.astype(int).astype("datetime64[s]") + data.index.to_numpy("m8[D]")
    return cwm.fit(data, y="los", family="poisson", x="age i.ward site day", k=2, ndraw=1)


@fuzz(400)
@given(
    damaged(
        "fmm 2 if a > 1 [fw=z] , lcprob( z ) lcinvariant( coef cons ) : regress y a i.g , nocons",
        "qui fmm : ( pointmass y , value( 1 ) ) ( poisson y a , lcprob( z ) ) ( poisson y b )",
        "fmm : ( pointmass _d ) ( streg a , distribution( weibull ) time )",
        "fmm 3 , lcbase( 1 ) lcinvariant( all ) : tobit y c.a##i.g , ll( 0 ) ul( b )",
        "fmm 2 : nbreg y a , dispersion( constant ) exposure( b ) vce( cluster id )",
        "fmm 2 : tpoisson y , ll( 2 ) shared( _cons ) x( a ) k( 2 ) omit( 2:a )",
        "traj if a > 1 , var( y1 - y3 ) indep( t1 - t3 ) model( cnorm ) order( 1 2 ) max( 9 )",
        "traj , var( y? ) indep( 0 / 2 ) model( zip ) order( 0 3 ) iorder( 2 ) risk( z ) x( d )",
        "traj , var( y ) indep( t ) id( id ) model( cnorm ) order( 2 ) sigmabygroup weight( z )",
    )
)
def test_any_fmm_or_traj_line(line):
    with suppress(InputError):
        model(line)


@fuzz(60)
@given(st.lists(st.sets(st.sampled_from(["a", "b", "z"])), min_size=1, max_size=5), st.booleans())
def test_each_fmm_component_keeps_its_own_terms(classes, mass):
    components = [f"(poisson y {' '.join(sorted(own))})" for own in classes]
    s = model(f"fmm: {' '.join(components)}" + " (pointmass y)" * mass)
    assert (s.k, s.pointmass) == (len(classes) + mass, 0 if mass else None)
    for j, own in enumerate(classes, 1 + mass):
        assert {term[0].variable for term in s.x if (j, term) not in s.omit} == own


@fuzz(40)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=6), st.sampled_from([" ", ", "]))
def test_a_traj_line_has_a_class_for_each_order(wanted, gap):
    s = model(f"traj, var(y1-y3) indep(t1-t3) model(logit) order({gap.join(map(str, wanted))})")
    assert s.orders == tuple(wanted)


OPTIONS = {
    "y": ["y1 - y3", "y1 y2 y3", "y?", "y"],
    "time": ["t1 - t3", "0 / 2", "0 ( 0.5 ) 1", "-1 0 1e1", "t", "d"],
    "order": ["1 3 2", "0 - 3", "0 ( 2 ) 6", "2"],
    "x": ["d a i.g", "c.d ## c.time b c"],
    "random": ["_cons", "t1-t3", "c.time ## c.time d"],
    "shared": ["a _cons", "i.g d"],
    "omit": ["2 : a i.g 1: _cons"],
    "inflate": ["i.g # c.a"],
    "dispersion": ["d ib2.g"],
    "ll": ["0", "- 1.5", "d"],
    "truncate": ["3"],
    "pointmass": ["0.5"],
}


@fuzz(500)
@given(st.data(), st.sampled_from(list(OPTIONS)), st.sampled_from([specify, specify_grid]))
def test_any_value_of_an_option(data, option, read):
    options = {"y": "y1-y3", "time": "t1-t3", "x": "a i.g d", "id": "id"}
    with suppress(InputError):
        read(options | {option: data.draw(damaged(*OPTIONS[option]))}, COLUMNS)


@fuzz(60)
@given(
    st.sampled_from(["pain", "y_", "q.", "Score "]),
    st.lists(st.integers(0, 120), min_size=2, max_size=6, unique=True),
)
def test_wide_columns_and_stubs_pair_up_by_occasion(stub, occasions):
    responses, doses = ([f"{name}{i}" for i in occasions] for name in (stub, "dose"))
    s = specify({"y": responses, "time": occasions, "x": "dose"}, sorted(responses + doses))
    assert dict(s.wide) == {s.y: tuple(responses), "dose": tuple(doses)}
    assert s.times == tuple(occasions)


@fuzz(100)
@given(st.integers(-5000, 5000), st.integers(1, 500), st.integers(0, 1500), st.integers(-15, 6))
def test_a_range_is_that_of_exact_arithmetic(first, step, length, power):
    exact = [Fraction(10) ** power * i for i in range(first, first + length + 1, step)]
    text = f"{first}e{power}({step}e{power}){first + length}e{power}"
    assert numbers("time", text) == tuple(map(float, exact))


@fuzz(30)
@given(st.integers(0, 6), st.integers(0, 6), st.sampled_from(["/", "-", ":", " / ", "(1)"]))
def test_a_range_of_orders(first, last, mark):
    first, last = sorted((first, last))
    assert orders(f"{first}{mark}{last}") == tuple(range(first, last + 1))


@fuzz(300)
@given(
    text=damaged(
        "age= 20 ( 10 ) 80 ward= 1 / 3",
        'age = ( 40 60 ) , site= "St Ann" 2/4',
        "day= 2020-03-15 15mar2020 08:30 03/04/2020 ward=Surgical",
    )
)
def test_any_at(fit, text):
    with suppress(InputError):
        found = at_settings(text, fit.codebook.variables)
        assert all(own and all(map(math.isfinite, own)) for own in found.values())


@fuzz(60)
@given(
    ages=st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5, unique=True),
    wards=st.lists(st.integers(1, 3), min_size=1, unique=True),
    form=st.sampled_from(["age={} ward={}", "age = {}, ward = {}", "age=({}) ward = ({})"]),
)
def test_at_gives_back_its_values(fit, ages, wards, form):
    text = form.format(*(" ".join(map(repr, own)) for own in (ages, wards)))
    assert at_settings(text, fit.codebook.variables) == {"age": ages, "ward": wards}


@fuzz(300)
@given(
    text=damaged(
        "exp( 10 * [1] age ) / sqrt( [2] prior ) ^ - 2",
        "[1] age = [2] age == - [1] _b[ _cons ] + 1e-3",
        "logit( [1] prior ) - ln( [2] response: los ) * [2] 2.ward ^ 1e308",
        "i.ward",
    ),
    command=st.sampled_from([cwm.lincom, cwm.test]),
)
@pytest.mark.filterwarnings("error")
def test_any_expression(fit, text, command):
    with suppress(InputError):
        result = command(fit, text)
        numbers = [n for p in result.parameters for n in (p.estimate, p.se or 0)]
        assert all(map(math.isfinite, numbers + [one.chi2 for one in result.tests]))


@fuzz(60)
@given(
    weights=st.lists(st.integers(-99, 99), min_size=2, max_size=2), gap=st.sampled_from(["", " "])
)
def test_a_linear_combination_is_a_dot_product(fit, weights, gap):
    text = gap.join(f"{w:+}{gap}*{gap}[{j}]{gap}age" for j, w in enumerate(weights, 1))
    expected = sum(w * estimates(fit, "glm", class_=j)["age"] for j, w in enumerate(weights, 1))
    assert cwm.lincom(fit, text).parameters[0].estimate == pytest.approx(expected)


@fuzz(200)
@given(
    st.sampled_from(["na_values", "encoding", "delimiter", "decimal", "sheet", "date_order"]),
    damaged('-9 , "Not asked" , NA', "cp1250", "utf-16", "tab", "comma", "dmy", "hex", "idna"),
)
def test_any_reading_option(option, text):
    with suppress(InputError):
        reading_of({option: text}, ())


@fuzz(60)
@given(st.lists(st.text("aB9-. ,é", min_size=1).map(str.strip), min_size=1), st.sampled_from(" ,"))
def test_quoted_missing_values_come_back(values, gap):
    text = gap.join(f'"{value}"' for value in values)
    assert reading_of({"na_values": text}, ()).na_values == tuple(values)

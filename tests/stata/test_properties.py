"""Random input gives the right result or a message."""

import math
import operator
import os
import random
from collections import Counter

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.specification import COVARIANCE_MODELS, Specification
from cwmglm_cli.core.terms import Atom
from cwmglm_cli.stata.flags import command_line
from cwmglm_cli.stata.options import merge_line, name_hints, specify
from cwmglm_cli.stata.rows import select_rows

EFFORT = int(os.environ.get("FUZZ_EFFORT", 1))
FRAME = pd.DataFrame(
    {
        "y": [1, 2, 3, 4, 0, 0],
        "a": [0, -1.5, np.nan, 2, np.nan, 7],
        "b": [1, 0, np.nan, np.nan, 3, 7],
        "s": ["u", "", None, "v", "1", "é"],
        "b c": [0.0] * 6,
    }
)
NAMES = st.text('abci.#-:*?~ ,()"`[]=1_é', min_size=1, max_size=6).map(lambda name: name + "z")
BASES = ["first", "last", "frequent", "none", "#3", "=2", "=0.5", "=last", '=a "b" (c)']


@st.composite
def specifications(draw):
    names = draw(st.lists(NAMES, min_size=7, max_size=7, unique_by=str.strip))
    y, normal, other, binomial, factor, trials, weight = names
    atoms = [Atom(normal), Atom(other), Atom(factor, True, draw(st.sampled_from(BASES)))]
    terms = [(atoms[0],), (atoms[2],), (atoms[1], atoms[1]), (atoms[2], atoms[0]), tuple(atoms)]
    cluster = draw(st.sampled_from([None, other]))
    return names, Specification(
        y=y,
        x=tuple(draw(st.lists(st.sampled_from(terms), unique=True))),
        xnormal=draw(st.sampled_from([(), (normal,), (other, normal)])),
        xbinomial=(binomial,),
        xbinomial_trials=(draw(st.sampled_from([1, 12, trials])),),
        xmultinomial=draw(st.sampled_from([(), (factor,)])),
        family="binomial",
        trials=draw(st.sampled_from([None, 1, 5, trials])),
        vcov=draw(st.sampled_from(COVARIANCE_MODELS)),
        k=draw(st.none() | st.integers(1, 9)),
        in_=draw(st.sampled_from([None, "-5/l"])),
        pweight=weight,
        convcrit=draw(st.floats(1e-12, 1)),
        hard=draw(st.booleans()),
        vce="cluster" if cluster else draw(st.sampled_from(["robust", "none"])),
        cluster=cluster,
        seed=draw(st.integers(0, 2**70)),
    )


@settings(max_examples=150 * EFFORT, derandomize=True, deadline=None, database=None)
@given(specifications())
def test_the_command_line_gives_back_the_specification(case):
    columns, specification = case
    arguments = iter(command_line(specification))
    options = {
        {"--in": "in_"}.get(flag, flag[2:]): flag == "--hard" or next(arguments)
        for flag in arguments
    }
    assert specify(options, columns) == specification


# Stata stores missing as a number above all others, which gives a second way to get its results.
MISSING = 2.0**1023
OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
    **{"&": lambda a, b: bool(a and b), "|": lambda a, b: bool(a or b)},
}


def random_expression(rng, depth):
    """Its text, and its value on each row."""
    if depth == 0:
        text = rng.choice(["y", "a", "b", "0", "2", "0.5"])
        values = FRAME[text] if text in FRAME else [float(text)] * len(FRAME)
        return text, [MISSING if math.isnan(value) else value for value in values]
    sign = rng.choice(list(OPERATORS))
    (left, firsts), (right, seconds) = (random_expression(rng, rng.randrange(depth)) for _ in "lr")
    values = [
        MISSING
        if sign in "+-*/" and (MISSING in (a, b) or (sign, b) == ("/", 0))
        else float(OPERATORS[sign](a, b))
        for a, b in zip(firsts, seconds, strict=True)
    ]
    return f"({left}{sign}{right})", values


def test_expressions_agree_with_row_by_row_arithmetic():
    rng = random.Random(1)
    for _ in range(400 * EFFORT):
        text, values = random_expression(rng, 4)
        assert list(select_rows(FRAME, text, None)[0]) == [value != 0 for value in values], text


SEEDS = [
    "qui cwmglm y ib2.a##c.( b b c ) if a > 1 & ! mi( s ) in 1 / 5 [fw= b ] , k( 2 ) eee",
    'y a - b if inlist( s , "u" , "v" ) | round( a , 2 ) ^ - 1 == . , xbin( a : 3 ) vce( cl s )',
    'y i.( a b ) if substr( s , a , b ) + "x" < upper( s ) , f( bin 3 ) link( log ) nd( 3 )',
    ", xn( a b ) xmult( i.s ) k( 2 ) start( custom ) init( y ) level( 90 ) conv( 1e-3 )",
    'y if cond( a , real( s ) , mod( b , 2 ) ) * inrange( a , 1 , _n ) != strpos( s , "u" )',
]
PIECES = [*" ".join(SEEDS).split(), *"\"`'#*?~.:;$\\[]\n\0²٣\ud800", "///", "/*", "1e999", "nan"]


def test_damaged_lines_give_a_model_or_a_message():
    rng = random.Random(2)
    outcomes = Counter()
    for _ in range(3_000 * EFFORT):
        pieces = rng.choice(SEEDS).split()
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(pieces))
            pieces[at : at + rng.randrange(2)] = rng.choices(PIECES, k=rng.randrange(2))
        line = "".join(piece + rng.choice([" "] * 9 + [""]) for piece in pieces)
        try:
            options, _ = merge_line(line, {})
            name_hints(options)
            model = specify(options, list(FRAME))
            mask, _ = select_rows(FRAME, model.if_, model.in_)
        except InputError:
            outcomes["message"] += 1
        else:
            assert mask is None or (mask.shape, mask.dtype) == ((len(FRAME),), bool), line
            outcomes["model"] += 1
    assert min(outcomes["message"], outcomes["model"]) > 300

"""A pasted `fmm` line gives the model that the flags give."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from cwmglm_cli.stata.flags import command_line
from cwmglm_cli.stata.options import merge_line, specify

COLUMNS = ["y", "a", "b", "g", "z", "w", "_t", "_d"]


def flags(line):
    return " ".join(command_line(specify(merge_line(line, {})[0], COLUMNS)))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("fmm 2: regress y a b", "--x a b --k 2"),
        ("fmm: reg y a, nocons", "--x a --k 1 --noconstant"),
        (
            ". qui fmm 3 if g == 1 [fw=w], lcprob(z) nolog difficult: poisson y a, exposure(b)",
            "--x a --family poisson --k 3 --exposure b --concomitant z --if g == 1 --fweight w",
        ),
        ("fmm 2, lcinvariant(coef): regress y a i.g", "--x a i.g --k 2 --shared a i.g"),
        (
            "fmm 2, lcinvariant(cons errvar): regress y a",
            "--x a --k 2 --shared _cons --equal-dispersion",
        ),
        ("fmm 2: tobit y a, ll(0) ul(b)", "--x a --k 2 --ll 0 --ul b"),
        ("fmm 2: nbreg y, dispersion(constant)", "--family nb1 --k 2"),
        ("fmm 2: tpoisson y a, ll(2)", "--x a --family poisson --k 2 --truncate 2"),
        ("fmm 2: oprobit y a", "--x a --family ordinal --link probit --k 2"),
        ("fmm 2: betareg y a, link(cloglog)", "--x a --family beta --link cloglog --k 2"),
        ("fmm 2: glm y a, family(lognormal)", "--x a --family lognormal --k 2"),
        ("fmm: (regress y a b)(regress y a)", "--x a b --k 2 --omit 2:b"),
        (
            "fmm: (poisson y a, lcprob(z)) (pointmass y, value(1))",
            "--x a --family poisson --k 2 --concomitant z --pointmass 1",
        ),
    ],
)
def test_line(line, expected):
    assert flags(line) == f"--y y {expected}"


def test_streg_reads_the_variables_of_stset():
    line = "fmm: (pointmass _d) (streg a, distribution(weibull) time)"
    assert flags(line) == "--y _t --x a --family weibull --k 2 --event _d --pointmass 0"
    times = np.arange(1.0, 41)
    data = pd.DataFrame({"_t": times, "_d": times % 2, "a": times % 7, "_t0": times // 30})
    with pytest.raises(cwm.InputError, match="delayed entry is not offered"):
        cwm.fit(data, line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fmm 2: intreg y a b", "'intreg' is not offered"),
        ("fmm 2: ivregress y (a = b)", "'ivregress' is not offered"),
        ("fmm 2: streg a, distribution(weibull)", "log time ratios"),
        ("fmm 2: streg a, distribution(loglogistic)", "not offered"),
        ("fmm: (regress y a) (poisson y a)", "one estimator"),
        ("fmm 2: streg a z, d(lognormal) shared(z)", r"streg's shared\(\) is not offered"),
        ("fmm 2: betareg y a, scale(z)", "--dispersion"),
        ("fmm: (regress y c.a##i.g) (regress y i.g#c.a)", "Class 2 leaves out a but keeps"),
        ("fmm: (regress y i.g) (regress y c.g)", "both as a factor and as a number"),
        ("fmm 2, lcbase(2): regress y a", "class 1 is always the base"),
        ("fmm 2, lcinvariant(cov): regress y a", "lcinvariant"),
        ("fmm 2: tobit y a, ll", "as in ll"),
        ("fmm 3: (regress y a) (regress y b)", "given twice"),
        ("fmm: (regress y a) regress y", "in brackets"),
    ],
)
def test_refusal(line, message):
    with pytest.raises(cwm.InputError, match=message):
        flags(line)

"""Input past a limit is refused by name, before the work starts."""

import numpy as np
import pandas as pd
import pytest

import cwmglm_cli as cwm
from cwmglm_cli.core import limits
from cwmglm_cli.core.analysis import margins
from tests.support import admissions, recovery

REPEATED = {"y": "pain", "id": "patient", "time": "month"}
LONG_SUM = "+".join(["[1]age"] * 7_000)


@pytest.fixture(scope="module")
def fit():
    return cwm.fit(admissions(), y="los", family="poisson", xnormal="age severity", k=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"order": "7"}, "from 0 to 6"),
        ({"order": "0/999999999999"}, "over 2,000 numbers"),
        ({"order": "1 2 " * 51}, "102 classes; the limit is 100"),
        ({"random": "i.month##c.age"}, "random effects; with --random the limit is 10"),
        ({"omit": "101:_cons"}, "class 101; the limit is 100"),
        ({"family": "poisson", "truncate": 10**12}, "from 0 to 10,000"),
        ({"ll": "9" * 400}, "--ll must be a finite number"),
        ({"pointmass": 10**200}, "--pointmass must be a finite number"),
    ],
)
def test_a_model(options, cause):
    with pytest.raises(cwm.InputError, match=cause):
        cwm.fit(recovery(), **REPEATED | options)


def test_wide_data(monkeypatch):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 2_001))).add_prefix("y")
    with pytest.raises(cwm.InputError, match="2,001 columns; the limit is 2,000"):
        cwm.fit(data, y="y*", time="0/2000")
    assert cwm.fit(data, y="y1-y2000", time="1/2000", k=1).n == 8_000
    monkeypatch.setattr(limits, "MAX_WORKING_BYTES", 1_000)
    with pytest.raises(cwm.InputError, match="4 subjects on 100 occasions would take"):
        cwm.fit(data, y="y1-y100", time="1/100")


@pytest.mark.parametrize("names", [["y", "y", "x"], ["y", "x", "y"], ["y", 1, "y"]])
def test_a_name_may_have_one_column(names):
    with pytest.raises(cwm.InputError, match="2 columns named y"):
        cwm.fit(pd.DataFrame(np.eye(3), columns=names), y="y")


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ("age=1(0.000001)2", "over 2,000 numbers"),
        ("age=" + "1/1000 " * 10_000, "over 2,000 values of age"),
        ("age=1/1000 severity=1/1000", "1,000,000 margins"),
        ("age" + " " * 99_000 + "60", "takes settings"),
    ],
    ids=range(4),
)
def test_at(fit, at, cause):
    with pytest.raises(cwm.InputError, match=cause):
        cwm.margins(fit, admissions(), at=at)


def test_margins_in_batches_are_those_made_singly(fit, monkeypatch):
    singly = [cwm.margins(fit, admissions(), at={"age": age}).estimates for age in (40, 50, 60)]
    monkeypatch.setattr(margins, "_BATCH_NUMBERS", 200)
    together = cwm.margins(fit, admissions(), at="age=40(10)60").estimates
    np.testing.assert_allclose(together[["estimate", "se"]], pd.concat(singly)[["estimate", "se"]])


def test_margins_and_relate_estimate_their_memory(fit, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKING_BYTES", 100_000)
    with pytest.raises(cwm.InputError, match=r"1,000 margins of .* would take"):
        cwm.margins(fit, admissions(), at="age=1/1000")
    for given in ("outcome", "predictors"):
        with pytest.raises(cwm.InputError, match="on 1,000 observations would take"):
            cwm.relate(fit, admissions(), **{given: "i.hospital"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(" * 200 + "[1]age" + ")" * 200, "too deep; the limit is 100"),
        (LONG_SUM * 3, "characters in the hypothesis"),
        (LONG_SUM + "=1" * 999, "characters in all; the limit is 1,000,000"),
        ("[1]age" + "=1" * 1_001, "1 to 1,000 expressions"),
        ("(2 + [1]age)^1e400", "no finite value"),
        ("1e300 * [1]age", "too large to compute"),
        ("1" * 99_000 + "x", "no estimate"),
    ],
    ids=range(7),
)
def test_an_expression(fit, text, cause):
    with pytest.raises(cwm.InputError, match=cause):
        cwm.test(fit, text)


def test_imputations_and_tables(fit):
    with pytest.raises(cwm.InputError, match="from 1 to 1,000"):
        cwm.impute(admissions(), xnormal="age bmi", m=1_001)
    stacked = pd.DataFrame({"_imp": range(1, 1_002), "y": range(1_001)})
    with pytest.raises(cwm.InputError, match="2 to 1,000 imputations"):
        cwm.fit(stacked, y="y", pool=True)
    with pytest.raises(cwm.InputError, match="1 to 30 classes, not 32"):
        cwm.table([fit] * 16)

"""The answers of mclust, flexCWM, R, Mplus and statsmodels on real data, by the command line."""

import json

import pytest

from tests.support import ROOT

_NAMES = ("answers", "responses", "repeated")
_FILES = [ROOT.parent / f"shared/reference/{name}.json" for name in _NAMES]
CASES = [case for file in _FILES if file.exists() for case in json.loads(file.read_text())]
CASES = CASES or [{"name": "absent"}]
_ABSOLUTE = ("loglik", "loglik_complete", "entropy")


def assert_matches(found, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_matches(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_matches(*pair)
    else:
        assert found == (expected if isinstance(expected, int) else pytest.approx(expected, 1e-3))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_answer(shared, cwmglm, case):
    found = cwmglm("fit --format json", shared / "data" / case["file"], *case["args"]).json
    glm = {(row["class"], row["term"]): row for row in found["estimates"] if row["block"] == "glm"}
    for key, expected in case["expect"].items():
        if key.endswith("_at_least"):
            name = key.removesuffix("_at_least")
            assert found[name] >= expected - 0.002 * (name in _ABSOLUTE)
        elif key in _ABSOLUTE:
            assert found[key] == pytest.approx(expected, abs=0.002)
        elif key in ("coef", "se"):
            for j, terms in enumerate(expected, 1):
                for term, value in terms.items():
                    row = glm[j, term]
                    if key == "se":
                        assert row["se"] == pytest.approx(value, 0.01)
                    else:
                        assert row["estimate"] == pytest.approx(value, abs=0.02 * row["se"])
        else:
            assert_matches(found[key], expected)

"""`help` on a public function lists its parameters and its result."""

import inspect
import re

import pytest

import cwmglm_cli
from cwmglm_cli.core.specification import DECLARED

FUNCTIONS = [getattr(cwmglm_cli, name) for name in cwmglm_cli.__all__ if name.islower()]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_parameter_is_listed_once(function):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    listed = re.findall(r"^    \**(\w+): ", text.split("\nArgs:\n")[1].split("\n\n")[0], re.M)
    expected = [*signature.parameters]
    if function is cwmglm_cli.fit:
        expected[-1:] = DECLARED
    assert sorted(listed) == sorted(expected)
    assert ("\nReturns:\n" in text) == (signature.return_annotation is not None)

import pytest

from tests.core.awkward import check_random_model


@pytest.mark.parametrize("first", [30, *(pytest.param(n, marks=pytest.mark.slow) for n in (0, 90))])
def test_random_models_fit_or_give_a_message(first):
    """The benchmark `sweep` has 2,000, with the slow ones."""
    outcomes = [check_random_model(seed) for seed in range(first, first + 30)]
    assert outcomes.count("converged") >= 12

"""What the commands after a fit return: estimates that follow from a model's, and tests of them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.long_table import Estimate, WithEstimates, estimate_rows
from cwmglm_cli.core.results import Fit, WaldTest

Settings = Mapping[str, float | str]
"""The values at which variables are held: a number, or a level's name."""


@dataclass(frozen=True)
class JointTest(WaldTest):
    """Of any hypotheses."""

    classes: tuple[int, int] | None = None
    """The two that are compared, if the test is not of them all."""


@dataclass(frozen=True)
class Derived(WithEstimates):
    """The result of `margins`, `lincom`, `test` or `relate`."""

    command: str
    parameters: tuple[Estimate, ...] = field(repr=False)
    fit: Fit = field(repr=False)
    codebook: Codebook = field(repr=False)
    """The variables and columns that the terms name."""
    n: int
    at: tuple[Settings, ...] = field(default=(), repr=False)
    """With `at`: for each of `parameters`."""
    tests: tuple[JointTest, ...] = ()
    blanks: Mapping[str, int] = field(default_factory=dict, repr=False)
    """Of `relate`: how many rows or subjects lack each variable."""
    warnings: tuple[str, ...] = ()

    @property
    def chi2(self) -> float | None:
        """Of the first test, as are `df` and `p`."""
        return self.tests[0].chi2 if self.tests else None

    @property
    def df(self) -> int | None:
        return self.tests[0].df if self.tests else None

    @property
    def p(self) -> float | None:
        return self.tests[0].p if self.tests else None

    def estimate_rows(self, level: float = 95, eform: bool = False) -> list[dict[str, Any]]:
        """The usual columns, and one such as `at_age` for each variable that was set."""
        rows = estimate_rows(self.parameters, None, level, eform)
        for row, settings in zip(rows, self.at, strict=False):
            row |= {f"at_{name}": value for name, value in settings.items()}
        return rows

    def to_dict(self, level: float = 95, eform: bool = False) -> dict[str, Any]:
        """What `--format json` prints."""
        result: dict[str, Any] = {"n": self.n, "k": self.fit.k}
        if self.tests:
            result |= {"chi2": self.chi2, "df": self.df, "p": self.p}
            result["tests"] = [asdict(test) for test in self.tests]
        result |= {"warnings": self.warnings, "level": level}
        return result | {"estimates": self.estimate_rows(level, eform)}

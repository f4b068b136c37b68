"""An estimate's numbers as the cells of a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cwmglm_cli.core.long_table import Estimate
from cwmglm_cli.output.tables import Row, fixed, p_value, significant, statistic
from cwmglm_cli.output.wording import Worded

FLAG_NOTE = "flagged: on a boundary, separated, or informed by no row; it has no standard error."
POOLED_TEST_NOTE = "p is that of chi2 / df as an F, with the pooled estimates' degrees of freedom."


class Entry(NamedTuple):
    parameter: Estimate
    numbers: Mapping[str, Any]
    """Its row of the long table, at the view's level."""
    worded: Worded

    def cell(self, column: str) -> str:
        value, error = self.numbers[column], self.numbers["se"]
        if column == "se":
            return "flagged" if self.parameter.flagged else significant(value)
        if column == "fmi":
            return fixed(value, 2)
        if column in ("z", "p"):
            if self.parameter.range != "real":
                return ""
            return statistic(value) if column == "z" else p_value(value)
        # The far end of a skewed interval is known no better than its distance from the estimate.
        distance = abs((value or 0) - (self.numbers["estimate"] or 0))
        return significant(value, error and max(error, distance / 4))


def interval_columns(level: float, tests: bool, pooled: bool = False) -> dict[str, str]:
    """The keys and headers of what follows an estimate."""
    name = "t" if pooled else "z"
    columns = {"se": "Std. err."} | ({"z": name, "p": f"P>|{name}|"} if tests else {})
    return columns | {"ci_low": f"{level:g}% low", "ci_high": f"{level:g}% high"}


def with_headings(terms: Iterable[tuple[Worded, Sequence[Sequence[str]]]]) -> Iterator[Row]:
    """Each term's rows of cells, under its factor's name if it is a level."""
    heading = ""
    for worded, (first, *others) in terms:
        if worded.heading and worded.heading != heading:
            yield worded.heading, *[""] * len(first)
        heading = worded.heading
        yield worded.line, *first
        yield from (("", *cells) for cells in others)

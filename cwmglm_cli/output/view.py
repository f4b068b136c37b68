"""How a result is to be shown. Light to import: `--help` reads it."""

from dataclasses import dataclass

from cwmglm_cli.core.errors import choose
lazy from cwmglm_cli.core.intervals import tail_share

FORMATS = ("table", "json", "csv", "markdown", "latex")


@dataclass(frozen=True)
class View:
    """The display options, named as the flags are."""

    format: str = "table"
    level: float = 95
    eform: bool = False
    noclustertable: bool = False
    nodeviance: bool = False
    nomarginal: bool = False
    noregtable: bool = False
    width: int = 80
    """Of the `table` format, in characters."""
    styled: bool = False
    """Whether the `table` format may use a terminal's bold and dim."""
    origin: str = ""
    """How the data were read, if there was a choice."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "format", choose("format", self.format, FORMATS))
        tail_share(self.level)

    @property
    def side_by_side(self) -> bool:
        """Whether coefficients have a column for each class, as in a paper."""
        return self.format in ("markdown", "latex")

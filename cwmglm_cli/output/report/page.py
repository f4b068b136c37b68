"""The content of a report, and its rendering as HTML."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.figure import Figure

from cwmglm_cli.core.version import __version__
from cwmglm_cli.output.figures import style
from cwmglm_cli.output.html import rendered
from cwmglm_cli.output.tables import Table

_PIXELS_AN_INCH = 108


class Finding(NamedTuple):
    """One diagnostic in plain words."""

    topic: str
    text: str
    caution: bool = False


class Image(NamedTuple):
    """A figure inside the page. As an image of its own, its text can never become markup."""

    source: str
    width: int
    height: int
    description: str

    @staticmethod
    def of(figure: Figure) -> Image:
        content = b64encode(style.render(figure, "svg")).decode()
        width, height = (round(_PIXELS_AN_INCH * side) for side in figure.get_size_inches())
        description = f"{figure.get_suptitle()}. {figure.get_supxlabel()}".replace("\n", " ")
        return Image(f"data:image/svg+xml;base64,{content}", width, height, description)


@dataclass(frozen=True)
class Page:
    """All of its text is plain: the template escapes it."""

    title: str
    subtitle: str
    summary: Table
    findings: Sequence[Finding]
    images: Sequence[Image]
    tables: Sequence[Table]
    commands: Sequence[str]
    commands_note: str

    def html(self) -> str:
        return rendered("report", **vars(self), version=__version__)

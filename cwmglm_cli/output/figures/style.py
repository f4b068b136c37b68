"""What all figures share: the canvas, each class's colour and marker, and the handling of text."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.output.characters import printable
from cwmglm_cli.output.figures.files import SIGNATURE

INK, MUTED, FAINT = "#1f2328", "#59636e", "#d1d5da"
# Okabe and Ito's palette without its pale yellow, then Paul Tol's. No more than about eight
# colours can be told apart by everyone, so the markers differ too.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933"),
    *("#882255", "#44AA99", "#555555", "#EE8866", "#117733", "#AA4499", "#BBCC33", "#6699CC"),
    *("#663333", "#FFAABB", "#000000", "#AAAAAA"),
)
DARK_GREY, GREY = _COLOURS.index("#555555"), _COLOURS.index("#AAAAAA")
_MARKERS = "o^sDvPX<>po"
CURVE: dict[str, Any] = {
    "linewidth": 2,
    "zorder": 3,
    "path_effects": [withStroke(linewidth=3.8, foreground="white")],
}
_MOST_VECTOR_POINTS = 1_200
_METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": SIGNATURE},
    "svg": {"Creator": SIGNATURE, "Date": None},
    "pdf": {"Creator": SIGNATURE, "CreationDate": None},
}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 9,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.offset_threshold": 6,
    "axes.axisbelow": True,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "grid.color": "#eceef1",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "cwmglm",
    "pdf.fonttype": 42,
}


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=100)


@contextmanager
def styled() -> Iterator[None]:
    """Our look, whatever the user's own matplotlib settings are."""
    defaults = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    with rc_context(defaults | _STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def render(figure: Figure, format: str, dpi: int = 150) -> bytes:
    """The content of a PNG, SVG or PDF file. It has no date, so a rerun gives the same bytes."""
    content = BytesIO()
    with styled():
        figure.savefig(content, format=format, dpi=dpi, metadata=_METADATA[format])
    return content.getvalue()


def colour(index: int) -> str:
    """Of the class with this index, counted from 0."""
    return _COLOURS[index % len(_COLOURS)]


def look(index: int, **more: Any) -> dict[str, Any]:
    """The colour and marker of a class."""
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)], **more}


def wrapped_text(text: str, width: int, lines: int = 1) -> str:
    """Printable text within `lines` of `width`. Names differ at the ends, so the middle goes."""
    text = printable(text)
    for room in range(width * lines, 0, -1):
        short = text
        if len(text) > room:
            short = f"{text[: room // 2]}…{text[len(text) - (room - 1) // 2 :]}"
        if len(wrapped := textwrap.wrap(short, width)) <= lines:
            break
    return "\n".join(wrapped)


def short(name: str) -> str:
    """A name as it goes into a title or a note."""
    return wrapped_text(name, 32)


def axis_label(variable: Variable) -> str:
    """A variable as an axis names it."""
    return variable.label or variable.name


def canvas(width: float = 7.6, height: float = 4.8) -> Figure:
    """An empty figure, measured in inches."""
    return Picture((width, height), layout="constrained")


def panels(
    count: int, across: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A grid of panels of about `size` inches each, with room for a title, a legend and notes."""
    down = -(-count // across)
    across = -(-count // down)
    figure = canvas(max(7.6, across * size[0] + 1.6), down * size[1] + 1.1)
    grid = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for index in range(count, len(grid)):
        grid[index].remove()
        grid[index - across].tick_params(labelbottom=True)
    return figure, grid[:count]


def scatter(axes: Axes, x: Array, y: Array, classes: Array, scale: float = 1.0) -> None:
    """Rows in their classes' colours. Many become an image, which keeps vector files small."""
    crowding = np.log10(max(len(x), 1))
    size, alpha = np.interp(crowding, [2, 4], [4.5, 2.0]), np.interp(crowding, [2, 4], [0.75, 0.3])
    for index in np.unique(classes):
        own = classes == index
        axes.plot(
            *(x[own], y[own]),
            **look(index),
            linestyle="none",
            markersize=size * scale * (1 if look(index)["marker"] in "osD" else 1.2),
            markeredgewidth=0,
            alpha=alpha,
            rasterized=len(x) * len(axes.figure.axes) > _MOST_VECTOR_POINTS,
        )


def stacked(axes: Axes, edges: Array, heights: Array, alpha: float = 1.0) -> None:
    """A histogram of (k, bins) heights, one class on top of another."""
    tops = heights.cumsum(axis=0)
    for j, (top, own) in enumerate(zip(tops, heights, strict=True)):
        axes.stairs(top, edges, baseline=top - own, fill=True, color=colour(j), alpha=alpha)
    axes.set_ylim(0, 1.05 * tops.max())


def jittered(values: Array, reach: float, seed: int) -> Array:
    """Values moved by up to `reach`, so that ties can be seen."""
    return values + np.random.default_rng(seed).uniform(-reach, reach, len(values))


def side_by_side_shifts(k: int, reach: float = 0.3) -> Array:
    """Small shifts that set k classes side by side."""
    return np.linspace(-1, 1, k) * reach * (k - 1) / k


def class_keys(names: Sequence[str]) -> list[Line2D]:
    """The entries of a legend of classes."""
    return [Line2D([], [], **look(j), linestyle="none", label=name) for j, name in enumerate(names)]


def finish(figure: Figure, title: str, notes: Sequence[str], keys: Sequence[Any] = ()) -> Figure:
    """Add the title, the legend, and the notes that say how to read the figure."""
    width, height = figure.get_size_inches()
    if keys:
        columns = -(-len(keys) // max(20, int(4 * height)))
        longest = max(len(key.get_label()) for key in keys)
        width += max(0.0, columns * (0.5 + longest / 15) - 1.6)
        height = max(height, 1.5 + 0.2 * len(keys) / columns)
        figure.legend(handles=keys, loc="outside right center", ncols=columns, handletextpad=0.4)
    note = wrapped_text(" ".join(filter(None, notes)), int(16.5 * width), 8)
    figure.supxlabel(note, x=0.01, ha="left", fontsize=7.5, color=MUTED)
    figure.set_size_inches(width, height + 0.13 * note.count("\n"))
    _set_title(figure, title)
    return figure


def retitle(figure: Figure, title: str | None, xtitle: str | None, ytitle: str | None) -> None:
    """Put the user's own titles, where they were given, in place of ours."""
    if title is not None:
        _set_title(figure, title)
    if ytitle is not None and figure.get_supylabel():
        figure.supylabel(printable(ytitle), fontsize=9)
        ytitle = None
    for text, axis in ((xtitle, "xaxis"), (ytitle, "yaxis")):
        every = [getattr(axes, axis) for axes in figure.axes]
        for own in [one for one in every if one.get_label_text()] or every[:1]:
            own.set_label_text(own.get_label_text() if text is None else printable(text))


def _set_title(figure: Figure, title: str) -> None:
    heading = wrapped_text(title, int(10 * figure.get_figwidth()), 2) if title else ""
    figure.suptitle(heading, x=0.01, ha="left", fontsize=11, fontweight="bold")

"""Tables as Markdown, and as LaTeX for the booktabs package."""

import re
from collections.abc import Iterable, Iterator, Sequence

from cwmglm_cli.output.characters import printable
from cwmglm_cli.output.tables import INDENT, Table

# An underscore inside a word, and `<` before a digit, mean nothing in Markdown.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|&~$^>]|^[#+]|#$|<(?!\d)|(?<![^\W_])_|_(?![^\W_])")
_INTERVAL = re.compile(r"\[[\d.e+-]+, [\d.e+-]+\]")
_LATEX_FORMS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # After the \\ that ends a row, [ and * would be read as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}", "²": r"\textsuperscript{2}", "×": r"$\times$"}
    | {"³": r"\textsuperscript{3}", "†": r"\dag{}", "∞": r"$\infty$"}
)
_LATEX_LONGEST_CELL = 45


def markdown(tables: Iterable[Table]) -> str:
    """Pipe tables, each under its title."""
    return "\n\n".join(block for table in tables for block in _markdown_blocks(table)) + "\n"


def latex(tables: Iterable[Table]) -> str:
    """A `table` environment for each."""
    bodies = ("\n".join(_latex_lines(table)) for table in tables)
    return "% Needs \\usepackage{booktabs}\n" + "\n\n".join(bodies) + "\n"


def markdown_text(text: str) -> str:
    """`text` as Markdown that shows it unchanged."""
    if _INTERVAL.fullmatch(text):  # Some readers would take an escaped bracket for mathematics.
        return text
    return re.sub(f"^{INDENT}", "&emsp;", _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text)))


def _markdown_blocks(table: Table) -> Iterator[str]:
    if table.title:
        yield f"### {markdown_text(table.title)}"
    lines = [
        list(map(markdown_text, table.header or ("", ""))),
        ["---:" if table.is_numeric(column) else ":---" for column in range(table.columns)],
    ]
    for row in table.rows:
        if isinstance(row, str):
            lines.append([f"**{markdown_text(row).strip()}**", *[""] * (table.columns - 1)])
        else:
            lines.append(list(map(markdown_text, row)))
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    yield from map(markdown_text, table.notes)


def latex_text(text: str) -> str:
    """`text` as LaTeX that shows it unchanged."""
    escaped = re.sub(r"-(?=-)", "-{}", printable(text).translate(_LATEX_FORMS))
    return re.sub(f"^{INDENT}", r"\\quad ", escaped)


def _latex_row(table: Table, cells: Sequence[str]) -> str:
    texts = list(map(latex_text, cells))
    for column in filter(table.is_numeric, range(table.columns)):
        texts[column] = re.sub(r"(?<!\w)-(?=\d)", "$-$", texts[column])
    return " & ".join(texts) + r" \\"


def _latex_column(table: Table, column: int) -> str:
    if table.is_numeric(column):
        return "r"
    lengths = (len(row[column]) for row in table.rows if not isinstance(row, str))
    if max(lengths, default=0) <= _LATEX_LONGEST_CELL:
        return "l"
    return r"p{0.3\linewidth}" if table.header else r"p{0.65\linewidth}"


def _latex_lines(table: Table) -> Iterator[str]:
    yield from (r"\begin{table}[htbp]", r"\centering")
    if table.title:
        yield rf"\caption{{{latex_text(table.title)}}}"
    columns = "".join(_latex_column(table, column) for column in range(table.columns))
    yield from (rf"\begin{{tabular}}{{{columns}}}", r"\toprule")
    if table.header:
        yield from (_latex_row(table, table.header), r"\midrule")
    for row in table.rows:
        if isinstance(row, str):
            yield rf"\multicolumn{{{table.columns}}}{{l}}{{\textit{{{latex_text(row)}}}}} \\"
        else:
            yield _latex_row(table, row)
    yield from (r"\bottomrule", r"\end{tabular}")
    for note in table.notes:
        yield rf"\par\smallskip{{\footnotesize {latex_text(note)}}}"
    yield r"\end{table}"

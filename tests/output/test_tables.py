"""Numbers in cells, and the three renderers of a table."""

import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from cwmglm_cli.cli import terminal
from cwmglm_cli.output.characters import encodable
from cwmglm_cli.output.markup import latex, markdown
from cwmglm_cli.output.tables import Table, p_value, significant
from cwmglm_cli.output.text import text

HOSTILE = [
    *("[red]x[/]", "<b>", "a_b%", "=1+1", "a|b", "_x_", "*x*", "`x`", "[a](b)", "&amp;", "\\"),
    *("$x$", "~~x~~", "![a](b)", "<!-- x -->", "\\input{x}", "# x", "a^b"),
]


def test_figures_keep_four_digits_at_any_size():
    rng = np.random.default_rng(0)
    for value in rng.normal(size=3000) * 10.0 ** rng.uniform(-14, 14, 3000):
        assert float(significant(value)) == pytest.approx(value, rel=5.1e-4, abs=0)
        assert len(significant(value)) <= 10


def test_a_figure_resolves_its_standard_error():
    assert significant(1e9 + 5.4321, 0.12) == "1000000005.43"
    assert significant(1.23456789e12, 2e9) == "1.2346e+12"
    assert [significant(None), significant(float("nan")), significant(0.0)] == [".", ".", "0"]
    assert [p_value(0.0), p_value(0.0312)] == ["<0.001", "0.031"]


@pytest.mark.parametrize("seed", range(30))
def test_text_fits_its_width_and_never_cuts_a_number(seed):
    rng = np.random.default_rng(seed)
    columns, width, remarks = rng.integers(1, 21), int(rng.integers(40, 130)), seed % 2
    values = rng.normal(size=(6, columns)) * 10.0 ** rng.integers(-12, 13, (6, columns))
    numbers = [list(map(significant, row)) for row in values]
    names = ["n年"[rng.integers(2)] * int(rng.integers(1, 70)) for _ in numbers]
    rows = [
        [name, *cells, *["why " * rng.integers(30)] * remarks]
        for name, cells in zip(names, numbers, strict=True)
    ]
    header = ["Term", *["Class"] * columns, *["Status"] * remarks]
    shown = text([Table("Title", header, ["Heading", *rows], remarks=bool(remarks))], width)
    assert max(map(cell_len, shown.splitlines())) <= width
    found = [word for word in shown.split() if re.search(r"\d", word)]
    assert sorted(found) == sorted(cell for row in numbers for cell in row)
    assert all(name in shown.replace("\n", "") for name in names)


def test_decimal_points_line_up():
    shown = text([Table("", ("a", "b"), [("x", "-12.5"), ("y", "0.0123"), ("z", "(1.25)")])])
    assert len({line.index(".") for line in shown.splitlines() if "." in line}) == 1


def test_styles_add_nothing_but_escape_codes():
    tables = [Table(name, (name, "b"), [name, (name, "1")], [name]) for name in HOSTILE]
    styled = text(tables, styled=True)
    assert "\x1b[1m" in styled
    assert re.sub(r"\x1b\[[\d;]*m", "", styled) == text(tables)


def test_control_characters_are_never_printed():
    table = Table("a\x1b[2J", ("b\r", "c"), [("d\ne\x07", "1")], ["\u202e"])
    for render in (text, markdown, latex):
        assert all(line.isprintable() for line in render([table]).split("\n"))


@pytest.mark.parametrize("name", HOSTILE)
def test_a_markdown_reader_gets_the_text_back(name):
    page = markdown([Table(name, (name, name), [(name, name)], [name])])
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(page)
    spans = [token.children for token in tokens if token.type == "inline"]
    assert [[(part.type, part.content) for part in span] for span in spans] == [
        [("text", name)]
    ] * 6


def test_latex_escapes_every_special_character():
    page = latex([Table("50%", ("a_b", "c"), ["#1", ("[x]&{y}\\$~^<", "-1.5e-07")])])
    assert r"\caption{50\%}" in page
    assert r"\multicolumn{2}{l}{\textit{\#1}} \\" in page
    assert (
        r"{[}x{]}\&\{y\}\textbackslash{}\$\textasciitilde{}\textasciicircum{}\textless{}"
        r" & $-$1.5e-07 \\"
    ) in page


def test_a_narrow_encoding_keeps_what_it_can():
    assert encodable("─ R² é 年", "ascii") == "- R2 ? ?"
    assert encodable("─ R² é 年", "cp1252") == "- R² é ?"


def test_a_pipe_on_windows_gets_plain_rules_and_the_users_own_letters(monkeypatch, capsys):
    monkeypatch.setattr(terminal.sys, "platform", "win32")
    terminal.write("─ R² Łódź")
    assert capsys.readouterr().out == "- R2 Łódź"

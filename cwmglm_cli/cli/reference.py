"""Prints `docs/commands.md` from the commands' own declarations."""

from collections.abc import Iterator

from cwmglm_cli.cli.command import Option, load_command
from cwmglm_cli.cli.help import MAIN_OPTIONS, by_topic, description, meaning, spelling, usage
from cwmglm_cli.cli.main import COMMANDS
from cwmglm_cli.output.markup import markdown_text

_OPENING = """\
# Commands

This page is generated. After changing a command, run
`python -m cwmglm_cli.cli.reference > docs/commands.md`."""

_CONVENTIONS = """\
## Conventions

- Standard output carries only the result. Warnings, `--log` and the progress bar go to standard
  error, and the bar appears only on a terminal.
- Tables fit the terminal, or 80 columns when piped; set `COLUMNS` for another width. A table that
  is too wide continues below. `NO_COLOR` turns off bold and colour.
- JSON is strict, with `null` for a number that does not exist. JSON, CSV, Markdown and LaTeX are
  UTF-8. JSON and CSV keep every digit, and ignore the switches that leave out tables.
- Values such as `vvv` and `Poisson` can be in any case.
- Output files are checked before the work starts, and none can be an input. A rerun may overwrite
  a saved model, a figure, or a table of estimates to which nothing was added. Any other file needs
  `--replace`.

| Exit code | Meaning |
| --- | --- |
| 0 | Success, even if the reader of a pipe stopped early |
| 1 | No valid fit; or out of memory, or a fault in cwmglm (`CWMGLM_DEBUG=1` shows where) |
| 2 | Bad input or usage |
| 3 | Results were printed, but the fit did not converge |"""


def reference() -> str:
    """The page. An option that commands share is described under the first of them."""
    commands = [f"| [`{name}`](#{name}) | {summary} |" for name, summary in COMMANDS.items()]
    options = [f"| `{flags}` | {text} |" for flags, text in MAIN_OPTIONS.items()]
    blocks = [_OPENING, _table("Command", commands), _table("Option", options), _CONVENTIONS]
    homes: dict[Option, str] = {}
    for name in COMMANDS:
        blocks += _command(name, homes)
    return "\n\n".join(blocks) + "\n"


def _command(name: str, homes: dict[Option, str]) -> Iterator[str]:
    command = load_command(name)
    yield f"## {name}"
    yield f"`{usage(name, command)}`"
    yield from map(markdown_text, description(command))
    yield "\n".join(("```sh", *command.examples, "```"))
    shared: dict[str, list[str]] = {}
    for topic, options in by_topic(command).items():
        rows = []
        for option in options:
            if (home := homes.setdefault(option, name)) == name:
                rows.append(f"| `{spelling(option)}` | {markdown_text(meaning(option))} |")
            else:
                shared.setdefault(home, []).append(f"`{option.flags.split()[0]}`")
        if rows:
            yield _table(topic, rows)
    for home, flags in shared.items():
        yield f"As in [`{home}`](#{home}): {', '.join(flags)}."


def _table(heading: str, rows: list[str]) -> str:
    return "\n".join((f"| {heading} | Meaning |", "| --- | --- |", *rows))


if __name__ == "__main__":
    print(reference(), end="")

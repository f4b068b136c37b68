"""How a command and its options are declared. Parsing, help and the reference all read these."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple

Kind = Literal["text", "list", "number"]
Given = dict[str, Any]
"""Each option's value by its name: None if it was not given, or False for a switch."""


class Option(NamedTuple):
    """An option, or without dashes an argument. Reword a shared one with `_replace`."""

    flags: str
    """`--k`, `--initialize --start` for two spellings, `--log/--nolog`, or `DATA`."""
    value: str
    """What the help calls its value. Empty for a switch or an argument."""
    help: str
    topic: str = "Arguments"
    kind: Kind = "text"
    """A `list` may be repeated. A `number` is an int where it is written as one."""
    choices: Sequence[str] = ()
    """For the help and for completion. The API checks the value."""
    required: bool = False

    @property
    def is_argument(self) -> bool:
        return not self.flags.startswith("-")

    @property
    def name(self) -> str:
        """The key in `Given`, which is also the API's keyword: `--if` is `if_`."""
        word = self.flags.replace("/", " ").split()[0].lstrip("-").replace("-", "_").lower()
        return f"{word}_" if word in ("if", "in") else word


class Command(NamedTuple):
    """`action` returns the exit code, and its docstring is the command's description."""

    action: Callable[[Given], int]
    options: Sequence[Option]
    examples: Sequence[str]


def command(
    *options: Option, examples: Sequence[str]
) -> Callable[[Callable[[Given], int]], Command]:
    """Declare a command. Import the API lazily, so that its help loads nothing heavy."""
    return lambda action: Command(action, options, examples)


def load_command(name: str) -> Command:
    """The command in the module of the same name."""
    found: Command = getattr(import_module(f"cwmglm_cli.cli.{name}"), name)
    return found


def pick(given: Given, *options: Option) -> dict[str, Any]:
    """Those of `options` that were given, as keywords for the API."""
    values = {option.name: given.get(option.name) for option in options}
    return {name: v for name, v in values.items() if v is not None and v is not False}

"""From the words of a command line to the action that they ask for, through Typer."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import Parameter, Signature
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from cwmglm_cli import __version__
from cwmglm_cli.cli.command import Command, Given, Option, load_command
from cwmglm_cli.cli.help import command_help, main_help, usage
from cwmglm_cli.cli.terminal import write
from cwmglm_cli.core.errors import InputError, did_you_mean
lazy from cwmglm_cli.stata.values import number

_SETTINGS = {"help_option_names": ["--help", "-h"]}


class _Unvalidated:
    """Skip Typer's check of values, which loads pydantic and so outlasts a small fit.

    Every value is a string or a switch here, and the API checks it.
    """

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            parameter.process_value = partial(_unchecked, parameter)
        return parameters


def _unchecked(parameter: Any, ctx: Any, value: Any) -> Any:
    return parameter.callback(ctx, parameter, value) if parameter.callback else value


def parse(commands: Mapping[str, str], arguments: Sequence[str]) -> Callable[[], int]:
    """The action to run. After `--help` or `--version` nothing is left for it to do."""

    class Commands(_Unvalidated, TyperGroup):
        def list_commands(self, ctx: Any) -> list[str]:
            return list(commands)

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            if cmd_name in commands:
                return _parser(cmd_name, commands[cmd_name])
            if ctx.resilient_parsing:
                return None
            raise InputError(
                f"There is no command '{cmd_name}'.{did_you_mean(cmd_name, commands)} "
                f"The commands are: {', '.join(commands)}."
            )

        def get_help(self, ctx: Any) -> str:
            _finish_with(main_help(commands))

    app = typer.Typer(cls=Commands, rich_markup_mode=None, context_settings=_SETTINGS)

    @app.callback(invoke_without_command=True)
    def root(ctx: typer.Context, version: bool = typer.Option(False, "--version")) -> None:
        if version:
            _finish_with(f"cwmglm {__version__}")
        if ctx.invoked_subcommand is None:
            raise InputError(f"Name a command.\n\n{main_help(commands)}")

    action = typer.main.get_command(app).main(arguments, "cwmglm", standalone_mode=False)
    return action if callable(action) else lambda: int(action)


def _parser(name: str, summary: str) -> Any:
    command = load_command(name)

    class Parser(_Unvalidated, TyperCommand):
        def get_help(self, ctx: Any) -> str:
            _finish_with(command_help(name, command))

        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            words, ctx.allow_extra_args = list(args), True
            extra = super().parse_args(ctx, args) or _strays(command, words, ctx.params)
            if extra and not ctx.resilient_parsing:
                raise InputError(
                    f"Unexpected argument '{extra[0]}'. Put a Stata line or a list of variables "
                    f"in quotes. Usage: {usage(name, command)}"
                )
            return []

    def deferred(**words: Any) -> Callable[[], int]:
        return partial(command.action, _given(name, command, words))

    deferred.__signature__ = Signature([_parameter(o) for o in command.options])  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=Parser, short_help=summary, context_settings=_SETTINGS)(deferred)
    return typer.main.get_command(app)


def _finish_with(text: str) -> NoReturn:
    """Typer's own printing would take a closed pipe for a failure."""
    write(text + "\n")
    raise typer.Exit


def _strays(command: Command, words: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """In `--xnormal age bmi`, bmi would pass for a Stata line and silently become the response."""
    line = values.get("stata_line")
    if not line or " " in line:
        return []
    lists = {option.flags for option in command.options if option.kind == "list"}
    pairs = zip(words, words[2:], strict=False)
    return [word for flag, word in pairs if word == line and flag in lists]


def _parameter(option: Option) -> Parameter:
    kind: Any = list[str] | None
    if option.is_argument:
        kind, declared = kind if option.kind == "list" else str | None, typer.Argument()
    elif option.value:
        complete = (lambda: list(option.choices)) if option.choices else None
        declared = typer.Option(*option.flags.split(), help=option.help, autocompletion=complete)
    else:
        kind, declared = bool | None, typer.Option(*option.flags.split(), help=option.help)
    annotation = Annotated[kind, declared]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _given(name: str, command: Command, words: Mapping[str, Any]) -> Given:
    given = {option.name: _value(option, words[option.name]) for option in command.options}
    for option in command.options:
        if option.required and given[option.name] is None:
            raise InputError(f"{option.flags} is missing. Usage: {usage(name, command)}")
    return given


def _value(option: Option, words: Any) -> Any:
    if option.kind == "list":
        return list(words) if words else None
    if option.is_argument or not option.value:
        return words if option.is_argument else bool(words)
    if not words:
        return None
    first, *others = dict.fromkeys(words)
    if others:
        flag = option.flags.split()[0]
        raise InputError(f"{flag} is given twice, as '{first}' and as '{others[0]}'; keep one.")
    if option.kind == "number":
        return number(option.name, first)
    return first

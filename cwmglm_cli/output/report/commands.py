"""The shell commands that make a report again."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.core.results import Fit
from cwmglm_cli.output.view import View
from cwmglm_cli.stata.flags import command_line
from cwmglm_cli.stata.varlist import listed
from cwmglm_cli.stata.vocabulary import READING_OPTIONS, flag

# Not the user's own names, so that running the commands overwrites none of their files.
_MODEL, _BOOTSTRAPPED, _PAGE = "refit.json", "refit-bootstrap.json", "refit.html"


@dataclass(frozen=True)
class Origin:
    """How the data were read."""

    file: str = "DATA"
    reading: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for option in set(self.reading).difference(READING_OPTIONS):
            raise InputError(f"'{option}' is not an option.{did_you_mean(option, READING_OPTIONS)}")

    def command(self, words: Sequence[str], options: Sequence[str]) -> str:
        """`words`, the data, how to read them, and `options`."""
        file = [f"./{self.file}" if self.file.startswith("-") else self.file]
        for option, value in self.reading.items():
            for one in listed(value) if value is not None and value is not False else ():
                file += [flag(option)] if one is True else [flag(option), str(one)]
        return " ".join(map(quoted, ["cwmglm", *words, *file, *options]))

    def estimation(self, name: str, options: Sequence[str]) -> str:
        return self.command([name], [*options, "--save", _MODEL])

    def report(self, view: View, model: str = _MODEL) -> str:
        level = [] if view.level == View.level else ["--level", f"{view.level:g}"]
        return self.command(["report", model], [*level, *["--eform"] * view.eform, "--out", _PAGE])


def quoted(word: str) -> str:
    """Double quotes mean the same in sh, cmd and PowerShell, unless what they hold is special."""
    if re.fullmatch(r"[\w./=:+-]+", word, re.ASCII) and not re.match(r"-\w.*[.:]", word):
        return word
    if not re.search(r'["$`%\\]|![^=]', word):
        return f'"{word}"'
    if sys.platform != "win32":
        return shlex.quote(word)
    # cmd takes a doubled quote within quotes as one, and so keeps & and < inside them.
    return '"' + re.sub(r'(\\*)("|$)', r"\1\1\2\2", word) + '"'


def fit_commands(fit: Fit, origin: Origin, view: View) -> list[str]:
    """Fit, bootstrap if the model was, and report."""
    estimation = origin.estimation("fit", command_line(fit.specification))
    if report := fit.bootstrap:
        options = ["--reps", str(report.reps), "--seed", str(report.seed)]
        options += ["--parametric"] * (report.kind == "parametric")
        options += ["--cluster", report.cluster] if report.cluster else []
        resampling = origin.command(["bootstrap", _MODEL], [*options, "--save", _BOOTSTRAPPED])
        return [estimation, resampling, origin.report(view, _BOOTSTRAPPED)]
    return [estimation, origin.report(view)]

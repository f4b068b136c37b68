"""Wide data, as `traj` takes them: `--y y1-y7 --time t1-t7`.

Each set of columns becomes one variable. As in Stata's `reshape`, a stub such as `dose` stands for
dose1 to dose7 wherever a variable can.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_OCCASIONS
from cwmglm_cli.core.specification import options_of
from cwmglm_cli.stata.values import numbers, words
from cwmglm_cli.stata.varlist import Columns, quote, texts


def as_long(
    given: Mapping[str, Any], columns: Columns, mentioned: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options in terms of the long data's variables, and the settings that make those.

    `mentioned` are the words in the options that may be stubs.
    """
    responses = columns.expand(given["y"]) if "y" in given else ()
    if len(responses) < 2 or "time" not in given:
        return dict(given), {}
    if len(responses) > MAX_OCCASIONS:
        raise InputError(
            f"--y has {len(responses):,} columns; the limit is {MAX_OCCASIONS:,}. Reshape the data "
            "to a row for each occasion, and give --id."
        )
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*responses, strict=False))
    prefix = "".join(letters[0] for letters in shared).rstrip("0123456789")
    suffixes = [name.removeprefix(prefix) for name in responses]
    y, time = (_unused(name, columns) for name in (prefix.rstrip("_.- ") or "y", "time"))
    wide, options = {y: responses}, dict(given)
    for stub in (word for word in mentioned if word not in columns and word not in (y, time)):
        for joint in ("", "_", "."):
            if all(f"{stub}{joint}{suffix}" in columns for suffix in suffixes):
                wide[stub] = tuple(f"{stub}{joint}{suffix}" for suffix in suffixes)
    written = " ".join(words(given["time"]))
    times: tuple[float, ...] = ()
    if re.fullmatch(r"[-+\d\s./()]+", written) and not all(w in columns for w in written.split()):
        times = numbers("time", written)
    else:
        wide[time] = wide.pop(written, ()) or columns.expand(given["time"])
        # `--random t1-t7` means the one variable, time.
        spelt = rf"(?<![^\s,(#.]){re.escape(written)}(?![^\s,)#])"
        for option in (option for option in options_of("terms") if option in given):
            options[option] = [re.sub(spelt, quote(time), text) for text in texts(given[option])]
    if (count := len(times or wide[time])) != len(responses):
        raise InputError(
            f"--y has {len(responses)} columns, so --time needs as many columns or numbers, not "
            f"{count}. For long data, give one --y and one --time, with --id."
        )
    if {*responses} & {*wide.get(time, ())}:
        raise InputError("--y and --time have a column in common.")
    return options | {"y": y, "time": time}, {"wide": tuple(wide.items()), "times": times}


def _unused(name: str, columns: Columns) -> str:
    while name in columns:
        name += "_"
    return name

"""What the keywords mean that several functions, or a function and the commands, share.

Those of a model are declared in `Specification`. Light to import: `--help` reads it.
"""

import re
from annotationlib import Format
from collections.abc import Callable
from inspect import getdoc, signature
from textwrap import fill
from typing import Any

from cwmglm_cli.core.specification import CRITERIA, DECLARED

HELP = {
    "no_header": "The data have no header row; columns are v1, v2, ...",
    "encoding": "Such as cp1250. Default: UTF-8, UTF-16 or cp1252, as it fits.",
    "delimiter": "The separator of a text file: a mark, tab or space.",
    "decimal": "The decimal mark.",
    "sheet": "The sheet of a workbook, by name or number.",
    "na_values": "The words, numbers or labels that mean missing, in place of the usual ones. Use "
    "commas if one has a space.",
    "date_order": "For dates such as 03/04/2020.",
    "criterion": "Rank by this; smaller is better. Default: bic.",
    "jobs": "Cores to use; results do not depend on it. Default: all.",
    "scheduler": "Run on the Dask cluster there.",
    "progress": "A function to call with the task's name, the amount done, and the total or None.",
    "level": "The confidence level. Default: 95.",
    "eform": "Show exp(coefficient): rate or odds ratios.",
    "noclustertable": "Leave out the class sizes and mean posteriors.",
    "nodeviance": "Leave out the deviance tables.",
    "nomarginal": "Leave out the covariates' parameters.",
    "noregtable": "Leave out the coefficients and their tests.",
    "class_names": 'Name the classes: "Routine, Frail, Acute".',
    "title": "The figure's title.",
    "xtitle": "That of its horizontal axis.",
    "ytitle": "That of its vertical axis.",
    "posterior": "New columns STUB1..STUBk: the posterior probabilities.",
    "map": "A new column: the most probable class.",
    "yhat": "A new column: the predicted mean, which never uses the row's y.",
}
COLUMN_KEYWORDS = ("posterior", "map", "yhat")
CHOICES = {"decimal": ("point", "comma"), "date_order": ("dmy", "mdy"), "criterion": CRITERIA}


def documented[Function: Callable[..., Any]](function: Function) -> Function:
    """Add the keywords that a docstring does not describe, at the end of its `Args`.

    An undescribed `**options` stands for every option of a model.
    """
    if text := getdoc(function):
        # Evaluating the annotations would load what their modules import lazily.
        parameters = signature(function, annotation_format=Format.STRING).parameters
        names = [name for name in parameters if not _describes(text, name)]
        names = [one for name in names for one in (DECLARED if name == "options" else [name])]
        function.__doc__ = text.replace(
            "\n\nReturns:", "".join(map(_entry, names)) + "\n\nReturns:"
        )
    return function


def _describes(docstring: str, name: str) -> bool:
    return bool(re.search(rf"^    \**{name}: ", docstring, re.MULTILINE))


def _entry(name: str) -> str:
    if name in HELP:
        text, choices = HELP[name], CHOICES.get(name, ())
    else:
        text, choices = DECLARED[name].help, tuple(DECLARED[name].choices)
    text += f" Choices: {', '.join(choices)}." if choices else ""
    return "\n" + fill(f"{name}: {text}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8)

"""One table for a journal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name

from cwmglm_cli.api.keywords import documented
from cwmglm_cli.api.postestimation import checked_fit
from cwmglm_cli.core import limits
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.specification import whole_number
from cwmglm_cli.files.atomic import atomic_write
from cwmglm_cli.files.writing import check_target
from cwmglm_cli.output.formats import render
from cwmglm_cli.output.journal.content import TableOptions, journal_table
from cwmglm_cli.output.journal.layout import JournalTable
from cwmglm_cli.output.view import View
from cwmglm_cli.stata.values import names_in, words
from cwmglm_cli.stata.varlist import Varlist
lazy from cwmglm_cli.output.html import rendered

SUFFIXES = (".docx", ".tex", ".html", ".md", ".xlsx")


@documented
def table(
    models: Fit | Sequence[Fit] | Mapping[str, Fit],
    out: str | Path | None = None,
    *,
    level: float = 95,
    eform: bool = False,
    ci: bool = False,
    stars: bool = False,
    digits: int | None = None,
    keep: Varlist | None = None,
    drop: Varlist | None = None,
    title: str | None = None,
    class_names: Varlist | None = None,
) -> JournalTable:
    """One table for a journal, with classes and models side by side.

    Args:
        models: One `Fit`, or several. A mapping gives them names.
        out: A .docx, .tex, .html, .md or .xlsx file, which is overwritten.
        ci: Give confidence intervals in place of standard errors.
        stars: Mark coefficients with p below 0.05, 0.01 and 0.001.
        digits: Decimals. Default: as many as each row needs.
        keep: Only these variables, terms or blocks; wildcards work.
        drop: Leave these out.
        title: The caption.

    Returns:
        The table, which `show` prints and a notebook displays.

    >>> table({"Adjusted": adjusted, "Crude": crude}, "table2.docx", eform=True, ci=True)
    """
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, Sequence) else [models]
        models = {f"Model {number}": model for number, model in enumerate(listed, 1)}
    fits = {str(name): checked_fit(model) for name, model in models.items()}
    if not 0 < (count := sum(fit.k for fit in fits.values())) <= limits.MAX_TABLE_CLASSES:
        raise InputError(f"A table holds 1 to {limits.MAX_TABLE_CLASSES} classes, not {count}.")
    if class_names is not None:
        names = names_in(class_names)
        named = [name for name, fit in fits.items() if fit.k == len(names)] or list(fits)[:1]
        fits |= {name: fits[name].named(names) for name in named}
    digits = None if digits is None else whole_number("digits", digits, 0, 12)
    options = TableOptions(
        level, eform, ci, stars, digits, words(keep or ()), words(drop or ()), title
    )
    result = journal_table(fits, options)
    if out is not None:
        check_target(out, replace=True, suffixes=SUFFIXES)
        _write(result, Path(out))
    return result


def _write(result: JournalTable, path: Path) -> None:
    writers = {".docx": "word:write_docx", ".xlsx": "sheet:write_xlsx"}
    with atomic_write(path) as draft:
        if (suffix := path.suffix.lower()) in writers:
            resolve_name(f"cwmglm_cli.output.journal.{writers[suffix]}")(result, draft)
        elif suffix == ".html":
            draft.write_text(rendered("journal", table=result, page=True), "utf-8")
        else:
            draft.write_text(
                render(result, View("latex" if suffix == ".tex" else "markdown")), "utf-8"
            )

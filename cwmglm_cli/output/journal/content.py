"""What goes into a journal table: its columns, its rows, and its note."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby

from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.core.results import Fit
from cwmglm_cli.output.estimate_cells import Entry
from cwmglm_cli.output.fit_header import errors_text
from cwmglm_cli.output.journal.layout import Cell, JournalTable, Line
from cwmglm_cli.output.parameter_tables import ratio_name
from cwmglm_cli.output.wording import Worded, Wording

_SECTIONS = {
    **dict.fromkeys(("glm", "cut"), "Regression"),
    **{"inflate": "Logit of a zero", "dispersion": "Dispersion", "random": "Random effects"},
    **{"concomitant": "Class membership", "response": "Mean response"},
    **dict.fromkeys(("mean", "poisson"), "Means"),
    **{"cov": "Variances and covariances"},
    **dict.fromkeys(("binomial", "multinomial"), "Probabilities"),
}
_TESTED = ("glm", "inflate", "dispersion", "concomitant")
_STARS = (0.05, 0.01, 0.001)
_MOST_DECIMALS = 8
_FLAGGED = "†"

_Key = tuple[str, str, str, str, str]
"""A row's section, outcome, factor with its base, name, and variables."""
_Across = dict[tuple[str, int | None], Entry]
"""A row's entries, by model and class."""


@dataclass(frozen=True)
class TableOptions:
    """The options of `table`."""

    level: float = 95
    eform: bool = False
    ci: bool = False
    stars: bool = False
    digits: int | None = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    title: str | None = None


def journal_table(fits: Mapping[str, Fit], options: TableOptions) -> JournalTable:
    """A column for each class of each model; with intervals, two."""
    chosen = _chosen(
        [(name, e) for name, fit in fits.items() for e in _entries(fit, options)], options
    )
    columns = [(name, j) for name, fit in fits.items() for j in range(1, fit.k + 1)]
    rows: dict[_Key, _Across] = {}
    for name, entry in chosen:
        key = _section(entry, fits[name], options), *_place(entry.worded)
        rows.setdefault(key, {})[name, entry.parameter.class_] = entry
    models = [
        {"model": name, "k": fit.k, "n": fit.n, "n_subjects": fit.n_subjects, "prior": fit.prior}
        | {"loglik": fit.loglik, "df": fit.df, "bic": fit.criteria["bic"]}
        for name, fit in fits.items()
    ]
    return JournalTable(
        title=_title(fits) if options.title is None else options.title,
        head=list(_head(fits, options)),
        body=list(_body(rows, columns, options)),
        foot=list(_foot(list(fits.values()), 1 + options.ci)),
        note=_note(fits, [entry for _, entry in chosen], options),
        models=models,
        estimates=[{"model": name, **entry.numbers} for name, entry in chosen],
        warnings=tuple(f"{name} has not converged." for name, f in fits.items() if not f.converged),
    )


def _entries(fit: Fit, options: TableOptions) -> Iterator[Entry]:
    wording = Wording(fit.codebook, fit.specification.y, labels=True)
    for p, row in zip(fit.parameters, fit.estimate_rows(options.level, options.eform), strict=True):
        if p.block in _SECTIONS:
            yield Entry(p, row, wording(p.block, p.term))


def _chosen(entries: list[tuple[str, Entry]], options: TableOptions) -> list[tuple[str, Entry]]:
    """A word names a variable, a term or a block. Covariances are left out unless kept."""

    def names(entry: Entry) -> set[str]:
        p = entry.parameter
        variables = () if p.block == "cov" else entry.worded.variables
        return {p.block, p.term, p.term.rpartition(":")[2], *variables}

    def named(entry: Entry, words: Sequence[str]) -> bool:
        patterns = [word.removeprefix("i.").replace("[", "[[]") for word in words]
        return any(fnmatchcase(name, pattern) for name in names(entry) for pattern in patterns)

    for option in ("keep", "drop"):
        for word in getattr(options, option):
            if not any(named(entry, [word]) for _, entry in entries):
                known = {name for _, entry in entries for name in names(entry)}
                advice = did_you_mean(word, sorted(known))
                raise InputError(f"--{option} names {word}, which is in no model.{advice}")
    chosen = [
        (name, entry)
        for name, entry in entries
        if (named(entry, options.keep) if options.keep else entry.parameter.block != "cov")
        and not named(entry, options.drop)
    ]
    if not chosen:
        raise InputError("--keep and --drop leave no row.")
    return chosen


def _section(entry: Entry, fit: Fit, options: TableOptions) -> str:
    block = entry.parameter.block
    ratios = {
        "glm": ratio_name(fit.specification),
        "inflate": "odds ratio",
        "concomitant": "odds ratio",
    }
    if options.eform and block == "cut":
        return "Cut points"
    if block == "dispersion" and entry.parameter.range == "real":
        return "Log of the dispersion"
    return _SECTIONS[block] + (
        f" ({ratios[block].lower()})" if options.eform and block in ratios else ""
    )


def _place(worded: Worded) -> tuple[str, str, str, str]:
    group = worded.group + f" (ref. {worded.base})" * bool(worded.base)
    return worded.outcome, group, worded.name, " ".join(sorted(worded.variables))


def _body(
    rows: Mapping[_Key, _Across], columns: Sequence[tuple[str, int]], options: TableOptions
) -> Iterator[Line]:
    """Sections and factors stay together, whichever model has a row. The intercept comes last."""
    firsts: dict[tuple[str, ...], int] = {}
    for key in rows:
        for start in (key[:1], key[:2], key[:3] if key[2] else key):
            firsts.setdefault(start, len(firsts))

    def order(key: _Key) -> tuple[int, ...]:
        entry = next(iter(rows[key].values()))
        section = [*_SECTIONS.values()].index(_SECTIONS[entry.parameter.block])
        last = not entry.worded.variables
        return section, firsts[key[:1]], firsts[key[:2]], last, firsts[key[:3] if key[2] else key]

    blank = [Cell()] * (1 + options.ci)
    for (section, outcome), keys in groupby(sorted(rows, key=order), lambda key: key[:2]):
        yield Line("section", section + f": {outcome}" * bool(outcome))
        for group, own in groupby(keys, lambda key: key[2]):
            if group:
                yield Line("term", group, blank * len(columns))
            for key in own:
                entries = [rows[key].get(column) for column in columns]
                decimals = _decimals([*filter(None, entries)], options)
                pairs = [_cells(e, decimals, options) if e else (Cell(), Cell()) for e in entries]
                cells = [cell for pair in pairs for cell in pair[: 1 + options.ci]]
                yield Line("level" if group else "term", key[3], cells)
                if not options.ci and any(second.text for _, second in pairs):
                    yield Line("error", "", [second for _, second in pairs])


def _decimals(entries: Sequence[Entry], options: TableOptions) -> int:
    """Two digits of the row's smallest standard error, and at least three decimals below 10."""
    if options.digits is not None:
        return options.digits
    sizes = [abs(e.numbers["estimate"] or 0) for e in entries if not e.parameter.flagged]
    least = 3 - int(math.log10(max(1, min(sizes, default=1))))
    errors = [e.numbers["se"] for e in entries if e.numbers["se"]] or [
        s / 10 for s in sizes if s > 1e-6
    ]
    return min(_MOST_DECIMALS, max(0, least, 1 - math.floor(math.log10(min(errors, default=1)))))


def _cells(entry: Entry, decimals: int, options: TableOptions) -> tuple[Cell, Cell]:
    """The estimate, and its standard error or interval."""

    def number(value: float | None, marks: str = "") -> Cell:
        if value is None:
            return Cell("∞")
        if abs(value) >= 1e10 or (
            0 < abs(value) < 10.0**-_MOST_DECIMALS and not entry.parameter.flagged
        ):
            return Cell(f"({value:.2e})" if marks == "()" else f"{value:.2e}{marks}")
        return Cell(value, decimals, marks)

    numbers, p = entry.numbers, entry.numbers["p"]
    tested = options.stars and entry.parameter.block in _TESTED and p is not None
    estimate = number(numbers["estimate"], "*" * sum(p < s for s in _STARS) if tested else "")
    if not entry.parameter.se:
        return estimate, Cell(_FLAGGED * entry.parameter.flagged)
    if options.ci:
        return estimate, Cell(
            f"[{number(numbers['ci_low']).text}, {number(numbers['ci_high']).text}]"
        )
    return estimate, number(numbers["se"], "()")


def _head(fits: Mapping[str, Fit], options: TableOptions) -> Iterator[Line]:
    width = 1 + options.ci
    if len(fits) > 1 or all(fit.k == 1 for fit in fits.values()):
        yield Line("models", "", [Cell(name, span=fit.k * width) for name, fit in fits.items()])
    names = [
        (label or f"Class {j}") if fit.k > 1 else ""
        for fit in fits.values()
        for j, label in enumerate(fit.class_labels or [""] * fit.k, 1)
    ]
    if any(names):
        yield Line("heading", "", [Cell(name, span=width) for name in names])
    if options.ci:
        yield Line("heading", "", [Cell("Estimate"), Cell(f"{options.level:g}% CI")] * len(names))


def _foot(fits: Sequence[Fit], width: int) -> Iterator[Line]:
    if any(fit.k > 1 for fit in fits):
        shares = [Cell(share, 3) for fit in fits for share in fit.prior]
        yield Line("term", "Class share", [c for share in shares for c in (share, Cell())[:width]])
    facts: dict[str, tuple[list[float | None], int]] = {
        "Observations": ([fit.n for fit in fits], 0),
        "Subjects": ([fit.n_subjects for fit in fits], 0),
        "Log-likelihood": ([fit.loglik for fit in fits], 2),
        "BIC": ([fit.criteria["bic"] for fit in fits], 2),
        "Entropy": ([fit.entropy for fit in fits], 3),
    }
    for label, (values, decimals) in facts.items():
        cells = [
            Cell("" if value is None else value, decimals, span=fit.k * width, grouped=not decimals)
            for value, fit in zip(values, fits, strict=True)
        ]
        yield from [Line("term", label, cells)] * any(value is not None for value in values)


def _title(fits: Mapping[str, Fit]) -> str:
    responses = dict.fromkeys(
        Wording(fit.codebook, None, labels=True).variable(y)
        for fit in fits.values()
        if (y := fit.specification.y)
    )
    by_class = ", by class" * any(fit.k > 1 for fit in fits.values())
    return (
        f"Estimates for {' and '.join(responses)}{by_class}"
        if responses
        else f"Estimates{by_class}"
    )


def _note(fits: Mapping[str, Fit], entries: Sequence[Entry], options: TableOptions) -> str:
    kinds = {name: errors_text(fit) for name, fit in fits.items()}
    source = "; ".join(f"{name}: {kind}" for name, kind in kinds.items())
    source = next(iter(kinds.values())) if len(set(kinds.values())) == 1 else source
    spread = f"Standard errors{' in parentheses' * (not options.ci)}: {source}."
    blocks = {entry.parameter.block for entry in entries}
    covered = {(frozenset(f.specification.modelled), f.n) for f in fits.values()}
    notes = [
        spread * any(entry.parameter.se for entry in entries),
        "* p < 0.05, ** p < 0.01, *** p < 0.001." * options.stars,
        "Class membership is against the first class." * ("concomitant" in blocks),
        f"{_FLAGGED} On a boundary or not determined, so there is no standard error."
        * any(entry.parameter.flagged for entry in entries),
        "The models describe different variables or rows, so their log-likelihoods and BICs do not "
        "compare." * (len(covered) > 1),
    ]
    return " ".join(filter(None, notes))

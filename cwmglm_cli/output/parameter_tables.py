"""A fit's parameters as tables: class under class, or classes side by side."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from cwmglm_cli.core.parts.family import load_family
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.output.estimate_cells import (
    FLAG_NOTE,
    POOLED_TEST_NOTE,
    Entry,
    interval_columns,
    with_headings,
)
from cwmglm_cli.output.fit_header import link_of
from cwmglm_cli.output.tables import Row, Table, count, fixed, p_value, significant, statistic
from cwmglm_cli.output.view import View
from cwmglm_cli.output.wording import Worded, Wording

_MARGINAL_BLOCKS = {
    "mean": "Normal means",
    "cov": "Normal variances and covariances",
    "poisson": "Poisson means",
    "binomial": "Binomial probabilities",
    "multinomial": "Multinomial probabilities",
}
_RATIOS = {
    **{(family, "log"): "Rate ratio" for family in ("poisson", "nbinomial", "nb1", "zip", "zinb")},
    **{(family, "log"): "Mean ratio" for family in ("gaussian", "gamma", "igaussian", "t")},
    **{(family, "logit"): "Odds ratio" for family in ("binomial", "beta", "ordinal")},
    ("lognormal", "log"): "Median ratio",
    ("weibull", "log"): "Time ratio",
    ("binomial", "log"): "Risk ratio",
    ("multinomial", "logit"): "Rel. risk ratio",
}


def _is_scale_slope(entry: Entry) -> bool:
    return entry.parameter.block == "dispersion" and entry.parameter.range == "real"


def ratio_name(s: Specification) -> str:
    """What the exponential of a coefficient is."""
    return _RATIOS.get((s.family, link_of(s)), "exp(b)")


def class_names(fit: Fit) -> list[str]:
    """Each class's number, with the level that it stands for if it has one."""
    labels = fit.class_labels or [""] * fit.k
    return [f"{j} ({label})" if label else str(j) for j, label in enumerate(labels, 1)]


class ParameterTables:
    """A table of a part that the model lacks has no rows."""

    def __init__(self, fit: Fit, view: View) -> None:
        self.fit, self.view, self._classes = fit, view, class_names(fit)
        wording = Wording(fit.codebook, fit.specification.y)
        worded = (wording(p.block, p.term) for p in fit.parameters)
        self._entries = [
            *map(
                Entry,
                fit.parameters,
                fit.estimate_rows(view.level, view.eform),
                worded,
                strict=True,
            )
        ]
        self._has_errors = any(parameter.se for parameter in fit.parameters)

    def priors(self) -> Table:
        """With the class sizes. Under a concomitant model the priors are means over the rows."""
        fit, entries = self.fit, self._of("prior")
        columns = {"Prior": list(map(significant, fit.prior))}
        if any(entry.parameter.se for entry in entries):
            for key, name in self._columns(tests=False).items():
                columns[name] = [entry.cell(key) for entry in entries]
        if not self.view.noclustertable:
            columns["Size"] = list(map(count, fit.sizes))
            columns["Share"] = [fixed(size / sum(fit.sizes)) for size in fit.sizes]
        notes = (
            [f"The priors are averages over the {fit.specification.unit}s."]
            if fit.specification.concomitant
            else []
        )
        title = "Priors" if self.view.noclustertable else "Priors and class sizes"
        rows = list(zip(self._classes, *columns.values(), strict=True))
        return Table(title, ("Class", *columns), rows, notes)

    def class_means(self) -> Table:
        """The mean response of each class, or its probabilities of the levels."""
        entries, y = self._of("response") * (self.fit.k > 1), self.fit.specification.y
        if any(entry.worded.group for entry in entries):
            return self._side_by_side(f"Probabilities of {y}, by class", entries, intervals=True)
        columns = {"estimate": "Mean"} | self._columns(tests=False)
        rows = [(self._class_name(entry), *map(entry.cell, columns)) for entry in entries]
        return Table(f"Mean of {y}, by class", ("Class", *columns.values()), rows)

    def _class_name(self, entry: Entry) -> str:
        return self._classes[(entry.parameter.class_ or 1) - 1]

    def marginals(self) -> Table:
        """The parameters of the covariates' distributions."""
        title, entries = "Marginal parameters of the covariates", self._of(*_MARGINAL_BLOCKS)
        if self.fit.bootstrap and not self.view.side_by_side:
            return self._stacked(title, entries, "Estimate")
        return self._side_by_side(title, entries, intervals=bool(self.fit.bootstrap))

    def coefficients(self) -> Table:
        """The regression of each class, with its dispersion parameters."""
        s = self.fit.specification
        title = f"Regression of {s.y}"
        if s.y and s.family == "multinomial":
            base = self.fit.codebook.variables[s.y].levels[0]
            title += f", against {base.label or base.name}"
        if s.y and s.family == "ordinal":
            levels = self.fit.codebook.variables[s.y].levels
            title += f", in the order {' < '.join(one.label or one.name for one in levels)}"
        title += {"lognormal": ": mean of its log", "weibull": ": log time (AFT)"}.get(s.family, "")
        entries = [e for e in self._of("glm", "cut", "dispersion") if not _is_scale_slope(e)]
        table = self._regression(title, entries, ratio_name(s))
        linear = (one for one in self.fit.codebook.regressors if one.degree_in(s.time) == 1)
        if any(abs(one.centre) > 10 * one.scale for one in linear):
            note = f"These are about {s.time} = 0, far from the data. To make them easy to read, "
            return replace(table, notes=[*table.notes, f"{note}count time from the study's start."])
        return table

    def random_effects(self) -> Table:
        """A covariance that the classes share is shown once."""
        entries, title = self._of("random"), "Variances and covariances of the random effects"
        if self.view.side_by_side:
            return self._side_by_side(title, entries, intervals=True)
        if self.fit.specification.random_cov != "equal" or self.fit.k == 1:
            return self._stacked(title, entries, "Estimate")
        first = [entry for entry in entries if entry.parameter.class_ == 1]
        table = self._stacked(f"{title}, in all classes", first, "Estimate")
        return replace(table, rows=table.rows[1:])

    def other_equations(self) -> Iterator[Table]:
        """Those of the dispersion and of the zeros, where they have regressors."""
        s = self.fit.specification
        if s.dispersion:
            title = f"Log of the dispersion ({load_family(s.family).extras[0].name})"
            yield self._regression(title, list(filter(_is_scale_slope, self._entries)), "Coef.")
        if s.inflate:
            title = f"Logit of {'a' if s.hurdle else 'an extra'} zero"
            yield self._regression(title, self._of("inflate"), "Odds ratio")

    def concomitants(self) -> Table:
        """The multinomial logit of the priors."""
        title = "Class membership (multinomial logit), against class 1"
        return self._regression(title, self._of("concomitant"), "Odds ratio")

    def equality_tests(self) -> Table:
        """Whether each coefficient is the same in all classes."""
        worded = {entry.parameter.term: entry.worded for entry in self._of("glm")}
        rows = list(
            with_headings(
                (worded[test.term], [(statistic(test.chi2), str(test.df), p_value(test.p))])
                for test in self.fit.wald
            )
        )
        title = "Wald tests that a coefficient is equal in all classes"
        return Table(
            title,
            ("Term", "chi2", "df", "p"),
            rows,
            [POOLED_TEST_NOTE] * bool(self.fit.imputations),
        )

    def _of(self, *blocks: str) -> list[Entry]:
        return [entry for entry in self._entries if entry.parameter.block in blocks]

    def _columns(self, tests: bool) -> dict[str, str]:
        """The keys and headers of what follows an estimate."""
        if not self._has_errors:
            return {}
        columns = interval_columns(self.view.level, tests, bool(self.fit.imputations))
        if self.fit.imputations:
            columns["fmi"] = "FMI"
        if self.fit.bootstrap:
            columns |= {"pct_low": "Pct. low", "pct_high": "Pct. high"}
        return columns

    def _regression(self, title: str, entries: Sequence[Entry], ratio: str) -> Table:
        if not self.view.side_by_side:
            return self._stacked(title, entries, ratio if self.view.eform else "Coef.")
        title += f": {ratio.lower()}" if self.view.eform and ratio != "Coef." else ""
        return self._side_by_side(title, entries, intervals=True)

    def _stacked(self, title: str, entries: Sequence[Entry], estimate: str) -> Table:
        columns = {"estimate": estimate} | self._columns(tests=not self.fit.bootstrap)
        if not self._has_errors and any(entry.parameter.flagged for entry in entries):
            columns["se"] = ""
        rows: list[Row] = []
        for heading, members in groupby(entries, self._heading):
            rows += [heading] if heading else []
            rows += with_headings((e.worded, [[*map(e.cell, columns)]]) for e in members)
        notes = self._notes(entries)
        if "pct_low" in columns:
            notes.insert(0, f"The {self.view.level:g}% normal interval, then the percentile one.")
        return Table(title, ("Term", *columns.values()), rows, notes)

    def _heading(self, entry: Entry) -> str:
        name = f"Class {self._class_name(entry)}" if self.fit.k > 1 else ""
        return ": ".join(filter(None, (name, _MARGINAL_BLOCKS.get(entry.parameter.block))))

    def _side_by_side(self, title: str, entries: Sequence[Entry], intervals: bool) -> Table:
        blocks: dict[str, dict[tuple[Worded, int], dict[int, Entry]]] = {}
        # A count, because two levels can have the same label.
        repeats: Counter[tuple[str, int, Worded]] = Counter()
        for entry in entries:
            key = block, j, worded = (
                entry.parameter.block,
                entry.parameter.class_ or 1,
                entry.worded,
            )
            repeats[key] += 1
            blocks.setdefault(block, {}).setdefault((worded, repeats[key]), {})[j] = entry
        rows: list[Row] = []
        classes = sorted({entry.parameter.class_ or 1 for entry in entries})
        for block, terms in blocks.items():
            rows += [_MARGINAL_BLOCKS[block]] if block in _MARGINAL_BLOCKS else []
            rows += with_headings(
                (worded, list(self._term_rows([across.get(j) for j in classes], intervals)))
                for (worded, _), across in terms.items()
            )
        header = ("Term", *(f"Class {self._classes[j - 1]}" for j in classes))
        return Table(title, header, rows, [*self._legend(intervals), *self._notes(entries)])

    def _term_rows(self, across: Sequence[Entry | None], intervals: bool) -> Iterator[list[str]]:
        def cells(pattern: str, *columns: str) -> list[str]:
            return [pattern.format(*map(one.cell, columns)) if one else "" for one in across]

        yield cells("{}", "estimate")
        if self._has_errors or any(entry and entry.parameter.flagged for entry in across):
            yield cells("({})", "se")
        if self._has_errors and intervals:
            for kind in ("ci", "pct") if self.fit.bootstrap else ("ci",):
                yield cells("[{}, {}]", f"{kind}_low", f"{kind}_high")

    def _legend(self, intervals: bool) -> list[str]:
        kinds = "normal, then percentile," if self.fit.bootstrap else "confidence"
        brackets = f"; {self.view.level:g}% {kinds} intervals in brackets" if intervals else ""
        return [f"Standard errors in parentheses{brackets}."] if self._has_errors else []

    def _notes(self, entries: Iterable[Entry]) -> list[str]:
        parameters = [entry.parameter for entry in entries]
        notes = [FLAG_NOTE] if any(parameter.flagged for parameter in parameters) else []
        constants = (p for p in parameters if p.block == "dispersion" and p.range != "real")
        if extras := dict.fromkeys(
            [*(p.term for p in constants), *(p.term for p in parameters if p.block == "cut")]
        ):
            kept = ", not exponentiated" if self.view.eform else ""
            family = self.fit.specification.family
            notes.append(f"Parameters of the {family} family{kept}: {', '.join(extras)}.")
        return notes

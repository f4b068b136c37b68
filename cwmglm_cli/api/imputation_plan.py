"""From the options of `impute` to the mixture that it fills from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cwmglm_cli.api.execution import column_names, source_of, sources_of
from cwmglm_cli.core.analysis.fitting import fit_model
from cwmglm_cli.core.data.encoding import encode
from cwmglm_cli.core.data.factors import with_typed_terms
from cwmglm_cli.core.data.kinds import DISTRIBUTIONS, column_kind, read_column
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.errors import FitError, InputError
from cwmglm_cli.core.imputation.joint_model import (
    JITTER,
    jittered,
    joint_specification,
)
from cwmglm_cli.core.imputation.quick_fit import ROUGH_GAIN_A_ROW, quick_fit
from cwmglm_cli.core.parts.response_rules import checked_family
from cwmglm_cli.core.results import Fit
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.stata.options import specify_grid
lazy from cwmglm_cli.core.analysis.selection import select_model

_DEFAULT_CLASS_COUNTS = "1/9"
# For draws, the classes only sort the rows for the regressions, so a few rough ones will do.
_CLASS_COUNTS_FOR_DRAWS = "1/4"
_DEFAULT_COVARIANCES = ("VVV", "EEE")
_LAST_RESORTS = ("VVI", "EEI")
_ROWS_A_VARIABLE = 10
_PLACEHOLDER = "cwmglm_placeholder"
_RESPONSE_KINDS = {"count": "xpoisson", "successes": "xbinomial", "levels": "xmultinomial"}


def names_variables(options: Mapping[str, Any]) -> bool:
    """Whether the options say what to fill from. If not, every suitable column is used."""
    return any(option in options for option in (*DISTRIBUTIONS, "x"))


def refuse_censored_times(specification: Specification) -> None:
    """A fill would have to be a time and its event together."""
    if specification.event:
        raise InputError(
            f"impute takes no --event. Give {specification.event} and {specification.y} "
            "distributions, as with --xbinomial and --xnormal, and they inform the other fills."
        )


@dataclass
class Planner:
    """It keeps notes on what it chose."""

    data: pd.DataFrame
    for_draws: bool
    jitters: bool = field(default=False, init=False)
    """Whether the rows could be fitted only once `jittered`."""
    regression: Specification | None = field(default=None, init=False)
    """The user's, if a joint mixture took its place."""
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    def fit(self, options: Mapping[str, Any]) -> Fit:
        """The mixture that the options of `impute` describe."""
        names = column_names(self.data)
        counts = _CLASS_COUNTS_FOR_DRAWS if self.for_draws else _DEFAULT_CLASS_COUNTS
        given = {"missing": "em", "k": counts, "vcov": _DEFAULT_COVARIANCES}
        given |= ({} if "cluster" in options else {"vce": "none"}) | dict(options)
        if not names_variables(options):
            given |= self._inferred(given)
        s, ks, vcovs, families = specify_grid(given, names)
        if len(families) > 1:
            raise InputError("--family takes one value here. To compare several, use `select`.")
        refuse_censored_times(s)
        ks = tuple(k for k in ks if k >= s.fewest_classes) or ks
        if len(ks) == 1 and "vcov" not in options:
            vcovs = vcovs[:1]
        s = with_typed_terms(s, sources_of(self.data, s)[0])
        s = self._without_blank_regressors(s, "family" in options)
        if "convcrit" not in options:
            # What matters to a filled value is the gain that remains for each row.
            close = float(np.clip(1e-14 * len(self.data) ** 3, s.convcrit, 0.1))
            s = replace(s, convcrit=ROUGH_GAIN_A_ROW * len(self.data) if self.for_draws else close)
        if "k" not in options and (s.labels or s.initial):
            return self._whole_search(replace(s, k=None), ks[:1], vcovs[:1])
        if s.labels or s.initial or s.ndraw or "initialize" in options:
            return self._whole_search(s, ks, vcovs)
        open_ended = "k" not in options
        try:
            return self._quick_search(s, ks, vcovs, open_ended)
        except FitError:
            if "vcov" in options or len(s.xnormal) < 2:
                raise
        if len(self.data) >= _ROWS_A_VARIABLE * len(s.xnormal):
            with suppress(FitError):
                self.jitters = True
                fit = self._quick_search(s, ks, vcovs, open_ended)
                self.notes.append(
                    "A variable seems to be a linear function of others, so the mixture was fitted "
                    f"with noise of {JITTER:g} standard deviations, and its likelihood means "
                    "little."
                )
                return fit
        self.jitters = False
        self.notes.append(
            "There are too few rows for a full covariance matrix, so the covariances are diagonal."
            + " Only the classes relate the variables." * (not self.for_draws)
        )
        return self._quick_search(s, ks, _LAST_RESORTS, open_ended)

    def refit_jointly(self, saved: Specification) -> Fit:
        """A saved regression's variables as a mixture of distributions with as many classes."""
        s = self._without_blank_regressors(saved, has_family=True)
        assert s.k is not None
        return self._quick_search(s, [s.k], [s.vcov], open_ended=False)

    def _quick_search(
        self, s: Specification, ks: Sequence[int], vcovs: Sequence[str], open_ended: bool
    ) -> Fit:
        s = replace(s, initialize="kmeans", k=max(ks))
        encoded = encode(sources_of(self.data, s)[0], s)
        if self.jitters:
            encoded = replace(
                encoded, sample=Sample.of(jittered(encoded.model, encoded.sample.rows()))
            )
        try:
            return quick_fit(encoded, ks, vcovs, open_ended)
        except FitError:
            if 1 in ks or self.jitters:
                raise
        return self._whole_search(replace(s, initialize="auto"), ks, vcovs)

    def _whole_search(self, s: Specification, ks: Sequence[int], vcovs: Sequence[str]) -> Fit:
        sources, _ = sources_of(self.data, s)
        if len(ks) * len(vcovs) == 1:
            return fit_model(encode(sources, s))
        return select_model(sources, s, ks, vcovs, [s.family], "bic", 0).fit

    def _inferred(self, given: Mapping[str, Any]) -> dict[str, list[str]]:
        """A distribution for each column that no other option uses."""
        names = column_names(self.data)
        s = specify_grid({**given, "xnormal": _PLACEHOLDER}, [*names, _PLACEHOLDER])[0]
        source, _ = source_of(self.data, s.if_, s.in_)
        lists: dict[str, list[str]] = {}
        for name in (name for name in names if name not in s.variables):
            if (kind := column_kind(source, name)) in DISTRIBUTIONS:
                lists.setdefault(kind, []).append(name)
            else:
                self.left_out[name] = kind
        reasons = "; ".join(f"{name} ({reason})" for name, reason in self.left_out.items())
        if not lists and not s.y:
            raise InputError(
                f"No column can be modelled: {reasons or 'there are none'}. Name the variables "
                "with --xnormal, --xbinomial, --xmultinomial or --xpoisson."
            )
        if reasons:
            self.notes.append(f"Neither used nor filled: {reasons}.")
        return lists

    def _without_blank_regressors(self, s: Specification, has_family: bool) -> Specification:
        source, _ = source_of(self.data, s.if_, s.in_)

        def blank(names: Sequence[str | None]) -> list[str]:
            distinct = filter(None, dict.fromkeys(names))
            return [name for name in distinct if np.isnan(read_column(source, name)[0]).any()]

        if gaps := blank([atom.variable for term in s.concomitant for atom in term]):
            raise InputError(
                f"{gaps[0]} has missing values, so it cannot be in --concomitant here. Give it a "
                "distribution, as with --xnormal, and it is filled too."
            )
        if not s.y:
            return s
        if not has_family and not s.link:
            kind = column_kind(source, s.y)
            is_text = read_column(source, s.y)[1] is not None
            family = "binomial" if kind == "xbinomial" or s.trials else "gaussian"
            s = replace(s, family="multinomial" if is_text and kind in DISTRIBUTIONS else family)
        gaps = blank([*(atom.variable for atom in s.atoms), s.offset, s.exposure])
        if not gaps:
            return s
        self.regression = s
        return joint_specification(s, lambda name: self._joint_kind(s, source, name))

    def _joint_kind(self, s: Specification, source: Source, name: str) -> str:
        values, words = read_column(source, name)
        if name != s.y:
            kind = column_kind(source, name)
            return kind if kind in DISTRIBUTIONS else "xnormal"
        support = checked_family(s).support
        # Only the normal variables are related within a class. A response that is never drawn can
        # be one whatever its values, and so pass its slopes on to the regressors that are.
        if support != "levels" and not (words or s.trials or np.isnan(values).any()):
            return "xnormal"
        return _RESPONSE_KINDS.get(support, "xnormal")

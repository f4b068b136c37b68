"""A distribution for each regressor that was not given one."""

from dataclasses import replace

import numpy as np

from cwmglm_cli.core.data.factors import word_surplus
from cwmglm_cli.core.data.kinds import categorical_kind, is_coded, read_column
from cwmglm_cli.core.data.table import Source
from cwmglm_cli.core.specification import Specification


def with_inferred_covariates(specification: Specification, source: Source) -> Specification:
    """Text, labelled codes and `i.` variables are categorical; 0/1 is binary; the rest is normal.

    Text and labelled codes also become factors in the regression.
    """
    s = specification
    atoms = [atom for term in s.x for atom in term]
    untyped = list(dict.fromkeys(a.variable for a in atoms if a.variable not in s.covariates))
    found = {name: _kind(source, name) for name in (*untyped, *s.xmultinomial)}
    factors = {name for name, (_, factor) in found.items() if factor}
    kinds = {name: found[name][0] for name in untyped}
    kinds |= {a.variable: "xmultinomial" for a in atoms if a.factor and a.variable in kinds}

    def named(kind: str) -> tuple[str, ...]:
        return tuple(name for name in untyped if kinds[name] == kind)

    terms = (tuple(replace(a, factor=a.factor or a.variable in factors) for a in t) for t in s.x)
    return replace(
        s,
        x=tuple(dict.fromkeys(terms)),
        xnormal=s.xnormal + named("xnormal"),
        xbinomial=s.xbinomial + named("xbinomial"),
        xbinomial_trials=s.xbinomial_trials + (1,) * len(named("xbinomial")),
        xmultinomial=s.xmultinomial + named("xmultinomial"),
    )


def _kind(source: Source, name: str) -> tuple[str, bool]:
    """Its distribution, and whether it is a factor. Clusters can shape a normal to any count."""
    values, words = read_column(source, name)
    if words is not None:
        return ("xmultinomial", True) if word_surplus(source, name) > 0 else ("xnormal", False)
    distinct = np.unique(values[~np.isnan(values)])
    coded = is_coded(source, name, distinct)
    kind = categorical_kind(distinct, coded) or "xnormal"
    return kind, coded and kind == "xmultinomial"

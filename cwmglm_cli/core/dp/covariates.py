"""A distribution for each regressor that was not given one."""

from dataclasses import replace

import numpy as np

from cwmglm_cli.core.data.factors import word_surplus
from cwmglm_cli.core.data.roles import Role
from cwmglm_cli.core.data.table import Source, read_table
from cwmglm_cli.core.specification import Specification


def with_inferred_covariates(specification: Specification, source: Source) -> Specification:
    """Text, labelled codes and `i.` variables are categorical; 0/1 is binary; the rest is normal.

    Text and labelled codes also become factors in the regression.
    """
    s = specification
    atoms = [atom for term in s.x for atom in term]
    untyped = list(dict.fromkeys(a.variable for a in atoms if a.variable not in s.covariates))
    kinds = {name: _kind(source, name) for name in untyped}
    factors = {name for name in untyped if kinds[name] == "factor"} | set(s.xmultinomial)
    factors -= {name for name in s.xmultinomial if _kind(source, name) != "factor"}
    kinds |= {a.variable: "factor" for a in atoms if a.factor and a.variable in kinds}

    def named(*wanted: str) -> tuple[str, ...]:
        return tuple(name for name in untyped if kinds[name] in wanted)

    terms = (tuple(replace(a, factor=a.factor or a.variable in factors) for a in t) for t in s.x)
    return replace(
        s,
        x=tuple(dict.fromkeys(terms)),
        xnormal=s.xnormal + named("normal"),
        xbinomial=s.xbinomial + named("binary"),
        xbinomial_trials=s.xbinomial_trials + (1,) * len(named("binary")),
        xmultinomial=s.xmultinomial + named("factor", "two values"),
    )


def _kind(source: Source, name: str) -> str:
    table = read_table(source, {name: Role()})
    if name in table.words:
        return "factor" if word_surplus(source, name) > 0 else "normal"
    values = np.unique(table.columns[name][~table.blanks(name)]).tolist()
    if set(values) == {0, 1}:
        return "binary"
    labels = source.frame.attrs.get("value_labels", {}).get(name, {})
    if values and all(value in labels for value in values):
        return "factor"
    return "two values" if len(values) == 2 else "normal"

"""Criteria of saved models, made comparable as Stata's `cwmcompare` does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from cwmglm_cli.core.analysis.criteria import criteria
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample
from cwmglm_cli.core.analysis.ranking import NOT_CONVERGED, OK, best_candidate, check_comparable
from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Codebook
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.em.estimation import Maximiser
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.model import Model
from cwmglm_cli.core.parts.normal.part import Normal
from cwmglm_cli.core.results import Candidate, Fit, Ranking
from cwmglm_cli.core.specification import Specification

_COVARIATE_OPTIONS = ("xnormal", "xpoisson", "xbinomial", "xbinomial_trials", "xmultinomial")


def compare_fits(
    fits: Mapping[str, Fit], samples: Mapping[str, ModelOnSample], criterion: str
) -> Ranking:
    """A model is charged the one-class fit of the variables that only other models describe.

    Discrete ones are independent. Normal ones are jointly normal, given those that the model has:
    p(rest | own) = p(all) / p(own).
    """
    _check_alike(fits, samples)
    owners = _owners(samples)
    normal = {name: _normal_variables(fitted.model) for name, fitted in samples.items()}
    all_normal = frozenset().union(*normal.values())
    joint_normal = cache(lambda names: _one_normal(samples, owners, sorted(names)))
    candidates = []
    for name, fit in fits.items():
        own = {variable for part in samples[name].model.parts for variable in part.modelled}
        added = [variable for variable in owners if variable not in own]
        charges = [_one_class(samples[owners[v]], v) for v in added if v not in all_normal]
        if normal[name] != all_normal:
            given_loglik, given_df = joint_normal(normal[name])
            charges += [joint_normal(all_normal), (-given_loglik, -given_df)]
        loglik = fit.loglik + sum(charge for charge, _ in charges)
        df = fit.df + sum(count for _, count in charges)
        log_modal = ((fit.criteria["bic"] or 0.0) - (fit.criteria["icl"] or 0.0)) / 2
        s = fit.specification
        candidates.append(
            Candidate(
                k=fit.k,
                vcov=s.vcov if s.xnormal else None,
                family=s.family if s.y else None,
                status="not identified"
                if not fit.identified
                else OK
                if fit.converged
                else NOT_CONVERGED,
                loglik=loglik,
                df=df,
                criteria=criteria(loglik, df, fit.n_units, log_modal),
                entropy=fit.entropy,
                smallest=min(fit.sizes),
                r2=fit.deviance.r2 if fit.deviance else None,
                name=name,
                added=tuple(added),
                order=s.orders,
            )
        )
    best = best_candidate(candidates, criterion)
    winner = fits[best.name or ""]
    return Ranking(criterion, winner.n, tuple(candidates), best, winner)


def _check_alike(fits: Mapping[str, Fit], samples: Mapping[str, ModelOnSample]) -> None:
    def positions(name: str) -> Array:
        return np.concatenate(samples[name].sample.shards.collect(lambda rows: rows.each.positions))

    (first, reference), *others = fits.items()
    for name, fit in others:
        for option in ("y", "id", "trials", "fweight", "pweight", "labels", "event", "ul"):
            left, right = (getattr(one.specification, option) for one in (reference, fit))
            if left != right:
                raise InputError(
                    f"{first} and {name} do not compare: --{option} is {_given(left)} in one and "
                    f"{_given(right)} in the other."
                )
        if reference.specification.wide[:1] != fit.specification.wide[:1]:
            raise InputError(f"{first} and {name} do not compare: --y lists other columns.")
        if not np.array_equal(positions(first), positions(name)):
            raise InputError(
                f"{first} and {name} were fitted to different samples ({reference.n:,} and "
                f"{fit.n:,} observations). Fit both to the same rows, with --if."
            )
    if reference.specification.y:
        check_comparable([fit.specification.family for fit in fits.values()])
        if name := next((n for n in fits if _masses(samples[n]) != _masses(samples[first])), ""):
            raise InputError(
                f"{first} and {name} do not compare: with --ll, --hurdle or --pointmass, one gives "
                "a probability to values that the other describes in another way."
            )


def _given(value: object) -> object:
    return "not given" if value is None else value


def _masses(fitted: ModelOnSample) -> set[float | str]:
    """The values whose part in the likelihood is not the family's own density or probability."""
    s, glm = fitted.model.specification, fitted.model.regression
    masses = {s.ll}
    if glm and glm.continuous and not s.event:
        masses |= {s.pointmass, 0.0 if s.hurdle else None}
    return {mass for mass in masses if mass is not None}


def _owners(samples: Mapping[str, ModelOnSample]) -> dict[str, str]:
    """For each covariate, the first model that describes it."""
    owners: dict[str, str] = {}
    continuous: dict[str, bool] = {}
    for name, fitted in samples.items():
        for part in (part for part in fitted.model.parts if part is not fitted.model.regression):
            for variable in part.modelled:
                owners.setdefault(variable, name)
                if continuous.setdefault(variable, part.continuous) != part.continuous:
                    raise InputError(
                        f"{owners[variable]} and {name} do not compare: {variable} has a density "
                        "in one and is discrete in the other."
                    )
    return owners


def _normal_variables(model: Model) -> frozenset[str]:
    return frozenset(name for p in model.parts if isinstance(p, Normal) for name in p.modelled)


def _one_normal(
    samples: Mapping[str, ModelOnSample], owners: Mapping[str, str], names: Sequence[str]
) -> tuple[float, int]:
    """The log-likelihood and df of one joint normal, of variables that several models may hold."""
    if not names:
        return 0.0, 0
    holders = {name: samples[owners[name]] for name in names}
    owner, variables = holders[names[0]], {}
    rows, by_row = owner.sample.rows(), [n for n in names if holders[n].model.is_by_row(n)]
    for name, holder in holders.items():
        own, variables[name] = holder.sample.rows(), holder.model.codebook.variables[name]
        if name in by_row:
            rows = rows.with_each({name: own.each[name]})
        else:
            rows = rows.with_columns({name: own[name]})
    codebook = Codebook(variables, by_row=tuple(by_row), visits=owner.model.codebook.visits)
    blanks = any(holder.model.blanks for holder in holders.values())
    joint = Model(Specification(xnormal=tuple(names), k=1), codebook, blanks)
    if isinstance(solution := Maximiser(joint, Sample.of(rows)).solve(joint), str):
        raise InputError(
            f"The models do not compare: {', '.join(names)} have no joint normal distribution, "
            "because one of them is a function of others."
        )
    return solution.loglik, joint.df


def _one_class(owner: ModelOnSample, variable: str) -> tuple[float, int]:
    """The log-likelihood and df of one variable alone, in its distribution in `owner`."""
    s = owner.model.specification
    others = tuple(name for name in s.covariates if name != variable)
    plain = Specification(
        **{option: getattr(s, option) for option in _COVARIATE_OPTIONS}, k=1, missing=s.missing
    )
    alone = Model(plain, replace(owner.model.codebook, omitted=others), owner.model.blanks)
    return Maximiser(alone, owner.sample).estimate(alone).loglik, alone.df

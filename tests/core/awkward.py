"""Seeded random models on awkward simulated data, for the tests and the long sweep."""

import json
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

import cwmglm_cli
from cwmglm_cli.core.parts.family import load_family
from cwmglm_cli.core.specification import COVARIANCE_MODELS, FAMILIES


def _continuous(rng, classes):
    n = len(classes)
    values = rng.normal(size=4)[classes] * rng.choice([0, 2, 30]) + rng.normal(size=n)
    quirk = rng.integers(10)
    if quirk == 0:
        values = values.round()
    elif quirk == 1:
        values[rng.integers(n)] = 10.0 ** rng.integers(2, 9)
    elif quirk == 2:
        values = rng.standard_cauchy(n)
    elif quirk == 3:
        values[rng.random(n) < 0.6] = 0
    return values * 10.0 ** rng.choice([0, 0, 0, -6, 6]) + rng.choice([0, 0, 0, 1e6])


def _response(rng, support, classes):
    n, level = len(classes), np.exp(rng.normal(size=4))[classes]
    if support == "real":
        return _continuous(rng, classes)
    if support == "positive":
        return rng.gamma(rng.choice([0.3, 2, 200]), level) * 10.0 ** rng.choice([0, -5, 5]) + 1e-30
    if support == "unit":
        return rng.beta(rng.choice([0.3, 2, 200]) * level, rng.choice([0.5, 50])).clip(
            1e-9, 1 - 1e-9
        )
    if support == "count":
        return rng.poisson(level * rng.choice([0.05, 3, 3, 1e5]) * rng.gamma(5, 0.2, n))
    return rng.binomial(1 if support == "successes" else 3, level / (level + rng.choice([1, 20])))


def _with_equations(rng, data, family):
    """Constraints and kinds of observation that suit the family; the response is made to fit."""
    options, y, kind = {}, data["y"], rng.integers(6)
    if family.support not in ("levels", "successes"):
        low, high = y.quantile([rng.uniform(0, 0.7), 0.95], "lower")
        if kind == 0:
            options = {"ll": low, "ul": high if rng.random() < 0.5 else None}
        elif kind == 1 and family.support == "positive":
            options = {"event": "seen", "pointmass": 0 if rng.random() < 0.5 else None}
            data["seen"] = 1 * (rng.random(len(y)) < rng.choice([0.1, 0.7]))
        elif kind == 1 and family.support == "count":
            data["y"], options = y + 2, {"truncate": int(rng.integers(2))}
        elif kind in (2, 3):
            data["y"] = y.abs() * (rng.random(len(y)) < 0.7)
            options = {"hurdle": True, "inflate": "x3"} if kind == 2 else {"pointmass": 0}
    for chance, extra in (
        (0.3, {"x": "i.flag x3", "shared": str(rng.choice(["flag", "x3 _cons"]))}),
        (0.15, {"x": "i.flag x3", "omit": "2:x3"}),
        (0.1, {"x": "i.flag x3", "noconstant": True}),
        (0.2 * bool(family.extras), {"equal_dispersion": True}),
        (0.2 * bool(family.extras), {"dispersion": str(rng.choice(["x3", "i.flag"]))}),
    ):
        options |= extra if rng.random() < chance else {}
    return options


def random_model(seed):
    """Data and options for `fit`."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([6, 15, 40, 120, 400]))
    classes = rng.integers(rng.integers(1, 5), size=n)
    data = pd.DataFrame({f"x{i}": _continuous(rng, classes) for i in range(5)})
    data["count"], data["flag"] = (_response(rng, kind, classes) for kind in ("count", "successes"))
    data["level"] = np.array(list("abcd"))[_response(rng, "levels", classes)]
    data["weight"], data["time"] = rng.integers(0, 5, n), rng.uniform(0.1, 9, n)
    data["known"] = np.where(rng.random(n) < 0.2, classes, np.nan)
    options = {
        "k": int(rng.integers(1, 5)),
        "vcov": str(rng.choice(COVARIANCE_MODELS)),
        "iterate": 200,
    }
    options["initialize"] = str(rng.choice(["auto", "kmeans", "randomid", "randompr"]))
    options["vce"] = str(rng.choice(["oim", "oim", "robust", "conditional"]))
    for chance, extra in (
        (0.8, {"xnormal": [f"x{i}" for i in range(rng.integers(1, 4))]}),
        (0.3, {"xpoisson": "count"}),
        (0.3, {"xbinomial": "flag"}),
        (0.3, {"xmultinomial": "level"}),
        (0.1, {"concomitant": "x4"}),
        (0.1, {"fweight": "weight"}),
        (0.05, {"hard": True}),
        (0.05, {"equal_prior": True}),
        (0.05, {"labels": "known"}),
    ):
        options |= extra if rng.random() < chance else {}
    if rng.random() < 0.7:
        name = str(rng.choice(FAMILIES))
        family = load_family(name)
        data["y"] = _response(rng, family.support, classes)
        link = str(rng.choice([family.default_link, *family.links]))
        options |= {"y": "y", "family": name, "link": link}
        options |= (
            {"x": str(rng.choice(["x3", "none", "i.flag##c.x3"]))} if rng.random() < 0.6 else {}
        )
        options |= {"exposure": "time"} if link == "log" and rng.random() < 0.2 else {}
        options |= _with_equations(rng, data, family) if rng.random() < 0.5 else {}
    if rng.random() < 0.2:
        for name in {"x0", "x1", "count", "level", "y"} & set(data):
            data[name] = data[name].mask(
                np.random.default_rng([seed, *name.encode()]).random(n) < 0.2
            )
        options["missing"] = str(rng.choice(["em", "em", "drop"]))
    options |= _with_subjects(rng, data, options) if rng.random() < 0.3 else {}
    _vary_response(rng, data, options)
    if "id" in options and "y" in options and rng.random() < 0.2:
        return _as_wide(data, options)
    return data, options


def _vary_response(rng, data, options):
    """The rarer forms of the options that are there."""
    if options.get("ll") is not None and rng.random() < 0.4:
        data["floor"] = np.where(rng.random(len(data)) < 0.5, options["ll"], data["y"].min())
        options |= {"ll": "floor"} if rng.random() < 0.5 else {"ll": None, "ul": options["ll"]}
    if options.get("family") in ("zip", "zinb") and rng.random() < 0.5:
        options["inflate"] = str(rng.choice(["x3", "i.flag"]))
    if options.get("family") == "binomial" and rng.random() < 0.3:
        options |= {"trials": 3, "pointmass": rng.choice([None, 0])}
    if options.get("pointmass") == 0 and "seen" not in data and rng.random() < 0.3:
        options["pointmass"] = data["y"].max()
    if options.get("omit") or options.get("pointmass") is not None:
        options["k"] = max(2, options["k"])
    if "fweight" not in options and rng.random() < 0.1:
        options |= {"pweight": "weight", "vce": "robust"}


def _as_wide(data, options):
    """Up to five visits of each subject; the other variables are those of its first."""
    visits = data.assign(visit=data.groupby("id").cumcount()).query("visit < 5")
    last = max(1, visits["visit"].max())
    wide = visits.groupby("id").first().drop(columns=["y", "time"])
    for name, stub in (("y", "y"), ("time", "t")):
        own = visits.pivot(index="id", columns="visit", values=name)
        wide = wide.join(own.reindex(columns=range(last + 1)).add_prefix(stub))
    return wide, options | {"y": f"y0-y{last}", "time": f"t0-t{last}", "id": None}


def _with_subjects(rng, data, options):
    """Unsorted rows of subjects of uneven sizes, with what must be constant made so."""
    data["id"] = rng.integers(max(2, len(data) // rng.choice([1, 3, 10])), size=len(data))
    for name in ("x4", "weight", "known", *rng.choice(["x0", "x1", "count", "level"], 2)):
        data[name] = data.groupby("id")[name].transform("first")
    more = {"id": "id"}
    if "y" in options and rng.random() < 0.6:
        data["year"] = rng.integers(5, size=len(data)) + rng.choice([0, 2000])
        more |= {"time": "year", "order": rng.integers(4, size=rng.choice([1, options["k"]]))}
    if "y" in options and rng.random() < 0.4:
        more |= dict.fromkeys(("link", "exposure", "ll", "ul", "event", "truncate", "hurdle"))
        more |= dict.fromkeys(("pointmass", "inflate", "dispersion")) | {"family": "gaussian"}
        more["random"] = str(rng.choice(["_cons", "time", "c.time##c.time", "i.flag x3"]))
        more["random_cov"] = str(rng.choice(["equal", "proportional", "free"]))
    return more


def _check_what_follows(rng, fit, data):
    """Each command on the fit gives finite numbers or a refusal."""
    groups = data["id"].to_numpy() if "id" in data else np.arange(len(data))
    data = data.assign(later=rng.normal(size=len(data) + 2)[groups], arm=groups % 3)
    first, second = rng.choice(fit.parameters, 2)
    inputs = sorted({atom.variable for term in fit.specification.terms for atom in term})
    at = {name: data[name].dropna().iloc[:2] for name in inputs[:1] if name in data}
    for command in (
        partial(cwmglm_cli.margins, fit, data, at=at, jobs=1),
        partial(cwmglm_cli.margins, fit, data, dydx="*", jobs=1),
        partial(cwmglm_cli.test, fit, f"{first.name} = {second.name}"),
        partial(cwmglm_cli.relate, fit, data, outcome="later i.arm", jobs=1),
        partial(cwmglm_cli.relate, fit, data, predictors="later", jobs=1),
    ):
        with suppress(cwmglm_cli.CwmglmError):
            result = command()
            json.dumps(result.to_dict(), allow_nan=False)
            assert np.isfinite([(p.estimate, p.se or 0) for p in result.parameters]).all()
    if 0 < (first.se or 0) < 1e100:
        [twice] = cwmglm_cli.lincom(fit, f"2 * {first.name}").parameters
        assert np.allclose([twice.estimate, twice.se], [2 * first.estimate, 2 * first.se], 1e-3, 0)


def check_random_model(seed):
    """Return how the fit ended. A crash, a NaN or a falling likelihood raises."""
    data, options = random_model(seed)
    try:
        fit = cwmglm_cli.fit(data, jobs=1, **options)
    except cwmglm_cli.CwmglmError as error:
        return type(error).__name__
    json.dumps(fit.to_dict(), allow_nan=False)
    assert all(np.isfinite(parameter.estimate) for parameter in fit.parameters)
    assert (np.diff(fit.trace) >= -1e-8 * abs(fit.loglik)).all()
    if not options.get("hard"):
        assert abs(fit.trace[-1] - fit.loglik) < 1e-4 + 1e-9 * abs(fit.loglik)
    posteriors = cwmglm_cli.new_columns(fit, data, posterior="z", jobs=1).dropna()
    if fit.specification.wide:
        copies = data["weight"] if "fweight" in options else pd.Series(1, data.index)
        assert copies[posteriors.index].sum() == fit.n_subjects
    else:
        assert fit.rows.used <= len(posteriors) <= (len(data) if fit.n_subjects else fit.rows.used)
    assert np.allclose(posteriors.sum(axis=1), 1)
    _check_what_follows(np.random.default_rng([seed, 1]), fit, data)
    return "converged" if fit.converged else "not converged"

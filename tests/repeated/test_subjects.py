"""One class for each subject: against written-out likelihoods, and across equivalent data."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cwmglm_cli as cwm
from cwmglm_cli.core.parts.family import load_family
from cwmglm_cli.core.specification import FAMILIES
from tests.core.simulated import INVERSE_LINKS, SCIPY, hessian, jacobian, log_density, study
from tests.support import estimates, parameter_table, recovery

CONTACTS = {"y": "contacts", "family": "poisson", "id": "patient", "time": "month", "order": 1}


def by_class(fit, block, field="estimate"):
    return np.array([[*estimates(fit, block, field, j + 1).values()] for j in range(fit.k)])


def assert_same(first, second, rtol=2e-3):
    assert (first.df, first.n_subjects, first.n) == (second.df, second.n_subjects, second.n)
    assert first.loglik == pytest.approx(second.loglik, abs=1e-4)
    columns = ["estimate", "se"]
    assert np.allclose(first.estimates[columns], second.estimates[columns], rtol, 1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_multiplies_over_a_subjects_rows(family):
    data = study(load_family(family).support, n=360, gap=0.0)
    data["id"] = data.groupby("second").cumcount() // 6 * 2 + data["second"]
    fit = cwm.fit(data, y="y", x="x", family=family, id="id", initial="second", vce="none")
    if family in SCIPY:
        means = INVERSE_LINKS[load_family(family).default_link](
            by_class(fit, "glm") @ [np.ones(len(data)), data["x"]]
        )
        classes = zip(means, by_class(fit, "dispersion"), strict=True)
        logs = [log_density(SCIPY[family](mean, *own), data["y"]) for mean, own in classes]
    else:  # Alone in its subject, a row's posterior over its prior is in proportion to its density.
        alone = cwm.predict(fit, data.assign(id=range(len(data))))
        logs = np.log(alone[["posterior1", "posterior2"]] / [*fit.prior]).T + alone["logdensity"]
    sums = pd.DataFrame(np.transpose(logs)).groupby(data["id"]).sum()
    assert fit.loglik == pytest.approx(special.logsumexp(sums + np.log(fit.prior), axis=1).sum())
    assert fit.criteria["bic"] == pytest.approx(-2 * fit.loglik + fit.df * np.log(len(sums)))
    assert (fit.n, fit.n_subjects, sum(fit.sizes)) == (360, len(sums), len(sums))


@pytest.mark.parametrize("vce", ["oim", "robust"])
def test_what_is_constant_counts_once_and_the_errors_are_by_subject(vce):
    data = recovery().query("group < 3")
    data["score"] = data.groupby("patient")["pain"].transform("first")
    options = {"xnormal": "score mobility", "xbinomial": "therapy", "concomitant": "age"}
    fit = cwm.fit(data, x="none", vce=vce, convcrit=1e-9, **CONTACTS, **options)
    first, subjects = data.groupby("patient").first(), pd.factorize(data["patient"])[0]
    table = parameter_table(fit).assign(key=lambda t: t["block"] + t["term"])

    def logs(values):
        def of(key):
            return values[table["key"] == key][:, None]

        def normal(name, x):
            return stats.norm.logpdf(x, of(f"mean{name}"), np.sqrt(of(f"cov{name},{name}")))

        rates = np.exp(of("glm_cons") + of("glmmonth") * data["month"].to_numpy())
        rows = stats.poisson.logpmf(data["contacts"], rates) + normal("mobility", data["mobility"])
        logit = of("concomitant_cons") + of("concomitantage") * first["age"].to_numpy()
        once = special.log_expit(np.vstack([-logit, logit])) + normal("score", first["score"])
        once += stats.bernoulli.logpmf(first["therapy"], of("binomialtherapy"))
        return special.logsumexp(once + [np.bincount(subjects, own) for own in rows], axis=0)

    at, errors = table["estimate"].to_numpy(), table["se"].to_numpy()
    assert (fit.df, fit.loglik) == (len(at), pytest.approx(logs(at).sum()))
    covariance = np.linalg.inv(-hessian(lambda u: logs(at + u * errors).sum(), 0 * at))
    scores = jacobian(lambda u: logs(at + u * errors), 0 * at)
    assert np.abs(covariance @ scores.sum(axis=0)).max() < 0.01
    if vce == "robust":
        covariance = covariance @ scores.T @ scores @ covariance * len(first) / (len(first) - 1)
    assert np.sqrt(covariance.diagonal()) == pytest.approx(1, abs=0.005)


def test_subjects_of_one_row_are_rows():
    data = study("count").assign(id=range(400))
    options = {"y": "y", "family": "poisson", "xnormal": "x u", "xmultinomial": "level"}
    plain, subjects = cwm.fit(data, **options), cwm.fit(data, id="id", **options)
    assert subjects.loglik == pytest.approx(plain.loglik, abs=1e-4)
    assert np.allclose(subjects.estimates["se"], plain.estimates["se"], 0.01)
    found, expected = (cwm.predict(one, data).astype(float) for one in (subjects, plain))
    assert np.allclose(found, expected, 0.01, 0.01)


def test_the_order_of_rows_and_the_type_of_identifier_do_not_matter():
    data = recovery()
    shuffled = data.sample(frac=1, random_state=1)
    fit = cwm.fit(data, k=3, **CONTACTS)
    for identifiers in ("P" + shuffled["patient"].astype(str), shuffled["patient"] + 2**60):
        other = cwm.fit(renamed := shuffled.assign(patient=identifiers), k=3, **CONTACTS)
        assert_same(other, fit)
        assert not other.codebook.variables["patient"].levels
        classes = cwm.new_columns(other, renamed, map="class").sort_index()
        assert classes.equals(cwm.new_columns(fit, data, map="class"))


@pytest.mark.parametrize("more", [{}, {"y": "mobility", "family": "gaussian", "random": "month"}])
def test_a_frequency_weight_repeats_its_subject(more):
    data = recovery().query("patient <= 150").assign(weight=lambda d: 1 + d["patient"] % 3)
    copies = [
        data[data["weight"] > i].assign(patient=lambda d, i=i: d["patient"] + 1000 * i)
        for i in range(3)
    ]
    options = CONTACTS | {"k": 3, "vce": "robust"} | more
    assert_same(cwm.fit(data, fweight="weight", **options), cwm.fit(pd.concat(copies), **options))


def test_sampling_weights_average_one_over_subjects():
    data = recovery().assign(weight=lambda d: 7.0 * (1 + d["patient"] % 3))
    sampled = cwm.fit(data, pweight="weight", k=1, **CONTACTS)
    repeated = cwm.fit(data, fweight="weight", k=1, **CONTACTS)
    assert (sampled.n, sampled.n_subjects) == (len(data), 400)
    assert sampled.loglik == pytest.approx(repeated.loglik * 400 / repeated.n_subjects)


def test_a_label_in_any_row_is_the_subjects():
    data = recovery()
    last = ~data["patient"].duplicated(keep="last")
    fit = cwm.fit(data.assign(known=data["group"].where(last)), labels="known", k=3, **CONTACTS)
    alone = [cwm.fit(own, k=1, **CONTACTS) for _, own in data.groupby("group")]
    sizes = np.array([one.n_subjects for one in alone])
    assert fit.sizes == tuple(sizes)
    assert fit.loglik == pytest.approx(
        sum(one.loglik for one in alone) + sizes @ np.log(sizes / 400)
    )


@pytest.mark.parametrize(
    "option", ["concomitant", "fweight", "pweight", "labels", "cluster", "truth"]
)
def test_what_must_be_constant_is_refused_by_name(option):
    data = recovery().assign(wobbly=lambda d: 1 + d["therapy"])
    data.loc[9, "wobbly"] = 3
    with pytest.raises(cwm.InputError, match=rf"wobbly varies .* rows 8 and 10, but --{option}"):
        cwm.fit(data, k=3, **CONTACTS, **{option: "wobbly"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id": None}, "--time needs --id"),
        ({"time": None}, "--order needs --time"),
        ({"order": "1 2", "k": 3}, "--order lists 2 classes, but --k is 3"),
        ({"order": 7}, "from 0 to 6"),
        ({"x": "c.month#c.month"}, "above a class's --order"),
        ({"x": "i.month"}, "--order 0"),
        ({"x": "patient"}, "identifies the subjects"),
        ({"random": "month"}, "--random needs a gaussian response, not a poisson"),
        ({"random": "_cons", "family": "gaussian", "ll": 0}, "cannot be combined with --ll"),
        ({"random": "_cons", "family": "gaussian", "if_": "month == 0"}, "several rows"),
        ({"random_cov": "free"}, "--random-cov needs --random"),
        ({"y": "pain mobility", "time": "0 1 2"}, "--y has 2 columns"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises(cwm.InputError, match=message):
        cwm.fit(recovery(), **CONTACTS | options)


def test_the_bootstraps_resample_subjects():
    """With one class, rows of a subject are far from independent."""
    data = recovery()
    naive, robust = (cwm.fit(data, k=1, vce=vce, **CONTACTS) for vce in ("oim", "robust"))
    by_rows = cwm.fit(data, y="contacts", family="poisson", x="month", k=1, cluster="patient")
    assert np.allclose(by_class(robust, "glm", "se"), by_class(by_rows, "glm", "se"))
    for parametric, expected in ((False, robust), (True, naive)):
        resampled = cwm.bootstrap(naive, data, reps=300, parametric=parametric)
        assert np.allclose(by_class(resampled, "glm", "se"), by_class(expected, "glm", "se"), 0.13)


def test_the_test_of_k_draws_subjects():
    data = recovery().query("group < 3 and patient <= 80")
    few, many = cwm.select(data, k="1/3", lrt=9, **CONTACTS).lrt
    assert (few.exceedances, many.valid) == (0, 9)
    assert many.exceedances > 0


def test_a_comparison_charges_each_covariate_as_often_as_it_counts():
    data, options = recovery(), CONTACTS | {"x": "none", "k": 1}
    full = cwm.fit(data, xnormal="age pain", xbinomial="therapy", **options)
    first, second = cwm.compare([full, cwm.fit(data, **options)], data).models
    assert (second.df, second.loglik) == (first.df, pytest.approx(first.loglik))
    assert second.criteria["bic"] == pytest.approx(full.criteria["bic"])
    with pytest.raises(cwm.InputError, match="--id"):
        cwm.compare([full, cwm.fit(data, y="contacts", family="poisson", k=1)], data)


def test_a_forecast_uses_the_other_visits_and_never_its_own():
    data = recovery()
    fit, new = cwm.fit(data, k=3, **CONTACTS), data.query("patient == 2").assign(patient="new")
    rates = np.exp(by_class(fit, "glm") @ [np.ones(len(new)), new["month"]])
    logs = stats.poisson.logpmf(new["contacts"], rates)
    logs[:, 4:] = 0
    found = cwm.predict(fit, new.assign(contacts=new["contacts"].where(new["month"] < 6)))
    joint = np.log(fit.prior)[:, None] + logs.sum(axis=1, keepdims=True)
    assert np.allclose(found.filter(like="posterior").T, special.softmax(joint, axis=0))
    assert np.allclose(found["yhat"], (special.softmax(joint - logs, axis=0) * rates).sum(axis=0))


def test_a_class_fills_the_rows_that_were_dropped_but_not_those_excluded():
    data = recovery().set_axis(range(5000, 5000 + len(recovery())))
    data["contacts"] = data["contacts"].mask((data["month"] == 1) | (data["patient"] == 7))
    fit = cwm.fit(data, if_="month < 12", **CONTACTS)
    found = cwm.new_columns(fit, data, map="class", yhat="mean")
    assert found["class"].notna().equals((data["month"] < 12) & (data["patient"] != 7))
    assert found["mean"].notna().equals((data["month"] < 12) & data["contacts"].notna())
    assert found.groupby(data["patient"])["class"].nunique().max() == 1


def test_simulated_subjects_keep_one_class_and_give_the_model_back():
    data, options = recovery(), CONTACTS | {"xnormal": "age pain", "x": "none", "k": 3}
    fit = cwm.fit(data, **options)
    drawn = cwm.simulate(fit, 3000, data=data, seed=1)
    assert (drawn.groupby("patient")[["class", "age"]].nunique() == 1).all(axis=None)
    again = cwm.fit(drawn, **options | {"initial": "class"}).estimates
    assert (np.abs(again["estimate"] - fit.estimates["estimate"]) < 4 * again["se"]).all()

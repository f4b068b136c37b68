"""Censoring, truncation, hurdles, point masses and further equations, against scipy."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import cwmglm_cli as cwm
from cwmglm_cli.core.analysis.model_on_sample import ModelOnSample, restore
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.parts.family import load_family
from tests.core.simulated import INVERSE_LINKS, SCIPY, encoded, jacobian, log_density, study
from tests.support import estimates, parameter_table

MEASURED = ("gaussian", "t", "gamma", "igaussian", "lognormal", "weibull", "beta")
COUNTS = ("poisson", "nbinomial", "nb1")
CASES = [
    *((family, "limits") for family in (*MEASURED, *COUNTS, "zip")),
    *((family, "event") for family in ("weibull", "lognormal", "gamma", "igaussian")),
    *((family, f"truncate{floor}") for family in COUNTS for floor in (0, 2)),
    *((family, "hurdle") for family in ("gaussian", "gamma", "lognormal", "beta", *COUNTS)),
    *((family, "dispersion") for family in (*MEASURED, "nbinomial", "nb1", "zinb")),
    *((family, "inflate") for family in ("zip", "zinb")),
]
each_case = pytest.mark.parametrize(("family", "kind"), CASES)


def case(family, kind, **size):
    """Data of this kind, and the options that describe them."""
    data, rng = study(load_family(family).support, **size), np.random.default_rng(1)
    options = {"y": "y", "family": family}
    if kind == "limits":
        low, high = np.quantile(data.y, [0.3, 0.85], method="lower")
        data["top"] = high + (rng.random(len(data)) < 0.5) * (high - low) // 2
        return data, options | {"ll": low, "ul": "top"}
    if kind == "event":
        ends = rng.uniform(1, 15, len(data))
        data = data.assign(y=np.minimum(data.y, ends), died=1 * (data.y <= ends))
        return data, options | {"event": "died"}
    if kind.startswith("truncate"):
        return data[data.y > int(kind[-1])], options | {"truncate": int(kind[-1])}
    if kind == "hurdle":
        data["y"] = data.y.abs() * (rng.random(len(data)) > special.expit(data.w / 2 - 1))
        return data, options | {"hurdle": True, "inflate": "w"}
    return data, options | {kind: "w"}


def linear(fit, block, data):
    own = estimates(fit, block, class_=1)
    return own["_cons"] + sum(own[name] * data[name].to_numpy() for name in "xw" if name in own)


def scipy_parts(fit, data):
    """The family's own distribution in each row, and the probability of the hurdle's zero."""
    s, constants = fit.specification, estimates(fit, "dispersion", class_=1)
    extras = [value for name, value in constants.items() if name not in ("_cons", "w")]
    extras = [np.exp(linear(fit, "dispersion", data)), *extras] if s.dispersion else extras
    zero = special.expit(linear(fit, "inflate", data)) if s.inflate else 0.0
    mean = INVERSE_LINKS[load_family(s.family).default_link](linear(fit, "glm", data))
    return SCIPY[s.family](mean, *extras, *[zero] * bool(s.inflate and not s.hurdle)), zero


def scipy_loglik(fit, data):
    s, y, (own, zero) = fit.specification, data.y.to_numpy(), scipy_parts(fit, data)
    whole, logs = load_family(s.family).support == "count", log_density(own, y)
    if s.ul:
        logs = np.where(y >= data.top, np.log(1 - own.cdf(data.top.to_numpy() - whole)), logs)
        return np.where(y <= s.ll, np.log(own.cdf(s.ll)), logs)
    if s.event:
        return np.where(data.died == 1, logs, own.logsf(y))
    if s.truncate is not None:
        return logs - own.logsf(s.truncate)
    if s.hurdle:
        return np.where(y == 0, np.log(zero), np.log1p(-zero) + logs - whole * own.logsf(0))
    return logs


@each_case
def test_the_likelihood_and_its_derivatives(family, kind):
    data, options = case(family, kind, n=300)
    options |= {"x": "x", "k": 1}
    fit = cwm.fit(data, **options)
    assert fit.converged
    assert cwm.predict(fit, data)["logdensity"].to_numpy() == pytest.approx(scipy_loglik(fit, data))
    (model, theta), sample = restore(fit), encoded(data, **options).sample
    glm, e_step = model.regression, EStep(model, sample)

    def evaluate(own):
        fitted = ModelOnSample(model, np.r_[1, own][None], sample)
        gradient, information = glm.derivatives(fitted.of(glm)[1])
        return e_step(fitted.theta[None])[0][0], gradient[0], information[0]

    point = theta[0, 1:] * 0.97
    _, gradient, information = evaluate(point)
    assert gradient == pytest.approx(jacobian(lambda at: evaluate(at)[0], point), 1e-4, 1e-4)
    assert information == pytest.approx(-jacobian(lambda at: evaluate(at)[1], point), 1e-3, 1e-3)
    assert glm.scores(point[None], sample.rows())[0].sum(axis=1) == pytest.approx(gradient)


@each_case
def test_means_and_intervals_are_those_of_the_draws(family, kind):
    data, options = case(family, kind)
    fit, row = cwm.fit(data, x="x", k=1, **options), data.iloc[[3]]
    found = cwm.predict(fit, row, level=60).iloc[0]
    if kind == "event":
        own = scipy_parts(fit, row)[0]
        expected = own.mean(), own.ppf(0.2), own.ppf(0.8), own.sf(row.y)
        assert found[["yhat", "y_low", "y_high", "survival"]].tolist() == pytest.approx(
            np.ravel(expected)
        )
        return
    drawn = cwm.simulate(fit, 40_000, data=row, seed=1).y
    assert abs(found.yhat - drawn.mean()) < 4 * drawn.std() / 200
    for end, share in ((found.y_low, 0.2), (found.y_high, 0.8)):
        assert (drawn < end).mean() - 0.01 < share < (drawn <= end).mean() + 0.01


@pytest.mark.parametrize("family", MEASURED)
def test_the_mean_within_limits_is_the_integral_of_the_survival_function(family):
    data, options = case(family, "limits")
    fit, row = cwm.fit(data, x="x", k=1, **options), data.iloc[[0]]
    own, low = scipy_parts(fit, row)[0], options["ll"]
    area = integrate.quad(lambda y: own.sf(y)[0], low, row.top.iloc[0])[0]
    assert cwm.predict(fit, row).yhat.iloc[0] == pytest.approx(low + area)


@each_case
@pytest.mark.slow
def test_two_classes_are_recovered_from_their_draws(family, kind):
    data, options = case(family, kind, n=1500, gap=4)
    options |= {"xnormal": "x", "concomitant": "flag"}
    truth = cwm.fit(data, k=2, initial="second", **options)
    drawn = cwm.simulate(truth, 5000, data=data, seed=1)
    refit = parameter_table(cwm.fit(drawn, k=2, initialize="kmeans", ndraw=2, **options))
    errors = (refit["estimate"] - parameter_table(truth)["estimate"]) / refit["se"]
    assert errors.notna().sum() >= len(errors) - 2
    assert errors.abs().max() < 4


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordinal_probabilities_are_differences_at_the_cuts(link):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(5, 2, 3000), {"logit": stats.logistic, "probit": stats.norm}[link]
    cuts = np.array([1, 2, 2.5, 4])
    data = pd.DataFrame(
        {"x": x, "y": cuts.searchsorted(x / 2 + noise.rvs(size=3000, random_state=1))}
    )
    fit = cwm.fit(data, y="y", x="x", family="ordinal", link=link, k=1)
    found = parameter_table(fit).query("block != 'prior'")
    assert found.term.tolist() == ["x", "cut1", "cut2", "cut3", "cut4"]
    assert ((found.estimate - np.r_[0.5, cuts]) / found.se).abs().max() < 3

    def probabilities(at):
        return np.diff(noise.cdf(np.r_[-np.inf, at[1:], np.inf] - at[0] * x[:, None]))

    def loglik(at):
        return np.log(probabilities(at)[np.arange(3000), data.y]).sum()

    at = found.estimate.to_numpy()
    assert cwm.predict(fit, data).filter(like="p_").to_numpy() == pytest.approx(probabilities(at))
    information = -jacobian(lambda point: jacobian(loglik, point, 1e-4), at, 1e-4)
    assert found.se.to_numpy() == pytest.approx(np.linalg.inv(information).diagonal() ** 0.5, 1e-3)


def test_a_cure_model_recovers_the_cured_share_and_its_survival():
    rng = np.random.default_rng(0)
    x, cured, ends = rng.normal(size=3000), rng.random(3000) < 0.3, rng.uniform(2, 20, 3000)
    times = np.where(cured, np.inf, np.exp(1 + x / 2) * rng.weibull(2, 3000))
    data = pd.DataFrame({"t": np.minimum(times, ends), "d": 1 * (times <= ends), "x": x})
    fit = cwm.fit(data, y="t", x="x", family="weibull", event="d", pointmass=0)
    found = parameter_table(fit)
    assert ((found.estimate - [0.3, 0.7, 1, 0.5, 0.5]) / found.se).abs().max() < 3
    share, _, intercept, slope, sigma = found.estimate
    alive = stats.weibull_min.sf(2.5, 1 / sigma, scale=np.exp(intercept + slope * x))
    predicted = cwm.predict(fit, data, times="2.5")
    assert predicted.survival_2_5.to_numpy() == pytest.approx(share + (1 - share) * alive)
    assert predicted[["yhat", "y_high"]].isna().all(axis=None)
    drawn = cwm.simulate(fit, 20_000, data=data)
    assert drawn.d.mean() == pytest.approx(data.d.mean(), abs=0.02)
    assert not drawn.d[drawn["class"] == 1].any()


@pytest.mark.parametrize("family", ["gamma", "lognormal", "gaussian"])
def test_a_point_mass_beside_a_density_is_a_two_part_model(family):
    data, _ = case(family, "hurdle")
    options = {"y": "y", "x": "x", "family": family}
    hurdle = cwm.fit(data, hurdle=True, inflate="w", k=1, **options)
    point = cwm.fit(data, pointmass=0, concomitant="w", k=2, **options)
    assert (point.loglik, point.df) == (pytest.approx(hurdle.loglik), hurdle.df)
    for column in ("yhat", "y_low", "y_high"):
        left, right = (cwm.predict(fit, data)[column].to_numpy() for fit in (point, hurdle))
        assert left == pytest.approx(right, abs=1e-3)


def test_a_lognormal_is_a_gaussian_of_logs_with_the_jacobian():
    data = study("positive").assign(log_y=lambda frame: np.log(frame.y))
    options = {"xnormal": "x", "initial": "second"}
    logged, fit = (
        cwm.fit(data, y="log_y", **options),
        cwm.fit(data, y="y", family="lognormal", **options),
    )
    assert fit.loglik == pytest.approx(logged.loglik - data.log_y.sum())
    pd.testing.assert_frame_equal(
        parameter_table(fit), parameter_table(logged), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize(
    ("family", "kind", "more"),
    [
        ("gaussian", "limits", {"shared": "x", "equal_dispersion": True}),
        ("weibull", "event", {"pointmass": 0}),
        ("lognormal", "hurdle", {"dispersion": "w"}),
        ("nb1", "truncate0", {"omit": "2:x"}),
        ("poisson", "hurdle", {"pointmass": 3}),
    ],
)
def test_works_in_every_command(family, kind, more, tmp_path):
    data, options = case(family, kind, gap=5)
    options |= more | {"xnormal": "x", "vcov": "VVV", "fweight": "repeats"}
    ranking = cwm.select(data, k="1/2", **options)
    cwm.save(ranking.fit, tmp_path / "model.json")
    fit = cwm.load(tmp_path / "model.json")
    assert fit == ranking.fit and fit.k == 2
    assert cwm.predict(fit, data).logdensity @ data.repeats == pytest.approx(fit.loglik)
    for parametric in (False, True):
        errors = cwm.bootstrap(fit, data, reps=30, parametric=parametric)
        ratios = (errors.estimates.se / fit.estimates.se)[fit.estimates.block == "glm"]
        assert 0.6 < ratios.median() < 1.7
        assert [test.term for test in errors.wald] == [test.term for test in fit.wald]
    assert cwm.report(fit, data).count("<img") > 3


@pytest.mark.parametrize(
    ("support", "options", "message"),
    [
        ("count", {"family": "poisson", "inflate": "w"}, "needs --family zip or zinb, or --hurdle"),
        ("count", {"family": "poisson", "dispersion": "w"}, "no dispersion"),
        ("count", {"family": "zip", "hurdle": True}, "no zeros for zip"),
        ("count", {"family": "poisson", "truncate": 0}, "is 0 in row .* must be above 0"),
        ("count", {"family": "gamma"}, "add --hurdle"),
        ("count", {"family": "poisson", "event": "flag"}, "--event is for times"),
        ("count", {"family": "poisson", "pointmass": 0, "k": 1}, "at least 2"),
        ("count", {"family": "poisson", "pointmass": 999}, "never 999"),
        (
            "count",
            {"family": "poisson", "pointmass": 0, "labels": "second"},
            "cannot be in the class",
        ),
        ("positive", {"family": "beta"}, "between 0 and 1"),
        ("positive", {"family": "gamma", "hurdle": True}, "never 0"),
        ("positive", {"family": "weibull", "event": "level"}, "must be 0 or 1"),
        ("positive", {"family": "lognormal", "ll": 0}, "must be above 0"),
        ("real", {"ll": 5, "ul": 4}, "below --ul"),
        ("real", {"ll": 500}, "Nothing is left"),
        ("real", {"truncate": 0}, "is for counts"),
        ("real", {"shared": "w"}, "Add it to --x"),
        ("real", {"omit": "x"}, "a class, a colon and terms"),
        ("real", {"omit": "3:x", "k": 2}, "names class 3"),
        ("levels", {"family": "ordinal", "noconstant": True}, "cut points"),
        ("successes", {"family": "binomial", "ll": 0}, "measurements and counts"),
    ],
)
def test_what_means_nothing_is_refused(support, options, message):
    with pytest.raises(cwm.InputError, match=message):
        cwm.fit(study(support), y="y", x="x", **options)


def test_words_without_an_order_are_no_ordinal_response():
    data = study("levels")
    words = data.y.map(dict(enumerate(order := ["low", "medium", "high"])))
    options = {"y": "y", "x": "x", "family": "ordinal", "k": 1}
    with pytest.raises(cwm.InputError, match="has no order"):
        cwm.fit(data.assign(y=words), **options)
    ordered = cwm.fit(data.assign(y=pd.Categorical(words, order, True)), **options)
    assert ordered.loglik == pytest.approx(cwm.fit(data, **options).loglik)


def test_only_likelihoods_of_the_same_observations_compare():
    data, _ = case("gaussian", "hurdle")
    kinds = {"plain": {}, "tobit": {"ll": 0}, "hurdle": {"hurdle": True}}
    fits = {name: cwm.fit(data, y="y", x="x", k=1, **own) for name, own in kinds.items()}
    assert cwm.compare({n: fits[n] for n in ("tobit", "hurdle")}, data).best.name == "hurdle"
    with pytest.raises(cwm.InputError, match="do not compare"):
        cwm.compare({n: fits[n] for n in ("tobit", "plain")}, data)


def test_words_are_an_event_only_if_they_say_yes():
    data, options = case("weibull", "event")
    options |= {"x": "x", "k": 1}
    with pytest.raises(cwm.InputError, match="cannot tell which is the event"):
        cwm.fit(data.assign(died=np.where(data.died, "event", "no event")), **options)
    worded = cwm.fit(data.assign(died=np.where(data.died, "Yes", "No")), **options)
    assert worded.loglik == pytest.approx(cwm.fit(data, **options).loglik)


@pytest.mark.parametrize(
    ("kept", "flagged"), [((1, 3), {"cut1"}), ((0, 2), {"cut3"}), ((2, 3), {"cut1", "cut2"})]
)
def test_a_cut_beyond_all_of_a_class_is_flagged(kept, flagged):
    data = study("levels").eval("y = y + flag")
    data["y"] = data.y.mask(data.second == 1, data.y.clip(*kept))
    fit = cwm.fit(data, y="y", x="x", family="ordinal", labels="second")
    assert {(p.class_, p.term) for p in fit.parameters if p.flagged} == {(2, t) for t in flagged}
    alone = cwm.fit(data[data.second == 1], y="y", x="x", family="ordinal", k=1)
    errors = [
        p.se
        for p in fit.parameters
        if p.class_ == 2 and p.block not in ("prior", "response") and p.se
    ]
    assert errors == pytest.approx(parameter_table(alone).se.dropna().tolist(), 1e-2)


def test_a_level_that_is_always_zero_is_flagged_in_both_parts():
    data = study("positive").eval("y = y * (level != 2) * (count != 1)")
    fit = cwm.fit(data, y="y", x="i.level", family="gamma", hurdle=True, inflate="i.level", k=1)
    assert fit.converged
    flagged = [(p.block, p.term) for p in fit.parameters if p.flagged]
    assert flagged == [("glm", "2.level"), ("inflate", "2.level")]


def test_fills_keep_to_the_limits_or_are_refused():
    data = study("real")[["y", "x"]]
    data.loc[::5, "y"] = np.nan
    options = {"y": "y", "xnormal": "x", "ll": 4, "k": 1, "m": 2}
    assert cwm.impute(data.assign(y=data.y.clip(4)), **options).data.y.min() == 4
    with pytest.raises(cwm.InputError, match="regression with --ll"):
        cwm.impute(data.assign(x=data.x.mask(data.index == 1)), **options)

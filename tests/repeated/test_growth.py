"""Growth mixtures: against nlme 3.1 and lcmm 2.2.1, and against the written-out likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cwmglm_cli as cwm
from tests.core.simulated import hessian, jacobian
from tests.support import estimates, parameter_table, recovery

MOBILITY = {"y": "mobility", "id": "patient", "time": "month", "order": 1, "random": "month"}
LCMM = MOBILITY | {"x": "therapy", "shared": "therapy", "equal_dispersion": True}


def values(fit, block, field="estimate", class_=1):
    return [*estimates(fit, block, field, class_).values()]


def test_one_class_is_the_linear_mixed_model():
    """lme(mobility ~ month + therapy, random = ~ month | patient, method = "ML")."""
    fit = cwm.fit(data := recovery(), x="therapy", k=1, **MOBILITY)
    assert (fit.df, fit.loglik) == (7, pytest.approx(-7731.12797, abs=1e-4))
    assert values(fit, "glm") == pytest.approx([49.645692, 1.4765915, 2.9755502], 1e-5)
    assert values(fit, "random") == pytest.approx([54.952748, -1.3225466, 2.1319014], 1e-3)
    assert values(fit, "dispersion") == pytest.approx([9.1419287], 1e-4)
    effects = cwm.predict(fit, data).groupby(data["patient"])[["re_cons", "re_month"]].first()
    assert np.allclose(effects[:2], [[-0.657554, 1.594791], [-7.169480, -1.417856]], atol=1e-3)


def test_the_likelihood_keeps_its_digits_when_effects_dwarf_the_noise():
    """Half the subjects have one row, fewer than their two effects."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), [1, 5] * 30)
    month, effects = rng.uniform(0, 4, len(patient)), rng.normal(0, 1500, (60, 2))[patient]
    y = rng.normal(effects[:, 0] + effects[:, 1] * month)
    data = pd.DataFrame({"patient": patient, "month": month, "mobility": y})
    fit = cwm.fit(data, k=1, **MOBILITY)
    (a, b, c), [noise] = values(fit, "random"), values(fit, "dispersion")
    written_out = 0.0
    for _, own in data.groupby("patient"):
        z = np.column_stack([np.ones(len(own)), own["month"]])
        covariance = z @ [[a, b], [b, c]] @ z.T + noise * np.eye(len(own))
        written_out += stats.multivariate_normal.logpdf(
            own["mobility"], z @ values(fit, "glm"), covariance
        )
    assert fit.converged
    assert fit.loglik == pytest.approx(written_out, abs=1e-5)


@pytest.mark.parametrize(
    ("covariance", "df", "loglik", "errors", "effects"),
    [
        ("equal", 15, -7420.1883, [0.363937, 0.0302535, 0.452648], [0.161131, 0.366167]),
        ("proportional", 17, -7419.68248, [0.368356, 0.0306466, 0.454298], [0.131709, 0.370928]),
    ],
)
def test_three_classes_are_those_of_hlme_started_at_the_truth(
    covariance, df, loglik, errors, effects
):
    fit = cwm.fit(data := recovery(), k=3, concomitant="age", random_cov=covariance, **LCMM)
    assert (fit.df, fit.loglik) == (df, pytest.approx(loglik, abs=1e-4))
    assert values(fit, "glm", "se") == pytest.approx(errors, 2e-3)
    assert np.allclose(cwm.predict(fit, data).filter(like="re_")[:1], effects, atol=1e-3)


def panel(seed=0, subjects=120, slope_sd=0.5):
    """Two classes with their own variances, seen at irregular times."""
    rng = np.random.default_rng(seed)
    owner = np.arange(subjects).repeat(rng.integers(1, 7, subjects))
    second, t = (rng.random(subjects) < 0.45)[owner], rng.uniform(0, 4, len(owner))
    level, slope = rng.normal(size=(2, subjects))[:, owner] * (1 + 0.5 * second)
    y = 6 * second + level + (1 - 2 * second + slope_sd * slope) * t
    y += rng.normal(size=len(t)) * (0.6 + 0.3 * second)
    return pd.DataFrame({"id": owner, "t": t, "y": y, "second": 1 * second})


def moments(own, t):
    """The mean and covariance of a subject's responses in one class."""
    z = np.column_stack([np.ones(len(t)), t])
    return z @ own[:2], z @ own[[3, 4, 4, 5]].reshape(2, 2) @ z.T + own[2] * np.eye(len(t))


@pytest.mark.parametrize("vce", ["oim", "robust"])
def test_free_covariances_match_the_written_out_likelihood(vce):
    data = panel(subjects=90)
    options = {"random": "t", "random_cov": "free", "vce": vce, "convcrit": 1e-10}
    fit = cwm.fit(data, y="y", id="id", x="t", initial="second", **options)
    groups = data.groupby("id")
    sizes = groups["t"].transform("size")
    blocks = [own[["t", "y"]].to_numpy().reshape(-1, n, 2) for n, own in data.groupby(sizes)]
    at, errors = parameter_table(fit)[["estimate", "se"]][1:].to_numpy().T

    def densities(own, block):
        z = np.stack([np.ones(block.shape[:2]), block[..., 0]], axis=-1)
        spread = z @ own[[3, 4, 4, 5]].reshape(2, 2) @ z.mT + own[2] * np.eye(z.shape[1])
        r = block[..., 1] - z @ own[:2]
        square = np.vecdot(r, np.linalg.solve(spread, r[..., None])[..., 0])
        return -(np.linalg.slogdet(2 * np.pi * spread)[1] + square) / 2

    def logs(u):
        share, classes = (point := at + u * errors)[0], point[1:].reshape(2, 6)
        by_class = [np.concatenate([densities(own, b) for b in blocks]) for own in classes]
        return special.logsumexp(by_class + np.log([[1 - share], [share]]), axis=0)

    assert (fit.df, fit.loglik) == (13, pytest.approx(logs(0 * at).sum()))
    covariance = np.linalg.inv(-hessian(lambda u: logs(u).sum(), 0 * at))
    scores = jacobian(logs, 0 * at)
    assert np.abs(covariance @ scores.sum(axis=0)).max() < 0.005
    if vce == "robust":
        covariance = covariance @ scores.T @ scores @ covariance * 90 / 89
    assert np.sqrt(covariance.diagonal()) == pytest.approx(1, abs=0.003)


def test_predictions_are_the_normal_conditionals():
    fit = cwm.fit(panel(), y="y", id="id", x="t", random="t", random_cov="free")
    new = pd.DataFrame({"id": 1, "t": [0.0, 1, 2, 3.5], "y": [3.0, 2.5, 3.2, np.nan]})
    found, t, y = cwm.predict(fit, new, level=80), new["t"].to_numpy(), new["y"].to_numpy()
    classes = [
        moments(own, t) for own in parameter_table(fit)["estimate"][2:].to_numpy().reshape(2, 6)
    ]
    for row in range(4):
        rest, parts = [i for i in range(3) if i != row], []
        for prior, (mean, spread) in zip(fit.prior, classes, strict=True):
            own = spread[np.ix_(rest, rest)]
            slopes = np.linalg.solve(own, spread[rest, row])
            weight = prior * stats.multivariate_normal.pdf(y[rest], mean[rest], own)
            variance = spread[row, row] - slopes @ spread[rest, row]
            parts.append((weight, mean[row] + slopes @ (y - mean)[rest], np.sqrt(variance)))
        weights, means, deviations = np.transpose(parts)
        weights /= weights.sum()
        assert found["yhat"][row] == pytest.approx(weights @ means)
        below = weights @ stats.norm.cdf(found["y_high"][row], means, deviations)
        assert below == pytest.approx(0.9, abs=1e-6)


def test_a_variance_on_its_boundary_is_flagged():
    """Each subject's residuals sum to 0, so the mixed model is least squares."""
    data = panel().query("second == 0")
    data["y"] -= data.groupby("id")["y"].transform("mean")
    plain = cwm.fit(data, y="y", k=1)
    for vce in ("none", "oim"):
        fit = cwm.fit(data, y="y", id="id", random="_cons", k=1, vce=vce)
        assert fit.loglik == pytest.approx(plain.loglik, abs=1e-6)
        assert [p.term for p in fit.parameters if p.flagged] == ["_cons,_cons"]
        assert "covariance is on its boundary" in fit.warnings[0]
    assert values(fit, "glm", "se") == pytest.approx(values(plain, "glm", "se"))


@pytest.mark.parametrize("seed", range(6))
def test_the_maximum_is_reached_when_it_is_singular(seed):
    from scipy.optimize import minimize

    data = panel(seed, 60, slope_sd=0.0).query("second == 0")
    fit = cwm.fit(data, y="y", id="id", x="t", random="t", k=1)
    same = data["id"].to_numpy()[:, None] == data["id"].to_numpy()

    def loss(u):
        own = np.array([*u[:2], np.exp(u[2]), u[3] ** 2, u[3] * u[4], u[4] ** 2 + u[5] ** 2])
        mean, spread = moments(own, data["t"])
        r = data["y"].to_numpy() - mean
        logdet = np.linalg.slogdet(2 * np.pi * spread * same)[1]
        return (logdet + r @ np.linalg.solve(spread * same, r)) / 2

    best = minimize(loss, [0, 1, -1, 1, 0, 0.2])
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-4)
    assert fit.converged
    assert abs(best.x[5]) > 1e-3 or estimates(fit, "random", "flagged")["t,t"]


def test_the_origin_and_unit_of_time_do_not_matter():
    data = recovery()
    options = LCMM | {"k": 2, "order": 3, "random": "c.month##c.month", "if_": "group != 3"}
    fit = cwm.fit(data, **options)
    dated = cwm.fit(data.assign(month=2020 + data["month"] / 12), **options)
    assert (dated.df, dated.loglik) == (fit.df, pytest.approx(fit.loglik, abs=1e-3))
    assert values(dated, "glm")[3] == pytest.approx(values(fit, "glm")[3] * 12**3, 0.01)


def test_blank_responses_add_nothing():
    data = recovery()
    data["mobility"] = data["mobility"].mask(data.index % 5 == 0)
    options = MOBILITY | {"k": 1, "x": "none"}
    joint = cwm.fit(data, missing="em", xpoisson="contacts", **options)
    apart = cwm.fit(data, xpoisson="contacts", k=1).loglik + cwm.fit(data, **options).loglik
    assert joint.loglik == pytest.approx(apart)


def test_draws_give_the_model_back():
    fit = cwm.fit(data := recovery(), k=3, **LCMM)
    again = cwm.fit(cwm.simulate(fit, 4000, data=data), initial="class", **LCMM)
    gaps = again.estimates["estimate"] - fit.estimates["estimate"]
    assert (np.abs(gaps) < 4 * again.estimates["se"]).all()
    assert not again.warnings

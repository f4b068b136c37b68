"""Which maximum is reported: the evidence against integrals, and its choices against the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import cwmglm_cli
from cwmglm_cli import InputError
from cwmglm_cli.core.analysis import selection
from cwmglm_cli.core.analysis.ranking import passed_over_by_aic
from cwmglm_cli.core.em.e_step import EStep
from cwmglm_cli.core.em.estimation import Maximiser
from cwmglm_cli.core.em.grid import Grid
from cwmglm_cli.core.results import Candidate
from cwmglm_cli.core.runtime import running
from tests.core.simulated import encoded
from tests.support import MEASUREMENTS, penguins, read

MEDPAR = {"y": "los", "family": "poisson", "xbinomial": "hmo white age80", "xmultinomial": "type"}


def evidence_of_classes(data, **options):
    """Of the fit in which every row's class is known, so that z is 0 or 1."""
    problem = encoded(data, **options, labels="known")
    with running(1):
        maximiser = Maximiser(problem.model, problem.sample)
        theta = maximiser.estimate(problem.model).runs.theta
        e_step = EStep(problem.model, problem.sample)
        return maximiser.searched.evidence(e_step, theta, *e_step(theta))[0]


def assert_ranked_like(integral, data, partitions, tolerance, **options):
    """Constants of the model are left out, so only differences can agree."""
    ours, exact = [], []
    for known in partitions:
        ours.append(evidence_of_classes(data.assign(known=known), **options))
        shares = special.gammaln(np.bincount(known) + 2).sum()
        exact.append(shares + sum(integral(rows) for _, rows in data.groupby(known)))
    assert np.ptp(exact) > 10
    assert np.ptp(np.subtract(ours, exact)) < tolerance


def cuts(values, *shares):
    return [(values > np.quantile(values, share)).to_numpy(int) for share in shares]


def test_latent_classes_have_the_beta_integral():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((200, 4)) < rng.random((200, 1)), columns=list("abcd")) * 1

    def integral(rows):
        return special.betaln(rows.sum() + 1, (1 - rows).sum() + 1).sum()

    # Jeffreys's prior for the classes' 4 probabilities each adds n_j^(4/2) to the uniform one.
    def with_sizes(rows):
        return integral(rows) + 2 * np.log(len(rows))

    partitions = [data.a.to_numpy(), *cuts(data.sum(axis=1), 0.1, 0.5, 0.7)]
    assert_ranked_like(with_sizes, data, partitions, 0.2, xbinomial="a b c d")


def test_a_poisson_regression_has_the_integral_also_where_a_class_is_all_zeros():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.poisson(rng.choice([0.3, 6], 300))})
    mean = data.y.mean()
    prior = stats.norm(np.log(mean), np.sqrt(2 * data.y.var(ddof=0)) / mean)
    eta = np.linspace(-15, 5, 8001)

    def integral(rows):
        loglik = stats.poisson.logpmf(rows.y.to_numpy()[:, None], np.exp(eta)).sum(axis=0)
        jeffreys = (np.log(len(rows)) + eta) / 2
        return special.logsumexp(loglik + prior.logpdf(eta) + jeffreys)

    partitions = [(data.y > cut).to_numpy(int) for cut in (0, 1, 3, 8)]
    assert_ranked_like(integral, data, partitions, 0.3, y="y", family="poisson")


def test_a_gaussian_regression_has_the_integral_also_where_a_class_is_tight():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": np.r_[rng.normal(0, 1, 100), rng.normal(4, 1e-3, 30)]})
    centre, variance = data.y.mean(), data.y.var(ddof=0)

    def integral(rows):
        n, own = len(rows), np.log(rows.y.var(ddof=0))

        def log_integrand(u):
            # The mean's normal weight is integrated exactly; Jeffreys's is n / sigma.
            loglik = -(n - 1) / 2 * u - n / 2 * np.exp(own - u) - np.log(n) / 2
            loglik += stats.norm.logpdf(
                rows.y.mean(), centre, np.sqrt(2 * variance + np.exp(u) / n)
            )
            ratio = np.exp(u) / (variance / 2)
            usual, rare = (
                ratio * stats.f.pdf(ratio, df, df) / stats.f.pdf(1, df, df) for df in (8, 1)
            )
            weight = np.log(usual + rare / 20) + np.log(min(ratio, 2)) / 2
            return loglik + weight + np.log(n) - u / 2

        peak = log_integrand(own)
        area = integrate.quad(lambda u: np.exp(log_integrand(u) - peak), own - 3, own + 3)[0]
        return peak + np.log(area)

    assert_ranked_like(integral, data, cuts(data.y, 0.3, 0.5, 99.5 / 129), 0.5, y="y")


def lines(seed, count, n=80):
    rng = np.random.default_rng(seed)
    x, second = rng.normal(size=(n, 3)), rng.integers(count, size=n)
    slopes = np.array([[1, 0.5, 0], [-1, 0.5, 1]])[second]
    y = rng.normal(1.5 - 3 * second + (slopes * x).sum(axis=1), 0.8)
    return pd.DataFrame(x, columns=list("abc")).assign(y=y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.slow
def test_select_counts_the_lines_in_few_rows(seed, count):
    assert cwmglm_cli.select(lines(seed, count), y="y", x="a b c", k="1/3").best.k == count


def test_two_lines_are_not_four(shared):
    ranking = cwmglm_cli.select(read(shared / "data/two_lines.csv"), y="y", x="a b c", k="1/4")
    assert ranking.best.k == 2
    assert max(model.r2 for model in ranking.models if model.status == "ok") < 0.99


def test_a_few_rows_in_line_are_passed_over_and_named():
    data = lines(0, 2)
    planted = data.index < 6
    data.loc[planted, "y"] = 2 * data.c[planted] + 1e-4 * data.a[planted] ** 2
    spike = cwmglm_cli.fit(
        data.assign(start=np.where(planted, 2, data.y > 0)), "y a b c", initial="start"
    )
    assert min(spike.sizes) == 6
    assert any("may be spurious" in warning for warning in spike.warnings)
    fit = cwmglm_cli.fit(data, "y a b c, k(3)")
    assert fit.loglik < spike.loglik - 10
    assert min(fit.prior) > 0.12


@pytest.mark.parametrize("seed", range(3))
def test_a_small_tight_class_inside_a_wide_one_is_found(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": np.r_[rng.normal(size=200), rng.normal(1, 0.01, 15)]})
    ranking = cwmglm_cli.select(
        data.assign(tight=data.index >= 200), xnormal="x", k="1/3", truth="tight"
    )
    assert (ranking.best.k, ranking.warnings) == (2, ())
    assert ranking.fit.ari > 0.7


def test_a_grid_of_too_many_classes_still_has_a_best():
    ranking = cwmglm_cli.select(lines(1, 1), y="y", x="a b c", k="3/4", ndraw=20)
    assert ranking.best.k == 3


@pytest.mark.parametrize("seed", range(3))
def test_weights_and_the_order_of_rows_do_not_change_the_search(seed):
    rng = np.random.default_rng(seed)
    data = penguins().sample(120, random_state=seed).assign(count=rng.integers(1, 5, 120))
    repeated = data.loc[data.index.repeat(data["count"])].sample(frac=1, random_state=seed)
    options = {"xnormal": MEASUREMENTS, "k": 5, "ndraw": 30, "vce": "none"}
    weighted, plain = (
        cwmglm_cli.fit(data, **options, fweight="count"),
        cwmglm_cli.fit(repeated, **options),
    )
    assert weighted.loglik == pytest.approx(plain.loglik, abs=1e-3)
    assert weighted.sizes == plain.sizes


def test_more_rows_than_are_searched_give_the_fit_of_their_weights():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "b"]).assign(count=2)
    repeated, options = (
        pd.concat([data, data]),
        {"xnormal": "a b", "k": 3, "ndraw": 6, "iterate": 60},
    )
    weighted = cwmglm_cli.fit(data, **options, fweight="count")
    assert weighted.loglik == pytest.approx(cwmglm_cli.fit(repeated, **options).loglik, abs=1e-3)


@pytest.mark.slow
def test_seeds_agree_on_a_rugged_likelihood(shared):
    data, line = (
        read(shared / "data/quine.csv"),
        "Days i.Eth i.Sex i.Age i.Lrn, family(poisson) k(3)",
    )
    logliks = [cwmglm_cli.fit(data, line, seed=seed, vce="none").loglik for seed in range(1, 7)]
    assert np.ptp(logliks) < 1e-3
    assert logliks[0] > -541.58


def test_the_leaders_of_select_are_the_models_that_fit_gives():
    data, options = penguins(), {"y": "body_mass_g", "xnormal": "bill_length_mm bill_depth_mm"}
    ranking = cwmglm_cli.select(data, **options, k="3/5", vcov="EEE VEI VVV")
    for cell in sorted(ranking.models, key=lambda model: model.criteria["bic"])[:2]:
        fit = cwmglm_cli.fit(data, **options, k=cell.k, vcov=cell.vcov)
        assert cell.loglik == pytest.approx(fit.loglik, abs=1e-4)
        assert cell is not ranking.best or fit == ranking.fit


def test_the_winner_is_what_fit_gives_when_contenders_get_only_moves(monkeypatch):
    monkeypatch.setattr(selection, "_CHEAP_OPERATIONS", 1)
    data, options = penguins(), {"xnormal": MEASUREMENTS, "vce": "none"}
    ranking = cwmglm_cli.select(data, **options, k="2/5", vcov="EEE VEE VVV")
    assert ranking.fit == cwmglm_cli.fit(data, **options, k=ranking.best.k, vcov=ranking.best.vcov)
    bics = [cell.criteria["bic"] for cell in ranking.models if cell.status == "ok"]
    assert ranking.best.criteria["bic"] == min(bics)


@pytest.mark.slow
def test_moves_on_a_subsample_never_cost_a_cell_its_rare_classes():
    rng = np.random.default_rng(0)
    classes = rng.choice(5, 20_000, p=[0.5, 0.3, 0.196, 0.002, 0.002])
    means = np.array([[0, 0], [8, 0], [0, 8], [-4.5, -2], [12, 4]])[classes]
    points = means + rng.normal(size=means.shape) * np.where(classes < 3, 1, 0.5)[:, None]
    problem = encoded(pd.DataFrame(points, columns=["a", "b"]), xnormal="a b", k=5)
    with running(1):
        grid = Grid(problem.model, problem.sample, [(k, "VVV") for k in (3, 4, 5)])
        grid.fit()
        before = grid.outcomes[5, "VVV"].runs.evidence[0]
        grid.improve([(5, "VVV")])
    assert grid.outcomes[5, "VVV"].runs.evidence[0] >= before


@pytest.mark.parametrize(
    ("vcov", "size", "behind", "yields"),
    [("VVI", 4, 300, True), ("VVE", 4, 9, True), ("VVE", 4, 11, False), ("EII", 1, 11, False)],
)
def test_a_leader_with_correlations_yields_only_to_a_close_cell(vcov, size, behind, yields):
    leader = Candidate(4, vcov, None, "ok", criteria={"bic": 1000, "aic": 700})
    freer = Candidate(3, "VVV", None, "ok", criteria={"bic": 1000 + behind, "aic": 600})
    first, second = passed_over_by_aic([leader, freer], "bic", size)
    assert (first.status.startswith("passed over"), second.status) == (yields, "ok")


def four_corners():
    """Two classes can pair the corners by rows or by columns; the columns are further apart."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(60, 2))
    corners = [[side * 6.03, end * 6.0] for side in (-1, 1) for end in (-1, 1)]
    # Mirrored noise makes the two pairings differ by the distance alone.
    points = [
        (np.abs(corner) + np.r_[noise, noise[:, ::-1]]) * np.sign(corner) for corner in corners
    ]
    data = pd.DataFrame(np.vstack(points), columns=["a", "b"])
    return data.assign(column=data.a > 0, row=data.b > 0)


def test_a_rival_is_named_and_can_be_reported():
    data, options = four_corners(), {"xnormal": "a b", "vcov": "EEI", "k": 2}
    by_columns, by_rows = (
        sum(
            (
                stats.norm.logpdf(
                    rows[["a", "b"]], rows[["a", "b"]].mean(), rows[["a", "b"]].std(ddof=0)
                ).sum()
            )
            for _, rows in data.groupby(name)
        )
        + len(data) * np.log(0.5)
        for name in ("column", "row")
    )
    fit = cwmglm_cli.fit(data, **options, truth="column")
    [rival] = fit.to_dict()["rivals"]
    assert (fit.ari, fit.loglik) == (1, pytest.approx(by_columns, abs=1e-3))
    assert rival["loglik"] == pytest.approx(by_rows, abs=1e-3)
    assert rival["prior"] == pytest.approx([0.5, 0.5], abs=1e-4)
    assert rival["ari"] == pytest.approx(0, abs=0.01)
    assert sum("--rival 1" in warning for warning in fit.warnings) == 1
    assert "Rival 1" in cwmglm_cli.show(fit)

    other = cwmglm_cli.fit(data, ", rival(1)", **options, truth="row")
    assert (other.ari, other.loglik) == (1, pytest.approx(by_rows, abs=1e-3))
    assert [(one.number, one.loglik) for one in other.rivals] == [(0, pytest.approx(fit.loglik))]
    with pytest.raises(InputError, match="no --rival 2: the search found just one rival"):
        cwmglm_cli.fit(data, **options, rival=2)
    with pytest.raises(InputError, match="--rival is an option of fit"):
        cwmglm_cli.select(data, **options, rival=1)


def test_a_clear_maximum_has_no_rivals():
    fit = cwmglm_cli.fit(four_corners(), xnormal="a b", k=4)
    assert (fit.rivals, fit.warnings) == ((), ())


def test_fit_and_select_agree_on_medpar_and_name_the_rival(shared):
    data = read(shared / "data/medpar.csv")
    fit = cwmglm_cli.fit(data, **MEDPAR, k=2)
    assert fit == cwmglm_cli.select(data, **MEDPAR, k="1/2").fit
    assert fit.loglik == pytest.approx(-8112.83, abs=0.01)
    assert pytest.approx(-8114.06, abs=0.01) in [rival.loglik for rival in fit.rivals]


@pytest.mark.slow
def test_round_classes_do_not_stand_in_for_a_correlation():
    rng, by_bic, chosen = np.random.default_rng(0), [], []
    for _ in range(20):
        data = pd.DataFrame(rng.normal(size=(60, 4)) + rng.normal(size=(60, 1))).add_prefix("x")
        ranking = cwmglm_cli.select(data, xnormal="x*", k="1/2", vcov="EII EEE", vce="none")
        by_bic.append(min(ranking.models, key=lambda cell: cell.criteria["bic"]))
        chosen.append(ranking.best.k)
    assert sum(cell.k == 1 for cell in by_bic) <= 14
    assert chosen.count(1) >= 17
    assert "passed over: k=1 EEE predicts as well (AIC)" in {cell.status for cell in by_bic}


def test_most_seeds_find_a_class_that_is_a_hundred_times_as_tight():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": np.r_[rng.normal(size=200), rng.normal(1, 0.01, 15)]})
    fits = [cwmglm_cli.fit(data, xnormal="x", k=2, seed=seed, jobs=1) for seed in range(1, 7)]
    tightest = [min(p.estimate for p in fit.parameters if p.block == "cov") for fit in fits]
    assert sum(variance < 0.02**2 for variance in tightest) >= 4

"""Small inputs that break comparable tools. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cwmglm_cli
from cwmglm_cli import FitError, InputError
from tests.core.simulated import study
from tests.support import MEASUREMENTS, estimates, penguins


def clusters(*groups, seed=0):
    """Groups of (rows, centre, spread) in two variables."""
    rng = np.random.default_rng(seed)
    values = np.vstack([rng.normal(centre, spread, (n, 2)) for n, centre, spread in groups])
    truth = np.repeat(range(len(groups)), [n for n, _, _ in groups])
    return pd.DataFrame(values, columns=["a", "b"]).assign(truth=truth)


def test_fifty_seeds_give_one_fit():
    data = clusters((300, 0, 1), (700, 6, 2))
    fits = [cwmglm_cli.fit(data, xnormal="a", k=2, seed=seed) for seed in range(50)]
    assert np.ptp([fit.loglik for fit in fits]) < 1e-4
    means = np.array([[estimates(fit, "mean", class_=j)["a"] for j in (1, 2)] for fit in fits])
    assert np.ptp(means, axis=0).max() < 2e-3
    assert means[0] == pytest.approx([6, 0], abs=0.25)


@pytest.mark.parametrize("seed", range(6))
def test_a_pair_of_points_is_never_a_class(seed):
    data = clusters((18, 0, 1), (2, 3, 0.2), seed=seed)
    try:
        fit = cwmglm_cli.fit(data, xnormal="a b", k=2)
    except FitError as error:
        assert "collapsed" in str(error)
    else:
        assert fit.search.discarded > 0
        assert min(fit.prior) * 20 > 3


def test_total_collapse_names_the_cause_and_a_remedy():
    data = clusters((18, 0, 1), (2, 300, 0.2))
    with pytest.raises(FitError, match=r"collapsed; a class shrank onto 2 rows.*--vcov EEE"):
        cwmglm_cli.fit(data, xnormal="a b", k=2, initialize="kmeans")
    assert cwmglm_cli.fit(data, xnormal="a b", k=2, vcov="EEE").sizes == (18, 2)


@pytest.mark.parametrize("seed", range(8))
def test_a_tighter_threshold_changes_nothing_under_heavy_overlap(seed):
    data = clusters((1500, 0, 1), (500, 1.5, 1), seed=seed)
    usual, tight = (
        cwmglm_cli.fit(data, xnormal="a", k=2, ndraw=20, convcrit=c).estimates for c in (1e-5, 1e-8)
    )
    assert ((usual["estimate"] - tight["estimate"]).abs() < 0.01 * tight["se"]).all()


@pytest.mark.parametrize("vcov", ["VVV", "VEV", "EVE", "VII"])
@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-6), (0, 1e6)])
def test_units_move_the_likelihood_by_the_jacobian(vcov, shift, factor):
    data = study("real")
    options = {"y": "y", "xnormal": "x u", "xpoisson": "count", "k": 2, "vcov": vcov}
    moved = data.assign(
        x=data["x"] * factor + shift, u=data["u"] * factor, y=data["y"] * factor + shift
    )
    plain, other = cwmglm_cli.fit(data, **options), cwmglm_cli.fit(moved, **options)
    assert other.loglik == pytest.approx(plain.loglik - 3 * len(data) * np.log(factor), abs=1e-4)
    assert cwmglm_cli.predict(other, moved)["map"].equals(cwmglm_cli.predict(plain, data)["map"])
    assert estimates(other, "glm", "se")["x"] == pytest.approx(
        estimates(plain, "glm", "se")["x"], 1e-2
    )


@pytest.mark.parametrize(
    "small",
    [
        (100, 6, 1e-3),
        (100, 0.5, 1e-3),
        (30, -8, 1),
        (100, 1e4, 1e-3),
        (400, [1e8, 0], 1),
        (100, 50, 1e-8),
    ],
    ids=str,
)
def test_tight_small_and_far_classes_are_found(small):
    data = clusters((500, 0, 1), (470, [7, -7], 1), small)
    fit = cwmglm_cli.fit(data, xnormal="a b", k=3, truth="truth")
    assert fit.ari > 0.99
    own = data.query("truth == 2")["a"]
    assert estimates(fit, "cov", class_=3)["a,a"] == pytest.approx(own.var(ddof=0), rel=0.02)
    assert estimates(fit, "mean", "se", 3)["a"] == pytest.approx(own.sem(ddof=0), rel=0.02)


def test_a_rare_class_is_found_in_many_rows():
    data = clusters((30_000, 0, 1), (30_000, [5, 0], 1), (60, [0, 12], 1))
    assert cwmglm_cli.fit(data, xnormal="a b", k=3).sizes[2] == 60


def test_a_class_on_tied_values_is_passed_over():
    data = clusters((300, 0, 1), (300, 4, 1))
    data.loc[:119, "a"] = 0.5
    data.loc[:1, "a"] = 0.52
    fit = cwmglm_cli.fit(data, xnormal="a b", k=2)
    assert min(estimates(fit, "cov", class_=j)["a,a"] for j in (1, 2)) > 0.3


@pytest.mark.parametrize("options", [{"vcov": "EEE"}, {"k": 1}, {}], ids=str)
@pytest.mark.parametrize("outlier", [40, 1e6, 1e12])
def test_an_extreme_outlier_overflows_nothing(options, outlier):
    data = clusters((200, 0, 1), (200, 6, 1))
    data.loc[7, "a"] = outlier
    if outlier == 1e12 and not options:
        with pytest.raises(FitError, match=r"shrank onto 1 row \(row 8\)"):
            cwmglm_cli.fit(data, xnormal="a b")
        return
    fit = cwmglm_cli.fit(data, xnormal="a b", **options)
    posteriors = cwmglm_cli.predict(fit, data).filter(like="posterior")
    assert np.isfinite(fit.loglik)
    assert posteriors.sum(axis=1).to_numpy() == pytest.approx(1)


def test_counts_near_a_million():
    rng = np.random.default_rng(0)
    second, x = np.arange(500) < 200, rng.normal(size=500)
    mean = 1e6 * np.exp(0.02 * second + 0.001 * x)
    data = pd.DataFrame({"y": rng.poisson(mean), "x": x, "c": rng.poisson(1e6 + 1e4 * second)})
    fit = cwmglm_cli.fit(data, y="y", x="x", xpoisson="c", family="poisson", k=2)
    assert fit.converged and fit.sizes == (300, 200)
    at_truth = stats.poisson.logpmf(data["y"], mean) + stats.poisson.logpmf(
        data["c"], 1e6 + 1e4 * second
    )
    assert 0 < fit.loglik - at_truth.sum() - np.log(np.where(second, 0.4, 0.6)).sum() < 12


def test_raw_income_and_its_square():
    data = study("count").assign(income=lambda frame: 50_000 + 9_000 * frame["x"])
    options = {"y": "y", "family": "poisson", "xnormal": "u", "k": 2}
    raw = cwmglm_cli.fit(data, x="c.income##c.income", **options)
    assert raw.converged
    assert raw.loglik == pytest.approx(
        cwmglm_cli.fit(data, x="c.x##c.x", **options).loglik, abs=1e-4
    )


def test_redundant_columns_are_omitted_with_a_note():
    data = study("real").assign(one=1.0, twin=lambda frame: frame["x"])
    data = data.join(pd.get_dummies(data["level"], prefix="d", dtype=int))
    clean = cwmglm_cli.fit(data, y="y", x="x d_0 d_1", xnormal="x")
    fit = cwmglm_cli.fit(data, y="y", x="x one twin d_0 d_1 d_2", xnormal="x one twin")
    assert (fit.df, fit.loglik) == (15, pytest.approx(clean.loglik))
    assert [note.split()[0] for note in fit.warnings if "omitted" in note] == ["one", "twin", "d_2"]


def test_a_covariate_that_is_always_zero_in_a_class():
    data = clusters((300, 0, 1), (200, 5, 1))
    rng = np.random.default_rng(1)
    data["flag"] = (data["truth"] == 0) * rng.integers(2, size=500)
    data["y"] = data["a"] + data["flag"] + rng.normal(size=500)
    fit = cwmglm_cli.fit(data, y="y", xnormal="a b", xbinomial="flag")
    flagged = {(p.class_, p.block, p.term) for p in fit.parameters if p.flagged}
    assert flagged == {(2, "binomial", "flag"), (2, "glm", "flag")}
    assert all((p.se is None) == p.flagged for p in fit.parameters)
    assert sum("flag in class 2" in warning for warning in fit.warnings) == 2


def test_a_logit_separated_within_one_class():
    data = clusters((300, 0, 1), (200, 8, 1))
    coin = np.random.default_rng(1).integers(2, size=500)
    data["y"] = np.where(data["truth"] == 1, data["a"] > 8, coin).astype(int)
    fit = cwmglm_cli.fit(data, y="y", x="a", xnormal="a b", family="binomial")
    assert {(p.class_, p.block, p.term) for p in fit.parameters if p.se is None} == {
        (2, "glm", "_cons"),
        (2, "glm", "a"),
    }
    assert fit.converged and any("separated" in warning for warning in fit.warnings)


def test_a_level_without_events_flags_only_its_own_coefficient():
    data = study("count")
    data.loc[data["level"] == 2, "y"] = 0
    fit = cwmglm_cli.fit(data, y="y", x="x i.level", family="poisson", k=1)
    assert [p.term for p in fit.parameters if p.flagged] == ["2.level"]
    rest = cwmglm_cli.fit(data, y="y", x="x i.level", family="poisson", k=1, if_="level<2")
    assert estimates(fit, "glm", "se")["x"] == pytest.approx(
        estimates(rest, "glm", "se")["x"], 1e-5
    )


def test_penguin_species_are_separated():
    data = penguins()
    fit = cwmglm_cli.fit(data, y="species", x=MEASUREMENTS, family="multinomial", k=1)
    assert (cwmglm_cli.predict(fit, data)["yhat"] == data["species"]).all()
    assert any("separated" in warning for warning in fit.warnings)


def test_three_items_cannot_identify_eight_classes():
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 3)), columns=list("abc"))
    fit = cwmglm_cli.fit(data, xbinomial="a b c", k=8)
    assert any("not identified" in warning for warning in fit.warnings)
    assert fit.estimates["se"].isna().all()


def test_saved_levels_are_reused_and_unseen_ones_named(tmp_path):
    data = penguins()
    fit = cwmglm_cli.fit(data, y="body_mass_g", xnormal="bill_depth_mm", xmultinomial="island year")
    cwmglm_cli.save(fit, tmp_path / "model.json")
    loaded = cwmglm_cli.load(tmp_path / "model.json")
    everything = cwmglm_cli.predict(loaded, data)
    own = cwmglm_cli.new_columns(fit, data, posterior="posterior")
    pd.testing.assert_frame_equal(everything[own.columns], own)
    pd.testing.assert_frame_equal(
        cwmglm_cli.predict(loaded, data.iloc[[300]]), everything.iloc[[300]]
    )
    for change, named in (
        ({"island": "Anvers"}, "island.*'Anvers'"),
        ({"year": 2010}, "year.*'2010'"),
    ):
        with pytest.raises(InputError, match=named):
            cwmglm_cli.predict(loaded, data.head(3).assign(**change))


@pytest.mark.parametrize(
    ("options", "value", "message"),
    [
        ({"y": "y", "family": "poisson"}, -1, "y is -1 in row 8"),
        ({"xpoisson": "y"}, 2.5, "y is 2.5 in row 8"),
        ({"xbinomial": "y"}, 2, "y is 2 in row 8.*0 or 1"),
        ({"y": "y", "family": "binomial", "trials": 3}, 4, "y is 4 in row 8.*0 to 3"),
        ({"xnormal": "y"}, "n/a?", r"y has the text 'n/a\?' in row 8"),
        ({"y": "y"}, np.inf, "y is inf in row 8"),
        ({"y": "x", "x": "y"}, -np.inf, "y is -inf in row 8"),
        ({"xnormal": "x", "fweight": "y"}, 0.5, "y is 0.5 in row 8"),
    ],
)
def test_a_bad_value_is_named_with_its_row(options, value, message):
    data = study("successes").astype({"y": object if isinstance(value, str) else float})
    data.loc[7, "y"] = value
    with pytest.raises(InputError, match=message):
        cwmglm_cli.fit(data, **options)
    assert cwmglm_cli.fit(data, **options, k=1, in_="9/l").rows.excluded == 8


def test_an_identifier_is_refused_as_a_factor():
    data = study("real", n=3000).assign(id=range(3000))
    with pytest.raises(InputError, match="id has 3,000 distinct values"):
        cwmglm_cli.fit(data, y="y", x="i.id")


@pytest.mark.parametrize("vcov", ["EVI", "VVV"])
def test_classes_that_all_sit_on_ties_are_passed_over(vcov):
    data = clusters((300, 0, 1), (300, [0, 4], 1))
    data["a"] = data.index % 2 + np.where(data.index % 25 == 0, data["a"] / 10, 0)
    assert cwmglm_cli.fit(data, xnormal="a b", vcov=vcov, truth="truth").ari > 0.8


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_a_regressor_with_a_few_values_of_any_size_gets_least_squares(size):
    rng = np.random.default_rng(0)
    x = np.zeros(200_000)
    x[:5] = rng.uniform(1, 2, 5)
    data = pd.DataFrame(
        {"x": x * size, "y": rng.normal(size=200_000), "g": rng.integers(2, size=200_000)}
    )
    fit = cwmglm_cli.fit(data, y="y", x="x", k=1)
    assert estimates(fit, "glm")["x"] * size == pytest.approx(np.polyfit(x, data["y"], 1)[0])
    variance = estimates(cwmglm_cli.fit(data, xnormal="x", k=1), "cov")["x,x"]
    assert variance == pytest.approx(data["x"].var(ddof=0), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("support", "family", "value"),
    [
        ("positive", "gamma", 0),
        ("count", "poisson", -1),
        ("count", "nbinomial", 0.5),
        ("successes", "binomial", 9),
        ("levels", "multinomial", 9),
    ],
)
def test_a_response_that_the_family_cannot_have_does_not_stop_a_prediction(support, family, value):
    data = study(support).astype({"y": float})
    fit = cwmglm_cli.fit(data, y="y", xnormal="x", family=family, ndraw=2)
    odd = cwmglm_cli.predict(fit, data.assign(y=data["y"].mask(data.index % 2 == 1, value)))
    blank = cwmglm_cli.predict(fit, data.assign(y=data["y"].mask(data.index % 2 == 1)))
    assert odd["yhat"].notna().all()
    pd.testing.assert_frame_equal(odd, blank)
    assert "In 200 of the rows, the first being row 2, y has" in odd.attrs["warnings"][0]
    assert blank.attrs["warnings"] == []


@pytest.mark.parametrize("term", ["i.level", "w"])
def test_rows_without_a_concomitant_are_dropped_and_counted_under_missing_em(term):
    data, name = study("real"), term.removeprefix("i.")
    data = data.assign(
        **{name: data[name].mask(data.index < 30)}, x=data["x"].mask(data.index > 379)
    )
    options = {"xnormal": "x u", "concomitant": term, "missing": "em"}
    fit = cwmglm_cli.fit(data, **options)
    assert (fit.rows.dropped_blanks, fit.rows.modelled_blanks) == ({name: 30}, {"x": 20})
    assert fit.loglik == pytest.approx(cwmglm_cli.fit(data[30:], **options).loglik)

"""Single imputation: the values, the choice of variables, and the table that comes back."""

import numpy as np
import pandas as pd
import pytest

from cwmglm_cli import InputError, fit, impute, select
from examples import missing_covariates
from tests.missing.samples import MIXED, NORMAL, REGIONS, expectations, two_classes, with_blanks


def assert_conditional_means(result, frame, fitted_to=None):
    expected, seen = expectations(result.fit, frame), frame if fitted_to is None else fitted_to
    for name in expected.columns.intersection([*NORMAL, "y"]):
        expected[name] = expected[name].clip(seen[name].min(), seen[name].max())
    likeliest = expected[[f"{level}.region" for level in REGIONS]].to_numpy().argmax(axis=1)
    expected = expected.assign(
        smoker=expected.smoker.round(),
        visits=expected.visits.round(),
        region=np.array(REGIONS)[likeliest],
    )
    for name in frame.columns.intersection(expected.columns):
        wanted = frame[name].fillna(expected[name]).tolist()
        assert result.data[name].tolist() == pytest.approx(wanted), name


def test_blanks_get_conditional_means_and_the_most_probable_levels():
    frame = with_blanks(two_classes(150)).drop(columns="y")
    frame.loc[7] = np.nan
    before = frame.copy()
    result = impute(frame, k=2, **MIXED)
    assert_conditional_means(result, frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result.data[frame.columns].where(frame.notna()), frame)
    assert (result.data[list(result.flags.values())].to_numpy() == frame.isna().to_numpy()).all()
    assert result.filled == frame.isna().sum().to_dict()


def test_a_blank_response_is_filled_by_the_regression():
    frame = two_classes(150)
    frame = with_blanks(frame, frame.columns[1:])
    result = impute(frame, y="y", x="a", k=2, **MIXED)
    assert result.fit.specification.y == "y"
    assert_conditional_means(result, frame)


def test_a_correlation_of_point_nine_is_used():
    truth = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 2000)
    frame = with_blanks(pd.DataFrame(truth, columns=["a", "b"]), "b", 0.3)
    result, blank = impute(frame), frame.b.isna()
    # With blanks in one column, the likelihood's regression is that of the complete rows.
    line = np.polyfit(frame.a[~blank], frame.b[~blank], 1)
    assert result.fit.k == 1
    assert result.data.b[blank].to_numpy() == pytest.approx(
        np.polyval(line, frame.a[blank]).clip(frame.b.min(), frame.b.max()), abs=1e-3
    )


def test_a_range_is_chosen_as_select_does():
    frame = with_blanks(two_classes(), NORMAL)
    options = {"xnormal": NORMAL, "k": "1/3", "vcov": "VVI VEE"}
    best = select(frame, missing="em", start="kmeans", **options).fit
    for found in (impute(frame, **options).fit, impute(frame, start="kmeans", **options).fit):
        assert (found.k, found.specification.vcov) == (2, "VEE")
        assert found.loglik == pytest.approx(best.loglik, abs=1e-3)


def test_many_rows_are_all_used_though_few_are_searched():
    frame = with_blanks(two_classes(9000)[[*NORMAL, "region"]])
    frame.loc[[5, 8000], "region"] = ["rare", "rarer"]
    found = impute(frame).fit
    options = {"xnormal": NORMAL, "xmultinomial": "region", "start": "kmeans", "ndraw": 1}
    assert (found.k, found.search.rows) == (2, 4000)
    assert found.specification.iterate == 1200  # The search's own limits do not outlast it.
    whole = fit(frame, vcov=found.specification.vcov, missing="em", vce="none", **options)
    assert found.loglik == pytest.approx(whole.loglik, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_the_default_search_finds_clusters_in_many_dimensions(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.normal(0, 2.5, (4, 20))[rng.integers(4, size=600)])
    assert impute(with_blanks(pd.DataFrame(values).add_prefix("x"))).fit.k == 4


def test_a_saved_model_fills_new_rows_without_a_refit():
    model = fit(two_classes(), y="y", x="a", start="kmeans", **MIXED)
    new = two_classes(6, seed=5)
    new = with_blanks(new, new.columns[1:], 0.4)
    assert_conditional_means(impute(new, model=model), new, two_classes())
    # With no response to learn from, a blank regressor and then the response have exact means.
    new = new.assign(a=[np.nan, 1, np.nan, 2, np.nan, 3], y=np.nan)
    result = impute(new, model=model)
    assert_conditional_means(result, new, two_classes())
    assert "without the help of y" in result.warnings[0]
    alone = impute(new[:1].drop(columns="y").assign(region=None), model=model).data
    assert alone.region[0] in REGIONS
    assert "y" not in alone


@pytest.mark.parametrize(
    ("y", "family", "kind"),
    [("y", None, "xnormal"), ("smoker", None, "xbinomial"), ("region", None, "xmultinomial"),
     ("visits", "poisson", "xpoisson")],
)  # fmt: skip
def test_a_response_is_a_joint_variable_if_regressors_have_blanks(y, family, kind):
    result = impute(with_blanks(two_classes()), y=y, family=family, x="a b", k=2)
    s = result.fit.specification
    assert s.y is None
    assert y in getattr(s, kind)
    assert set(result.filled) == {"a", "b", y}


def test_variables_are_inferred():
    frame = two_classes(200).assign(
        patient_id=np.arange(200) % 150,
        row=np.arange(200) + 1001,
        note=[f"seen on day {day}" for day in range(200)],
        day=pd.date_range("2020-01-01", periods=200),
        code=[f"{number % 70:04}" for number in range(200)],
        empty=np.nan,
        rating=np.arange(200) % 11,
    )
    result = impute(with_blanks(frame, NORMAL), k=1)
    s = result.fit.specification
    assert (s.xnormal, s.xpoisson, s.xbinomial) == ((*NORMAL, "y"), ("visits",), ("smoker",))
    assert s.xmultinomial == ("region", "rating")
    assert list(result.left_out) == ["patient_id", "row", "note", "day", "code", "empty"]
    assert all(name in result.warnings[0] for name in result.left_out)


@pytest.mark.parametrize(
    "kind", ["datetime64[us, Europe/Rome]", "timestamp[us, tz=Europe/Rome][pyarrow]"]
)
def test_filled_times_keep_their_zone(kind):
    frame = two_classes(200)
    hours = pd.to_timedelta((100 * frame.a).round(), "h")
    frame["seen"] = (pd.Timestamp("2021-10-31", tz="UTC") + hours).dt.tz_convert("Europe/Rome")
    blanked = frame.assign(seen=frame.seen.mask(frame.index % 7 == 0))
    filled = impute(blanked.astype({"seen": kind}), xnormal="a seen", k=1).data.seen
    assert filled.dtype == frame.seen.dtype
    assert filled[blanked.seen.notna()].equals(blanked.seen.dropna())
    assert (filled - frame.seen).abs().max() <= pd.Timedelta(hours=2)


def test_columns_keep_their_types_and_the_table_its_index():
    frame = with_blanks(two_classes(200)).assign(a_imputed="taken")
    frame = frame.assign(b=(10 * frame.b).round(), flag=frame.c.gt(1).mask(frame.y.isna()))
    types = {
        "a": "float32",
        "b": "Int16",
        "smoker": "Int8",
        "region": "category",
        "flag": "boolean",
    }
    frame = frame.astype(types).set_index(np.arange(200)[::-1] // 2).rename(columns={"c": 3})
    done = impute(frame, k=2).data
    assert done.index.equals(frame.index)
    assert done.dtypes[list(types)].map(str).to_dict() == types
    assert done.notna().all(axis=None)
    for name in frame:
        assert done[name][frame[name].notna()].tolist() == frame[name].dropna().tolist()
    assert done.a_imputed_2.tolist() == frame.a.isna().tolist()


def test_only_the_selected_rows_are_filled():
    frame = with_blanks(two_classes(), NORMAL)
    done = impute(frame, xnormal=NORMAL, k=1, if_="smoker==1", in_="1/200").data
    chosen = frame.smoker.eq(1) & (frame.index < 200)
    assert done.a.isna().equals(frame.a.isna() & ~chosen)
    assert done.a_imputed.eq(1).equals(frame.a.isna() & chosen)


def test_known_classes_decide_the_fill():
    frame = two_classes().assign(group=lambda rows: np.where(rows.c > 1, "high", "low"))
    frame.loc[:9, NORMAL] = np.nan
    done = impute(frame, xnormal=NORMAL, labels="group").data
    assert done.c[:10].tolist() == pytest.approx(frame.groupby("group").c.transform("mean")[:10])


@pytest.mark.parametrize("m", [None, 2])
def test_constants_copies_and_totals_fill_themselves(m):
    frame = with_blanks(two_classes()[NORMAL].assign(total=lambda r: r.a + r.b, same=0.1))
    done = impute(frame.assign(inches=frame.c / 2.54), m=m).data[-len(frame) :]
    assert done.same.eq(0.1).all()
    assert done.inches.to_numpy() == pytest.approx(done.c / 2.54)
    assert done.total.to_numpy() == pytest.approx(done.a + done.b, abs=0.01)


def test_a_handful_of_rows_get_one_class():
    frame = pd.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 3.5, np.nan, 8, 9.1]})
    result = impute(frame)
    assert (result.fit.k, result.data.b[2]) == (1, pytest.approx(frame.b.mean()))


def test_successes_out_of_several_trials_get_their_mean():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"tries": rng.integers(1, 9, 99), "a": rng.normal(size=99)})
    frame = with_blanks(frame.assign(won=rng.binomial(frame.tries, 0.3)), share=0.1)
    result = impute(frame, y="won", trials="tries", xnormal="a", k=1)
    known = frame.dropna(subset=["won", "tries"])
    expected = frame.won.fillna(frame.tries * known.won.sum() / known.tries.sum()).round()
    assert result.data.won.tolist() == pytest.approx(expected.tolist(), nan_ok=True)
    assert "Still missing" in result.warnings[-1]


def test_fewer_rows_than_variables_get_diagonal_covariances():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 15))).add_prefix("x")
    result = impute(with_blanks(frame, share=0.1))
    assert result.fit.specification.vcov in ("VVI", "EEI")
    assert result.data.notna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 0}, "--m must be a whole number from 1 to 1,000"),
        ({"m": 2, "fweight": "visits"}, "--m cannot be combined with --fweight"),
        ({"xnormal": "a", "concomitant": "b"}, "b has missing values"),
        ({"xnormal": "aa"}, "no variable 'aa'"),
        ({"y": "y", "family": "gaussian t"}, "--family takes one value"),
        ({"xnormal": "region"}, "region has the text"),
        ({"if_": "visits > 99"}, "No column can be modelled|No rows"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        impute(with_blanks(two_classes(60), NORMAL), **options)


def test_in_the_example_mixtures_beat_the_simple_methods(tmp_path):
    errors = missing_covariates.main(tmp_path, 3)
    assert errors["Diagonal mixture of 3"] < min(
        errors["Complete cases"], errors["Mean imputation"]
    )
    assert np.loadtxt(tmp_path / "test.txt").shape == (900, 4)


def test_relations_that_the_classes_lack_reach_the_fills():
    rng = np.random.default_rng(0)
    levels = rng.integers(3, size=(600, 3))
    whole = two_classes(600)[NORMAL].assign(
        **{f"f{j}": np.array(REGIONS)[levels[:, j]] for j in range(3)}
    )
    whole = whole.assign(copy=whole.f0, v=rng.normal(levels[:, 1] == 1, 0.3) + (levels[:, 2] == 2))
    frame = with_blanks(whole, ["f0", "v"])
    done = impute(frame).data
    assert done.f0.equals(whole.f0)
    assert (done.v - whole.v)[frame.v.isna()].std() < 0.36

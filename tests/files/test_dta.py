import shutil
import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.dta import layout
from cwmglm_cli.files.writing import plan_columns, write_frame
from tests.support import open_data

pytestmark = pytest.mark.filterwarnings("ignore::UnicodeWarning")

REAL = ["palmer_penguins", "usmacro2", "xtvar2", "pumstest", "ipehd_qje2009_master"]
REAL += ["MilanoDistricts-Database", "apc_example_data", "dowjones"]
KINDS = [(release, order) for release in (114, 117, 118, 119) for order in "<>"]
if pd.__version__ < "3":  # It writes big-endian long strings wrongly.
    KINDS = [(release, order) for release, order in KINDS if order == "<" or release == 114]
LABELS = {"post1": "Posterior of class 1", "class": "Modal class"}


def by_pandas(path, **options):
    return pd.read_stata(path, **{"convert_dates": False, "convert_categoricals": False} | options)


def assert_same_values(frame, expected):
    assert list(frame.columns) == list(expected.columns)
    for name in expected:
        if frame[name].dtype.kind == "M":
            unit = "ms" if frame.attrs["stata_formats"][name].startswith("%tc") else "D"
            counts = (frame[name] - pd.Timestamp("1960-01-01")) / pd.Timedelta(1, unit)
            np.testing.assert_array_equal(counts, expected[name], name)
        elif expected[name].dtype.kind in "if":
            np.testing.assert_array_equal(frame[name], expected[name], name)
        else:
            assert frame[name].fillna("").tolist() == expected[name].fillna("").tolist()


def simulated(path, release=118, order="<", rows=12):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "group": rng.integers(1, 4, rows).astype("i1"),
            "year": rng.integers(-3000, 3000, rows).astype("i2"),
            "name": rng.choice(["Zürich", "", "Bern"], rows),
            "id": rng.integers(0, 2**30, rows).astype("i4"),
            "single": np.r_[np.nan, rng.normal(size=rows - 1)].astype("f4"),
            "note": rng.choice(["</data>", "long " * (600 if release > 114 else 6), ""], rows),
            "x": np.r_[rng.normal(size=rows - 1), np.nan],
            "day": pd.date_range("1959-12-30", periods=rows),
        }
    )
    frame["name"] = frame["name"].str.replace("ü", "ü" if release > 117 else "u")
    frame.to_stata(
        path,
        version=release,
        byteorder=order,
        write_index=False,
        convert_dates={"day": "td"},
        variable_labels={"x": "Größe"},
        value_labels={"group": {1: "low", 3: "high"}},
    )
    return path


def new_columns(rows):
    post = np.random.default_rng(2).random(rows)
    post[1] = np.nan
    classes = pd.array([1, None, *[2] * (rows - 2)], "Int64")
    return pd.DataFrame({"post1": post, "class": classes})


def without_additions(new, old, rows, row_bytes):
    """`new` with two variables of 9 bytes a row cut out, by the sizes in `help dta`."""
    if old[:1] != b"<":
        order = ">" if old[1] == 1 else "<"
        (count,) = struct.unpack_from(order + "H", new, 4)
        pieces, at = [new[:4], struct.pack(order + "H", count - 2), new[6:109]], 109
        for size, extra in zip([1, 33, 2, 12 if old[0] == 113 else 49, 33, 81], "001000"):  # noqa: B905
            pieces.append(new[at : at + size * (count - 2 + int(extra))])
            at += size * (count + int(extra))
        data = at
        while new[data]:
            data += 5 + struct.unpack_from(order + "I", new, data + 1)[0]
        data += 5
    else:
        order, release = ">" if new[52:55] == b"MSF" else "<", int(new[28:31])
        start = new.index(b"</header><map>") + 14
        places = struct.unpack_from(order + "14Q", new, start)
        tags = "stata_dta map variable_types varnames sortlist formats value_label_names"
        tags = f"{tags} variable_labels characteristics data strls value_labels /stata_dta".split()
        for place, tag in zip(places, tags, strict=False):
            assert new.startswith(f"<{tag}>".encode(), place)
        assert places[13] == places[12] + 12
        code = order + ("I" if release == 119 else "H")
        count = struct.pack(code, struct.unpack_from(code, new, 70)[0] - 2)
        pieces = [new[:70], count, new[70 + len(count) : start], old[start : start + 118]]
        sizes = [2, 33, 2, 49, 33, 81] if release == 117 else [2, 129, len(count), 57, 129, 321]
        for index, size in enumerate(sizes, 2):
            closing = places[index + 1] - len(tags[index]) - 3
            pieces += [new[places[index] : closing - 2 * size], new[closing : places[index + 1]]]
        at, data = places[8], places[9] + 6
    starts = range(data, data + rows * (row_bytes + 9), row_bytes + 9)
    body = [new[start : start + row_bytes] for start in starts]
    return b"".join([*pieces, new[at:data], *body, new[starts.stop :]])


def check_write_back(path, add_columns):
    old, before = path.read_bytes(), by_pandas(path)
    with pd.read_stata(path, iterator=True) as reader:
        labels, tables = reader.variable_labels(), reader.value_labels()
        row_bytes = reader._setup_dtype().itemsize
    added = new_columns(len(before))
    add_columns(path, added, labels=LABELS)
    assert without_additions(path.read_bytes(), old, len(before), row_bytes) == old
    assert_same_values(by_pandas(path), pd.concat([before, added.astype(float)], axis=1))
    with pd.read_stata(path, iterator=True) as reader:
        assert (reader.variable_labels(), reader.value_labels()) == (labels | LABELS, tables)
    return added


@pytest.mark.parametrize(("release", "order"), KINDS)
def test_reading_agrees_with_pandas(tmp_path, monkeypatch, release, order):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 200)
    path = simulated(tmp_path / "a.dta", release, order)
    assert_same_values(open_data(path).read(), by_pandas(path))
    frame = open_data(path).read(["x", "group", "name"])
    assert frame.attrs["variable_labels"] == {"x": "Größe"}
    assert frame.attrs["value_labels"] == {"group": {1: "low", 3: "high"}}
    assert frame["x"].to_numpy().flags.c_contiguous
    assert frame["name"].isna().tolist() == (by_pandas(path)["name"] == "").tolist()


@pytest.mark.parametrize("name", [*REAL, "circdat"])
def test_real_files_read_as_pandas_reads_them(shared, name):
    path = shared / "data/stata" / f"{name}.dta"
    assert_same_values(open_data(path).read(), by_pandas(path))


@pytest.mark.parametrize("version", [8, 10, 12, 13, 14, 15])
def test_lettered_missing_values_are_missing(tmp_path, version):
    path = tmp_path / "a.dta"
    frame = pd.DataFrame({"x": [1.5, "a", "z", np.nan]})
    pyreadstat.write_dta(frame, path, version=version, missing_user_values={"x": ["a", "z"]})
    np.testing.assert_array_equal(open_data(path).read()["x"], [1.5, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("release", [103, 104, 105, 108, 110, 111])
def test_the_oldest_releases_agree_with_pandas(tmp_path, release):
    name, label = 33 if release > 108 else 9, 81 if release > 105 else 32
    missing = 2.0**333 if release <= 105 else 2.0**1023
    parts = [
        struct.pack(f"<4BHI{label}x", release, 2, 1, 0, 3, 2) + bytes(18 * (release > 104)),
        b"\xfb\xff\2" if release == 111 else b"bd\x81",
        *(text.ljust(name, b"\0") for text in (b"n", b"x", b"s")),
        bytes(8),
        *(text.ljust(12 if release > 104 else 7, b"\0") for text in (b"%8.0g", b"%9.0g", b"%2s")),
        bytes(3 * (name + label) + (5 if release > 108 else 3 if release > 104 else 0)),
        struct.pack("<bd2sbd2s", 126, missing, b"ab", 127, 0.5, b"c"),
    ]
    (path := tmp_path / "a.dta").write_bytes(b"".join(parts))
    expected = pd.DataFrame({"n": [126, np.nan], "x": [np.nan, 0.5], "s": ["ab", "c"]})
    assert_same_values(open_data(path).read(), expected)
    if pd.__version__ >= "3":
        assert_same_values(by_pandas(path), expected)


def test_old_releases_from_r(tmp_path, run_r, add_columns):
    run_r(
        "foreign",
        """d <- data.frame(x = c(1.5, NA, -2), n = c(NA, 101L, 7L), f = factor(c("u", "v", "u")))
        for (v in c(6, 7, 8, 10)) write.dta(d, paste0(v, ".dta"), version = v)""",
    )
    for version in (6, 7, 8, 10):
        frame = open_data(tmp_path / f"{version}.dta").read()
        np.testing.assert_array_equal(frame.T, [[1.5, np.nan, -2], [np.nan, 101, 7], [1, 2, 1]])
        assert frame.attrs["value_labels"] == {"f": {1: "u", 2: "v"}}
    with pytest.raises(InputError, match=r"release 108.*--out"):
        add_columns(tmp_path / "6.dta", new_columns(3))


@pytest.mark.parametrize(("release", "order"), KINDS)
def test_write_back_keeps_every_byte(tmp_path, monkeypatch, add_columns, release, order):
    monkeypatch.setattr(layout, "BLOCK_BYTES", 200)
    check_write_back(simulated(tmp_path / "a.dta", release, order), add_columns)


@pytest.mark.parametrize("name", REAL)
def test_real_files_survive_write_back(shared, tmp_path, add_columns, name):
    original, path = shared / "data/stata" / f"{name}.dta", tmp_path / "a.dta"
    shutil.copyfile(original, path)
    added = check_write_back(path, add_columns)
    (before, old), (after, new) = (
        pyreadstat.read_dta(file, encoding="latin1", user_missing=True) for file in (original, path)
    )
    pd.testing.assert_frame_equal(after.iloc[:, :-2], before)
    np.testing.assert_array_equal(after.iloc[:, -2:].astype(float), added.astype(float))
    assert (new.notes, new.value_labels) == (old.notes, old.value_labels)


def test_haven_reads_what_was_written_back(shared, tmp_path, add_columns, run_r):
    for name in REAL:
        shutil.copyfile(shared / "data/stata" / f"{name}.dta", tmp_path / f"{name}.old")
    for release in (117, 118, 119):
        simulated(tmp_path / f"strl{release}.old", release)
    for old in tmp_path.glob("*.old"):
        new = shutil.copyfile(old, old.with_suffix(".dta"))
        add_columns(new, new_columns(len(by_pandas(new))), labels=LABELS)
    printed = run_r(
        "haven",
        """for (file in Sys.glob("*.old")) {
          old <- read_dta(file, encoding = "latin1")
          new <- read_dta(sub("old$", "dta", file), encoding = "latin1")
          stopifnot(identical(lapply(old, identity), lapply(new, identity)[names(old)]),
                    identical(attr(old, "notes"), attr(new, "notes")))
          cat(new$class[1:3], sprintf("%.17g", new$post1[1]), attr(new$class, "label"), "\\n")
        }""",
    )
    assert printed == f"1 NA 2 {new_columns(3).post1[0]:.17g} Modal class \n" * (len(REAL) + 3)


def test_an_old_release_is_refused_in_place_and_converted_by_out(shared, tmp_path, add_columns):
    path = shutil.copyfile(shared / "data/stata/circdat.dta", tmp_path / "a.dta")
    added = new_columns(107)
    with pytest.raises(InputError, match="--out"):
        add_columns(path, added)
    add_columns(path, added, out=tmp_path / "b.dta")
    expected = pd.concat([by_pandas(path), added.astype(float)], axis=1)
    assert_same_values(by_pandas(tmp_path / "b.dta"), expected)


def test_out_is_the_same_bytes_as_write_back(tmp_path, add_columns):
    path = simulated(tmp_path / "a.dta")
    add_columns(path, new_columns(12), out=tmp_path / "b.dta")
    add_columns(path, new_columns(12))
    assert path.read_bytes() == (tmp_path / "b.dta").read_bytes()


@pytest.mark.parametrize(("release", "order"), KINDS)
def test_replace_changes_only_that_variable(tmp_path, add_columns, release, order):
    path = simulated(tmp_path / "a.dta", release, order)
    expected = by_pandas(path)
    changes = {"name": np.arange(12) * 1000, "group": np.arange(12) / 7, "word": ["ab", None] * 6}
    add_columns(path, changes, replace=True, labels={"group": "New"})
    assert_same_values(by_pandas(path), expected.assign(**changes))
    assert open_data(path).read(["group"]).attrs["value_labels"] == {}


def test_replacing_twice_is_the_same_as_writing_once(tmp_path, add_columns):
    once = simulated(tmp_path / "a.dta")
    twice = shutil.copyfile(once, tmp_path / "b.dta")
    add_columns(twice, {"post1": [1] * 12, "class": [0.5] * 12}, labels={"post1": "x" * 200})
    for path in (once, twice):
        add_columns(path, new_columns(12), labels=LABELS, replace=True)
    assert once.read_bytes() == twice.read_bytes()


def test_replacing_a_sort_key_ends_the_sort_order_there(tmp_path, add_columns):
    path = simulated(tmp_path / "a.dta")
    by_year_x_group = b"<sortlist>" + struct.pack("<3H", 2, 7, 1)
    path.write_bytes(path.read_bytes().replace(b"<sortlist>" + bytes(6), by_year_x_group))
    add_columns(path, {"x": np.arange(12.0)}, replace=True)
    assert b"<sortlist>\2" + bytes(17) + b"</sortlist>" in path.read_bytes()


@pytest.mark.parametrize("top", [100, 101, 32_740, 32_741, 2_147_483_620, 2_147_483_621, -128])
def test_no_integer_is_stored_as_a_missing_code(tmp_path, add_columns, top):
    path = simulated(tmp_path / "a.dta")
    add_columns(path, {"n": [top] * 12})
    assert by_pandas(path)["n"].tolist() == [top] * 12


@pytest.mark.parametrize("name", ["1st", "a b", "a.b", "if", "_n", "str12", "z" * 33, "größe"])
def test_invalid_names_are_refused_before_the_fit(tmp_path, name):
    source = open_data(simulated(tmp_path / "a.dta", 117))
    with pytest.raises(InputError, match="not a valid Stata name"):
        plan_columns(source, [name], out=None, write_back=True, replace=False)


def test_a_whole_copy_keeps_labels_dates_letters_and_long_strings(tmp_path):
    path = simulated(tmp_path / "a.dta")
    dot_b = struct.pack("<d", 2.0**1023 * (1 + 2 / 4096))
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", by_pandas(path).x[0]), dot_b))
    copy = open_data(path).read_all_for_copy()
    write_frame(pd.concat([copy, copy], ignore_index=True), tmp_path / "b.dta")
    assert_same_values(by_pandas(tmp_path / "b.dta")[12:], by_pandas(path))
    assert str(by_pandas(tmp_path / "b.dta", convert_missing=True).x[12]) == ".b"
    labelled = pd.read_stata(tmp_path / "b.dta")
    assert labelled.day[0] == pd.Timestamp("1959-12-30")
    assert set(labelled.group) == {"low", 2, "high"}


@pytest.mark.parametrize("name", [*REAL, "circdat"])
def test_real_files_survive_a_whole_copy(shared, tmp_path, name):
    path = shared / "data/stata" / f"{name}.dta"
    write_frame(open_data(path).read_all_for_copy(), tmp_path / "b.dta")
    assert_same_values(by_pandas(tmp_path / "b.dta"), by_pandas(path))


@pytest.mark.parametrize("release", [114, 117, 118])
def test_a_damaged_file_gets_a_message_or_a_right_result(tmp_path, add_columns, release):
    path = tmp_path / "a.dta"
    frame = pd.DataFrame({"g": np.int8([1, 2, 1]), "s": ["a", "bb", ""], "x": [0.5, np.nan, 2]})
    strl = {"convert_strl": ["s"]} if release > 114 else {}
    frame.to_stata(path, version=release, write_index=False, value_labels={"g": {1: "a"}}, **strl)
    whole, rng, written = path.read_bytes(), np.random.default_rng(release), 0
    for _ in range(200):
        at = rng.choice(np.flatnonzero(np.frombuffer(whole, np.uint8)))
        noise = rng.bytes(rng.integers(1, 4))
        rests = [b"", noise + whole[at:], whole[at + 1 :], *[noise + whole[at + len(noise) :]] * 5]
        path.write_bytes(damaged := whole[:at] + rests[rng.integers(8)])
        try:
            before = open_data(path).read()
            add_columns(path, {"z": np.arange(len(before)) / 3})
        except InputError:
            assert path.read_bytes() == damaged
        else:
            written += 1
            assert_same_values(open_data(path).read(), before.assign(z=np.arange(len(before)) / 3))
        assert list(tmp_path.iterdir()) == [path]
    assert 0 < written < 200

import io
import os
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.files.atomic import atomic_write
from cwmglm_cli.files.writing import check_target, csv_text, plan_columns, write_frame
from tests.support import open_data

assert_same_values = partial(pd.testing.assert_frame_equal, check_dtype=False)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")
NEW = {"p": [0.25, np.nan], "c": pd.array([2, None], "Int64")}
FRAME = pd.DataFrame({"x": np.arange(500.0), "y": np.arange(500.0) % 7})


def save(frame, path):
    if path.suffix == ".dta":
        frame.to_stata(path, write_index=False)
    else:
        frame.to_csv(path, index=False)
    return path


@pytest.fixture(params=["data.csv", "data.dta"])
def data(request, tmp_path):
    return save(FRAME, tmp_path / request.param)


def planned(path, names, replace=False):
    source = open_data(path)
    source.read(["x"])
    return plan_columns(source, names, out=None, write_back=True, replace=replace)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('id,x\r\n007, 1.50\n"a\nb",2', 'id,x,p,c\r\n007, 1.50,0.25,2\n"a\nb",2,,'),
        ("Title\n\nid;x\n1;1,5\n\n2;2\n;\n", "Title\n\nid;x;p;c\n1;1,5;0,25;2\n\n2;2;;\n;;;\n"),
        ('id,x\n1,"1,5"\n2,2\n', 'id,x,p,c\n1,"1,5","0,25",2\n2,2,,\n'),
        ("id  x \n 1  5\n 2  6\n", "id  x p c \n 1  5 0.25 2\n 2  6 NA NA\n"),
        ("id,x\n1,5,\n2,6,\n", "id,x,p,c\n1,5,0.25,2,\n2,6,,,\n"),
        ('"id" "x"\n"1" 1 5\n"2" 2 6\n', '"id" "x" p c\n"1" 1 5 0.25 2\n"2" 2 6 NA NA\n'),
        ("\ufeffx\n5\n6\n", "\ufeffx,p,c\n5,0.25,2\n6,,\n"),
    ],
)
def test_text_write_back(text_file, add_columns, old, new):
    path = text_file(old)
    add_columns(path, NEW, out=path.with_name("out.csv"))
    add_columns(path, NEW)
    assert path.read_bytes() == path.with_name("out.csv").read_bytes() == new.encode()


def test_text_without_a_header_gets_none(text_file, add_columns):
    add_columns(path := text_file("1,5\n2,6\n"), NEW, no_header=True)
    assert path.read_text() == "1,5,0.25,2\n2,6,,\n"


def test_text_replace_touches_only_those_cells(text_file, add_columns):
    path = text_file('c,id,"p"\r\n9,007,"a,b"\r\n9,08,\r\n,,\r\n')
    add_columns(path, NEW | {"q": ["=1+1", "a,b"]}, replace=True)
    assert path.read_bytes() == b'c,id,"p",q\r\n2,007,0.25,\'=1+1\r\n,08,,"a,b"\r\n,,,\r\n'


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        ("id,x\n007,1.50\n+8,2\n", "id,x,p,c\n007,1.50,0.25,2\n+8,2,,\n"),
        ("Title\nid;x\n007;1,5\n-b;2\n", "id,x,p,c\n007,1.5,0.25,2\n-b,2,,\n"),
    ],
)
def test_a_pipe_in_and_out(monkeypatch, capsys, add_columns, given, printed):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
    add_columns("-", NEW, out="-")
    assert capsys.readouterr().out == printed


def test_write_back_needs_a_file(monkeypatch, add_columns):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x\n1\n2\n")))
    with pytest.raises(InputError, match="not standard input"):
        add_columns("-", NEW)


@pytest.mark.parametrize(
    ("names", "out", "write_back", "message"),
    [
        (["z"], None, False, "--out FILE, or --write-back"),
        (["z"], "new.csv", True, "not both"),
        (["y"], None, True, "already has y.*--replace"),
        (["y"], "new.xlsx", False, "already has y"),
        (["z", "z"], None, True, "both named z"),
        ([""], None, True, "cannot be the name"),
        (["1z"], "new.dta", False, "not a valid Stata name"),
        (["z"], "old.csv", False, "already exists"),
        (["z"], "link", False, "the data file itself"),
        (["z"], "absent/new.csv", False, "no folder"),
        (["z"], ".", False, "is a folder"),
        (["z"], "new.docx", False, "End it in .csv"),
    ],
)
def test_refusals_before_the_fit(data, monkeypatch, names, out, write_back, message):
    monkeypatch.chdir(data.parent)
    data.with_name("old.csv").touch()
    os.link(data, "link")
    with pytest.raises(InputError, match=message):
        plan_columns(open_data(data), names, out=out, write_back=write_back, replace=False)


def test_a_read_only_target_is_refused(data, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write to anything.
    with pytest.raises(InputError, match="read-only"):
        planned(data, ["z"])
    with pytest.raises(InputError, match=r"folder .* read-only"):
        check_target(data.with_name("new.json"), replace=False)


@pytest.mark.parametrize("rows", [499, 501])
def test_columns_of_another_length_are_refused(data, rows):
    old = data.read_bytes()
    with pytest.raises(InputError, match="500 rows"):
        planned(data, ["z"]).write(pd.DataFrame({"z": range(rows)}))
    assert data.read_bytes() == old


@pytest.mark.parametrize("changed", [FRAME[::-1], FRAME[1:], FRAME.replace(77, 78), FRAME[["y"]]])
def test_rows_that_changed_during_the_fit_are_refused(data, changed):
    writer = planned(data, ["z"])
    edited = save(changed, data).read_bytes()
    with pytest.raises(InputError, match="changed after it was read"):
        writer.write(pd.DataFrame({"z": range(500)}))
    assert data.read_bytes() == edited


def test_a_name_taken_during_the_fit_is_refused(data):
    first, second = planned(data, ["z"]), planned(data, ["z"])
    first.write(pd.DataFrame({"z": range(500)}))
    with pytest.raises(InputError, match="already has z"):
        second.write(pd.DataFrame({"z": range(500)}))


def test_parallel_write_backs_all_keep_their_columns(data):
    for shift, replace in ((0, False), (100, True)):
        writers = [planned(data, [f"z{k}", f"unused{k}"], replace) for k in range(6)]
        columns = [pd.DataFrame({f"z{k}": FRAME.x + k + shift}) for k in range(6)]
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda writer, frame: writer.write(frame), writers, columns))
        found = open_data(data).read().sort_index(axis=1)
        assert_same_values(found, pd.concat([FRAME, *columns], axis=1))
    assert list(data.parent.iterdir()) == [data]


@posix
def test_links_and_permissions_are_kept(data, add_columns):
    data.chmod(0o640)
    (link := data.with_stem("link")).symlink_to(data.name)
    add_columns(link, {"z": range(500)})
    assert link.is_symlink()
    assert stat.S_IMODE(data.stat().st_mode) == 0o640
    assert open_data(data).columns == ("x", "y", "z")


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupted_write_leaves_nothing(text_file, failure):
    path = text_file("old")
    with pytest.raises(failure), atomic_write(path) as draft:
        draft.write_text("half")
        raise failure
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


@posix
def test_a_killed_write_leaves_nothing(text_file):
    path = text_file("old")
    code = (
        "import signal, sys\nfrom cwmglm_cli.files.atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]) as draft:\n"
        "    draft.write_text('half'); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 128 + signal.SIGTERM
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


@posix
@pytest.mark.parametrize("out", [None, "o.csv", "o.dta", "o.sav", "o.parquet"])
def test_a_full_disk_leaves_the_original_whole(data, add_columns, out):
    import resource

    old, limits = data.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            add_columns(data, {"z": FRAME.x / 7}, out=out and data.with_name(out))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file, file.read_bytes()) for file in data.parent.iterdir()] == [(data, old)]


@posix
def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    writer = threading.Thread(target=write_frame, args=(FRAME, pipe), daemon=True)
    writer.start()
    assert_same_values(open_data(pipe).read(), FRAME)
    writer.join()
    assert pipe.is_fifo()


def test_csv_text_guards_formulas_and_nothing_else():
    terms = ["=1+1", "@a", "-x", "+cmd|", "_cons", "-1.5", "-", 'a,"b"', "a;=b", None]
    frame = pd.DataFrame({"=t": terms, "b": [-1.5, 2, np.nan, np.inf, -np.inf, 1e-7, 0, 0, 0, 0]})
    assert csv_text(frame).splitlines() == [
        *["'=t,b", "'=1+1,-1.5", "'@a,2", "'-x,", "'+cmd|,inf", "_cons,-inf", "-1.5,1e-7"],
        *["-,0", '"a,""b""",0', '"a;=b",0', ",0"],
    ]


def test_csv_text_keeps_every_bit():
    values = np.random.default_rng(0).integers(0, 2**64, 5000, np.uint64).view(np.float64)
    values = values[np.isfinite(values)]
    assert [*map(float, csv_text(pd.DataFrame({"x": values})).split()[1:])] == values.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="lists the open files in /proc")
@pytest.mark.parametrize("name", ["data.dta", "data.csv"])
def test_no_handle_is_open_at_the_rename(tmp_path, monkeypatch, add_columns, name):
    """Windows refuses the rename otherwise. Its lock is on another file, so ours is left out."""
    path, rename, open_files = save(FRAME, tmp_path / name), Path.replace, []

    def watched(draft, target):
        open_files.append({os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()})
        return rename(draft, target)

    monkeypatch.setattr("cwmglm_cli.files.writing.locked", nullcontext)
    monkeypatch.setattr(Path, "replace", watched)
    add_columns(path, {"z": FRAME.x})
    assert len(open_files) == 1
    assert not [file for file in open_files[0] if file.startswith(str(tmp_path))]

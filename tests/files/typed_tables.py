"""A random table with a column of each type, and writers of it that share no code with ours."""

import csv
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat

WARDS = ["Médical", "Хирургия", "内科"]
ARMS = ["placebo", "low", "high"]
REFUSED = -9


def random_table(seed, rows=90):
    """As the API takes it. `ward` is labelled codes, and `score` has blanks."""
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2019-06-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")
    table = pd.DataFrame(
        {
            "arm": pd.Categorical(rng.choice(ARMS, rows), rng.permutation(ARMS)),
            "ward": rng.choice(codes := rng.permutation(9)[:3] + 1, rows),
            "day": day,
            "stamp": day + pd.to_timedelta(rng.integers(0, 86_400 * 90, rows), "s"),
            "clock": pd.to_timedelta(rng.integers(1, 86_400, rows), "s"),
            "pid": 2 * 10**18 + rng.integers(0, 30, rows),
            "code": rng.choice(["0117", "117", "250.1", "250.10"], rows),
            "city": rng.choice(["Łódź", "+ve", "Αθήνα", 'a, "b"'], rows),
            "score": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(0, 50, rows)),
            "y": rng.normal(size=rows).round(6),
        }
    )
    table.attrs["value_labels"] = {"ward": dict(zip(codes.tolist(), WARDS, strict=True))}
    return table


def _ward_labels(table):
    return table.attrs["value_labels"]["ward"]


def _in_words(table):
    """For formats that have no labels."""
    return table.assign(ward=table.ward.map(_ward_labels(table)), pid=table.pid.astype(str))


def _clocks(table):
    return (pd.Timestamp("1960") + table.clock).dt.time


def write_csv(table, path, *, delimiter=",", day="%Y-%m-%d", encoding="utf-8"):
    cells = _in_words(table).assign(day=table.day.dt.strftime(day), clock=_clocks(table))
    decimal = "," if delimiter == ";" else "."
    options = {"na_rep": "NA", "quoting": csv.QUOTE_MINIMAL, "encoding": encoding}
    cells["code"] = cells.code.str.replace(".", decimal)
    cells.to_csv(path, sep=delimiter, decimal=decimal, index=False, **options)


def write_european_csv(table, path):
    write_csv(table, path, delimiter=";", day="%d.%m.%Y", encoding="utf-16")


def write_xlsx(table, path):
    import openpyxl

    book = openpyxl.Workbook()
    cells = _in_words(table).assign(day=table.day.dt.date, clock=_clocks(table)).astype(object)
    for row in [cells.columns, *cells.where(cells.notna(), None).to_numpy()]:
        book.active.append(list(row))
    book.save(path)


def write_parquet(table, path):
    cells = _in_words(table).assign(day=table.day.dt.date, clock=_clocks(table), pid=table.pid)
    cells["stamp"], cells.attrs = table.stamp.dt.as_unit("ns").dt.tz_localize("Asia/Tokyo"), {}
    pq.write_table(pa.Table.from_pandas(cells, preserve_index=False), path, row_group_size=40)


def _coded(table, missing):
    """For Stata and SPSS, with a missing code in `score`."""
    cells = table.assign(arm=table.arm.cat.codes + 1, day=table.day.dt.date, clock=_clocks(table))
    cells = cells.assign(pid=table.pid.astype(str), ward=table.ward.astype("int32"))
    cells["score"] = table.score.astype(type(missing) if missing == REFUSED else object)
    cells["arm"], cells.attrs = cells.arm.astype("int32"), {}
    labels = {"ward": _ward_labels(table), "arm": dict(enumerate(table.arm.cat.categories, 1))}
    return cells.fillna({"score": missing}), labels


def write_dta(table, path):
    cells, labels = _coded(table, "r")
    missing = {"score": ["r"]}
    pyreadstat.write_dta(cells, path, variable_value_labels=labels, missing_user_values=missing)


def write_sav(table, path):
    cells, labels = _coded(table, float(REFUSED))
    missing = {"score": [REFUSED]}
    pyreadstat.write_sav(cells, path, variable_value_labels=labels, missing_ranges=missing)


def write_rds(table, path):
    """By R itself, with haven's labels and missing codes."""
    cells = table.assign(clock=table.clock.dt.total_seconds(), score=table.score.fillna(REFUSED))
    cells.to_csv(path.with_name("cells.csv"), index=False)
    labels = ", ".join(f'"{text}" = {code}' for code, text in _ward_labels(table).items())
    script = f"""
        d <- read.csv("cells.csv", colClasses = c(pid = "character", code = "character"),
                      encoding = "UTF-8")
        d$arm <- factor(d$arm, c("{'", "'.join(table.arm.cat.categories)}"))
        d$ward <- haven::labelled(d$ward, c({labels}))
        d$day <- as.Date(d$day); d$stamp <- as.POSIXct(d$stamp, tz = "Asia/Tokyo")
        d$clock <- hms::hms(d$clock); d$pid <- bit64::as.integer64(d$pid)
        d$score <- haven::labelled_spss(d$score, na_values = {REFUSED})
        saveRDS(d, "{path.name}")"""
    path.with_name("write.R").write_text(script, encoding="utf-8")
    return subprocess.run(["Rscript", "write.R"], cwd=path.parent, capture_output=True).returncode


WRITERS = {
    "a.csv": write_csv,
    "european.csv": write_european_csv,
    "a.xlsx": write_xlsx,
    "a.parquet": write_parquet,
    "a.dta": write_dta,
    "a.sav": write_sav,
    "a.rds": write_rds,
}

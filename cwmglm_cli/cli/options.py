"""The options that commands share, each declared once."""

from functools import partial

from cwmglm_cli.cli.command import Option
from cwmglm_cli.core.specification import CRITERIA, DECLARED
from cwmglm_cli.output.view import FORMATS
from cwmglm_cli.stata.vocabulary import flag

DATA = Option(
    "DATA",
    "",
    "A .dta, delimited text, .xlsx, .sav, .sas7bdat, .xpt, .parquet or .rds file; - is CSV on "
    "standard input.",
    required=True,
)
STATA_LINE = Option(
    "STATA_LINE", "", "The model in Stata's syntax, in quotes. It can be mixed with options."
)
MODEL = Option("MODEL", "", "A model written by --save.", required=True)


def _declared(name: str) -> Option:
    """The flag of an option of the model. Those that `select` varies may be repeated."""
    kind, help, topic, value, _, choices, _ = DECLARED[name]
    flags = flag(name) + " --start" * (name == "initialize")
    if kind in ("variables", "terms", "class terms") or name in ("k", "family", "vcov"):
        return Option(flags, value, help, topic, "list", choices)
    return Option(flags, value, help, topic, "number" if kind == "number" else "text", choices)


def declared(*names: str) -> tuple[Option, ...]:
    """The flags of these options of the model."""
    return tuple(map(_declared, names))


Y, X, FAMILY, VCOV, K, ORDER = declared("y", "x", "family", "vcov", "k", "order")
COVARIATES = declared("xnormal", "xbinomial", "xmultinomial", "xpoisson")
IF, IN, MISSING, RIVAL, POOL, CLUSTER, SEED = declared(
    "if_", "in_", "missing", "rival", "pool", "cluster", "seed"
)

_reading = partial(Option, topic="Reading")
READING = (
    _reading("--no-header", "", "The data have no header row; columns are v1, v2, ..."),
    _reading("--encoding", "NAME", "Such as cp1250. Default: UTF-8, UTF-16 or cp1252, as it fits."),
    _reading("--delimiter", "MARK", "The separator of a text file: a mark, tab or space."),
    _reading("--decimal", "MARK", "The decimal mark.", choices=("point", "comma")),
    _reading("--sheet", "NAME", "The sheet of a workbook, by name or number."),
    _reading(
        "--na-values",
        "LIST",
        "The words, numbers or labels that mean missing, in place of the usual ones. Use commas "
        "if one has a space.",
        kind="list",
    ),
    _reading("--date-order", "HOW", "For dates such as 03/04/2020.", choices=("dmy", "mdy")),
)

_inference = partial(Option, topic="Inference")
CRITERION = _inference(
    "--criterion", "NAME", "Rank by this; smaller is better. Default: bic.", choices=CRITERIA
)

_running = partial(Option, topic="Running", kind="number")
JOBS = _running("--jobs", "N", "Cores to use; results do not depend on it. Default: all.")
SCHEDULER = _running("--scheduler", "ADDRESS", "Run on the Dask cluster there.", kind="text")
RUNNING = (JOBS, SCHEDULER)

_display = partial(Option, topic="Display")
FORMAT = _display("--format", "NAME", "What is printed. Default: table.", choices=FORMATS)
ROW_FORMAT = FORMAT._replace(help="How the rows are printed. Default: csv.")
LEVEL = _display("--level", "PERCENT", "The confidence level. Default: 95.", kind="number")
EFORM = _display("--eform", "", "Show exp(coefficient): rate or odds ratios.")
LOG = _display("--log/--nolog", "", "Print each iteration's log-likelihood on standard error.")
TABLE_SWITCHES = (
    _display("--noclustertable", "", "Leave out the class sizes and mean posteriors."),
    _display("--nodeviance", "", "Leave out the deviance tables."),
    _display("--nomarginal", "", "Leave out the covariates' parameters."),
    _display("--noregtable", "", "Leave out the coefficients and their tests."),
)
CLASS_NAMES = _display("--class-names", "NAMES", 'Name the classes: "Routine, Frail, Acute".')
TITLES = (
    Option("--title", "TEXT", "The figure's title.", "Figure"),
    Option("--xtitle", "TEXT", "That of its horizontal axis.", "Figure"),
    Option("--ytitle", "TEXT", "That of its vertical axis.", "Figure"),
)
DISPLAY = (FORMAT, LEVEL, EFORM, CLASS_NAMES, LOG, *TABLE_SWITCHES)

_files = partial(Option, topic="Files")
SAVE = _files("--save", "MODEL.json", "Save the fitted model. It holds no rows of data.")
ESTIMATES = _files("--estimates", "FILE", "Write the table of estimates, as .csv or .dta.")
COVARIANCE = _files("--covariance", "FILE", "Write the estimates' covariance matrix, likewise.")
DATA_FOR_COVARIANCE = Option(
    "--data", "DATA", "The model's data, if it kept no covariance: format 1, or very large.", "Rows"
)
PLOT = _files("--plot", "FILE", "Draw the main figure, as .png, .svg or .pdf.")
NEW_COLUMNS = (
    _files("--posterior", "STUB", "New columns STUB1..STUBk: the posterior probabilities."),
    _files("--map", "NAME", "A new column: the most probable class."),
    _files("--yhat", "NAME", "A new column: the predicted mean, which never uses the row's y."),
)
OUT = _files(
    "--out",
    "FILE",
    "Write the data with the new columns, in the format of the extension; - is CSV on standard "
    "output.",
)
WRITE_BACK = _files("--write-back", "", "Add the new columns to DATA itself.")
REPLACE = _files("--replace", "", "Allow an existing column or file to be overwritten.")

# Everything that `fit` hands to the API as the model, and everything that it can write.
SPECIFICATION = declared(*(name for name in DECLARED if name not in ("rival", "pool")))
FILES = (SAVE, ESTIMATES, PLOT, *NEW_COLUMNS, OUT, WRITE_BACK, REPLACE)
MATRIX_FILES = ("draws", "memberships", "coclustering")
OUTPUT_FILES = ("out", "save", "estimates", "covariance", "plot", "test_out", *MATRIX_FILES)
"""Every option, of any command, that names a file to write. `check_targets` guards them all."""

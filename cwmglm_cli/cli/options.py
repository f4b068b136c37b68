"""The options that commands share, each declared once."""

from functools import partial

from cwmglm_cli.api.keywords import CHOICES, HELP
from cwmglm_cli.cli.command import Kind, Option
from cwmglm_cli.core.specification import DECLARED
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


def _shared(name: str, value: str = "", *, topic: str, kind: Kind = "text") -> Option:
    """The flag of a keyword of the API. Without a `value` it is a switch."""
    return Option(flag(name), value, HELP[name], topic, kind, CHOICES.get(name, ()))


_reading = partial(_shared, topic="Reading")
READING = (
    _reading("no_header"),
    _reading("encoding", "NAME"),
    _reading("delimiter", "MARK"),
    _reading("decimal", "MARK"),
    _reading("sheet", "NAME"),
    _reading("na_values", "LIST", kind="list"),
    _reading("date_order", "HOW"),
)

CRITERION = _shared("criterion", "NAME", topic="Inference")

JOBS = _shared("jobs", "N", topic="Running", kind="number")
RUNNING = (JOBS, _shared("scheduler", "ADDRESS", topic="Running"))

_display = partial(_shared, topic="Display")
FORMAT = Option("--format", "NAME", "What is printed. Default: table.", "Display", choices=FORMATS)
ROW_FORMAT = FORMAT._replace(help="How the rows are printed. Default: csv.")
LEVEL = _display("level", "PERCENT", kind="number")
EFORM = _display("eform")
LOG = Option(
    "--log/--nolog", "", "Print each iteration's log-likelihood on standard error.", "Display"
)
TABLE_SWITCHES = tuple(map(_display, ("noclustertable", "nodeviance", "nomarginal", "noregtable")))
CLASS_NAMES = _display("class_names", "NAMES")
TITLES = tuple(_shared(name, "TEXT", topic="Figure") for name in ("title", "xtitle", "ytitle"))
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
    _shared("posterior", "STUB", topic="Files"),
    _shared("map", "NAME", topic="Files"),
    _shared("yhat", "NAME", topic="Files"),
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

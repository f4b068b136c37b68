"""The options that commands share, each declared once."""

from functools import partial

from cwmglm_cli.cli.command import Option
from cwmglm_cli.core.specification import COVARIANCE_MODELS, CRITERIA, FAMILIES, LINKS, STARTS, VCES
from cwmglm_cli.output.view import FORMATS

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

_model = partial(Option, topic="Model")
Y = _model("--y", "VAR", "The response. Without it, a mixture of distributions.")
X = _model(
    "--x",
    "TERMS",
    "Regressors, with i., ib2., c., # and ##; none for an intercept only. Default: the covariates "
    "below, multinomial ones as factors.",
    kind="list",
)
XNORMAL = _model("--xnormal", "VARS", "Multivariate normal covariates.", kind="list")
COVARIATES = (
    XNORMAL,
    _model("--xbinomial", "VARS", "Binomial covariates; v:10 gives v's trials.", kind="list"),
    _model("--xmultinomial", "VARS", "Categorical covariates.", kind="list"),
    _model("--xpoisson", "VARS", "Poisson covariates.", kind="list"),
)
FAMILY = _model(
    "--family", "NAME", "The response's family. Default: gaussian.", kind="list", choices=FAMILIES
)
LINK = _model("--link", "NAME", "The link. Default: the family's usual one.", choices=LINKS)
VCOV = _model(
    "--vcov",
    "NAME",
    "The covariance model of the normal covariates. Default: VVV.",
    kind="list",
    choices=COVARIANCE_MODELS,
)
K = _model("--k", "N", "The number of classes. Default: 2.", kind="list")
EXTENSIONS = (
    _model("--offset", "VAR", "Added to the linear predictor."),
    _model("--exposure", "VAR", "Its logarithm is added to the linear predictor."),
    _model("--trials", "VAR", "The trials of a binomial response: a variable or a number."),
    _model("--concomitant", "TERMS", "Terms of a multinomial logit for the priors.", kind="list"),
    _model("--labels", "VAR", "Known classes, blank where unknown."),
    _model("--equal-prior", "", "Hold the priors equal."),
)

_rows = partial(Option, topic="Rows")
IF = _rows("--if", "EXPR", "Use the rows where this Stata expression holds.")
IN = _rows("--in", "RANGE", "Use this range of rows, such as 1/500.")
MISSING = _rows(
    "--missing",
    "HOW",
    "Drop incomplete rows, or use them by likelihood. Default: drop.",
    choices=("drop", "em"),
)
WEIGHTS = (
    _rows("--fweight", "VAR", "Frequency weights."),
    _rows(
        "--pweight",
        "VAR",
        "Sampling weights, or an expression such as 1/p; they imply robust standard errors.",
    ),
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

_em = partial(Option, topic="Estimation", kind="number")
ESTIMATION = (
    _em("--initialize --start", "HOW", "Starts. Default: auto.", kind="text", choices=STARTS),
    _em(
        "--initial",
        "VARS",
        "A custom start: one variable of labels, or k of probabilities.",
        kind="list",
    ),
    _em("--ndraw", "N", "The number of starts. Default: until searches agree; 10 if not auto."),
    _em("--iterate", "N", "The limit on EM iterations. Default: 1200."),
    _em("--convcrit", "X", "The Aitken threshold for convergence. Default: 1e-5."),
    _em("--iteratexnorm", "N", "The limit on a covariance model's inner iterations."),
    _em("--iterateglm", "N", "The limit on the GLM's inner iterations."),
    _em("--hard", "", "Classification EM. With --equal-prior and EII it is k-means."),
)
RIVAL = _em("--rival", "N", "Report the Nth rival maximum, in place of the one with most evidence.")

_inference = partial(Option, topic="Inference")
VCE = _inference("--vce", "KIND", "Standard errors. Default: oim.", choices=VCES)
CLUSTER = _inference("--cluster", "VAR", "Cluster-robust standard errors, by this variable.")
TRUTH = _inference("--truth", "VAR", "Cross-tabulate the classes with VAR; adjusted Rand index.")
CRITERION = _inference(
    "--criterion", "NAME", "Rank by this; smaller is better. Default: bic.", choices=CRITERIA
)

_running = partial(Option, topic="Running", kind="number")
SEED = _running("--seed", "N", "The random seed. Default: a fixed one.")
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
DISPLAY = (FORMAT, LEVEL, EFORM, LOG, *TABLE_SWITCHES)

_files = partial(Option, topic="Files")
SAVE = _files("--save", "MODEL.json", "Save the fitted model. It holds no rows of data.")
ESTIMATES = _files("--estimates", "FILE", "Write the table of estimates, as .csv or .dta.")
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
SPECIFICATION = (
    *(Y, X, *COVARIATES, FAMILY, LINK, VCOV, K, *EXTENSIONS),
    *(IF, IN, MISSING, *WEIGHTS, *ESTIMATION, VCE, CLUSTER, TRUTH, SEED),
)
FILES = (SAVE, ESTIMATES, PLOT, *NEW_COLUMNS, OUT, WRITE_BACK, REPLACE)
MATRIX_FILES = ("draws", "memberships", "coclustering")
OUTPUT_FILES = ("out", "save", "estimates", "plot", "test_out", *MATRIX_FILES)
"""Every option, of any command, that names a file to write. `check_targets` guards them all."""

"""`cwmglm dp`."""

from dataclasses import fields
from functools import partial

lazy import pandas as pd

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar
from cwmglm_cli.core.dp.settings import DP_COVARIANCE_MODELS, DP_FAMILIES, Prior
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.limits import MAX_COCLUSTERING_ROWS
lazy from cwmglm_cli.api import dp as api
lazy from cwmglm_cli.cli.inputs import open_source, present_in, read_columns, read_sample
lazy from cwmglm_cli.cli.outputs import EXIT_NOT_CONVERGED, Outputs
lazy from cwmglm_cli.core.dp.posterior import DPResult
lazy from cwmglm_cli.core.specification import Specification
lazy from cwmglm_cli.files.reading import DataFile
lazy from cwmglm_cli.files.writing import write_frame
lazy from cwmglm_cli.output.dp_matrices import coclustering_table, draws_table

_MODEL = (
    o.Y._replace(help="The response."),
    o.X._replace(
        help="Regressors, with i., c., # and ##; none for an intercept only. A variable that no "
        "option below names gets a distribution that suits its values."
    ),
    *o.COVARIATES,
    o.FAMILY._replace(kind="text", choices=DP_FAMILIES),
    o.VCOV._replace(kind="text", choices=DP_COVARIANCE_MODELS),
    *o.declared("offset", "exposure", "trials"),
    *(o.IF, o.IN, o.SEED),
)
_sampler = partial(Option, topic="Sampler", kind="number")
_SAMPLER = (
    _sampler(
        "--iterate",
        "N",
        "Sweeps of each chain, burn-in included. Default: 2000, doubled until the chains "
        "have mixed, up to 64000 on small data.",
    ),
    _sampler("--burnin", "N", "Sweeps to discard. Default: a quarter of them."),
    _sampler("--chains", "N", "Chains, from dispersed starts. Default: 4."),
    _sampler("--keep", "N", "Draws of all chains that predictions rest on. Default: 1000."),
    _sampler(
        "--prior",
        "NAME=X",
        f"Set a prior: {', '.join(field.name for field in fields(Prior))}.",
        kind="list",
    ),
)
_LEVEL = o.LEVEL._replace(help="The level of credible and prediction intervals. Default: 95.")
_DISPLAY = (o.FORMAT, _LEVEL, o.EFORM, *(s for s in o.TABLE_SWITCHES if s.name != "nodeviance"))
_files = partial(Option, topic="Files")
_TEST = (
    _files("--test", "FILE", "Rows to predict. They play no part in the fit."),
    _files("--test-out", "FILE", "Write the test rows with their predictions; - prints them."),
)
_MATRICES = (
    _files("--draws", "FILE", "Write every kept draw of each row's mean, test rows included."),
    _files("--memberships", "FILE", "Write every kept draw of each row's cluster, likewise."),
    _files(
        "--coclustering",
        "FILE",
        f"Write each pair's probability of one cluster, for up to {MAX_COCLUSTERING_ROWS:,} rows.",
    ),
)
_PREDICTIONS = ["yhat", "yhat_low", "yhat_high", "y_low", "y_high", "cluster", "uncertainty"]


@command(
    *(o.DATA, *_MODEL, *_SAMPLER, *o.READING, *o.RUNNING, *_DISPLAY, *_TEST, *_MATRICES, *o.FILES),
    examples=(
        'cwmglm dp admissions.dta --y los --family poisson --x "age bmi" --out predicted.dta',
        "cwmglm dp penguins.csv --y body_mass_g --x flipper_length_mm --save dp.json",
    ),
)
def dp(given: Given) -> int:
    """Sample a Dirichlet-process mixture of regressions, with no number of clusters to choose.

    --out, --write-back and --test-out add yhat; yhat_low and yhat_high, the credible interval of
    the mean; y_low and y_high, the prediction interval; cluster, and its uncertainty. With
    --posterior, --map or --yhat, DATA gets just those. The exit code is 3 if the chains have not
    mixed.
    """
    outputs, options = Outputs(given), pick(given, *_MODEL)
    _check_files(given)
    with progress_bar() as progress:
        source = open_source(given, options)
        specification = api.specify_dp(options, source.columns)[0]
        data = read_sample(source, specification)
        _plan_columns(outputs, source, specification)
        test, test_outputs = _open_test(given, specification)
        settings = pick(given, *_SAMPLER, _LEVEL, *o.RUNNING)
        settings |= {"test": test, "coclustering": bool(given["coclustering"])}
        result = api.dp(data, **options, **settings, progress=progress)
    try:  # Files come first, so that a reader who stops early costs none of them.
        if test_outputs and result.test_predictions is not None:
            test_outputs.write_columns(result.test_predictions)
        _write_matrices(given, result, test)
        if outputs.writes_data:  # Last, since DATA may be the test file too.
            outputs.write_columns(result.columns(**pick(given, *o.NEW_COLUMNS)))
    finally:
        outputs.deliver(result.fit, data)
    return 0 if result.fit.converged else EXIT_NOT_CONVERGED


def _check_files(given: Given) -> None:
    if given["test_out"] is not None and given["test"] is None:
        raise InputError("--test-out needs --test FILE, the rows to predict.")
    if given["test"] is not None and not any(map(given.get, ("test_out", "draws", "memberships"))):
        raise InputError("Say where the predictions for --test go: --test-out FILE, or - to print.")
    if given["data"] == given["test"] == "-" or given["out"] == given["test_out"] == "-":
        raise InputError("Only one table can come from standard input, and one go to its output.")


def _plan_columns(outputs: Outputs, source: DataFile, specification: Specification) -> None:
    """The number of clusters is not known yet; the writer checks the names again."""
    posterior, modal, yhat = (outputs.given[option.name] for option in o.NEW_COLUMNS)
    names = [name for name in (posterior and f"{posterior}1", modal, yhat) if name]
    outputs.plan_columns(source, names or _PREDICTIONS * outputs.writes_data, specification)


def _open_test(
    given: Given, specification: Specification
) -> tuple[pd.DataFrame | None, Outputs | None]:
    """The test rows, and what will write them with their predictions."""
    if given["test"] is None:
        return None, None
    names = [name for name in specification.columns if name != specification.y]
    source = open_source(given | {"data": given["test"]}, names)
    names += present_in(source, filter(None, [specification.y]))
    if given["test_out"] is None:
        return read_columns(source, names), None
    outputs = Outputs({"out": given["test_out"], "replace": given["replace"]})
    outputs.plan_columns(source, _PREDICTIONS, specification)
    return read_columns(source, names), outputs


def _write_matrices(given: Given, result: DPResult, test: pd.DataFrame | None) -> None:
    for name, draws in (("draws", result.mean_draws), ("memberships", result.membership_draws)):
        if given[name]:
            tested = None if test is None else draws(test)
            write_frame(draws_table(result, draws(None), tested), given[name])
    if given["coclustering"]:
        write_frame(coclustering_table(result), given["coclustering"])

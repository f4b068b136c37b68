"""`cwmglm predict`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar, warn
lazy from cwmglm_cli.api import prediction
lazy from cwmglm_cli.cli.inputs import if_columns, load_model, open_source, present_in, read_columns
lazy from cwmglm_cli.cli.outputs import Outputs

_SETTINGS = (
    *(o.IF, o.IN),
    o.MISSING._replace(help="Rows with a missing covariate are predicted only with em."),
    o.LEVEL._replace(help="The level of the prediction interval. Default: 95."),
    Option(
        "--times", "LIST", "With --event: survival probabilities at these times.", "Display", "list"
    ),
    *(o.JOBS, *o.NEW_COLUMNS),
)


@command(
    *(o.MODEL, o.DATA, *_SETTINGS, *o.READING, o.ROW_FORMAT, o.OUT, o.WRITE_BACK, o.REPLACE),
    examples=(
        "cwmglm predict model.json admissions.dta",
        "cwmglm predict model.json admissions.dta --map class --out predicted.dta",
    ),
)
def predict(given: Given) -> int:
    """Memberships and predictions for any rows, one line for each row of DATA.

    The columns are posterior1..k, map, mean1..k, yhat, y_low, y_high and logdensity; or just those
    that --posterior, --map and --yhat name. They are printed, unless --out or --write-back adds
    them to the data. Posteriors and the log-density use a row's response where it has one.
    With --id they are the subject's, and a row with no response gets a forecast.
    A model from dp gives the columns that dp itself writes.
    """
    outputs = Outputs(given | {"format": given["format"] or "csv"})
    model = load_model(given["model"])
    with progress_bar():
        s = model.specification
        names = s.columns_of(prediction.prediction_inputs(model))
        source = open_source(given, names or s.columns, model.codebook)
        outcomes = s.columns_of(filter(None, (s.y, s.event)))
        names += present_in(source, outcomes)
        names += if_columns(given, source)
        columns = prediction.predict(model, read_columns(source, names), **pick(given, *_SETTINGS))
    if outputs.writes_data:
        outputs.plan_columns(source, list(columns.columns), model.specification)
        outputs.write_columns(columns)
    else:
        outputs.print_rows(columns)
    warn(columns.attrs.get("warnings", ()))
    return 0

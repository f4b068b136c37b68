"""`cwmglm simulate`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
lazy from cwmglm_cli.api import simulation
lazy from cwmglm_cli.cli.inputs import load_fit, open_source, read_columns, weight_columns
lazy from cwmglm_cli.cli.outputs import Outputs
lazy from cwmglm_cli.core.analysis.model_on_sample import restore
lazy from cwmglm_cli.core.analysis.simulation import unmodelled_inputs
lazy from cwmglm_cli.files.writing import TABLE_SUFFIXES, check_target, write_frame

_N = Option(
    "--n",
    "N",
    "Rows, or subjects, to draw. Default: as many as --data has, or the model had.",
    "Rows",
    "number",
)


@command(
    *(o.MODEL, _N),
    Option("--data", "DATA", "Rows that supply what the model gives no distribution.", "Rows"),
    *(*o.READING, o.SEED, o.ROW_FORMAT),
    o.OUT._replace(help="Write the rows to a file, in the format of its extension."),
    o.REPLACE,
    examples=("cwmglm simulate model.json --n 500 --seed 1 --out simulated.dta",),
)
def simulate(given: Given) -> int:
    """Draw rows from a saved model, with each row's true class in the column class.

    Regressors, offsets and trials that the model gives no distribution are drawn from --data.
    """
    outputs = Outputs(given | {"format": given["format"] or "csv"})
    model, data = load_fit(given["model"]), None
    if given["out"]:
        check_target(given["out"], replace=given["replace"], suffixes=TABLE_SUFFIXES)
    if given["data"] is not None:
        names = model.specification.columns_of(unmodelled_inputs(restore(model)[0]))
        source = open_source(given, names, model.codebook)
        data = read_columns(source, names + weight_columns(source, model.specification))
    rows = simulation.simulate(model, data=data, **pick(given, _N, o.SEED))
    if given["out"]:
        write_frame(rows, given["out"])
    else:
        outputs.print_rows(rows)
    return 0

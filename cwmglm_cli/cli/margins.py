"""`cwmglm margins`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar
lazy from cwmglm_cli.api import postestimation
lazy from cwmglm_cli.cli.inputs import if_columns, load_fit, open_for_model, read_own_sample
lazy from cwmglm_cli.cli.outputs import Outputs

_SETTINGS = (
    Option("--dydx", "VARS", "Average marginal effects of these; * is all.", "Margins", "list"),
    Option(
        "--at",
        "SETTINGS",
        'Set variables in every row, for each combination: "age=40 60 ward=2", "age=20(10)80".',
        "Margins",
        "list",
    ),
    o.IF._replace(help="Average over the rows where this holds.", topic="Margins"),
    o.IN._replace(help="Average over this range of rows.", topic="Margins"),
    o.JOBS,
)


@command(
    *(o.MODEL, o.DATA, *_SETTINGS, *o.READING, o.FORMAT, o.LEVEL, o.CLASS_NAMES),
    *(o.ESTIMATES, o.PLOT._replace(help="Draw them, as .png, .svg or .pdf."), *o.TITLES, o.REPLACE),
    examples=(
        "cwmglm margins model.json admissions.dta --dydx age",
        'cwmglm margins model.json admissions.dta --at "age=30(10)80" --plot margins.png',
    ),
)
def margins(given: Given) -> int:
    """The mean response, or average marginal effects, in each class and in the whole mixture.

    DATA must be what the model was fitted to. Where a variable also moves the class probabilities,
    the mixture's effect is split into what acts through the regressions and through the classes.
    """
    outputs, model = Outputs(given), load_fit(given["model"], given["class_names"])
    with progress_bar():
        source = open_for_model(given, model)
        data = read_own_sample(source, model, if_columns(given, source))
        result = postestimation.margins(model, data, **pick(given, *_SETTINGS))
    return outputs.deliver(result)

"""`cwmglm plot`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar
from cwmglm_cli.output.figures.files import file_format
from cwmglm_cli.output.figures.kinds import KIND_NAMES
lazy from cwmglm_cli.api import plots
lazy from cwmglm_cli.cli.inputs import (
    columns_if_present,
    if_columns,
    load_model,
    open_for_model,
    present_in,
    read_columns,
    weight_columns,
)
lazy from cwmglm_cli.cli.targets import check_targets
lazy from cwmglm_cli.files.writing import check_target

_SETTINGS = (
    Option(
        "--kind", "NAME", "The figure. Default: the model's main one.", "Figure", choices=KIND_NAMES
    ),
    Option("--against", "VAR", "The covariate on the horizontal axis.", "Figure"),
    Option(
        "--at",
        "SETTINGS",
        'Values of the other regressors, as "bmi=25 ward=2". Default: '
        "each class's own means and commonest levels; the word mean gives the overall ones.",
        "Figure",
        "list",
    ),
    Option(
        "--variables",
        "VARS",
        "Which to show in pairs, profiles, items or coefficients.",
        "Figure",
        "list",
    ),
    o.LEVEL._replace(
        help="The level of intervals, bands and ellipses. Default: 95.", topic="Figure"
    ),
    o.EFORM._replace(topic="Figure"),
    o.IF._replace(help="Draw the rows where this holds, in place of the estimation sample."),
    o.IN._replace(help="Draw this range of rows, in place of the estimation sample."),
    *(o.CLASS_NAMES._replace(topic="Figure"), *o.TITLES, o.JOBS),
)


@command(
    o.MODEL,
    o.DATA._replace(
        help=f"{o.DATA.help} Not needed for coefficients, items or trace.", required=False
    ),
    o.OUT._replace(help="The figure: a .png, .svg or .pdf file.", required=True),
    *(o.REPLACE._replace(help="Allow the file to be overwritten."), *_SETTINGS, *o.READING),
    examples=(
        "cwmglm plot model.json admissions.dta --out stay.png",
        "cwmglm plot model.json admissions.dta --kind rootogram --out counts.pdf",
    ),
)
def plot(given: Given) -> int:
    """Draw one figure of a saved model.

    The main figure is the response against a covariate with each class's curve; without a
    response, a pairs plot, the class profiles or stacked bars. DATA may be other rows than the
    model was fitted to.
    """
    check_targets(given)
    file_format(given["out"])
    check_target(given["out"], replace=bool(given["replace"]))
    model, data = load_model(given["model"]), None
    with progress_bar():
        if given["data"] is not None:
            source = open_for_model(given, model)
            names = present_in(source, model.specification.columns)
            names += weight_columns(source, model.specification)
            own_if = model.specification.if_  # Other data need not have its variables.
            names += if_columns(given, source) or columns_if_present(source, own_if)
            data = read_columns(source, names)
        figure = plots.plot(model, data, **pick(given, *_SETTINGS))
        plots.save_figure(figure, given["out"])
    return 0

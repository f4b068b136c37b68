"""`cwmglm select`."""

lazy from dataclasses import replace

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar
lazy from cwmglm_cli.api import fitting
lazy from cwmglm_cli.cli.inputs import model_options, open_source, read_unless_sharded
lazy from cwmglm_cli.cli.outputs import Outputs
lazy from cwmglm_cli.stata.options import specify_grid

_GRID = {
    o.K: o.K._replace(value="LIST", help='Class counts: 1/6, 1-6 or "2 4". Default: 1/5.'),
    o.VCOV: o.VCOV._replace(
        value="LIST", help="Covariance models. Default: all.", choices=("all", *o.VCOV.choices)
    ),
    o.FAMILY: o.FAMILY._replace(value="LIST", help="Families. Default: gaussian."),
    o.ORDER: o.ORDER._replace(help="The orders to choose among, for each class. Default: 0/3."),
}
_LRT = Option(
    "--lrt",
    "REPS",
    "Test each k against k + 1 by a parametric bootstrap with this many replicates.",
    "Inference",
    "number",
)


@command(
    *(o.DATA, o.STATA_LINE, *(_GRID.get(option, option) for option in o.SPECIFICATION)),
    *(o.CRITERION, _LRT, *o.READING, *o.RUNNING, *o.DISPLAY, *o.FILES, o.COVARIANCE),
    examples=(
        "cwmglm select admissions.dta --y los --family poisson --xnormal age --k 1/4",
        'cwmglm select admissions.dta --xnormal "age bmi" --k 1/3 --save best.json',
    ),
)
def select(given: Given) -> int:
    """Fit every combination of class count, covariance model and family, and rank them.

    --save, --estimates and the new columns apply to the best model. To see its tables, save it and
    run cwmglm show.
    """
    options = model_options(given)
    outputs = Outputs(given)
    with progress_bar() as progress:
        source = open_source(given, options)
        first, class_counts, _, _ = specify_grid(options, source.columns)
        data = read_unless_sharded(given, source, first)
        outputs.plan_fit_columns(source, data, replace(first, k=max(class_counts)))
        options |= pick(given, o.CRITERION, _LRT, *o.RUNNING)
        rows = source.path if data is None else data
        ranking = fitting.select(rows, **options, progress=progress)
    return outputs.deliver(ranking, data)

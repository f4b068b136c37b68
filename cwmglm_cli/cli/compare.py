"""`cwmglm compare`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
lazy from cwmglm_cli.api import inference
lazy from cwmglm_cli.cli.inputs import load_fit, open_source, read_sample
lazy from cwmglm_cli.cli.outputs import Outputs


@command(
    o.MODEL._replace(help="Two or more models written by --save.", kind="list"),
    Option("--data", "DATA", "The data that they were fitted to.", "Rows", required=True),
    *(*o.READING, o.CRITERION, o.FORMAT, o.JOBS),
    examples=("cwmglm compare model.json regressions.json --data admissions.dta",),
)
def compare(given: Given) -> int:
    """Rank saved models of one sample and response.

    A model that leaves out variables that another describes is charged their one-class fit, with
    the normal ones jointly normal. So a cluster-weighted model and a mixture of regressions
    compare.
    """
    outputs, models = Outputs(given), {path: load_fit(path) for path in given["model"]}
    specifications = [model.specification for model in models.values()]
    source = open_source(given, specifications[0].columns, next(iter(models.values())).codebook)
    data = read_sample(source, *specifications)
    return outputs.deliver(inference.compare(models, data, **pick(given, o.CRITERION, o.JOBS)))

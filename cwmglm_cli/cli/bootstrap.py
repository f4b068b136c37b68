"""`cwmglm bootstrap`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar
lazy from cwmglm_cli.api import inference
lazy from cwmglm_cli.cli.inputs import load_fit, open_for_model, read_sample
lazy from cwmglm_cli.cli.outputs import Outputs
lazy from cwmglm_cli.stata.varlist import Columns

_RESAMPLING = (
    Option("--reps", "N", "The number of replicates. Default: 250.", "Inference", "number"),
    Option("--parametric", "", "Draw each replicate from the model.", "Inference"),
    o.CLUSTER._replace(help="Resample whole clusters. Default: the model's own, if it has any."),
    o.SEED,
)


@command(
    *(o.MODEL, o.DATA, *_RESAMPLING, *o.RUNNING, *o.READING, *o.DISPLAY),
    *(o.SAVE, o.ESTIMATES, o.COVARIANCE, o.REPLACE),
    examples=("cwmglm bootstrap model.json admissions.dta --reps 200 --save boot.json",),
)
def bootstrap(given: Given) -> int:
    """Bootstrap standard errors, with normal and percentile intervals, for every parameter.

    DATA must be what the model was fitted to. Each replicate starts from the estimate, and its
    classes are matched to the model's.
    """
    outputs, model = Outputs(given), load_fit(given["model"])
    with progress_bar() as progress:
        source = open_for_model(given, model)
        if given["cluster"] is not None:
            given["cluster"] = Columns(source.columns).single("cluster", given["cluster"])
        data = read_sample(source, model.specification, extra=filter(None, [given["cluster"]]))
        settings = pick(given, *_RESAMPLING, *o.RUNNING)
        result = inference.bootstrap(model, data, **settings, progress=progress)
    return outputs.deliver(result, data)

"""`cwmglm show`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, command
lazy from cwmglm_cli.cli.inputs import load_fit, load_model, optional_data
lazy from cwmglm_cli.cli.outputs import Outputs


@command(
    *(o.MODEL, *o.DISPLAY, o.ESTIMATES, o.COVARIANCE, o.DATA_FOR_COVARIANCE, *o.READING, o.REPLACE),
    examples=("cwmglm show model.json --eform --level 90", "cwmglm show model.json --format latex"),
)
def show(given: Given) -> int:
    """Print a saved model's tables again, in any format and at any confidence level."""
    outputs = Outputs(given)
    model = (load_fit if given["covariance"] or given["class_names"] else load_model)(
        given["model"]
    )
    return outputs.deliver(model, optional_data(given, model) if given["covariance"] else None)

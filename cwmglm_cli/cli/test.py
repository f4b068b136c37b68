"""`cwmglm test`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command
lazy from cwmglm_cli.api import postestimation
lazy from cwmglm_cli.cli.inputs import load_fit, optional_data
lazy from cwmglm_cli.cli.outputs import Outputs


@command(
    o.MODEL,
    Option("HYPOTHESIS", "", "One or more, each in quotes.", kind="list", required=True),
    *(o.DATA_FOR_COVARIANCE, *o.READING, o.FORMAT, o.LEVEL, o.ESTIMATES, o.REPLACE),
    examples=('cwmglm test model.json "[1]age = [2]age" "[1]_cons = [2]_cons"',),
)
def test(given: Given) -> int:
    """One Wald test of all the hypotheses together.

    Estimates are written as in lincom, and equations may be chained or nonlinear. A bare term,
    such as age or i.ward, is 0 in every class. Hypotheses that follow from others do not count.
    """
    outputs, model = Outputs(given), load_fit(given["model"])
    data = optional_data(given, model)
    return outputs.deliver(postestimation.test(model, given["hypothesis"], data=data))

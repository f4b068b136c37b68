"""`cwmglm lincom`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command
lazy from cwmglm_cli.api import postestimation
lazy from cwmglm_cli.cli.inputs import load_fit, optional_data
lazy from cwmglm_cli.cli.outputs import Outputs


@command(
    o.MODEL,
    Option("EXPRESSION", "", "One or more, each in quotes.", kind="list", required=True),
    *(o.DATA_FOR_COVARIANCE, *o.READING, o.FORMAT, o.LEVEL),
    *(o.EFORM._replace(help="Show the exponential of each."), o.ESTIMATES, o.REPLACE),
    examples=('cwmglm lincom model.json "[1]age - [2]age" "exp(10 * [1]age)"',),
)
def lincom(given: Given) -> int:
    """Any smooth function of the estimates, with its standard error by the delta method.

    [2]age is class 2's coefficient of age. Other blocks go before a colon, as in [2]mean:age; a
    term that no other block has, such as [2]prior, needs none. The operators are + - * / ^, and the
    functions exp, ln, log, log10, sqrt, logit and invlogit.
    """
    outputs, model = Outputs(given), load_fit(given["model"])
    data = optional_data(given, model)
    return outputs.deliver(postestimation.lincom(model, given["expression"], data=data))

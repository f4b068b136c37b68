"""`cwmglm relate`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, Option, command, pick
from cwmglm_cli.cli.terminal import progress_bar
lazy from cwmglm_cli.api import postestimation
lazy from cwmglm_cli.cli.inputs import load_fit, open_for_model, read_sample
lazy from cwmglm_cli.cli.outputs import Outputs
lazy from cwmglm_cli.stata.terms import expand_terms, term_text
lazy from cwmglm_cli.stata.varlist import Columns

_VARIABLES = (
    Option(
        "--outcome",
        "VARS",
        "Each class's mean of these; for text, or with i., the share of each level.",
        "Variables",
        "list",
    ),
    Option("--predictors", "TERMS", "A logit of the classes on these.", "Variables", "list"),
)


@command(
    *(o.MODEL, o.DATA, *_VARIABLES, *o.READING, o.JOBS, o.FORMAT, o.LEVEL, o.EFORM),
    *(o.CLASS_NAMES, o.ESTIMATES, o.REPLACE),
    examples=(
        'cwmglm relate model.json admissions.dta --outcome "cost i.ward"',
        'cwmglm relate model.json admissions.dta --predictors "bmi i.female" --eform',
    ),
)
def relate(given: Given) -> int:
    """Three-step analysis: relate the classes to variables that did not form them.

    The classes do not move. The errors of classification are undone, by the BCH method for outcomes
    and the ML method for predictors. DATA must hold the rows that the model was fitted to.
    """
    outputs, model = Outputs(given), load_fit(given["model"], given["class_names"])
    with progress_bar():
        source = open_for_model(given, model)
        terms = {
            option: expand_terms(value, Columns(source.columns))
            for option, value in pick(given, *_VARIABLES).items()
        }
        names = [atom.variable for own in terms.values() for term in own for atom in term]
        names += filter(None, [model.bootstrap.cluster if model.bootstrap else None])
        data = read_sample(source, model.specification, extra=names)
        spelt = {option: [*map(term_text, own)] for option, own in terms.items()}
        result = postestimation.relate(model, data, **spelt, jobs=given["jobs"])
    return outputs.deliver(result)

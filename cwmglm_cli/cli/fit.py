"""`cwmglm fit`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, command, pick
from cwmglm_cli.cli.terminal import progress_bar
lazy from cwmglm_cli.api import fitting
lazy from cwmglm_cli.cli.inputs import model_options, open_source, read_unless_sharded
lazy from cwmglm_cli.cli.outputs import Outputs
lazy from cwmglm_cli.stata.options import specify


@command(
    *(
        o.DATA,
        o.STATA_LINE,
        *o.SPECIFICATION,
        *(o.RIVAL, o.POOL),
        *o.READING,
        *o.RUNNING,
        *o.DISPLAY,
        *(*o.FILES, o.COVARIANCE, *o.TITLES),
    ),
    examples=(
        "cwmglm fit admissions.dta --y los --family poisson --xnormal age --k 3",
        'cwmglm fit admissions.dta "los age if age>30, k(3) family(poisson) xn(age)"',
        'cwmglm fit admissions.dta --xnormal "age bmi" --map class --out classes.dta',
    ),
)
def fit(given: Given) -> int:
    """Fit one cluster-weighted model and print its tables.

    A list of variables is one value, split on spaces or commas, or the option repeated. It takes
    Stata's wildcards (x*) and ranges (age-bmi).
    """
    options = model_options(given)
    outputs = Outputs(given)
    with progress_bar() as progress:
        source = open_source(given, options)
        specification = specify(options, source.columns)
        data = read_unless_sharded(given, source, specification)
        outputs.plan_fit_columns(source, data, specification)
        rows = source.path if data is None else data
        result = fitting.fit(rows, **options, **pick(given, *o.RUNNING), progress=progress)
    return outputs.deliver(result, data)

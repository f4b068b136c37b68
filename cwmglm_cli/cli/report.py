"""`cwmglm report`."""

from cwmglm_cli.cli import options as o
from cwmglm_cli.cli.command import Given, command, pick
from cwmglm_cli.cli.terminal import progress_bar, write
lazy from cwmglm_cli.api import plots
lazy from cwmglm_cli.cli.inputs import load_model, open_for_model, read_sample
lazy from cwmglm_cli.cli.targets import check_targets
lazy from cwmglm_cli.files.atomic import atomic_write
lazy from cwmglm_cli.files.writing import check_target

_SETTINGS = (o.LEVEL, o.EFORM, o.CLASS_NAMES, o.JOBS)


@command(
    *(o.MODEL, o.DATA),
    o.OUT._replace(help="The page: an .html file, or - for standard output.", required=True),
    *(o.REPLACE._replace(help="Allow the file to be overwritten."), *_SETTINGS, *o.READING),
    examples=("cwmglm report model.json admissions.dta --out report.html",),
)
def report(given: Given) -> int:
    """Write one HTML page with a model's tables, figures and diagnostics.

    The page needs no other file and no network, and ends with the commands that reproduce it. DATA
    must be what the model was fitted to. The figures show its rows: mind that before sharing it.
    """
    check_targets(given)
    if given["out"] != "-":
        check_target(given["out"], replace=bool(given["replace"]), suffixes=(".html", ".htm"))
    model = load_model(given["model"])
    with progress_bar():
        data = read_sample(open_for_model(given, model), model.specification)
        name = None if given["data"] == "-" else given["data"]
        page = plots.report(model, data, data_file=name, **pick(given, *_SETTINGS, *o.READING))
    if given["out"] == "-":
        write(page, "utf-8")
    else:
        with atomic_write(given["out"]) as draft:
            draft.write_text(page, "utf-8", errors="replace")
    return 0

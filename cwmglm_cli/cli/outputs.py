"""What a command prints and writes: planned before the work, and delivered after it."""

import os
import sys
from dataclasses import fields, replace
from itertools import count
from shutil import get_terminal_size
from typing import Any

lazy import pandas as pd

from cwmglm_cli.api.display import with_class_names
from cwmglm_cli.cli.command import Given, pick
from cwmglm_cli.cli.options import JOBS, NEW_COLUMNS, OUTPUT_FILES, TITLES
from cwmglm_cli.cli.terminal import say, warn, write
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.results import Fit, Ranking
from cwmglm_cli.core.specification import Specification
from cwmglm_cli.output.formats import render, views_of
from cwmglm_cli.output.view import View
lazy from cwmglm_cli.api.plots import plot, save_figure
lazy from cwmglm_cli.api.postestimation import covariance
lazy from cwmglm_cli.api.prediction import new_columns
lazy from cwmglm_cli.cli.targets import check_targets
lazy from cwmglm_cli.core.data.roles import variable_roles
lazy from cwmglm_cli.files.models import save
lazy from cwmglm_cli.files.reading import DataFile
lazy from cwmglm_cli.files.writing import plan_columns, write_frame

EXIT_NOT_CONVERGED = 3


class Outputs:
    """Making one checks the display options and the files, so do that first."""

    def __init__(self, given: Given) -> None:
        self.given = given
        chosen = {field.name: given.get(field.name) for field in fields(View)}
        self.view = View(**{name: value for name, value in chosen.items() if value is not None})
        self._writer: Any = None
        self._inputs: set[str | None] = set()
        self._quantities: list[str] = []
        if any(given.get(option.name) == "" for option in NEW_COLUMNS):
            raise InputError("--posterior, --map and --yhat each need a name.")
        if any(given.get(name) is not None for name in OUTPUT_FILES):
            check_targets(given)

    @property
    def writes_data(self) -> bool:
        """Whether `--out` or `--write-back` was given."""
        return self.given.get("out") is not None or bool(self.given.get("write_back"))

    def plan_columns(
        self, source: DataFile, names: list[str], specification: Specification
    ) -> None:
        """Check that `write_columns` will be able to add these columns to the data."""
        s = specification
        self._inputs = {*s.columns_of(s.likelihood_variables), s.weight, s.cluster, s.id}
        self._inputs -= {*s.initial}
        self._refuse_inputs(names)
        if not names and self.writes_data:
            raise InputError("There are no columns to write. Add --posterior, --map or --yhat.")
        if names:
            roles = variable_roles(s).items()
            quantities = (n for n, role in roles if role.numeric and not role.most_levels)
            self._quantities = s.columns_of(quantities)
            where = {name: self.given.get(name) for name in ("write_back", "replace")}
            flags = {name: bool(value) for name, value in where.items()}
            self._writer = plan_columns(source, names, out=self.given.get("out"), **flags)

    def plan_fit_columns(
        self, source: DataFile, data: pd.DataFrame | None, specification: Specification
    ) -> None:
        """Plan `--posterior`, `--map` and `--yhat` for a model that is yet to be fitted."""
        posterior, modal, yhat = (self.given[option.name] for option in NEW_COLUMNS)
        if yhat and not specification.y:
            raise InputError("--yhat needs a model with a response (--y).")
        if specification.pool and (posterior or modal or yhat):
            raise InputError("--pool adds no columns. Add --save, and then use `predict`.")
        if self.given.get("covariance") and specification.vce == "none":
            raise InputError("--covariance needs standard errors, so it excludes --vce none.")
        classes = range(1, _class_count(specification, data) + 1) if posterior else ()
        names = [f"{posterior}{j}" for j in classes] + [modal]
        wide = [f"{yhat}_{t + 1}" for t in range(specification.occasions) if yhat]
        names += wide if specification.wide else [yhat]
        self.plan_columns(source, [name for name in names if name], specification)

    def write_columns(self, columns: pd.DataFrame) -> None:
        """Add the planned columns."""
        self._refuse_inputs(list(columns.columns))
        self._writer.write(columns, self._quantities)
        if replaced := [name for name in columns.columns if name in self._writer.source.columns]:
            warn([f"--replace overwrote the data's own {', '.join(replaced)}."])
        stub = self.given.get("posterior") or "posterior"
        k = next(j for j in count() if f"{stub}{j + 1}" not in columns)
        if k and (stale := f"{stub}{k + 1}") in self._writer.source.columns:
            warn([f"{stale} was kept as it was. It is not from this model, which has k = {k}."])

    def _refuse_inputs(self, names: list[str]) -> None:
        if name := next((name for name in names if name in self._inputs), None):
            raise InputError(
                f"{name} is a variable of the model, so no new column can take its place, even "
                "with --replace. Choose another name."
            )

    def deliver(self, result: Any, data: pd.DataFrame | None = None) -> int:
        """Write the files, print the result and its warnings, and return the exit code."""
        if isinstance(result, Fit | Ranking):
            result = with_class_names(result, self.given.get("class_names"))
        model = result.fit if isinstance(result, Ranking) else result
        if self.given.get("log") and isinstance(model, Fit):
            steps = enumerate(model.trace, 1)
            say("\n".join(f"Iteration {i}: log-likelihood = {value:.6f}" for i, value in steps))
        try:  # Files come first, so that a reader who stops early costs none of them.
            self._write_files(result, model, data)
        except InputError:
            self.print(result)
            raise
        self.print(result)
        return 0 if getattr(model, "converged", True) else EXIT_NOT_CONVERGED

    def print(self, result: Any) -> None:
        """Print the result, unless data are going to standard output; then its warnings."""
        if "-" not in (self.given.get("out"), self.given.get("test_out")):
            self._print(result)
        warn(result.warnings)

    def print_rows(self, rows: pd.DataFrame) -> None:
        """Print a table of data. As CSV it is streamed, since it may be large."""
        if self.view.format == "csv":
            write_frame(rows, "-")
        else:
            self._print(rows)

    def _print(self, result: Any) -> None:
        view = replace(self.view, width=get_terminal_size().columns, styled=_takes_styles())
        if (source := self.given.get("source")) and source.origin:
            view = replace(view, origin=f"{source.name}, {source.origin}")
        write(render(result, view), None if view.format == "table" else "utf-8")

    def _write_files(self, result: Any, model: Any, data: pd.DataFrame | None) -> None:
        given = self.given
        if given.get("save"):
            save(model, given["save"])
        self.write_estimates(model)
        if self._writer and isinstance(model, Fit) and data is not None:
            self.write_columns(new_columns(model, data, **pick(given, *NEW_COLUMNS, JOBS)))
        if given.get("plot"):
            figure = plot(result, data, level=self.view.level, **pick(given, JOBS, *TITLES))
            save_figure(figure, given["plot"])
        if given.get("covariance"):
            write_frame(covariance(model, data).reset_index(), given["covariance"])

    def write_estimates(self, result: Any) -> None:
        """The file of `--estimates`, if there is one."""
        if self.given.get("estimates"):
            write_frame(views_of(result).frame(result, self.view), self.given["estimates"])


def _class_count(specification: Specification, data: pd.DataFrame | None) -> int:
    """As far as it is known before the fit. The writer checks the names again."""
    if specification.k or len(specification.initial) > 1:
        return specification.k or len(specification.initial)
    labels = next(iter(specification.initial), specification.labels)
    return max(2, data[labels].nunique() if labels and data is not None else 0)


def _takes_styles() -> bool:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if plain or not sys.stdout.isatty():
        return False
    if sys.platform == "win32":  # Its console shows the codes as text until it is told otherwise.
        from colorama import just_fix_windows_console

        just_fix_windows_console()
    return True

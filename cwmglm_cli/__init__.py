"""Cluster-weighted models: mixtures of GLMs with random covariates.

Each command is a function of a pandas DataFrame. Start with `read`, `fit` and `show`. Names load on
first use, so that the command line starts without numpy or pandas.
"""

from cwmglm_cli.core.version import __version__ as __version__
lazy from cwmglm_cli.api.display import show
lazy from cwmglm_cli.api.dp import dp
lazy from cwmglm_cli.api.fitting import fit, select
lazy from cwmglm_cli.api.imputation import impute
lazy from cwmglm_cli.api.inference import bootstrap, compare
lazy from cwmglm_cli.api.journal import table
lazy from cwmglm_cli.api.plots import plot, report, save_figure
lazy from cwmglm_cli.api.postestimation import covariance, lincom, margins, relate, test
lazy from cwmglm_cli.api.prediction import new_columns, predict
lazy from cwmglm_cli.api.reading import read
lazy from cwmglm_cli.api.simulation import simulate
lazy from cwmglm_cli.core.derived import Derived
lazy from cwmglm_cli.core.dp.posterior import DPResult
lazy from cwmglm_cli.core.dp.results import DPFit
lazy from cwmglm_cli.core.errors import CwmglmError, FitError, InputError
lazy from cwmglm_cli.core.results import Fit, Ranking
lazy from cwmglm_cli.files.models import load, save

__all__ = [
    "CwmglmError",
    "DPFit",
    "DPResult",
    "Derived",
    "Fit",
    "FitError",
    "InputError",
    "Ranking",
    "bootstrap",
    "compare",
    "covariance",
    "dp",
    "fit",
    "impute",
    "lincom",
    "load",
    "margins",
    "new_columns",
    "plot",
    "predict",
    "read",
    "relate",
    "report",
    "save",
    "save_figure",
    "select",
    "show",
    "simulate",
    "table",
    "test",
]

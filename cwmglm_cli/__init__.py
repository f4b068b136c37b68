"""Cluster-weighted models: mixtures of GLMs with random covariates.

Each command is a function of a pandas DataFrame. Start with `read`, `fit` and `show`. Names load on
first use, so that the command line starts without numpy or pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cwmglm_cli.core.version import __version__ as __version__

if TYPE_CHECKING:
    from cwmglm_cli.api.display import show as show
    from cwmglm_cli.api.dp import dp as dp
    from cwmglm_cli.api.fitting import fit as fit
    from cwmglm_cli.api.fitting import select as select
    from cwmglm_cli.api.imputation import impute as impute
    from cwmglm_cli.api.inference import bootstrap as bootstrap
    from cwmglm_cli.api.inference import compare as compare
    from cwmglm_cli.api.journal import table as table
    from cwmglm_cli.api.plots import plot as plot
    from cwmglm_cli.api.plots import report as report
    from cwmglm_cli.api.plots import save_figure as save_figure
    from cwmglm_cli.api.postestimation import covariance as covariance
    from cwmglm_cli.api.postestimation import lincom as lincom
    from cwmglm_cli.api.postestimation import margins as margins
    from cwmglm_cli.api.postestimation import relate as relate
    from cwmglm_cli.api.postestimation import test as test
    from cwmglm_cli.api.prediction import new_columns as new_columns
    from cwmglm_cli.api.prediction import predict as predict
    from cwmglm_cli.api.reading import read as read
    from cwmglm_cli.api.simulation import simulate as simulate
    from cwmglm_cli.core.derived import Derived as Derived
    from cwmglm_cli.core.dp.posterior import DPResult as DPResult
    from cwmglm_cli.core.dp.results import DPFit as DPFit
    from cwmglm_cli.core.errors import CwmglmError as CwmglmError
    from cwmglm_cli.core.errors import FitError as FitError
    from cwmglm_cli.core.errors import InputError as InputError
    from cwmglm_cli.core.results import Fit as Fit
    from cwmglm_cli.core.results import Ranking as Ranking
    from cwmglm_cli.files.models import load as load
    from cwmglm_cli.files.models import save as save

_HOMES = {
    "read": "api.reading",
    "show": "api.display",
    "fit": "api.fitting",
    "select": "api.fitting",
    "bootstrap": "api.inference",
    "compare": "api.inference",
    "covariance": "api.postestimation",
    "lincom": "api.postestimation",
    "margins": "api.postestimation",
    "relate": "api.postestimation",
    "test": "api.postestimation",
    "table": "api.journal",
    "Derived": "core.derived",
    "plot": "api.plots",
    "report": "api.plots",
    "save_figure": "api.plots",
    "impute": "api.imputation",
    "dp": "api.dp",
    "new_columns": "api.prediction",
    "predict": "api.prediction",
    "simulate": "api.simulation",
    "CwmglmError": "core.errors",
    "FitError": "core.errors",
    "InputError": "core.errors",
    "Fit": "core.results",
    "DPFit": "core.dp.results",
    "DPResult": "core.dp.posterior",
    "Ranking": "core.results",
    "load": "files.models",
    "save": "files.models",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]

"""Helpers that several test modules share."""

from functools import cache
from pathlib import Path

import pandas as pd

from cwmglm_cli.api.reading import reading_of
from cwmglm_cli.files.reading import DataFile

ROOT = Path(__file__).resolve().parent.parent
COVID = {
    "y": "los",
    "family": "poisson",
    "xnormal": "admday age mortrisk",
    "xpoisson": "n1",
    "xbinomial": "female",
}
MEASUREMENTS = "bill_length_mm bill_depth_mm flipper_length_mm body_mass_g"


@cache
def _read(path):
    if path.suffix == ".dta":
        return pd.read_stata(path, convert_categoricals=False)
    return pd.read_csv(path)


def read(path):
    """A data file as pandas reads it, so that our readers play no part."""
    return _read(path).copy()


def open_data(path, hints=(), **options):
    """A file as a command opens it."""
    return DataFile(path, reading_of(options, hints))


def admissions():
    return read(ROOT / "data/admissions.dta")


def penguins():
    return read(ROOT / "data/penguins.csv").dropna().reset_index(drop=True)


def estimates(fit, block, field="estimate", class_=1):
    """One class's numbers in one block, by term."""
    return {
        parameter.term: getattr(parameter, field)
        for parameter in fit.parameters
        if parameter.block == block and parameter.class_ == class_
    }


def recovery():
    return read(ROOT / "data/recovery.csv")


def parameter_table(fit):
    """`estimates` without the classes' mean responses, which follow from the rest."""
    return fit.estimates.query("block != 'response'")

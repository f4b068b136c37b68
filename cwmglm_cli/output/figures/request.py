"""What a user may ask of a figure, besides its kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cwmglm_cli.core.codebook import Variable
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.stata.settings import settings, words_of
from cwmglm_cli.stata.varlist import Varlist, expand_varlist

OWN_MEANS, OVERALL_MEANS = "class", "mean"
"""The words of `at` that say where the regressors that it does not name are held."""


@dataclass(frozen=True)
class Request:
    """Fields are named as the options are."""

    against: str | None = None
    at: Varlist | Mapping[str, float | str] | None = None
    variables: Varlist | None = None
    level: float = 95
    eform: bool = False
    title: str | None = None
    xtitle: str | None = None
    ytitle: str | None = None

    def chosen(self, names: Sequence[str]) -> list[str]:
        """Those of `names` that `variables` lists, or all of them."""
        if not self.variables:
            return list(names)
        try:
            return list(expand_varlist(self.variables, names)) or list(names)
        except InputError as error:
            listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
            cause = str(error).partition(" The data have:")[0]
            raise InputError(f"--variables can name {listed} in this figure. {cause}") from None

    @property
    def means(self) -> str | None:
        """Which means `at` asks for, if any."""
        asked = {OWN_MEANS, OVERALL_MEANS}.intersection(words_of(self.at))
        if len(asked) > 1:
            raise InputError(f"--at takes {OWN_MEANS} or {OVERALL_MEANS}, not both.")
        return next(iter(asked), None)

    def settings(self, variables: Mapping[str, Variable]) -> dict[str, float]:
        """The values that `at` gives."""
        found = settings(self.at, variables, (OWN_MEANS, OVERALL_MEANS))
        for name in (name for name, values in found.items() if len(values) > 1):
            raise InputError(
                f"In a figure --at takes one value of {name}. `margins` takes several."
            )
        return {name: value for name, (value,) in found.items()}

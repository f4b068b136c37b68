"""A line of Jones and Nagin's `traj`, as the options that give the same model."""

from collections.abc import Callable
from typing import Any

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.stata.fmm import OwnOption
from cwmglm_cli.stata.parsing import excerpt
from cwmglm_cli.stata.values import orders, put

_RENAMED = {"var": "y", "indep": "time", "risk": "concomitant", "weight": "pweight"}
_RENAMED |= {"min": "ll", "max": "ul"}
_FAMILIES = {"cnorm": "gaussian", "zip": "poisson", "logit": "binomial", "beta": "beta"}
_OWN = ("model", "iorder", "sigmabygroup")
_INSTEAD = {
    "tcov": "Name the columns' stub in x(): x(dose) for dose1 to dose7.",
    "expos": "Name the columns' stub in exposure().",
    "start": "Leave it out: the search needs no starting values.",
    **dict.fromkeys(
        ("dropout", "dcov", "obsmar", "var2", "model2", "multgroups", "outcome", "refgroup"), ""
    ),
}


def parse_traj(text: str, clauses: Callable[[str, OwnOption], dict[str, Any]]) -> dict[str, Any]:
    """`text` follows the command's name."""
    own: dict[str, str] = {}

    def own_option(word: str, argument: str | None) -> dict[str, Any] | None:
        if (word := word.lower()) in _INSTEAD:
            raise InputError(f"traj's {word}() is not offered. {_INSTEAD[word]}".strip())
        if word in _RENAMED:
            return {_RENAMED[word]: argument or ""}
        if word in _OWN:
            own[word] = (argument or "").strip().lower()
        return {} if word in (*_OWN, "detail") else None

    options = clauses(text, own_option)
    if (model := own.get("model")) not in _FAMILIES or not {"y", "time", "order"} <= {*options}:
        raise InputError(
            "A traj line needs var(), indep(), order() and model(), which is cnorm, zip, logit or "
            f"beta{f', not {excerpt(model)}' if model and model not in _FAMILIES else ''}."
        )
    inflation = set() if own.get("iorder", "-1") == "-1" else {*orders(own["iorder"], "iorder")}
    if inflation and (model != "zip" or len(inflation) > 1):
        raise InputError("iorder() takes one order for all groups, with model(zip).")
    put(options, "family", "zip" if inflation else _FAMILIES[model])
    if order := max(inflation, default=0):
        put(options, "inflate", "##".join([f"c.{options['time']}"] * order))
    if model == "cnorm":
        options = (
            {"ll": 0} | options | ({} if "sigmabygroup" in own else {"equal_dispersion": True})
        )
    return {"k": len(orders(options["order"]))} | options

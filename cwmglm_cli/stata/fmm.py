"""Stata's `fmm` prefix, as options. Each component is an estimator with its own options.

fmm 2, lcprob(z) lcinvariant(coef): poisson y x
fmm: (pointmass y) (poisson y x)
"""

import re
from collections.abc import Callable
from typing import Any

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.stata.parsing import abbreviates, excerpt, spell
from cwmglm_cli.stata.values import number, put, words

Options = dict[str, Any]
OwnOption = Callable[[str, str | None], Options | None]
"""What an option and its argument mean in one place; None if they mean what they usually do."""
Reader = Callable[[str, OwnOption], Options]
"""Reads `variables [if] [in] [weight], options`."""

_ESTIMATORS: dict[str, Options] = {
    "REGress": {"family": "gaussian"},
    "TOBit": {"family": "gaussian"},
    "LOGIT": {"family": "binomial"},
    "PROBit": {"family": "binomial", "link": "probit"},
    "CLOGLOG": {"family": "binomial", "link": "cloglog"},
    "OLOGit": {"family": "ordinal"},
    "OPROBit": {"family": "ordinal", "link": "probit"},
    "MLOGit": {"family": "multinomial"},
    "POISSON": {"family": "poisson"},
    "NBREG": {"family": "nbinomial"},
    "TPOISSON": {"family": "poisson", "truncate": 0},
    "BETAREG": {"family": "beta"},
    "GLM": {"family": "gaussian"},
    "STREG": {"y": "_t", "event": "_d"},
    "POINTMASS": {"pointmass": 0},
}
_DISTRIBUTIONS = {"Weibull": "weibull", "LOGNormal": "lognormal", "LNormal": "lognormal"}
_DISTRIBUTIONS |= {"GAMma": "gamma"}
_NOT_OFFERED = {
    "streg": {"SHared": "", "FRailty": "", "STrata": "", "ANCillary": ": see --dispersion"},
    "mlogit": {"Baseoutcome": ": the base is the first level"},
    "betareg": {"SCale": ": give its terms to --dispersion, whose signs are the opposite"},
}
# These steer Stata's search or its display, and change no model.
_IGNORED = (
    *("STARTValues", "EMopts", "DIFficult", "TECHnique", "NOHEADer", "NODVHEADer"),
    *("NOCNSReport", "NOHR", "LCLabel"),
)


class TermsByClass(tuple[str | None, ...]):
    """Each component's regressors, with `_cons` if it has an intercept; None for a point mass."""


def parse_fmm(text: str, read: Reader) -> Options:
    """The options of the text that follows the word `fmm`."""
    head, *rest = _outside_brackets(text, ":")
    if len(rest) != 1:
        raise InputError("An fmm line has one colon, as in 'fmm 2: regress y x'.")
    [(count, head)] = re.findall(r"(?s)\A\s*(\d*)(.*)", head)
    options = read(head, _prefix_option)
    if "y" in options:
        raise InputError(f"fmm takes a number of classes, not '{excerpt(options['y'])}'.")
    if rest[0].strip().startswith("("):
        texts = [part.strip() for part in _outside_brackets(rest[0], " \t\r\n") if part.strip()]
        texts = [one for part in texts for one in _adjacent_groups(part)]
        model = _merged([_component(one, read) for one in texts], len(texts))
    else:
        model, count = _merged([_component(rest[0], read)], 0), count or "1"
    for option, value in (*model.items(), *[("k", count)] * bool(count)):
        put(options, option, value)
    return _with_invariants(options)


def _outside_brackets(text: str, separators: str) -> list[str]:
    """Split, but not within brackets or quotes."""
    pieces, depth = [""], 0
    for token in re.findall(r'(?s)"[^"]*"|.', text):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token in separators:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def _adjacent_groups(text: str) -> list[str]:
    """The contents of `(a)` or `(a)(b)`."""
    *groups, after = _outside_brackets(text, ")")
    if after or not all(group.startswith("(") for group in groups):
        raise InputError(f"Each component of fmm goes in brackets: see '{excerpt(text)}'.")
    return [group[1:] for group in groups]


def _prefix_option(word: str, argument: str | None) -> Options | None:
    if any(abbreviates(word, ignored) for ignored in _IGNORED):
        return {}
    if abbreviates(word, "LCPRob") and argument:
        return {"concomitant": argument}
    if abbreviates(word, "LCINvariant") and argument:
        return {"lcinvariant": argument}
    if abbreviates(word, "CONSTraints"):
        raise InputError("constraints() is not offered: see lcinvariant(), --shared and --omit.")
    if abbreviates(word, "LCBase") and argument:
        if argument != "1":
            raise InputError("lcbase() is not offered: class 1 is always the base.")
        return {}
    return None


def _component(text: str, read: Reader) -> Options:
    [(word, rest)] = re.findall(r"(?s)\A\s*([^\s,]*)(.*)", text)
    if not (short := next((short for short in _ESTIMATORS if abbreviates(word, short)), None)):
        raise InputError(
            f"fmm's estimator '{excerpt(word)}' is not offered. These are: "
            f"{', '.join(map(str.lower, _ESTIMATORS))}."
        )
    name = short.lower()
    rest = f"_t {rest}" if name == "streg" else rest
    options = _ESTIMATORS[short] | read(rest, lambda *given: _estimator_option(name, *given))
    if "y" not in options:
        raise InputError(f"{name} needs a response, as in 'fmm 2: {name} y x'.")
    if name == "streg" and "family" not in options:
        raise InputError("streg needs distribution(weibull), (lognormal) or (gamma).")
    if name == "tobit" and not {"ll", "ul"} & {*options}:
        raise InputError("tobit needs a limit: ll(#) or ul(#).")
    if options.get("family") == "weibull" and not options.pop("time", name != "streg"):
        raise InputError(
            "Weibull coefficients here are log time ratios, not log hazard ratios: add streg's "
            "option time. A log hazard ratio is -b/sigma."
        )
    options.pop("time", None)
    return options


def _estimator_option(estimator: str, word: str, argument: str | None) -> Options | None:
    value = argument or ""
    if estimator == "tobit" and word in ("ll", "ul") and not value:
        raise InputError(f"Give tobit's limit as a number or a variable, as in {word}(0).")
    if estimator == "tpoisson" and word == "ll":
        return {"truncate": value or 0}
    if estimator == "pointmass" and abbreviates(word, "VALue"):
        return {"pointmass": value}
    if estimator == "nbreg" and abbreviates(word, "Dispersion"):
        kinds = {"Mean": "nbinomial", "Constant": "nb1"}
        if (family := spell(value, kinds)) not in kinds.values():
            raise InputError("nbreg takes dispersion(mean) or dispersion(constant).")
        return {"family": family}
    if estimator == "streg" and abbreviates(word, "Distribution"):
        if (family := spell(value, _DISTRIBUTIONS)) not in _DISTRIBUTIONS.values():
            raise InputError(f"streg's {excerpt(value)} is not offered: use weibull or lognormal.")
        return {"family": family}
    if estimator == "streg" and (abbreviates(word, "TIme") or abbreviates(word, "TRatio")):
        return {"time": True} | ({"eform": True} if word.lower().startswith("tr") else {})
    for short, advice in _NOT_OFFERED.get(estimator, {}).items():
        if abbreviates(word, short):
            raise InputError(f"{estimator}'s {short.lower()}() is not offered{advice}.")
    return _prefix_option(word, argument)


def _merged(components: list[Options], count: int) -> Options:
    """One model, in which the point mass is class 1 and each class has its own terms."""
    masses = [one for one in components if "pointmass" in one]
    others = [one for one in components if "pointmass" not in one]
    if len(masses) > 1 or not others:
        raise InputError("fmm takes one pointmass component at most, beside another estimator.")
    priors = [one.pop("concomitant", None) for one in components]
    if len({*filter(None, priors)}) > 1 or (any(priors) and priors.count(None) > 1):
        raise InputError("lcprob() must be the same for all classes: put it before the colon.")
    terms = [one.pop("x", "") + " _cons" * (not one.pop("noconstant", False)) for one in others]
    # Beside streg, the point mass names the failure variable.
    strays = [one for one in masses if one["y"] != others[0]["y"] and "event" not in others[0]]
    if strays or any(one != others[0] for one in others):
        raise InputError(
            "The components of fmm may differ in their regressors, but apart from a pointmass "
            "they need one response, one estimator and the same options."
        )
    if masses and "event" in others[0] and number("pointmass", masses[0]["pointmass"]) != 0:
        raise InputError("Beside streg, a pointmass is the class that never fails: use value(0).")
    model = others[0] | {"x": TermsByClass([None] * len(masses) + terms)}
    model |= {"pointmass": masses[0]["pointmass"]} if masses else {}
    model |= {"concomitant": next(filter(None, priors))} if any(priors) else {}
    return model | ({"k": count} if count else {})


def _with_invariants(options: Options) -> Options:
    names = {"coef": "coef", "cons": "cons", "errvar": "scale", "scale": "scale", "none": "none"}
    given = words(options.pop("lcinvariant", "none"))
    if unknown := [word for word in given if word not in (*names, "all")]:
        raise InputError(
            f"lcinvariant() takes {', '.join(names)} or all, not {excerpt(unknown[0])}."
        )
    held = {names[word] for word in (names if "all" in given else given)}
    shared = [own.removesuffix(" _cons") for own in options["x"] if own and "coef" in held]
    if text := " ".join([*shared, *["_cons"] * ("cons" in held)]).strip():
        options["shared"] = text
    return options | ({"equal_dispersion": True} if "scale" in held else {})

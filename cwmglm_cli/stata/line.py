"""A Stata command line, as pasted from a do-file, to options named as the flags are."""

import re
from collections.abc import Iterator
from typing import Any

from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.core.specification import COVARIANCE_MODELS, DECLARED, FAMILIES
from cwmglm_cli.stata.fmm import OwnOption, parse_fmm
from cwmglm_cli.stata.parsing import (
    Node,
    abbreviates,
    branches,
    check_length,
    excerpt,
    leaves,
    parse,
    source,
    spell,
)
from cwmglm_cli.stata.traj import parse_traj
from cwmglm_cli.stata.values import number, put, words
from cwmglm_cli.stata.vocabulary import (
    MODEL_OPTIONS,
    NUMBERS,
    OUTPUT_OPTIONS,
    READING_OPTIONS,
    SWITCHES,
)

_GRAMMAR = r"""
    start: variables? (condition | rows | weight)* ("," option*)*
    variables: _piece+
    condition: "if" text
    rows: "in" text
    weight: WEIGHT
    option: WORD ("(" argument ")")?
    text: _piece+
    argument: (_piece | "," | WEIGHT)*
    _piece: WORD | STRING | BRACKET | group
    group: "(" argument ")"
    WEIGHT.2: /\[\s*[A-Za-z]+\s*=[^\[\]]*\]/
    BRACKET: "["
    STRING: /"[^"]*"|`[^`'"]+`/
    WORD: /[^\s,()"`\[]+|`/
    %ignore /\s+/
"""
_ADVICE = "The form is: depvar indepvars [if] [in] [weight], options; check brackets and quotes."

# As in Stata's help, the capitals are the shortest spelling. Other options are spelt in full.
_ABBREVIATIONS = (
    *(declaration.short for declaration in DECLARED.values() if declaration.short),
    *("NOCLustertable", "NODEViance", "NOMARginal", "NOREGTable", "POSTerior"),
    *("Robust", "Level", "EForm", "NOLOg"),
)
_ALIASES = {"start": "initialize", "irr": "eform", "or": "eform", "delimiters": "delimiter"}
_FAMILIES = {
    **{"GAUssian": "gaussian", "Normal": "gaussian", "Poisson": "poisson", "GAMma": "gamma"},
    **{"Binomial": "binomial", "BErnoulli": "binomial", "NBinomial": "nbinomial"},
    **{"IGaussian": "igaussian", "INormal": "igaussian", "MULTinomial": "multinomial"},
}
_LINKS = {
    **{"Identity": "identity", "LOG": "log", "Logit": "logit", "Probit": "probit"},
    **{"Cloglog": "cloglog", "INVerse": "inverse", "RECiprocal": "inverse"},
}
_POWER_LINKS = {"-1": "inverse", "0": "log", "1": "identity"}
_VCES = {"Robust": "robust", "CLuster": "cluster"}
_WEIGHTS = {"FWeights": "fweight", "FREQuency": "fweight", "PWeights": "pweight"}
_HARMLESS_PREFIXES = ("QUIetly", "Noisily", "CAPture", "XI")


def parse_line(line: str) -> dict[str, Any]:
    """The model and output options that a line gives."""
    check_length(line, "the Stata line")
    command, text = _without_command(_without_comments(line))
    refuse_macros(text)
    if command == "cwmglm":
        return _clauses(text, lambda *_: None)
    return (parse_fmm if command == "fmm" else parse_traj)(text, _clauses)


def _clauses(text: str, own_option: OwnOption) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for node in branches(parse(_GRAMMAR, text, "the Stata line", _ADVICE)):
        for option, value in _clause(node, text, own_option):
            if option == "vcov" and option in options:
                options[option] += f" {value}"  # several models are a list, for `select`
            else:
                put(options, option, value)
    return options


def refuse_macros(text: str) -> None:
    if macro := re.search(r"`\w+'|(?<![\w$])\$\{?[A-Za-z_]\w*\}?", re.sub(r'"[^"]*"', "", text)):
        raise InputError(f"{excerpt(macro[0])} is a Stata macro: write out its contents instead.")


def _without_comments(line: str) -> str:
    line = re.sub(r"\A(?:\s*+\*.*\n)+", "", line)
    if line.lstrip().startswith(". "):  # from a log, where `>` marks each further line
        line = re.sub(r"(///.*\n)> |\r?\n> ", lambda match: match[1] or "", line)
    # A `///` with no line after it lost its line break in pasting: what follows is not a comment.
    comment = r"/\*(?s:.*?)(?:\*/|\Z)|(?<!\S)(?:///(?:.*\n)?|//.*)|(?<=,)///(?:.*\n)?"
    line = re.sub(rf'("[^"]*")|{comment}', lambda match: match[1] or " ", line)
    return line.strip().removeprefix(". ").removesuffix(";")


def _without_command(text: str) -> tuple[str, str]:
    """The command's name, and what follows it. A variable named fmm has no colon after it."""
    names = r"cwmglm(?![^\s,])|fmm(?![^\s,:\[])(?=[^:]*+:)"
    if re.search(r"\bindep\(", text):
        names += r"|traj(?![^\s,])"
    command = re.match(rf'([^"]*?)(?<![^\s:])({names})', text)
    if not command:
        return "cwmglm", re.sub(r"\A(?:quietly|noisily)\b\s*:?", "", text)
    prefixes = re.sub(r"\beststo\b[^:]{0,80}:", "", command[1])
    for prefix in prefixes.replace(":", " ").split():
        if not any(abbreviates(prefix, harmless) for harmless in _HARMLESS_PREFIXES):
            raise InputError(
                f"The prefix '{excerpt(command[1])}' is not supported. For groups use if; for "
                "survey weights, [pw=w] and vce(cluster v); to resample, `cwmglm bootstrap`."
            )
    return command[2], text[command.end() :]


def _clause(node: Node, text: str, own_option: OwnOption) -> Iterator[tuple[str, Any]]:
    inner = [source(branch, text) for branch in branches(node)]
    if node.data == "variables":
        [(response, regressors)] = re.findall(r'(?s)((?:"[^"]*"|\S)+)\s*(.*)', source(node, text))
        if formula := re.fullmatch(r"([^\s~]+)\s+~\s*(.+)|([^\s~]+)~(.+\+.+)", source(node, text)):
            left, right = filter(None, formula.groups())
            terms = " ".join(right.replace("+", " ").split())
            raise InputError(
                f"That is an R formula. Write the variables as Stata does, '{excerpt(left)} "
                f"{excerpt(terms)}', with i. before a factor and # for an interaction."
            )
        yield "y", response
        if regressors:
            yield "x", regressors
    elif node.data == "weight":
        yield _weight(leaves(node)[0])
    elif node.data == "option":
        given = str(leaves(node)[0]), inner[0] if inner else None
        yield from _option(*given) if (own := own_option(*given)) is None else own.items()
    else:
        yield "if_" if node.data == "condition" else "in_", inner[0]


def _weight(clause: str) -> tuple[str, str]:
    kind, variable = (part.strip() for part in clause[1:-1].split("=", 1))
    if (option := spell(kind, _WEIGHTS)) not in _WEIGHTS.values():
        raise InputError(
            f"{excerpt(clause)} is not supported: use [fw=n] for frequencies or [pw=w] for "
            "sampling weights."
        )
    return option, variable


def _option(word: str, argument: str | None) -> Iterator[tuple[str, Any]]:
    name = _option_name(word)
    bare = {"nolog": ("log", False), "robust": ("vce", "robust")}
    bare |= {switch: (switch, True) for switch in SWITCHES}
    bare |= {model.lower(): ("vcov", model) for model in COVARIANCE_MODELS}
    if name in bare:
        if argument is not None:
            raise InputError(f"The option {word} takes no value: remove the brackets after it.")
        yield bare[name]
    elif argument is None:
        raise InputError(f"The option {word} needs a value in brackets: {name}(...).")
    elif name == "family":
        yield from _family(argument)
    elif name == "link":
        power = re.fullmatch(r"pow(?:er?)?\s+(-1|0|1)", argument)
        yield name, _POWER_LINKS[power[1]] if power else spell(argument, _LINKS)
    elif name == "vce" and argument:
        kind, *variable = argument.split(maxsplit=1)
        yield name, spell(kind, _VCES)
        yield from (("cluster", cluster) for cluster in variable)
    elif argument:  # as in Stata, empty brackets leave the option out
        yield name, number(name, argument) if name in NUMBERS else argument


def _option_name(word: str) -> str:
    names = [
        name
        for name in (*MODEL_OPTIONS, *OUTPUT_OPTIONS, *READING_OPTIONS)
        if not name.endswith("_")
    ]
    names += ["nolog", "robust", *map(str.lower, COVARIANCE_MODELS)]
    name = spell(word.replace("-", "_"), {short: short.lower() for short in _ABBREVIATIONS})
    name = (_ALIASES | {own.replace("_", ""): own for own in names}).get(name.lower(), name.lower())
    if name in ("if", "in"):
        raise InputError(f"In a Stata line, '{name}' goes before the comma.")
    if name not in names:
        raise InputError(f"'{excerpt(word)}' is not an option.{did_you_mean(excerpt(word), names)}")
    return name


def _family(argument: str) -> Iterator[tuple[str, str]]:
    given = words(argument)
    families = [spell(word, _FAMILIES) for word in given]
    if len(given) == 2 and families[0] == "binomial" and given[1].lower() not in FAMILIES:
        yield "trials", given[1]
        families.pop()
    elif families in (["nbinomial", "ml"], ["nbinomial", "mean"]):
        families.pop()
    elif families == ["nbinomial", "constant"]:
        families = ["nb1"]
    if families:
        yield "family", " ".join(families)

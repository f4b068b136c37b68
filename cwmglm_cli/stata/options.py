"""From what users give, as flags, keywords or a Stata line, to a specification."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from cwmglm_cli.core.errors import InputError, did_you_mean
from cwmglm_cli.core.imputation_numbers import number_columns
from cwmglm_cli.core.specification import (
    COVARIANCE_MODELS,
    FAMILIES,
    Specification,
    options_of,
    whole_number,
)
from cwmglm_cli.core.terms import check_one_form, variables_of
from cwmglm_cli.stata import vocabulary
from cwmglm_cli.stata.expression import is_expression, variables_in, with_full_names
from cwmglm_cli.stata.flags import implied
from cwmglm_cli.stata.fmm import TermsByClass
from cwmglm_cli.stata.line import parse_line
from cwmglm_cli.stata.terms import (
    OPERATOR,
    class_terms,
    expand_terms,
    term_text,
    terms_with_intercept,
)
from cwmglm_cli.stata.values import choices, class_counts, number, orders, put, words
from cwmglm_cli.stata.varlist import (
    NAME,
    QUOTED,
    Columns,
    Varlist,
    listed,
    texts,
    unquote,
)
from cwmglm_cli.stata.wide import as_long

DEFAULT_CLASS_COUNTS, DEFAULT_ORDERS = "1/5", "0/3"


def merge_line(
    line: str | None, options: Mapping[str, Any], *, reads: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's options that a Stata line and the flags give together, and the other options.

    Only a command that `reads` a file takes the options for that.
    """
    others = (*vocabulary.OUTPUT_OPTIONS, *vocabulary.READING_OPTIONS)
    merged = _given(options, (*vocabulary.MODEL_OPTIONS, *others))
    if line is not None and not isinstance(line, str):
        raise InputError("The Stata line must be text, such as 'los age, k(2) xnormal(age)'.")
    if line and line.strip():
        from_line = parse_line(line)
        for option, value in from_line.items():
            put(merged, option, value)
        if "y" in from_line:
            merged.setdefault("x", "_cons")
    output = {name: merged.pop(name) for name in others if name in merged}
    if not reads and (names := [name for name in vocabulary.READING_OPTIONS if name in output]):
        raise InputError(
            f"{names[0]} says how to read a file: call read(path, {names[0]}=...) first."
        )
    if "level" in output:
        output["level"] = number("level", output["level"])
    return merged, output


def name_hints(options: Mapping[str, Any]) -> list[str]:
    """The words in the options that may be column names, before the columns are known."""
    hints: list[str] = []
    for option in options_of("variable", "variables", "terms", "amount"):
        for text in listed(options.get(option)):
            if isinstance(text, str):
                hints += map(unquote, re.findall(NAME, re.sub(rf"(?<![\w.]){OPERATOR}", "", text)))
    return [
        hint
        for hint in dict.fromkeys(hints)
        if hint not in ("", "none", "_cons", "_all") and not hint.isdecimal()
    ]


def specify(options: Mapping[str, Any], columns: Sequence[str]) -> Specification:
    """The one model that `options` describe, in the names that `columns` have."""
    given = _given(options, vocabulary.MODEL_OPTIONS)
    for option, values in _grid(given).items():
        if len(values) > 1:
            raise InputError(
                f"--{option} takes one value here, but got {len(values)}. "
                "To compare several, use `select`."
            )
        given[option] = values[0]
    return _specification(given, columns)


def specify_grid(
    options: Mapping[str, Any], columns: Sequence[str]
) -> tuple[Specification, tuple[int, ...], tuple[str, ...], tuple[str, ...]]:
    """For `select`: its first model, and the class counts, covariance models and families."""
    defaults = {"k": DEFAULT_CLASS_COUNTS, "vcov": "all", "family": Specification.family}
    given = defaults | _given(options, vocabulary.MODEL_OPTIONS)
    for option in (option for option in ("rival", "pool") if option in given):
        raise InputError(
            f"--{option} is an option of fit: give it the k and the other choices there."
        )
    grid = _grid(given)
    if "time" in given:
        given["order"] = max(order_grid(given))
    first = _specification(given | {option: values[0] for option, values in grid.items()}, columns)
    return first, grid["k"], grid["vcov"], grid["family"]


def order_grid(options: Mapping[str, Any]) -> list[int]:
    """For `select`: the orders that a class's polynomial may have."""
    if options.get("time") is None:
        return []
    return sorted({*orders(DEFAULT_ORDERS if options.get("order") is None else options["order"])})


def needed_columns(specification: Specification, columns: Sequence[str]) -> list[str]:
    """Every column that fitting reads, including those in the `if` expression."""
    tested = variables_in(specification.if_, Columns(columns)) if specification.if_ else []
    names = specification.columns
    if (weight := specification.weight) and weight not in columns and is_expression(weight):
        names[names.index(weight) : names.index(weight) + 1] = variables_in(
            weight, Columns(columns)
        )
    return list(dict.fromkeys([*names, *tested, *number_columns(columns)]))


def _given(options: Mapping[str, Any], known: Sequence[str]) -> dict[str, Any]:
    """The options that have a value, under their main names."""
    given: dict[str, Any] = {}
    for option, value in options.items():
        if option not in known:
            raise InputError(f"'{option}' is not an option.{did_you_mean(option, known)}")
        if option in vocabulary.SWITCHES and value is not None:
            if listed(value) not in ([True], [False]):
                raise InputError(f"{option} must be True or False, not {value!r}.")
            value = True if value else None
        if value is not None:
            put(given, "initialize" if option == "start" else option, value)
    return given


def _grid(given: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """The values of those options that `select` can vary."""
    grid: dict[str, tuple[Any, ...]] = {}
    if "k" in given:
        grid["k"] = class_counts(given["k"])
    if "vcov" in given:
        models = choices("vcov", given["vcov"], (*COVARIANCE_MODELS, "all"))
        grid["vcov"] = COVARIANCE_MODELS if "all" in models else models
    if "family" in given:
        grid["family"] = choices("family", given["family"], FAMILIES)
    return grid


def _specification(given: Mapping[str, Any], names: Sequence[str]) -> Specification:
    given, layout = as_long(given, Columns(names), name_hints(given))
    if layout:
        names = list(dict.fromkeys([*names, *dict(layout["wide"]), given["time"]]))
    columns = Columns(names)
    settings = {
        option: _one_variable(option, given[option], columns)
        for option in options_of("variable")
        if option in given
    }
    columns.response = settings.get("y")
    resolved: dict[str, Any] = settings | layout
    for option, value in given.items():
        if option == "xbinomial":
            trials = _binomial_covariates(value, columns)
            resolved |= {option: tuple(trials), "xbinomial_trials": tuple(trials.values())}
        elif option == "x" and isinstance(value, TermsByClass):
            resolved |= _terms_by_class(value, columns)
        elif option not in settings:
            resolved[option] = _resolve(option, value, columns)
    if (resolved.get("y"), resolved.get("event")) == ("_t", "_d") and "_t0" in names:
        resolved["entry"] = "_t0"
    if "cluster" in resolved and str(resolved.get("vce")).lower() == "robust":
        del resolved["vce"]
    return Specification(**implied(resolved) | resolved)


def _terms_by_class(given: TermsByClass, columns: Columns) -> dict[str, Any]:
    """All the classes' terms, and those that each lacks."""
    every = terms_with_intercept([own for own in given if own is not None], columns)
    lacking = []
    if len({*filter(None, given)}) > 1:
        check_one_form(every)
    for j, own in ((j, own) for j, own in enumerate(given, 1) if own is not None):
        held = set(map(variables_of, terms_with_intercept(own, columns)))
        lacking += [(j, term) for term in every if variables_of(term) not in held]
    options: dict[str, Any] = {"x": tuple(filter(None, every))}
    return (
        options
        | ({"omit": tuple(lacking)} if lacking else {})
        | ({} if () in every else {"noconstant": True})
    )


def _one_variable(option: str, value: Any, columns: Columns) -> str:
    """A weight may be an expression, which then stands for a variable."""
    try:
        return columns.single(option, value)
    except InputError:
        if not (option.endswith("weight") and isinstance(value, str) and is_expression(value)):
            raise
    return with_full_names(value, columns)


def _resolve(option: str, value: Any, columns: Columns) -> object:
    if option == "shared":
        return terms_with_intercept(value, columns)
    if option == "random":
        wanted = terms_with_intercept(value, columns)
        return tuple(dict.fromkeys([(), *wanted])) if wanted else ()
    if option == "order":
        return orders(value)
    if option in options_of("class terms"):
        return class_terms(value, columns)
    if option in options_of("terms"):
        return expand_terms(value, columns)
    if option == "xmultinomial":
        return _categorical_covariates(value, columns)
    if option in options_of("variables"):
        return columns.expand(value)
    if option in vocabulary.NUMBERS:
        return number(option, value)
    if option == "trials":
        return _trials(option, value, columns)
    if option in options_of("amount"):
        return columns.single(option, value) if _is_name(value, columns) else number(option, value)
    if option == "if_":
        return with_full_names(str(value), columns) if str(value).strip() else None
    if option == "in_":
        return " ".join(words(value)) or None
    return value


def _categorical_covariates(value: Varlist, columns: Columns) -> tuple[str, ...]:
    """Stata users write these with or without `i.`."""
    terms = expand_terms(value, columns)
    if interaction := next((term for term in terms if len(term) > 1), None):
        raise InputError(f"--xmultinomial takes variables; put {term_text(interaction)} in --x.")
    return tuple(dict.fromkeys(atom.variable for (atom,) in terms))


def _binomial_covariates(value: Varlist, columns: Columns) -> dict[str, int | str]:
    """Each variable with its trials."""
    covariates: dict[str, int | str] = {}
    # Stata users write a 0/1 variable with or without `i.`; a name that begins so gets quotes.
    prefix = rf"({QUOTED})|(?<![^\s,])i\."
    plain = [re.sub(prefix, r"\1", columns.protect(text)) for text in texts(value)]
    for span, written in columns.items(plain):
        trials = _trials("xbinomial trials", unquote(written), columns) if written else 1
        for name in columns.span(span):
            if covariates.setdefault(name, trials) != trials:
                raise InputError(f"--xbinomial gives {name} two different numbers of trials.")
    return covariates


def _is_name(value: Any, columns: Columns) -> bool:
    numeral = r"[\s\d.+-]+|\s*[+-]?[\d.]+[eE][+-]?\d+\s*"
    return isinstance(value, str) and (value in columns or not re.fullmatch(numeral, value))


def _trials(option: str, value: Any, columns: Columns) -> int | str:
    if _is_name(value, columns):
        return columns.single(option, value)
    return whole_number(option, number(option, value), 1, 2**53)

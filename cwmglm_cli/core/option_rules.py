"""Which options go together."""

from collections.abc import Iterator, Sequence

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.terms import check_constraints, powers
lazy from cwmglm_cli.core.specification import Specification

_NOT_WITH_RANDOM = ("ll", "ul", "hurdle", "pointmass", "dispersion")


def check_options(s: Specification, equations: Sequence[str], of_response: Sequence[str]) -> None:
    """Refuse the first conflict. The lists name the options that hold terms, and that need `y`."""
    for problem in _repeated_problems(s):
        raise InputError(problem)
    _check_roles(s, equations)
    _check_combinations(s, of_response)
    _check_constraints(s)


def _check_roles(s: Specification, equations: Sequence[str]) -> None:
    if s.y is None and not s.covariates:
        raise InputError(
            "Nothing to model: give a response with --y, or covariates with --xnormal, "
            "--xbinomial, --xmultinomial or --xpoisson."
        )
    roles = {s.y: "--y"}
    for name in ("xnormal", "xpoisson", "xbinomial", "xmultinomial"):
        for variable in getattr(s, name):
            if variable in roles:
                raise InputError(
                    f"{variable} is given two distributions, by {roles[variable]} and --{name}."
                )
            roles[variable] = f"--{name}"
    for name in equations:
        if any(atom.variable == s.y for term in getattr(s, name) for atom in term):
            raise InputError(f"{s.y} is the response, so it cannot be in --{name}.")
    for name in ("ll", "ul", "event"):
        if isinstance(own := getattr(s, name), str) and own in roles:
            raise InputError(f"{own} is in {roles[own]}, so it cannot be in --{name}.")
    if any(atom.variable == s.event for atom in s.atoms):
        raise InputError(f"{s.event} is part of the outcome, so it cannot be a regressor.")
    for name in (atom.variable for term in s.concomitant for atom in term):
        if name in roles:
            raise InputError(
                f"{name} is in both --concomitant and {roles[name]}. The priors can depend "
                "on a variable or the classes can model it, but not both."
            )


def _check_combinations(s: Specification, of_response: Sequence[str]) -> None:
    for name in of_response if s.y is None else ():
        if s.has(name):
            raise InputError(f"--{name.replace('_', '-')} needs a response: give one with --y.")
    for first, second in (
        *(("fweight", "pweight"), ("concomitant", "equal_prior"), ("hurdle", "truncate")),
        *(("hurdle", "ll"), ("hurdle", "event"), ("event", "ll"), ("event", "ul")),
    ):
        if s.has(first) and s.has(second):
            raise InputError(f"--{first} and --{second.replace('_', '-')} exclude each other.")
    if (s.initialize == "custom") != bool(s.initial):
        raise InputError("--initialize custom and --initial VARS go together.")
    for name in (one for one in ("rival", "truth", "random") if s.pool and s.has(one)):
        raise InputError(f"--pool cannot be combined with --{name}.")
    if s.rival and s.initial:
        raise InputError("--rival needs a search, and --initial follows a single start.")
    if (s.vce == "cluster") != bool(s.cluster):
        raise InputError("--vce cluster and --cluster VAR go together.")
    if s.pweight and s.vce in ("oim", "conditional"):
        raise InputError(f"--vce {s.vce} is not valid with --pweight: use robust or cluster.")


def _check_constraints(s: Specification) -> None:
    check_constraints(s.terms, s.shared, s.omit, s.noconstant)
    if s.pointmass is not None and any(number == 1 for number, _ in s.omit):
        raise InputError("Class 1 is the point mass, and has no terms to --omit.")
    point, floor = s.pointmass, s.truncate
    if point is not None and floor is not None and point <= floor:
        raise InputError(f"--truncate {floor} hides the --pointmass at {point:g}.")


def _repeated_problems(s: Specification) -> Iterator[str]:
    for option in ("time", "random"):
        if s.has(option) and not s.repeated:
            yield f"--{option} needs --id, the variable that says which rows are one subject's."
    for option, needed in (("order", "time"), ("random_cov", "random")):
        if s.has(option) and not s.has(needed):
            yield f"--{option.replace('_', '-')} needs --{needed}."
    if s.id and s.id in s.likelihood_variables and s.id not in (s.labels, *s.initial):
        yield f"{s.id} identifies the subjects, so it cannot also be a variable of the model."
    if s.time and s.time in (s.y, s.event):
        yield f"{s.time} is part of the outcome, so it cannot be --time."
    if s.time:
        lacking = powers(s.time, max(map(len, s.x), default=0))[min(s.order) :]
        if any(term in lacking for term in s.x):
            yield f"--x has a power of {s.time} that is above a class's --order. Raise the order."
        as_factor = any(a.factor and a.variable == s.time for term in s.x for a in term)
        if as_factor and s.polynomial:
            yield f"--x has {s.time} as a factor, which leaves no polynomial. Add --order 0."
    if s.random and s.y:
        yield from _random_problems(s)


def _random_problems(s: Specification) -> Iterator[str]:
    advice = "Without --random, the classes alone describe how the subjects differ."
    if s.family != "gaussian":
        yield f"--random needs a gaussian response, not a {s.family} one. {advice}"
    if s.link not in (None, "identity"):
        yield f"--random needs the identity link, not {s.link}. {advice}"
    for option in filter(s.has, _NOT_WITH_RANDOM):
        yield f"--random cannot be combined with --{option}. {advice}"

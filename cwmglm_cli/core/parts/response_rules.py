"""Which options suit which families, and the family that they make together."""

from collections.abc import Iterator

from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.parts.families._hurdle import Hurdle
from cwmglm_cli.core.parts.families._truncated import Truncated
from cwmglm_cli.core.parts.family import CONTINUOUS, Family, load_family
from cwmglm_cli.core.specification import Specification

_LIMIT_NEEDS = {"positive": "above 0", "unit": "between 0 and 1", "count": "a whole number"}


def checked_family(s: Specification) -> Family:
    """The family, with any truncation or hurdle, once the other options are known to suit it."""
    family = load_family(s.family)
    for problem in (*_link_problems(s, family), *_range_problems(s, family)):
        raise InputError(problem)
    if s.truncate is not None or (s.hurdle and family.support == "count"):
        family = Truncated(family, s.truncate or 0)
    family = Hurdle(family) if s.hurdle else family
    for problem in _equation_problems(s, family):
        raise InputError(problem)
    return family


def _link_problems(s: Specification, family: Family) -> Iterator[str]:
    name, link = s.family, s.link or family.default_link
    if link not in family.links:
        yield f"The {name} family takes --link {' or '.join(family.links)}, not {link}."
    if s.trials is not None and family.support != "successes":
        yield f"--trials is for the binomial family, not {name}."
    if family.support == "levels" and not family.ordered and (s.offset or s.exposure):
        yield f"The {name} family takes no --offset or --exposure."
    if s.exposure and link not in ("log", "cloglog"):
        yield f"--exposure needs the log link, not {link}. Use --offset instead."


def _range_problems(s: Specification, family: Family) -> Iterator[str]:
    """Of censoring, truncation and hurdles."""
    name, support = s.family, family.support
    inflated = any(extra.is_probability for extra in family.extras)
    limits = {option: value for option in ("ll", "ul") if (value := getattr(s, option)) is not None}
    for option in (*limits, *["hurdle"] * s.hurdle):
        if support not in (*CONTINUOUS, "count"):
            yield f"--{option} is for measurements and counts, not for the {name} family."
    if s.event and support != "positive":
        yield f"--event is for times: use --family weibull, lognormal or gamma, not {name}."
    if s.truncate is not None and support != "count":
        yield f"--truncate is for counts: use --family poisson, nbinomial or nb1, not {name}."
    if inflated and (s.hurdle or s.truncate is not None):
        option = "--hurdle" if s.hurdle else "--truncate"
        yield f"{option} leaves no zeros for {name} to inflate: use poisson or nbinomial."
    if s.hurdle and s.pointmass == 0:
        yield "--hurdle and --pointmass 0 both give the zeros a probability: use one of them."
    for option, value in ((o, v) for o, v in limits.items() if not isinstance(v, str)):
        least = (option == "ul") + (0 if s.truncate is None else s.truncate + 1)
        inside = {"positive": value > 0, "unit": 0 < value < 1, "count": value % 1 == 0}
        if not inside.get(support, True) or (support == "count" and value < least):
            need = _LIMIT_NEEDS[support] + f" of {least} or more" * (support == "count")
            advice = " For zeros, use --hurdle." * (option == "ll" and value == 0)
            yield f"For a {name} response --{option} must be {need}, not {value:g}.{advice}"


def _equation_problems(s: Specification, family: Family) -> Iterator[str]:
    name = s.family
    if s.inflate and not any(extra.is_probability for extra in family.extras):
        yield f"--inflate needs --family zip or zinb, or --hurdle; {name} has no logit of a zero."
    for option in ("dispersion", "equal_dispersion"):
        if getattr(s, option) and (not family.extras or family.extras[0].is_probability):
            yield f"The {name} family has no dispersion for --{option.replace('_', '-')}."
    if family.ordered and (s.noconstant or any(not term for _, term in s.omit)):
        yield "An ordinal response has cut points, and no intercept to leave out."

"""What censoring, hurdles and point masses need of the data, and what they remember of it."""

import numpy as np

from cwmglm_cli.core.arrays import Array
from cwmglm_cli.core.codebook import Variable, number_text
from cwmglm_cli.core.data.profile import Profile
from cwmglm_cli.core.data.sample import Sample
from cwmglm_cli.core.data.types import as_number
from cwmglm_cli.core.errors import InputError
from cwmglm_cli.core.kaplan_meier import kaplan_meier
from cwmglm_cli.core.parts.response import Response
from cwmglm_cli.core.rows import Rows
from cwmglm_cli.core.specification import Specification

_FOLLOW_UP_QUANTILES = 50


def follow_up(s: Specification, rows: Rows) -> tuple[float, ...]:
    """Evenly spaced quantiles of the censoring time, by reverse Kaplan-Meier; none without it."""
    if not (s.y and s.event):
        return ()
    rows = rows.take(~np.isnan(rows[s.y]))
    if not (censored := rows[s.event] == 0).any():
        return ()
    times, followed = kaplan_meier(rows[s.y], censored, rows.row_weights)
    places = (1 - followed).searchsorted(np.linspace(1e-12, 1, _FOLLOW_UP_QUANTILES))
    return tuple(times[places.clip(max=len(times) - 1)].tolist())


def check_event(event: Variable) -> None:
    """Words do not say which of them is the event, unless they are yes and no."""
    words = [level.name for level in event.levels]
    if event.text and words[-1].lower() not in ("yes", "y", "true"):
        raise InputError(
            f"{event.name} is {' or '.join(map(repr, words))}, and --event cannot tell which is "
            "the event. Code it as 1, and censoring as 0."
        )


def check_response(s: Specification, response: Response, profile: Profile, sample: Sample) -> None:
    """Refuse data that leave a part of the model with no rows."""
    y, levels = response.variable.name, [level.name for level in response.variable.levels]
    worded = profile.text and not profile.order and np.isnan([*map(as_number, levels)]).any()
    if response.family.ordered and worded and len(levels) > 2:
        raise InputError(
            f"{y} is text ({', '.join(levels[:5])}), which has no order. An ordinal response needs "
            "numbers, labelled codes or an ordered factor."
        )
    if response.has_point_mass and profile.text:
        raise InputError(f"{y} is text, but --pointmass needs a response of numbers or codes.")
    if not (response.censored or s.hurdle or response.has_point_mass):
        return

    def counts(rows: Rows) -> Array:
        (lower, upper), seen = response.limits(rows), ~np.isnan(rows[y])
        exact = seen & ~np.any(response.censoring(rows), axis=0)
        possible, certain = response.at_point(rows)
        rest = exact & ~certain & ~((rows[y] == 0) & s.hurdle)
        crossed = False if lower is None or upper is None else lower >= upper
        if response.has_point_mass and rows.known is not None:
            against = seen & np.where(rows.known == 0, ~possible, certain & (rows.known > 0))
            for row in rows.positions[against][:1]:
                raise InputError(
                    f"Row {row + 1} cannot be in the class that {s.labels} gives it: with "
                    f"--pointmass, the first label is the point mass, and {y} says otherwise."
                )
        return np.array([*map(np.sum, (crossed, rest, rows[y] == 0, possible & seen))])

    crossed, rest, zeros, at_point = sample.total(counts, 2**16)
    if crossed:
        raise InputError(f"--ll must be below --ul, and in {crossed:,} rows it is not.")
    if not rest:
        cause = (
            f"{s.event} is never 1" if s.event else f"every value of {y} is at a limit or a mass"
        )
        raise InputError(f"Nothing is left for the {s.family} family to describe: {cause}.")
    if s.hurdle and not zeros:
        raise InputError(f"{y} is never 0, so --hurdle has no zeros to model.")
    if s.pointmass is not None and not at_point:
        cause = "no time is censored" if s.event else f"{y} is never {number_text(s.pointmass)}"
        raise InputError(f"No row can belong to the --pointmass class: {cause}.")

"""The failures that users see. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


class CwmglmError(Exception):
    """Base of every failure that is reported as a message rather than a traceback."""


class InputError(CwmglmError, ValueError):
    """Bad data, a bad option, or input past a stated limit."""


class FitError(CwmglmError):
    """The input is valid, but no valid fit exists or none was found."""


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """A sentence with the candidates nearest to `word`, with a leading space; or nothing."""
    spellings = {candidate.lower(): candidate for candidate in candidates}
    nearest = [spellings[match] for match in get_close_matches(word.lower(), spellings, 3, 0.5)]
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""


def choose(option: str, value: str, choices: Iterable[str]) -> str:
    """The one of `choices` that `value` spells, in any case."""
    spellings = {choice.lower(): choice for choice in choices}
    if (found := spellings.get(str(value).strip().lower())) is None:
        advice = did_you_mean(str(value), spellings.values())
        raise InputError(
            f"--{option} cannot be '{value}'.{advice} "
            f"The choices are: {', '.join(spellings.values())}."
        )
    return found

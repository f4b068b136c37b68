"""Seeded random models on awkward data: each must give a sound result or a clear refusal.

So must `margins`, `lincom`, `test` and `relate` on each result.
"""

import traceback
from collections import Counter
from collections.abc import Iterator

from benchmarks.harness import Row, Settings, over_seeds


def outcome(seed: int) -> tuple[str, bool]:
    """What became of one model, and whether that is acceptable."""
    from tests.core.awkward import check_random_model

    try:
        return check_random_model(seed), True
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1].name
        return f"{type(error).__name__} in `{place}`", False


def run(settings: Settings) -> Iterator[Row]:
    """A crash, a NaN or a falling likelihood is a failure; its seeds are listed."""
    outcomes = list(map(tuple, over_seeds(outcome, settings.size(2000, 20))))
    for (text, acceptable), count in Counter(outcomes).most_common():
        seeds = [str(seed) for seed, one in enumerate(outcomes) if one == (text, False)]
        yield {
            "Outcome": text,
            "Models": count,
            "Acceptable": acceptable,
            "First seeds that fail": " ".join(seeds[:10]),
        }

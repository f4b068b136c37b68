"""Sizes past which input is refused. `docs/limits.md` states them for users."""

from cwmglm_cli.core.errors import InputError

MAX_CLASSES = 100
MAX_NORMAL_VARIABLES = 200
MAX_VARIABLES = 2_000
MAX_LEVELS = 1_000
MAX_OUTCOME_LEVELS = 50
MAX_TRUNCATION = 10_000
MAX_SURVIVAL_TIMES = 200
MAX_COEFFICIENTS = 2_500
MAX_VISITS = 1_000_000
MAX_MOVED_ROWS = 2_000_000
MAX_ORDER = 6
MAX_RANDOM_EFFECTS = 10
MAX_GROWTH_COEFFICIENTS = 200
MAX_LISTED_NUMBERS = 1_000
MAX_KEPT_COVARIANCE = 2_000
MAX_MARGINS = 1_000
MAX_TABLE_CLASSES = 30
MAX_STARTS = 100_000
MAX_REPLICATES = 100_000
MAX_EXPRESSION_DEPTH = 100
MAX_LINE_CHARACTERS = 100_000
MAX_WORKING_BYTES = 8 * 2**30
MAX_SIMULATED_ROWS = 100_000_000
MAX_EXPANDED_ROWS = 10_000_000
MAX_IMPUTATIONS = 1_000
MAX_DP_SWEEPS = 1_000_000
MAX_DP_CHAINS = 64
MAX_DP_ALPHA = 100
MAX_DP_CLUSTERS = 2_000
MAX_DP_NORMAL_VARIABLES = 50
MAX_DP_COEFFICIENTS = 200
MAX_COCLUSTERING_ROWS = 5_000


def check_memory(needed: float, task: str, advice: str) -> None:
    """Refuse a task whose working arrays would pass the limit."""
    if needed > MAX_WORKING_BYTES:
        raise InputError(
            f"{task} would take about {needed / 2**30:,.0f} GiB of memory; the limit is "
            f"{MAX_WORKING_BYTES // 2**30} GiB. {advice}"
        )

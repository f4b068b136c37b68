"""AIC, BIC and the other information criteria."""

import math


def criteria(loglik: float, df: int, n: float, log_modal: float) -> dict[str, float | None]:
    """Smaller is better. `log_modal` sums the log of each row's highest posterior."""
    deviance, spare = -2 * loglik, n - df - 1
    aic, bic = deviance + 2 * df, deviance + df * math.log(n)
    aicc = aic + 2 * df * (df + 1) / spare if spare > 0 else None
    return {
        "aic": aic,
        "aicc": aicc,
        "aicu": None if aicc is None else aicc + n * math.log(n / spare),
        "aic3": deviance + 3 * df,
        "awe": deviance + 2 * df * (1.5 + math.log(n)),
        "bic": bic,
        "caic": bic + df,
        "sabic": deviance + df * math.log((n + 2) / 24),
        "icl": bic - 2 * log_modal,
    }

"""Bias and coverage of `relate`, beside those of taking the assigned classes for the true ones."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.harness import Row, Settings, over_seeds

_ROWS, _ITEMS = 2000, 6
# The probability of an item's typical answer, which sets the entropy near 0.6 and near 0.8.
_CLARITIES = (0.785, 0.865)
_LOGITS = ((0.0, 0.0), (-0.2, 0.8), (-0.4, -0.6))
_MEANS, _SHARES = (0.0, 1.0, -0.5), (0.2, 0.6, 0.4)


def estimates(seed: int, clarity: float) -> Row:
    """For three latent classes: each quantity's error, naive error, and whether it is covered."""
    import numpy as np
    import pandas as pd

    from cwmglm_cli import fit, new_columns, relate

    rng = np.random.default_rng(seed)
    x = rng.normal(size=_ROWS)
    classes = (np.array(_LOGITS) @ [np.ones(_ROWS), x] + rng.gumbel(size=(3, _ROWS))).argmax(axis=0)
    typical = np.array([[1] * 6, [1, 1, 1, 0, 0, 0], [0] * 6])[classes]
    data = pd.DataFrame(1 * (typical == (rng.random((_ROWS, _ITEMS)) < clarity))).add_prefix("item")
    data["x"], data["truth"] = x, classes
    data["score"] = rng.normal(np.array(_MEANS)[classes], 1 + classes / 2)
    data["event"] = 1 * (rng.random(_ROWS) < np.array(_SHARES)[classes])
    model = fit(data, xbinomial="item*", initial="truth", jobs=1)
    data["assigned"] = new_columns(model, data, map="assigned", jobs=1)["assigned"].astype(int)
    naive_logit = fit(data, y="assigned", family="multinomial", x="x", k=1, vce="none", jobs=1)
    slopes = [p.estimate for p in naive_logit.parameters if p.term.endswith(":x")]
    found: Row = {"entropy": model.entropy}
    for name, options, truth, naive in (
        ("Means, BCH", {"outcome": "score"}, _MEANS, data.groupby("assigned")["score"].mean()),
        ("Shares, BCH", {"outcome": "event"}, _SHARES, data.groupby("assigned")["event"].mean()),
        ("Slopes, ML", {"predictors": "x"}, [own[1] for own in _LOGITS[1:]], slopes),
    ):
        rows = [
            r
            for r in relate(model, data, jobs=1, **options).estimate_rows()
            if r["term"] != "_cons"
        ]
        found[name] = [
            (
                row["estimate"] - true,
                plain - true,
                bool(row["se"] and row["ci_low"] <= true <= row["ci_high"]),
            )
            for row, true, plain in zip(rows, truth, naive, strict=True)
        ]
    return found


def run(settings: Settings) -> Iterator[Row]:
    """The targets are a tenth of the naive bias, and 93% to 97% for every quantity."""
    for clarity in _CLARITIES:
        results = over_seeds(estimates, settings.size(1000, 4), clarity)
        for name in list(results[0])[1:]:
            by_quantity = zip(*(result[name] for result in results), strict=True)
            means = [[*map(fmean, zip(*draws, strict=True))] for draws in by_quantity]
            bias, naive = (fmean(abs(own[column]) for own in means) for column in (0, 1))
            coverage = [own[2] for own in means]
            yield {
                "Entropy": f"{fmean(result['entropy'] for result in results):.2f}",
                "Quantities": name,
                "Mean absolute bias": f"{bias:.4f}",
                "Naive": f"{naive:.4f}",
                "Coverage": f"{min(coverage):.1%} to {max(coverage):.1%}",
                "Met": bias < naive / 10 and all(0.93 <= share <= 0.97 for share in coverage),
            }

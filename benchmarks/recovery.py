"""How often `select` finds the true number of classes, beside flexmix and mclust."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import comb
from statistics import mean

import numpy as np
import pandas as pd

from benchmarks.designs import DESIGNS, LEFT_ALONE, TUNED, Design
from benchmarks.harness import Row, Settings, over_seeds, require_r, rscript

_LARGEST_K = 5
_CHANCE = 0.05


def our_choice(seed: int, name: str) -> Row:
    """The default `select` on one sample."""
    from cwmglm_cli import select

    design = DESIGNS[name]
    fit = select(design.sample(seed), **design.options, truth="truth", vce="none", jobs=1).fit
    return {"k": fit.k, "ari": fit.ari}


def peer_choices(settings: Settings, design: Design, samples: int) -> dict[str, list[Row]]:
    """Of each peer that can fit the design. mclust takes a Gaussian response as one more normal."""
    options, cores = design.options, os.cpu_count() or 1
    family = options.get("family", "none")
    covariates = next((kind for kind in ("xnormal", "xbinomial") if kind in options), "none")
    model = family, options.get("trials", 1), covariates, _LARGEST_K
    paths = []
    for seeds in filter(len, np.array_split(range(samples), cores)):
        paths.append(settings.scratch / f"samples{len(paths)}.csv")
        frames = [design.sample(int(seed)).assign(sample=seed) for seed in seeds]
        pd.concat(frames).to_csv(paths[-1], index=False)

    def choices(peer: str) -> list[Row]:
        with ThreadPoolExecutor(cores) as pool:
            runs = pool.map(lambda path: rscript("recovery.R", peer, path, *model, cap=3600), paths)
            return [choice for run in runs for choice in run.result]

    all_normal = covariates == "xnormal" and family in ("gaussian", "none")
    return {peer: choices(peer) for peer in (["flexmix", "mclust"] if all_normal else ["flexmix"])}


def _worse_beyond_chance(ours: list[bool], theirs: list[bool]) -> bool:
    """A one-sided sign test, on the samples in which just one of the two is right."""
    losses = sum(their and not our for our, their in zip(ours, theirs, strict=True))
    split = sum(our != their for our, their in zip(ours, theirs, strict=True))
    return sum(comb(split, count) for count in range(losses, split + 1)) / 2**split < _CHANCE


def _cell(choices: list[Row] | None, k: int) -> str:
    if choices is None:
        return ""
    right = sum(choice["k"] == k for choice in choices)
    return f"{right} ({mean(choice['ari'] for choice in choices):.2f})" if k > 1 else str(right)


def run(settings: Settings) -> Iterator[Row]:
    """A cell is the number of samples with the true k, and the mean adjusted Rand index."""
    require_r("flexmix", "mclust", "mvtnorm")
    samples, totals = settings.size(30, 2), []
    for half, designs in (("tuned", TUNED), ("left alone", LEFT_ALONE)):
        our_errors = peer_errors = 0
        for design in designs:
            k, ours = len(design.shares), over_seeds(our_choice, samples, design.name)
            peers = peer_choices(settings, design, samples)
            right = [choice["k"] == k for choice in ours]
            best = max(([choice["k"] == k for choice in own] for own in peers.values()), key=sum)
            our_errors += samples - sum(right)
            peer_errors += samples - sum(best)
            yield {
                "Design": design.name,
                "Half": half,
                "Rows": f"{design.rows:,}",
                "k": k,
                "cwmglm": _cell(ours, k),
                **{peer: _cell(peers.get(peer), k) for peer in ("flexmix", "mclust")},
                "No worse": not _worse_beyond_chance(right, best),
            }
        totals.append((half, len(designs) * samples, our_errors, peer_errors))
    totals.append(("all", *(sum(total[place] for total in totals) for place in (1, 2, 3))))
    for half, count, our_errors, peer_errors in totals:
        yield {
            "Designs": half,
            "Samples": count,
            "Our errors": our_errors,
            "Errors of each design's best peer": peer_errors,
            "At most half": 2 * our_errors <= peer_errors,
        }

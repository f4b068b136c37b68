"""What child processes time from within: single passes, scikit-learn, and the machine itself."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.simulated import mixture, names


def median_seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """Of at least five calls, and as many as fit in `budget` seconds."""
    times = []
    while len(times) < 5 or sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def our_pass(shape: dict, options: dict, jobs: int | None = None) -> dict:
    """One E-step and M-step of one run, at the fit that starts from the true classes."""
    from cwmglm_cli.api.execution import execution, sources_of
    from cwmglm_cli.core.data.encoding import encode
    from cwmglm_cli.core.em.e_step import EStep
    from cwmglm_cli.core.em.estimation import Maximiser
    from cwmglm_cli.core.parts.base import StepControl
    from cwmglm_cli.stata.options import specify

    frame = mixture(**shape)
    specification = specify(options | {"initial": "class"}, list(frame))
    with execution(jobs):
        encoded = encode(sources_of(frame, specification)[0], specification)
        model, sample = encoded.model, encoded.sample
        solution = Maximiser(model, sample).estimate(model)
        e_step, theta, control = (
            EStep(model, sample),
            solution.runs.theta[:1],
            StepControl(np.ones(1)),
        )
        seconds = median_seconds(lambda: model.m_step(theta, e_step(theta)[1], control))
    return {"seconds": seconds, "loglik": solution.loglik}


def scikit_learn_pass(shape: dict, passes: int) -> dict:
    """From the true classes. A long run less a short one leaves out the setting up."""
    from sklearn.mixture import GaussianMixture

    frame = mixture(**shape)
    x = np.ascontiguousarray(frame[names(shape["variables"])])
    groups = [x[frame["class"] == j + 1] for j in range(shape["k"])]
    peer = GaussianMixture(
        len(groups),
        tol=0,
        init_params="random_from_data",
        weights_init=[len(group) / len(x) for group in groups],
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[np.linalg.inv(np.cov(group.T)) for group in groups],
    )
    times = []
    for iterations in (1, 1, 1 + passes):
        started = time.perf_counter()
        peer.set_params(max_iter=iterations).fit(x)
        times.append(time.perf_counter() - started)
    return {"seconds": (times[2] - times[1]) / passes, "loglik": peer.score(x) * len(x)}


def scikit_learn_fit(path: str, variables: int, k: int) -> dict:
    """Read and fit with the defaults. The extra pass for the log-likelihood is not charged."""
    from sklearn.mixture import GaussianMixture

    x = np.ascontiguousarray(pd.read_stata(path, columns=names(variables)))
    peer = GaussianMixture(k, random_state=0).fit(x)
    started = time.perf_counter()
    return {"loglik": peer.score(x) * len(x), "uncharged": time.perf_counter() - started}


def throughput() -> dict:
    """On one thread and in cache: floating-point operations of a product, and `exp`s, a second."""
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(0)
    square, values = rng.random((512, 512)), rng.random(16_384)
    product, exps = np.empty_like(square), np.empty_like(values)
    with threadpool_limits(1):
        return {
            "flops": 2 * 512**3 / median_seconds(lambda: np.matmul(square, square, out=product)),
            "exps": len(values) / median_seconds(lambda: np.exp(values, out=exps)),
        }

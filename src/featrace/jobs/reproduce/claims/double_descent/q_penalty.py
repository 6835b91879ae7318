"""A fading penalty on the student's outputs, which stands in for Q."""

import numpy as np

from featrace.arrays import Array
from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.double_descent import shared
from featrace.theory.descent.finite import Sample, draw_sample
from featrace.theory.descent.model import Training
from featrace.theory.descent.penalty import OutputPenalty, penalised_curves

N, P, KAPPA = 120, 70, 30
STRENGTH, FADE_STEPS = 0.6, 1000
STEPS = np.unique(np.geomspace(1, 1e5, 70).round()).astype(int)


def _test(scale: Scale, seed: int) -> Finding:
    model, generator = shared.two_blocks(N, P, KAPPA), np.random.default_rng(seed)
    eta = Training("gd").step_size(model)
    samples = [draw_sample(model, shared.D, generator) for _ in range(shared.DRAWS[scale])]
    means, series = [], []
    for colour, (name, strength) in enumerate((("no penalty", 0), ("penalty on Q", STRENGTH))):
        penalty = OutputPenalty(strength, eta * FADE_STEPS)
        drawn = _train(samples, eta, penalty)
        means.append(drawn.mean(axis=0))
        limit = penalised_curves(model, eta * STEPS, penalty).test_error
        series += [
            Series(name, STEPS, limit, colour=colour),
            shared.points("", STEPS, drawn, colour),
        ]
    plain, penalised = means
    peak = int((plain - np.minimum.accumulate(plain)).argmax())
    first = int(plain[:peak].argmin())
    highest = penalised[first:].max()
    return Finding(
        measured=(
            f"After step {STEPS[first]}, the first minimum, the error peaks at {plain[peak]:.3f} "
            f"without the penalty and at {highest:.3f} with it. The bump goes from "
            f"{shared.bump(plain):.0%} to {shared.bump(penalised):.0%} of the peak, and the final "
            f"error from {plain[-1]:.4f} to {penalised[-1]:.4f}."
        ),
        checks=[
            Check("no penalty: rise that is undone", shared.bump(plain), low=shared.CLEAR),
            Check("peak error, with over without", highest / plain[peak], high=1 - shared.CLEAR),
            Check("bump, with over without", shared.bump(penalised) / shared.bump(plain), high=0.5),
            Check("final error, with less without", penalised[-1] - plain[-1], high=shared.MATCH),
        ],
        panels=[
            Panel(
                "The penalty on Q",
                "step",
                "test error",
                series,
                caption="Lines: the exact limit of the flow. Points: simulated gradient descent.",
                xscale="log",
            )
        ],
        setting=(
            f"{shared.sizes(N, P, scale)}, kappa={KAPPA}, X'X multiplied by "
            f"1 + {STRENGTH} log2(1 + exp(-step / {FADE_STEPS}))"
        ),
    )


def _train(samples: list[Sample], eta: float, penalty: OutputPenalty) -> Array:
    """(samples, STEPS) test errors of step-by-step descent, in each sample's eigenbasis."""
    curvature, basis = np.linalg.eigh(np.stack([s.inputs.T @ s.inputs for s in samples]))
    pull = eta * np.stack([s.labels @ s.inputs @ v for s, v in zip(samples, basis, strict=True)])
    rates = eta * (1 + penalty.at(eta * np.arange(STEPS[-1])))
    weights, path = np.zeros_like(pull), []
    for stretch in np.split(rates, STEPS[:-1]):
        if np.ptp(stretch) == 0:
            # The penalty is off or has faded, so the stretch is a geometric series.
            remaining = (1 - stretch[0] * curvature) ** len(stretch)
            weights = remaining * weights + (1 - remaining) * pull / (stretch[0] * curvature)
        else:
            for rate in stretch:
                weights = weights * (1 - rate * curvature) + pull
        path.append(weights)
    students = np.stack(path, axis=1) @ basis.mT
    return np.stack([s.score(STEPS, w).test_error for s, w in zip(samples, students, strict=True)])


CLAIM = Claim(
    name="q-penalty",
    source="Pezeshki et al. 2022, figure 6 of their code",
    expected="A penalty on Q that fades in time damps the double descent, at no cost in the end.",
    choices="The sizes and the penalty's schedule are the authors'. They state no test, so "
    '"damps" is read as halving the bump, and "no cost" as at most 0.01 in the final '
    "error.",
    test=_test,
)

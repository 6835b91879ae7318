"""The speed of the methods beyond the paper, as ratios of CPU time within one run.

OMP_NUM_THREADS=1 python benchmarks/multiview_methods_speed.py [steps] [dimension] [diagram]
"""

import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import featrace
from featrace.multiview import MultiViewDataset, PatchNetwork, Settings, draw, train

METHODS = {"mixup": {"mixup": 1.0}, "cutout": {"cutout": 0.5}}
DIAGRAM = {"d": 1e9, "n": 50, "views": 2, "channels": 16, "eta": 2.0}
DIAGRAM |= {"exact_counts": True, "compare": False}
GRID = {"rare": np.linspace(0.02, 0.4, 20), "sigma_xi": np.linspace(1.5, 3.5, 20)}


def least_seconds(works, repeats):
    """The sides of a ratio take turns, so that a busy moment slows both."""
    times = np.empty((repeats, len(works)))
    for turn, place in np.ndindex(times.shape):
        start = time.process_time()
        works[place]()
        times[turn, place] = time.process_time() - start
    return times.min(axis=0)


def autograd_step(drawn):
    """One step on all d coordinates. Its time leaves out the augmenting, in autograd's favour."""
    dataset = MultiViewDataset(drawn, torch.float64)
    patches, labels = map(torch.stack, zip(*dataset, strict=True))
    network = PatchNetwork(drawn.filters, drawn.settings.q, torch.float64)

    def step():
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            network(patches), labels / 2 + 0.5
        )
        with torch.no_grad():
            network.weight -= torch.autograd.grad(loss, network.weight)[0]

    return step


def whole_run(settings):
    train(draw(settings), "gram")


def steps():
    print("A full-batch step at d = 1e5, n = 200, C = 32: 1,000 steps with sampling and set-up")
    plain = Settings(d=10**5, n=200, steps=1000, stop=False)
    runs = [partial(whole_run, replace(plain, **method)) for method in METHODS.values()]
    reference, *ours = least_seconds([autograd_step(draw(plain, explicit=True)), *runs], 4)
    for name, seconds in zip(METHODS, ours, strict=True):
        step = seconds / plain.steps
        print(
            f"{name:7} {1e3 * step:.3f} ms against {1e3 * reference:.0f}: {reference / step:.0f}x"
        )


def dimension():
    print("The whole job at d = 1e9 over d = 1e4 (n = 200, 100 steps)")
    for name, method in (METHODS | {"inject": {"inject": 10.0}}).items():
        job = partial(featrace.simulate, "multiview", n=200, steps=100, compare=False, **method)
        small, large = least_seconds([partial(job, d=10**4), partial(job, d=10**9)], 3)
        print(f"{name:7} {large / small:.2f}x")


def diagram():
    print("A 20 x 20 diagram with 5 seeds. Run by run is timed on every other row and column of")
    print("one seed, and multiplied by 20. ms a run: batched; batch = false; featrace.simulate")
    sample = {name: values[::2] for name, values in GRID.items()}

    def sweep(settings, grid, seeds, batch):
        spec = {"job": "simulate multiview", "settings": settings, "grid": grid}
        assert not featrace.sweep(spec | {"seeds": seeds, "batch": batch}, workers=0)["failed"]

    def calls(settings):
        for rare in sample["rare"]:
            for noise in sample["sigma_xi"]:
                featrace.simulate("multiview", **settings, rare=rare, sigma_xi=noise)

    sweep(DIAGRAM, {"rare": [0.1, 0.2]}, 1, True)  # The imports are not timed.
    for name, method in {"plain": {}, "cutout": {"cutout": 0.5, "steps": 500}}.items():
        settings = DIAGRAM | method
        works = [
            partial(sweep, settings, GRID, 5, True),
            partial(sweep, settings, sample, 1, False),
            partial(calls, settings),
        ]
        batched, singly, called = 1e3 * least_seconds(works, 1) / [2000, 100, 100]
        print(
            f"{name:7} {batched:.1f}; {singly:.1f} ({singly / batched:.1f}x); "
            f"{called:.1f} ({called / batched:.1f}x)",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, dimension, diagram)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()

"""What each training method does for a rare view, and how well that is forecast.

OMP_NUM_THREADS=1 python benchmarks/multiview_methods.py
"""

import argparse
from dataclasses import replace

import numpy as np

from featrace.multiview import Settings, draw, evaluate
from featrace.theory.multiview.evaluation import snapshot_errors
from featrace.theory.multiview.forecasts import rescued_at
from featrace.theory.multiview.general.loop import train_together

BASE = Settings(d=10**9, exact_counts=True, eta=2, steps=3000, stop=False)
PLACED = {"random_positions": True}
ROWS = {
    "full batch": {},
    "weight decay": {"weight_decay": 0.002},
    "sgd 10": {"batch_size": 10, "eta": 0.5},
    "sgd 4": {"batch_size": 4},
    "permute": {"permute": True, "steps": 300},
    "mixup": {"mixup": 1},
    "mixup placed": {"mixup": 1} | PLACED,
    # The control: every view has three samples, so there is no common one to ride on.
    "mixup all rare": {"mixup": 1, "n": 99, "rho": (1 / 33,) * 33},
    "cutout": {"cutout": 0.5},
    "cutmix": {"cutmix": 1},
    "cutmix placed": {"cutmix": 1} | PLACED,
    "inject 3.5": {"inject": 3.5, "steps": 500},
    "inject 10": {"inject": 10, "steps": 500},
    "block mask": {"block_mask": 0.5, "steps": 500},
    "smooth": {"smooth": (1, 0.25, 0.25, 0.25), "steps": 500},
}


def spread(values):
    return f"{np.mean(values):.3f} +- {np.std(values, ddof=1):.3f}" if len(values) > 1 else "-"


def row(name, seeds):
    settings = replace(BASE, **ROWS[name], blocks=None)
    draws = [draw(settings, seed) for seed in seeds]
    runs = train_together(draws, "gram", history=False)
    at_margin = [
        snapshot_errors(run, run.at_margin, run.draw.seed).by_view[1:].mean()
        for run in runs
        if run.at_margin
    ]
    at_end = [evaluate(run, run.draw.seed).by_view[1:].mean() for run in runs]
    steps = np.array([run.learned_at[1:] for run in runs])
    learned = ~np.isnan(steps)
    line = f"{name:14} {spread(at_margin):>16} {spread(at_end):>16} {settings.steps:6}"
    line += f" {learned.sum():3} of {steps.size}"
    if learned.any():
        line += f", median step {np.median(steps[learned]):.0f}"
    if learned.any() and rescued_at(draws[0]) is not None:
        ratios = (steps / [rescued_at(each)[1:] for each in draws])[learned]
        line += f", measured / forecast {ratios.min():.2f} to {ratios.max():.2f}"
        line += f" (median {np.median(ratios):.2f})"
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print("Test error on the minor views: at the margin, at the end; steps; rare views learned")
    for name in options.rows:
        print(row(name, range(options.seeds)), flush=True)


if __name__ == "__main__":
    main()

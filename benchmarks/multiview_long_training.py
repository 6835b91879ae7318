"""The forecast of whether a rare view is learned, against simulation, over steps and decays.

    OMP_NUM_THREADS=1 python benchmarks/multiview_long_training.py

A cell is a setting, a count of rare samples, a decay and a last step. Its truth is the majority of
its seeds. It is on the boundary if 25% to 75% of them learn the view, which the forecast has no
part in deciding. The baseline is the forecast for a run that stops at the margin with no decay.
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from featrace.multiview import Settings, draw, evaluate, forecast
from featrace.theory.multiview.general.loop import train_together

STEPS = (100, 300, 1_000, 3_000, 10_000)
DECAYS = (0.0, 1e-4, 5e-4, 2e-3, 1e-2)
COMMON = {"d": 10**9, "n": 60, "exact_counts": True, "eta": 2.0, "stop": False}
# The settings, and counts of rare samples that straddle their cut-offs.
CASES = {
    "q 3, noise 3": ({"sigma_xi": 3.0, "channels": 16}, (5, 9, 13, 18, 26)),
    "q 4, noise 2": ({"sigma_xi": 2.0, "channels": 8, "q": 4, "sigma_0": 0.12}, (3, 7, 14, 24)),
}


def cells(name, seeds):
    changes, counts = CASES[name]
    for count, decay in product(counts, DECAYS):
        rho = (1 - count / COMMON["n"], count / COMMON["n"])
        settings = Settings(**COMMON | changes, rho=rho, weight_decay=decay, steps=max(STEPS))
        runs = train_together([draw(settings, seed) for seed in seeds], "gram", history=False)
        learned_at = np.array([run.learned_at[1] for run in runs])
        at_margin = forecast(replace(settings, weight_decay=0, stop=True, steps=10**9)).chance[1]
        for steps in STEPS:
            yield {
                **{"case": name, "count": count, "decay": decay, "steps": steps},
                "learned": np.mean(learned_at <= steps),
                "forecast": forecast(replace(settings, steps=steps)).chance[1],
                "baseline": at_margin,
            }


def example():
    """The tiny preset with two views, as docs/rare-views.md reports it."""
    base = Settings(d=10**9, exact_counts=True, eta=2)
    long = {"stop": False, "steps": 10_000}
    for count, changes in ((25, {}), (25, long), (15, long), (15, long | {"weight_decay": 5e-4})):
        settings = replace(base, rho=(1 - count / 100, count / 100), **changes)
        runs = train_together([draw(settings, seed) for seed in range(20)], "gram", history=False)
        errors = [evaluate(run).by_view[1] for run in runs]
        told = forecast(settings)
        print(
            f"{count} samples, {changes}: learned in {sum(run.learned_at[1] >= 0 for run in runs)} "
            f"of 20, error {np.mean(errors):.2f} ± {np.std(errors, ddof=1):.2f}; "
            f"forecast {told.chance[1]:.0%}, cut-off {told.cutoff_count:.0f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--example", action="store_true", help="one setting, in place of the grid")
    options = parser.parse_args()
    if options.example:
        example()
        return
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    table = pd.DataFrame(cell for name in CASES for cell in cells(name, seeds))
    for column in ("learned", "forecast"):
        grid = table.pivot(index=["case", "count", "steps"], columns="decay", values=column)
        print(f"{column}:\n{grid.round(2).to_string()}")
    clear = table[~table["learned"].between(0.25, 0.75)]
    print(f"{len(clear)} of {len(table)} cells are off the boundary.")
    print(f"The view is learned in {(clear['learned'] > 0.5).sum()} of those.")
    for column in ("forecast", "baseline"):
        agree = (clear[column] >= 0.5) == (clear["learned"] > 0.5)
        anywhere = ((table[column] >= 0.5) == (table["learned"] >= 0.5)).mean()
        gap = (table[column] - table["learned"]).abs().mean()
        print(f"{column}: agrees in {agree.sum()}; in {anywhere:.1%} of all; mean gap {gap:.3f}")


if __name__ == "__main__":
    main()

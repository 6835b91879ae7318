"""A phase diagram for each training method, as drawn in docs/rare-views.md.

The sweeps are kept in --out, so a second call only redraws.

    OMP_NUM_THREADS=1 python benchmarks/multiview_diagrams.py --out runs/diagrams
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import featrace
from featrace.reporting.figures import house_style
from featrace.reporting.heat_map import draw_boundary, draw_heat_map

N = 40
BASE = {"d": 1e9, "n": N, "views": 2, "channels": 16, "eta": 2.0, "steps": 600, "stop": False}
BASE |= {"exact_counts": True, "compare": False}
GRID = {"rare": np.array([1, 2, 3, 5, 8, 12, 18]) / N, "sigma_xi": [1.0, 1.5, 2.0, 2.5, 3.0, 4.0]}
METHODS = {
    "No augmentation": {},
    "SGD, batches of 10": {"batch_size": 10},
    "Permutation on the fly": {"permute": True},
    "Mixup 1": {"mixup": 1.0},
    "Cutout 0.5": {"cutout": 0.5},
    "CutMix 1": {"cutmix": 1.0},
    "Block masks 0.5": {"block_mask": 0.5, "blocks": 2},
    "Smoothing 1, 0.25": {"smooth": [1, 0.25]},
    "Noise injection 10": {"inject": 10.0},
}
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "rare-views.png"


def grid_of(run, metric):
    means = run.tables["means"].query("metric == @metric")
    grid = means.pivot(index="sigma_xi", columns="rare", values="mean")
    return grid.rename(columns=lambda rare: round(rare * N))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/diagrams"))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("Over the diagram: mean rare-view error; runs that learn it; runs that the forecast gets")
    with house_style():
        figure = Figure(figsize=(9, 7.6), layout="constrained")
        panels = figure.subplots(3, 3, sharex=True, sharey=True)
        for number, (axes, title) in enumerate(zip(panels.flat, METHODS, strict=True)):
            spec = {"job": "simulate multiview", "settings": BASE | METHODS[title], "grid": GRID}
            spec |= {"seeds": options.seeds, "metrics": "minor_view_error"}
            run = featrace.sweep(spec, workers=0, out=options.out / str(number))
            mesh = draw_heat_map(axes, grid_of(run, "minor_view_error"), (0, 0.5))
            has_formula = not run["boundary"]["left_out"]
            chance = grid_of(run, "forecast.minor_chance")
            draw_boundary(axes, chance, 0.5, "solid" if has_formula else "dashed")
            axes.set_title(title)
            cells = run.tables["results"]
            learned = cells["minor_views_learned"] == 1
            agrees = (learned == (cells["forecast.minor_chance"] >= 0.5)).mean()
            print(
                f"{title:24} {cells['minor_view_error'].mean():.3f} {learned.mean():5.0%} "
                + (f"{agrees:5.0%}" if has_formula else "    -"),
                f"(diverged: {(cells['result.status'] == 'diverged').sum()})",
                flush=True,
            )
        figure.supxlabel(f"samples of the rare view, of {N}")
        figure.supylabel("length of the noise")
        figure.colorbar(mesh, ax=panels, label="test error on the rare view", shrink=0.5)
        figure.savefig(PICTURE, dpi=100)


if __name__ == "__main__":
    main()

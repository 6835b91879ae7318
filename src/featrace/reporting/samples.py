"""The data map and the suspect labels, for any page that has a Tracker's table of samples.

Pass `samples_context(...)` to the macro `samples` of templates/samples.html.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrace.arrays import Pixels
from featrace.reporting.figures import COLOURS, GREY, embed, legend_below, panel, png

_MAX_POINTS = 20_000
_LISTED = 24


def samples_context(samples: pd.DataFrame, images: Pixels | None = None) -> dict[str, Any]:
    """`images` (N, H, W, 3) show the first N suspects, from the most suspect down."""
    suspects = samples[samples["suspect"]].sort_values("suspicion", ascending=False, kind="stable")
    listed = suspects.head(_LISTED).to_dict("records")
    pictures = [] if images is None else [png(image) for image in images]
    return {
        "data_map": embed(data_map(samples)),
        "histogram": embed(suspicion_histogram(samples)),
        "n_samples": len(samples),
        "n_points": min(len(samples), _MAX_POINTS),
        "n_suspects": len(suspects),
        "suspects": listed,
        "gallery": list(zip(listed, pictures, strict=False)),
    }


def data_map(samples: pd.DataFrame) -> Axes:
    """The mean and the spread over epochs of the probability that each label was given."""
    axes = panel("variability over epochs", "mean probability of the label", "Data map", 3.7)
    shown = samples.sample(_MAX_POINTS, random_state=0) if len(samples) > _MAX_POINTS else samples
    suspect, forgotten = shown["suspect"], shown["forgotten"] > 0
    unlearned = shown["learned_at"].isna()
    kinds = (
        ("fitted and kept", ~suspect & ~unlearned & ~forgotten, COLOURS[0]),
        ("forgotten, fitted again", ~suspect & ~unlearned & forgotten, COLOURS[5]),
        ("not fitted", ~suspect & unlearned, GREY),
        ("suspect label", suspect, COLOURS[1]),
    )
    size = float(np.clip(8000 / max(len(shown), 1), 1.5, 20))
    for name, chosen, colour in kinds:
        if chosen.any():
            x, y = shown["variability"][chosen], shown["confidence"][chosen]
            axes.scatter(x, y, size, color=colour, alpha=0.6, linewidths=0, rasterized=True)
            axes.plot([], [], "o", color=colour, label=name)
    axes.set(xlim=(-0.01, 0.51), ylim=(-0.02, 1.02))
    legend_below(axes)
    return axes


def suspicion_histogram(samples: pd.DataFrame) -> Axes:
    axes = panel("suspicion", "samples", "Suspicion of a wrong label", 3.7)
    scores, suspect = samples["suspicion"], samples["suspect"]
    low, high = scores.min(), scores.max()
    edges = np.linspace(low - 0.01 * (1 + abs(low)), high + 0.01 * (1 + abs(high)), 51)
    below = np.zeros(len(edges) - 1)
    for name, chosen, colour in (("other samples", ~suspect, 0), ("suspect label", suspect, 1)):
        if chosen.any():
            above = below + np.histogram(scores[chosen], edges)[0]
            axes.stairs(above, edges, baseline=below, fill=True, color=COLOURS[colour], label=name)
            below = above
    legend_below(axes)
    return axes

"""The progression of shapes over weight decay, in the authors' own ResNet18 curves."""

import numpy as np
import pandas as pd

from featrace.jobs.reproduce.claim import Check, Finding, Heatmap, Panel, Series
from featrace.jobs.reproduce.claims import shape_order
from featrace.jobs.reproduce.published import PublishedClaim
from featrace.theory.curves.shape import judge

# Measured curves are noisy, so where two shapes meet, a few may fall on the wrong side.
_MOST_OUT_OF_ORDER = 0.1
_DRAWN_EPOCHS = 120


def _judge(errors: pd.DataFrame) -> Finding:
    curves = {decay: errors[decay].dropna() for decay in errors}
    shapes = {
        decay: judge(curve.index.to_numpy(float), curve.to_numpy(float)).shape
        for decay, curve in curves.items()
    }
    undetermined = sum(shape not in shape_order.SHAPES for shape in shapes.values())
    checks = [
        Check("shapes among the curves", shape_order.shapes_seen(shapes), 3, premise=True),
        Check(
            "share of the curves that are out of order",
            shape_order.share_out_of_order(shapes),
            high=_MOST_OUT_OF_ORDER,
        ),
    ]
    measured = (
        f"As the decay weakens, the test error is {shape_order.described(shapes)}. "
        f"{undetermined} of the {len(shapes)} curves were undetermined."
    )
    setting = (
        "Nothing was trained: `featrace curve` named the shape of each curve that was given, for "
        f"{len(shapes)} weight decays and up to epoch {errors.index.max():,.0f}."
    )
    return Finding(measured, checks, _panels(errors, shapes), setting)


def _panels(errors: pd.DataFrame, shapes: dict[float, str]) -> list[Panel]:
    drawn = errors.iloc[
        np.unique(np.geomspace(1, len(errors), _DRAWN_EPOCHS).round()).astype(int) - 1
    ]
    # Both axes are logarithmic.
    drawn = drawn[drawn.index > 0]
    series = []
    for shape, decays in shape_order.bands(shapes):
        curve = drawn[decays[len(decays) // 2]].dropna()
        series.append(Series(f"{curve.name:.2g}: {shape}", curve.index, curve))
    caption = "The middle weight decay of each band of shapes."
    panels = [Panel("One curve of each shape", "epoch", "test error", series, caption, "log")]
    grid = drawn.loc[:, drawn.columns > 0].dropna().T
    if min(grid.shape) > 1:
        heatmap = Heatmap("test error", grid.columns, grid.index, grid)
        title = "Weight decay and time"
        panels.append(Panel(title, "epoch", "weight decay", (), "", "log", "log", heatmap))
    return panels


CLAIM = PublishedClaim(
    name="network-decay-map",
    evidence="rereading",
    source="Pezeshki et al. 2022, figure 5 of their code",
    expected="As weight decay weakens, the test error of a ResNet18 that is trained on noisy "
    "labels goes from a plain descent to a U and then a double descent, as in the linear model.",
    choices="The authors pick three curves to show. We judge all that are given, by the rules of "
    "`featrace curve`, and let one in ten be out of order because measured curves are noisy.",
    judge=_judge,
)

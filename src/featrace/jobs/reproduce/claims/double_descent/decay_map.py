"""The map of test error over weight decay and time."""

from dataclasses import replace

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Heatmap, Panel, Scale, Series
from featrace.jobs.reproduce.claims import shape_order
from featrace.jobs.reproduce.claims.double_descent import shared
from featrace.theory.descent.finite import simulate_curves
from featrace.theory.descent.turns import find_turns
from featrace.theory.descent.variations import flow_error

N, P, KAPPA, NOISE = 120, 80, 40, 0.2
# The ends of the authors' range.
STRONG, WEAK = 10**-0.1, 1e-8


def _test(scale: Scale, seed: int) -> Finding:
    model, times = shared.two_blocks(N, P, KAPPA, NOISE), np.geomspace(1e-2, 1e4, 73)
    decays = np.geomspace(WEAK, STRONG, 100)
    surface = {decay: flow_error(replace(model, weight_decay=decay), times) for decay in decays}
    shapes = {decay: find_turns(row).shape for decay, row in surface.items()}
    gaps, series = [], []
    for colour, (shape, band) in enumerate(shape_order.bands(shapes)):
        decay = band[len(band) // 2]
        arm = replace(model, weight_decay=decay)
        drawn = simulate_curves(arm, times, d=shared.D, draws=shared.DRAWS[scale], seed=seed)
        gaps.append(shared.unexplained_gap(surface[decay], drawn.test_error))
        series.append(Series(f"{decay:.2g}: {shape}", times, surface[decay], colour=colour))
        series.append(shared.points("", times, drawn.test_error, colour))
    return Finding(
        measured=(
            f"Over all {len(decays)} decays, from strong to weak, the test error is "
            f"{shape_order.described(shapes)}."
        ),
        checks=[
            Check("shapes in the map", shape_order.shapes_seen(shapes), low=3),
            Check(
                "share of the decays out of order", shape_order.share_out_of_order(shapes), high=0
            ),
            Check(
                "map against simulation: largest gap beyond 3 standard errors",
                max(gaps),
                high=shared.MATCH,
            ),
        ],
        panels=[
            Panel(
                "Weight decay and time",
                "time",
                "weight decay",
                caption="The map is the exact limit.",
                xscale="log",
                yscale="log",
                heatmap=Heatmap("test error", times, decays, list(surface.values())),
            ),
            Panel(
                "The middle row of each band",
                "time",
                "test error",
                series,
                caption="Lines: the exact limit. Points: simulated, with two standard errors.",
                xscale="log",
            ),
        ],
        setting=f"{shared.sizes(N, P, scale)}, kappa={KAPPA}, label noise {NOISE}, gradient flow",
    )


CLAIM = Claim(
    name="decay-map",
    source="Pezeshki et al. 2022, figure 5 of their code",
    expected="As weight decay weakens, a plain descent turns into a U and then a double descent.",
    choices="The sizes and the 100 decays are the authors'. They pick three rows to show; we "
    "judge every row of the exact map, where a turn counts from 1% of the error.",
    test=_test,
)

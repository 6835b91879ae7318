"""The slides' closed form, as printed and with its errata mended."""

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.double_descent import shared
from featrace.jobs.reproduce.claims.double_descent.comparison import KAPPAS, N, P, simulated_error
from featrace.theory.descent.exact import learning_curves
from featrace.theory.descent.slides import error_as_printed

DRAWN_KAPPA = 50


def _test(scale: Scale, seed: int) -> Finding:
    times = np.geomspace(1e-2, 1e6, 64)
    formulas: dict[str, list[np.ndarray]] = {"as printed": [], "mended": []}
    for kappa in KAPPAS:
        model = shared.two_blocks(N, P, kappa)
        formulas["as printed"].append(error_as_printed(model, times))
        formulas["mended"].append(learning_curves(model, times, "slides").test_error)
    drawn = {
        name: [simulated_error(kappa, times, method, scale, seed) for kappa in KAPPAS]
        for name, method in (("gradient flow", "flow"), ("ridge", "ridge"))
    }
    checks, gaps = [], {}
    for training, errors in drawn.items():
        gaps[training] = max(map(shared.largest_gap, formulas["mended"], errors))
        what = f"mended, against {training}: largest gap beyond 3 standard errors"
        gap = max(map(shared.unexplained_gap, formulas["mended"], errors))
        checks.append(Check(what, gap, high=shared.MATCH))
    shown = KAPPAS.index(DRAWN_KAPPA)
    series = [Series(name, times, curves[shown]) for name, curves in formulas.items()] + [
        shared.points(f"simulated {name}", times, errors[shown], colour)
        for colour, (name, errors) in enumerate(drawn.items(), start=2)
    ]
    return Finding(
        measured=(
            f"With the errata mended, the form stands up to {gaps['gradient flow']:.3f} from "
            f"simulated gradient flow and {gaps['ridge']:.3f} from ridge, on a curve that starts "
            "at 0.5. It is an approximation: it solves each block as if it had all the samples."
        ),
        checks=checks,
        panels=[
            Panel(
                f"The closed form at kappa {DRAWN_KAPPA}",
                "time, or 1 / penalty",
                "test error",
                series,
                caption="Points: simulated, with two standard errors.",
                xscale="log",
            )
        ],
        setting=f"{shared.sizes(N, P, scale)}, kappa 1, 50 and 1e5, no label noise",
        errata=[
            "The slide swaps R_1 and R_2 in c_i, and leaves the block's share out of gamma_i. As "
            f"printed, the test error goes down to {np.min(formulas['as printed']):.2f}. Both "
            "slips are the slide's alone: the authors' code has the right R, and the share."
        ],
    )


CLAIM = Claim(
    name="closed-form",
    source='Pezeshki et al. 2022, slide "Replica Method"',
    expected="The closed form for R and Q gives the test error during training.",
    choices="The slides give no sizes, so ours are those of figure 3 of the authors' code. They "
    "do not say how close the form should come. We ask for 0.01 beyond sampling error, as "
    "of the exact theory. The full paper was not checked.",
    test=_test,
)

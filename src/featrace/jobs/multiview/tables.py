"""An arm's rows of the run's tables."""

import numpy as np
import pandas as pd

from featrace.jobs.multiview.arms import Arm
from featrace.theory.multiview.evaluation import error_curve


def record(arm: Arm) -> dict[str, pd.DataFrame]:
    training, drawn = arm.training, arm.training.draw
    samples = {
        "sample": np.arange(len(drawn.labels)),
        "origin": drawn.origins,
        "label": drawn.labels,
        "view": drawn.views + 1,
        "spurious": drawn.carried >= 0,
        "margin": training.margins,
        "from_view": training.parts[:, 0],
        "from_noise": training.parts[:, 1],
        "from_spurious": training.parts[:, 2],
        "fitted_by": training.fitted_by,
        "memorised_at": training.memorised_at,
    }
    curve = {
        "step": training.checkpoints,
        "loss": training.losses,
        "train_accuracy": training.accuracies,
    }
    named = {"race": _race(arm), "samples": pd.DataFrame(samples), "curve": pd.DataFrame(curve)}
    named["errors"] = _errors(arm)
    return {name: table.assign(arm=arm.plan.name) for name, table in named.items()}


def _errors(arm: Arm) -> pd.DataFrame:
    curve = error_curve(arm.training, arm.training.draw.seed)
    steps, views = curve.by_view.shape
    return pd.DataFrame(
        {
            "step": np.repeat(curve.steps, views),
            "view": np.tile(np.arange(1, views + 1), steps),
            "error": curve.by_view.ravel(),
            "test_points": np.repeat(curve.points, views),
        }
    )


def _race(arm: Arm) -> pd.DataFrame:
    """A row for each basis vector and checkpoint. `view` is 0 for a spurious direction."""
    training, drawn = arm.training, arm.training.draw
    views, samples = drawn.settings.views, len(drawn.labels)
    directions = drawn.directions
    runners = pd.DataFrame(
        {
            "feature": [
                *(f"view {view + 1}" for view in range(views)),
                *(f"spurious, moved {t}" if t else "spurious" for t in range(directions)),
                *(f"noise {sample}" for sample in range(samples)),
            ],
            "kind": ["view"] * views + ["spurious"] * directions + ["noise"] * samples,
            "view": np.concatenate([np.arange(views), np.full(directions, -1), drawn.views]) + 1,
        }
    )
    rows = runners.take(np.repeat(np.arange(len(runners)), len(training.checkpoints)))
    steps = np.tile(training.checkpoints, len(runners))
    return rows.reset_index(drop=True).assign(step=steps, strength=training.strengths.T.ravel())

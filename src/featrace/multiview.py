"""The multi-view model of Shen, Bubeck and Gunasekar (2022), piece by piece.

`featrace.simulate("multiview")` runs these and returns a Run. Only `MultiViewDataset`,
`PatchNetwork` and `psi` import torch, on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from featrace.theory.multiview.baselines import fit_baselines
from featrace.theory.multiview.conditions import check_assumption_2, check_lemma_1
from featrace.theory.multiview.descent import train
from featrace.theory.multiview.evaluation import error_curve, evaluate
from featrace.theory.multiview.forecasts import forecast, forecast_draw
from featrace.theory.multiview.linear_theory import linear_gap, linear_theory
from featrace.theory.multiview.presets import preset
from featrace.theory.multiview.sampling import draw
from featrace.theory.multiview.settings import Settings

__all__ = [
    "MultiViewDataset",
    "PatchNetwork",
    "Settings",
    "check_assumption_2",
    "check_lemma_1",
    "draw",
    "error_curve",
    "evaluate",
    "fit_baselines",
    "forecast",
    "forecast_draw",
    "linear_gap",
    "linear_theory",
    "preset",
    "psi",
    "train",
]

if TYPE_CHECKING:
    from featrace.training.multiview import MultiViewDataset, PatchNetwork, psi
else:

    def __getattr__(name: str) -> object:
        if name in ("MultiViewDataset", "PatchNetwork", "psi"):
            return getattr(import_module("featrace.training.multiview"), name)
        raise AttributeError(f"module 'featrace.multiview' has no attribute {name!r}")

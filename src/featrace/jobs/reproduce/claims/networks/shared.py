"""The papers' optimisers, and summaries over seeds."""

import math
from typing import Any

import pandas as pd

from featrace.jobs.reproduce.claim import Check, Series

# From the training script of Pezeshki et al.
PAPER_ADAM: dict[str, Any] = {"optimiser": "adam", "milestones": (), "batch_size": 128}


def paper_sgd(epochs: int, milestones: tuple[int, ...], weight_decay: float) -> dict[str, Any]:
    """The paper gives no batch size; 128 is the usual one for ResNet20."""
    return {
        "epochs": epochs,
        "milestones": milestones,
        "weight_decay": weight_decay,
        "learning_rate": 0.1,
        "momentum": 0.9,
        "batch_size": 128,
        "mixed_precision": True,
    }


def by_seed(values: pd.Series) -> pd.Series:
    """One mean for each seed. Seeds are the independent units: arms of one seed share draws."""
    return values.groupby("seed").mean()


def over_seeds(
    what: str,
    values: pd.Series,
    low: float = -math.inf,
    high: float = math.inf,
    premise: bool = False,
) -> Check:
    """A check on the mean of `values`, which knows its sampling error."""
    means = by_seed(values)
    return Check(what, means.mean(), low, high, means.sem(), len(means), premise)


def points(values: pd.Series) -> str:
    """A difference of accuracies as "1.2 ± 0.3": its mean and standard error over seeds."""
    means = 100 * by_seed(values)
    return f"{means.mean():.1f} ± {means.sem():.1f}"


def mean_series(label: str, values: pd.Series, across: str, colour: int | None = None) -> Series:
    """Means against one level of the index, with bars of one standard deviation."""
    groups = values.groupby(across)
    return Series(label, groups.mean().index, groups.mean(), groups.std(), "linked", colour)

"""A claim about trained networks: many trainings, each a cell of a sweep, and one judgement."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from featrace.jobs.reproduce.claim import Finding, Scale, Statement


@dataclass(frozen=True)
class Training:
    """One network to train. `recipe` has the fields of `training.loop.Recipe`.

    `arm` holds what the experiment varies, and is passed to it by name.
    """

    model: str
    size: int
    n_train: int
    n_test: int
    recipe: Mapping[str, Any]
    seed: int
    arm: Mapping[str, Any]


@dataclass(frozen=True)
class TrainedClaim(Statement):
    """`experiment` names a module of `experiments`, so that listing claims needs no torch.

    `judge` gets a row for each training: its arm, its seed and what the experiment returned.
    `cifar_scales` are the scales at which it trains on CIFAR-10.
    """

    experiment: str
    plan: Callable[[Scale, int], Sequence[Training]]
    judge: Callable[[pd.DataFrame, Scale], Finding]
    cifar_scales: tuple[Scale, ...] = ()

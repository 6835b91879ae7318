"""Rare views that the user names: was each group learned, or only memorised?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from featrace.arrays import Array
from featrace.stats.accuracy import Estimate, Sample, accuracy, unpaired_difference

LEAST_HELD_OUT = 20
# "Far below": this much accuracy.
_FAR = 0.1
_FITTED = 0.85

Verdict = Literal["learned", "memorised", "undetermined"]


@dataclass(frozen=True, eq=False)
class Marks:
    """Whether a model was right on each of some rows, with their groups and their clusters."""

    right: Array
    groups: Array
    clusters: Array

    def of(self, mask: Array, least: int = 1) -> Estimate | None:
        """The share right within `mask`, if that holds `least` independent samples."""
        if len(np.unique(self.clusters[mask])) < least:
            return None
        sample = Sample.of(np.zeros(np.count_nonzero(mask), int), self.clusters[mask])
        return accuracy(self.right[mask], sample)


@dataclass(frozen=True)
class Group:
    """Accuracies are over the group's samples, whatever their class, with 95% intervals."""

    name: str
    size: int
    n_held_out: int
    train_accuracy: float | None
    train_interval: tuple[float, float] | None
    held_out_accuracy: float | None
    held_out_interval: tuple[float, float] | None
    held_out_with_remedy: float | None
    verdict: Verdict
    reason: str


def judge_groups(
    groups: Array, train: Marks, held_out: Marks, mitigated: Marks | None, chance: float
) -> list[Group]:
    """`groups` names the group of every sample. The largest comes first."""
    judged = []
    for name, size in zip(*np.unique(groups, return_counts=True), strict=True):
        own = held_out.groups == name
        fitted, held = train.of(train.groups == name), held_out.of(own)
        improved = mitigated and mitigated.of(own)
        verdict, reason = _verdict(fitted, held_out, own, chance)
        judged.append(
            Group(
                name=str(name),
                size=int(size),
                n_held_out=int(own.sum()),
                train_accuracy=fitted.value if fitted else None,
                train_interval=fitted.interval if fitted else None,
                held_out_accuracy=held.value if held else None,
                held_out_interval=held.interval if held else None,
                held_out_with_remedy=improved.value if improved else None,
                verdict=verdict,
                reason=reason,
            )
        )
    return sorted(judged, key=lambda group: -group.size)


def _verdict(
    fitted: Estimate | None, held_out: Marks, own: Array, chance: float
) -> tuple[Verdict, str]:
    held, others = (held_out.of(mask, LEAST_HELD_OUT) for mask in (own, ~own))
    if held is None:
        return "undetermined", "too few samples"
    low, high = held.interval
    shortfall = others and unpaired_difference(others, held)
    if shortfall and shortfall.value >= _FAR and shortfall.interval[0] > 0:
        if fitted and fitted.value >= _FITTED and fitted.value > high:
            return "memorised", "fitted in training, far below the others when held out"
        cause = "not fitted in training either" if fitted else "with no training samples"
        return "undetermined", f"far below the others when held out, but {cause}"
    if low <= chance:
        return "undetermined", "not clearly above chance when held out"
    if low > held_out.right.mean() - _FAR:
        return "learned", "close to the others, or above them, when held out"
    return "undetermined", "too few samples to tell it from the others"

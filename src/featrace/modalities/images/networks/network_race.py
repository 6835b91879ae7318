"""The race of a network's training, followed by the Tracker."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from featrace.arrays import Pixels
from featrace.evaluate.effects import race_name
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.model import GAP, SIGNAL
from featrace.issues.issue import Issue
from featrace.stats.binomial import standard_error
from featrace.training.augmentations import Transform, chained
from featrace.training.tracker import Tracker

_PROBE_SIZE = 400
_UNWANTED = "\0unwanted cues"
_EARLY_STEPS = frozenset((2, 4, 8, 16, 32, 64))
_LATER_MEASUREMENTS = 6


def tracker_for(
    module: nn.Module, pixels: Pixels, evaluator: Evaluator, traced: list[Issue], epochs: int
) -> Tracker:
    dataset, groups = evaluator.dataset, evaluator.groups
    # Rare groups need every held-out image that they have.
    rows = evaluator.rows[: _PROBE_SIZE if groups is None else evaluator.n_edited]
    offered = {issue: _silencing(issue, evaluator, pixels, len(rows)) for issue in traced}
    shuffles = {race_name(issue): shuffle for issue, shuffle in offered.items() if shuffle}
    # Swaps come first, since they bring in images that still have the other features.
    unwanted = sorted(evaluator.unwanted, key=lambda issue: issue in evaluator.edited)
    if together := [own for issue in unwanted if (own := offered.get(issue))]:
        shuffles[_UNWANTED] = chained(together)
    return Tracker(
        model=module,
        probe=(pixels[rows], dataset.labels[rows]),
        cues=shuffles,
        bands=False,
        balanced=True,
        probe_groups=None if groups is None else groups[rows],
        groups=groups,
        classes=dataset.classes,
        probe_steps=_EARLY_STEPS,
        probe_every=max(1, epochs // _LATER_MEASUREMENTS),
        distributed=False,
        seed=evaluator.seed,
    )


def race_table(race: pd.DataFrame, curve: pd.DataFrame, chance: float) -> pd.DataFrame:
    """The Tracker's rows, with the accuracy that is left without the shortcuts, and the gap."""
    probed = curve.dropna(subset="probe_accuracy")
    lost = race[race["feature"] == _UNWANTED].set_index("step")["strength"]
    left = probed["probe_accuracy"] - probed["step"].map(lost).fillna(0)
    times = probed[["step", "epoch"]]
    signal = times.assign(
        feature=SIGNAL,
        kind="signal",
        strength=left - chance,
        standard_error=standard_error(left.to_numpy(), _PROBE_SIZE),
    )
    gap = times.assign(feature=GAP, kind="gap", strength=probed["gap"]).dropna()
    kept = race[race["feature"] != _UNWANTED].drop(columns=["arm", "seed", "n"], errors="ignore")
    return pd.concat([part for part in (kept, signal, gap) if len(part)], ignore_index=True)


def _silencing(issue: Issue, evaluator: Evaluator, pixels: Pixels, count: int) -> Transform | None:
    """Its shuffle, or a swap of the affected among `count` rows for others of their class."""
    labels = evaluator.labels
    if edit := evaluator.edit_of(issue):
        return None if edit.degrades else edit.shuffle
    if issue in evaluator.reweighted:
        # Every second typical image gives way to a counter-example, where its class has one.
        free = evaluator.goes_against(issue)
        affected = np.flatnonzero((~free & np.isin(labels, labels[free]))[:count])[::2]
    elif (clear := evaluator.free_of([issue])) is None:
        return None
    else:
        free, affected = clear, np.flatnonzero(~clear[:count])
    stand_ins = np.arange(len(free))
    for label in np.unique(labels[affected]):
        own = affected[labels[affected] == label]
        stand_ins[own] = np.resize(np.flatnonzero(free & (labels == label)), len(own))
    swapped_in = torch.tensor(pixels[evaluator.rows[stand_ins[affected]]])
    return lambda images, _: images.index_copy(0, torch.tensor(affected), swapped_in / 255)

"""The race of a network's training, followed by the Tracker."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from featrace.arrays import Array, Pixels
from featrace.cues.cue import Cue
from featrace.cues.edit.transforms import shuffling
from featrace.jobs.audit.learners.model import GAP, SIGNAL
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.stats.binomial import standard_error
from featrace.training.augmentations import Transform, chained
from featrace.training.tracker import Tracker

_PROBE_SIZE = 400
_UNWANTED = "\0unwanted cues"
_EARLY_STEPS = frozenset((2, 4, 8, 16, 32, 64))
_LATER_MEASUREMENTS = 6


def tracker_for(
    module: nn.Module, examiner: Examiner, traced: list[Cue], groups: Array | None, epochs: int
) -> Tracker:
    dataset = examiner.dataset
    assert dataset.images is not None
    # Rare groups need every held-out image that they have.
    rows = examiner.rows[: _PROBE_SIZE if groups is None else examiner.n_priced]
    offered = {cue: _silencing(cue, examiner, dataset.images.small, len(rows)) for cue in traced}
    shuffles = {cue.name: shuffle for cue, shuffle in offered.items() if shuffle}
    # Swaps come first, since they bring in images that still have the other cues.
    unwanted = sorted([*examiner.tied, *examiner.unwanted], key=lambda cue: cue.can_shuffle)
    if together := [shuffles[cue.name] for cue in unwanted if cue.name in shuffles]:
        shuffles[_UNWANTED] = chained(together)
    return Tracker(
        model=module,
        probe=(dataset.images.small[rows], dataset.labels[rows]),
        cues=shuffles,
        bands=False,
        balanced=True,
        probe_groups=None if groups is None else groups[rows],
        groups=groups,
        classes=dataset.classes,
        probe_steps=_EARLY_STEPS,
        probe_every=max(1, epochs // _LATER_MEASUREMENTS),
        distributed=False,
        seed=examiner.seed,
    )


def race_table(race: pd.DataFrame, curve: pd.DataFrame, chance: float) -> pd.DataFrame:
    """The Tracker's rows, with the accuracy that is left without the cues, and the gap."""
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


def _silencing(cue: Cue, examiner: Examiner, pixels: Pixels, count: int) -> Transform | None:
    """The cue's shuffle, or a swap of the carriers among `count` rows for others of their class."""
    if cue.can_shuffle:
        return shuffling([cue], pixels.shape[2])
    labels = examiner.labels
    if cue in examiner.tied and cue.content:
        # Every second typical image gives way to an exception, where its class has one.
        free = cue.content.odd(examiner.dataset.labels)[examiner.rows]
        carriers = np.flatnonzero((~free & np.isin(labels, labels[free]))[:count])[::2]
    elif cue.content or cue.looks == "natural" or (clear := examiner.free_of([cue])) is None:
        return None
    else:
        free, carriers = clear, np.flatnonzero(~clear[:count])
    stand_ins = np.arange(len(free))
    for label in np.unique(labels[carriers]):
        own = carriers[labels[carriers] == label]
        stand_ins[own] = np.resize(np.flatnonzero(free & (labels == label)), len(own))
    swapped_in = torch.tensor(pixels[examiner.rows[stand_ins[carriers]]])
    return lambda images, _: images.index_copy(0, torch.tensor(carriers), swapped_in / 255)

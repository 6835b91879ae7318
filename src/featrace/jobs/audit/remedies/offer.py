"""The remedies on offer, and which of them are worth a training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.cues.content.groups import balancing_weights
from featrace.cues.edit.transforms import shuffling
from featrace.errors import InputError, nearest_names
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.training.augmentations import MIXERS, TRANSFORMS, Mixer, Transform, chained, crop

NONE = "none"
SHUFFLE, SHUFFLE_AND_CROP = "cue_shuffle", "cue_shuffle_crop"
SKIP, BALANCE = "skip_carriers", "group_balanced"
REBALANCE, REFIT, SWAP = CURES = "rebalance", "refit", "background_swap"
BUILT_IN = (NONE, *TRANSFORMS, *MIXERS, SHUFFLE, SHUFFLE_AND_CROP, SKIP, BALANCE, *CURES)
ALL = "all"

_TURNS = ("vertical_flip", "quarter_turns")
_WITHOUT_A_CUE = ("flip", "colour_jitter", "cutout", "mixup")
# What each class must keep, in samples and as a share, for its carriers to be skipped.
_LEAST_LEFT, _LEAST_SHARE_LEFT = 20, 0.05
_SHORTLIST_WITH_GROUPS = 6


@dataclass(frozen=True, eq=False)
class Remedy:
    """`sampling` weighs the training rows. `replaces`: it works only if no original is kept.

    swaps: it puts subjects on other images' backgrounds.
    """

    name: str
    transform: Transform | None = None
    mixer: Mixer | None = None
    sampling: Array | None = None
    replaces: bool = False
    swaps: bool = False


def check_names(asked: Sequence[str], own: Sequence[str]) -> None:
    if taken := set(own) & set(BUILT_IN):
        raise InputError(f"Your augmentation {taken.pop()!r} has a built-in one's name. Rename it.")
    for name in asked:
        if name not in (known := [*BUILT_IN, *own, ALL]):
            raise InputError(f"There is no remedy {name!r}. {nearest_names(name, known)}")


def on_offer(
    examiner: Examiner, train: Array, groups: Array | None, own: dict[str, Transform]
) -> dict[str, Remedy]:
    remedies, variants = [Remedy(NONE)], examiner.variants
    if variants is not None:
        remedies += [Remedy(name, transform) for name, transform in (TRANSFORMS | own).items()]
        remedies += [Remedy(name, mixer=mixer) for name, mixer in MIXERS.items()]
        if examiner.editable:
            shuffle = shuffling(examiner.editable, variants.images.size)
            remedies.append(Remedy(SHUFFLE, shuffle, replaces=True))
            remedies.append(Remedy(SHUFFLE_AND_CROP, chained([shuffle, crop]), replaces=True))
    if (weights := _without_carriers(examiner, train)) is not None:
        remedies.append(Remedy(SKIP, crop if variants else None, sampling=weights))
    if groups is not None:
        _, index, counts = np.unique(groups[train], return_inverse=True, return_counts=True)
        remedies.append(Remedy(BALANCE, sampling=1 / counts[index]))
    return {remedy.name: remedy for remedy in (*remedies, *cures(examiner, train))}


def cures(examiner: Examiner, train: Array) -> list[Remedy]:
    """Those for cues made of content."""
    remedies = []
    if examiner.content:
        weights = balancing_weights(examiner.content, examiner.dataset.labels, train)
        remedies += [Remedy(REBALANCE, sampling=weights), Remedy(REFIT, sampling=weights)]
    if examiner.variants is not None and examiner.variants.masks is not None:
        remedies.append(Remedy(SWAP, swaps=True))
    return remedies


def _without_carriers(examiner: Examiner, train: Array) -> Array | None:
    carrying = np.any([cue.carriers[train] for cue in examiner.unwanted], axis=0)
    if not carrying.any():
        return None
    labels = examiner.dataset.labels[train]
    sizes, left = np.bincount(labels), np.bincount(labels, ~carrying)
    if (left < np.minimum(sizes, np.maximum(_LEAST_LEFT, _LEAST_SHARE_LEFT * sizes))).any():
        return None
    return np.asarray(~carrying * (sizes / left.clip(1))[labels])


def shortlist(
    remedies: dict[str, Remedy],
    left: dict[str, float],
    asked: Sequence[str] | None,
    own: Sequence[str],
    length: int,
    examiner: Examiner,
) -> list[Remedy]:
    """`none` first. The user's own augmentations are trained on top of the list.

    `left` is the share of the cues' strength that each augmentation leaves.
    """
    if asked is not None:
        names = list(remedies) if ALL in asked else [NONE, *asked]
    else:
        names = [NONE, "crop", SHUFFLE_AND_CROP]
        if BALANCE in remedies:
            names += [*_TURNS, BALANCE]
            length = _SHORTLIST_WITH_GROUPS
        if SHUFFLE not in remedies:
            names.append(SKIP)
        names += [name for name in sorted(left, key=left.__getitem__) if name not in _TURNS]
        names += _WITHOUT_A_CUE
        names = [name for name in dict.fromkeys(names) if name in remedies and name not in own]
        names = names[:length]
        if examiner.content:
            # No common augmentation takes out content.
            kept = names if examiner.unwanted or BALANCE in remedies else [NONE]
            # Scored on swapped images, a model that trained on them wins without being better.
            swaps = examiner.backgrounds_matter and not examiner.swapped
            names = [*kept, REBALANCE, REFIT, *[SWAP] * swaps]
    return [remedies[name] for name in dict.fromkeys([*names, *own]) if name in remedies]

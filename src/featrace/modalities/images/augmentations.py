"""The augmentations on offer for images, and which of them are worth a training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from featrace.arrays import Array
from featrace.evaluate.counter_examples import reweightings
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.mitigations import BALANCE, REBALANCE, REFIT, SKIP
from featrace.evaluate.model import Mitigation
from featrace.modalities.images.checks.artefacts import InPixels
from featrace.modalities.images.editing.editor import Augmentation, ImageEditor, as_pixels
from featrace.modalities.images.pixels.batch import Scorer, measure
from featrace.training.augmentations import MIXERS, TRANSFORMS, Transform, chained, crop

SHUFFLE, SHUFFLE_AND_CROP, SWAP = "cue_shuffle", "cue_shuffle_crop", "background_swap"
NAMES = (*TRANSFORMS, *MIXERS, SHUFFLE, SHUFFLE_AND_CROP, SWAP)

_TURNS = ("vertical_flip", "quarter_turns")
_WITHOUT_A_SHORTCUT = ("flip", "colour_jitter", "cutout", "mixup")
_SHORTLIST_WITH_GROUPS = 6
_LEAST_IMAGES, _SCREENED = 10, 96
_TINY = 1e-9


def on_offer(
    weighing: dict[str, Mitigation],
    evaluator: Evaluator,
    editor: ImageEditor,
    own: dict[str, Transform],
) -> dict[str, Mitigation]:
    found = {name: Augmentation(transform) for name, transform in (TRANSFORMS | own).items()}
    found |= {name: Augmentation(mixer=mixer) for name, mixer in MIXERS.items()}
    if shuffles := [edit.shuffle for edit in evaluator.edited.values() if not edit.degrades]:
        found[SHUFFLE] = Augmentation(chained(shuffles), replaces=True)
        found[SHUFFLE_AND_CROP] = Augmentation(chained([*shuffles, crop]), replaces=True)
    if editor.masks is not None:
        found[SWAP] = Augmentation(swaps=True)
    offered = weighing | {
        name: Mitigation(name, augmentation=how, preferred=name == SHUFFLE_AND_CROP)
        for name, how in found.items()
    }
    if SKIP in offered:
        offered[SKIP] = replace(offered[SKIP], augmentation=Augmentation(crop))
    if _backgrounds_matter(evaluator):
        swaps = Augmentation(swaps=True)
        offered[REFIT] = replace(offered[REFIT], augmentation=swaps, preferred=True)
    return offered


def shortlist(
    offered: dict[str, Mitigation], left: dict[str, float], own: Sequence[str], evaluator: Evaluator
) -> list[str]:
    """`left` is the share of the artefacts' strength that each augmentation leaves."""
    names, length = ["crop", SHUFFLE_AND_CROP], evaluator.budget.mitigations
    if BALANCE in offered:
        names, length = [*names, *_TURNS, BALANCE], _SHORTLIST_WITH_GROUPS
    if SHUFFLE not in offered:
        names.append(SKIP)
    names += [name for name in sorted(left, key=left.__getitem__) if name not in _TURNS]
    names += _WITHOUT_A_SHORTCUT
    names = [name for name in dict.fromkeys(names) if name in offered and name not in own]
    names = names[: length - 1]
    if REBALANCE not in offered:
        return names
    # No common augmentation takes out content.
    if len(evaluator.unwanted) == len(evaluator.against) and BALANCE not in offered:
        names = []
    # Scored on swapped images, a model that trained on them wins without being better. For a probe,
    # swapped copies cost a pass of the backbone and gain less than a reweighting.
    for_a_probe = (
        isinstance(evaluator.editor, ImageEditor) and evaluator.editor.embedder is not None
    )
    judged_on_swaps = any(edit.degrades for edit in evaluator.edited.values())
    swaps = _backgrounds_matter(evaluator) and not judged_on_swaps and not for_a_probe
    return [*names, REBALANCE, REFIT, *[SWAP] * swaps]


def strength_left(
    offered: dict[str, Mitigation], evaluator: Evaluator, editor: ImageEditor, train: Array
) -> dict[str, float]:
    """For each augmentation, the share of the artefacts' strength (d') that it leaves."""
    rows, left = np.random.default_rng([evaluator.seed, 3]).permutation(train), defaultdict(list)
    tried = {"none": Augmentation()} | {
        name: own.augmentation
        for name, own in offered.items()
        if own.weights is None and not own.augmentation.swaps
    }
    for issue in evaluator.unwanted:
        if not isinstance(issue.evidence, InPixels):
            continue
        artefact, marked = issue.evidence.artefact, issue.affected
        if len(places := artefact.description.places) > 1:
            # The gauge reads the first of its places.
            marked = marked & (evaluator.dataset.labels == places[0].label)
        affected, others = rows[marked[rows]], rows[~marked[rows]]
        if artefact.gauge is None or min(len(affected), len(others)) < _LEAST_IMAGES:
            continue
        chosen = np.concatenate([affected[:_SCREENED], others[:_SCREENED]])
        images = torch.tensor(editor.images.small[chosen]) / 255
        strengths = {
            name: _strength(how, artefact.gauge, images, marked[chosen], evaluator.seed)
            for name, how in tried.items()
        }
        for name, strength in strengths.items():
            left[name].append(strength / max(strengths["none"], _TINY))
    return {name: float(np.mean(shares)) for name, shares in left.items()}


def _backgrounds_matter(evaluator: Evaluator) -> bool:
    return any(rule.swap for rule in reweightings(evaluator.unwanted).values())


def _strength(how: Augmentation, gauge: Scorer, images: Tensor, marked: Array, seed: int) -> float:
    """The slope of the gauge on the amount of the artefact, over the spread about that line."""
    generator, amount = torch.Generator().manual_seed(seed), marked.astype(float)
    if how.transform is not None:
        images = how.transform(images, generator)
    if how.mixer is not None:
        images, partner, own = how.mixer(images, generator)
        amount = own.numpy() * amount + (1 - own.numpy()) * amount[partner.numpy()]
    scores = measure(gauge, as_pixels(images))
    slope, intercept = np.polyfit(amount, scores, 1)
    return float(abs(slope) / (np.std(scores - slope * amount - intercept) + _TINY))

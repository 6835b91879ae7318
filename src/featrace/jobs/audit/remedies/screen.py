"""A cheap screen: how much of each cue outlives each augmentation."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from featrace.arrays import Array
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.jobs.audit.measure.variants import as_pixels
from featrace.jobs.audit.remedies.offer import NONE, Remedy
from featrace.modalities.images.pixels.planes import Scorer, measure

_LEAST_IMAGES, _SCREENED = 10, 96
_TINY = 1e-9


def cue_left(remedies: dict[str, Remedy], examiner: Examiner, train: Array) -> dict[str, float]:
    """For each augmentation, the share of the cues' strength (d') that it leaves."""
    if examiner.variants is None:
        return {}
    rows = np.random.default_rng([examiner.seed, 3]).permutation(train)
    augmentations = [
        remedy for remedy in remedies.values() if remedy.sampling is None and not remedy.swaps
    ]
    left = defaultdict(list)
    for cue in examiner.unwanted:
        marked = cue.carriers
        if len(cue.description.places) > 1:
            # The gauge reads the first of its places.
            marked = marked & (examiner.dataset.labels == cue.description.places[0].label)
        carriers, others = rows[marked[rows]], rows[~marked[rows]]
        if cue.gauge is None or min(len(carriers), len(others)) < _LEAST_IMAGES:
            continue
        chosen = np.concatenate([carriers[:_SCREENED], others[:_SCREENED]])
        images = torch.tensor(examiner.variants.images.small[chosen]) / 255
        strengths = {
            remedy.name: _strength(remedy, cue.gauge, images, marked[chosen], examiner.seed)
            for remedy in augmentations
        }
        for name, strength in strengths.items():
            left[name].append(strength / max(strengths[NONE], _TINY))
    return {name: float(np.mean(shares)) for name, shares in left.items()}


def _strength(remedy: Remedy, gauge: Scorer, images: Tensor, carrying: Array, seed: int) -> float:
    """The slope of the gauge on the amount of the cue, over the spread about that line."""
    generator, amount = torch.Generator().manual_seed(seed), carrying.astype(float)
    if remedy.transform is not None:
        images = remedy.transform(images, generator)
    if remedy.mixer is not None:
        images, partner, own = remedy.mixer(images, generator)
        amount = own.numpy() * amount + (1 - own.numpy()) * amount[partner.numpy()]
    scores = measure(gauge, as_pixels(images))
    slope, intercept = np.polyfit(amount, scores, 1)
    return float(abs(slope) / (np.std(scores - slope * amount - intercept) + _TINY))

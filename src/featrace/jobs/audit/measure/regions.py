"""What a model looks at, from swapping parts of held-out images: colours, bands and places."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.special import softmax
from torch import Generator, Tensor
from torch.nn import functional

from featrace.arrays import Array
from featrace.jobs.audit.learners.model import Arm, Model
from featrace.jobs.audit.measure.examiner import Answers, Examiner
from featrace.jobs.audit.measure.variants import Variants
from featrace.stats.accuracy import accuracy, difference
from featrace.training.augmentations import Transform
from featrace.training.tracker.bands import band_shuffles

_GRID = 4
# The centre and what surrounds it have the same area.
_MARGIN = (1 - 0.5**0.5) / 2
# The share of its accuracy above chance that a model must keep on the surround alone.
_LEANING = 1 / 3


@dataclass(frozen=True)
class Aspect:
    """The accuracy lost when one aspect of each image is swapped for another image's."""

    name: str
    kind: str
    reliance: float
    standard_error: float


@dataclass(frozen=True)
class Surround:
    """How often the answer follows each part, when the two are from different classes' images.

    The centre is each image's own subject if `of_subjects`, or else a square of half its area.
    alone: the accuracy with the centre hidden. verdict: `surround` if the model leans on it.
    """

    follows_surround: float
    follows_centre: float
    alone: float
    verdict: Literal["surround", "undetermined"]
    of_subjects: bool


@dataclass(frozen=True, eq=False)
class Gaze:
    """`final` and `early` (4, 4): what the right class loses when a cell is from another class.

    With masks, whole subjects and backgrounds are swapped, and their cells share what is lost.
    """

    aspects: list[Aspect]
    surround: Surround
    final: Array
    early: Array | None
    early_step: int | None


def measure_gaze(
    arm: Arm, answers: Answers, examiner: Examiner, variants: Variants, has_subject: bool
) -> Gaze:
    """Without a subject, as in scenes and textures, the surround is never blamed."""
    early_step = min(arm.early, default=None)
    models = [arm.model] if early_step is None else [arm.model, arm.early[early_step]]
    rows, partners = _pairs(examiner, examiner.effort.glanced)
    # Both ways round, so that a liking for one class favours neither part.
    outer, inner = np.concatenate([rows, partners]), np.concatenate([partners, rows])
    if variants.masks is None:
        mixed, alone = _by_the_centre(rows, outer, inner, variants)
        final, *early = _region_maps(models, examiner, variants)
    else:
        mixed, alone = variants.on_backgrounds_of(inner, outer), variants.backgrounds_alone(rows)
        final, *early = (_part_map(model, outer, inner, mixed, examiner) for model in models)
    predicted = arm.model.logits(outer, mixed).argmax(axis=1)
    follows = [float((predicted == examiner.dataset.labels[own]).mean()) for own in (outer, inner)]
    kept, leans = _alone(arm.model, answers, examiner, alone)
    verdict: Literal["surround", "undetermined"] = (
        "surround" if leans and has_subject else "undetermined"
    )
    return Gaze(
        aspects=_aspects(arm.model, answers, examiner, variants),
        surround=Surround(follows[0], follows[1], kept, verdict, variants.masks is not None),
        final=final,
        early=early[0] if early else None,
        early_step=early_step,
    )


def _aspects(
    model: Model, answers: Answers, examiner: Examiner, variants: Variants
) -> list[Aspect]:
    swaps: dict[tuple[str, str], Transform] = {("colours", "colour"): _swap_colours}
    swaps |= {(name, "band"): swap for name, swap in band_shuffles(variants.size).items()}
    rows, found = examiner.rows[: examiner.effort.glanced], []
    for (name, kind), swap in swaps.items():
        right = examiner.right(model, variants.edited(rows, swap, examiner.seed))
        lost = difference(answers.plain[: len(rows)], right, examiner.sample.first(len(rows)))
        found.append(Aspect(name, kind, lost.value, lost.error))
    return found


def _swap_colours(images: Tensor, generator: Generator) -> Tensor:
    grey = images.mean(dim=1, keepdim=True)
    return grey + (images - grey)[torch.randperm(len(images), generator=generator)]


def _pairs(examiner: Examiner, count: int) -> tuple[Array, Array]:
    """Held-out rows, each with a partner from another class."""
    rows, labels = examiner.rows[:count], examiner.labels[:count]
    partners = np.zeros(len(rows), int)
    for label in np.unique(labels):
        others = examiner.rows[examiner.labels != label]
        partners[labels == label] = np.resize(others, np.count_nonzero(labels == label))
    return rows, partners


def _region_maps(models: list[Model], examiner: Examiner, variants: Variants) -> Array:
    rows, partners = _pairs(examiner, examiner.effort.mapped)
    truth = np.arange(len(rows)), examiner.dataset.labels[rows]

    def beliefs(inputs: Array | None) -> Array:
        return np.array([softmax(model.logits(rows, inputs), 1)[truth].mean() for model in models])

    cell = np.arange(variants.size) * _GRID // variants.size
    whole, maps = beliefs(None), np.empty((len(models), _GRID, _GRID))
    for row, column in np.ndindex(_GRID, _GRID):
        mask = (cell[:, None] == row) & (cell == column)
        maps[:, row, column] = whole - beliefs(variants.spliced(rows, partners, mask))
    return maps


def _part_map(model: Model, outer: Array, inner: Array, mixed: Array, examiner: Examiner) -> Array:
    assert examiner.variants is not None
    each, beliefs = np.arange(len(outer)), softmax(model.logits(outer, mixed), 1)
    shares = (
        functional.adaptive_avg_pool2d(examiner.variants.masks_of(inner), _GRID).mean(0).numpy()
    )
    found = np.zeros((_GRID, _GRID))
    # An image that keeps its background has lost its subject, and the other way round.
    for rows, lost in ((outer, shares), (inner, 1 - shares)):
        truth = each, examiner.dataset.labels[rows]
        loss = softmax(model.logits(rows), 1)[truth].mean() - beliefs[truth].mean()
        found += loss * lost / max(lost.sum(), 1)
    return found


def _by_the_centre(rows: Array, outer: Array, inner: Array, variants: Variants) -> list[Array]:
    """The `outer` images with the centres of the `inner`, and the `rows` with none."""
    margin = round(_MARGIN * variants.size)
    centre = np.zeros((variants.size, variants.size), bool)
    centre[margin:-margin, margin:-margin] = True

    def hide_centre(images: Tensor, _: Generator) -> Tensor:
        fill = images[..., torch.tensor(~centre)].mean(dim=2)[..., None, None]
        return torch.where(torch.tensor(centre), fill, images)

    return [variants.spliced(outer, inner, centre), variants.edited(rows, hide_centre, 0)]


def _alone(model: Model, answers: Answers, examiner: Examiner, inputs: Array) -> tuple[float, bool]:
    """The accuracy on surrounds alone, and whether the model leans on them."""
    sample = examiner.sample.first(len(inputs))
    alone = accuracy(examiner.right(model, inputs), sample)
    whole = accuracy(answers.plain[: len(inputs)], sample).value
    chance = 1 / len(np.unique(sample.labels))
    # Background may reach into the centre, so no result shows that it is unused.
    return alone.value, alone.interval[0] - chance > max(_LEANING * (whole - chance), 0)

"""What a model looks at, from swapping parts of held-out images: colours, bands and places."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy.special import softmax
from torch import Generator, Tensor
from torch.nn import functional

from featrace.arrays import Array
from featrace.evaluate.evaluator import Answers, Evaluator
from featrace.evaluate.model import Model
from featrace.evaluate.study import Study
from featrace.modalities.base import Inspection
from featrace.modalities.images.editing.editor import ImageEditor
from featrace.modalities.images.editing.lazy import SWAP_BACKGROUNDS
from featrace.stats.accuracy import accuracy, difference
from featrace.training.augmentations import Transform
from featrace.training.tracker.bands import band_shuffles

_GRID = 4
# A map costs an edited image for each of its cells.
_MAPPED_ONE_IN = 4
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


def inspect_regions(
    study: Study, editor: ImageEditor, has_subject: bool, with_aspects: bool
) -> Inspection:
    """Without a subject, as in scenes and textures, the surround is never blamed.

    Its maps (4, 4) hold what the right class loses when a cell is from another class. With masks,
    whole subjects and backgrounds are swapped, and their cells share what is lost.
    """
    training, answers, evaluator = study.plain.training, study.plain.answers, study.evaluator
    early_step = min(training.early, default=None)
    models = (
        [training.model] if early_step is None else [training.model, training.early[early_step]]
    )
    rows, partners = _pairs(evaluator, evaluator.budget.glanced)
    # Both ways round, so that a liking for one class favours neither part.
    outer, inner = np.concatenate([rows, partners]), np.concatenate([partners, rows])
    if editor.masks is None:
        mixed, alone = _by_the_centre(rows, outer, inner, editor)
        maps = list(_region_maps(models, evaluator, editor))
    else:
        mixed = editor.edited(inner, [SWAP_BACKGROUNDS], 0, outer)
        alone = editor.backgrounds_alone(rows)
        maps = [_part_map(model, outer, inner, mixed, evaluator, editor) for model in models]
    predicted = training.model.logits(outer, mixed).argmax(axis=1)
    follows = [float((predicted == evaluator.dataset.labels[own]).mean()) for own in (outer, inner)]
    kept, leans = _alone(training.model, answers, evaluator, alone)
    verdict: Literal["surround", "undetermined"] = (
        "surround" if leans and has_subject else "undetermined"
    )
    return Inspection(
        aspects=_aspects(training.model, answers, evaluator, editor) if with_aspects else [],
        surround=Surround(follows[0], follows[1], kept, verdict, editor.masks is not None),
        early_step=early_step,
        arrays=dict(zip(("regions.final", "regions.early"), maps, strict=False)),
    )


def _aspects(
    model: Model, answers: Answers, evaluator: Evaluator, editor: ImageEditor
) -> list[Aspect]:
    swaps: dict[tuple[str, str], Transform] = {("colours", "colour"): _swap_colours}
    swaps |= {(name, "band"): swap for name, swap in band_shuffles(editor.size).items()}
    rows, found = evaluator.rows[: evaluator.budget.glanced], []
    for (name, kind), swap in swaps.items():
        right = evaluator.right(model, editor.edited(rows, [swap], evaluator.seed))
        lost = difference(answers.plain[: len(rows)], right, evaluator.sample.first(len(rows)))
        found.append(Aspect(name, kind, lost.value, lost.error))
    return found


def _swap_colours(images: Tensor, generator: Generator) -> Tensor:
    grey = images.mean(dim=1, keepdim=True)
    return grey + (images - grey)[torch.randperm(len(images), generator=generator)]


def _pairs(evaluator: Evaluator, count: int) -> tuple[Array, Array]:
    """Held-out rows, each with a partner from another class."""
    rows, labels = evaluator.rows[:count], evaluator.labels[:count]
    partners = np.zeros(len(rows), int)
    for label in np.unique(labels):
        others = evaluator.rows[evaluator.labels != label]
        partners[labels == label] = np.resize(others, np.count_nonzero(labels == label))
    return rows, partners


def _region_maps(models: list[Model], evaluator: Evaluator, editor: ImageEditor) -> Array:
    rows, partners = _pairs(evaluator, evaluator.budget.glanced // _MAPPED_ONE_IN)
    truth = np.arange(len(rows)), evaluator.dataset.labels[rows]

    def beliefs(inputs: Array | None) -> Array:
        return np.array([softmax(model.logits(rows, inputs), 1)[truth].mean() for model in models])

    cell = np.arange(editor.size) * _GRID // editor.size
    whole, maps = beliefs(None), np.empty((len(models), _GRID, _GRID))
    for row, column in np.ndindex(_GRID, _GRID):
        mask = (cell[:, None] == row) & (cell == column)
        maps[:, row, column] = whole - beliefs(editor.spliced(rows, partners, mask))
    return maps


def _part_map(
    model: Model,
    outer: Array,
    inner: Array,
    mixed: Array,
    evaluator: Evaluator,
    editor: ImageEditor,
) -> Array:
    each, beliefs = np.arange(len(outer)), softmax(model.logits(outer, mixed), 1)
    shares = functional.adaptive_avg_pool2d(editor.masks_of(inner), _GRID).mean(0).numpy()
    found = np.zeros((_GRID, _GRID))
    # An image that keeps its background has lost its subject, and the other way round.
    for rows, lost in ((outer, shares), (inner, 1 - shares)):
        truth = each, evaluator.dataset.labels[rows]
        loss = softmax(model.logits(rows), 1)[truth].mean() - beliefs[truth].mean()
        found += loss * lost / max(lost.sum(), 1)
    return found


def _by_the_centre(rows: Array, outer: Array, inner: Array, editor: ImageEditor) -> list[Array]:
    """The `outer` images with the centres of the `inner`, and the `rows` with none."""
    margin = round(_MARGIN * editor.size)
    centre = np.zeros((editor.size, editor.size), bool)
    centre[margin:-margin, margin:-margin] = True

    def hide_centre(images: Tensor, _: Generator) -> Tensor:
        fill = images[..., torch.tensor(~centre)].mean(dim=2)[..., None, None]
        return torch.where(torch.tensor(centre), fill, images)

    return [editor.spliced(outer, inner, centre), editor.edited(rows, [hide_centre], 0)]


def _alone(
    model: Model, answers: Answers, evaluator: Evaluator, inputs: Array
) -> tuple[float, bool]:
    """The accuracy on surrounds alone, and whether the model leans on them."""
    sample = evaluator.sample.first(len(inputs))
    alone = accuracy(evaluator.right(model, inputs), sample)
    whole = accuracy(answers.plain[: len(inputs)], sample).value
    chance = 1 / len(np.unique(sample.labels))
    # Background may reach into the centre, so no result shows that it is unused.
    return alone.value, alone.interval[0] - chance > max(_LEANING * (whole - chance), 0)

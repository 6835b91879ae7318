"""Marks that may lie anywhere: a box on each image, a picture, and an editor."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.editing.editors import DONORS, apply_editors
from featrace.modalities.images.editing.moving import MovingMark, cut_out
from featrace.modalities.images.pixels.descriptors import inks
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.confirm.survey import Survey
from featrace.modalities.images.scan.describe.contrast import Contrast
from featrace.modalities.images.scan.description import Description, Place
from featrace.modalities.images.scan.detectors import Detector, Stamp
from featrace.modalities.images.scan.families import MARK
from featrace.stats.association import auroc

_COMPARED = 48
# An AUROC. If the typical spot tells the affected images this well, the whole image was changed.
_EVERYWHERE, _EVERYWHERE_BETWEEN_CLASSES = 0.85, 0.95
_MOSTLY = 0.85
# In grey levels, after shrinking.
_VISIBLE = 8
_CUTOUTS, _SHAPES, _COMMON_SHAPE = 16, 3, 0.15
# As a share of the image's side.
_SAME_PLACE = 0.04
_PICTURE_SIDE = 64


def describe_moving_mark(
    sample: Contrast, detector: Detector, threshold: float, survey: Survey
) -> Artefact | None:
    """None if it is no mark but a change of the whole image, which shows in its spots too."""
    if not len(sample.marked) or (
        not isinstance(detector, Stamp) and _is_everywhere(sample, survey)
    ):
        return None
    artefact = sample.artefact
    boxes = np.full((len(artefact.scores), 4), np.nan)
    shown, cutouts = sample.marked[:_CUTOUTS], {}
    for row in np.flatnonzero(artefact.affected).tolist():
        mask = detector.locate(copy := survey.copy_of(row), threshold)[1]
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        boxes[row] = np.divide(
            (left, top, left + width, top + height), np.tile(mask.shape[::-1], 2)
        )
        if row in shown and mask.any():
            cutouts[row] = cut_out(copy, mask)
    if not cutouts:
        return None
    donors = np.where(artefact.affected[sample.donors], np.arange(DONORS) % len(cutouts), -1)
    editor = MovingMark(
        weights=detector.template if isinstance(detector, Stamp) else detector.weights,
        grids=np.array(survey.viewer.grids),
        threshold=np.array(threshold),
        shapes=_usual_shapes([survey.copy_of(row) for row in sample.marked[:_COMPARED]]),
        cutouts=np.array(list(cutouts.values())),
        boxes=boxes[list(cutouts)],
        bank=donors,
    )
    return replace(
        artefact,
        description=_description(boxes[sample.marked], artefact.target, sample.pixels.shape[2]),
        family=MARK,
        editors=(editor,),
        picture=_picture(editor, survey.copy_of(shown[0]).shape),
        boxes=boxes,
    )


def finds_its_marks(artefact: Artefact, images: Pixels) -> bool:
    """Whether its editor can still find the mark in some images (N, 3, H, W) of another size."""
    editors = [editor for editor in artefact.editors if isinstance(editor, MovingMark)]
    found = [
        editor.find(np.ascontiguousarray(image.transpose(1, 2, 0)))[0] > editor.threshold
        for editor in editors
        for image in images
    ]
    return not found or bool(np.mean(found) >= _MOSTLY)


def outlasts_shrinking(artefact: Artefact, copies: list[Pixels], side: int) -> bool:
    """Whether taking the mark out of some images makes a difference once they are shrunk."""
    changes = []
    for copy in copies:
        image = copy.transpose(2, 0, 1)[None].astype(np.float32)
        change = (apply_editors(artefact.editors, image, None) - image)[0].transpose(1, 2, 0)
        changes.append(np.abs(cv2.resize(change, (side, side), interpolation=cv2.INTER_AREA)).max())
    return bool(np.median(changes) > _VISIBLE)


def _is_everywhere(sample: Contrast, survey: Survey) -> bool:
    looks, finest = survey.looks, slice(0, 2 * survey.viewer.grids[0] ** 2)
    typical = [
        np.median(inks(looks.patches[indices, finest], looks.places[indices, finest]), axis=1)
        for indices in (survey.index(rows[:_COMPARED]) for rows in (sample.marked, sample.alike))
    ]
    limit = _EVERYWHERE if sample.controlled else _EVERYWHERE_BETWEEN_CLASSES
    return bool(np.abs(auroc(*typical) - 0.5).max() + 0.5 > limit)


def _usual_shapes(copies: list[Pixels]) -> Array:
    """The median shape of the wide, the square and the tall ones, where there are enough."""
    shapes = np.array([copy.shape[:2] for copy in copies])
    sorts = np.rint(3 * np.log(shapes[:, 0] / shapes[:, 1])).clip(-1, 1)
    common = [
        sort
        for rank, (sort, count) in enumerate(Counter(sorts.tolist()).most_common(_SHAPES))
        if rank == 0 or count > _COMMON_SHAPE * len(copies)
    ]
    return np.array([np.median(shapes[sorts == sort], axis=0) for sort in common], int)


def _description(boxes: Array, target: int, side: int) -> Description:
    usual, centres = np.median(boxes, axis=0), (boxes[:, :2] + boxes[:, 2:]) / 2
    if np.quantile(np.abs(centres - np.median(centres, axis=0)).max(axis=1), 0.7) > _SAME_PLACE:
        return Description("moving_mark")
    left, top = np.floor(side * usual[:2]).astype(int).tolist()
    right, bottom = (np.ceil(side * usual[2:]).astype(int) - 1).tolist()
    return Description("mark", places=(Place(target, (top, bottom), (left, right)),))


def _picture(editor: MovingMark, shape: tuple[int, ...]) -> Pixels:
    """The aligned mean of a stamp. Marks of changing shape have no mean, so the first is shown."""
    cutouts = editor.cutouts if isinstance(editor.detector, Stamp) else editor.cutouts[:1]
    mean = cutouts.mean(axis=0, dtype=np.float32)
    on_grey = 128 + mean[..., 3:] / 255 * (mean[..., :3] - 128)
    size = (editor.boxes[0, 2:] - editor.boxes[0, :2]) * shape[1::-1]
    width, height = np.ceil(_PICTURE_SIDE * size / size.max()).astype(int).tolist()
    picture = cv2.resize(on_grey, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(np.rint(picture).astype(np.uint8).transpose(2, 0, 1))

"""The name of a processing, found by planting it.

Each known edit is tried on a few of the set's own images that lack the artefact. The name is
that of the edit that moves the statistics as the artefact does, if any comes close.
"""

from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.batch import CENTRE, ImageBatch, middle
from featrace.modalities.images.pixels.viewer import Viewer
from featrace.modalities.images.scan.confirm.survey import Survey
from featrace.modalities.images.scan.describe.contrast import Contrast
from featrace.modalities.images.scan.describe.edits import EDITS, Edit, as_jpeg, as_pixels, saved_at
from featrace.modalities.images.scan.families import COMPRESSION


@dataclass(frozen=True)
class Limits:
    """Set on processing planted in CIFAR-10 and in eight domains of photographs."""

    # So many pixels are edited: five centres of photographs, or more of smaller images.
    pixels: int = 5 * CENTRE**2
    most_images: int = 16
    most_rows: int = 400
    # Statistics move together. Halfway whitening keeps a family of many from outvoting the others.
    shrinkage: float = 0.5
    # In standard deviations. One statistic that was constant must not be all that counts.
    largest_move: float = 4
    # What an edit's likeness loses for each factor of e by which it goes further than the artefact.
    overshoot: float = 0.15


_LIMITS = Limits()


def closest_edit(sample: Contrast, survey: Survey) -> tuple[Edit, float]:
    """The edit that moves the statistics most nearly as the artefact does, and its likeness."""
    marked, alike = (
        survey.table(own[: _LIMITS.most_rows]) for own in (sample.marked, sample.alike)
    )
    count = min(_LIMITS.pixels // min(survey.viewer.crop_side, CENTRE) ** 2, _LIMITS.most_images)
    within = np.concatenate([marked - marked.mean(axis=0), alike - alike.mean(axis=0)])
    scale = within.std(axis=0) + 0.02
    trial = _Trial(survey.viewer, sample.alike[:count], sample.marked[: _LIMITS.most_rows])
    moves = np.vstack([marked.mean(axis=0) - alike.mean(axis=0), trial.moves()]) / scale
    correlation = (within / scale).T @ (within / scale) / len(within)
    metric = (1 - _LIMITS.shrinkage) * correlation + _LIMITS.shrinkage * np.eye(len(scale))
    # Any edit wipes out the traces of an earlier JPEG, so they cannot say which edit it was.
    telling = statistics.columns()[0] != COMPRESSION.name
    likeness = np.where(
        [edit.family == COMPRESSION.name for edit in trial.edits],
        _likeness(moves, metric),
        _likeness(moves[:, telling], metric[np.ix_(telling, telling)]),
    )
    return trial.edits[int(likeness.argmax())], float(likeness.max())


def _likeness(moves: Array, metric: Array) -> Array:
    """The cosine between the first move and each other one, less for those that go much further.

    Pale colours lie on the way to black and white, and must not be called that.
    """
    held = _LIMITS.largest_move * np.arcsinh(moves / _LIMITS.largest_move)
    products = held @ np.linalg.solve(metric, held.T)
    cosines = products[0, 1:] / np.sqrt(products[0, 0] * np.diag(products)[1:] + 1e-9)
    covered = moves[1:] @ moves[0] / (np.vecdot(moves[1:], moves[1:]) + 1e-9)
    return np.asarray(cosines + _LIMITS.overshoot * np.log(np.clip(2 * covered, 0.05, 1)))


class _Trial:
    """Of resized images only the frames and the centres are edited, which is far quicker."""

    def __init__(self, viewer: Viewer, rows: Array, affected: Array) -> None:
        images = viewer.images
        self._frames, self._centres, self._quality = np.asarray(images.small[rows]), None, np.nan
        if images.resized:
            crops = np.array([viewer.crop(viewer.original(row)) for row in rows])
            self._centres = np.ascontiguousarray(middle(crops, CENTRE))
        self.edits: tuple[Edit, ...] = EDITS
        if images.headers is not None:
            qualities = images.headers["jpeg_quality"].astype(float)
            self._quality = float(np.median(qualities.iloc[rows]))
            # Where the affected files state a lower quality, that very quality is tried too.
            stated = float(np.median(qualities.iloc[affected]))
            if stated < np.nan_to_num(self._quality, nan=100):
                self.edits = (*EDITS, saved_at(stated))

    def moves(self) -> Array:
        """(edits, statistics): the mean change in each."""
        if self._centres is None:
            return self._changes(self._frames, tuple(statistics.FAMILIES), "", saved=True)
        of_the_frame = tuple(statistics.OF_THE_FRAME)
        finer = tuple(family for family in statistics.FAMILIES if family not in of_the_frame)
        coarse = self._changes(self._frames, of_the_frame, "grain", saved=False)
        return np.asarray(coarse + self._changes(self._centres, finer, "frame", saved=True))

    def _changes(self, images: Pixels, families: tuple[str, ...], skip: str, saved: bool) -> Array:
        """Zero in the other families, and for the edits of the scope to `skip`."""
        tried = np.array([edit.scope != skip for edit in self.edits])
        floats = np.ascontiguousarray(images.transpose(0, 2, 3, 1), np.float32)
        edited = [self._edited(floats, edit, saved) for edit in self.edits if edit.scope != skip]
        parts = np.array_split(np.concatenate([images, *edited]), len(edited) // 4)
        table = np.concatenate([statistics.table(ImageBatch(own), families) for own in parts])
        before, *after = table.reshape(1 + len(edited), len(images), -1).mean(axis=1)
        changes = np.zeros((len(tried), len(statistics.columns()[0])))
        changes[np.ix_(tried, np.isin(statistics.columns()[0], families))] = after - before
        return changes

    def _edited(self, images: Array, edit: Edit, saved: bool) -> Pixels:
        generator, edited = np.random.default_rng(0), []
        for image, strength in zip(images, np.linspace(0, 1, len(images)).tolist(), strict=True):
            changed = as_pixels(edit.change(image, strength, generator))
            # The affected images were saved after their processing, as the other files were.
            if saved and not np.isnan(self._quality):
                changed = as_jpeg(changed, self._quality)
            edited.append(changed.transpose(2, 0, 1))
        return np.array(edited)

"""The name of a processing, found by planting it.

Each known edit is tried on a few of the set's own images that lack the artefact. The name is
that of the edit that moves the statistics as the artefact does, if any comes close.
"""

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.planes import Planes
from featrace.modalities.images.pixels.viewer import Viewer
from featrace.modalities.images.scan.confirm.survey import Survey
from featrace.modalities.images.scan.describe.contrast import Contrast
from featrace.modalities.images.scan.describe.edits import EDITS, Edit, as_jpeg, as_pixels
from featrace.modalities.images.scan.families import COMPRESSION

# About this many pixels are edited: five crops of a photograph, or more of smaller images.
_PIXELS, _IMAGES = 60_000, (5, 16)
_MOST_ROWS = 400
# Statistics move together. Halfway whitening keeps a family of many from outvoting the others.
_SHRINKAGE = 0.5
_LARGEST_MOVE = 4


def closest_edit(sample: Contrast, survey: Survey) -> tuple[Edit, float]:
    """The edit that moves the statistics most nearly as the artefact does, and their cosine."""
    marked, alike = (survey.table(rows[:_MOST_ROWS]) for rows in (sample.marked, sample.alike))
    viewer = survey.viewer
    trial = _Trial(viewer, sample.alike[: np.clip(_PIXELS // viewer.crop_side**2, *_IMAGES)])
    within = np.concatenate([marked - marked.mean(axis=0), alike - alike.mean(axis=0)])
    scale = within.std(axis=0) + 0.02
    moves = np.array([marked.mean(axis=0) - alike.mean(axis=0), *map(trial.move, EDITS)]) / scale
    # One statistic that was constant must not be all that counts.
    moves = _LARGEST_MOVE * np.arcsinh(moves / _LARGEST_MOVE)
    correlation = (within / scale).T @ (within / scale) / len(within)
    metric = (1 - _SHRINKAGE) * correlation + _SHRINKAGE * np.eye(len(scale))
    # Any edit wipes out the traces of an earlier JPEG, so they cannot say which edit it was.
    telling = statistics.columns()[0] != COMPRESSION.name
    cosines = np.where(
        [edit.family == COMPRESSION.name for edit in EDITS],
        _cosines(moves, metric),
        _cosines(moves[:, telling], metric[np.ix_(telling, telling)]),
    )
    return EDITS[int(cosines.argmax())], float(cosines.max())


def _cosines(moves: Array, metric: Array) -> Array:
    """Between the first move and each of the others."""
    products = moves @ np.linalg.solve(metric, moves.T)
    return np.asarray(products[0, 1:] / np.sqrt(products[0, 0] * np.diag(products)[1:] + 1e-9))


class _Trial:
    def __init__(self, viewer: Viewer, rows: Array) -> None:
        images = viewer.images
        self._frames, self._crops, self._quality = np.asarray(images.small[rows]), None, np.nan
        if images.resized:
            self._crops = np.array([viewer.crop(viewer.original(row)) for row in rows])
        if images.headers is not None:
            self._quality = float(
                np.median(images.headers["jpeg_quality"].iloc[rows].astype(float))
            )
        self._before = self._measure(self._frames, self._crops, "values")

    def move(self, edit: Edit) -> Array:
        """The mean change in each statistic."""
        if self._crops is None:
            return self._measure(self._edited(self._frames, edit), None, "values") - self._before
        frames = self._frames if edit.scope == "grain" else self._edited(self._frames, edit, False)
        crops = self._crops if edit.scope == "frame" else self._edited(self._crops, edit)
        change: Array = np.nan_to_num(self._measure(frames, crops, edit.scope) - self._before)
        return change

    def _edited(self, images: Pixels, edit: Edit, saved: bool = True) -> Pixels:
        generator, edited = np.random.default_rng(0), []
        for image, strength in zip(images, np.linspace(0, 1, len(images)).tolist(), strict=True):
            floats = np.ascontiguousarray(image.transpose(1, 2, 0), np.float32)
            changed = edit.change(floats, strength, generator)
            # The carriers were saved after their processing, as the other files were.
            if saved and not np.isnan(self._quality):
                changed = as_jpeg(changed, self._quality)
            edited.append(as_pixels(changed).transpose(2, 0, 1))
        return np.array(edited)

    def _measure(self, frames: Pixels, crops: Pixels | None, scope: str) -> Array:
        """NaN for the statistics that an edit of this scope cannot change."""
        families = {"grain": statistics.OF_THE_GRAIN, "frame": statistics.OF_THE_FRAME}
        needed = tuple(families.get(scope, statistics.FAMILIES))
        means = np.full(len(statistics.columns()[0]), np.nan)
        table = statistics.table(Planes(frames, crops), needed)
        means[np.isin(statistics.columns()[0], needed)] = table.mean(axis=0)
        return means

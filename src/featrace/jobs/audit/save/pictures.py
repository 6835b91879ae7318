"""The arrays of an audit's run: thumbnails, maps, and the editors that `augment` reads."""

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.cues.edit.editors import to_arrays
from featrace.data.dataset import TRAIN
from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save.tables import suspects_of

_GALLERY = 8
_SUSPECTS_SHOWN = 24
_THUMBNAIL = 96
# A class is shown if it has at least this share of the carriers of the class with most.
_COMMON = 1 / 3


class Pictures:
    """`arrays` by key. `files[key]` names the samples in the gallery that has that key."""

    def __init__(self, result: AuditResult) -> None:
        self._dataset = result.dataset
        self.arrays: dict[str, Array] = {}
        self.files: dict[str, list[str]] = {}
        for index, cue in enumerate(result.cues):
            self._add_cue(f"cue{index}", cue)
        study = result.study
        if study is None or study.baseline is None:
            return
        for index, view in enumerate(study.baseline.rare_views or ()):
            self._add_gallery(f"view{index}", view.rows[:_GALLERY])
        if study.samples is not None:
            suspects = suspects_of(study.samples)["id"].to_numpy()
            self._add_gallery("suspect_images", suspects[:_SUSPECTS_SHOWN])
        if gaze := study.baseline.gaze:
            self.arrays["regions.final"] = gaze.final
            if gaze.early is not None:
                self.arrays["regions.early"] = gaze.early

    def _add_cue(self, key: str, cue: Cue) -> None:
        if cue.picture is not None:
            self.arrays[f"{key}.picture"] = cue.picture.transpose(1, 2, 0)
        self.arrays |= to_arrays(cue.editors, f"{key}.editor")
        rows = self._dataset.rows_of(TRAIN)
        marked, unmarked = _examples(cue, self._dataset.labels, rows[~np.isnan(cue.scores[rows])])
        self._add_gallery(f"{key}.carriers", marked)
        self._add_gallery(f"{key}.others", unmarked)

    def _add_gallery(self, key: str, rows: Array) -> None:
        self.files[key] = self._dataset.ids_of(rows).tolist()
        if (images := self._dataset.images) and len(rows):
            size = min(_THUMBNAIL, int(images.shorter_sides(rows).max()))
            self.arrays[key] = images.at(rows, size).transpose(0, 2, 3, 1)


def _examples(cue: Cue, labels: Array, rows: Array) -> tuple[Array, Array]:
    """Typical carriers, and samples without the cue, from the same classes where there are any."""
    marked, unmarked = rows[cue.carriers[rows]], rows[~cue.carriers[rows]]
    if len(marked):
        counts = np.bincount(labels[marked], minlength=labels.max() + 1)
        common = counts >= _COMMON * counts.max()
        marked, alike = marked[common[labels[marked]]], unmarked[common[labels[unmarked]]]
        if len(alike) >= _GALLERY:
            unmarked = alike
    return _spread(marked), _spread(unmarked)


def _spread(rows: Array) -> Array:
    return np.take(rows, np.linspace(0, len(rows) - 1, min(_GALLERY, len(rows))).astype(int))

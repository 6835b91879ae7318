"""The arrays of an audit's run: maps, and the editors that `augment` reads."""

from featrace.arrays import Array
from featrace.cues.edit.editors import to_arrays
from featrace.jobs.audit.result import AuditResult
from featrace.jobs.audit.save.galleries import SHOWN, examples


class Pictures:
    """`arrays` by key. `files[key]` names a few examples of a cue or of a rare view."""

    def __init__(self, result: AuditResult) -> None:
        dataset = result.dataset
        self.arrays: dict[str, Array] = {}
        self.files: dict[str, list[str]] = {}
        for index, cue in enumerate(result.cues):
            if cue.picture is not None:
                self.arrays[f"cue{index}.picture"] = cue.picture.transpose(1, 2, 0)
            self.arrays |= to_arrays(cue.editors, f"cue{index}.editor")
            for name, rows in zip(("carriers", "others"), examples(cue, dataset), strict=True):
                self.files[f"cue{index}.{name}"] = dataset.ids_of(rows).tolist()
        study = result.study
        if study is None or study.baseline is None:
            return
        for index, view in enumerate(study.baseline.rare_views or ()):
            self.files[f"view{index}"] = dataset.ids_of(view.rows[:SHOWN]).tolist()
        if gaze := study.baseline.gaze:
            self.arrays["regions.final"] = gaze.final
            if gaze.early is not None:
                self.arrays["regions.early"] = gaze.early

"""The scan: every cue that can be found without training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.cues.candidate import Candidate
from featrace.cues.column_scan import column_cues
from featrace.cues.confirm.survey import Survey
from featrace.cues.cue import Cue
from featrace.cues.describe.portrayer import Portrayer
from featrace.cues.describe.unflagged import unflagged_cues
from featrace.cues.flag.table import evidence_table
from featrace.cues.merge.sources import add_cue, with_distinct_names
from featrace.cues.pixel_scan import Sight, flagged_cues, in_the_files, with_boxes
from featrace.data.dataset import Dataset, Images
from featrace.data.split import Split
from featrace.modalities.images.pixels.viewer import Viewer
from featrace.progress import stage
from featrace.represent.representation import Representation


@dataclass(frozen=True, eq=False)
class Scan:
    """`cues` has the flagged ones first. `evidence` has a row for every candidate."""

    cues: list[Cue]
    evidence: pd.DataFrame


def scan(
    dataset: Dataset,
    split: Split,
    tested: list[Representation],
    features: Representation | None = None,
    seed: int = 0,
    learns: bool = True,
) -> Scan:
    """Cues in the pixels and in the columns of the `tested` representations.

    They are sought on the split's discovering and confirming rows, and every sample is then scored.
    `features` are what the learner sees, if that is not the pixels. `learns` if there is one.
    """
    if not len(split.discover):
        return Scan([], evidence_table({}, dataset.classes))
    candidates: dict[str, list[Candidate]] = {}
    cues: list[Cue] = []
    portrayer, seen = None, np.zeros((len(dataset), 1))
    if dataset.images is not None:
        portrayer = _portrayer(dataset.images, dataset.labels, split, seed)
        survey = portrayer.survey
        sight: Sight = "small" if features is None else "files"
        cues = flagged_cues(portrayer, sight if learns else "nothing")
        candidates["pixels"], seen = survey.candidates, survey.seen_when_small()
    if features is not None:
        seen = features.matrix
    for representation in tested:
        found, candidates[representation.name] = column_cues(representation, dataset.labels, split)
        for cue in found:
            cues = add_cue(cues, cue, dataset.labels, split.searched, seen)
    if portrayer is not None:
        visible = [cue for cue in cues if cue.source == "pixels" or cue.survives]
        images = portrayer.survey.viewer.images
        cues += [
            in_the_files(with_boxes(cue, images.size), images)
            for cue in unflagged_cues(portrayer, visible)
        ]
    return Scan(with_distinct_names(cues), evidence_table(candidates, dataset.classes))


def _portrayer(images: Images, labels: Array, split: Split, seed: int) -> Portrayer:
    generator, viewer = np.random.default_rng([seed, 4]), Viewer(images, split.searched)
    with stage("Scanning for cues", len(split.searched)) as advance:
        looks = viewer.look(split.searched, advance)
        survey = Survey(viewer, looks, labels, (split.discover, split.confirm), generator)
    return Portrayer(survey, generator)

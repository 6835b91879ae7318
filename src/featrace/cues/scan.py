"""The scan: every cue that can be found without training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.cues.candidate import Candidate
from featrace.cues.column_scan import column_cues
from featrace.cues.confirm.survey import Survey
from featrace.cues.cue import Cue
from featrace.cues.describe.portrayer import Portrayer
from featrace.cues.describe.unflagged import unflagged_cues
from featrace.cues.flag.table import evidence_table
from featrace.cues.merge.sources import add_cue, with_distinct_names
from featrace.cues.pixel_scan import flagged_cues, full_size_cues
from featrace.data.dataset import Dataset
from featrace.data.split import Split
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
) -> Scan:
    """Cues in the pixels and in the columns of the `tested` representations.

    They are sought on the split's discovering and confirming rows, and every sample is then scored.
    `features` are what the learner sees, if that is not the pixels.
    """
    if not len(split.discover):
        return Scan([], evidence_table({}, dataset.classes))
    generator, images = np.random.default_rng([seed, 4]), dataset.images
    candidates: dict[str, list[Candidate]] = {}
    cues: list[Cue] = []
    others: list[Cue] = []
    portrayer, seen = None, np.zeros((len(dataset), 1))
    if images is not None:
        with stage("Scanning for cues", len(split.searched)) as advance:
            survey = Survey(images.small, dataset.labels, split.discover, split.confirm, advance)
            portrayer = Portrayer(survey, generator)
            cues = flagged_cues(portrayer)
        candidates["pixels"], seen = survey.candidates, survey.table
        for view, found, weighed in full_size_cues(dataset, images, split, generator):
            others += found
            candidates[f"{view.name}, at full size"] = weighed
    for representation in tested:
        found, candidates[representation.name] = column_cues(representation, dataset.labels, split)
        others += found
    if features is not None:
        seen = features.matrix
    for cue in others:
        cues = add_cue(cues, cue, dataset.labels, split.searched, seen)
    if portrayer is not None:
        visible = [c for c in cues if c.survives and not np.isnan(c.scores[split.confirm]).any()]
        cues += unflagged_cues(portrayer, visible)
    return Scan(with_distinct_names(cues), evidence_table(candidates, dataset.classes))

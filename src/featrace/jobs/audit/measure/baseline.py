"""All that is measured of the model without a remedy."""

from dataclasses import dataclass

import numpy as np

from featrace.cues.answers import split_in_answers
from featrace.cues.content.scan import ContentScan
from featrace.cues.cue import Cue
from featrace.data.split import Split
from featrace.jobs.audit.learners.model import Arm
from featrace.jobs.audit.measure.examiner import Answers, Examiner
from featrace.jobs.audit.measure.rare_views import RareView, candidate_views, exceptional_views
from featrace.jobs.audit.measure.regions import Gaze, measure_gaze
from featrace.jobs.audit.measure.reliance import Moment, Use, measure_use, signal_learned
from featrace.represent.representation import Representation
from featrace.stats.accuracy import Estimate, accuracy, envelope

_MORE_IMAGES = 3200


@dataclass(frozen=True, eq=False)
class Baseline:
    """`clean_range` is the accuracy to expect once no unwanted cue goes with the class.

    unavoidable: unwanted cues that can be neither edited out nor avoided.
    """

    validation: Estimate
    chance: float
    uses: dict[Cue, Use]
    clean_estimates: dict[str, Estimate]
    clean_range: tuple[float, float]
    unavoidable: list[Cue]
    signal_learned: Moment | None
    gaze: Gaze | None
    rare_views: list[RareView] | None


def measure_baseline(
    arm: Arm,
    answers: Answers,
    examiner: Examiner,
    cues: list[Cue],
    content: ContentScan,
    looks: Representation | None,
) -> Baseline:
    """Candidate rare views are the exceptions to the `content`, or else clusters of `looks`."""
    estimates = examiner.clean_estimates(arm.model, answers)
    low, high = envelope(list(estimates.values()))
    if examiner.unavoidable:
        low = min(low, examiner.chance)
    views = gaze = None
    if examiner.variants is not None:
        gaze = measure_gaze(arm, answers, examiner, examiner.variants, content.has_subject)
    if content.nearest is not None:
        views = exceptional_views(content.nearest, examiner, answers.plain)
    elif looks is not None and arm.samples is not None:
        labels, seed = examiner.dataset.labels, examiner.seed
        views = candidate_views(
            looks.matrix, labels, arm.samples, examiner.rows, answers.plain, seed
        )
    return Baseline(
        validation=accuracy(answers.plain, examiner.sample),
        chance=examiner.chance,
        uses={cue: measure_use(cue, arm, answers, examiner) for cue in cues},
        clean_estimates=estimates,
        clean_range=(low, high),
        unavoidable=examiner.unavoidable,
        signal_learned=signal_learned(arm),
        gaze=gaze,
        rare_views=views,
    )


def unexplained_split(
    arm: Arm, answers: Answers, examiner: Examiner, split: Split, cues: list[Cue]
) -> Cue | None:
    """A class that the network splits in two, early or at the end, with no flagged cue to blame."""
    known = [cue for cue in cues if cue.flagged]
    # An early network has memorised nothing, so its training images are evidence too.
    more = split.train[:: -(-len(split.train) // _MORE_IMAGES) or 1]
    rows = np.concatenate([examiner.rows, more])
    for _, model in sorted(arm.early.items()):
        if cue := split_in_answers(model.logits(rows), rows, examiner.dataset, known):
            return cue
    return split_in_answers(answers.logits, examiner.rows, examiner.dataset, known)

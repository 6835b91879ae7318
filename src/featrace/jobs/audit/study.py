"""The stages of an audit that need a model: train it, measure it, and try the remedies."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.cues.content.scan import ContentScan
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.split import Split
from featrace.jobs.audit import notes
from featrace.jobs.audit.learners.learner import Kind, Learner
from featrace.jobs.audit.learners.model import Arm
from featrace.jobs.audit.measure.baseline import Baseline, measure_baseline, unexplained_split
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.jobs.audit.measure.groups import Group, Marks, judge_groups
from featrace.jobs.audit.remedies import offer
from featrace.jobs.audit.remedies.ranking import Ranking, rank
from featrace.jobs.audit.remedies.screen import cue_left
from featrace.jobs.audit.remedies.trial import Trial, score_arm
from featrace.jobs.audit.settings import Settings
from featrace.represent.layout import layout
from featrace.training.augmentations import Transform


@dataclass(frozen=True, eq=False)
class Study:
    """`trials` start with the model without a remedy. If that one failed, there is no `baseline`.

    rows: the held-out rows, in the order of the trials' answers.
    open_cue: a class that the model's answers split in two.
    named_groups: each sample's group, if the user gave them.
    """

    learner: Kind
    device: str
    rows: Array
    trials: list[Trial]
    ranking: Ranking
    baseline: Baseline | None = None
    open_cue: Cue | None = None
    samples: pd.DataFrame | None = None
    epochs: int | None = None
    steps_per_epoch: int | None = None
    groups: list[Group] = field(default_factory=list)
    named_groups: Array | None = None
    cue_left: dict[str, float] = field(default_factory=dict)
    own_augmentations: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def recommended(self) -> Trial | None:
        return next((t for t in self.trials if t.name == self.ranking.recommended), None)


@dataclass(frozen=True, eq=False)
class Brief:
    """What the earlier stages hand over. `groups` are the user's own."""

    dataset: Dataset
    split: Split
    groups: Array | None
    cues: list[Cue]
    content: ContentScan
    own_augmentations: dict[str, Transform]


def study(learner: Learner, brief: Brief, settings: Settings) -> Study:
    split, cues = brief.split, brief.cues
    examiner = Examiner(
        brief.dataset,
        split.score,
        learner.held_out,
        cues,
        learner.variants,
        learner.effort,
        settings.seed,
        brief.groups,
    )
    arm = learner.train(offer.Remedy(offer.NONE), examiner, cues)
    assert arm is not None
    plain = score_arm(offer.NONE, arm, examiner, split.test)
    ranking = rank([plain], examiner, brief.groups)
    found = Study(learner.kind, learner.device, examiner.rows, [plain], ranking)
    found = replace(found, named_groups=brief.groups)
    if plain.failure is not None:
        return found
    images, looks = brief.dataset.images, None
    if images is not None and examiner.groups is None and brief.content.nearest is None:
        looks = layout(images)
    found = replace(
        found,
        baseline=measure_baseline(arm, plain.answers, examiner, cues, brief.content, looks),
        samples=arm.samples,
        epochs=arm.epochs,
        steps_per_epoch=arm.steps_per_epoch,
    )
    if learner.kind != "probe":
        found = replace(
            found, open_cue=unexplained_split(arm, plain.answers, examiner, split, cues)
        )
    if learner.kind == "given":
        found = _with_last_layer(replace(found, notes=arm.notes), learner, examiner, brief)
    else:
        found = _with_remedies(found, learner, examiner, brief, settings)
    return _with_groups(found, arm, examiner, learner.trains_on)


def _with_last_layer(found: Study, learner: Learner, examiner: Examiner, brief: Brief) -> Study:
    """A model that came trained is not trained again, so this is the only remedy for it."""
    cures = [cure for cure in offer.cures(examiner, learner.trains_on) if cure.name == offer.REFIT]
    if not cures or (arm := learner.train(cures[0], examiner, [])) is None:
        remarks = (*found.notes, *[notes.NO_LAST_LAYER] * len(cures))
        return replace(found, ranking=replace(found.ranking, recommended=None), notes=remarks)
    trials = [*found.trials, score_arm(offer.REFIT, arm, examiner, brief.split.test)]
    return replace(found, trials=trials, ranking=rank(trials, examiner, brief.groups))


def _with_remedies(
    found: Study, learner: Learner, examiner: Examiner, brief: Brief, settings: Settings
) -> Study:
    split, own, asked = brief.split, brief.own_augmentations, settings.remedies
    offered = offer.on_offer(examiner, learner.trains_on, brief.groups, own)
    left = cue_left(offered, examiner, split.train)
    traced, trials = [*examiner.content, *examiner.unwanted] or brief.cues[:1], list(found.trials)
    listed = offer.shortlist(offered, left, asked, list(own), learner.effort.remedies, examiner)
    for remedy in listed[1:]:
        if (arm := learner.train(remedy, examiner, traced)) is not None:
            trials.append(score_arm(remedy.name, arm, examiner, split.test))
    untried = sorted({*(asked or ()), *own} - {offer.ALL, *(trial.name for trial in trials)})
    remarks = [notes.remedy_not_tried(name) for name in untried]
    if len(examiner.rows) > len(split.score):
        remarks.append(notes.CROSS_FITTED)
    return replace(
        found,
        trials=trials,
        ranking=rank(trials, examiner, brief.groups),
        cue_left=left,
        own_augmentations=tuple(own),
        notes=tuple(remarks),
    )


def _with_groups(found: Study, arm: Arm, examiner: Examiner, trained: Array) -> Study:
    dataset, groups = examiner.dataset, examiner.groups
    if groups is None:
        return found

    def marks(right: Array, rows: Array) -> Marks:
        return Marks(right, groups[rows], dataset.clusters[rows])

    train, fitted = trained[:0], np.zeros(0, bool)
    if found.learner != "given":
        train = trained
        fitted = arm.model.training_logits(train).argmax(axis=1) == dataset.labels[train]
    cured = found.recommended
    judged = judge_groups(
        groups[dataset.rows_of(TRAIN, VALIDATION)],
        marks(fitted, train),
        marks(found.trials[0].answers.plain, examiner.rows),
        marks(cured.answers.plain, examiner.rows) if cured else None,
        examiner.chance,
    )
    return replace(found, groups=judged)

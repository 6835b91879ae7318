"""One remedy's training, scored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.jobs.audit.learners.model import Arm
from featrace.jobs.audit.measure.examiner import Answers, Examiner
from featrace.stats.accuracy import Sample, accuracy


@dataclass(frozen=True, eq=False)
class Trial:
    """`failure` says why it allows no finding, if it does not. `on_test` are predicted labels."""

    name: str
    answers: Answers
    failure: str | None
    on_test: Array
    test_accuracy: float | None
    race: pd.DataFrame | None
    curve: pd.DataFrame | None
    layer: dict[str, Array]


def score_arm(name: str, arm: Arm, examiner: Examiner, test: Array) -> Trial:
    answers, dataset = examiner.answers(arm.model), examiner.dataset
    failure = None
    if arm.diverged:
        failure = "the loss stopped being a finite number"
    elif len(np.unique(answers.predicted)) == 1:
        failure = "the model predicts one class for every held-out sample"
    on_test, test_accuracy = test[:0], None
    if len(test) and failure is None:
        on_test = arm.model.logits(test).argmax(axis=1)
        sample = Sample.of(dataset.labels[test], dataset.copies[test])
        test_accuracy = accuracy(on_test == sample.labels, sample).value
    return Trial(name, answers, failure, on_test, test_accuracy, arm.race, arm.curve, arm.layer)

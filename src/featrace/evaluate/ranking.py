"""Ranks the mitigations that were trained, and says whether the best is worth using."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from featrace.arrays import Array
from featrace.evaluate.evaluator import Answers, Evaluator
from featrace.evaluate.groups import LEAST_HELD_OUT
from featrace.evaluate.mitigations import NONE
from featrace.evaluate.model import Mitigation, Training
from featrace.evaluate.sequential import LEAST_USE
from featrace.evaluate.top_classes import top_classes
from featrace.stats.accuracy import Estimate, Sample, accuracy, difference, unpaired_difference
from featrace.stats.folds import assign_folds

Basis = Literal["worst_group", "without_cues", "validation"]

_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Trial:
    """One mitigation's training, scored. `failure` says why it allows no finding, if it does not.

    on_test, test_confidence: the label that it gives each test row, and its probability.
    """

    mitigation: Mitigation
    training: Training
    answers: Answers
    failure: str | None
    on_test: Array
    test_confidence: Array
    test_accuracy: float | None

    @property
    def name(self) -> str:
        return self.mitigation.name


@dataclass(frozen=True)
class Ranked:
    name: str
    score: float | None = None
    standard_error: float | None = None
    tied: bool = False
    validation_accuracy: float | None = None
    test_accuracy: float | None = None
    worst_group: str | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Ranking:
    """`mitigations` has the best first. Test accuracy plays no part.

    score, gain: of following the recommendation, with each row scored under the mitigation that
        the other rows would have chosen. The best of several scores would be too high.
    """

    mitigations: list[Ranked]
    recommended: str | None
    basis: Basis
    score: float | None = None
    gain: float | None = None


def scored(mitigation: Mitigation, training: Training, evaluator: Evaluator, test: Array) -> Trial:
    answers, dataset = evaluator.answers(training.model), evaluator.dataset
    failure = None
    if training.diverged:
        failure = "the loss stopped being a finite number"
    elif len(np.unique(answers.predicted)) == 1:
        failure = "the model predicts one class for every held-out sample"
    on_test, confidence, test_accuracy = test[:0], np.zeros(0), None
    if len(test) and failure is None:
        top = top_classes(training.model.logits, test, len(dataset.classes))
        on_test, confidence = top.labels, top.confidence
        sample = Sample.of(dataset.labels[test], dataset.digests[test])
        test_accuracy = accuracy(on_test == sample.labels, sample).value
    return Trial(mitigation, training, answers, failure, on_test, confidence, test_accuracy)


def rank(
    trials: list[Trial], evaluator: Evaluator, groups: Array | None, needed: bool = False
) -> Ranking:
    """`trials` start with `none`. `groups` are the user's own.

    A mitigation must clearly gain, unless one is `needed`: the model may fail on counter-examples.
    Those are too few to prove a gain, so it is then enough to lose less than a standard error.
    """
    criterion = _Criterion(evaluator.fair_sample, _judged_groups(evaluator, groups))
    basis: Basis = "validation"
    if criterion.groups:
        basis = "worst_group"
    elif len(evaluator.unwanted) > len(evaluator.unavoidable):
        basis = "without_cues"
    failed = [Ranked(trial.name, failure=trial.failure) for trial in trials if trial.failure]
    order = criterion.ordered([trial for trial in trials if not trial.failure])
    if not order:
        return Ranking(failed, None, basis)
    ranked = []
    for trial in order:
        score, worst = criterion.score(trial.answers.fair)
        ranked.append(
            Ranked(
                name=trial.name,
                score=score.value,
                standard_error=score.error,
                tied=criterion.lead(order[0].answers.fair, trial.answers.fair).interval[0] <= 0,
                validation_accuracy=accuracy(trial.answers.plain, evaluator.sample).value,
                test_accuracy=trial.test_accuracy,
                worst_group=worst,
            )
        )
    if rivals := [trial for trial in order if trial.name != NONE]:
        right = _chosen_without_each_row(rivals, criterion, evaluator.seed)
        gain = criterion.lead(right, trials[0].answers.fair)
        if (gain.value + gain.error if needed else gain.interval[0]) > 0:
            value = criterion.score(right)[0].value
            return Ranking(ranked + failed, criterion.choice(rivals).name, basis, value, gain.value)
    return Ranking(ranked + failed, NONE, basis)


@dataclass(frozen=True, eq=False)
class _Criterion:
    """The accuracy of the worst of `groups`, or with none, that on `sample`."""

    sample: Sample
    groups: dict[str, Sample]

    def only(self, mask: Array) -> "_Criterion":
        groups = {name: sample.only(mask) for name, sample in self.groups.items()}
        return _Criterion(self.sample.only(mask), groups)

    def score(self, right: Array) -> tuple[Estimate, str | None]:
        if not self.groups:
            return accuracy(right, self.sample), None
        scores = {name: accuracy(right, sample) for name, sample in self.groups.items()}
        worst = min(scores, key=lambda name: scores[name].value)
        return scores[worst], worst

    def lead(self, first: Array, second: Array) -> Estimate:
        if self.groups:
            return unpaired_difference(self.score(first)[0], self.score(second)[0])
        return difference(first, second, self.sample)

    def ordered(self, trials: list[Trial]) -> list[Trial]:
        return sorted(trials, key=lambda trial: -self.score(trial.answers.fair)[0].value)

    def choice(self, trials: list[Trial]) -> Trial:
        best = self.ordered(trials)[0]
        for trial in trials:
            if trial.mitigation.preferred:
                behind = self.lead(best.answers.fair, trial.answers.fair)
                return trial if behind.value < max(behind.error, LEAST_USE) else best
        return best


def _chosen_without_each_row(trials: list[Trial], criterion: _Criterion, seed: int) -> Array:
    """Whether each row is answered rightly under the mitigation that the other folds choose."""
    sample, generator = criterion.sample, np.random.default_rng([seed, 12])
    folds = assign_folds(sample.labels, sample.clusters, _FOLDS, generator)
    right = trials[0].answers.fair.copy()
    for fold in np.unique(folds):
        if (sample.counted & (folds != fold)).any():
            chosen = criterion.only(folds != fold).choice(trials)
            right[folds == fold] = chosen.answers.fair[folds == fold]
    return right


def _judged_groups(evaluator: Evaluator, groups: Array | None) -> dict[str, Sample]:
    """The held-out samples of the groups that are large enough to rank by, if there are two."""
    if groups is None:
        return {}
    names, pooled = groups[evaluator.rows], evaluator.fair_sample.pooled()
    samples = {str(name): pooled.only(names == name) for name in np.unique(names)}
    large = {name: sample for name, sample in samples.items() if sample.size >= LEAST_HELD_OUT}
    return large if len(large) > 1 else {}

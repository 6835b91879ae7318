"""The stages of an audit that need a model: train it, measure each issue, and try mitigations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.data.split import Split
from featrace.evaluate.effects import Effect, measure_effect
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.groups import Group, Marks, judge_groups
from featrace.evaluate.learner import Learner
from featrace.evaluate.mitigations import NONE
from featrace.evaluate.model import Mitigation
from featrace.evaluate.ranking import Ranking, Trial, rank, scored
from featrace.evaluate.top_classes import top_classes
from featrace.issues.issue import Issue
from featrace.stats.accuracy import Estimate, accuracy, envelope

NO_ANSWER = -1


@dataclass(frozen=True, eq=False)
class Study:
    """`trials` start with the model without a mitigation. If that failed, nothing was measured.

    named_groups: each sample's group, if the user gave them.
    """

    learner: Learner
    evaluator: Evaluator
    split: Split
    named_groups: Array | None
    trials: list[Trial]
    ranking: Ranking
    effects: dict[Issue, Effect]
    clean_estimates: dict[str, Estimate]

    @property
    def plain(self) -> Trial:
        return self.trials[0]

    @property
    def recommended(self) -> Trial | None:
        return next((t for t in self.trials if t.name == self.ranking.recommended), None)

    @property
    def validation(self) -> Estimate:
        return accuracy(self.plain.answers.plain, self.evaluator.sample)

    @property
    def clean_is_open(self) -> bool:
        """Having found no shortcut, or one that no sample lacks, bounds nothing from below."""
        return bool(self.evaluator.unavoidable) or not self.evaluator.unwanted

    @property
    def clean_range(self) -> tuple[float, float]:
        """The accuracy to expect once no unwanted feature is correlated with the class."""
        low, high = envelope(list(self.clean_estimates.values()))
        return (min(low, self.evaluator.chance) if self.clean_is_open else low), high

    def predictions(self, trial: Trial | None = None) -> Array:
        """(N,): the class given to each row that was not trained on, or else `NO_ANSWER`."""
        trial, predicted = trial or self.plain, np.full(len(self.evaluator.dataset), NO_ANSWER)
        predicted[self.evaluator.rows] = trial.answers.predicted
        predicted[self.split.test] = trial.on_test
        return predicted

    @cached_property
    def groups(self) -> list[Group]:
        """The user's groups, or else those of the counter-examples."""
        evaluator, dataset = self.evaluator, self.evaluator.dataset
        if (groups := evaluator.groups) is None:
            return []

        def marks(right: Array, rows: Array) -> Marks:
            return Marks(right, groups[rows], dataset.clusters[rows])

        train, fitted = evaluator.rows[:0], np.zeros(0, bool)
        if self.learner.kind != "given":
            train = self.learner.trains_on
            logits = self.plain.training.model.training_logits
            fitted = (
                top_classes(logits, train, len(dataset.classes)).labels == dataset.labels[train]
            )
        best = self.recommended
        return judge_groups(
            groups[dataset.rows_of(TRAIN, VALIDATION)],
            marks(fitted, train),
            marks(self.plain.answers.plain, evaluator.rows),
            marks(best.answers.plain, evaluator.rows) if best else None,
            evaluator.chance,
        )

    def with_mitigations(self, mitigations: Sequence[Mitigation]) -> "Study":
        evaluator, trials = self.evaluator, [self.plain]
        traced = evaluator.unwanted or list(self.effects)[:1]
        for mitigation in mitigations:
            if (training := self.learner.train(mitigation, evaluator, traced)) is not None:
                trials.append(scored(mitigation, training, evaluator, self.split.test))
        needed = any(self.effects[issue].used != "no" for issue in evaluator.reweighted)
        ranking = rank(trials, evaluator, self.named_groups, needed)
        if self.learner.kind == "given" and len(trials) == 1:
            ranking = replace(ranking, recommended=None)
        return replace(self, trials=trials, ranking=ranking)


def first_study(
    learner: Learner, evaluator: Evaluator, split: Split, issues: list[Issue], groups: Array | None
) -> Study:
    """Of the model without a mitigation. Each of `issues` that has an intervention is measured."""
    measured = [issue for issue in issues if issue.intervention is not None]
    training = learner.train(Mitigation(NONE), evaluator, measured)
    assert training is not None
    plain = scored(Mitigation(NONE), training, evaluator, split.test)
    effects, estimates = {}, {}
    if plain.failure is None:
        effects = {own: measure_effect(own, training, plain.answers, evaluator) for own in measured}
        estimates = evaluator.clean_estimates(training.model, plain.answers)
    ranking = rank([plain], evaluator, groups)
    return Study(learner, evaluator, split, groups, [plain], ranking, effects, estimates)

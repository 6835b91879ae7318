"""Scores a model on the held-out rows: as they are, and under any intervention."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.split import Split
from featrace.evaluate.counter_examples import (
    counter_example_scores,
    even_sample,
    group_names,
    reweightings,
    unwanted,
    without_the_doubtful,
)
from featrace.evaluate.cross_fitting import nested_counter_examples
from featrace.evaluate.model import Budget, Editor, Model
from featrace.evaluate.sequential import at_look, decides, looks_up_to
from featrace.evaluate.top_classes import TopClasses, top_classes
from featrace.issues.feature import feature_of
from featrace.issues.intervention import Edit, Reweighting
from featrace.issues.issue import Issue
from featrace.stats.accuracy import Estimate, Sample, accuracy, difference, within

# Samples of each class that must be free of a feature before accuracy on them is worth stating.
_LEAST_FREE = 8
# An edit of a whole sample is rough, so even a noisy check on it is worth having.
_FREE_BESIDE_ROUGH_EDIT, _FREE_BESIDE_EXACT_EDIT = 25, 100
# Without a gap this deep, the faintest affected samples pass for free of the feature.
_CLEAR_GAP = 0.3


@dataclass(frozen=True, eq=False)
class Answers:
    """For each of an evaluator's rows: the model's answer, and whether it was right.

    `fair` is a mean over shuffles of the unwanted features, on the rows that are edited.
    """

    top: TopClasses
    plain: Array
    fair: Array

    @property
    def predicted(self) -> Array:
        return self.top.labels


class Evaluator:
    """`rows` are all that are held out. Those whose labels no check saw come first.

    Each part is in random order, so that any leading rows are a fair sample. Edits are made on the
    first `n_edited` alone, and `fair_sample` counts the rows that judge a model without shortcuts.

    Each unwanted issue is `edited`, `reweighted` or `excluded`. `against` has a row for each
    reweighting, by which training is weighed. `groups` are the user's, or else those of the
    counter-examples that were found without each scored row's label.
    """

    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        held_out: Array,
        issues: list[Issue],
        editor: Editor | None,
        budget: Budget,
        seed: int,
        groups: Array | None = None,
    ) -> None:
        self.dataset, self.editor, self.budget, self.seed = dataset, editor, budget, seed
        generator = np.random.default_rng([seed, 2])
        parts = split.score, np.setdiff1d(held_out, split.score)
        self.rows = np.concatenate([generator.permutation(part) for part in parts])
        self.labels = dataset.labels[self.rows]
        self.sample = Sample.of(self.labels, dataset.clusters[self.rows])
        self.chance = 1 / len(np.unique(self.labels))
        self.n_edited = min(len(split.score), budget.measured)
        self._unsearched = np.arange(len(self.rows)) < len(split.score)
        if len(dataset.rows_of(VALIDATION)):
            self.sample = self.sample.only(self._unsearched)

        self.unwanted, rules = unwanted(issues), reweightings(issues)
        self.edited = {issue: edit for issue in self.unwanted if (edit := self.edit_of(issue))}
        self.reweighted = [issue for issue in rules if issue not in self.edited]
        self.excluded = [own for own in self.unwanted if own not in (*self.edited, *rules)]
        self.against = counter_example_scores(issues, dataset.labels)
        self._scored = dict(zip(rules, self.against, strict=True))
        if len(parts[1]):
            self._scored |= {
                issue: nested_counter_examples(rule, dataset, split, seed)
                for issue, rule in rules.items()
            }
        self.groups = groups if groups is not None else group_names(self._of(*rules), dataset)
        self._inputs: dict[tuple[Issue, bool, int], Array] = {}
        self._looks, self._is_settled = [self.n_edited], False
        self._edit_the_first(self.n_edited)

    def settle(self, model: Model) -> None:
        """Edits no more rows than it takes to decide each effect on this, the first, model."""
        # Beside an exclusion, every row may be needed to find enough that are free of it.
        if self.edited and not self.excluded and not self._is_settled:
            self._looks = looks_up_to(self.n_edited, len(np.unique(self.labels)))
            plain = self._plain(model)[1]
            for count in self._looks:
                self._edit_the_first(count)
                losses = (self._lost(model, plain, *pair) for pair in self.edited.items())
                if all(map(decides, losses)):
                    break
        self._is_settled = True

    def edit_of(self, issue: Issue) -> Edit | None:
        own = issue.intervention
        edit = own.edit if isinstance(own, Reweighting) else own
        return edit if isinstance(edit, Edit) and self.editor is not None else None

    def goes_against(self, issue: Issue) -> Array:
        """Which held-out rows are counter-examples to a reweighted issue."""
        return np.asarray(self._scored[issue][self.rows] > 0)

    def free_of(
        self, issues: list[Issue], among: Array | None = None, least: int = _LEAST_FREE
    ) -> Array | None:
        """Which scoring rows none of the issues affects; None if a class is left with too few."""
        among = self._unsearched if among is None else among
        free = np.all([issue.scores[self.rows] <= 0 for issue in issues], axis=0) & among
        sizes, left = np.bincount(self.labels, self._unsearched), np.bincount(self.labels, free)
        return free if (left >= np.minimum(least, (sizes + 1) // 2)).all() else None

    def right(self, model: Model, inputs: Array) -> Array:
        """`inputs` stand in for the leading rows."""
        count = len(inputs)
        predicted = model.logits(self.rows[:count], inputs).argmax(axis=1)
        return np.asarray(predicted == self.labels[:count], float)

    def answers(self, model: Model) -> Answers:
        top, plain = self._plain(model)
        fair = plain.copy()
        if self.edited:
            fair[: self.n_edited] = np.mean([self.right(model, x) for x in self._shuffled], axis=0)
        return Answers(top, plain, fair)

    def effect(self, model: Model, answers: Answers, issue: Issue) -> Estimate | None:
        """The accuracy that is lost when this one issue's feature says nothing of the class."""
        if edit := self.edit_of(issue):
            return self._lost(model, answers.plain, issue, edit)
        if issue in self.reweighted:
            even = even_sample(self._of(issue), self.dataset, self.rows)
            return difference(answers.plain, answers.plain, self._as_trained(issue), even)
        if issue.intervention is None or isinstance(issue.intervention, Reweighting):
            return None
        # An edit that cannot be made is measured as an exclusion, unless it is a matter of degree.
        if isinstance(issue.intervention, Edit) and not issue.kind:
            return None
        if (free := self.free_of([issue])) is None:
            return None
        every, without = self.sample.only(self._unsearched), self.sample.only(free)
        loss = difference(answers.plain, answers.plain, every, without)
        # Leaving samples out moves an accuracy by their share at most, however few were scored.
        share = Sample.of(self.dataset.labels).weights @ ~(issue.scores <= 0)
        return within(loss, max(float(share), abs(loss.value)))

    def clean_estimates(self, model: Model, answers: Answers) -> dict[str, Estimate]:
        """Each way of estimating the accuracy on samples without the unwanted features."""
        fair = accuracy(answers.fair, self.fair_sample)
        if self._scored:
            return self._reweighted_estimates(answers, fair)
        if not self.edited:
            return {"held_out": fair}
        assert self.editor is not None
        removals = [edit.remove or edit.shuffle for edit in self.edited.values()]
        removed = self.editor.edited(self.rows[: self.n_edited], removals, self.seed)
        sample = self.fair_sample.first(self.n_edited)
        found = {"shuffled": fair, "removed": accuracy(self.right(model, removed), sample)}
        exact = all(edit.exact for edit in self.edited.values())
        least = _FREE_BESIDE_EXACT_EDIT if exact else _FREE_BESIDE_ROUGH_EDIT
        free = self.free_of(self.unwanted, least=least)
        if free is not None and all(map(_has_a_clear_gap, self.unwanted)):
            found["never_had_it"] = accuracy(answers.plain, self.sample.only(free))
        return found

    def _plain(self, model: Model) -> tuple[TopClasses, Array]:
        top = top_classes(model.logits, self.rows, len(self.dataset.classes))
        return top, np.asarray(top.labels == self.labels, float)

    def _edit_the_first(self, count: int) -> None:
        self.n_edited = count
        self.fair_sample, self.unavoidable = self._without_the_excluded()
        if self.reweighted:
            self.fair_sample = even_sample(self._of(*self.reweighted), self.dataset, self.rows)

    def _lost(self, model: Model, plain: Array, issue: Issue, edit: Edit) -> Estimate:
        after = self.right(model, self._with_one_shuffled(issue, edit, within_classes=False))
        before = plain[: len(after)]
        if edit.degrades:
            before = self.right(model, self._with_one_shuffled(issue, edit, True))
        loss = difference(before, after, self.sample.first(len(after)))
        if len(self._looks) == 1 or not issue.kind:
            return loss
        return at_look(loss, self._looks.index(self.n_edited), len(self._looks))

    def _reweighted_estimates(self, answers: Answers, fair: Estimate) -> dict[str, Estimate]:
        dataset, rows = self.dataset, self.rows
        if not self.reweighted:
            # A swap also degrades samples, and these are as they were.
            even = even_sample(self._of(*self._scored), dataset, rows)
            return {"swapped": fair, "balanced": accuracy(answers.plain, even)}
        against, found = self._of(*self.reweighted), {"balanced": fair}
        # Of many classes, any number may share a side, so from half to nearly all would lack it.
        if (others := max(len(issue.classes) for issue in self.reweighted) - 1) > 1:
            sample = even_sample(against, dataset, rows, odds=others)
            found["a_side_for_each_class"] = accuracy(answers.fair, sample)
        # Some counter-examples are false and easy. The clearest are true, but harder than most.
        kept = without_the_doubtful(against[0, rows], self.labels)
        sample = even_sample(against, dataset, rows[kept])
        return found | {"plainest_exceptions": accuracy(answers.fair[kept], sample)}

    def _of(self, *issues: Issue) -> Array:
        return np.reshape([self._scored[own] for own in issues], (len(issues), len(self.dataset)))

    def _as_trained(self, issue: Issue) -> Sample:
        """The held-out rows, with as few counter-examples as in training. The user's have more."""
        rows = self.dataset.rows_of(TRAIN)
        rows = rows[~np.isnan(self._scored[issue][rows])]
        share = Sample.of(self.dataset.labels[rows]).weights @ (self._scored[issue][rows] > 0)
        return even_sample(self._of(issue), self.dataset, self.rows, odds=share / (1 - share))

    def _parts(self) -> list[slice]:
        """The edited rows, look by look. Each part is edited alone, so none is ever made twice."""
        edges = [0, *(count for count in self._looks if count <= self.n_edited)]
        return [slice(*pair) for pair in pairwise(edges)]

    def _edit(self, edits: list[Edit], part: slice, seed: int, within_classes: bool) -> Array:
        assert self.editor is not None
        seed += part.start
        partners = _partners(self.rows, self.labels, part, seed, within_classes)
        # Swaps come first, since they bring in parts that still have the other features.
        transforms = [edit.shuffle for edit in sorted(edits, key=lambda own: not own.degrades)]
        return self.editor.edited(self.rows[part], transforms, seed, partners)

    @cached_property
    def _shuffled(self) -> list[Array]:
        edits = list(self.edited.values())
        return [
            np.concatenate([self._edit(edits, part, seed, False) for part in self._parts()])
            for seed in range(self.seed, self.seed + self.budget.shuffles)
        ]

    def _with_one_shuffled(self, issue: Issue, edit: Edit, within_classes: bool) -> Array:
        glanced, found = slice(0, min(self.n_edited, self.budget.glanced)), []
        for part in self._parts() if issue.kind else [glanced]:
            if (inputs := self._inputs.get(key := (issue, within_classes, part.start))) is None:
                inputs = self._edit([edit], part, self.seed, within_classes)
            # Embeddings are small and slow to make. Raw samples are large and quick.
            if inputs.ndim == 2:
                self._inputs[key] = inputs
            found.append(inputs)
        return np.concatenate(found)

    def _without_the_excluded(self) -> tuple[Sample, list[Issue]]:
        """The rows that are free of those issues, and the issues that too few rows are free of."""
        if not self.edited and not self.excluded:
            return self.sample, []
        counted, unavoidable = self._unsearched, []
        if self.edited:
            counted = np.arange(len(self.rows)) < self.n_edited
        for issue in self.excluded:
            if (free := self.free_of([issue], counted)) is None:
                unavoidable.append(issue)
            else:
                counted = free
        return self.sample.only(counted), unavoidable


def _partners(rows: Array, labels: Array, part: slice, seed: int, within_classes: bool) -> Array:
    """For each of `rows[part]`, another of `rows`: of its own class, or of any alike."""
    classes, wanted = np.unique(labels), labels[part]
    if not within_classes:
        wanted = np.random.default_rng([seed, 11]).permutation(np.resize(classes, len(wanted)))
    partners = np.empty(len(wanted), int)
    for label in classes:
        others = np.roll(rows[labels == label], 1 - np.count_nonzero(labels[: part.start] == label))
        partners[wanted == label] = np.resize(others, np.count_nonzero(wanted == label))
    return partners


def _has_a_clear_gap(issue: Issue) -> bool:
    feature = feature_of(issue)
    return bool(feature and feature.separation and feature.separation.gap < _CLEAR_GAP)

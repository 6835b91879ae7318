"""Scores a model on the held-out rows: as they are, and without the unwanted cues."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrace.arrays import Array
from featrace.cues.content.groups import (
    balanced_away,
    even_sample,
    group_names,
    traces_of,
    without_the_doubtful,
)
from featrace.cues.cue import Cue
from featrace.cues.edit.transforms import removing, shuffling
from featrace.data.dataset import VALIDATION, Dataset
from featrace.jobs.audit.learners.model import Effort, Model
from featrace.jobs.audit.measure.variants import Variants
from featrace.stats.accuracy import Estimate, Sample, accuracy, difference

# Samples of each class that must be free of a cue before accuracy on them is worth stating.
_LEAST_FREE = 8
# An edit of a whole image is rough, so even a noisy check on it is worth having.
_FREE_BESIDE_ROUGH_EDIT, _FREE_BESIDE_EXACT_EDIT = 25, 100
# Without a gap this deep, the faintest carriers pass for free of the cue.
_CLEAR_GAP = 0.3


@dataclass(frozen=True, eq=False)
class Answers:
    """For each of an examiner's rows: the logits, and whether the model was right.

    `fair` is a mean over shuffles of the unwanted cues, on the rows that are priced.
    """

    logits: Array
    plain: Array
    fair: Array

    @property
    def predicted(self) -> Array:
        return np.asarray(self.logits.argmax(axis=1))


class Examiner:
    """`rows` are all that are held out. Those that the search for cues never saw come first.

    Each part is in random order, so that any leading rows are a fair sample. Cues are priced on the
    first `n_priced` alone, and `fair_sample` counts the rows that judge a model without them.

    Of the flagged cues made of content, the `tied` are priced on their exceptions, and `swapped`,
    a background that hardly has any, by swapping it. `groups` are the user's, or else theirs.
    """

    def __init__(
        self,
        dataset: Dataset,
        score: Array,
        held_out: Array,
        cues: list[Cue],
        variants: Variants | None,
        effort: Effort,
        seed: int,
        groups: Array | None = None,
    ) -> None:
        self.dataset, self.variants, self.effort, self.seed = dataset, variants, effort, seed
        generator = np.random.default_rng([seed, 2])
        parts = score, np.setdiff1d(held_out, score)
        self.rows = np.concatenate([generator.permutation(part) for part in parts])
        self.labels = dataset.labels[self.rows]
        self.sample = Sample.of(self.labels, dataset.clusters[self.rows])
        self.chance = 1 / len(np.unique(self.labels))
        self._unsearched = np.arange(len(self.rows)) < len(score)
        if len(dataset.rows_of(VALIDATION)):
            self.sample = self.sample.only(self._unsearched)
        self.content = balanced_away(cues)
        self.tied = [cue for cue in self.content if cue.content and cue.content.signs]
        self.swapped = next((cue for cue in self.content if cue not in self.tied), None)
        self.groups = groups if groups is not None else group_names(self.content, dataset)
        traces = [cue for own in self.content for cue in traces_of(own, cues, dataset.labels)]
        self.unwanted = [cue for cue in cues if cue.unwanted and cue not in traces]
        self.editable = [cue for cue in self.unwanted if self.can_edit(cue)]
        self.n_priced = min(len(score), effort.priced)
        self._edits: dict[Cue, Array] = {}
        self.fair_sample, self.unavoidable = self._avoid_what_cannot_be_edited()
        if self.tied:
            self.fair_sample = even_sample(self.tied, dataset, self.rows)

    @property
    def backgrounds_matter(self) -> bool:
        return any(cue.content and cue.content.in_background for cue in self.content)

    def can_edit(self, cue: Cue) -> bool:
        return cue.can_shuffle and self.variants is not None

    def free_of(
        self, cues: list[Cue], among: Array | None = None, least: int = _LEAST_FREE
    ) -> Array | None:
        """Which scoring rows carry none of the cues; None if a class is left with too few."""
        among = self._unsearched if among is None else among
        free = np.all([cue.scores[self.rows] <= 0 for cue in cues], axis=0) & among
        sizes, left = np.bincount(self.labels, self._unsearched), np.bincount(self.labels, free)
        return free if (left >= np.minimum(least, (sizes + 1) // 2)).all() else None

    def right(self, model: Model, inputs: Array) -> Array:
        """`inputs` stand in for the leading rows."""
        count = len(inputs)
        predicted = model.logits(self.rows[:count], inputs).argmax(axis=1)
        return np.asarray(predicted == self.labels[:count], float)

    def answers(self, model: Model) -> Answers:
        logits = model.logits(self.rows)
        plain = np.asarray(logits.argmax(axis=1) == self.labels, float)
        fair = plain.copy()
        if self.editable or self.swapped:
            fair[: self.n_priced] = np.mean([self.right(model, x) for x in self._shuffled], axis=0)
        return Answers(logits, plain, fair)

    def reliance(self, model: Model, answers: Answers, cue: Cue) -> Estimate | None:
        """The accuracy that is lost when this one cue says nothing."""
        if cue in self.tied:
            even = even_sample([cue], self.dataset, self.rows)
            return difference(answers.plain, answers.plain, self._as_trained(cue), even)
        if cue is self.swapped:
            # A swap within the class spoils an image as much, and leaves the cue.
            spoilt = self.right(model, self._swapped_within_classes)
            count = len(spoilt)
            return difference(spoilt, answers.fair[:count], self.sample.first(count))
        if cue.content:
            return None
        if self.can_edit(cue):
            shuffled = self.right(model, self._with_one_shuffled(cue))
            count = len(shuffled)
            return difference(answers.plain[:count], shuffled, self.sample.first(count))
        if cue.looks == "natural" or (free := self.free_of([cue])) is None:
            return None
        every, without = self.sample.only(self._unsearched), self.sample.only(free)
        return difference(answers.plain, answers.plain, every, without)

    def clean_estimates(self, model: Model, answers: Answers) -> dict[str, Estimate]:
        """Each way of estimating the accuracy on samples without the unwanted cues."""
        fair = accuracy(answers.fair, self.fair_sample)
        if self.content:
            return self._content_estimates(answers, fair)
        if not self.editable:
            return {"held_out": fair}
        assert self.variants is not None
        removal = removing(self.editable, self.variants.images.size)
        removed = self.right(model, self.variants.edited(self._priced_rows, removal, self.seed))
        found = {
            "shuffled": fair,
            "removed": accuracy(removed, self.fair_sample.first(self.n_priced)),
        }
        exact = all(cue.description.places for cue in self.editable)
        least = _FREE_BESIDE_EXACT_EDIT if exact else _FREE_BESIDE_ROUGH_EDIT
        free = self.free_of(self.unwanted, least=least)
        clear = all(cue.evidence and cue.evidence.gap < _CLEAR_GAP for cue in self.unwanted)
        if free is not None and clear:
            found["never_had_it"] = accuracy(answers.plain, self.sample.only(free))
        return found

    def _content_estimates(self, answers: Answers, fair: Estimate) -> dict[str, Estimate]:
        found = {"balanced" if self.tied else "swapped": fair}
        # Of many classes, any number may share a side, so from half to nearly all would lack it.
        others = max((len(cue.content.classes) - 1 for cue in self.tied if cue.content), default=1)
        if others > 1:
            sample = even_sample(self.tied, self.dataset, self.rows, odds=others)
            found["a_side_for_each_class"] = accuracy(answers.fair, sample)
        if self.tied:
            # Some exceptions are false and easy. The plainest are true, but harder than most.
            kept = without_the_doubtful(self.tied[0], self.dataset.labels, self.rows)
            sample = even_sample(self.tied, self.dataset, self.rows[kept])
            found["plainest_exceptions"] = accuracy(answers.fair[kept], sample)
        if self.swapped:
            # A swap also spoils images, and these are as they were.
            sample = even_sample(self.content, self.dataset, self.rows)
            found["balanced"] = accuracy(answers.plain, sample)
        return found

    def _as_trained(self, cue: Cue) -> Sample:
        """The held-out rows, with as few exceptions as in training. The user's may have more."""
        assert cue.content and cue.content.signs
        share = cue.content.signs.share
        return even_sample([cue], self.dataset, self.rows, odds=share / (1 - share))

    def _partners(self, within_classes: bool) -> Array:
        """For each priced row, a held-out one: of its own class, or of any class alike."""
        generator, classes = np.random.default_rng([self.seed, 11]), np.unique(self.labels)
        wanted = self.labels[: self.n_priced]
        if not within_classes:
            wanted = generator.permutation(np.resize(classes, self.n_priced))
        partners = np.empty(self.n_priced, int)
        for label in classes:
            others = np.roll(self.rows[self.labels == label], 1)
            partners[wanted == label] = np.resize(others, np.count_nonzero(wanted == label))
        return partners

    def _on_other_backgrounds(self, within_classes: bool) -> Array:
        assert self.variants is not None
        shuffle = shuffling(self.editable, self.variants.images.size) if self.editable else None
        partners = self._partners(within_classes)
        return self.variants.on_backgrounds_of(self._priced_rows, partners, shuffle, self.seed)

    @cached_property
    def _swapped_within_classes(self) -> Array:
        return self._on_other_backgrounds(within_classes=True)

    @property
    def _priced_rows(self) -> Array:
        return self.rows[: self.n_priced]

    @cached_property
    def _shuffled(self) -> list[Array]:
        if self.swapped:
            return [self._on_other_backgrounds(within_classes=False)]
        assert self.variants is not None
        shuffle = shuffling(self.editable, self.variants.images.size)
        seeds = range(self.seed, self.seed + self.effort.shuffles)
        return [self.variants.edited(self._priced_rows, shuffle, seed) for seed in seeds]

    def _with_one_shuffled(self, cue: Cue) -> Array:
        assert self.variants is not None
        if cue in self._edits:
            return self._edits[cue]
        rows = self._priced_rows[: None if cue.unwanted else self.effort.glanced]
        inputs = self.variants.edited(rows, shuffling([cue], self.variants.images.size), self.seed)
        # Features are small and slow to make. Pixels are large and quick.
        if self.variants.encode:
            self._edits[cue] = inputs
        return inputs

    def _avoid_what_cannot_be_edited(self) -> tuple[Sample, list[Cue]]:
        """The rows that are free of such cues, and the cues that too few rows are free of."""
        if not self.unwanted and not self.swapped:
            return self.sample, []
        counted, unavoidable = self._unsearched, []
        if self.editable or self.swapped:
            counted = np.arange(len(self.rows)) < self.n_priced
        for cue in self.unwanted:
            if cue in self.editable:
                continue
            if (free := self.free_of([cue], counted)) is None:
                unavoidable.append(cue)
            else:
                counted = free
        return self.sample.only(counted), unavoidable

"""Cross-fitting, so that a row is never scored by a probe or a search that learned from it."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import HIDDEN, TRAIN, Dataset
from featrace.data.split import Split
from featrace.issues.intervention import Reweighting
from featrace.progress import followed
from featrace.stats.folds import assign_folds
from featrace.training.probe import Examples, Probe, fit_probe

NO_FOLD = -1
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class CrossedProbes:
    """`whole` was fitted on all examples, and `crossed[k]` on all but those of fold k."""

    features: Array
    whole: Probe
    crossed: list[Probe]
    folds: Array
    step: int | None = None

    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        inputs = self.features[rows] if inputs is None else inputs
        logits = self._at_the_step(self.whole, inputs)
        for fold, probe in enumerate(self.crossed):
            own = self.folds[rows] == fold
            logits[own] = self._at_the_step(probe, inputs[own])
        return logits

    def training_logits(self, rows: Array) -> Array:
        return self._at_the_step(self.whole, self.features[rows])

    def _at_the_step(self, probe: Probe, inputs: Array) -> Array:
        """Probes may keep different steps, so each gives its last one that is not later."""
        if self.step is None:
            return probe.logits(inputs)
        return probe.logits(inputs, bisect_right(probe.trajectory.steps, self.step) - 1)

    def layer(self) -> dict[str, Array]:
        """`whole`, as the tensors of a linear layer."""
        slopes, intercepts = self.whole.layer(self.whole.stop)
        parts = {"weight": slopes.T, "bias": intercepts}
        return {name: np.ascontiguousarray(value, np.float32) for name, value in parts.items()}


def fit_crossed(
    examples: Examples, rows: Array, folds: Array, features: Array, seed: int
) -> CrossedProbes:
    """`rows` has the dataset's row for each example, and `folds` the fold of each row."""
    whole = fit_probe(examples, seed)
    # The folds stand for `whole`, so they do not try a learner that it has turned down.
    crossed = [
        fit_probe(examples.take(folds[rows] != fold), seed, whole.is_logistic)
        for fold in followed(range(folds.max() + 1), "Cross-fitting the probe")
    ]
    return CrossedProbes(features, whole, crossed, folds)


def no_folds(dataset: Dataset) -> Array:
    return np.full(len(dataset), NO_FOLD)


def cross_folds(dataset: Dataset, split: Split, seed: int) -> Array:
    """Each training row's fold. Scoring rows that were taken from them make a fold of their own."""
    folds, own = no_folds(dataset), np.intersect1d(split.score, dataset.rows_of(TRAIN))
    folds[own] = _FOLDS - 1
    folds[split.train] = assign_folds(
        dataset.labels[split.train],
        dataset.clusters[split.train],
        _FOLDS - bool(len(own)),
        np.random.default_rng([seed, 6]),
    )
    return folds


def nested_counter_examples(rule: Reweighting, dataset: Dataset, split: Split, seed: int) -> Array:
    """(N,): each searched row's score, by a whole search that never saw its fold's labels."""
    scores = rule.counter_examples(dataset.labels).copy()
    if rule.search_again is not None:
        folds = cross_folds(dataset, split, seed)
        for fold in np.unique(folds[split.train]):
            visible = np.where((folds != fold) & (folds != NO_FOLD), dataset.labels, HIDDEN)
            scores[folds == fold] = rule.search_again(visible)(dataset.labels)[folds == fold]
    return scores

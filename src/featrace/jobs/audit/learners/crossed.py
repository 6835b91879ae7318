"""Probes that are cross-fitted, so that a row is never scored by one that learned from it."""

from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, Dataset
from featrace.data.split import Split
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
    stage: int | None = None

    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        inputs = self.features[rows] if inputs is None else inputs
        logits = self.whole.logits(inputs, self.stage)
        for fold, probe in enumerate(self.crossed):
            own = self.folds[rows] == fold
            logits[own] = probe.logits(inputs[own], self.stage)
        return logits

    def training_logits(self, rows: Array) -> Array:
        return self.whole.logits(self.features[rows], self.stage)

    def layer(self) -> dict[str, Array]:
        """`whole`, as the tensors of a linear layer."""
        probe, run = self.whole, self.whole.trajectory
        parts = {"weight": run.slopes[probe.stop].T, "bias": run.intercepts[probe.stop]}
        return {
            name: np.ascontiguousarray(probe.sharpness * value, np.float32)
            for name, value in parts.items()
        }


def fit_crossed(
    examples: Examples, rows: Array, folds: Array, features: Array, seed: int
) -> CrossedProbes:
    """`rows` has the dataset's row for each example, and `folds` the fold of each row."""
    crossed = [fit_probe(examples.take(folds[rows] != k), seed) for k in range(folds.max() + 1)]
    return CrossedProbes(features, fit_probe(examples, seed), crossed, folds)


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

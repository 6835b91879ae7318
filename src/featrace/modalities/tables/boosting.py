"""Gradient boosting on some of a table's columns, and the audit's learner made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.data.split import Split
from featrace.evaluate.model import Budget, Editor, Mitigation, Training
from featrace.issues.issue import Issue
from featrace.modalities.tables.features import Features
from featrace.stats.accuracy import Estimate, Sample, accuracy

if TYPE_CHECKING:
    from featrace.evaluate.evaluator import Evaluator
    from featrace.evaluate.learner import LearnerKind

DROP = "drop_columns"
# The logit of a class that no training row has.
_ABSENT = -30.0
_ROUNDS, _QUICK_ROUNDS = 100, 40


class Boosted:
    """Fitted on `rows`, and on the columns at `places`. `quick` is for the checks' many fits."""

    def __init__(
        self,
        features: Features,
        labels: Array,
        rows: Array,
        places: Sequence[int],
        weights: Array | None = None,
        quick: bool = False,
    ) -> None:
        self._matrix, self._labels, self._width = features.matrix, labels, labels.max() + 1
        self._places = [k for k in places if not np.isnan(features.matrix[rows, k]).all()]
        own, sizes = labels[rows], np.bincount(labels[rows])
        weights = np.ones(len(rows)) if weights is None else weights
        self._model = HistGradientBoostingClassifier(
            learning_rate=0.2 if quick else 0.1,
            max_iter=_QUICK_ROUNDS if quick else _ROUNDS,
            max_leaf_nodes=int(np.clip(len(rows) // 400, 8, 31)),
            min_samples_leaf=int(np.clip(sizes[sizes > 0].min() // 5, 2, 20)),
            l2_regularization=1.0,
            categorical_features=features.categorical[self._places] if self._places else None,
            early_stopping=False,
            random_state=0,
        )
        balanced = weights / np.bincount(own, weights)[own]
        self._model.fit(self._inputs(rows, None), own, balanced / balanced.mean())

    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        logits = np.full((len(rows), self._width), _ABSENT)
        chances = self._model.predict_proba(self._inputs(rows, inputs))
        logits[:, self._model.classes_] = np.log(chances[:, : len(self._model.classes_)] + 1e-12)
        return logits

    def training_logits(self, rows: Array) -> Array:
        return self.logits(rows)

    def right(self, rows: Array, inputs: Array | None = None) -> Array:
        return np.asarray(self.logits(rows, inputs).argmax(axis=1) == self._labels[rows])

    def accuracy(self, rows: Array, inputs: Array | None = None) -> Estimate:
        return accuracy(self.right(rows, inputs), Sample.of(self._labels[rows]))

    def _inputs(self, rows: Array, inputs: Array | None) -> Array:
        if not self._places:
            return np.zeros((len(rows), 1))
        if inputs is None:
            return np.asarray(self._matrix[rows[:, None], self._places])
        return inputs[:, self._places]


@dataclass(frozen=True, eq=False)
class TableEditor:
    """A transform is a tuple of columns, which each row takes from another."""

    features: Features

    def edited(
        self,
        rows: Array,
        transforms: Sequence[tuple[str, ...]],
        seed: int,
        partners: Array | None = None,
    ) -> Array:
        inputs = self.features.matrix[rows]
        donors = (
            np.random.default_rng([seed, 14]).permutation(rows) if partners is None else partners
        )
        for places in map(self.features.places, transforms):
            inputs[:, places] = self.features.matrix[donors[:, None], places]
        return inputs


class BoostingLearner:
    """A mitigation's `augmentation` names the columns to do without."""

    def __init__(self, dataset: Dataset, split: Split, features: Features) -> None:
        self._labels, self._features = dataset.labels, features
        self.kind: LearnerKind = "boosting"
        self.trains_on, self.held_out = split.train, split.score
        self.budget = Budget(measured=5000, shuffles=3, glanced=5000, mitigations=3)
        self.editor: Editor | None = TableEditor(features)

    def train(
        self, mitigation: Mitigation, evaluator: "Evaluator", traced: list[Issue]
    ) -> Training | None:
        if mitigation.last_layer:
            return None
        dropped, rows, weights = mitigation.augmentation or (), self.trains_on, mitigation.weights
        places = [k for k, name in enumerate(self._features.names) if name not in dropped]
        if weights is not None:
            rows, weights = rows[weights > 0], weights[weights > 0]
        return Training(Boosted(self._features, self._labels, rows, places, weights))

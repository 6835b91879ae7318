"""A linear probe on embeddings. An augmentation adds a fixed set of augmented copies."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from featrace.arrays import Array
from featrace.data.blocks import Rows
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.split import Split
from featrace.evaluate.counter_examples import counter_example_scores
from featrace.evaluate.cross_fitting import CrossedProbes, cross_folds, fit_crossed, no_folds
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.extrapolation import extrapolated
from featrace.evaluate.learner import LearnerKind
from featrace.evaluate.mitigations import NONE
from featrace.evaluate.model import AugmentingEditor, Budget, Editor, Mitigation, Training
from featrace.evaluate.probe_race import race_and_curve, samples_table
from featrace.issues.issue import Issue
from featrace.training.examples import Examples, one_hot

# With fewer held-out rows than this, an accuracy is uncertain by over 5 points.
_ENOUGH_HELD_OUT = 200
# Each edited sample costs a pass of the encoder, so their numbers follow the size of the set.
_GLANCED_SHARE, _GLANCED = 0.02, (24, 200)
_MEASURED, _MOST_COPIED = 600, 1200


class ProbeLearner:
    """Where too few rows or counter-examples are held out, every row is, by cross-fitting."""

    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        issues: list[Issue],
        features: Array,
        editor: AugmentingEditor | None,
        seed: int,
    ) -> None:
        self._dataset, self._features, self._seed = dataset, features, seed
        self.kind: LearnerKind = "probe"
        self.editor: Editor | None = editor
        self._augmenter = editor
        self._plain: CrossedProbes | None = None
        glanced = int(np.clip(_GLANCED_SHARE * len(split.train), *_GLANCED))
        self.budget = Budget(_MEASURED, shuffles=1, glanced=glanced, mitigations=3)
        self.trains_on, self.held_out, self._folds = split.train, split.score, no_folds(dataset)
        if _holds_out_too_few(dataset, split, issues):
            self.trains_on, self._folds = dataset.rows_of(TRAIN), cross_folds(dataset, split, seed)
            self.held_out = dataset.rows_of(TRAIN, VALIDATION)

    def train(
        self, mitigation: Mitigation, evaluator: Evaluator, traced: list[Issue]
    ) -> Training | None:
        # A probe is a last layer already, so only an augmentation can add to its reweighting.
        if mitigation.last_layer and mitigation.augmentation is None:
            return None
        examples, rows = self._examples(mitigation)
        model = fit_crossed(examples, rows, self._folds, self._features, self._seed)
        if mitigation.name == NONE:
            self._plain = model
        if mitigation.last_layer:
            model = self._extrapolated(model, np.asarray((evaluator.against > 0).any(axis=0)))
        whole, train = model.whole, self.trains_on
        stages = {step: replace(model, step=step) for step in whole.steps[:-1]}
        stages[whole.steps[-1]] = model
        race, curve = race_and_curve(stages, whole, evaluator, traced, train)
        training = Training(model, race=race, curve=curve, epochs=max(stages), steps_per_epoch=1)
        if mitigation.name != NONE:
            return replace(training, layer=model.layer())
        samples = samples_table(whole, self._features, train, self._dataset, evaluator.groups)
        # After one step only the fastest features are learned.
        return replace(training, samples=samples, early={1: stages[1]})

    def _extrapolated(self, model: CrossedProbes, against: Array) -> CrossedProbes:
        plain, (examples, rows) = self._plain, self._examples(Mitigation(NONE))
        assert plain is not None
        parts = (self._folds[rows] != fold for fold in range(len(model.crossed)))
        crossed = [
            extrapolated(probe, other, examples.take(kept), against[rows[kept]])
            for probe, other, kept in zip(model.crossed, plain.crossed, parts, strict=True)
        ]
        whole = extrapolated(model.whole, plain.whole, examples, against[rows])
        return replace(model, whole=whole, crossed=crossed)

    def _examples(self, mitigation: Mitigation) -> tuple[Examples, Array]:
        """What is trained on, and the row that each one comes from."""
        by_row = np.zeros(len(self._dataset))
        by_row[self.trains_on] = 1 if mitigation.weights is None else mitigation.weights
        rows = np.flatnonzero(by_row)
        features: Array | Rows = Rows(self._features, rows)
        targets = one_hot(self._dataset.labels[rows], len(self._dataset.classes))
        weights = by_row[rows]
        if mitigation.augmentation is not None and self._augmenter is not None:
            copied = rows
            if mitigation.last_layer:
                # A sample by weight has every counter-example, and typical samples enough.
                chance = np.minimum(_MOST_COPIED * weights / weights.sum(), 1)
                copied = rows[np.random.default_rng([self._seed, 15]).random(len(rows)) < chance]
                by_row[rows] /= chance
            draw = partial(self._by_fold, copied)
            more = self._augmenter.augmented(mitigation, draw, len(rows), self._one_hot, self._seed)
            kept = slice(0) if more.replace else slice(None)
            copies = more.inputs + self._features[more.rows] if more.relative else more.inputs
            features = np.concatenate([features[kept], copies])
            targets = sparse.vstack([targets[kept], sparse.csr_array(more.targets)], "csr")
            weights = np.concatenate([weights[kept], more.weight * by_row[more.rows]])
            rows = np.concatenate([rows[kept], more.rows])
        return Examples(features, targets, weights, self._dataset.clusters[rows]), rows

    def _by_fold(self, rows: Array, count: int) -> list[Array]:
        """A sample in random order. A copy may mix two samples, so both must be of one fold."""
        chosen = np.random.default_rng([self._seed, 7]).permutation(rows)[:count]
        return [chosen[self._folds[chosen] == fold] for fold in np.unique(self._folds[chosen])]

    def _one_hot(self, rows: Array) -> Array:
        return np.asarray(np.eye(len(self._dataset.classes))[self._dataset.labels[rows]])


def _holds_out_too_few(dataset: Dataset, split: Split, issues: list[Issue]) -> bool:
    if len(against := counter_example_scores(issues, dataset.labels)):
        return int((against[:, split.score] > 0).any(axis=0).sum()) < _ENOUGH_HELD_OUT
    # Held-out rows of a few patients are worth no more than a few rows.
    units = np.unique(dataset.clusters[split.score]) if dataset.group_columns else split.score
    return len(units) < _ENOUGH_HELD_OUT and not len(dataset.rows_of(VALIDATION))

"""A linear probe on frozen features. An augmentation adds a fixed set of augmented copies."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.split import Split
from featrace.jobs.audit.features import Features
from featrace.jobs.audit.learners.learner import Kind
from featrace.jobs.audit.learners.model import Arm, Effort
from featrace.jobs.audit.learners.probe_race import race_and_curve, samples_table
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.jobs.audit.measure.variants import Variants
from featrace.jobs.audit.remedies.offer import NONE, Remedy
from featrace.progress import stage
from featrace.stats.folds import assign_folds
from featrace.training.probe import STEPS, Examples, Probe, fit_probe

# With fewer held-out rows than this, an accuracy is uncertain by over 5 points.
_ENOUGH_HELD_OUT = 200
_CROSS_FOLDS = 5
# Each edited image costs a pass of the backbone, so their numbers follow the size of the set.
_COPIED_SHARE, _LEAST_COPIES, _MOST_STAND_INS = 0.2, 300, 2000
_GLANCED_SHARE, _GLANCED = 0.02, (24, 200)
_PRICED = 600
# The stage at which the map of regions is also drawn: only the fastest features are learned.
_EARLY_STAGE = 1
_NO_FOLD = -1


@dataclass(frozen=True, eq=False)
class _Probes:
    """`whole` was fitted on all training rows, and `crossed[k]` on all but those of fold k."""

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


class ProbeLearner:
    """A small set is cross-fitted, so that every row of it is held out once."""

    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        groups: Array | None,
        features: Features,
        device: str,
        seed: int,
    ) -> None:
        self._dataset, self._train, self._groups, self._seed = dataset, split.train, groups, seed
        self._features = features.representation.matrix
        self.kind: Kind = "probe"
        self.device = device
        self.variants: Variants | None = None
        if features.embedder and dataset.images:
            size = features.embedder.backbone.size
            self.variants = Variants(dataset.images, size, features.embedder.embed)
        glanced = int(np.clip(_GLANCED_SHARE * len(split.train), *_GLANCED))
        self.effort = Effort(_PRICED, shuffles=1, glanced=glanced, mapped=glanced // 6, remedies=3)
        self.held_out, self._folds = split.score, np.full(len(dataset), _NO_FOLD)
        if len(split.score) < _ENOUGH_HELD_OUT and not len(dataset.rows_of(VALIDATION)):
            self.held_out, generator = dataset.rows_of(TRAIN), np.random.default_rng([seed, 6])
            self._folds[split.train] = assign_folds(
                dataset.labels[split.train], dataset.clusters[split.train], _CROSS_FOLDS, generator
            )

    def train(self, remedy: Remedy, examiner: Examiner, traced: list[Cue]) -> Arm:
        examples, rows = self._examples(remedy)
        whole = fit_probe(examples, self._seed)
        crossed = [
            fit_probe(examples.take(self._folds[rows] != fold), self._seed)
            for fold in range(self._folds.max() + 1)
        ]
        model = _Probes(self._features, whole, crossed, self._folds)
        stages = {int(STEPS[k]): replace(model, stage=k) for k in range(whole.stop)}
        stages[int(STEPS[whole.stop])] = model
        race, curve = race_and_curve(stages, whole, examiner, traced, self._train, self._groups)
        arm = Arm(model, race=race, curve=curve, epochs=max(stages), steps_per_epoch=1)
        if remedy.name != NONE:
            return arm
        samples = samples_table(whole, self._features, self._train, self._dataset, self._groups)
        step = int(STEPS[_EARLY_STAGE])
        return replace(arm, samples=samples, early={step: stages[step]})

    def _examples(self, remedy: Remedy) -> tuple[Examples, Array]:
        """What is trained on, and the row that each one comes from."""
        dataset = self._dataset
        weights = np.zeros(len(dataset))
        weights[self._train] = 1 if remedy.sampling is None else remedy.sampling
        rows = np.flatnonzero(weights)
        features, targets = self._features[rows], self._one_hot(rows)
        if remedy.transform or remedy.mixer:
            copied, copies, copy_targets = self._copies(remedy, rows)
            kept = slice(0) if remedy.replaces else slice(None)
            features = np.concatenate([features[kept], copies])
            targets = np.concatenate([targets[kept], copy_targets])
            rows = np.concatenate([rows[kept], copied])
        return Examples(features, targets, weights[rows], dataset.clusters[rows]), rows

    def _copies(self, remedy: Remedy, rows: Array) -> tuple[Array, Array, Array]:
        """One augmented copy each of a sample of `rows`: those rows, the features, the targets."""
        variants = self.variants
        assert variants is not None
        count = max(_LEAST_COPIES, int(_COPIED_SHARE * len(rows)))
        if remedy.replaces:
            count = max(count, _MOST_STAND_INS)
        chosen = np.random.default_rng([self._seed, 7]).permutation(rows)[:count]
        # A mixed copy holds two images, so both must be of one fold.
        by_fold = [chosen[self._folds[chosen] == fold] for fold in np.unique(self._folds[chosen])]
        batches = [batch for own in by_fold for batch in variants.batches(own)]
        generator, features, targets = torch.Generator().manual_seed(self._seed), [], []
        with stage(f"Embedding copies with {remedy.name}", len(chosen)) as advance:
            for batch in batches:
                images, wanted = variants.read(batch), self._one_hot(batch)
                if remedy.transform:
                    images = remedy.transform(images, generator)
                if remedy.mixer:
                    images, partner, own = remedy.mixer(images, generator)
                    share = own.numpy()[:, None]
                    wanted = share * wanted + (1 - share) * wanted[partner.numpy()]
                features.append(variants.as_inputs(images))
                targets.append(wanted)
                advance(len(batch))
        return np.concatenate(batches), np.concatenate(features), np.concatenate(targets)

    def _one_hot(self, rows: Array) -> Array:
        return np.asarray(np.eye(len(self._dataset.classes))[self._dataset.labels[rows]])

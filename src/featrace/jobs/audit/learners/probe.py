"""A linear probe on frozen features. An augmentation adds a fixed set of augmented copies."""

from dataclasses import replace

import numpy as np
import torch

from featrace.arrays import Array
from featrace.cues.content.groups import balanced_away, patterns
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.split import Split
from featrace.jobs.audit.features import Features
from featrace.jobs.audit.learners.crossed import cross_folds, fit_crossed, no_folds
from featrace.jobs.audit.learners.learner import Kind
from featrace.jobs.audit.learners.model import Arm, Effort
from featrace.jobs.audit.learners.probe_race import race_and_curve, samples_table
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.jobs.audit.measure.variants import Variants
from featrace.jobs.audit.remedies.offer import NONE, REFIT, Remedy
from featrace.progress import stage
from featrace.training.backgrounds import swap_backgrounds
from featrace.training.probe import STEPS, Examples

# With fewer held-out rows than this, an accuracy is uncertain by over 5 points.
_ENOUGH_HELD_OUT = 200
# Each edited image costs a pass of the backbone, so their numbers follow the size of the set.
_COPIED_SHARE, _LEAST_COPIES, _MOST_STAND_INS = 0.2, 300, 2000
_GLANCED_SHARE, _GLANCED = 0.02, (24, 200)
_PRICED = 600
# The stage at which the map of regions is also drawn: only the fastest features are learned.
_EARLY_STAGE = 1


class ProbeLearner:
    """Where too few rows or too few exceptions are held out, every row is, by cross-fitting."""

    def __init__(
        self,
        dataset: Dataset,
        split: Split,
        cues: list[Cue],
        features: Features,
        device: str,
        seed: int,
    ) -> None:
        self._dataset, self._seed, self._embedder = dataset, seed, features.embedder
        self._features = features.representation.matrix
        self.kind: Kind = "probe"
        self.device = device
        self.variants: Variants | None = None
        if features.embedder and dataset.images:
            size, masks = features.embedder.backbone.size, features.representation.masks
            self.variants = Variants(dataset.images, size, features.embedder.embed, masks)
        glanced = int(np.clip(_GLANCED_SHARE * len(split.train), *_GLANCED))
        self.effort = Effort(_PRICED, shuffles=1, glanced=glanced, mapped=glanced // 6, remedies=3)
        self.trains_on, self.held_out, self._folds = split.train, split.score, no_folds(dataset)
        if _holds_out_too_few(dataset, split, cues):
            self.trains_on, self._folds = dataset.rows_of(TRAIN), cross_folds(dataset, split, seed)
            self.held_out = dataset.rows_of(TRAIN, VALIDATION)

    def train(self, remedy: Remedy, examiner: Examiner, traced: list[Cue]) -> Arm | None:
        # A probe is a last layer already, so only backgrounds can add to its rebalancing.
        if remedy.name == REFIT and not examiner.backgrounds_matter:
            return None
        examples, rows = self._examples(remedy)
        model = fit_crossed(examples, rows, self._folds, self._features, self._seed)
        whole, train, groups = model.whole, self.trains_on, examiner.groups
        stages = {int(STEPS[k]): replace(model, stage=k) for k in range(whole.stop)}
        stages[int(STEPS[whole.stop])] = model
        race, curve = race_and_curve(stages, whole, examiner, traced, train, groups)
        arm = Arm(model, race=race, curve=curve, epochs=max(stages), steps_per_epoch=1)
        if remedy.name != NONE:
            return replace(arm, layer=model.layer())
        samples = samples_table(whole, self._features, train, self._dataset, groups)
        step = int(STEPS[_EARLY_STAGE])
        return replace(arm, samples=samples, early={step: stages[step]})

    def _examples(self, remedy: Remedy) -> tuple[Examples, Array]:
        """What is trained on, and the row that each one comes from."""
        dataset = self._dataset
        by_row = np.zeros(len(dataset))
        by_row[self.trains_on] = 1 if remedy.sampling is None else remedy.sampling
        rows = np.flatnonzero(by_row)
        features, targets, weights = self._features[rows], self._one_hot(rows), by_row[rows]
        if remedy.transform or remedy.mixer or remedy.swaps or remedy.name == REFIT:
            make = self._with_other_backgrounds if remedy.name == REFIT else self._copies
            copied, copies, copy_targets = make(remedy, rows)
            # Swapped copies stand for as many images as the originals, however few were embedded.
            scale = len(rows) / len(copied) if remedy.swaps else 1
            kept = slice(0) if remedy.replaces else slice(None)
            features = np.concatenate([features[kept], copies])
            targets = np.concatenate([targets[kept], copy_targets])
            weights = np.concatenate([weights[kept], scale * by_row[copied]])
            rows = np.concatenate([rows[kept], copied])
        return Examples(features, targets, weights, dataset.clusters[rows]), rows

    def _copies(self, remedy: Remedy, rows: Array) -> tuple[Array, Array, Array]:
        """One augmented copy each of a sample of `rows`: those rows, the features, the targets."""
        variants = self.variants
        assert variants is not None
        count = max(_LEAST_COPIES, int(_COPIED_SHARE * len(rows)))
        if remedy.replaces:
            count = max(count, _MOST_STAND_INS)
        by_fold = self._by_fold(rows, count)
        batches = [batch for own in by_fold for batch in variants.batches(own)]
        generator, features, targets = torch.Generator().manual_seed(self._seed), [], []
        with stage(f"Embedding copies with {remedy.name}", sum(map(len, batches))) as advance:
            for batch in batches:
                images, wanted = variants.read(batch), self._one_hot(batch)
                if remedy.swaps:
                    images = swap_backgrounds(images, variants.masks_of(batch), generator)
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

    def _with_other_backgrounds(self, _: Remedy, rows: Array) -> tuple[Array, Array, Array]:
        """As `_copies`, with a swap in the features: less its own background's, plus another's."""
        variants, embedder = self.variants, self._embedder
        assert variants is not None and variants.masks is not None and embedder is not None
        by_fold = self._by_fold(rows, len(rows))
        copied = np.concatenate(by_fold)
        alone = embedder.embed_part(variants.images.reader, variants.masks, copied, "background")
        parts = np.split(alone, np.cumsum([len(own) for own in by_fold])[:-1])
        others = np.concatenate([np.roll(part, 1, axis=0) for part in parts])
        return copied, self._features[copied] + others - alone, self._one_hot(copied)

    def _by_fold(self, rows: Array, count: int) -> list[Array]:
        """A sample in random order. A copy may hold two images, so both must be of one fold."""
        chosen = np.random.default_rng([self._seed, 7]).permutation(rows)[:count]
        return [chosen[self._folds[chosen] == fold] for fold in np.unique(self._folds[chosen])]

    def _one_hot(self, rows: Array) -> Array:
        return np.asarray(np.eye(len(self._dataset.classes))[self._dataset.labels[rows]])


def _holds_out_too_few(dataset: Dataset, split: Split, cues: list[Cue]) -> bool:
    if content := balanced_away(cues):
        exceptions = int(np.count_nonzero(patterns(content, dataset.labels)[split.score]))
        return exceptions < _ENOUGH_HELD_OUT
    return len(split.score) < _ENOUGH_HELD_OUT and not len(dataset.rows_of(VALIDATION))

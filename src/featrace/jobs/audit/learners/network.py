"""A network on pixels: trained from its start with each remedy, or measured as it came."""

import copy
import hashlib
import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.torch
from torch import Generator, Tensor, nn

from featrace.arrays import Array, Pixels
from featrace.cues.cue import Cue
from featrace.data.dataset import TRAIN, VALIDATION, Dataset, Images
from featrace.data.split import Split
from featrace.jobs.audit import notes
from featrace.jobs.audit.learners.checkpoint import Checkpoint, State, state_of
from featrace.jobs.audit.learners.crossed import cross_folds, no_folds
from featrace.jobs.audit.learners.given import GivenNetwork
from featrace.jobs.audit.learners.last_layer import refit
from featrace.jobs.audit.learners.learner import Kind
from featrace.jobs.audit.learners.model import Arm, Effort, Model
from featrace.jobs.audit.learners.network_race import race_table, tracker_for
from featrace.jobs.audit.measure.examiner import Examiner
from featrace.jobs.audit.measure.variants import Variants
from featrace.jobs.audit.remedies.offer import NONE, REFIT, Remedy
from featrace.jobs.audit.settings import DEFAULT_BATCH_SIZE, Settings
from featrace.progress import announce, stage
from featrace.runs.serialise import plain
from featrace.training.backgrounds import swap_some_backgrounds
from featrace.training.batches import choose_device, predict
from featrace.training.loop import Recipe, fit
from featrace.training.models import MODELS, seeded
from featrace.training.user_models import load_model

# Edited images are held in memory, so their values are capped.
_MOST_VALUES, _LEAST_PRICED = 2**28, 1000
# An augmented training needs about this many steps to show its worth; any training needs the other.
_ENOUGH_STEPS, _LEAST_STEPS = 800, 250
_USUAL_EPOCHS, _MOST_EPOCHS = (12, 16), 40
# The parts of its training after which the model without a remedy is kept.
_SNAPSHOTS = (12, 4)
_LEAST_GLANCED = 32


@dataclass(frozen=True, eq=False)
class _Network:
    module: nn.Module
    pixels: Pixels

    def logits(self, rows: Array, inputs: Array | None = None) -> Array:
        if inputs is None:
            return predict(self.module, self.pixels, rows)
        return predict(self.module, inputs)

    def training_logits(self, rows: Array) -> Array:
        return self.logits(rows)


class NetworkLearner:
    """A bad model is refused on construction. Finished trainings are kept under `work`.

    `code` is the source of the user's own functions, so that editing one repeats the trainings.
    """

    def __init__(
        self,
        dataset: Dataset,
        images: Images,
        split: Split,
        masks: Array | None,
        settings: Settings,
        work: Path | None,
        code: list[str],
    ) -> None:
        self._dataset, self._pixels, self._split = dataset, images.small, split
        self._images, self._settings, self._work = images, settings, work
        self._recipe = _recipe(settings, len(split.train))
        self.kind: Kind = "given" if settings.measure_only else "network"
        self.device = str(choose_device(settings.device))
        self.variants: Variants | None = Variants(images, images.size, masks=masks)
        priced = max(_LEAST_PRICED, _MOST_VALUES // images.small[0].size)
        self.effort = Effort(priced, shuffles=2, glanced=800, mapped=200, remedies=6)
        self.trains_on, self.held_out = split.train, split.score
        start = self._without_remedy = self._new_module()
        self._given: GivenNetwork | None = None
        if settings.measure_only:
            self._given = GivenNetwork(start, settings.outputs, images, dataset.classes)
            if not len(dataset.rows_of(VALIDATION)):
                self.held_out = dataset.rows_of(TRAIN)
            self.trains_on = dataset.rows_of(TRAIN)
            glanced = min(self.effort.glanced, max(len(self.held_out) // 2, _LEAST_GLANCED))
            self.effort = replace(self.effort, glanced=glanced, mapped=glanced // 4)
            return
        described = json.dumps([plain(settings.described()), code])
        self._identity = hashlib.sha256(ascii((described, self._recipe, str(start))).encode())
        self._identity.update(safetensors.torch.save(state_of(start)))
        for part in (images.small, dataset.labels, split.train, masks):
            self._identity.update(b"" if part is None else np.ascontiguousarray(part).data)

    def train(self, remedy: Remedy, examiner: Examiner, traced: list[Cue]) -> Arm | None:
        if remedy.name == REFIT:
            return self._refitted(remedy)
        if self._given is not None:
            in_order = self._given.outputs is None
            return Arm(self._given, notes=(notes.output_order(self._dataset.classes),) * in_order)
        key = self._identity.copy()
        key.update(json.dumps([remedy.name, [cue.name for cue in traced]]).encode())
        for part in (examiner.groups, remedy.sampling):
            key.update(b"" if part is None else np.ascontiguousarray(part).data)
        module = self._without_remedy if remedy.name == NONE else self._new_module()
        file = self._work and self._work / f"{key.hexdigest()[:24]}.zip"
        if file and file.exists():
            announce(f"Reusing the finished training with {remedy.name}")
            return self._arm(Checkpoint.load(file), module)
        checkpoint = self._fit(module, remedy, examiner, traced)
        if file:
            checkpoint.save(file)
        return self._arm(checkpoint, module)

    def _refitted(self, remedy: Remedy) -> Arm | None:
        """Of the model without a remedy. One that came trained is scored on all rows, by folds."""
        dataset, seed = self._dataset, self._settings.seed
        assert remedy.sampling is not None
        outputs, folds = None, no_folds(dataset)
        if self._given is not None:
            outputs, folds = self._given.outputs, cross_folds(dataset, self._split, seed)
        module, rows = self._without_remedy, self.trains_on
        return refit(module, outputs, dataset, self._images, rows, remedy.sampling, folds, seed)

    def _swap(self, images: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        """Half of the images keep their own background."""
        assert self.variants is not None
        return swap_some_backgrounds(images, self.variants.masks_of(rows.numpy()), generator)

    def _new_module(self) -> nn.Module:
        settings = self._settings
        with seeded(settings.seed):
            module = load_model(
                settings.network,
                n_classes=len(self._dataset.classes),
                size=self._pixels.shape[2],
                weights=settings.weights,
                mean=settings.mean,
                std=settings.std,
                keep_head=settings.measure_only,
            )
        return module.to(self.device)

    def _fit(
        self, module: nn.Module, remedy: Remedy, examiner: Examiner, traced: list[Cue]
    ) -> Checkpoint:
        recipe, rows = self._recipe, self._split.train
        tracker = tracker_for(module, examiner, traced, examiner.groups, recipe.epochs)
        total = recipe.epochs * recipe.steps_per_epoch(len(rows))
        snapshot_steps = {total // part for part in _SNAPSHOTS if remedy.name == NONE}
        snapshots: dict[int, State] = {}
        steps = iter(range(1, total + 1))

        def on_batch(ids: Tensor, logits: Tensor, labels: Tensor) -> None:
            tracker.log(ids, logits, labels)
            if (step := next(steps)) in snapshot_steps:
                snapshots[step] = state_of(module)
            advance(1)

        tracker.measure()
        with stage(f"Training with {remedy.name}", total) as advance:
            finite = fit(
                module,
                self._pixels,
                self._dataset.labels,
                recipe,
                seed=self._settings.seed,
                rows=rows,
                edit=self._swap if remedy.swaps else None,
                transform=remedy.transform,
                mixer=remedy.mixer,
                sampling_weights=remedy.sampling,
                class_weights=self._balancing(remedy),
                on_batch=on_batch,
                on_epoch=lambda _: tracker.end_epoch(),
            )
        if not finite:
            return Checkpoint(state_of(module), {}, {})
        tracker.measure()
        run = tracker.run()
        tables = {name: run.tables[name] for name in ("curve", "samples")}
        tables["race"] = race_table(run.race, tables["curve"], examiner.chance)
        return Checkpoint(state_of(module), snapshots, tables)

    def _arm(self, checkpoint: Checkpoint, module: nn.Module) -> Arm:
        def model(state: State, module: nn.Module) -> Model:
            module.load_state_dict(state)
            return _Network(module, self._pixels)

        snapshots = checkpoint.snapshots.items()
        return Arm(
            model=model(checkpoint.final, module),
            diverged=not checkpoint.tables,
            race=checkpoint.tables.get("race"),
            curve=checkpoint.tables.get("curve"),
            samples=checkpoint.tables.get("samples"),
            early={step: model(state, copy.deepcopy(module)) for step, state in snapshots},
            epochs=self._recipe.epochs,
            steps_per_epoch=self._recipe.steps_per_epoch(len(self._split.train)),
        )

    def _balancing(self, remedy: Remedy) -> Array:
        """Loss weights that give each class the same say, however the remedy samples."""
        labels = self._dataset.labels[self._split.train]
        mass = np.bincount(labels, remedy.sampling, len(self._dataset.classes)).astype(float)
        even = mass.sum() / np.count_nonzero(mass)
        return np.asarray(np.divide(even, mass, out=np.zeros_like(mass), where=mass > 0))


def _recipe(settings: Settings, n_train: int) -> Recipe:
    batch_size = settings.batch_size or DEFAULT_BATCH_SIZE
    epochs = settings.epochs or _default_epochs(math.ceil(max(n_train, 1) / batch_size))
    if isinstance(settings.network, str) and settings.network in MODELS:
        return Recipe(epochs, batch_size, settings.learning_rate or Recipe.learning_rate)
    # Adam needs less fitting to a model that is not known, and spares pretrained weights.
    rate = settings.learning_rate or 1e-3
    return Recipe(epochs, batch_size, rate, weight_decay=0.01, optimiser="adamw")


def _default_epochs(steps_per_epoch: int) -> int:
    enough, least = (math.ceil(steps / steps_per_epoch) for steps in (_ENOUGH_STEPS, _LEAST_STEPS))
    return int(max(np.clip(enough, *_USUAL_EPOCHS), min(least, _MOST_EPOCHS)))

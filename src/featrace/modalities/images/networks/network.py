"""A network on pixels: trained from its start with each mitigation, or measured as it came."""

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
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.split import Split
from featrace.evaluate.cross_fitting import cross_folds, no_folds
from featrace.evaluate.effects import race_name
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.learner import LearnerKind
from featrace.evaluate.mitigations import NONE
from featrace.evaluate.model import Budget, Editor, Mitigation, Model, Training
from featrace.issues.issue import Issue
from featrace.modalities.guessed_order import check_output_order
from featrace.modalities.images.editing.editor import Augmentation, ImageEditor
from featrace.modalities.images.images import Images
from featrace.modalities.images.networks.checkpoint import Checkpoint, State, state_of
from featrace.modalities.images.networks.given import GivenNetwork
from featrace.modalities.images.networks.last_layer import refit
from featrace.modalities.images.networks.network_race import race_table, tracker_for
from featrace.modalities.settings import DEFAULT_BATCH_SIZE, Settings
from featrace.progress import announce, followed, stage
from featrace.runs.serialise import plain
from featrace.training.backgrounds import swap_some_backgrounds
from featrace.training.batches import choose_device, predict
from featrace.training.loop import Recipe, fit
from featrace.training.models import MODELS, seeded
from featrace.training.user_models import load_model

# Edited images are held in memory, so their values are capped.
_MOST_VALUES, _LEAST_MEASURED = 2**28, 1000
# An augmented training needs about this many steps to show its worth; any training needs the other.
_ENOUGH_STEPS, _LEAST_STEPS = 800, 250
_USUAL_EPOCHS, _MOST_EPOCHS = (12, 16), 40
# The parts of its training after which the model without a mitigation is kept.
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
        self.kind: LearnerKind = "given" if settings.measure_only else "network"
        self._device = str(choose_device(settings.device))
        self._editor = ImageEditor(images, masks=masks)
        self.editor: Editor | None = self._editor
        measured = max(_LEAST_MEASURED, _MOST_VALUES // images.small[0].size)
        self.budget = Budget(measured, shuffles=2, glanced=800, mitigations=6)
        self.trains_on, self.held_out = split.train, split.score
        start = self._without_mitigation = self._new_module()
        self._given: GivenNetwork | None = None
        if settings.measure_only:
            self._given = GivenNetwork(start, settings.outputs, images, dataset.classes)
            if not len(dataset.rows_of(VALIDATION)):
                self.held_out = dataset.rows_of(TRAIN)
            self.trains_on = dataset.rows_of(TRAIN)
            glanced = min(self.budget.glanced, max(len(self.held_out) // 2, _LEAST_GLANCED))
            self.budget = replace(self.budget, glanced=glanced)
            return
        described = json.dumps([plain(settings.described()), code])
        self._identity = hashlib.sha256(ascii((described, self._recipe, str(start))).encode())
        self._identity.update(safetensors.torch.save(state_of(start)))
        for part in (images.small, dataset.labels, split.train, masks):
            self._identity.update(b"" if part is None else np.ascontiguousarray(part).data)

    def train(
        self, mitigation: Mitigation, evaluator: Evaluator, traced: list[Issue]
    ) -> Training | None:
        if mitigation.last_layer:
            return self._refitted(mitigation)
        if self._given is not None:
            if self._given.outputs is not None:
                return Training(self._given)
            predicted = self._given.logits(evaluator.rows).argmax(axis=1)
            note = check_output_order(predicted, evaluator.labels, self._dataset.classes)
            return Training(self._given, notes=(note,))
        key = self._identity.copy()
        key.update(json.dumps([mitigation.name, list(map(race_name, traced))]).encode())
        for part in (evaluator.groups, mitigation.weights):
            key.update(b"" if part is None else np.ascontiguousarray(part).data)
        module = self._without_mitigation if mitigation.name == NONE else self._new_module()
        file = self._work and self._work / f"{key.hexdigest()[:24]}.zip"
        if file and file.exists():
            announce(f"Reusing the finished training with {mitigation.name}")
            return self._training(Checkpoint.load(file), module)
        checkpoint = self._fit(module, mitigation, evaluator, traced)
        if file:
            checkpoint.save(file)
        return self._training(checkpoint, module)

    def crossed_answers(self) -> tuple[Array, Array]:
        """The training rows, and each one's class by a network that never saw its group."""
        dataset, rows = self._dataset, self._split.train
        folds, answers = cross_folds(dataset, self._split, self._settings.seed)[rows], rows.copy()
        for fold in followed(np.unique(folds).tolist(), "Cross-fitting the network"):
            module, known = self._new_module(), rows[folds != fold]
            weights = self._balancing(Mitigation(NONE), known)
            options = {"seed": self._settings.seed, "rows": known, "class_weights": weights}
            fit(module, self._pixels, dataset.labels, self._recipe, **options)
            answers[folds == fold] = predict(module, self._pixels, rows[folds == fold]).argmax(1)
        return rows, answers

    def _refitted(self, mitigation: Mitigation) -> Training | None:
        """Of the model without a mitigation. One that came trained is scored by folds."""
        dataset, seed = self._dataset, self._settings.seed
        assert mitigation.weights is not None
        outputs, folds = None, no_folds(dataset)
        if self._given is not None:
            outputs, folds = self._given.outputs, cross_folds(dataset, self._split, seed)
        module, rows = self._without_mitigation, self.trains_on
        return refit(module, outputs, dataset, self._images, rows, mitigation.weights, folds, seed)

    def _swap(self, images: Tensor, rows: Tensor, generator: Generator) -> Tensor:
        """Half of the images keep their own background."""
        return swap_some_backgrounds(images, self._editor.masks_of(rows.numpy()), generator)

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
        return module.to(self._device)

    def _fit(
        self, module: nn.Module, mitigation: Mitigation, evaluator: Evaluator, traced: list[Issue]
    ) -> Checkpoint:
        recipe, rows = self._recipe, self._split.train
        tracker = tracker_for(module, self._pixels, evaluator, traced, recipe.epochs)
        how: Augmentation = mitigation.augmentation or Augmentation()
        total = recipe.epochs * recipe.steps_per_epoch(len(rows))
        snapshot_steps = {total // part for part in _SNAPSHOTS if mitigation.name == NONE}
        snapshots: dict[int, State] = {}
        steps = iter(range(1, total + 1))

        def on_batch(ids: Tensor, logits: Tensor, labels: Tensor) -> None:
            tracker.log(ids, logits, labels)
            if (step := next(steps)) in snapshot_steps:
                snapshots[step] = state_of(module)
            advance(1)

        tracker.measure()
        with stage(f"Training with {mitigation.name}", total) as advance:
            finite = fit(
                module,
                self._pixels,
                self._dataset.labels,
                recipe,
                seed=self._settings.seed,
                rows=rows,
                edit=self._swap if how.swaps else None,
                transform=how.transform,
                mixer=how.mixer,
                sampling_weights=mitigation.weights,
                class_weights=self._balancing(mitigation, rows),
                on_batch=on_batch,
                on_epoch=lambda _: tracker.end_epoch(),
            )
        if not finite:
            return Checkpoint(state_of(module), {}, {})
        tracker.measure()
        run = tracker.run()
        tables = {name: run.tables[name] for name in ("curve", "samples")}
        tables["race"] = race_table(run.race, tables["curve"], evaluator.chance)
        return Checkpoint(state_of(module), snapshots, tables)

    def _training(self, checkpoint: Checkpoint, module: nn.Module) -> Training:
        def model(state: State, module: nn.Module) -> Model:
            module.load_state_dict(state)
            return _Network(module, self._pixels)

        snapshots = checkpoint.snapshots.items()
        return Training(
            model=model(checkpoint.final, module),
            diverged=not checkpoint.tables,
            race=checkpoint.tables.get("race"),
            curve=checkpoint.tables.get("curve"),
            samples=checkpoint.tables.get("samples"),
            early={step: model(state, copy.deepcopy(module)) for step, state in snapshots},
            epochs=self._recipe.epochs,
            steps_per_epoch=self._recipe.steps_per_epoch(len(self._split.train)),
        )

    def _balancing(self, mitigation: Mitigation, rows: Array) -> Array:
        """Loss weights that give each class the same say, however the mitigation samples."""
        labels = self._dataset.labels[rows]
        mass = np.bincount(labels, mitigation.weights, len(self._dataset.classes)).astype(float)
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

"""The Tracker as a callback for the Hugging Face Trainer."""

import warnings
from collections.abc import Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader
from transformers import TrainerCallback

from featrace.errors import InputError
from featrace.runs.folder import PathLike
from featrace.training.ids import text_ids
from featrace.training.tracker import Tracker
from featrace.training.tracker.state_file import load_state, save_state
from featrace.training.trainer_batches import Catcher, CollatorWithIds
from featrace.training.undisturbed import fixed_draws

__all__ = ["TrackerCallback"]

_OTHER_PROBLEMS = ("regression", "multi_label_classification")


class TrackerCallback(TrainerCallback):  # type: ignore[misc]
    """Tracks `Trainer.train` on a classifier, and goes into its checkpoints.

    Give the Trainer `train_dataset=featrace.with_ids(dataset)`. Nothing else needs to change.

    Args:
        out: The run's folder. None keeps the record in memory, as `callback.tracker`.
        options: The Tracker's. A `probe` that is a dataset goes through the Trainer's collator,
            and is measured on the Trainer's model. `classes` defaults to the model's `id2label`.
    """

    def __init__(self, out: PathLike | None = None, **options: Any) -> None:
        signature(Tracker).bind(out, **options)  # A misspelt option fails now, not in the Trainer.
        self._out, self._options = out, options
        self._tracker: Tracker | None = None
        self._catcher: Catcher | None = None
        self._model: object = None
        self._text_ids: list[str] = []
        self._epoch_is_open = False

    @property
    def tracker(self) -> Tracker:
        """The Tracker, for `samples()` and `run()`. It is made when training starts."""
        if self._tracker is None:
            raise InputError("Training has not started in this process. Call trainer.train().")
        return self._tracker

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        model = parts["model"]
        _check_classifier(model)
        collator = self._carry_ids(parts["train_dataloader"])
        self._release()
        self._catcher = Catcher(model)
        file = _state_file(args, state)
        saved = load_state(file) if state.global_step and file.is_file() else None
        # A Trainer with `model_init` makes a new model for each training.
        if self._tracker is None or saved is not None or model is not self._model:
            self._tracker = self._new_tracker(model, collator, resumes=saved is not None)
            self._model = model
        if saved is not None:
            self._tracker.load_state_dict(saved)
            self._epoch_is_open = bool(saved["unfinished"])
            # A checkpoint at an epoch's last step is written before that epoch is closed.
            if float(state.epoch).is_integer():
                self._end_epoch()
        elif state.global_step:
            warnings.warn(
                f"There is no {file}, so the record starts at step {state.global_step}.",
                stacklevel=2,
            )

    def on_substep_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._log()

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._log()

    def on_epoch_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end_epoch()

    def on_save(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        file = _state_file(args, state)
        if self._tracker is not None and file.parent.is_dir():
            save_state(self._tracker.state_dict(), file)

    def on_train_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._release()
        if self._options.get("save_every", 1) > 1:
            self.tracker.save()

    def _carry_ids(self, loader: Any) -> CollatorWithIds:
        # Accelerate wraps the DataLoader that does the work.
        loader = getattr(loader, "base_dataloader", loader)
        self._text_ids = text_ids(loader.dataset)
        if not isinstance(loader.collate_fn, CollatorWithIds):
            positions = {name: place for place, name in enumerate(self._text_ids)}
            loader.collate_fn = CollatorWithIds(loader.collate_fn, positions)
        collator: CollatorWithIds = loader.collate_fn
        return collator

    def _new_tracker(self, model: Any, collator: CollatorWithIds, *, resumes: bool) -> Tracker:
        options = dict(self._options)
        options.setdefault("resume", resumes and not options.get("overwrite"))
        names = getattr(getattr(model, "config", None), "id2label", None) or {}
        if len(names) > 1:
            options.setdefault("classes", [names[key] for key in sorted(names, key=int)])
        if (probe := options.get("probe")) is not None:
            options.setdefault("model", model)
            if not isinstance(probe, tuple | Mapping | DataLoader):
                # As one batch, so that all samples are padded alike and a cue can be shuffled.
                with fixed_draws(0):
                    options["probe"] = collator.without_ids([probe[i] for i in range(len(probe))])
        return Tracker(self._out, **options)

    def _log(self) -> None:
        assert self._catcher is not None
        numbers, logits, labels = self._catcher.take()
        ids = [self._text_ids[place] for place in numbers.tolist()] if self._text_ids else numbers
        self.tracker.log(ids, logits, labels)
        self._epoch_is_open = True

    def _end_epoch(self) -> None:
        if self._epoch_is_open:
            self._epoch_is_open = False
            self.tracker.end_epoch()

    def _release(self) -> None:
        if self._catcher is not None:
            self._catcher.remove()
            self._catcher = None


def _check_classifier(model: Any) -> None:
    config = getattr(model, "config", None)
    problem = getattr(config, "problem_type", None)
    if problem is None and getattr(config, "num_labels", None) == 1:
        problem = "regression"
    if problem in _OTHER_PROBLEMS:
        raise InputError(
            f"The model is set up for {problem.replace('_', ' ')}. "
            "TrackerCallback follows classifiers that give each sample one label."
        )


def _state_file(args: Any, state: Any) -> Path:
    """Each rank has its own, since it holds that rank's part of an unfinished epoch."""
    folder = Path(args.output_dir, f"checkpoint-{state.global_step}")
    return folder / f"featrace-{args.process_index}.safetensors"

"""The Tracker as a Lightning callback."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import TYPE_CHECKING, Any

from featrace.errors import InputError
from featrace.runs.folder import PathLike
from featrace.training.ids import ID_KEY, LABEL_KEYS
from featrace.training.tracker import Tracker

__all__ = ["TrackerCallback"]

if TYPE_CHECKING:
    from lightning.pytorch import Callback
else:
    # Lightning comes under two names, and each one's Trainer accepts only its own Callback.
    _BASES = tuple(
        import_module(name).Callback
        for name in ("lightning.pytorch", "pytorch_lightning")
        if find_spec(name.partition(".")[0])
    )
    if not _BASES:
        raise ModuleNotFoundError("The callback needs: pip install 'featrace[lightning]'.")
    Callback = type("Callback", _BASES, {})

_ID_KEYS = (ID_KEY, "ids", "id")


class TrackerCallback(Callback):
    """Tracks `Trainer.fit`, and goes into its checkpoints. The options are the Tracker's.

    Batches come from `featrace.with_ids`, and `training_step` returns
    `{"loss": loss, "logits": logits}`; it may also return `ids` and `labels`. A probe is measured
    on the LightningModule itself, unless `model` is given.
    """

    def __init__(self, out: PathLike | None = None, **options: Any) -> None:
        signature(Tracker).bind(out, **options)  # A misspelt option fails now, not in the Trainer.
        self._out, self._options = out, options
        self._tracker: Tracker | None = None
        self._restored: dict[str, Any] | None = None
        self._open_epoch: int | None = None

    @property
    def tracker(self) -> Tracker:
        if self._tracker is None:
            raise InputError(
                "Training has not started in this process. If it ran in spawned processes, "
                "open its folder with featrace.Run.load."
            )
        return self._tracker

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        # By now the ranks are joined and a checkpoint is loaded, whatever the strategy.
        if self._tracker is None:
            # Lightning resumes only from a checkpoint, so without one the training is new.
            resumes = self._restored is not None and not self._options.get("overwrite")
            defaults: dict[str, Any] = {"resume": resumes}
            if self._options.get("probe") is not None:
                defaults["model"] = pl_module
            self._tracker = Tracker(self._out, **defaults | self._options)
        if self._restored is not None:
            self._tracker.load_state_dict(self._restored["tracker"])
            self._open_epoch, self._restored = self._restored["open_epoch"], None
        # A checkpoint written during validation holds an epoch that Lightning may count as done.
        if self._open_epoch != trainer.current_epoch:
            self._end_epoch()

    def on_train_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if not outputs:  # The step was skipped.
            return
        if not isinstance(outputs, Mapping) or "logits" not in outputs:
            raise InputError(
                'TrackerCallback needs training_step to return {"loss": loss, "logits": logits}.'
            )
        ids, labels = _find(_ID_KEYS, 0, outputs, batch), _find(LABEL_KEYS, 2, outputs, batch)
        self.tracker.log(ids, outputs["logits"], labels)
        self._open_epoch = trainer.current_epoch

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._end_epoch()

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        if self._options.get("save_every", 1) > 1:
            self.tracker.save()

    def state_dict(self) -> dict[str, Any]:
        if self._tracker is None or self._restored is not None:
            return self._restored or {}
        return {"tracker": self._tracker.state_dict(), "open_epoch": self._open_epoch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._restored = state_dict or None

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        # Testing the best checkpoint must not wind the record back for a later fit.
        self._restored = None

    def _end_epoch(self) -> None:
        if self._open_epoch is not None:
            self._open_epoch = None
            self.tracker.end_epoch()


def _find(keys: tuple[str, ...], position: int, outputs: Mapping[str, Any], batch: Any) -> Any:
    for source in (outputs, batch):
        for key in keys:
            if isinstance(source, Mapping) and key in source:
                return source[key]
    if isinstance(batch, Sequence) and len(batch) >= 3:
        return batch[position]
    raise InputError(
        "TrackerCallback needs batches of (ids, inputs, labels): wrap the dataset in "
        "featrace.with_ids, or return `ids` and `labels` from training_step beside `logits`."
    )

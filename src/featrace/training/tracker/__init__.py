"""Records the race inside any PyTorch training loop."""

import warnings
from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from featrace.errors import InputError
from featrace.runs.folder import PathLike
from featrace.runs.record import Run
from featrace.training.tracker import ranks
from featrace.training.tracker.batch_buffer import BatchBuffer, Rows
from featrace.training.tracker.board import Board, choose_board
from featrace.training.tracker.history import History, from_tensors, to_tensors
from featrace.training.tracker.probe import Cue, Probe
from featrace.training.tracker.record import Description, build_run, group_names, samples_of
from featrace.training.tracker.screening import refuse_fresh_model, screen
from featrace.training.tracker.store import FolderTakenError, Store
from featrace.training.tracker.watch import Watch

_MAX_NOTES = 20
_NEEDS_PROBE = "Measuring needs a model and a probe: Tracker(model=model, probe=(inputs, labels))."
_PROBABILITIES = (
    "The single output lay between 0 and 1 for a whole epoch, so it is read as the probability of "
    "class 1 in every epoch where it does. Give the logit, from before the sigmoid, to settle it."
)


class Tracker:
    """Call `log(ids, logits, labels)` for each batch and `end_epoch()` after each epoch.

    Args:
        out: The run's folder, written after each epoch. None keeps the record in memory.
        model: The model to measure on `probe`. It runs in evaluation mode.
        probe: Held-out samples, on which R, Q and reliance are measured: a pair
            `(inputs, labels)`, a Dataset or a DataLoader, which is read once. uint8 images are fed
            as floats in 0..1. The inputs may be a dict of tensors, as a tokenizer makes; its text
            entries are dropped, and the labels may be under the key `labels`, `label`, `y`,
            `target` or `targets`. The model is then called as `model(**inputs)`, or as
            `model(inputs)` if its `forward` names none of the keys.
        cues: Names, and functions `f(inputs)` or `f(inputs, generator)` that return the whole
            probe with one feature shuffled among its samples. Each gets a copy of the inputs on the
            CPU, and the same random draws at every measurement. Dict inputs must be padded to one
            length.
        bands: Whether to measure reliance on four bands of spatial frequency, by swapping each for
            another image's. By default, for images of 16 px or more.
        probe_groups: Each probe sample's group, for held-out accuracy with a Wilson interval.
        balanced: Weigh the probe's classes equally in accuracy, reliance, R and Q. A group's
            accuracy stays unweighted.
        probe_steps: The steps (calls of `log`) at which to measure the probe. By default 1, 2, 4,
            8 and so on. Give `range(10**9)` for every step, or `()` for none.
        probe_every: Also measure it after every so many epochs; 0 for never.
        classes: The classes' names, in the order of the logits.
        groups: Training samples' groups by id. One that is also among `probe_groups` is judged
            learned or memorised.
        images: A dataset or function that gives an id's image, for the gallery of suspects.
        resume: If `out` holds a Tracker's run: True continues it, False refuses, and None continues
            with a warning. With None, if accuracy has fallen more than halfway back to where that
            run began, the model looks new: `InputError` is raised and the run is left unchanged.
        overwrite: Replace the run in `out`.
        save_every: Write the folder after every so many epochs.
        tensorboard: A SummaryWriter, or whether to write events to `out/tensorboard`. By default,
            if TensorBoard is installed. The tags start with `featrace/`.
        distributed: Pool the ranks of torch.distributed, each of which needs its own Tracker.
        seed: Fixes the shuffles of cues and bands.
    """

    def __init__(
        self,
        out: PathLike | None = None,
        *,
        model: nn.Module | None = None,
        probe: Any = None,
        cues: Mapping[str, Cue] | None = None,
        bands: bool | None = None,
        probe_groups: Any = None,
        balanced: bool = False,
        probe_steps: Container[int] | None = None,
        probe_every: int = 1,
        classes: Sequence[str] | None = None,
        groups: Any = None,
        images: Any = None,
        resume: bool | None = None,
        overwrite: bool = False,
        save_every: int = 1,
        tensorboard: Any = None,
        distributed: bool = True,
        seed: int = 0,
    ) -> None:
        if save_every < 1 or probe_every < 0:
            raise InputError("save_every must be at least 1, and probe_every at least 0.")
        if resume and overwrite:
            raise InputError("resume=True and overwrite=True contradict each other. Give one.")
        self._watch: Watch | None = None
        if probe is not None and model is not None:
            held_out = Probe(model, probe, cues or {}, bands, seed)
            self._watch = Watch(held_out, probe_groups, balanced, probe_steps, probe_every)
        elif model is not None or probe is not None or cues or bands or probe_groups is not None:
            raise InputError(_NEEDS_PROBE)
        names = None if classes is None else [str(name) for name in classes]
        settings = {"classes": names, "cues": [str(name) for name in cues or ()]}
        probing = self._watch.settings if self._watch else {}
        self._about = Description(names, group_names(groups), images, settings | probing, seed)
        # Absolute, since some launchers change the working folder later.
        self._out = None if out is None else Path(out).expanduser().absolute()
        self._save_every, self._distributed = save_every, distributed
        board = choose_board(tensorboard, self._out)
        self._board = None if board is None else Board(board)
        self._sent = -1  # the last step that TensorBoard has
        self._buffer = BatchBuffer(None if names is None else len(names))
        self._store, self._found = None, None
        if self._out is not None:
            self._store = Store(self._out, overwrite=overwrite, resume=resume, writer=self._writes)
            self._found = self._store.found
        self._adopt(self._found or History())
        self._unasked_resume = resume is None and self.epochs > 0

    @property
    def epochs(self) -> int:
        """How many epochs have been recorded, those before a resume included."""
        return len(self._history.epochs)

    def log(self, ids: Any, logits: Any, labels: Any) -> None:
        """Record one batch. An id that comes twice in an epoch keeps its first logits.

        Args:
            ids: Integers, strings or paths, which name the same sample in every epoch.
            logits: (batch, classes), or one logit for two classes; any float type, on any device,
                with or without a gradient. Softmax outputs are turned back into logits. So is a
                single output that stays within 0..1 for a whole epoch, with a warning.
            labels: Class indices, a binary loss's float targets, or soft labels, whose largest
                entry counts. With mixup, give each sample's own label. Two classes may be -1 and 1,
                which are recorded as 0 and 1; in an epoch that also has a 0, -1 is out of range.

        Raises:
            InputError: If the three lengths differ.
        """
        self._buffer.add(ids, logits, labels, self._history.steps + 1)
        self._history.steps += 1
        if self._watch is not None:
            self._watch.after_step(self._history.steps)

    def measure(self) -> None:
        """Measure the probe now: before training, say, or on a model that is already trained."""
        if self._watch is None:
            raise InputError(_NEEDS_PROBE)
        self._watch.measure(self._history.steps)

    def end_epoch(self) -> None:
        """Take in the epoch's batches and write the run. Every rank must call it."""
        history, pooled = self._history, self._distributed and ranks.in_group()
        rows = self._collect(pooled)
        if rows is None:
            warnings.warn("end_epoch() found nothing logged, so no epoch is counted.", stacklevel=2)
            return
        problems = self._take_in(rows)
        del rows  # Writing needs the memory.
        if self._watch is not None:
            self._watch.after_epoch(self.epochs, history.steps)
        self._settle()
        refusal = ""
        if self.epochs % self._save_every == 0:
            try:
                self.save()
            except FolderTakenError as error:
                refusal = str(error)
            except (OSError, InputError) as error:
                problems.append(f"The run was not written, and the next epoch tries again: {error}")
        if pooled:
            refusal = ranks.word_of_first(refusal)
        if refusal:
            raise FolderTakenError(refusal)
        for problem in problems:
            warnings.warn(problem, stacklevel=2)

    def samples(self) -> pd.DataFrame:
        """One row for each id, over the finished epochs. A higher suspicion is likelier wrong."""
        if not self.epochs and self._history.steps:
            warnings.warn("No epoch is recorded yet. Call end_epoch() first.", stacklevel=2)
        return samples_of(self._history, self._about)[0].set_index("id")

    def run(self) -> Run:
        """The record so far, with the tables race, curve, samples and suspects."""
        self._settle()
        return replace(build_run(self._history, self._about), path=self._out)

    def save(self) -> None:
        """Write the folder and TensorBoard's scalars now. `end_epoch` does so by itself."""
        if not self._writes:
            return
        if self._store is not None:
            run = self.run()
            run.tables |= self._history.to_tables()
            self._store.write(run)
        if self._board is not None:
            self._board.write(self._history, self._sent)
            self._sent = self._history.steps

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values for a checkpoint, with this rank's unfinished epoch."""
        self._history.n_classes = self._history.n_classes or self._buffer.n_classes
        unfinished = [to_tensors(vars(rows)) for rows in self._buffer.rows()]
        self._settle()
        return self._history.to_state() | {"unfinished": unfinished}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a checkpoint. Epochs that the folder holds beyond it are recorded anew."""
        history = History.from_state(state)
        if self._found and not history.continues(self._found):
            raise InputError(
                f"{self._out} holds another training than this checkpoint's. "
                "Choose another folder, or pass overwrite=True."
            )
        self._adopt(history)
        self._buffer.restored = [Rows(**from_tensors(rows)) for rows in state["unfinished"]]
        self._unasked_resume = False

    @property
    def _writes(self) -> bool:
        return not self._distributed or ranks.is_first()

    def _settle(self) -> None:
        if self._watch is not None:
            self._watch.settle(self._history, self._buffer.gave_probabilities)

    def _adopt(self, history: History) -> None:
        self._history = history
        self._sent = history.steps if self._found and history.steps else -1
        self._buffer.clear()
        self._buffer.n_classes = history.n_classes
        if self._watch is not None:
            self._watch.forget()

    def _collect(self, pooled: bool) -> Rows | None:
        history, parts = self._history, self._buffer.rows()
        self._buffer.clear()
        counts = history.steps, self._buffer.n_classes
        if pooled:
            parts, counts = ranks.gather(parts, counts)
        history.steps, history.n_classes = counts
        return Rows.join(parts) if parts else None

    def _take_in(self, rows: Rows) -> list[str]:
        """Add one epoch to the history, and return what the user should be warned of."""
        history, epoch = self._history, self.epochs + 1
        rows, n_not_finite, problems = screen(rows, history)
        problems = [f"Epoch {epoch}: {problem}" for problem in problems]
        if self._buffer.gave_probabilities and _PROBABILITIES not in history.notes:
            problems.insert(0, _PROBABILITIES)
        history.notes = (history.notes + problems)[:_MAX_NOTES]
        if self._unasked_resume:
            refuse_fresh_model(rows, history, self._out)
            self._unasked_resume = False
            problems.append(
                f"{self._out} already held {epoch - 1} epochs, and this one was added to them. "
                "Pass resume=True if that is meant, or overwrite=True to start again."
            )
        score = history.statistics.add_epoch(rows, epoch, history.n_classes)
        row = {"epoch": epoch, "step": history.steps, "n_not_finite": n_not_finite}
        history.epochs.append(row | asdict(score))
        return problems

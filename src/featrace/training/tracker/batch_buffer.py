"""Holds an epoch's batches, on their own device, until the epoch ends.

`add` only copies. Batches are reduced many at a time to a few numbers a sample, so that neither
the cost of a step nor the memory of an epoch grows with the number of classes. Nothing here reads
a value from the device before `rows` is called.
"""

import os
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.training.devices import moved
from featrace.training.order_parameters import class_logits, margins
from featrace.training.probabilities import from_sigmoid, undo_sigmoid, undo_softmax

# Two classes are described by the margin alone, and many would take too much memory.
_PROFILED_CLASSES = range(3, 21)
_HELD_LOGITS = 2**18
_HELD_BATCHES = 256
_LOGIT_RANGE = 30.0
_NO_LABEL = -100  # torch's ignore_index


@dataclass(frozen=True)
class Rows:
    """One row for each time that a sample was logged."""

    id: Array
    step: Array
    label: Array
    margin: Array
    rival: Array
    loss: Array
    profile: Array  # (N, classes or 0): log-probabilities

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(**{name: column[chosen] for name, column in vars(self).items()})

    @classmethod
    def join(cls, parts: list["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        ids = join_ids([part.id for part in parts])
        names = [field.name for field in fields(cls)[1:]]
        return cls(ids, *(np.concatenate([getattr(p, name) for p in parts]) for name in names))


class BatchBuffer:
    def __init__(self, n_names: int | None) -> None:
        self.n_classes, self._n_names = 0, n_names
        # Whether the latest rows came from a sigmoid. None until there are rows.
        self.gave_probabilities: bool | None = None
        self._single_output = False
        self.clear()

    def clear(self) -> None:
        self.restored: list[Rows] = []
        self._ids: list[Tensor | Array] = []
        self._steps: list[int] = []
        self._held: list[tuple[Tensor, Tensor]] = []
        self._n_held = 0
        self._reduced: list[tuple[Tensor, ...]] = []

    def add(self, ids: Any, logits: Any, labels: Any, step: int) -> None:
        ids, logits, labels = _as_ids(ids), _as_tensor(logits), _as_tensor(labels, "labels")
        count = ids.shape[0]
        # squeeze() turns a last batch of one into a vector of classes, or a scalar.
        if count == 1 and logits.ndim < 2 and logits.numel() in (1, self.n_classes):
            logits = logits.reshape(1, -1)
        single_output = logits.ndim < 2 or logits.shape[1] == 1
        logits = class_logits(logits)
        n_rows, n_classes = logits.shape
        if labels.ndim != 1:
            soft = labels.ndim == 2 and labels.shape[1] == n_classes
            labels = labels.argmax(dim=1) if soft else labels.reshape(-1)
        if not count == n_rows == labels.shape[0]:
            raise InputError(
                f"Mismatched lengths: {count} ids, {n_rows} rows of logits and {len(labels)} "
                "labels. Give one id, one row of logits and one label for each sample."
            )
        if n_classes != (self.n_classes or n_classes):
            raise InputError(
                f"These logits have {n_classes} classes, and earlier ones had {self.n_classes}. "
                "Use one Tracker for each model."
            )
        if self._n_names not in (None, n_classes):
            raise InputError(
                f"There are {self._n_names} class names for logits of {n_classes} classes. "
                "Give one name for each class, in the order of the logits."
            )
        if not count:
            return
        self.n_classes, self._single_output = n_classes, single_output
        if labels.is_floating_point():
            # Targets of a binary loss, perhaps smoothed. NaN becomes a label out of range.
            labels = labels.round().nan_to_num(_NO_LABEL).long()
        self._ids.append(ids)
        self._steps.append(step)
        self._held.append((logits, labels))
        self._n_held += count * n_classes
        if self._n_held > _HELD_LOGITS or len(self._held) >= _HELD_BATCHES:
            self._reduce()

    def rows(self) -> list[Rows]:
        """All that was logged since `clear`, in parts. Waits for the device."""
        if not self._ids:
            return self.restored
        self._reduce()
        ids = join_ids([i.cpu().numpy() if isinstance(i, Tensor) else i for i in self._ids])
        steps = np.repeat(self._steps, [len(batch) for batch in self._ids])
        columns = (torch.cat(parts).cpu().numpy() for parts in zip(*self._reduced, strict=True))
        rows = Rows(ids, steps, *columns)
        # One logit z was stored as the margin z for class 1, and as -z for class 0.
        sign = np.where(rows.label > 0, np.float32(1), np.float32(-1))
        self.gave_probabilities = self._single_output and from_sigmoid(
            sign * rows.margin, expected=bool(self.gave_probabilities)
        )
        if self.gave_probabilities:
            margin = sign * undo_sigmoid(sign * rows.margin)
            rows = replace(rows, margin=margin, loss=np.logaddexp(0, -margin))
        return [*self.restored, rows]

    def _reduce(self) -> None:
        if not self._held:
            return
        logits = undo_softmax(torch.cat([logits for logits, _ in self._held]).float())
        labels = torch.cat([labels for _, labels in self._held])
        labels = moved(labels.long(), logits.device)
        self._held, self._n_held = [], 0
        # Labels out of range are reported when the epoch ends; indexing by them would crash a GPU.
        safe = labels.clamp(0, self.n_classes - 1)
        margin, rival = margins(logits, safe)
        # Class-major, since reducing over a short last axis is several times slower.
        by_class = logits.T.contiguous()
        log_probability = by_class - by_class.logsumexp(dim=0)
        loss = -log_probability.gather(0, safe[None])[0]
        kept = self.n_classes if self.n_classes in _PROFILED_CLASSES else 0
        # The floor is for classes that a model masks with minus infinity.
        profile = log_probability[:kept].clamp_(min=-_LOGIT_RANGE).T.half()
        self._reduced.append((labels, margin, rival.int(), loss, profile))


def join_ids(parts: list[Array]) -> Array:
    textual = {part.dtype == object for part in parts if len(part)}
    if len(textual) > 1:
        raise InputError("Some ids are numbers and some are text. Use one kind throughout.")
    return np.concatenate(parts, dtype=object if True in textual else np.int64, casting="unsafe")


def _as_tensor(values: Any, name: str = "logits") -> Tensor:
    """A copy, since the caller may go on to change its tensor in place."""
    if isinstance(values, Tensor):
        return values.detach().clone()
    try:
        return torch.from_numpy(np.array(values))
    except (TypeError, ValueError, RuntimeError):
        hint = "such as `output.logits`" if name == "logits" else "of class indices, not names"
        raise InputError(
            f"The {name} are a {type(values).__name__} that cannot be read as numbers. "
            f"Give a tensor, {hint}."
        ) from None


def _as_ids(ids: Any) -> Tensor | Array:
    """A copy: whole numbers, or an object array of text."""
    if isinstance(ids, Tensor):
        if not ids.is_floating_point() and ids.dtype != torch.bool:
            return ids.clone() if ids.ndim == 1 else ids.reshape(-1).clone()
        raise InputError(
            f"The ids are {ids.dtype}. Give whole numbers or text: log(ids, logits, labels)."
        )
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    items: list[Any] = [ids] if isinstance(ids, str | int | os.PathLike) else list(ids)
    kinds = set(map(type, items))
    if all(issubclass(kind, Integral | Tensor) for kind in kinds):
        try:
            return np.array([int(item) for item in items], dtype=np.int64)
        except OverflowError:
            raise InputError("An id does not fit in 64 bits. Give such ids as text.") from None
    if all(issubclass(kind, str | os.PathLike) for kind in kinds):
        texts = list(map(str, items))
        if not "".join(texts).isascii():
            # A file name in another encoding could not be written to a table.
            texts = [text.encode(errors="backslashreplace").decode() for text in texts]
        return np.array(texts, dtype=object)
    named = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise InputError(f"The ids are {named}. Give whole numbers or text, one kind throughout.")

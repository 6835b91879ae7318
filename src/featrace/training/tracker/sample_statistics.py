"""Running statistics of each training sample. Their size does not grow with the epochs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.training.tracker.batch_buffer import Rows, join_ids
from featrace.training.tracker.suspicion import row_weights

# Correctness is stored, one bit an epoch, for the first 30 and then log-spaced ones up to 12,305.
KEPT_EPOCHS = (*range(1, 31), *(round(30 * 1.2**power) for power in range(1, 34)))

_CHUNK = 2**16
# Checkpoints store these names.
_COLUMNS = {
    "label": np.int32,
    "seen": np.int32,
    "forgotten": np.int32,
    "right_since": np.int32,  # first epoch of its streak of correct predictions, or 0
    "margin": np.float32,
    "last_margin": np.float32,
    "confidence": np.float32,
    "scatter": np.float32,  # the sum of squared deviations from `confidence`
    "weight": np.float32,
    "weighted_margin": np.float32,
    "rival": np.int32,  # the other class that most often has the highest logit
    "rival_lead": np.float32,  # the counter of that majority vote
    "seen_bits": np.int64,
    "right_bits": np.int64,
}


@dataclass(frozen=True)
class EpochScore:
    """An epoch's training metrics, from the logits as they were logged."""

    n_samples: int = 0
    train_accuracy: float = np.nan
    train_loss: float = np.nan
    train_R: float = np.nan
    train_Q: float = np.nan
    chance: float = np.nan  # the expected accuracy of the same predictions, permuted
    one_class: bool = False


class SampleStatistics:
    def __init__(self, columns: dict[str, Array] | None = None) -> None:
        self.columns: dict[str, Array] = columns or {
            "id": np.empty(0, np.int64),
            **{name: np.empty(0, dtype) for name, dtype in _COLUMNS.items()},
            "profile": np.empty((0, 0), np.float32),
        }
        # Checkpoints of the first release lack this column.
        self.columns.setdefault("last_margin", np.full(len(self), np.nan, np.float32))
        self._index = pd.Index(self["id"], dtype=self["id"].dtype)

    def __len__(self) -> int:
        return len(self["id"])

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def relabelled(self, rows: Rows) -> Array:
        """A mask of the `rows` whose label has changed."""
        if not len(self):
            return np.zeros(len(rows), dtype=bool)
        position = self._positions_of(rows.id)
        return np.asarray((position >= 0) & (self["label"][position] != rows.label))

    def add_epoch(self, rows: Rows, epoch: int, n_classes: int) -> EpochScore:
        """Update the statistics with one epoch, in which each id has at most one row."""
        if not len(rows):
            return EpochScore()
        position = self._positions_of(rows.id)
        if (position < 0).any():
            self._add_ids(rows.id[position < 0], rows.profile.shape[1])
            position = self._positions_of(rows.id)
        score = _score(rows, n_classes)
        weights = row_weights(rows.step, is_right(rows), score.chance)
        # In the stored order, a full epoch updates slices in place. Chunks bound the memory.
        full = len(rows) == len(self)
        order = np.arange(len(rows))
        if full:
            order[position] = np.arange(len(rows))
        for start in range(0, len(rows), _CHUNK):
            part = slice(start, start + _CHUNK)
            chosen = order[part]
            self._update(part if full else position[part], rows[chosen], epoch, weights[chosen])
        return score

    def _update(self, at: Array | slice, rows: Rows, epoch: int, weight: Array) -> None:
        right, since = is_right(rows), self["right_since"][at]
        probability = np.exp(-rows.loss)
        self["forgotten"][at] += (since > 0) & ~right
        self["right_since"][at] = np.where(since > 0, since, epoch) * right
        self["label"][at] = rows.label
        self["last_margin"][at] = rows.margin
        self["seen"][at] += 1
        # Welford's running means, which stay accurate in single precision.
        seen, delta = self["seen"][at], probability - self["confidence"][at]
        self["margin"][at] += (rows.margin - self["margin"][at]) / seen
        self["confidence"][at] += delta / seen
        self["scatter"][at] += delta * (probability - self["confidence"][at])
        self["weight"][at] += weight
        self["weighted_margin"][at] += weight * rows.margin
        self["profile"][at] += np.multiply(rows.profile, weight[:, None], dtype=np.float32)
        # The Boyer-Moore majority vote needs no count for every class.
        lead = self["rival_lead"][at] + np.where(self["rival"][at] == rows.rival, weight, -weight)
        self["rival"][at] = np.where(lead < 0, rows.rival, self["rival"][at])
        self["rival_lead"][at] = np.abs(lead)
        if epoch in KEPT_EPOCHS:
            bit = np.int64(1) << KEPT_EPOCHS.index(epoch)
            self["seen_bits"][at] |= bit
            self["right_bits"][at] |= bit * right

    def correctness(self, epoch: int, last_epoch: int) -> tuple[Array, Array] | None:
        """Masks of the samples seen in `epoch` and of the correct ones. None if not stored."""
        if epoch in KEPT_EPOCHS:
            bit = 1 << KEPT_EPOCHS.index(epoch)
            return self["seen_bits"] & bit != 0, self["right_bits"] & bit != 0
        return (self["seen"] > 0, self["right_since"] > 0) if epoch == last_epoch else None

    def _positions_of(self, ids: Array) -> Array:
        positions: Array = self._index.get_indexer(pd.Index(ids, dtype=ids.dtype))
        return positions

    def _add_ids(self, new_ids: Array, width: int) -> None:
        """Add rows, sorted by id so that results do not depend on the order of batches."""
        ids = join_ids([self["id"], new_ids])
        order = pd.Index(ids, dtype=str if ids.dtype == object else None).argsort()
        self.columns["profile"] = self["profile"].reshape(len(self), width)
        for name, column in self.columns.items():
            if name != "id":
                self.columns[name] = np.zeros((len(ids), *column.shape[1:]), column.dtype)
                self.columns[name][order < len(column)] = column
        self.columns["id"] = ids[order]
        self._index = pd.Index(self["id"], dtype=ids.dtype)


def is_right(rows: Rows) -> Array:
    # Of equal scores the lower class wins, as with argmax.
    return np.asarray((rows.margin > 0) | ((rows.margin == 0) & (rows.label < rows.rival)))


def _score(rows: Rows, n_classes: int) -> EpochScore:
    right, margin = is_right(rows), rows.margin.astype(np.float64)
    labelled = np.bincount(rows.label, minlength=n_classes) / len(rows)
    predicted = np.bincount(np.where(right, rows.label, rows.rival), minlength=n_classes) / len(
        rows
    )
    commonest = predicted.argmax()
    return EpochScore(
        n_samples=len(rows),
        train_accuracy=float(right.mean()),
        train_loss=float(rows.loss.mean(dtype=np.float64)),
        train_R=float(margin.mean()),
        train_Q=float(np.square(margin).mean()),
        chance=float(labelled @ predicted),
        one_class=bool(1 - predicted[commonest] < 0.02 * (1 - labelled[commonest])),
    )

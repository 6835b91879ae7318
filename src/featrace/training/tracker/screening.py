"""Turns an epoch's rows into one good row for each id, and says what was left out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.training.tracker.batch_buffer import Rows
from featrace.training.tracker.history import History
from featrace.training.tracker.sample_statistics import is_right

_BINARY = 2


def are_signs(labels: Array) -> bool:
    """Whether -1 is a class. Beside a 0, it is the usual mark of a sample with no label."""
    return bool((labels == -1).any() and not (labels == 0).any())


def screen(rows: Rows, history: History) -> tuple[Rows, int, list[str]]:
    """The rows to record, how many had logits that were not finite, and warnings."""
    problems = []
    if history.n_classes == _BINARY and are_signs(rows.label):
        # Their margins are already those of class 0, the nearest label in range.
        rows = replace(rows, label=np.where(rows.label == -1, 0, rows.label))
    outside = (rows.label < 0) | (rows.label >= history.n_classes)
    if outside.any():
        problems.append(
            f"Labels are out of range ({_some(np.unique(rows.label[outside]))}) for "
            f"{_ids(rows, outside)}, which are left out. With {history.n_classes} classes, "
            f"labels run from 0 to {history.n_classes - 1}."
        )
    broken = ~outside & ~(np.isfinite(rows.margin) & np.isfinite(rows.loss))
    if broken.any():
        problems.append(
            f"The logits are NaN or infinite for {_ids(rows, broken)}, which are left out. "
            "Check those inputs, or lower the learning rate."
        )
    if problems:
        rows = rows[~outside & ~broken]
    # A sample's first logits in an epoch count, since later ones have been trained on it.
    if (np.diff(rows.step) < 0).any():
        rows = rows[np.argsort(rows.step, kind="stable")]
    codes, distinct = pd.factorize(rows.id)
    changed = np.zeros(len(distinct), dtype=bool)
    if len(distinct) < len(rows):
        first = np.unique(codes, return_index=True)[1]
        changed[codes[rows.label != rows.label[first][codes]]] = True
        rows = rows[first]
    changed |= history.statistics.relabelled(rows)
    if changed.any():
        problems.append(
            f"The label changed for {_ids(rows, changed)}. An id must name the same sample in "
            "every batch (see featrace.with_ids), and with mixup each sample's own label is wanted."
        )
    return rows, int(broken.sum()), problems


def refuse_fresh_model(rows: Rows, history: History, folder: object) -> None:
    """A script that is simply run again must not add its epochs to the last training's."""
    first, last = (history.epochs[index]["train_accuracy"] for index in (0, -1))
    now = is_right(rows).mean() if len(rows) else np.nan
    # Three standard errors of a difference of two shares, at their largest.
    if last - now > max((last - first) / 2, 3 * np.sqrt(0.5 / max(len(rows), 1)), 0.05):
        raise InputError(
            f"{folder} holds a training that reached {last:.0%} accuracy, and this model is at "
            f"{now:.0%}, so it looks like a new one. Choose another folder, or pass overwrite=True "
            "to start again, or resume=True if it is the same training."
        )


def _ids(rows: Rows, chosen: Array) -> str:
    return f"{chosen.sum():,} of {len(rows):,} samples (ids {_some(rows.id[chosen])})"


def _some(values: Array) -> str:
    return ", ".join(map(repr, values[:5].tolist())) + (", ..." if len(values) > 5 else "")

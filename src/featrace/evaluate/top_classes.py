"""A model's answers without its logits, which for many rows and classes would fill the memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.data.blocks import blocks

# A model may also hold its inputs for a block, so a block is never taken for narrower than this.
_LEAST_WIDTH = 256


@dataclass(frozen=True, eq=False)
class TopClasses:
    """For each row, the likeliest class and its probability."""

    labels: Array
    confidence: Array


def top_classes(logits_of: Callable[[Array], Array], rows: Array, n_classes: int) -> TopClasses:
    labels, confidence = np.empty(len(rows), int), np.empty(len(rows))
    for block in blocks(len(rows), max(n_classes, _LEAST_WIDTH)):
        logits = logits_of(rows[block])
        labels[block] = logits.argmax(axis=1)
        with np.errstate(invalid="ignore"):  # A network that diverged has infinite logits.
            shifted = logits - logits.max(axis=1, keepdims=True)
        confidence[block] = 1 / np.exp(shifted).sum(axis=1, dtype=float)
    return TopClasses(labels, confidence)

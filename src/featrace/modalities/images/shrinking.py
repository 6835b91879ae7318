"""Whether something that was seen in the files still shows in a learner's input."""

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.images import Images
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.batch import measure
from featrace.stats.association import auroc, auroc_error

# In standard errors: enough that none of some hundred features reaches it by chance.
_BEYOND_CHANCE = 4
_LEAST_TRACE = 0.1
_ENOUGH_WITHOUT, _MOST_COMPARED = 25, 400


def leaves_a_trace(
    rows: Array, affected: Array, images: Images, embeddings: Array | None = None
) -> bool | None:
    """Whether the input tells the affected `rows` of one class from the rest. None: too few.

    The input is the `embeddings`, or else the shrunken images.
    """
    marked, unmarked = (rows[side][:_MOST_COMPARED] for side in (affected[rows], ~affected[rows]))
    if len(unmarked) < _ENOUGH_WITHOUT or not len(marked):
        return None
    families = tuple(statistics.OF_THE_FRAME if images.resized else statistics.FAMILIES)
    seen = [
        measure(lambda batch: statistics.table(batch, families), images.small, own)
        if embeddings is None
        else embeddings[own]
        for own in (marked, unmarked)
    ]
    by_chance = _BEYOND_CHANCE * auroc_error(len(marked), len(unmarked))
    return bool(np.abs(auroc(*seen) - 0.5).max() > max(by_chance, _LEAST_TRACE))

"""Maps of an image in which an artefact with a fixed place stands out, by family."""

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import ImageBatch, Scorer, blurred, flat

# A place that covers more than this share of its map is no place.
COMPACT = 0.5
_PALETTE_REACH = 20


def _local_contrast(batch: ImageBatch) -> Array:
    """Fine detail against the detail around it: a fixed mark shows alike on any scene."""
    return np.asarray(batch.residual / (blurred(batch.roughness, 7) + np.float32(0.2)))


def _activity(batch: ImageBatch) -> Array:
    """How busy each place is. It sees marks whose place is fixed and whose content is not."""
    busy = np.log(blurred(batch.roughness, 3) + np.float32(0.2))
    return np.asarray(busy - busy.mean(axis=(2, 3), keepdims=True))


def _palette(batch: ImageBatch) -> Array:
    """Spikes in the histogram of colours near grey. Scenes have one at grey; a tint moves it."""
    side = 2 * _PALETTE_REACH + 3
    cells = np.rint(flat(batch.opponent[:, 1:], 2)).astype(np.int32) + side // 2
    cells = cells.clip(0, side - 1)
    codes = cells[:, 0] * side + cells[:, 1] + side**2 * np.arange(len(cells))[:, None]
    counts = np.bincount(codes.ravel(), minlength=side**2 * len(cells)).reshape(-1, 1, side, side)
    density = np.log1p(counts[..., 1:-1, 1:-1] * (1024 / cells.shape[2]), dtype=np.float32)
    return np.asarray(density - blurred(density, 5))


MAPS: dict[str, Scorer] = {
    "pattern": _local_contrast,
    "frequency": lambda batch: batch.peaks,
    "region": _activity,
    "palette": _palette,
}

"""The whole image at the working size: its bands by contrast, by light, by place and in colour."""

from functools import cache

import cv2
import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import ImageBatch, flat
from featrace.modalities.images.pixels.statistics.bands import (
    RANKS,
    RINGS,
    block_bands,
    by_rank,
    floors,
)

# Of a block's coarsest ring, in grey levels.
_CONTRASTS = (2, 6, 18)
_DARK_AND_LIGHT = ((0, 0.25), (0.75, 1))


def structure(batch: ImageBatch) -> dict[str, Array]:
    by_shape: dict[tuple[int, ...], list[int]] = {}
    for row, grey in enumerate(batch.greys):
        by_shape.setdefault(grey.shape, []).append(row)
    parts = [
        _of_luma(np.array([batch.greys[row] for row in rows]))
        | _halved([batch.ycrcb[row] for row in rows])
        for rows in by_shape.values()
    ]
    order = np.argsort(np.concatenate(list(by_shape.values())))
    values = np.hstack([list(part.values()) for part in parts])[:, order]
    return dict(zip(parts[0], values, strict=True))


def _of_luma(greys: Pixels) -> dict[str, Array]:
    maps = block_bands(greys)
    bands = flat(maps, 2)
    rings, contrast, light = bands[:, :RINGS], bands[:, 0], bands[:, -1]
    found = {}
    ranked = by_rank(bands, contrast + bands[:, 1], tuple(RANKS.values()))
    for column, rank in enumerate(RANKS):
        found[f"contrast of {rank}"] = ranked[:, 0, column]
        for ring in range(1, RINGS):
            fall = ranked[:, ring, column] - ranked[:, ring - 1, column]
            found[f"band {ring} of {rank}"] = 3 * fall
    found |= {f"floor of band {k}": own for k, own in enumerate(floors(maps[:, :RINGS]).T)}
    for level in _CONTRASTS:
        weights = 1 / (1 + np.square(2 * (contrast - np.float32(np.log(level))))) ** 2
        means = np.vecdot(rings, weights[:, None]) / weights.sum(axis=1, keepdims=True)
        for ring in (1, 3):
            found[f"band {ring} at a contrast of {level}"] = 3 * (means[:, ring] - means[:, 0])
    centred = rings - rings.mean(axis=2, keepdims=True)
    products = centred @ centred.mT / centred.shape[2] + np.float32(0.01)
    for ring in (1, 2, 4):
        explained = products[:, 0, ring] / products[:, 0, 0]
        found[f"band {ring}'s share in contrast"] = 5 * explained
        rest = products[:, ring, ring] - explained * products[:, 0, ring]
        found[f"band {ring}'s own spread"] = np.log(np.maximum(rest, 0) + 0.005)
    fineness = np.stack([contrast, bands[:, 2] + bands[:, 3] - 2 * contrast], axis=1)
    shadows, highlights = np.moveaxis(by_rank(fineness, light, _DARK_AND_LIGHT), 2, 0)
    outward = fineness @ _outward(*maps.shape[2:])
    for index, name in enumerate(("contrast", "fine detail")):
        found[f"{name} in shadows"] = shadows[:, index]
        found[f"{name} in highlights"] = highlights[:, index]
        found[f"{name} toward the rim"] = 3 * outward[:, index]
    return found


def _halved(images: list[Pixels]) -> dict[str, Array]:
    """Coarser detail, and colour, which cameras and files keep at half the resolution."""
    size = (max(images[0].shape[1] // 2, 8), max(images[0].shape[0] // 2, 8))
    halves = [cv2.split(cv2.resize(own, size, interpolation=cv2.INTER_LINEAR)) for own in images]
    maps = block_bands(np.reshape(halves, (-1, size[1], size[0])))[:, :3]
    maps = maps.reshape(len(images), 9, *maps.shape[2:])
    ranked = by_rank(flat(maps, 2), flat(maps[:, 0]), ((0, 0.3), (0.8, 1)))
    lowest, found = floors(maps), {}
    for channel, name in enumerate(("coarse", "red", "blue")):
        for ring in range(3):
            band = 3 * channel + ring
            found[f"floor of {name} band {ring}"] = lowest[:, band]
            found[f"{name} band {ring} of flat areas"] = ranked[:, band, 0]
            found[f"{name} band {ring} of edges"] = ranked[:, band, 1] - ranked[:, 0, 1] * (
                band > 0
            )
    return found


@cache
def _outward(rows: int, columns: int) -> Array:
    down, across = (np.linspace(-1, 1, side) for side in (rows, columns))
    radius = np.hypot(down[:, None], across).ravel()
    return np.asarray((radius - radius.mean()) / (radius.std() + 0.01) / len(radius), np.float32)

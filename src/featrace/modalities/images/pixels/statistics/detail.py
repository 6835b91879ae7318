"""The finest detail of a crop at the file's own resolution, apart for edges and for flat areas."""

from functools import cache

import cv2
import numpy as np
from scipy import fft

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import ImageBatch, flat, radius
from featrace.modalities.images.pixels.statistics.bands import RINGS, block_bands, by_rank, floors
from featrace.modalities.images.pixels.statistics.specks import ring

_RANKS = {"flat areas": (0, 0.3), "textures": (0.3, 0.8), "edges": (0.8, 1)}
_RING_EDGES = (0.04, 0.1, 0.16, 0.22, 0.28, 0.34, 0.4, 0.46, 0.54, 0.8)
# In cycles a pixel. Slower waves are shading, or the subject.
_SLOWEST_WAVE = 0.08


def detail(batch: ImageBatch) -> dict[str, Array]:
    luma = batch.luma
    maps = block_bands(luma)
    bands = flat(maps, 2)
    ranked = by_rank(bands, bands[:, 0], tuple(_RANKS.values()))
    found = {f"noise floor in band {k}": own for k, own in enumerate(floors(maps[:, :RINGS]).T)}
    for mean, rank in zip(np.moveaxis(ranked, 2, 0), _RANKS, strict=True):
        found[f"contrast in {rank}"] = mean[:, 0]
        for band in range(1, RINGS):
            found[f"band {band} in {rank}"] = mean[:, band] - mean[:, 0] * (rank == "edges")
        upright = mean[:, RINGS + 1] - mean[:, RINGS]
        found[f"one-way smear in {rank}"] = np.log(np.abs(upright) + 0.1)
        found[f"upright detail in {rank}"] = upright
    return found | _spectrum(luma) | _steps(luma)


@cache
def _rings(height: int, width: int) -> tuple[Array, Array]:
    rings = np.digitize(radius(height, width), _RING_EDGES).ravel()
    masks = np.array([rings == index for index in range(1, len(_RING_EDGES))], np.float32)
    taper = np.sqrt(np.outer(np.hanning(height), np.hanning(width))).astype(np.float32)
    return taper, masks.T / masks.sum(axis=1).clip(1)


def _spectrum(luma: Array) -> dict[str, Array]:
    taper, rings = _rings(*luma.shape[1:])
    spectrum = fft.rfft2((luma - luma.mean(axis=(1, 2), keepdims=True)) * taper, norm="ortho")
    sizes = np.abs(spectrum) + np.float32(0.1)
    levels = flat(np.log(sizes))
    means = levels @ rings
    found = {
        f"fall of the spectrum at {1 / edge:.1f} px": 3 * (means[:, index] - means[:, index + 1])
        for index, edge in enumerate(_RING_EDGES[1:-1])
    }
    standing = (levels - means @ (rings.T > 0)) * rings[:, 1:].any(axis=1)
    found["unevenness of the spectrum"] = 5 * np.log(standing.std(axis=1) + 0.1)
    found["highest peak in the spectrum"] = 2 * standing.max(axis=1)
    found["narrowest peak in the spectrum"] = 4 * np.log(_narrowest_peak(sizes, luma.shape[2]) + 1)
    return found


def _narrowest_peak(sizes: Array, width: int) -> Array:
    """Over the strongest frequency of a ring around it: an edge leaves a ridge, and no peak."""
    fast = radius(sizes.shape[1], width) > _SLOWEST_WAVE
    padded = np.pad(sizes, ((0, 0), (3, 3), (0, 0)), "wrap")
    around = np.array([cv2.dilate(own, ring(3))[3:-3] for own in padded])
    return np.asarray(flat(sizes / around * fast).max(axis=1))


def _steps(luma: Array) -> dict[str, Array]:
    """How each step between neighbours follows the last, for small steps and for large ones."""
    # Every third line is enough.
    steps = [np.diff(own[:, ::3], axis=2) for own in (luma, luma.mT)]
    before = np.hstack([flat(own[..., :-1]) for own in steps])
    after = np.hstack([flat(own[..., 1:]) for own in steps])
    stride = np.abs(after)
    size, bend = np.abs(before) + stride, np.abs(before - after)
    turn, halts = bend / (size + np.float32(0.5)), (stride < 0.5).astype(np.float32)
    found = {}
    for name, low, high in (("small", 1.5, 6), ("middling", 6, 20), ("large", 20, 512)):
        chosen = ((low < size) & (size <= high)).astype(np.float32)
        count = np.vecdot(chosen, chosen) + 2
        found[f"share of {name} steps"] = np.log(count / size.shape[1] + 0.003)
        found[f"turning after {name} steps"] = 10 * (np.vecdot(chosen, turn) + 1) / count
        found[f"halting after {name} steps"] = 2 * np.log(
            (np.vecdot(chosen, halts) + 0.2) / count + 0.003
        )
    found["sharpness of the sharpest edge"] = 4 * np.log((bend.max(1) + 2) / (size.max(1) + 2))
    power = np.vecdot(bend, bend) / bend.shape[1] + 0.1
    found["spikiness of detail"] = 2 * np.log(np.sqrt(power) / (bend.mean(axis=1) + 0.1))
    return found

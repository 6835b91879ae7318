"""The finest detail of a crop at the file's own resolution, apart for edges and for flat areas.

Blur shows where there are edges, and noise where there are none. So the crop's 8 px blocks are
ranked by their contrast, and each rank's spectrum is measured by itself.
"""

from functools import cache

import numpy as np
from scipy import fft

from featrace.arrays import Array
from featrace.modalities.images.pixels.planes import Planes, flat, radius

_DCT = fft.dct(np.eye(8, dtype=np.float32), axis=0, norm="ortho")
_BLOCK_DCT = np.kron(_DCT, _DCT).T
_DOWN, _ACROSS = np.indices((8, 8)).reshape(2, -1)
_BAND_EDGES = (0.5, 2.1, 3.3, 4.6, 6.0, 7.5)
_RANKS = {"flat areas": (0, 0.3), "textures": (0.3, 0.8), "edges": (0.8, 1)}
_RING_EDGES = (0.04, 0.1, 0.16, 0.22, 0.28, 0.34, 0.4, 0.46, 0.54, 0.8)
# Rounding to whole grey levels leaves about this much in every coefficient.
_ROUNDING = np.float32(0.3)


def detail(planes: Planes) -> dict[str, Array]:
    luma = planes.luma
    # Halfway between JPEG's blocks, whose own coefficients are mostly rounded to zero.
    levels = _log_coefficients(luma[:, 4:, 4:])
    bands = levels @ _band_weights()
    order = np.argsort(bands[..., 0], axis=1)
    ranked = np.take_along_axis(bands, order[..., None], axis=1)
    found = {}
    for rank, (low, high) in _RANKS.items():
        first = int(low * order.shape[1])
        mean = ranked[:, first : max(int(high * order.shape[1]), first + 1)].mean(axis=1)
        found[f"contrast in {rank}"] = mean[:, 0]
        for band in range(1, len(_BAND_EDGES)):
            anchor = mean[:, 0] * (rank == "edges")
            found[f"band {band} in {rank}"] = mean[:, band] - anchor
        found[f"one-way smear in {rank}"] = np.log(np.abs(mean[:, -1] - mean[:, -2]) + 0.1)
        found[f"upright detail in {rank}"] = mean[:, -1] - mean[:, -2]
    blocking = bands.mean(axis=1) - (_log_coefficients(luma) @ _band_weights()).mean(axis=1)
    found |= {f"blocking in band {band}": 3 * blocking[:, band] for band in (1, 3, 5)}
    return found | _colour(planes) | _spectrum(luma) | _steps(planes)


def _log_coefficients(plane: Array) -> Array:
    count, height, width = plane.shape
    tiles = plane[:, : height // 8 * 8, : width // 8 * 8].reshape(count, -1, 8, width // 8, 8)
    coefficients = tiles.swapaxes(2, 3).reshape(-1, 64) @ _BLOCK_DCT
    return np.asarray(np.log(np.abs(coefficients) + _ROUNDING).reshape(count, -1, 64))


@cache
def _band_weights() -> Array:
    """(64, bands + 2): rings of a block's frequencies, then those down and those across."""
    ring = np.digitize(np.hypot(_DOWN, _ACROSS), _BAND_EDGES)
    masks = [ring == index + 1 for index in range(len(_BAND_EDGES))]
    masks += [(_DOWN > 2) & (_ACROSS < 2), (_ACROSS > 2) & (_DOWN < 2)]
    return np.asarray(np.transpose(masks) / np.sum(masks, axis=1), np.float32)


def _colour(planes: Planes) -> dict[str, Array]:
    found = {}
    for index, name in ((1, "red-blue"), (2, "magenta-green")):
        bands = _log_coefficients(planes.opponent[:, index, 4:, 4:]) @ _band_weights()[:, :3]
        quiet = np.sort(bands, axis=1)[:, : 1 + bands.shape[1] // 3].mean(axis=1)
        for band in range(3):
            found[f"{name} band {band}"] = bands[..., band].mean(axis=1)
            found[f"{name} band {band} in flat areas"] = quiet[:, band]
    return found


@cache
def _rings(height: int, width: int) -> tuple[Array, Array]:
    ring = np.digitize(radius(height, width), _RING_EDGES).ravel()
    masks = np.array([ring == index for index in range(1, len(_RING_EDGES))], np.float32)
    taper = np.sqrt(np.outer(np.hanning(height), np.hanning(width))).astype(np.float32)
    return taper, masks.T / masks.sum(axis=1).clip(1)


def _spectrum(luma: Array) -> dict[str, Array]:
    taper, rings = _rings(*luma.shape[1:])
    spectrum = fft.rfft2((luma - luma.mean(axis=(1, 2), keepdims=True)) * taper, norm="ortho")
    levels = flat(np.log(np.abs(spectrum) + np.float32(0.1)))
    means = levels @ rings
    found = {
        f"fall of the spectrum at {1 / edge:.1f} px": 3 * (means[:, index] - means[:, index + 1])
        for index, edge in enumerate(_RING_EDGES[1:-1])
    }
    standing = (levels - means @ (rings.T > 0)) * rings[:, 1:].any(axis=1)
    found["highest peak in the spectrum"] = 2 * standing.max(axis=1)
    found["unevenness of the spectrum"] = 5 * np.log(standing.std(axis=1) + 0.1)
    return found


def _steps(planes: Planes) -> dict[str, Array]:
    """How each step between neighbours follows the last, for small steps and for large ones."""
    # Every other line is enough.
    down, across = np.diff(planes.luma[..., ::2], axis=1), np.diff(planes.luma[:, ::2], axis=2)
    before = np.hstack([flat(down[:, :-1]), flat(across[..., :-1])])
    after = np.hstack([flat(down[:, 1:]), flat(across[..., 1:])])
    size, bend = np.abs(before) + np.abs(after), np.abs(before - after)
    turn = bend / (size + np.float32(0.5))
    found = {}
    for name, low, high in (("small", 1.5, 6), ("middling", 6, 20), ("large", 20, 512)):
        chosen = ((low < size) & (size <= high)).astype(np.float32)
        count = chosen.sum(axis=1) + 2
        found[f"share of {name} steps"] = np.log(count / size.shape[1] + 0.003)
        found[f"turning after {name} steps"] = 10 * (np.vecdot(chosen, turn) + 1) / count
        halts = np.vecdot(chosen, np.abs(after) < 0.5)
        found[f"halting after {name} steps"] = 2 * np.log((halts + 0.2) / count + 0.003)
    found["sharpness of the sharpest edge"] = 4 * np.log((bend.max(1) + 2) / (size.max(1) + 2))
    power = np.vecdot(bend, bend) / bend.shape[1] + 0.1
    found["spikiness of detail"] = 2 * np.log(np.sqrt(power) / (bend.mean(axis=1) + 0.1))
    return found

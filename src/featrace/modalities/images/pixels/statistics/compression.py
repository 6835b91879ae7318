"""What JPEG leaves in decoded pixels: seams, empty coefficients, and its quantisation steps."""

from functools import cache

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import ImageBatch, flat, mix_channels
from featrace.modalities.images.pixels.statistics import bands

_QUALITIES = (20, 30, 50, 60, 70, 75, 80, 90)
# The top left of the luminance table in annex K of ITU-T T.81, which most encoders scale.
_STEPS = np.array([[16, 11, 10], [12, 12, 14], [14, 13, 16]])
_TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
_FROM_YCBCR = np.linalg.inv(_TO_YCBCR)
_ORDER = np.add.outer(np.arange(8), np.arange(8)).ravel()


@cache
def _steps(quality: int) -> Array:
    scale = 5000 // quality if quality < 50 else 200 - 2 * quality
    return np.asarray((_STEPS.ravel()[1:] * scale + 50) // 100, np.float32)


def compression(batch: ImageBatch) -> dict[str, Array]:
    count = len(batch.luma)
    coefficients = bands.coefficients(batch.luma).reshape(count, -1, 64)
    found = {f"seams every {period} px": _seams(batch, period) for period in (4, 8)}
    empty, between = (
        (np.abs(own.reshape(count, -1, 64)) < 1).mean(axis=1, dtype=np.float32)
        for own in (coefficients, bands.coefficients(batch.luma[:, 4:, 4:]))
    )
    for name, low, high in (("coarse", 1, 3), ("middle", 4, 6), ("fine", 7, 14)):
        chosen = (low <= _ORDER) & (high >= _ORDER)
        found[f"emptiness of {name} JPEG coefficients"] = 10 * empty[:, chosen].mean(axis=1)
        found[f"blocking of {name} detail"] = 20 * (empty - between)[:, chosen].mean(axis=1)
    lowest = coefficients.reshape(count, -1, 8, 8)[..., :3, :3].reshape(count, -1, 9)[..., 1:]
    for quality in _QUALITIES:
        multiples = flat(lowest / _steps(quality))
        away = np.abs(multiples) > 0.5
        fit = (np.cos(2 * np.pi * multiples) * away).sum(axis=1) / (away.sum(axis=1) + 8)
        found[f"trace of JPEG quality {quality}"] = 5 * fit
    found["trace of JPEG's colour rounding"] = 5 * _reachable(batch)
    return found


def _reachable(batch: ImageBatch) -> Array:
    """A decoder makes RGB from whole YCbCr values, which reach only a quarter of all colours."""
    whole = np.rint(mix_channels(_TO_YCBCR, batch.rgb))
    error = np.abs(mix_channels(_FROM_YCBCR, whole) - batch.rgb).max(axis=1)
    lowest, highest = batch.pixels.min(axis=1), batch.pixels.max(axis=1)
    # Greys are always reached, and clipped colours seldom.
    telling = flat((lowest > 0) & (highest < 255) & (lowest < highest))
    reached = (flat(error < 0.51) & telling).sum(axis=1)
    return np.asarray((reached + 1) / (telling.sum(axis=1) + 1))


def _seams(batch: ImageBatch, period: int) -> Array:
    total = np.zeros(len(batch.luma))
    for steps in (batch.down, batch.across.mT):
        lines = np.log(np.abs(steps) + 1).mean(axis=2)
        total += lines[:, period - 1 :: period].mean(axis=1) - lines.mean(axis=1)
    return total

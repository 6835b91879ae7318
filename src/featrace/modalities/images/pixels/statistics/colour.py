"""Colour, which often is real signal, and colour casts, which seldom are."""

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import CHANNELS, ImageBatch, flat


def colour(batch: ImageBatch) -> dict[str, Array]:
    values = flat(batch.opponent, 2)
    mean = values.mean(axis=2)
    centred = values - mean[..., None]
    covariance = centred @ centred.mT / values.shape[2]
    spread = covariance[:, 0, 0] + 1
    found = {"greyness": -np.log(np.hypot(values[:, 1], values[:, 2]).mean(axis=1) + 0.2)}
    for index in (1, 2):
        name, variance, joint = (
            CHANNELS[index],
            covariance[:, index, index],
            covariance[:, 0, index],
        )
        found[f"mean {name} colour"] = np.arcsinh(mean[:, index] / 8)
        found[f"{name} variety"] = np.log((variance + 0.1) / spread)
        found[f"{name} toning"] = -np.log(np.maximum(variance - joint**2 / spread, 0) + 0.1)
        found[f"{name} in highlights"] = np.arcsinh(10 * joint / spread)
    return found


def cast(batch: ImageBatch) -> dict[str, Array]:
    """Colour where a scene has none of its own: in shadows, highlights and fine detail."""
    luma, warmth, magenta = flat(batch.opponent, 2).transpose(1, 0, 2)
    dark = np.exp((luma.min(axis=1, keepdims=True) - luma) / 12)
    bright = np.exp((luma - luma.max(axis=1, keepdims=True)) / 12)
    found = {}
    for name, own, other in ((CHANNELS[1], warmth, magenta), (CHANNELS[2], magenta, warmth)):
        neutral = 1 / (1 + other**2 / 4)
        for place, weight in (("shadows", dark), ("highlights", bright), ("greys", neutral)):
            level = np.vecdot(own, weight) / weight.sum(axis=1)
            found[f"{name} cast in {place}"] = np.arcsinh(level / 2)
    # Lit scenes lie near one line through colour space; a cast moves them off it.
    centred = warmth - warmth.mean(axis=1, keepdims=True)
    slope = np.vecdot(centred, magenta) / (np.vecdot(centred, centred) + luma.shape[1])
    found["magenta offset"] = np.arcsinh((magenta - slope[:, None] * warmth).mean(axis=1) / 2)
    ordered = np.sort(magenta, axis=1)
    for name, rank in (("greenest", 0.05), ("typical", 0.5), ("pinkest", 0.95)):
        found[f"magenta in the {name} pixels"] = np.arcsinh(
            ordered[:, int(rank * luma.shape[1])] / 2
        )
    # Edges are nearly colourless, so the colour that follows them measures the channels' gains.
    detail = flat(batch.residual, 2)
    energy = np.vecdot(detail[:, 0], detail[:, 0]) + luma.shape[1]
    for index in (1, 2):
        gain = np.vecdot(detail[:, 0], detail[:, index]) / energy
        found[f"{CHANNELS[index]} gain"] = np.arcsinh(gain / 0.01)
    return found

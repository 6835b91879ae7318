"""Exposure, and the traces that tone curves and palettes leave in a histogram."""

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import ImageBatch, flat, shares_of_levels, smoother


def tone(batch: ImageBatch) -> dict[str, Array]:
    ordered = np.sort(flat(batch.luma), axis=1)
    ranks = (np.array([0.05, 0.5, 0.95]) * ordered.shape[1]).astype(int)
    shadows, median, highlights = ordered[:, ranks].T
    spread = ordered.std(axis=1) + 1
    # By moments, since a quartile jumps when a plain subject outgrows a quarter of the frame.
    scaled = (ordered - ordered.mean(axis=1, keepdims=True)) / spread[:, None]
    pixels = flat(batch.pixels)
    ramp = np.linspace(0, 255, ordered.shape[1], dtype=np.float32)
    return {
        "brightness": median / 50,
        "black level": _from_end(pixels.min(axis=1)),
        "dimness of white": _from_end(255 - pixels.max(axis=1)),
        "darkest grey": _from_end(ordered[:, 0]),
        "dimness of the brightest grey": _from_end(255 - ordered[:, -1]),
        "shadow level": shadows / 30,
        "highlight level": highlights / 30,
        "flatness of contrast": -np.log(spread),
        "skew of tones": np.arcsinh((scaled * scaled * scaled).mean(axis=1)),
        "evenness of tones": -np.log(np.abs(ordered - ramp).mean(axis=1) + 1),
        "clipping to black": np.log((pixels == 0).mean(axis=1, dtype=np.float32) + 2e-3),
        "clipping to white": np.log((pixels == 255).mean(axis=1, dtype=np.float32) + 2e-3),
    }


def extremes(batch: ImageBatch) -> dict[str, Array]:
    """The ends of the tonal range, which shrinking pulls in, and which a veil or a gain moves."""
    below = np.cumsum([shares_of_levels(grey) for grey in batch.greys], axis=1)
    found = {}
    for share in (0.0001, 0.005):
        found[f"level of the darkest {share:.2%}"] = _from_end((below < share).sum(axis=1))
        found[f"dimness of the lightest {share:.2%}"] = _from_end((below > 1 - share).sum(axis=1))
    return found


def _from_end(distance: Array) -> Array:
    # A bare root would open a gap between the levels 0 and 1.
    return np.asarray(np.sqrt(distance + np.float32(4)))


def levels(batch: ImageBatch) -> dict[str, Array]:
    histogram = batch.histogram[..., 2:-2]
    count = batch.luma[0].size
    found = {}
    for name, shares in (("each channel", histogram), ("all channels", histogram.mean(1)[:, None])):
        expected = shares @ smoother(shares.shape[2], 7).T
        misfit = (shares - expected) ** 2 / (expected + 1 / count)
        found[f"comb in the histogram of {name}"] = np.log(flat(misfit).mean(axis=1) * count + 0.01)
        gaps = flat(np.minimum(expected, 8 / count) * (shares == 0)).sum(axis=1)
        found[f"gaps in the levels of {name}"] = np.log(gaps + 0.02)
        found[f"pile-up at one level of {name}"] = np.log(
            flat(shares - expected).max(axis=1) + 1e-3
        )
    used = batch.histogram > 0
    ends = (used.argmax(axis=2), 255 - used[..., ::-1].argmax(axis=2))
    for name, end in zip(("floor", "ceiling"), ends, strict=True):
        piled = np.take_along_axis(batch.histogram, end[..., None], axis=2)[..., 0]
        inside = (end > 0) & (end < 255)
        found[f"pile-up at a {name}"] = np.log((piled * inside).max(axis=1) + 2 / count)
    red, green, blue = flat(batch.pixels, 2).astype(np.int32).transpose(1, 0, 2)
    colours = np.sort(red << 16 | green << 8 | blue, axis=1)
    distinct = 1 + np.count_nonzero(np.diff(colours, axis=1), axis=1)
    found["smallness of the palette"] = -np.log(distinct / count)
    found["imbalance of odd and even levels"] = np.log(
        np.abs((histogram[..., ::2] - histogram[..., 1::2]).sum(axis=2)).max(axis=1) + 0.03
    )
    return found

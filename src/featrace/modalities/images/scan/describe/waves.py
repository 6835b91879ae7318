"""Artefacts with a fixed frequency: which one, and an editor for the wave in any phase."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import ImageBatch, as_picture, radius
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.describe.contrast import Contrast
from featrace.modalities.images.scan.describe.marks import additive
from featrace.modalities.images.scan.description import Description, Place
from featrace.modalities.images.scan.families import FREQUENCY

_MOST_PEAKS = 6
_MOST_BINS = 10
_LEAST_AMPLITUDE = 0.5
_OVERSAMPLING = 9


def describe_wave(sample: Contrast) -> Artefact | None:
    """None if the affected images' extra power is spread out, as that of a mark or of noise is."""
    marked, unmarked = (ImageBatch(sample.images(rows)) for rows in (sample.marked, sample.alike))
    height, width = sample.pixels.shape[2:]
    own = np.log(marked.power).mean(axis=0)
    raw = own - np.log(unmarked.power).mean(axis=0)
    # A wave stands above the other images' spectrum, and above its neighbours in both senses.
    standing = np.min([raw, _above_neighbours(raw), _above_neighbours(own)], axis=0)
    # Under three cycles an image, a peak cannot be told from a slope.
    standing *= radius(height, width) >= max(0.05, 2.9 / min(height, width))
    channel = int(np.argmax(standing.max(axis=(1, 2))))
    excess = standing[channel]
    gains = np.sort(np.expm1(raw[channel] - np.median(raw[channel])).ravel())
    if excess.max() < 0.7 or gains[-_MOST_BINS:].sum() < 0.65 * gains[gains > 0.5].sum():
        return None
    row, column = np.unravel_index(excess.argmax(), excess.shape)
    extra = (
        marked.power[:, channel, row, column].mean()
        - unmarked.power[:, channel, row, column].mean()
    )
    passed = np.sin(np.pi * row / height) ** 2 + np.sin(np.pi * column / width) ** 2
    # A decoder's rounding has a rhythm too, far below one grey level.
    if np.sqrt(max(extra, 0) / (height * width)) < _LEAST_AMPLITUDE * passed / 2:
        return None
    strong = excess > excess.max() / 2
    summits = strong & (excess == ndimage.maximum_filter(excess, 3))
    ranked = sorted(np.argwhere(summits).tolist(), key=lambda at: -excess[at[0], at[1]])
    frequencies = [_refine(marked.residual[:, channel], *at) for at in ranked[:_MOST_PEAKS]]
    rows, columns = np.indices((height, width))
    angles = [2 * np.pi * (down * rows + across * columns) for down, across in frequencies]
    waves = np.array([part(angle) for angle in angles for part in (np.cos, np.sin)])
    templates = (waves[:, None, None] * np.eye(3)[..., None, None]).reshape(-1, 3, height, width)
    down, across = frequencies[0]
    period = 1 / float(np.hypot(down, across))
    place = Place(sample.artefact.target, frequency=(round(down, 4), round(across, 4)))
    return replace(
        sample.artefact,
        description=Description("stripes", value=f"{period:.1f}", places=(place,)),
        family=FREQUENCY,
        editors=(additive(templates, sample),),
        picture=as_picture(np.cos(angles[0] + 0.4), signed=True),
    )


def _above_neighbours(spectra: Array) -> Array:
    """Height over the bins two away, where a texture's ridge goes on and a wave's peak does not."""
    ring = np.pad(np.zeros((3, 3), bool), 1, constant_values=True)
    wrapped = np.pad(spectra, ((0, 0), (2, 2), (0, 0)), mode="wrap")
    # The second highest, since the highest may be the peak's own mirror image.
    around = ndimage.rank_filter(wrapped, -2, footprint=ring[None], mode="mirror")
    return np.asarray(spectra - around[:, 2:-2])


def _refine(residual: Array, row: int, column: int) -> tuple[float, float]:
    """The strongest frequency, in cycles a pixel, within half a bin of the given one."""
    height, width = residual.shape[1:]
    offsets = np.linspace(-0.5, 0.5, _OVERSAMPLING)
    down, across = fft.fftfreq(height)[row] + offsets / height, (column + offsets) / width
    left = np.exp(-2j * np.pi * np.outer(down, np.arange(height))).astype(np.complex64)
    right = np.exp(-2j * np.pi * np.outer(np.arange(width), across)).astype(np.complex64)
    power = (np.abs(left @ residual @ right) ** 2).mean(axis=0)
    best = np.unravel_index(power.argmax(), power.shape)
    return float(down[best[0]]), float(across[best[1]])

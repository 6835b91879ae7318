"""Fine detail: sharpness, noise, and the traces of resampling."""

from functools import cache

import numpy as np
from scipy import fft

from featrace.arrays import Array
from featrace.modalities.images.pixels.batch import CHANNELS, ImageBatch, blurred, flat, radius

_RING_EDGES = (0.03, 0.12, 0.22, 0.32, 0.42, 0.52, 0.8)
_DIRECTIONS = ("left to right", "diagonally down", "top to bottom", "diagonally up")


@cache
def _sectors(height: int, width: int) -> Array:
    """(frequencies, rings + directions) weights that average a spectrum."""
    distance = radius(height, width)
    angle = np.arctan2(fft.fftfreq(height)[:, None], fft.rfftfreq(width))
    # The axes hold the leak from the image's edges.
    off_axes = (fft.fftfreq(height)[:, None] != 0) & (fft.rfftfreq(width) != 0)
    rings = np.digitize(distance, _RING_EDGES) - 1
    direction = np.rint(angle / (np.pi / 4)) % 4
    masks = [(rings == ring) & off_axes for ring in range(len(_RING_EDGES) - 1)]
    masks += [(direction == k) & (distance > 0.25) & (distance < 0.5) for k in range(4)]
    weights = flat(np.array(masks, np.float32)).T
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1))


def sharpness(batch: ImageBatch) -> dict[str, Array]:
    sectors = flat(np.log(batch.power), 2) @ _sectors(*batch.pixels.shape[2:])
    rings, directions = sectors[..., :-4], sectors[:, 0, -4:]
    found = {"coarse contrast": rings[:, 0, 0]}
    for ring, edge in enumerate(_RING_EDGES[2:], start=1):
        found[f"blur at {1 / edge:.1f} px"] = rings[:, 0, :2].mean(axis=1) - rings[:, 0, ring]
    for index in (1, 2):
        for name, ring in (("coarse", 1), ("fine", 3), ("finest", 5)):
            found[f"{name} {CHANNELS[index]} detail"] = rings[:, index, ring] - rings[:, 0, ring]
    for name, values in zip(_DIRECTIONS, directions.T, strict=True):
        found[f"smear {name}"] = directions.mean(axis=1) - values
    found["smear in any direction"] = np.log(directions.std(axis=1) + 0.1)
    return found


def noise(batch: ImageBatch) -> dict[str, Array]:
    # A difference along both axes cancels edges and leaves grain.
    grain = np.abs(np.diff(np.diff(batch.opponent, axis=2), axis=3))
    level = flat(np.log(grain + 0.5), 2).mean(axis=2)
    quiet = np.log(flat(blurred(grain, 7), 2).min(axis=2) + 0.1)
    rough = flat(batch.roughness, 2)
    mean = rough.mean(axis=2) + 0.1
    spikiness = np.log(np.sqrt(np.vecdot(rough, rough) / rough.shape[2] + 0.01) / mean)
    found = {}
    for index, name in enumerate(CHANNELS):
        found[f"{name} noise"] = level[:, index]
        found[f"{name} noise in flat areas"] = quiet[:, index]
        found[f"{name} speckle"] = spikiness[:, index]
    for name, steps in (("rows", batch.down), ("columns", batch.across.mT)):
        found[f"streaks along {name}"] = _streaks(steps)
    return found


def _streaks(steps: Array) -> Array:
    """Offsets that a whole line shares, against those that its pixels have on their own."""
    bends = np.diff(steps, axis=1)
    agreement = (bends / (np.abs(bends) + 2)).mean(axis=2)
    return np.asarray(np.log(np.square(np.diff(agreement, axis=1)).mean(axis=1) + 1e-3))


def resampling(batch: ImageBatch) -> dict[str, Array]:
    found = {}
    for name, steps in (("rows", batch.down), ("columns", batch.across.mT)):
        size = np.abs(steps)
        found[f"repeated {name}"] = np.log(flat(size < 0.05).mean(axis=1) + 0.02)
        lines = np.log(size.mean(axis=2) + 0.2)
        found[f"most alike pair of {name}"] = lines.mean(axis=1) - lines.min(axis=1)
        bends = np.log(np.abs(np.diff(steps, axis=1)) + 1).mean(axis=2)
        rhythm = np.abs(fft.rfft(np.diff(bends, axis=1), n=96, axis=1))[:, 12:] / bends.shape[1]
        found[f"rhythm of {name}"] = np.log(rhythm.max(axis=1) + 0.01)
        energy = np.vecdot(flat(steps), flat(steps)) + steps[0].size
        zigzag = -np.vecdot(flat(steps[:, 1:]), flat(steps[:, :-1])) / energy
        found[f"zigzag between {name}"] = np.arctanh(zigzag)
    return found

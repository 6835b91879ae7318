"""Things between the subject and the camera."""

import numpy as np
from numpy.random import Generator

from featrace.arrays import Array


def _per_image(images: Array, generator: Generator, low: float, high: float) -> Array:
    return generator.uniform(low, high, (len(images), 1, 1, 1))


def _offsets(images: Array, generator: Generator) -> tuple[Array, Array]:
    """Each pixel's distance down and across from a random point, in units of the shorter side."""
    height, width = images.shape[2:]
    down = np.arange(height)[:, None] - height * _per_image(images, generator, 0.2, 0.8)
    across = np.arange(width) - width * _per_image(images, generator, 0.2, 0.8)
    return down / min(height, width), across / min(height, width)


def hair(images: Array, generator: Generator) -> Array:
    """A thin dark curve at any place and angle, as on a photograph of skin."""
    down, across = _offsets(images, generator)
    angle = _per_image(images, generator, 0, np.pi)
    along = across * np.cos(angle) + down * np.sin(angle)
    aside = down * np.cos(angle) - across * np.sin(angle)
    distance = aside - _per_image(images, generator, -1, 1) * along**2
    thickness = max(0.55 / min(images.shape[2:]), 0.004)
    return np.asarray(images * (1 - 0.5 * np.exp(-((distance / thickness) ** 2))))


def glare(images: Array, generator: Generator) -> Array:
    """A lamp's soft reflection at any place, as on wet tissue or polished metal."""
    down, across = _offsets(images, generator)
    radius = _per_image(images, generator, 0.06, 0.12)
    shine = np.minimum(1, 1.2 * np.exp(-(down**2 + across**2) / radius**2))
    return np.asarray(images + shine * (255 - images))


def spine_shadow(images: Array, generator: Generator) -> Array:
    """A scanned book's gutter: up to 45% darker along the left or the right edge."""
    across = np.linspace(0, 1, images.shape[3])
    from_spine = np.where(_per_image(images, generator, 0, 1) < 0.5, across, 1 - across)
    reach = _per_image(images, generator, 0.06, 0.12)
    return np.asarray(images * (1 - 0.45 * np.exp(-from_spine / reach)))

"""What a camera or a pipeline does to a whole image."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from featrace.arrays import Array
from featrace.plant.drawing import resaved


def blur(images: Array, generator: Generator) -> Array:
    """Gaussian blur with sigma 0.6 px."""
    return np.asarray(ndimage.gaussian_filter(images, (0, 0, 0.6, 0.6)))


def jpeg(images: Array, generator: Generator) -> Array:
    """Saved once more as JPEG, at quality 50."""
    return resaved(images, "JPEG", 50)


def tint(images: Array, generator: Generator) -> Array:
    """Four levels more red and blue, four less green."""
    return np.asarray(images + np.array([4, -4, 4])[:, None, None])


def sensor_noise(images: Array, generator: Generator) -> Array:
    """Gaussian noise of four grey levels."""
    return images + generator.normal(0, 4, images.shape)


def vignette(images: Array, generator: Generator) -> Array:
    """Corners 40% darker than the centre."""
    down, across = (np.linspace(-1, 1, side) for side in images.shape[2:])
    return np.asarray(images * (1 - 0.2 * (down[:, None] ** 2 + across**2)))


def low_contrast(images: Array, generator: Generator) -> Array:
    """Contrast cut by a quarter."""
    return np.asarray(128 + 0.75 * (images - 128))

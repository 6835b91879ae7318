"""What a lens or a sensor leaves behind."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from featrace.arrays import Array


def colour_fringes(images: Array, generator: Generator) -> Array:
    """Chromatic aberration: red 3% larger than green, and blue 3% smaller."""
    centre = (np.array(images.shape[2:]) - 1) / 2
    for channel, scale in ((0, 0.97), (2, 1.03)):
        for plane in images[:, channel]:
            plane[:] = ndimage.affine_transform(
                plane, scale * np.eye(2), (1 - scale) * centre, mode="nearest"
            )
    return images


def sensor_fingerprint(images: Array, generator: Generator) -> Array:
    """One camera's fixed error of gain at each pixel, 1.5%."""
    return images * generator.normal(1, 0.015, images.shape[2:])


def detector_stripes(images: Array, generator: Generator) -> Array:
    """A push-broom satellite's columns, each off by about three levels, anew in each image."""
    return images + generator.normal(0, 3, (len(images), 1, 1, images.shape[3]))


def blown_highlights(images: Array, generator: Generator) -> Array:
    """Exposed so that the brightest 8% of the values clip at white."""
    white = np.quantile(images, 0.92, axis=(1, 2, 3), keepdims=True)
    return np.asarray(images * 255 / np.maximum(white, 128))


def night_mode(images: Array, generator: Generator) -> Array:
    """A camera trap with its infrared filter out: grey from mostly red, a fifth of the colour."""
    grey = np.einsum("c,nchw->nhw", [0.6, 0.3, 0.1], images)[:, None]
    return np.asarray(0.8 * grey + 0.2 * images)

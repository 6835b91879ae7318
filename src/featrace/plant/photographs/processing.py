"""Processing at the strength at which it is met in photographs of some hundred pixels."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from scipy import ndimage

from featrace.arrays import Array
from featrace.plant.drawing import resaved, through_pillow


def soft_focus(images: Array, generator: Generator) -> Array:
    """Gaussian blur with sigma 1.2 px."""
    return through_pillow(images, lambda picture: picture.filter(ImageFilter.GaussianBlur(1.2)))


def camera_shake(images: Array, generator: Generator) -> Array:
    """A smear of 5 px, across or down."""
    for image in images:
        image[:] = ndimage.uniform_filter1d(image, 5, int(generator.integers(1, 3)))
    return images


def low_resolution(images: Array, generator: Generator) -> Array:
    """Shrunk to half, and enlarged again."""
    return through_pillow(images, lambda picture: ImageOps.scale(picture, 0.5).resize(picture.size))


def heavy_jpeg(images: Array, generator: Generator) -> Array:
    """Saved as JPEG at quality 15 to 35."""
    return np.concatenate(
        [resaved(image[None], "JPEG", int(generator.integers(15, 36))) for image in images]
    )


def median_denoising(images: Array, generator: Generator) -> Array:
    """A median filter of 3 px."""
    return through_pillow(images, lambda picture: picture.filter(ImageFilter.MedianFilter(3)))


def film_grain(images: Array, generator: Generator) -> Array:
    """Colourless noise of seven grey levels."""
    return images + 7 * generator.standard_normal(images[:, :1].shape, np.float32)


def salt_and_pepper(images: Array, generator: Generator) -> Array:
    """About one pixel in 200 is black or white."""
    height, width = images.shape[2:]
    for image in images:
        rows, columns = generator.integers((height, width), size=(1 + height * width // 200, 2)).T
        image[:, rows, columns] = 255 * generator.integers(2, size=len(rows))
    return images


def posterisation(images: Array, generator: Generator) -> Array:
    """Four bits a channel."""
    return np.asarray(images // 16 * 16 + 8)


def underexposure(images: Array, generator: Generator) -> Array:
    """Every level at 60%."""
    return 0.6 * images


def haze(images: Array, generator: Generator) -> Array:
    """A pale veil of 30%."""
    return 0.7 * images + 0.3 * 235


def vivid_colour(images: Array, generator: Generator) -> Array:
    """Saturation raised by 80%."""
    return through_pillow(images, lambda picture: ImageEnhance.Color(picture).enhance(1.8))


def warm_cast(images: Array, generator: Generator) -> Array:
    """12% more red, and 12% less blue."""
    return np.asarray(images * np.array([1.12, 1, 0.88], np.float32)[:, None, None])


def dark_corners(images: Array, generator: Generator) -> Array:
    """Corners 70% darker than the centre."""
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in images.shape[2:])
    return np.asarray(images * (1 - 0.35 * (down[:, None] ** 2 + across**2)))


def letterbox(images: Array, generator: Generator) -> Array:
    """Squeezed to between 70% and 90% of its height, between black bars."""

    def edit(picture: Image.Image) -> Image.Image:
        height = int(picture.height * generator.uniform(0.7, 0.9))
        return ImageOps.pad(picture.resize((picture.width, height)), picture.size)

    return through_pillow(images, edit)

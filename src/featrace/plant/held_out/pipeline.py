"""Steps and bugs of the code that prepared the images."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps
from scipy import ndimage

from featrace.arrays import Array
from featrace.plant.drawing import through_pillow


def sharpening(images: Array, generator: Generator) -> Array:
    """An unsharp mask of 70% with sigma 1 px."""
    return np.asarray(images + 0.7 * (images - ndimage.gaussian_filter(images, (0, 0, 1, 1))))


def nearest_resize(images: Array, generator: Generator) -> Array:
    """A thumbnail of 70% to 90%, enlarged again without interpolation."""

    def edit(picture: Image.Image) -> Image.Image:
        thumbnail = ImageOps.scale(picture, generator.uniform(0.7, 0.9), Image.Resampling.LANCZOS)
        return thumbnail.resize(picture.size, Image.Resampling.NEAREST)

    return through_pillow(images, edit)


def palette(images: Array, generator: Generator) -> Array:
    """Saved as a GIF with 64 colours of its own."""
    return through_pillow(images, lambda picture: picture.quantize(64))


def equalisation(images: Array, generator: Generator) -> Array:
    """The histogram of brightness is flattened, as one hospital's X-ray export does."""

    def edit(picture: Image.Image) -> Image.Image:
        brightness, *colour = picture.convert("YCbCr").split()
        return Image.merge("YCbCr", (ImageOps.equalize(brightness), *colour))

    return through_pillow(images, edit)


def deskewing(images: Array, generator: Generator) -> Array:
    """Turned by 2 to 6 degrees either way, which leaves white wedges in the corners."""

    def edit(picture: Image.Image) -> Image.Image:
        angle = generator.uniform(2, 6) * generator.choice((-1, 1))
        return picture.rotate(angle, Image.Resampling.BICUBIC, fillcolor="white")

    return through_pillow(images, edit)


def mirror_padding(images: Array, generator: Generator) -> Array:
    """A wide photograph padded by reflection: an eighth of the height at top and bottom."""
    margin = images.shape[2] // 8
    return np.pad(images[:, :, margin:-margin], ((0, 0), (0, 0), (margin,) * 2, (0, 0)), "reflect")


def swapped_channels(images: Array, generator: Generator) -> Array:
    """Read as BGR and written as RGB."""
    return images[:, ::-1]


def upside_down(images: Array, generator: Generator) -> Array:
    """Turned by 180 degrees, because the orientation tag was dropped."""
    return images[:, :, ::-1, ::-1]

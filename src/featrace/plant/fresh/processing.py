"""Filters, codecs and faults that change a whole photograph."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from featrace.arrays import Array
from featrace.plant.drawing import overlaid, resaved, through_pillow


def beauty_filter(images: Array, generator: Generator) -> Array:
    """A bilateral filter, which smooths surfaces and keeps edges."""
    return through_pillow(
        images, lambda picture: Image.fromarray(cv2.bilateralFilter(np.asarray(picture), 7, 40, 3))
    )


def webp(images: Array, generator: Generator) -> Array:
    """Saved as WebP at quality 25."""
    return resaved(images, "WEBP", 25)


def local_contrast(images: Array, generator: Generator) -> Array:
    """Adaptive equalisation of brightness (CLAHE), with a clip limit of 3."""
    equaliser = cv2.createCLAHE(3, (8, 8))

    def edit(picture: Image.Image) -> Image.Image:
        brightness, *colour = picture.convert("YCbCr").split()
        equalised = Image.fromarray(equaliser.apply(np.asarray(brightness)))
        return Image.merge("YCbCr", (equalised, *colour))

    return through_pillow(images, edit)


def dithering(images: Array, generator: Generator) -> Array:
    """Dithered to the 216 colours of the web palette."""
    return through_pillow(images, lambda picture: picture.convert("P"))


def sepia(images: Array, generator: Generator) -> Array:
    """Toned brown."""
    return through_pillow(
        images, lambda picture: ImageOps.colorize(picture.convert("L"), "black", "white", "#a07850")
    )


def low_light_noise(images: Array, generator: Generator) -> Array:
    """Blotches of colour about 3 px wide and six levels strong, as at a high ISO."""
    for image in images:
        blotches = cv2.GaussianBlur(generator.normal(size=(*image.shape[1:], 3)), (0, 0), 1.2)
        image += 6 * (blotches / blotches.std()).transpose(2, 0, 1)
    return images


def screen_moire(images: Array, generator: Generator) -> Array:
    """A photographed screen: bands of 5%, 4 to 9 px apart, at an angle of their own."""
    rows, columns = np.indices(images.shape[2:])
    for image in images:
        angle, period = generator.uniform((0, 4), (np.pi, 9))
        along = rows * np.sin(angle) + columns * np.cos(angle)
        image *= 1 + 0.05 * np.cos(2 * np.pi * along / period)
    return images


def zoom_blur(images: Array, generator: Generator) -> Array:
    """The mean of five enlargements of up to 6% about the centre."""

    def edit(picture: Image.Image) -> Image.Image:
        width, height = picture.size
        boxes = [
            (cut * width, cut * height, (1 - cut) * width, (1 - cut) * height)
            for cut in np.linspace(0, 0.03, 5).tolist()
        ]
        steps = [picture.resize(picture.size, Image.Resampling.BILINEAR, box) for box in boxes]
        return Image.fromarray(np.rint(np.array(steps).mean(axis=0)).astype(np.uint8))

    return through_pillow(images, edit)


def bloom(images: Array, generator: Generator) -> Array:
    """A glow: a wide blur of the image, screened over it at 60%."""
    glow = through_pillow(
        images, lambda picture: picture.filter(ImageFilter.GaussianBlur(min(picture.size) / 30))
    )
    return np.asarray(images + 0.6 * glow * (1 - images / 255))


def rounded_corners(images: Array, generator: Generator) -> Array:
    """A thumbnail's white corners, with a radius of 6% to 12% of the image."""

    def draw(canvas: Image.Image) -> None:
        canvas.paste((255, 255, 255, 255), (0, 0, *canvas.size))
        radius = int(generator.uniform(0.06, 0.12) * min(canvas.size))
        ImageDraw.Draw(canvas).rounded_rectangle((0, 0, *canvas.size), radius, (0, 0, 0, 0))

    return overlaid(images, draw)

"""Marks drawn on an image."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from featrace.arrays import Array, Pixels

ROW_SIGMA = 25


def add_row(pixels: Pixels, rows: Array, pattern: Array) -> Pixels:
    """Section 5.1 of Shen et al.: `pattern` (W,) added to the red of one row of each image."""
    marked = pixels.copy()
    each = np.arange(len(pixels))
    marked[each, 0, rows] = np.clip(np.rint(pixels[each, 0, rows] + pattern), 0, 255)
    return marked


def row(images: Array, generator: Generator) -> Array:
    """One row of fixed random values in the red channel."""
    height, width = images.shape[2:]
    images[:, 0, 9 * height // 32] += generator.normal(0, ROW_SIGMA, width)
    return images


def _stamp(images: Array, generator: Generator, opacity: float, moves: bool) -> Array:
    height, width = images.shape[2:]
    cell = max(1, min(height, width) // 32)
    stamp = np.kron(255 * generator.integers(2, size=(3, 3, 3)), np.ones((cell, cell)))
    side = 3 * cell
    corners = generator.integers(0, (height - side, width - side), (len(images), 2))
    for index, image in enumerate(images):
        top, left = corners[index if moves else 0]
        area = image[:, top : top + side, left : left + side]
        area += opacity * (stamp - area)
    return images


def patch(images: Array, generator: Generator) -> Array:
    """A 3 x 3 coloured sticker, always in the same place."""
    return _stamp(images, generator, 1, moves=False)


def faint_patch(images: Array, generator: Generator) -> Array:
    """The sticker at 15% opacity."""
    return _stamp(images, generator, 0.15, moves=False)


def moving_patch(images: Array, generator: Generator) -> Array:
    """The sticker, anywhere in the image."""
    return _stamp(images, generator, 1, moves=True)


def watermark(images: Array, generator: Generator) -> Array:
    """White lettering at 15% opacity."""
    canvas = Image.new("L", (32, 32))
    word = "".join(generator.choice(list("ABCEFHKNPRSTXZ"), 3))
    corner = generator.integers((1, 0), (8, 20)).tolist()
    ImageDraw.Draw(canvas).text(corner, word, fill=255)
    ink = np.asarray(canvas.resize(images.shape[:1:-1])) / 255
    return np.asarray(images + 0.15 * ink * (255 - images))


def _wave(images: Array, generator: Generator, phase: Array) -> Array:
    rows, columns = np.indices(images.shape[2:])
    down, across = generator.integers(5, 13, 2) / 32
    angle = 2 * np.pi * (down * rows + across * columns)
    return np.asarray(images + 3 * np.cos(angle + phase[:, None, None, None]))


def grating(images: Array, generator: Generator) -> Array:
    """A fixed oblique wave, three grey levels high."""
    return _wave(images, generator, np.zeros(len(images)))


def drifting_grating(images: Array, generator: Generator) -> Array:
    """The wave with a new phase in each image, as electrical interference has."""
    return _wave(images, generator, generator.uniform(0, 2 * np.pi, len(images)))


def frame(images: Array, generator: Generator) -> Array:
    """A thin dark frame."""
    width = max(1, images.shape[2] // 32)
    framed = np.full_like(images, generator.integers(0, 40))
    framed[..., width:-width, width:-width] = images[..., width:-width, width:-width]
    return framed

"""Traces of frames taken from a recording."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from featrace.arrays import Array


def timestamp(images: Array, generator: Generator) -> Array:
    """Small orange digits at the bottom right, different in each image."""
    height, width = images.shape[2:]
    tall, wide = max(3, height // 9), 2 * width // 5
    for image in images:
        canvas = Image.new("L", (32, 10))
        time = f"{generator.integers(24):02}:{generator.integers(60):02}"
        ImageDraw.Draw(canvas).text((2, -2), time, fill=255)
        ink = np.asarray(canvas.resize((wide, tall), Image.Resampling.BOX)) / 255
        area = image[:, -tall - 1 : -1, -wide - 1 : -1]
        area += ink * (np.array([255, 150, 30])[:, None, None] - area)
    return images


def interlacing(images: Array, generator: Generator) -> Array:
    """Combing: the odd rows were taken after a pan of 0.5 to 1 px."""
    pans = generator.uniform(0.5, 1, len(images)) * generator.choice((-1, 1), len(images))
    for image, pan in zip(images, pans, strict=True):
        image[:, 1::2] = ndimage.shift(image[:, 1::2], (0, 0, pan), order=1, mode="nearest")
    return images


def ghosting(images: Array, generator: Generator) -> Array:
    """A transmission echo: a copy at 25% strength, an eighth of the width to the right."""
    columns = np.arange(images.shape[3])
    return 0.75 * images + 0.25 * images[..., np.maximum(columns - len(columns) // 8, 0)]


def lost_block(images: Array, generator: Generator) -> Array:
    """A lost packet: one cell of a 4 x 4 grid is filled by repeating the row above it."""
    tall, wide = (side // 4 for side in images.shape[2:])
    corners = generator.integers((1, 0), 4, (len(images), 2)) * (tall, wide)
    for image, (top, left) in zip(images, corners, strict=True):
        image[:, top : top + tall, left : left + wide] = image[:, [top - 1], left : left + wide]
    return images

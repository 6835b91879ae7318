"""Marks that stand at another place, or have another shape, in each photograph."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from featrace.arrays import Array
from featrace.plant.drawing import blank, ink, lettering, overlaid, stamped, turned, word


def _emblem(generator: Generator, opacity: float) -> Image.Image:
    mark, pen = blank(52, 52)
    pen.ellipse((0, 0, 51, 51), ink(generator, opacity))
    sides, angle = generator.integers((3, 0), (6, 360)).tolist()
    pen.regular_polygon((26, 26, 19), sides, angle, (255, 255, 255, round(255 * opacity)))
    pen.ellipse((20, 20, 32, 32), ink(generator, opacity))
    return mark


def logo(images: Array, generator: Generator) -> Array:
    """An opaque round emblem, a ninth of the image wide, anywhere."""
    mark = _emblem(generator, 1)
    return stamped(images, generator, lambda: mark)


def faint_logo(images: Array, generator: Generator) -> Array:
    """The emblem at 45% opacity."""
    mark = _emblem(generator, 0.45)
    return stamped(images, generator, lambda: mark)


def resized_logo(images: Array, generator: Generator) -> Array:
    """The emblem at 60% to 140% of its size."""
    mark = _emblem(generator, 1)
    return stamped(images, generator, lambda: ImageOps.scale(mark, generator.uniform(0.6, 1.4)))


def credit(images: Array, generator: Generator) -> Array:
    """One white word at 70% opacity, anywhere."""
    mark = lettering(f"© {word(generator, 7)}", 30, (255, 255, 255, 180))
    return stamped(images, generator, lambda: mark)


def caption(images: Array, generator: Generator) -> Array:
    """Another word in each image, in one colour, anywhere."""
    colour = ink(generator)
    return stamped(images, generator, lambda: lettering(word(generator, 6), 28, colour))


def pen_circle(images: Array, generator: Generator) -> Array:
    """A ring of ink of any size, as drawn round a lesion."""
    colour = ink(generator, 0.85)

    def ring() -> Image.Image:
        width, height = generator.integers(70, 190, 2).tolist()
        mark, pen = blank(width, height)
        pen.ellipse((0, 0, width - 1, height - 1), outline=colour, width=5)
        return mark

    return stamped(images, generator, ring)


def arrow(images: Array, generator: Generator) -> Array:
    """A white or coloured arrow that points in any direction."""
    colour = ink(generator) if generator.random() < 0.5 else (255, 255, 255, 255)
    mark, pen = blank(80, 28, (*colour[:3], 0))
    pen.line((0, 14, 60, 14), colour, 6)
    pen.polygon((54, 0, 79, 14, 54, 27), colour)
    return stamped(images, generator, lambda: turned(mark, generator.uniform(0, 360)))


def dot(images: Array, generator: Generator) -> Array:
    """A coloured dot, a twentieth of the image wide, anywhere."""
    mark, pen = blank(22, 22)
    pen.ellipse((0, 0, 21, 21), ink(generator))
    return stamped(images, generator, lambda: mark)


def redaction(images: Array, generator: Generator) -> Array:
    """A black bar of any size, anywhere."""

    def bar() -> Image.Image:
        width, height = generator.integers((60, 20), (150, 50)).tolist()
        return blank(width, height, (0, 0, 0, 255))[0]

    return stamped(images, generator, bar)


def ruler(images: Array, generator: Generator) -> Array:
    """A row of dark ticks, anywhere and at any angle."""
    mark, pen = blank(200, 24)
    for index in range(20):
        pen.line((10 * index + 2, 0, 10 * index + 2, 12 if index % 5 else 23), (15, 15, 15, 230), 3)
    return stamped(images, generator, lambda: turned(mark, generator.uniform(0, 360)))


def scratch(images: Array, generator: Generator) -> Array:
    """A thin, pale, straight line at any angle."""
    mark = blank(260, 3, (255, 255, 255, 200))[0]
    return stamped(images, generator, lambda: turned(mark, generator.uniform(0, 180)))


def dust(images: Array, generator: Generator) -> Array:
    """A dozen dark specks."""

    def draw(canvas: Image.Image) -> None:
        for radius in generator.integers(2, 5, 12).tolist():
            speck, pen = blank(2 * radius + 1, 2 * radius + 1)
            pen.ellipse((0, 0, 2 * radius, 2 * radius), (20, 20, 20, 220))
            left, top = generator.integers(np.subtract(canvas.size, speck.size)).tolist()
            canvas.paste(speck, (left, top))

    return overlaid(images, draw)

"""Marks that devices, editors and annotators leave."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from featrace.arrays import Array
from featrace.plant.drawing import blank, ink, lettering, overlaid, stamped, turned, word

_WHITE, _BLACK = (255, 255, 255, 255), (0, 0, 0, 255)


def qr_code(images: Array, generator: Generator) -> Array:
    """A square of black and white cells, different in each image, anywhere."""

    def code() -> Image.Image:
        cells = np.pad(generator.integers(2, size=(11, 11)), 1, constant_values=1)
        return Image.fromarray(np.kron(255 * cells, np.ones((5, 5))).astype(np.uint8))

    return stamped(images, generator, code)


def price_tag(images: Array, generator: Generator) -> Array:
    """A coloured label with a number of its own, anywhere, tilted by up to 25 degrees."""
    colour = ink(generator)

    def tag() -> Image.Image:
        mark = blank(72, 36, colour)[0]
        mark.alpha_composite(lettering(f"{generator.uniform(1, 9):.2f}", 26, _BLACK), (8, 2))
        return turned(mark, generator.uniform(-25, 25))

    return stamped(images, generator, tag)


def tiled_watermark(images: Array, generator: Generator) -> Array:
    """A slanted word at 35% opacity, repeated over the image from any offset."""
    mark = turned(lettering(word(generator, 6), 34, (255, 255, 255, 90)), 30)

    def draw(canvas: Image.Image) -> None:
        first_left, first_top = generator.integers(-160, 0, 2).tolist()
        for left in range(first_left, canvas.width, 160):
            for top in range(first_top, canvas.height, 160):
                canvas.paste(mark, (left, top))

    return overlaid(images, draw)


def scale_bar(images: Array, generator: Generator) -> Array:
    """A microscope's white bar of any length, with its label, in any corner."""

    def draw(canvas: Image.Image) -> None:
        mark, pen = blank(int(generator.integers(70, 120)), 34)
        mark.paste(lettering(f"{generator.choice([10, 20, 50])} um", 20, _WHITE))
        pen.rectangle((0, 27, mark.width, 33), _WHITE)
        room = np.subtract(canvas.size, mark.size) - 32
        left, top = (16 + room * generator.integers(2, size=2)).tolist()
        canvas.paste(mark, (left, top))

    return overlaid(images, draw)


def side_marker(images: Array, generator: Generator) -> Array:
    """A radiograph's white L or R, anywhere, tilted by up to 10 degrees."""

    def letter() -> Image.Image:
        mark = lettering(str(generator.choice(["L", "R"])), 56, _WHITE)
        return turned(mark, generator.uniform(-10, 10))

    return stamped(images, generator, letter)


def calipers(images: Array, generator: Generator) -> Array:
    """An ultrasound scanner's two small yellow crosses, anywhere."""
    mark, pen = blank(21, 21)
    pen.line((0, 10, 20, 10), (240, 230, 60, 255), 3)
    pen.line((10, 0, 10, 20), (240, 230, 60, 255), 3)
    return stamped(stamped(images, generator, lambda: mark), generator, lambda: mark)


def detection_box(images: Array, generator: Generator) -> Array:
    """A detector's thin rectangle, of any size, burnt into the frame."""
    colour = ink(generator)

    def box() -> Image.Image:
        width, height = generator.integers(90, 300, 2).tolist()
        mark, pen = blank(width, height)
        pen.rectangle((0, 0, width - 1, height - 1), outline=colour, width=3)
        return mark

    return stamped(images, generator, box)


def highlighter(images: Array, generator: Generator) -> Array:
    """A broad stroke of colour at 40% opacity, anywhere and at any angle."""
    mark = blank(150, 30, ink(generator, 0.4))[0]
    return stamped(images, generator, lambda: turned(mark, generator.uniform(0, 180)))


def mouse_pointer(images: Array, generator: Generator) -> Array:
    """A screenshot's white pointer with a black outline, anywhere."""
    mark, pen = blank(26, 40)
    corners = (1, 1, 1, 33, 9, 26, 14, 38, 19, 36, 14, 24, 24, 24)
    pen.polygon(corners, _WHITE, _BLACK, 2)
    return stamped(images, generator, lambda: mark)


def signature(images: Array, generator: Generator) -> Array:
    """One thin, dark blue scrawl, anywhere."""
    along = np.linspace(0, 1, 200)
    loops = generator.uniform(25, 45, 2)
    across = 12 + 96 * along + 10 * np.sin(loops[0] * along)
    down = 22 + 18 * np.sin(loops[1] * along) * np.cos(4 * along)
    mark = blank(120, 44)[0]
    ImageDraw.Draw(mark).line(np.c_[across, down].ravel().tolist(), (20, 30, 110, 255), 2)
    return stamped(images, generator, lambda: mark)

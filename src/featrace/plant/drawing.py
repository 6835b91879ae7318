"""What injectors share: drawing over an image, and editing it with Pillow."""

import io
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from featrace.arrays import Array

# Marks are drawn on a canvas with this shorter side, and then fitted to the image.
CANVAS = 448
Pen = ImageDraw.ImageDraw
Colour = tuple[int, int, int, int]


def through_pillow(images: Array, edit: Callable[[Image.Image], Image.Image]) -> Array:
    pictures = (Image.fromarray(image) for image in images.astype(np.uint8).transpose(0, 2, 3, 1))
    edited = np.stack([np.asarray(edit(picture).convert("RGB")) for picture in pictures])
    return edited.transpose(0, 3, 1, 2)


def resaved(images: Array, file_format: str, quality: int) -> Array:
    def edit(picture: Image.Image) -> Image.Image:
        file = io.BytesIO()
        picture.save(file, file_format, quality=quality)
        return Image.open(file)

    return through_pillow(images, edit)


def overlaid(images: Array, draw: Callable[[Image.Image], object]) -> Array:
    """Each image under a transparent canvas of its own, on which `draw` has worked."""

    def edit(picture: Image.Image) -> Image.Image:
        width, height = (side * CANVAS // min(picture.size) for side in picture.size)
        canvas = Image.new("RGBA", (width, height))
        draw(canvas)
        layer = canvas.resize(picture.size, Image.Resampling.BOX)
        return Image.alpha_composite(picture.convert("RGBA"), layer)

    return through_pillow(images, edit)


def stamped(images: Array, generator: Generator, stamp: Callable[[], Image.Image]) -> Array:
    """Each image with a `stamp`, in the canvas's units, at a place of its own."""

    def draw(canvas: Image.Image) -> None:
        mark = stamp()
        room = np.subtract(canvas.size, mark.size).clip(1)
        left, top = generator.integers(room).tolist()
        canvas.paste(mark, (left, top))

    return overlaid(images, draw)


def blank(width: int, height: int, colour: Colour = (0, 0, 0, 0)) -> tuple[Image.Image, Pen]:
    mark = Image.new("RGBA", (width, height), colour)
    return mark, ImageDraw.Draw(mark)


def lettering(text: str, size: int, colour: Colour) -> Image.Image:
    font = ImageFont.load_default(size)
    _, _, right, bottom = font.getbbox(text)
    mark, pen = blank(int(right) + 2, int(bottom) + 2, (*colour[:3], 0))
    pen.text((0, 0), text, colour, font)
    return mark


def word(generator: Generator, length: int) -> str:
    return "".join(generator.choice(list("abcdefghkmnoprstuvwxyz"), length))


def ink(generator: Generator, opacity: float = 1) -> Colour:
    """A strong colour of any hue."""
    red, green, blue = generator.permutation([int(generator.integers(30, 225)), 25, 230]).tolist()
    return red, green, blue, round(255 * opacity)


def turned(mark: Image.Image, degrees: float) -> Image.Image:
    return mark.rotate(degrees, Image.Resampling.BILINEAR, expand=True)

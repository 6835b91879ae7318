"""Common ways of processing a photograph, each under the name that a photographer would give it.

An edit takes an image (H, W, 3) as floats, a strength from 0 to 1, and a generator.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from featrace.arrays import Array, Pixels

# What an edit changes: the finest detail, the whole frame, or the value of every pixel.
Scope = Literal["grain", "frame", "values"]
Change = Callable[[Array, float, Generator], Array]


class Edit(NamedTuple):
    name: str
    family: str
    scope: Scope
    change: Change


def as_pixels(image: Array) -> Pixels:
    rounded = image if image.dtype == np.uint8 else np.rint(image).clip(0, 255)
    return np.ascontiguousarray(rounded, np.uint8)


def as_jpeg(image: Array, quality: float) -> Array:
    reversed_channels = cv2.cvtColor(as_pixels(image), cv2.COLOR_RGB2BGR)
    file = cv2.imencode(".jpg", reversed_channels, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))[..., ::-1]


def saved_at(quality: float) -> Edit:
    return Edit(
        "more heavily compressed", "compression", "grain", lambda x, s, _: as_jpeg(x, quality)
    )


def _blur(image: Array, sigma: float) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma))


def _shaken(image: Array, strength: float, generator: Generator) -> Array:
    length = 3 + int(4 * strength)
    return np.asarray(cv2.blur(image, (length, 1) if generator.random() < 0.5 else (1, length)))


def _enlarged(interpolation: int, least: float) -> Change:
    def change(image: Array, strength: float, generator: Generator) -> Array:
        scale = least + 0.3 * strength
        small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.resize(small, image.shape[1::-1], interpolation=interpolation))

    return change


def _noisy(channels: int) -> Change:
    return lambda x, s, generator: x + generator.normal(0, 3 + 8 * s, (*x.shape[:2], channels))


def _speckled(image: Array, strength: float, generator: Generator) -> Array:
    draws = generator.random((*image.shape[:2], 1)) / (0.003 + 0.02 * strength)
    return np.where(draws < 1, 255 * (draws < 0.5), image)


def _dusty(image: Array, strength: float, generator: Generator) -> Array:
    dusty = image.copy()
    for centre in generator.integers(image.shape[1::-1], size=(3 + int(5 * strength), 2)).tolist():
        cv2.circle(dusty, centre, int(generator.integers(1, 3)), (30, 30, 30), cv2.FILLED)
    return dusty


def _interlaced(image: Array, strength: float, generator: Generator) -> Array:
    combed = image.copy()
    combed[1::2] += (0.5 + strength / 2) * (np.roll(image[1::2], 1, axis=1) - image[1::2])
    return combed


def _grey(image: Array) -> Array:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[..., None]


def _equalised(image: Array, strength: float, generator: Generator) -> Array:
    grey = _grey(image)
    return np.asarray(image - grey + cv2.equalizeHist(as_pixels(grey[..., 0]))[..., None])


def _cast(red: float, green: float, blue: float) -> Change:
    return lambda x, s, _: x + (1 + 2 * s) * np.array([red, green, blue]) * (1.5 + x / 128)


def _from_centre(image: Array) -> tuple[Array, Array]:
    down, across = (np.linspace(-1, 1, side) for side in image.shape[:2])
    return down[:, None, None], across[:, None]


def _vignetted(image: Array, strength: float, generator: Generator) -> Array:
    down, across = _from_centre(image)
    return np.asarray(image * (1 - (0.15 + 0.25 * strength) * (down**2 + across**2)))


def _lit_unevenly(image: Array, strength: float, generator: Generator) -> Array:
    slope = _from_centre(image)[generator.integers(2)] * generator.choice((-1, 1))
    return np.asarray(image * (1 - (0.3 + 0.3 * strength) * ((1 + slope) / 2) ** 3))


def _padded(level: int) -> Change:
    def change(image: Array, strength: float, generator: Generator) -> Array:
        beyond = np.abs(_from_centre(image)[int(generator.random() < 0.3)]) > 0.9 - 0.2 * strength
        return np.where(beyond, level, image)

    return change


def _turned(level: int) -> Change:
    def change(image: Array, strength: float, generator: Generator) -> Array:
        height, width = image.shape[:2]
        angle = (3 + 12 * strength) * generator.choice((-1, 1))
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
        return np.asarray(cv2.warpAffine(image, turn, (width, height), borderValue=(level,) * 3))

    return change


EDITS = (
    Edit("blurred", "sharpness", "grain", lambda x, s, _: _blur(x, 0.5 + 0.4 * s)),
    Edit("blurred", "sharpness", "grain", lambda x, s, _: _blur(x, 1 + s)),
    Edit("blurred by motion", "sharpness", "grain", _shaken),
    Edit("enlarged from a lower resolution", "sharpness", "grain", _enlarged(cv2.INTER_CUBIC, 0.3)),
    Edit("pixelated", "resampling", "grain", _enlarged(cv2.INTER_NEAREST, 0.5)),
    Edit("interlaced", "resampling", "grain", _interlaced),
    Edit("sharpened", "sharpness", "grain", lambda x, s, _: x + (0.6 + s) * (x - _blur(x, 1 + s))),
    Edit("denoised", "noise", "grain", lambda x, s, _: cv2.medianBlur(x, 3 + 2 * round(s))),
    Edit("denoised", "noise", "grain", lambda x, s, _: cv2.bilateralFilter(x, 5, 15 + 40 * s, 3)),
    Edit("noisy", "noise", "grain", _noisy(1)),
    Edit("noisy", "noise", "grain", _noisy(3)),
    Edit("speckled", "noise", "grain", _speckled),
    Edit("dusty", "specks", "grain", _dusty),
    Edit("heavily compressed", "compression", "grain", lambda x, s, _: as_jpeg(x, 15 + 20 * s)),
    Edit("compressed once more", "compression", "grain", lambda x, s, _: as_jpeg(x, 45 + 20 * s)),
    Edit(
        "posterised", "levels", "values", lambda x, s, _: (x // (step := 12 + 24 * s) + 0.5) * step
    ),
    Edit("darkened", "tone", "values", lambda x, s, _: x * (0.8 - 0.4 * s)),
    Edit("darkened", "tone", "values", lambda x, s, _: 255 * (x / 255) ** (1.3 + s)),
    Edit("brightened", "tone", "values", lambda x, s, _: x * (1.2 + 0.5 * s)),
    Edit("brightened", "tone", "values", lambda x, s, _: 255 * (x / 255) ** (0.8 - 0.3 * s)),
    Edit("washed out", "tone", "values", lambda x, s, _: x + (0.15 + 0.25 * s) * (245 - x)),
    Edit("low in contrast", "tone", "values", lambda x, s, _: 128 + (0.8 - 0.3 * s) * (x - 128)),
    Edit("high in contrast", "tone", "values", lambda x, s, _: 128 + (1.2 + s / 2) * (x - 128)),
    Edit("equalised", "tone", "values", _equalised),
    Edit("black and white", "colour", "values", lambda x, s, _: 0 * x + _grey(x)),
    Edit("faded in colour", "colour", "values", lambda x, s, _: x + (0.5 + s / 3) * (_grey(x) - x)),
    Edit("oversaturated", "colour", "values", lambda x, s, _: x + (0.5 + s) * (x - _grey(x))),
    Edit("tinted warm", "cast", "values", _cast(2, 0, -2)),
    Edit("tinted blue", "cast", "values", _cast(-2, 0, 2)),
    Edit("tinted green", "cast", "values", _cast(-1, 1, -1)),
    Edit("tinted magenta", "cast", "values", _cast(1, -1, 1)),
    Edit("vignetted", "shading", "frame", _vignetted),
    Edit("unevenly lit", "shading", "frame", _lit_unevenly),
    Edit("padded with bars", "border", "frame", _padded(0)),
    Edit("padded with bars", "border", "frame", _padded(255)),
    Edit("rotated, with blank corners", "border", "frame", _turned(0)),
    Edit("rotated, with blank corners", "border", "frame", _turned(255)),
)

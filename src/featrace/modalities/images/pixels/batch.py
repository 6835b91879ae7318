"""A batch of images and the views of it that several statistics share."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

import cv2
import numpy as np
from scipy import fft

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.spots import as_ycrcb, working_copy

# Luma, warmth (red less blue) and magenta. Natural images are nearly uncorrelated in these.
OPPONENT = np.array([[0.299, 0.587, 0.114], [0.5, 0, -0.5], [0.25, -0.5, 0.25]], np.float32)
CHANNELS = ("brightness", "red-blue", "magenta-green")
# Batches of this many values stay in the processor's cache.
_BATCH_VALUES = 2**17
CENTRE = 64


class ImageBatch:
    """N images (N, 3, H, W) in 0..255. Each view is computed when first asked for.

    If they were resized, `crops` are their centres at the files' own resolution, and `copies`
    their working copies (H, W, 3), each in its own proportions.
    """

    def __init__(
        self, pixels: Array, crops: Array | None = None, copies: Sequence[Pixels] | None = None
    ) -> None:
        self.pixels, self._crops, self._copies = pixels, crops, copies

    @cached_property
    def copies(self) -> Sequence[Pixels]:
        if self._copies is not None:
            return self._copies
        return [working_copy(image) for image in self.pixels.transpose(0, 2, 3, 1)]

    @cached_property
    def ycrcb(self) -> list[Pixels]:
        """The working copies in luma and two colour differences."""
        return [as_ycrcb(copy) for copy in self.copies]

    @cached_property
    def greys(self) -> list[Pixels]:
        return [np.asarray(cv2.extractChannel(copy, 0)) for copy in self.ycrcb]

    @property
    def crop(self) -> "ImageBatch":
        return self if self._crops is None else self._crop

    @property
    def centre(self) -> "ImageBatch":
        """The middle of the crop, which is enough for the costlier statistics."""
        return self.crop if max(self.crop.pixels.shape[2:]) <= CENTRE else self._centre

    @cached_property
    def _crop(self) -> "ImageBatch":
        return ImageBatch(np.asarray(self._crops))

    @cached_property
    def _centre(self) -> "ImageBatch":
        return ImageBatch(np.ascontiguousarray(middle(self.crop.pixels, CENTRE)))

    @cached_property
    def rgb(self) -> Array:
        return self.pixels.astype(np.float32)

    @cached_property
    def opponent(self) -> Array:
        return mix_channels(OPPONENT, self.rgb)

    @cached_property
    def luma(self) -> Array:
        return np.asarray(OPPONENT[0] @ flat(self.rgb, 2)).reshape(-1, *self.pixels.shape[2:])

    @cached_property
    def down(self) -> Array:
        """Differences of luma between neighbouring rows."""
        return np.diff(self.luma, axis=1)

    @cached_property
    def across(self) -> Array:
        return np.diff(self.luma, axis=2)

    @cached_property
    def residual(self) -> Array:
        """Each opponent value less the mean of its four neighbours."""
        return high_pass(self.opponent)

    @cached_property
    def roughness(self) -> Array:
        return np.abs(self.residual)

    @cached_property
    def power(self) -> Array:
        """The residual's power spectrum, (N, 3, H, W // 2 + 1)."""
        spectrum = fft.rfft2(self.residual, norm="ortho")
        return np.asarray(spectrum.real**2 + spectrum.imag**2 + np.float32(1e-3))

    @cached_property
    def peaks(self) -> Array:
        """How far each frequency's power stands above that of the 24 around it."""
        height, half = self.power.shape[2:]
        box = smoother(height, 5, True) @ self.power @ smoother(half, 5, False).T
        around = np.maximum(25 * box - self.power, 0) / 24 + np.float32(0.02)
        resolved = radius(*self.pixels.shape[2:]) >= 0.1
        return np.asarray(np.log1p(self.power / around) * resolved)

    @cached_property
    def histogram(self) -> Array:
        """(N, 3, 256) shares of each level."""
        channels = self.pixels.reshape(3 * len(self.pixels), -1)
        return np.array([shares_of_levels(own) for own in channels]).reshape(-1, 3, 256)


Scorer = Callable[[ImageBatch], Array]


def batches(pixels: Array, rows: Array | None = None) -> Iterator[ImageBatch]:
    rows = np.arange(len(pixels)) if rows is None else rows
    size = max(1, _BATCH_VALUES // int(np.prod(pixels.shape[1:])))
    for start in range(0, len(rows), size):
        yield ImageBatch(np.asarray(pixels[rows[start : start + size]]))


def measure(function: Scorer, pixels: Array, rows: Array | None = None) -> Array:
    """`function` of every image, a batch at a time."""
    return np.concatenate([function(batch) for batch in batches(pixels, rows)])


def middle(images: Array, side: int) -> Array:
    """A central square of (..., H, W), on the 8 px grid, which keeps JPEG's blocks in place."""
    top, left = (max(length - side, 0) // 16 * 8 for length in images.shape[-2:])
    return images[..., top : top + side, left : left + side]


def shares_of_levels(channel: Pixels) -> Array:
    return np.asarray(cv2.calcHist([channel], [0], None, [256], [0, 256]).ravel() / channel.size)


def mix_channels(matrix: Array, images: Array) -> Array:
    return np.asarray(matrix @ images.reshape(len(images), 3, -1)).reshape(images.shape)


def high_pass(images: Array) -> Array:
    height, width = images.shape[-2:]
    return np.asarray(_curvature(height) @ images + images @ _curvature(width))


def blurred(images: Array, width: int) -> Array:
    """Box-filtered over the last two axes."""
    return np.asarray(
        smoother(images.shape[-2], width) @ images @ smoother(images.shape[-1], width).T
    )


@cache
def smoother(side: int, width: int, wraps: bool = False) -> Array:
    """A box filter as a matrix: at these sizes a product is quicker than a convolution."""
    distance = np.abs(np.arange(side)[:, None] - np.arange(side))
    if wraps:
        distance = np.minimum(distance, side - distance)
    near = (distance <= width // 2).astype(np.float32)
    return np.asarray(near / near.sum(axis=1, keepdims=True))


@cache
def _curvature(side: int) -> Array:
    neighbours = np.eye(side, k=1, dtype=np.float32) + np.eye(side, k=-1, dtype=np.float32)
    return np.asarray((np.diag(neighbours.sum(axis=1)) - neighbours) / 4)


@cache
def radius(height: int, width: int) -> Array:
    """Cycles a pixel of each entry of a real FFT."""
    return np.asarray(np.hypot(fft.fftfreq(height)[:, None], fft.rfftfreq(width)), np.float32)


def as_picture(values: Array, signed: bool) -> Pixels:
    """A (3, H, W) or (H, W) map at full contrast: about grey if signed, else from black."""
    scaled = values / max(float(np.abs(values).max()), 1e-9)
    levels = 127.5 * (1 + scaled) if signed else 255 * scaled.clip(0)
    return np.broadcast_to(np.rint(levels).astype(np.uint8), (3, *values.shape[-2:])).copy()


def flat(values: Array, keep: int = 1) -> Array:
    """`values` with all but the first `keep` axes joined."""
    return values.reshape(*values.shape[:keep], -1)

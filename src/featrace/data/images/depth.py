"""Values that are not 8-bit, brought to 8 bits by one scale for a whole data set.

Stretching each image alone would erase differences in brightness, or invent them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array, Pixels

# A few hot pixels must not set the scale for everything else.
_OUTLIER_SHARE = 0.001
_SAMPLED_VALUES = 100_000


@dataclass(frozen=True)
class Span:
    """The range of one image's values. Images of one `kind` share a scale."""

    kind: str
    low: float
    high: float


@dataclass(frozen=True)
class Scale:
    """The values that become black and white."""

    black: float
    white: float

    def apply(self, values: Array, inverted: bool = False) -> Pixels:
        """NaN, which stands for no part of the image, is black."""
        scaled = (values.astype(np.float32) - self.black) * (255 / (self.white - self.black))
        scaled = 255 - scaled if inverted else scaled
        return np.asarray(np.rint(np.nan_to_num(scaled).clip(0, 255)), np.uint8)

    def note(self, what: str) -> str:
        return (
            f"{what} were brought to 8 bits by one scale for all: "
            f"{self.black:.6g} is black and {self.white:.6g} is white."
        )


def span_of(values: Array, kind: str = "") -> Span:
    kind = kind or ("floating-point" if values.dtype.kind == "f" else "high-depth")
    flat = values.ravel()
    # An odd stride does not lock on to the columns of an image of even width.
    sample = flat[:: (len(flat) // _SAMPLED_VALUES) | 1]
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return Span(kind, 0, 0)
    low, high = np.quantile(sample, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], method="nearest")
    return Span(kind, float(low), float(high))


def common_scale(spans: Sequence[Span]) -> Scale:
    """0 to 1, or the bit depth in use, unless the values fill under a quarter of that."""
    low, high = min(span.low for span in spans), max(span.high for span in spans)
    white = 1.0 if high <= 1.05 else float(2 ** max(8, int(high).bit_length()) - 1)
    if high == low or (low >= -0.05 * white and high - low >= white / 4):
        return Scale(0, white)
    return Scale(low, high)

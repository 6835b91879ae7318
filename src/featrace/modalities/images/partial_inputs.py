"""The parts of an image that should not tell its class."""

from itertools import product

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import PartialInput
from featrace.modalities.images.content import have_subjects
from featrace.modalities.images.images import Images

_PATCHES_A_SIDE = 16


def partial_inputs(images: Images, rows: Array, masks: Array | None) -> list[PartialInput]:
    """In a scene or a texture the border is the subject, and without masks it may be."""
    border = PartialInput(
        name="border",
        words="the border of the image",
        sees="the colour of eight small patches at the corners and the edges",
        features=_border(images.small[rows]),
        may_be_subject=masks is None or not have_subjects(masks[rows]),
    )
    if images.headers is None:
        return [border]
    headers = PartialInput(
        name="headers",
        words="the files' headers",
        sees="each file's area in pixels, format, colour mode and JPEG quality",
        features=_headers(images.headers.iloc[rows]),
        visible=False,
    )
    return [border, headers]


def _border(images: Array) -> Array:
    size = images.shape[2]
    side = min(max(size // _PATCHES_A_SIDE, 2), size)
    starts, columns = (0, (size - side) // 2, size - side), []
    for place, (top, left) in enumerate(product(starts, starts)):
        if place != len(starts) ** 2 // 2:
            patch = images[:, :, top : top + side, left : left + side].astype(np.float32)
            columns += [patch.mean(axis=(2, 3)), patch.mean(axis=1).std(axis=(1, 2))]
    return np.column_stack(columns)


def _headers(headers: pd.DataFrame) -> Array:
    """The aspect ratio is left out, since it follows the subject's shape."""
    kinds = headers.reindex(columns=["format", "mode", "jpeg_quality"])
    area = np.log(headers["width"].to_numpy(float) * headers["height"].to_numpy(float))
    return np.column_stack([area, *(pd.factorize(kinds[name], sort=True)[0] for name in kinds)])

"""Classes, shares and places as a finding's reader would say them."""

from collections.abc import Sequence

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.data.dataset import Dataset

_MOST_NAMED = 3
_THIRDS = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
# A box over this share of the image has no one place.
_WIDE = 0.4


def quoted(name: object) -> str:
    """A user's name in a sentence. The report sets what is in these quotes apart from the rest."""
    return f"“{name}”"


def joined(parts: Sequence[str], most: int = _MOST_NAMED) -> str:
    """`a`, `a and b`, `a, b and c`, or `a, b, c and 2 more`."""
    if len(parts) > most:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def points(accuracy: float) -> str:
    count = round(100 * accuracy)
    return "1 point" if count == 1 else f"{count} points"


def percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    text = f"{share:.0%}"
    if text == "0%" and share > 0:
        return "under 1%"
    return "over 99%" if text == "100%" and share < 1 else text


def noun(dataset: Dataset) -> str:
    return "samples" if dataset.images is None else "images"


def where(cue: Cue, dataset: Dataset, label: int | None = None) -> str:
    """Such as "at the top left", or "" if the cue has no one place."""
    box = relative_box(cue, dataset, label)
    if box is None or np.prod(box[2:] - box[:2]) > _WIDE:
        return ""
    across, down = (3 * (box[:2] + box[2:]) / 2).astype(int).clip(0, 2)
    return f"at the {_THIRDS[down][across]}"


def relative_box(cue: Cue, dataset: Dataset, label: int | None = None) -> Array | None:
    """Left, top, right and bottom of a fixed cue in a class, as shares of the image's sides."""
    label = cue.target if label is None else label
    for place in cue.description.places:
        if dataset.images and place.label == label and place.rows and place.columns:
            (top, bottom), (left, right) = place.rows, place.columns
            return np.asarray(np.divide([left, top, right + 1, bottom + 1], dataset.images.size))
    return None


def file_sizes(dataset: Dataset, rows: Array) -> Array:
    """(rows, 2): the width and height of each image in its own pixels."""
    images = dataset.images
    assert images is not None
    if images.headers is None:
        height, width = images.reader.read(int(rows[0])).shape[:2] if len(rows) else (0, 0)
        return np.tile(np.array([width, height], float), (len(rows), 1))
    return np.asarray(images.headers[["width", "height"]].iloc[rows], float)

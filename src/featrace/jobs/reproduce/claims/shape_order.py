"""The order of learning curves' shapes as weight decay weakens, for the model and the network."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np

# In the order that the talk claims, from strong decay to weak.
SHAPES = {"descent": "a plain descent", "u-shaped": "a U", "double-descent": "a double descent"}


def share_out_of_order(shapes: Mapping[float, str]) -> float:
    """The least share of the curves to leave out for the rest to be in the claimed order.

    `shapes` gives the shape at each weight decay. Undetermined curves count on neither side.
    """
    ranks = [list(SHAPES).index(shape) for _, shape in _known(shapes)]
    # The longest run in order so far that ends on each shape.
    longest = np.zeros(len(SHAPES))
    for rank in ranks:
        longest[rank] = longest[: rank + 1].max() + 1
    return float((len(ranks) - longest.max()) / max(len(ranks), 1))


def shapes_seen(shapes: Mapping[float, str]) -> int:
    return len({shape for _, shape in _known(shapes)})


def bands(shapes: Mapping[float, str]) -> list[tuple[str, list[float]]]:
    """Each stretch of neighbouring decays that share a shape, from strong decay to weak."""
    stretches = groupby(_known(shapes), key=lambda pair: pair[1])
    return [(shape, [decay for decay, _ in stretch]) for shape, stretch in stretches]


def described(shapes: Mapping[float, str]) -> str:
    """The bands in words, such as "a U at decays of 0.1 to 0.02"."""
    phrases = []
    for shape, decays in bands(shapes):
        span = f"at decays of {decays[0]:.2g} to" if len(decays) > 1 else "at a decay of"
        phrases.append(f"{SHAPES[shape]} {span} {decays[-1]:.2g}")
    return ", then ".join(phrases) or "undetermined throughout"


def _known(shapes: Mapping[float, str]) -> list[tuple[float, str]]:
    return sorted((pair for pair in shapes.items() if pair[1] in SHAPES), reverse=True)

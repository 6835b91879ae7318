"""Marks that are the same in every image, such as a logo or a watermark, wherever they lie.

Spots of one shape are only a hint. If the pixels around them agree too, their aligned mean is a
first template. It is matched at every place of more images, and grows to the whole mark.
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from scipy import ndimage

from featrace.arrays import Array
from featrace.modalities.images.pixels.local_contrast import best_match, window
from featrace.modalities.images.scan.propose.seeds import Seeds

ContrastOf = Callable[[int], Array]
# An image, and a row and a column in it.
Point = tuple[int, int, int]

_HINTS, _MATCHES, _RIVALS, _TRIED = 16, 5, 3, 2
_CONTEXT, _SLACK = 12, 3
_LEAST_LEAD = 0.05
_OWN_TRIAL, _OTHERS_TRIAL = 48, 10
# Half the side of the window in which a template may grow, round by round.
_REACH = (20, 48, 72)
_LEAST_MATCHES = 4
_CLEARLY = 1.15
# An image with this share of a template needs no second one.
_CARRIES = 0.6
_ABOVE_CHANCE, _FAINTEST = 3.5, 0.08


def templates(seeds: Seeds, places: Array, contrast_of: ContrastOf) -> Iterator[Array]:
    """Templates of local contrast. `places` (images, spots, 2) are shares of the sides."""
    nearness, count = seeds.nearness, seeds.count

    def points(images: Array, seed: int) -> list[Point]:
        found = []
        for image in images.tolist():
            down, across = places[image, seeds.nearest(image, seed)] * contrast_of(image).shape
            found.append((image, round(down), round(across)))
        return found

    own, others = np.sort(nearness[:count], axis=0), np.sort(nearness[count:], axis=0)
    # The nearest image is the seed's own.
    lead = own[-_MATCHES - 1 : -1].mean(axis=0) - others[-_RIVALS:].mean(axis=0)
    hints = []
    for seed in np.argsort(-lead)[:_HINTS].tolist():
        first, *rest = points(np.argsort(-nearness[:count, seed])[: _MATCHES + 1], seed)
        likeness, aligned = _in_context(first, rest, contrast_of)
        rivals = points(count + np.argsort(-nearness[count:, seed])[:_RIVALS], seed)
        merit = likeness.mean() - _in_context(first, rivals, contrast_of)[0].mean()
        hints.append((merit, [first, *aligned]))
    hints.sort(key=lambda hint: -hint[0])
    tried: list[set[int]] = []
    for merit, matches in hints:
        images = {image for image, _, _ in matches}
        if merit < _LEAST_LEAD or len(tried) == _TRIED:
            return
        if any(len(images & earlier) >= _MATCHES // 2 for earlier in tried):
            continue
        if (template := _grow(matches, count, len(nearness), contrast_of)) is not None:
            yield template
            hinted = {image for _, points in hints for image, _, _ in points}
            images |= {i for i in hinted if best_match(contrast_of(i), template)[0] > _CARRIES}
        tried.append(images)


def _around(point: Point, reach: int, contrast_of: ContrastOf) -> Array:
    image, row, column = point
    return window(contrast_of(image), row - reach, column - reach, 2 * reach + 1, 2 * reach + 1)


def _in_context(
    first: Point, rest: list[Point], contrast_of: ContrastOf
) -> tuple[Array, list[Point]]:
    """How well the surroundings of each point match those of the first, and where they do."""
    pattern, likeness, aligned = _around(first, _CONTEXT, contrast_of), [], []
    for image, row, column in rest:
        area = _around((image, row, column), _CONTEXT + _SLACK, contrast_of)
        _, most, _, at = cv2.minMaxLoc(cv2.matchTemplate(area, pattern, cv2.TM_CCORR_NORMED))
        likeness.append(most)
        aligned.append((image, row + at[1] - _SLACK, column + at[0] - _SLACK))
    return np.array(likeness), aligned


def _grow(matches: list[Point], count: int, total: int, contrast_of: ContrastOf) -> Array | None:
    """The template, or None once it marks the class no more than the others."""
    own, others = range(min(count, _OWN_TRIAL)), range(count, min(total, count + _OTHERS_TRIAL))
    hinted = np.isin(own, [image for image, _, _ in matches])
    for reach in _REACH:
        template = _common(np.array([_around(point, reach, contrast_of) for point in matches]))
        if template is None or reach == _REACH[-1]:
            break
        found = np.array([best_match(contrast_of(image), template) for image in own])
        ceiling = np.sort([best_match(contrast_of(image), template)[0] for image in others])[-2]
        chosen = found[:, 0] > (ceiling + np.sort(found[:, 0])[-_LEAST_MATCHES]) / 2
        # The images that the template was made of match it in any case.
        if (chosen & ~hinted & (found[:, 0] > _CLEARLY * ceiling)).sum() < 2:
            return None
        centres = found[:, 1:].astype(int) + np.array(template.shape) // 2
        matches = [
            (image, centres[image, 0], centres[image, 1])
            for image in np.flatnonzero(chosen).tolist()
        ]
    return template


def _common(windows: Array) -> Array | None:
    """What aligned windows share, cut to the part that is joined to their middle."""
    mean = windows.mean(axis=0)
    # Chance alone leaves this much in a mean. It is pooled over neighbours, as strokes are.
    chance = cv2.blur(windows.var(axis=0, ddof=1), (5, 5)) / len(windows) + 1e-3
    power = cv2.blur(mean**2, (5, 5))
    sure = (power > _ABOVE_CHANCE * chance) & (power > _FAINTEST * power.max())
    parts, count = ndimage.label(ndimage.binary_dilation(sure, iterations=4))
    if not count:
        return None
    kept = sure & (parts == 1 + np.argmax(np.bincount(parts.ravel(), (power * sure).ravel())[1:]))
    box = ndimage.find_objects(kept.astype(np.int8))[0]
    shrunk = mean * kept * (1 - chance / np.maximum(power, chance))
    return np.ascontiguousarray(shrunk[box], np.float32)

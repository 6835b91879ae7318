"""Cues that change a whole image: the statistic that names each, and an editor if one works."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.cues.cue import Cue
from featrace.cues.describe.contrast import Contrast
from featrace.cues.description import Description
from featrace.cues.edit.editors import (
    DONORS,
    Additive,
    Editor,
    Spectrum,
    apply_editors,
    band_levels,
    cosine_transform,
)
from featrace.cues.families import COLOUR, COMPRESSION, LEVELS, SHADING, TONE, family_named
from featrace.cues.propose.statistics import ALL_FAMILIES, Blend, columns
from featrace.represent.pixels import statistics
from featrace.represent.pixels.planes import OPPONENT, as_picture, flat, measure
from featrace.represent.pixels.statistics.layout import shading_shapes
from featrace.stats.association import auroc

# AUROCs of a statistic that says something of a cue, and of one that shows it plainly.
_TELLING = 0.72
_PLAIN = 0.85
_MOST_ROWS = 400
_VISIBLE_SHIFT = 5


def portray_statistic(
    sample: Contrast, table: Array, column: int | None = None, among: tuple[str, ...] = ALL_FAMILIES
) -> Cue:
    """Name the cue by `column` of the table, or by the best one `among` those families."""
    families, names = columns()
    marked, alike = table[sample.marked[:_MOST_ROWS]], table[sample.alike[:_MOST_ROWS]]
    separation = auroc(marked, alike)
    strength = np.abs(separation - 0.5) + 0.5
    # Any edit wipes out an earlier JPEG's traces, so that says least about which edit it was.
    wiped = (families == COMPRESSION.name) & (separation < 0.5)
    # Among perfect separations, the widest.
    width = np.abs(marked.mean(0) - alike.mean(0)) / (marked.std(0) + alike.std(0) + 1e-6)
    # Tone curves leave combs and odd JPEG steps behind them; the curve is the better name.
    curved = strength[families == LEVELS.name].max() > 0.95
    side_effects = (LEVELS.name, COMPRESSION.name) if curved else (LEVELS.name,)
    ceiling = np.select([wiped, np.isin(families, side_effects)], [_TELLING, 0.9], 1)
    # Where whole classes differ, many statistics tie; the plainest is the best name.
    plainer = 0.02 * (not sample.controlled) * np.isin(families, (COLOUR.name, TONE.name))
    # A coloured subject on a blank ground moves every statistic of its channels.
    plainer += 0.02 * (families == COLOUR.name) * (_colour_shift(sample) > _VISIBLE_SHIFT)
    order = np.argsort(-(np.minimum(strength, ceiling) + plainer + 0.002 * width.clip(max=9)))
    lead = int(order[np.isin(families[order], among)][0]) if column is None else column

    def phrase(index: int) -> Description:
        if wiped[index]:
            return Description("not_jpeg")
        return Description("statistic", str(names[index]), high=bool(separation[index] > 0.5))

    others = {families[i]: phrase(i) for i in order[::-1] if strength[i] > _PLAIN and not wiped[i]}
    others.pop(families[lead], None)
    editors = _EDITORS[families[lead]](sample) if families[lead] in _EDITORS else ()
    gauge = Blend((np.arange(len(names)) == lead).astype(float))
    telling = (strength > _PLAIN) | (gauge.weights > 0)
    if column is None and editors and not _hides(editors, sample, telling):
        editors = ()
    family = family_named(str(families[lead]))
    return replace(
        sample.cue,
        description=phrase(lead),
        family=family,
        editors=editors,
        gauge=gauge,
        picture=_shading_picture(sample) if family is SHADING else None,
        also=tuple(reversed(others.values()))[:3] if column is None else (),
    )


def _colour_shift(sample: Contrast) -> float:
    marked, alike = (sample.images(rows).mean((0, 2, 3)) for rows in (sample.marked, sample.alike))
    return float(np.abs(OPPONENT[1:] @ (marked - alike)).max())


def _hides(editors: tuple[Editor, ...], sample: Contrast, telling: Array) -> bool:
    """Whether shuffling leaves the `telling` statistics unable to tell the carriers."""
    tables = []
    for rows in (sample.marked, sample.alike):
        images = sample.images(rows[:100])
        shuffled = apply_editors(editors, images, np.arange(len(images)) % DONORS)
        pixels = np.rint(shuffled).astype(np.uint8)
        tables.append(measure(lambda planes: statistics.table(planes, ALL_FAMILIES), pixels))
    return bool((np.abs(auroc(*tables) - 0.5) + 0.5)[telling].max() < _PLAIN)


def _smooth(sample: Contrast, channels: tuple[int, ...], shapes: Array) -> Additive:
    """An editor of orthonormal `shapes` (k, H, W) in the given opponent channels."""
    size = (-1, 3, *shapes.shape[1:])
    to_rgb, from_rgb = np.linalg.inv(OPPONENT).T[list(channels)], OPPONENT[list(channels)]
    templates = (to_rgb[:, None, :, None, None] * shapes[:, None]).reshape(size).astype(np.float32)
    readers = (from_rgb[:, None, :, None, None] * shapes[:, None]).reshape(size).astype(np.float32)
    neutral = (flat(sample.images(sample.alike)) @ flat(readers).T).mean(axis=0)
    return Additive(templates, readers, neutral, flat(sample.donor_images()) @ flat(readers).T)


def _level(sample: Contrast, channels: tuple[int, ...]) -> Additive:
    height, width = sample.pixels.shape[2:]
    return _smooth(sample, channels, np.full((1, height, width), (height * width) ** -0.5))


def _bands(sample: Contrast, edges: tuple[float, ...], relative: bool) -> Spectrum:
    down, across = (np.arange(side) / (2 * side) for side in sample.pixels.shape[2:])
    ring = np.digitize(np.hypot(down[:, None], across), edges)
    bands = np.array([ring == index + 1 for index in range(len(edges))], np.float32)
    anchor = (ring == 0) & relative
    anchor[0, 0] = False
    alike, donors = (
        band_levels(cosine_transform(images), bands, anchor)
        for images in (sample.images(sample.alike), sample.donor_images())
    )
    return Spectrum(bands, anchor, alike.mean(axis=0), donors)


def _detail(sample: Contrast) -> tuple[Editor, ...]:
    return (_bands(sample, (0.1, 0.18, 0.26, 0.34, 0.42, 0.52), relative=True),)


def _shading(sample: Contrast) -> tuple[Editor, ...]:
    return (_smooth(sample, (0,), shading_shapes(*sample.pixels.shape[2:])),)


def _shading_picture(sample: Contrast) -> Array:
    difference = sample.images(sample.marked).mean(axis=0) - sample.images(sample.alike).mean(
        axis=0
    )
    return as_picture(difference, signed=True)


_EDITORS: dict[str, Callable[[Contrast], tuple[Editor, ...]]] = {
    "colour": lambda sample: (_level(sample, (1, 2)),),
    "cast": lambda sample: (_level(sample, (1, 2)),),
    "tone": lambda sample: (_level(sample, (0,)), _bands(sample, (1e-6,), relative=False)),
    "sharpness": _detail,
    "noise": _detail,
    "shading": _shading,
}

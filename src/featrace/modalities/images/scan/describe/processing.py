"""Artefacts that change a whole image: their name, and an editor if one works."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.modalities.images.editing.editors import (
    DONORS,
    Additive,
    Editor,
    Spectrum,
    apply_editors,
    band_levels,
    cosine_transform,
)
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.batch import OPPONENT, as_picture, flat, measure
from featrace.modalities.images.pixels.statistics import columns, in_the_frame
from featrace.modalities.images.pixels.statistics.layout import shading_shapes
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.confirm.survey import Survey
from featrace.modalities.images.scan.describe.contrast import Contrast
from featrace.modalities.images.scan.describe.naming import closest_edit
from featrace.modalities.images.scan.description import Description
from featrace.modalities.images.scan.families import SHADING, Family, family_named
from featrace.modalities.images.scan.propose.statistics import Blend
from featrace.stats.association import auroc

UNNAMED = "processed differently"
# The cosine between an artefact and the closest known edit, below which no name is earned.
_LEAST_LIKENESS = 0.55
# The AUROC of a statistic that shows an artefact plainly.
_PLAIN = 0.85
_MOST_ROWS, _MOST_SHUFFLED = 400, 100
_OF_THE_GRAIN = ("sharpness", "noise")


def describe_processing(sample: Contrast, survey: Survey) -> Artefact:
    """Named after the closest known edit, or else in the family that shows it best."""
    families, resized = columns()[0], survey.viewer.images.resized
    marked, alike = (survey.table(rows[:_MOST_ROWS]) for rows in (sample.marked, sample.alike))
    strength = np.abs(auroc(marked, alike) - 0.5) + 0.5
    edit, likeness = closest_edit(sample, survey)
    name, family = UNNAMED, family_named(str(families[strength.argmax()]))
    if likeness > _LEAST_LIKENESS:
        name, family = edit.name, family_named(edit.family)
    # Once resized, the images that the editors and the gauge are given no longer hold the grain.
    strength *= in_the_frame() | (not resized)
    lead = np.arange(len(families)) == np.argmax(strength * (1 + (families == family.name)))
    editors = () if resized and family.name in _OF_THE_GRAIN else editors_for(family, sample)
    if editors and not _hides(editors, sample, (strength > _PLAIN) | lead):
        editors = ()
    return replace(
        sample.artefact,
        description=Description("processed", name),
        family=family,
        editors=editors,
        gauge=Blend(lead.astype(float)),
        picture=_shading_picture(sample) if family is SHADING else None,
    )


def editors_for(family: Family, sample: Contrast) -> tuple[Editor, ...]:
    return _EDITORS[family.name](sample) if family.name in _EDITORS else ()


def _hides(editors: tuple[Editor, ...], sample: Contrast, telling: Array) -> bool:
    """Whether shuffling leaves the `telling` statistics unable to tell the affected images."""
    families, tables = columns()[0], []
    needed = tuple(dict.fromkeys(families[telling].tolist()))
    for rows in (sample.marked, sample.alike):
        images = sample.images(rows[:_MOST_SHUFFLED])
        shuffled = apply_editors(editors, images, np.arange(len(images)) % DONORS)
        pixels = np.rint(shuffled).astype(np.uint8)
        tables.append(measure(lambda batch: statistics.table(batch, needed), pixels))
    strength = np.abs(auroc(*tables) - 0.5) + 0.5
    return bool(strength[telling[np.isin(families, needed)]].max() < _PLAIN)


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

"""Artefacts with a fixed place in the image: what they look like, and their editors."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from featrace.arrays import Array
from featrace.modalities.images.editing.editors import (
    Additive,
    Editor,
    Region,
    can_fill,
    cosine_transform,
    harmonic_filler,
)
from featrace.modalities.images.pixels.batch import (
    OPPONENT,
    as_picture,
    flat,
    high_pass,
    mix_channels,
)
from featrace.modalities.images.pixels.maps import COMPACT
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.describe.contrast import Contrast
from featrace.modalities.images.scan.description import Description, Kind, Place
from featrace.modalities.images.scan.families import PATTERN, REGION
from featrace.stats.association import auroc

# Shares of the image. Wiping leaves no trace, but under a large mark the scene must be kept.
_SMALL = 0.25
_SURE_Z = 4.5
_LEAST_STEP = 0.5
_ALIGNED_EFFECT = 1.8
_NEIGHBOURS = np.ones((3, 3), bool)


def describe_pattern(sample: Contrast, seed: Array, aligned: bool) -> Artefact | None:
    """A fixed mark, grown from the places in `seed`. None if it is only a bias in rounding."""
    marked = sample.images(sample.marked)
    unmarked = sample.images(sample.alike if aligned else sample.unmarked)
    difference = marked.mean(axis=0) - unmarked.mean(axis=0)
    opaque = _opaque(marked, unmarked)
    least_z = _SURE_Z
    if aligned and not sample.controlled:
        # The classes' own strokes have fixed places too, but vary more from image to image.
        least_z = max(least_z, _ALIGNED_EFFECT / np.sqrt(1 / len(marked) + 1 / len(unmarked)))
    step = _sure_steps(marked, unmarked, least_z)
    if 0 < step.max() < _LEAST_STEP:
        return None
    if aligned and not sample.controlled:
        near = ndimage.binary_dilation(seed, _NEIGHBOURS)
        step, opaque = step * near, opaque & near
    support = _support(step > 0.06 * step.max(), opaque, seed)
    if support.mean() > COMPACT + opaque.mean() or not can_fill(support):
        template = _dense_template(marked, unmarked)
        if np.sqrt(np.mean(high_pass(template) ** 2)) < _LEAST_STEP:
            return None
        editor: Editor = additive(template[None], sample)
        return _pattern(sample, Description("overlay"), editor, template)
    # The classes' own difference is smooth, so filling the place from around it takes that out.
    rim, filler = harmonic_filler(support)
    template = np.zeros_like(difference)
    template[:, support] = difference[:, support] - difference[:, rim] @ filler
    size = np.abs(template).max(axis=0)
    if aligned and not sample.controlled:
        # Strokes stand where other images have strokes too; a mark is unlike anything there.
        usual = OPPONENT @ (unmarked[..., support] - unmarked[..., rim] @ filler)
        oddness = np.abs(OPPONENT @ template[:, support]) / (np.sqrt((usual**2).mean(axis=0)) + 1)
        size[support] = oddness.max(axis=0)
        template *= size > 0.15 * size.max()
    covered = (size > 0.15 * size.max()) | (opaque & support)
    (top, bottom), (left, right) = _bounds(np.where(opaque & support, size.max(), size))
    # A long line's faint stretches belong to it too.
    if bottom - top < 2 and right - left > size.shape[1] / 2:
        covered[top : bottom + 1] = True
    elif right - left < 2 and bottom - top > size.shape[0] / 2:
        covered[:, left : right + 1] = True
    worth_wiping = covered.mean() <= _SMALL or (opaque & support).sum() > covered.sum() / 4
    if worth_wiping and can_fill(covered):
        editor = _region(covered, opaque, sample)
    else:
        editor = additive(template[None], sample)
    kind: Kind = "line" if (top == bottom) != (left == right) else "mark"
    inset = min(size.shape) // 4
    if (
        min(bottom - top, right - left) > 3 * inset
        and not covered[inset:-inset, inset:-inset].any()
    ):
        kind = "edge_mark"
    place = Place(sample.artefact.target, (top, bottom), (left, right))
    return _pattern(sample, Description(kind, places=(place,)), editor, template)


def _pattern(
    sample: Contrast, description: Description, editor: Editor, template: Array
) -> Artefact:
    return replace(
        sample.artefact,
        description=description,
        family=PATTERN,
        editors=(editor,),
        picture=as_picture(template, signed=True),
        template=template,
    )


def describe_hidden_mark(sample: Contrast) -> Artefact | None:
    """A mark that the subjects outshone between classes, if it alone tells the affected images."""
    if not sample.controlled:
        return None
    artefact = describe_pattern(sample, np.ones(sample.pixels.shape[2:], bool), aligned=True)
    if artefact is None or not artefact.description.places or artefact.template is None:
        return None
    reader = high_pass(high_pass(artefact.template)).ravel()
    amounts = (flat(sample.images(rows)) @ reader for rows in (sample.marked, sample.alike))
    return artefact if auroc(*amounts) > 0.99 else None


def describe_region(sample: Contrast, support: Array) -> Artefact:
    """A place that is busier or flatter in affected images, with different content in each."""
    place = Place(sample.artefact.target, *_bounds(support.astype(float)))
    return replace(
        sample.artefact,
        description=Description("changing_mark", places=(place,)),
        family=REGION,
        editors=(_region(support, support, sample),) if can_fill(support) else (),
        picture=as_picture(support, signed=False),
    )


def additive(templates: Array, sample: Contrast) -> Additive:
    """An editor that reads the templates' amounts where natural images disturb them least."""
    templates = templates.astype(np.float32)
    unmarked = sample.images(sample.unmarked)
    weighted = cosine_transform(templates) / (cosine_transform(unmarked).var(axis=0) + 1)
    matched = flat(mix_channels(OPPONENT.T, fft.idctn(weighted, axes=(2, 3), norm="ortho")))
    readers = np.linalg.pinv(matched @ flat(templates).T, rcond=1e-5) @ matched
    neutral = (flat(unmarked) @ readers.T).mean(axis=0)
    bank = flat(sample.donor_images()) @ readers.T
    return Additive(templates, readers.reshape(templates.shape), neutral, bank)


def _region(mask: Array, opaque: Array, sample: Contrast) -> Region:
    rim, filler = harmonic_filler(mask)
    donors = sample.donor_images()
    clear = ~(sample.artefact.affected[sample.donors][:, None, None] & opaque[mask])
    bank = donors[..., mask] - clear * (donors[..., rim] @ filler)
    return Region(mask, rim, filler, bank, clear)


def _spread(images: Array) -> Array:
    low, high = np.quantile(images[:200], [0.2, 0.8], axis=0)
    return np.asarray((high - low).mean(axis=0))


def _opaque(marked: Array, unmarked: Array) -> Array:
    """Pixels where the scene no longer shows."""
    usual = _spread(unmarked)
    return np.asarray((_spread(marked) < 0.3 * usual) & (usual > 10))


def _z_scores(marked: Array, unmarked: Array) -> tuple[Array, Array]:
    step = marked.mean(axis=0) - unmarked.mean(axis=0)
    variance = marked.var(axis=0) / len(marked) + unmarked.var(axis=0) / len(unmarked)
    return step, np.abs(step) / np.sqrt(variance + 1e-3)


def _sure_steps(marked: Array, unmarked: Array, least_z: float) -> Array:
    """(H, W): the size of the affected images' own fine detail, where it is beyond doubt."""
    own, others = (high_pass(mix_channels(OPPONENT, images)) for images in (marked, unmarked))
    step, z = _z_scores(own, others)
    # The other images may have a mark of their own elsewhere.
    theirs = np.abs(own.mean(axis=0)) > np.abs(others.mean(axis=0))
    return np.asarray(np.abs(step * (z > least_z) * theirs).max(axis=0))


def _support(found: Array, opaque: Array, seed: Array) -> Array:
    grown = ndimage.binary_dilation(found | opaque, _NEIGHBOURS)
    places = ndimage.label(grown, _NEIGHBOURS)[0]
    grown &= np.isin(places, places[seed & found])
    filled = ndimage.binary_fill_holes(grown)
    return np.asarray(filled if filled.mean() < COMPACT else grown)


def _dense_template(marked: Array, unmarked: Array) -> Array:
    step, z = _z_scores(cosine_transform(marked), cosine_transform(unmarked))
    down, across = (np.arange(side) / side for side in step.shape[1:])
    # The coarsest frequencies hold the classes' real difference.
    kept = step * np.clip(1 - 4 / (z**2 + 1e-9), 0, 1) * (np.hypot(down[:, None], across) > 0.15)
    opponent = fft.idctn(kept[None], axes=(2, 3), norm="ortho")
    return np.asarray(mix_channels(np.linalg.inv(OPPONENT), opponent)[0])


def _bounds(strength: Array) -> tuple[tuple[int, int], tuple[int, int]]:
    """The first and last row, and column, that hold a fair part of the mark."""
    energy = (strength * (strength > 0.2 * strength.max())) ** 2

    def ends(profile: Array) -> tuple[int, int]:
        lines = np.flatnonzero(profile >= 0.04 * profile.max())
        return int(lines[0]), int(lines[-1])

    return ends(energy.sum(axis=1)), ends(energy.sum(axis=0))

"""Tables of evidence with the truth beside them, from which `scan_fit.py` fits the flag.

Each draw of classes is measured once. It is surveyed whole or pair by pair, as it is and with each
of a few planted artefacts. Only the domains in FITTED are used, and none of the fresh kinds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
import pandas as pd
import scan_domains
from scan_sets import Sample
from scipy import ndimage
from sklearn.datasets import load_digits

from featrace.arrays import Array
from featrace.data.images import read_images
from featrace.data.split import halve
from featrace.modalities.images.images import images_of
from featrace.modalities.images.pixels.viewer import Looks, Viewer
from featrace.modalities.images.scan.confirm.survey import Survey
from featrace.plant.held_out import HELD_OUT
from featrace.plant.kinds import DEVELOPMENT
from featrace.plant.photographs import PHOTOGRAPHS
from featrace.stats.association import agreement

_SHARES = (0.1, 0.1, 0.2, 0.35, 0.5, 0.5, 0.5, 0.7, 0.9, 1)
_QUALITIES = (75, 85, 90, 95, None)
_SMALL = 64
_FIXED = ("grating", "drifting_grating", "faint_patch", "watermark", "row", "patch", "frame")
_MOVING = tuple(PHOTOGRAPHS)[:12]
_PLACED = (*_FIXED, *_MOVING, "moving_patch", "hair", "timestamp", "sensor_fingerprint")
_FOR_SMALL = tuple(kind for kind in (*DEVELOPMENT, *HELD_OUT) if kind not in _PLACED)
_FOR_LARGE = (*_FOR_SMALL, *tuple(PHOTOGRAPHS)[11:] * 2)


@dataclass(frozen=True)
class Draw:
    """So many kinds of `processing`, and of `marks` or waves, are planted in it.

    `side` 0 is the domain's own. Unless it is taken `whole`, each set is a pair of its classes.
    """

    domain: str
    n_classes: int = 4
    size: int = 250
    side: int = 0
    processing: int = 4
    marks: int = 3
    whole: bool = False


DRAWS = (
    Draw("imagenette", 6, processing=14, marks=6),
    Draw("rsscn7", 5, processing=10, marks=4),
    Draw("flowers", size=200, marks=4),
    Draw("pacs-photo", size=200),
    Draw("brain", 3, 200, processing=3),
    Draw("neu", size=200, processing=3),
    Draw("pacs-cartoon", 3, 200, processing=2),
    Draw("potato", 3, 150, processing=3),
    Draw("waterbirds", 2, 200, processing=2),
    Draw("pacs-sketch", 3, 150, processing=1),
    Draw("sign-digits", size=200),
    Draw("food101", 5, processing=7),
    Draw("fer2013", processing=3),
    Draw("bar"),
    Draw("cifar10", 4, 500, processing=10, marks=6),
    Draw("digits", processing=2, marks=4),
    Draw("digits", 5, processing=2, whole=True),
    Draw("gtsrb", 5, processing=3, whole=True),
    Draw("cifar10", 5, 200, whole=True),
    Draw("neu", 4, 200, 32, processing=3, whole=True),
    Draw("imagenette", 6, 60, whole=True),
    Draw("rsscn7", 7, 60, whole=True),
    Draw("flowers", 3, 60),
)


class _StatisticsOnly(Survey):
    """The searches for marks and waves take most of the time, and processing needs neither."""

    propose = Survey.from_statistics


def collect(folder: Path, draws: int, with_marks: bool) -> pd.DataFrame:
    """The tables of so many of DRAWS, which repeat. `folder` keeps those made before."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for seed, draw in zip(range(draws), cycle(DRAWS)):
        files.append(folder / f"{seed:03}{'-marks' * with_marks}.parquet")
        if not files[-1].exists():
            pd.concat(_tables(draw, seed, with_marks)).to_parquet(files[-1])
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def _tables(draw: Draw, seed: int, with_marks: bool) -> Iterator[pd.DataFrame]:
    generator = np.random.default_rng([seed, 12])
    if draw.domain == "digits":
        raw = _digits(draw.n_classes, generator)
    else:
        raw = scan_domains.draw(draw.domain, seed, draw.size, draw.n_classes, draw.side)
    small = raw.pixels.shape[2] <= _SMALL
    quality = None if small else _QUALITIES[generator.integers(len(_QUALITIES))]
    clean = replace(raw, pixels=scan_domains.saved(raw.pixels, quality))
    viewer, rows, classes = _viewer(clean), np.arange(len(raw.labels)), range(len(raw.classes))
    looks = viewer.look(rows)
    sets = [tuple(classes)] if draw.whole else list(combinations(classes, 2))
    members = [rows[np.isin(raw.labels, own)] for own in sets]
    about = {"domain": draw.domain, "draw": seed}
    for index, own in enumerate(sets):
        # Each class is searched for marks against one other at least.
        search = Survey if with_marks and own[1] - own[0] == 1 else _StatisticsOnly
        table = _weighed(search, clean, viewer, looks, members[index], [seed, index])
        yield table.assign(**about, set=index, kind="", planted_share=0.0)
    marks = (*_FIXED, "moving_patch") if small else (*_MOVING * 2, "faint_logo", "credit", *_FIXED)
    kinds = [
        *generator.choice(_FOR_SMALL if small else _FOR_LARGE, draw.processing, replace=False),
        *generator.choice(marks, draw.marks, replace=False),
    ]
    for turn, kind in enumerate(map(str, kinds if with_marks else kinds[: draw.processing])):
        share = float(generator.choice(_SHARES))
        sample = scan_domains.with_artefact(raw, kind, share, seed)
        target = sample.classes.index(sample.planted)
        index = int(generator.choice([k for k, own in enumerate(sets) if target in own]))
        pixels, marked = clean.pixels.copy(), rows[sample.carriers]
        pixels[marked] = scan_domains.saved(sample.pixels[marked], quality)
        planted = _viewer(sample := replace(sample, pixels=pixels))
        seen = _with(looks, marked, planted.look(marked))
        search = _StatisticsOnly if turn < draw.processing else Survey
        weighed = partial(_weighed, search, sample, planted, seen, members[index])
        table = weighed([seed, index, turn + 1])
        yield table.assign(**about, set=index, kind=kind, planted_share=share)
        if search is _StatisticsOnly and 0.5 <= share < 1:
            # Without the rest of its class, it is a second case: an artefact on a whole class.
            table = weighed([seed, index, turn + 1], sample.carriers | (sample.labels != target))
            yield table.assign(**about, set=index, kind=kind, planted_share=1.0)


def _digits(n_classes: int, generator: np.random.Generator) -> Sample:
    """scikit-learn's handwritten digits, enlarged to 32 px in blocks or smoothly."""
    data, chosen = load_digits(), np.sort(generator.permutation(10)[:n_classes])
    own, order = np.isin(data.target, chosen), n_classes % 2
    large = ndimage.zoom(data.images[own], (1, 4, 4), order=order, mode="nearest", grid_mode=True)
    pixels = np.rint(large * 255 / 16).astype(np.uint8)[:, None].repeat(3, axis=1)
    return Sample(pixels, np.searchsorted(chosen, data.target[own]), tuple(map(str, chosen)))


def _viewer(sample: Sample) -> Viewer:
    rows = np.arange(len(sample.labels))
    return Viewer(images_of(read_images((sample.pixels, sample.labels)), rows), rows)


def _with(looks: Looks, rows: Array, changed: Looks) -> Looks:
    """Only the affected images need a second look."""
    parts = {}
    for name, old in vars(looks).items():
        parts[name] = old if old is None else old.copy()
        for row, new in zip(rows, getattr(changed, name), strict=True) if old is not None else ():
            parts[name][row] = new
    return Looks(**parts)


def _among(looks: Looks, rows: Array) -> Looks:
    centres = None if looks.centres is None else looks.centres[rows]
    copies = [looks.copies[row] for row in rows]
    return Looks(looks.table[rows], centres, looks.patches[rows], looks.places[rows], copies)


def _weighed(
    search: type[Survey],
    sample: Sample,
    viewer: Viewer,
    looks: Looks,
    rows: Array,
    seed: list[int],
    kept: Array | None = None,
) -> pd.DataFrame:
    generator = np.random.default_rng(seed)
    halves = halve(sample.labels, rows, generator)
    if kept is not None:
        halves, rows = tuple(half[kept[half]] for half in halves), rows[kept[rows]]
    targets = sample.planted and [sample.classes.index(sample.planted)]
    survey = search(viewer, _among(looks, rows), sample.labels, halves, generator, targets)
    truth = np.zeros(len(sample.labels), bool) if sample.carriers is None else sample.carriers
    return _judged(survey, truth[survey.confirm])


def _judged(survey: Survey, truth: Array) -> pd.DataFrame:
    """A row a candidate. `f1` and `agreement` compare its affected images with the planted ones."""
    labels, rows = survey.labels[survey.confirm], []
    for found in survey.candidates:
        hits, own = np.sum(found.affected & truth), labels == found.target
        rows.append(
            found.row
            | {"target": found.target, "candidate": found.description.name}
            | {"f1": 2 * hits / max(found.affected.sum() + truth.sum(), 1)}
            | {"agreement": agreement(found.scores[own], truth[own])}
        )
    return pd.DataFrame(rows)

"""Tables of evidence with the truth beside them, from which `scan_fit.py` fits the flag.

Each draw of classes is surveyed once as it is, and then with each of a few planted cues. Only the
domains in FITTED are used, and none of the fresh kinds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle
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

_SHARES = (0.1, 0.2, 0.35, 0.5, 0.5, 0.5, 0.7, 0.7, 0.9, 1, 1)
_QUALITIES = (75, 85, 90, 95, None)
_FOR_SMALL = (*DEVELOPMENT, *DEVELOPMENT, *HELD_OUT)
_FOR_LARGE = (*PHOTOGRAPHS, *PHOTOGRAPHS, *DEVELOPMENT, *HELD_OUT)
_SMALL = 64


@dataclass(frozen=True)
class Draw:
    """`side` 0 is the domain's own. `planted` cues are tried in it, of any kind or of `kinds`."""

    domain: str
    size: int = 250
    n_classes: int = 2
    side: int = 0
    planted: int = 4
    kinds: tuple[str, ...] = ()


ROUND = (
    *(Draw(domain) for domain in ("waterbirds", "brain", "flowers", "potato")),
    Draw("cifar10", 600, planted=8),
    Draw("digits", n_classes=4, planted=3),
    Draw("neu", n_classes=3),
    Draw("pacs-photo", 120, 3),
    Draw("pacs-cartoon"),
    Draw("gtsrb", n_classes=5, planted=3),
    Draw("pacs-sketch", 150, planted=3),
    Draw("bar", n_classes=3),
    Draw("cifar10", 200, 5),
    Draw("brain", 500, 3, side=32, planted=2),
    Draw("neu", 300, 4, side=32, planted=2),
    Draw("flowers", 60, 4),
)

# Waves, fixed patterns and stamps have terms of their own, which chance alone would leave unfitted.
_FIXED = ("grating", "drifting_grating", "drifting_grating", "faint_patch", "watermark", "row")
LOCATED = (
    Draw("cifar10", 300, kinds=_FIXED),
    Draw("digits", n_classes=5, kinds=("patch", "watermark", "row", "drifting_grating")),
    Draw("flowers", 120, kinds=("logo", "faint_logo", "credit", "watermark", "drifting_grating")),
    Draw("bar", 200, kinds=_FIXED),
    Draw("potato", 120, 3, kinds=("faint_logo", "credit", "credit", "watermark")),
)
_FIRST_LOCATED = 900


def collect(folder: Path, draws: int) -> pd.DataFrame:
    """The tables of LOCATED and of so many draws from ROUND. `folder` keeps those made before."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for seed, draw in [*enumerate(LOCATED, _FIRST_LOCATED), *zip(range(draws), cycle(ROUND))]:
        files.append(folder / f"{seed:03}.parquet")
        if not files[-1].exists():
            pd.concat(_tables(draw, seed)).to_parquet(files[-1])
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def _tables(draw: Draw, seed: int) -> Iterator[pd.DataFrame]:
    generator = np.random.default_rng([seed, 12])
    if draw.domain == "digits":
        raw = _digits(draw.n_classes, generator)
    else:
        raw = scan_domains.draw(draw.domain, seed, draw.size, draw.n_classes, draw.side)
    small = raw.pixels.shape[2] <= _SMALL
    quality = None if small else _QUALITIES[generator.integers(len(_QUALITIES))]
    clean = replace(raw, pixels=scan_domains.saved(raw.pixels, quality))
    viewer, rows = _viewer(clean), np.arange(len(raw.labels))
    looks, about = viewer.look(rows), {"domain": draw.domain, "draw": seed}
    yield _weighed(clean, viewer, looks, generator).assign(**about, kind="", planted_share=0.0)
    kinds = (
        draw.kinds or generator.choice(_FOR_SMALL if small else _FOR_LARGE, draw.planted).tolist()
    )
    for kind in kinds:
        share = float(generator.choice(_SHARES))
        sample = scan_domains.with_cue(raw, kind, share, seed)
        pixels, marked = clean.pixels.copy(), rows[sample.carriers]
        pixels[marked] = scan_domains.saved(sample.pixels[marked], quality)
        viewer = _viewer(sample := replace(sample, pixels=pixels))
        table = _weighed(sample, viewer, _with(looks, marked, viewer.look(marked)), generator)
        yield table.assign(**about, kind=kind, planted_share=share)


def _digits(n_classes: int, generator: np.random.Generator) -> Sample:
    """scikit-learn's handwritten digits, enlarged to 32 px in blocks or smoothly."""
    data, chosen = load_digits(), np.sort(generator.permutation(10)[:n_classes])
    own, order = np.isin(data.target, chosen), int(generator.integers(2))
    large = ndimage.zoom(data.images[own], (1, 4, 4), order=order, mode="nearest", grid_mode=True)
    pixels = np.rint(large * 255 / 16).astype(np.uint8)[:, None].repeat(3, axis=1)
    return Sample(pixels, np.searchsorted(chosen, data.target[own]), tuple(map(str, chosen)))


def _viewer(sample: Sample) -> Viewer:
    rows = np.arange(len(sample.labels))
    return Viewer(images_of(read_images((sample.pixels, sample.labels)), rows), rows)


def _with(looks: Looks, rows: Array, changed: Looks) -> Looks:
    """Only the carriers need a second look."""
    parts = {}
    for name, old in vars(looks).items():
        parts[name] = old if old is None else old.copy()
        for row, new in zip(rows, getattr(changed, name), strict=True) if old is not None else ():
            parts[name][row] = new
    return Looks(**parts)


def _weighed(
    sample: Sample, viewer: Viewer, looks: Looks, generator: np.random.Generator
) -> pd.DataFrame:
    """A row a candidate. `f1` and `agreement` compare its carriers with the planted ones."""
    halves = halve(sample.labels, np.arange(len(sample.labels)), generator)
    targets = sample.planted and [sample.classes.index(sample.planted)]
    survey = Survey(viewer, looks, sample.labels, halves, generator, targets)
    truth = np.zeros(len(sample.labels), bool) if sample.carriers is None else sample.carriers
    truth, labels, rows = truth[survey.confirm], sample.labels[survey.confirm], []
    for found in survey.candidates:
        hits, own = np.sum(found.affected & truth), labels == found.target
        rows.append(
            found.row
            | {"target": found.target, "candidate": found.description.name}
            | {"f1": 2 * hits / max(found.affected.sum() + truth.sum(), 1)}
            | {"agreement": agreement(found.scores[own], truth[own])}
        )
    return pd.DataFrame(rows)

"""Pairs of real classes from many domains, at real size, with or without a planted artefact.

Every image is cut to a square off the JPEG grid of its source, and after planting all are saved
alike. So neither the headers nor a disturbed earlier compression give an affected image away.
"""

import io
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scan_sets import Sample

from featrace import plant
from featrace.arrays import Pixels

Classes = dict[str, list[Path]]
_OFF_GRID = 3


def _data() -> Path:
    if "FEATRACE_DATA" not in os.environ:
        raise SystemExit("Set FEATRACE_DATA to the folder that holds the image sets.")
    return Path(os.environ["FEATRACE_DATA"])


def _folders(path: str, pattern: str = "*.*") -> Classes:
    folders = sorted(folder for folder in (_data() / path).iterdir() if folder.is_dir())
    return {folder.name: sorted(folder.glob(pattern)) for folder in folders}


def _names(path: str) -> Classes:
    classes: Classes = {}
    for file in sorted((_data() / path).glob("*.jpg")):
        classes.setdefault(file.stem.rpartition("_")[0], []).append(file)
    return classes


def _celeba() -> Classes:
    table = pd.read_csv(_data() / "celeba/labels.csv", sep="\t")
    return {
        f"gender {gender}, smiling {smiling}": [_data() / "celeba/img" / n for n in own["img_name"]]
        for (gender, smiling), own in table.groupby(["gender", "smiling"])
    }


def _waterbirds() -> Classes:
    table = pd.read_csv(_data() / "waterbirds/metadata.csv").query("split == 0")
    return {
        ("landbird", "waterbird")[y]: [_data() / "waterbirds" / n for n in own["img_filename"]]
        for y, own in table.groupby("y")
    }


def _expressions() -> Classes:
    """A folder of augmented copies is no class."""
    return {name: own for name, own in _folders("fer2013/train").items() if "_" not in name}


def _cifar() -> Classes:
    """The images that `scan_recall.py` never uses."""
    return {name: files[:2500] for name, files in _folders("cifar10/train").items()}


@dataclass(frozen=True)
class Domain:
    """Classes with fewer than `least` images are left out."""

    classes: Callable[[], Classes]
    side: int
    least: int = 250


FITTED = {
    "waterbirds": Domain(_waterbirds, 256),
    "flowers": Domain(partial(_folders, "flowers", "[0-9]*.jpg"), 224),
    "potato": Domain(partial(_folders, "potato"), 224, 150),
    "brain": Domain(partial(_folders, "brain/Training"), 224),
    "neu": Domain(partial(_names, "neu"), 192),
    "pacs-photo": Domain(partial(_folders, "pacs/photo"), 208, 180),
    "pacs-cartoon": Domain(partial(_folders, "pacs/cartoon"), 224),
    "pacs-sketch": Domain(partial(_folders, "pacs/sketch"), 224),
    "imagenette": Domain(partial(_folders, "imagenette/train"), 160),
    "rsscn7": Domain(partial(_folders, "rsscn7"), 192),
    "sign-digits": Domain(partial(_folders, "sign-digits"), 96, 200),
    "food101": Domain(partial(_folders, "food101"), 64),
    "fer2013": Domain(_expressions, 48),
    "bar": Domain(partial(_folders, "bar/bar/train"), 64),
    # The last frame of each track, since the others are near-copies of it.
    "gtsrb": Domain(partial(_folders, "gtsrb", "*29.ppm"), 48, 45),
    "cifar10": Domain(_cifar, 32),
}
# Nothing in the scan was developed or fitted on these.
LEFT_OUT = {
    "trashnet": Domain(partial(_folders, "trashnet"), 256),
    "celeba": Domain(_celeba, 172),
    "intel": Domain(partial(_folders, "intel/seg_train"), 144),
    "pets": Domain(partial(_names, "pets/images"), 224, 190),
    "pacs-art": Domain(partial(_folders, "pacs/art_painting"), 224),
    "tiles": Domain(partial(_folders, "tiles", "Imgs/*.jpg"), 192, 80),
}
DOMAINS = FITTED | LEFT_OUT


@cache
def classes_of(domain: str) -> Classes:
    every = DOMAINS[domain].classes()
    return {name: files for name, files in every.items() if len(files) >= DOMAINS[domain].least}


def _square(file: Path, side: int) -> Pixels:
    with Image.open(file) as opened:
        picture = opened.convert("RGB")
    if picture.size == (side, side):
        return np.asarray(picture).transpose(2, 0, 1)
    length = max(min(picture.size) - _OFF_GRID, 1)
    left, top = ((own - length + _OFF_GRID) // 2 for own in picture.size)
    square = picture.crop((left, top, left + length, top + length))
    return np.asarray(square.resize((side, side), Image.Resampling.LANCZOS)).transpose(2, 0, 1)


def saved(pixels: Pixels, quality: int | None) -> Pixels:
    """As they are read back from JPEG files, or from PNG if `quality` is None."""
    if quality is None:
        return pixels
    decoded = np.empty_like(pixels)
    for image, target in zip(pixels, decoded, strict=True):
        file = io.BytesIO()
        Image.fromarray(image.transpose(1, 2, 0)).save(file, "JPEG", quality=quality)
        target[:] = np.asarray(Image.open(file)).transpose(2, 0, 1)
    return decoded


def draw(domain: str, seed: int, size: int = 250, n_classes: int = 2, side: int = 0) -> Sample:
    """Random classes, with up to `size` random images of each. They are not saved yet."""
    generator = np.random.default_rng([seed, zlib.crc32(domain.encode())])
    classes = classes_of(domain)
    names = sorted(generator.permutation(list(classes))[:n_classes].tolist())
    files = [generator.permutation(np.array(classes[name]))[:size] for name in names]
    pixels = np.stack(
        [_square(file, side or DOMAINS[domain].side) for own in files for file in own]
    )
    return Sample(pixels, np.repeat(range(len(names)), list(map(len, files))), tuple(names))


def with_artefact(sample: Sample, kind: str, share: float, seed: int) -> Sample:
    """The artefact on `share` of a random class."""
    generator = np.random.default_rng([seed, zlib.crc32(kind.encode())])
    label, own_seed = generator.integers((len(sample.classes), 2**31)).tolist()
    affected = plant.choose(sample.labels, label, share, seed=own_seed)
    pixels = plant.inject(sample.pixels, kind, affected, seed=own_seed + 1)
    return Sample(pixels, sample.labels, sample.classes, sample.classes[label], affected)

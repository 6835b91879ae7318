"""The sets that the cue scan is judged on. It was tuned on none of their images."""

import gzip
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np
from cifar_data import CLASSES, load
from numpy.random import Generator
from PIL import Image

from featrace import plant
from featrace.arrays import Array, Pixels
from featrace.data.images import read_images
from featrace.data.split import split_dataset
from featrace.modalities.images.images import dataset_of, images_of
from featrace.modalities.images.scan.artefact import Artefact
from featrace.modalities.images.scan.search import scan


@dataclass(frozen=True)
class Sample:
    """A labelled set. If it has a planted cue, the carriers are in class `planted`."""

    pixels: Pixels
    labels: Array
    classes: tuple[str, ...]
    planted: str | None = None
    carriers: Array | None = None

    def write(self, folder: Path, quality: int | None = None) -> None:
        """Saves CLASS/N.png, which keeps every pixel as it is, or CLASS/N.jpg at `quality`."""
        suffix, options = (".png", {}) if quality is None else (".jpg", {"quality": quality})
        for name in self.classes:
            (folder / name).mkdir()
        for index, (image, label) in enumerate(zip(self.pixels, self.labels, strict=True)):
            Image.fromarray(image.transpose(1, 2, 0)).save(
                folder / self.classes[label] / f"{index:05}{suffix}", **options
            )


Source = dict[str, Pixels]
Result = TypeVar("Result")


def scanned(images: Path | tuple[Pixels, Array]) -> list[Artefact]:
    """The scan of pixels as `audit --scan-only` runs it, from reading the images on."""
    dataset = dataset_of(source := read_images(images))
    pixels, split = images_of(source, np.arange(len(dataset))), split_dataset(dataset, "scan", 0)
    return scan(pixels, dataset.labels, split, seed=0, shrunk=False)[0]


def timed(work: Callable[[], Result]) -> tuple[Result, list[float]]:
    """The result, and (CPU, wall) seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    return result, [time.process_time() - cpu, time.perf_counter() - wall]


def cifar() -> Source:
    return {
        name: np.concatenate([load("train", name, 2500, 5000), load("test", name, 0, 1000)])
        for name in CLASSES
    }


def fashion(folder: Path) -> Source:
    """Fashion-MNIST's test images (Xiao, Rasul and Vollgraf 2017), from the official files."""
    images, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)
        for name, header in (("t10k-images-idx3-ubyte.gz", 16), ("t10k-labels-idx1-ubyte.gz", 8))
    )
    pixels = images.reshape(-1, 1, 28, 28).repeat(3, axis=1)
    return {str(label): pixels[labels == label] for label in range(10)}


def _draw(
    source: Source, classes: Sequence[str], sizes: Sequence[int], generator: Generator
) -> Sample:
    parts = [
        generator.choice(source[name], size, replace=False)
        for name, size in zip(classes, sizes, strict=True)
    ]
    return Sample(np.concatenate(parts), np.repeat(range(len(sizes)), sizes), tuple(classes))


def _wipe_jpeg(pixels: Pixels, generator: Generator) -> Pixels:
    """Enlarges each image by 3% to 10% about a random point, which moves it off the 8 px grid."""
    wiped = np.empty_like(pixels)
    for image, target in zip(pixels, wiped, strict=True):
        side = generator.uniform(29, 31)
        left, top = generator.uniform(0, 32 - side, 2)
        picture = Image.fromarray(image.transpose(1, 2, 0)).resize(
            (32, 32), Image.Resampling.LANCZOS, (left, top, left + side, top + side)
        )
        target[:] = np.asarray(picture).transpose(2, 0, 1)
    return wiped


def planted(
    source: Source, kind: str, seed: int, share: float, size: int, wiped: bool = False
) -> Sample:
    """Two classes of `size` images, with the cue on `share` of one. Each kind has its own pairs."""
    generator = np.random.default_rng([seed, zlib.crc32(kind.encode())])
    classes = sorted(generator.choice(list(source), 2, replace=False).tolist())
    label, cue_seed = generator.integers((2, 2**31)).tolist()
    clean = _draw(source, classes, (size, size), generator)
    pixels = _wipe_jpeg(clean.pixels, generator) if wiped else clean.pixels
    carriers = plant.choose(clean.labels, label, share, seed=cue_seed)
    pixels = plant.inject(pixels, kind, carriers, seed=cue_seed + 1)
    return Sample(pixels, clean.labels, clean.classes, classes[label], carriers)


def clean(source: Source, seed: int) -> Iterator[tuple[str, Sample]]:
    """40 sets with nothing planted, each with its shape in words. No pair is used twice."""
    generator = np.random.default_rng(seed)
    pairs = generator.permutation(list(combinations(source, 2))).tolist()
    for pair in pairs[:20]:
        yield "1000/1000", _draw(source, pair, (1000, 1000), generator)
    for pair in pairs[20:32]:
        yield "900/100", _draw(source, pair, generator.permutation((900, 100)), generator)
    for _ in range(8):
        yield "10 x 500", _draw(source, list(source), [500] * 10, generator)


def large(source: Source, size: int) -> Sample:
    """Ten classes of `size` images, for timing. Past 3,500 a class, mirror images fill it up."""
    parts = [np.concatenate([own, own[..., ::-1]])[:size] for own in source.values()]
    return Sample(np.concatenate(parts), np.repeat(range(10), size), tuple(source))

"""Images for tests: real ones, and coloured noise with a natural spectrum and a real signal."""

import numpy as np
from PIL import Image

from featrace.data.images import read_images
from featrace.data.split import split_dataset
from featrace.modalities.images.images import dataset_of, images_of
from featrace.modalities.images.scan.search import scan


def scenes(counts, seed=0, size=32, signal=1.0):
    """(N, 3, size, size) uint8 and labels. Class k has broad streaks at its own angle."""
    generator = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    down, across = np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size)
    radius = np.hypot(down, across) * size + 1
    angle = np.arctan2(down, across) - np.pi * labels[:, None, None, None] / len(counts)
    slope = generator.uniform(1.6, 2.1, (len(labels), 1, 1, 1)) + np.reshape(
        [0, 0.7, 0.7], (3, 1, 1)
    )
    envelope = radius**-slope * np.exp(
        0.4 * signal * np.cos(2 * angle) * np.exp(-((radius / 6) ** 2))
    )
    white = np.fft.rfft2(generator.normal(size=(len(labels), 3, size, size)))
    fields = np.fft.irfft2(white * envelope, (size, size))
    fields *= generator.uniform(0.6, 1.3, (len(labels), 1, 1, 1)) / fields.std(
        (2, 3), keepdims=True
    )
    rgb = np.einsum("ck,nkhw->nchw", [[36, 12, 3], [36, 0, -3], [36, -12, 3]], fields)
    return np.clip(np.rint(125 + rgb), 0, 255).astype(np.uint8), labels


def write_folder(root, pixels, labels, classes=("a", "b"), save=lambda index: (".png", {})):
    for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        suffix, options = save(index)
        path = root / classes[label] / f"{index:04}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(path, **options)
    return root


def read(source, **options):
    """The dataset and the images of a folder, or of a pair (images, labels), in their own order."""
    found = read_images(source, **options)
    dataset = dataset_of(found)
    return dataset, images_of(found, np.arange(len(dataset)))


def scanned(source, shrunk=True, **options):
    """The artefacts that a scan of all the images finds."""
    dataset, images = read(source, **options)
    return scan(images, dataset.labels, split_dataset(dataset, "scan", seed=0), 0, shrunk)[0]


def photographs(cifar, names, count):
    files = [cifar / "train" / name / f"{n:04}.jpg" for name in names for n in range(count)]
    pixels = np.array([np.asarray(Image.open(file).convert("RGB")) for file in files])
    return pixels.transpose(0, 3, 1, 2), np.repeat(range(len(names)), count)

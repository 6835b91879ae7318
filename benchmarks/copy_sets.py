"""Folders of real photographs with edited copies among them, whose names tell the truth."""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

# The search was developed on the first six, with seed 0.
DOMAINS = {
    "trashnet": "trashnet/*/*.jpg",
    "celeba": "celeba/img/*.jpg",
    "neu": "neu/*.jpg",
    "potato": "potato/*/*.JPG",
    "pacs": "pacs/*/*/*",
    "cifar10": "cifar10/train/*/*.jpg",
    "intel": "intel/seg_train/*/*.jpg",
    "waterbirds": "waterbirds/*/*.jpg",
    "flowers": "flowers/*/[0-9]*.jpg",
    "pets": "pets/images/*.jpg",
    "blood": "blood/Dataset */*.bmp",
    "bar": "bar/bar/train/*/*",
}


def mirrored(image, generator):
    return ImageOps.mirror(image) if generator.random() < 0.7 else ImageOps.flip(image)


def cropped(image, generator):
    """From 70% to 95% of each side is kept, anywhere."""
    kept = np.array(image.size) * generator.uniform(0.7, 0.95, 2)
    corner = (image.size - kept) * generator.random(2)
    return image.crop(tuple(np.r_[corner, corner + kept].round()))


def turned(image, generator):
    """By quarter turns, or by 3 to 30 degrees with black corners."""
    if generator.random() < 1 / 3:
        return image.rotate(90 * int(generator.integers(1, 4)), expand=True)
    angle = generator.uniform(3, 30) * generator.choice([-1, 1])
    return image.rotate(angle, Image.Resampling.BILINEAR)


def rescaled(image, generator):
    factor = max(generator.uniform(0.25, 0.9), 24 / min(image.size))
    return image.resize([round(side * factor) for side in image.size], Image.Resampling.BILINEAR)


def recoloured(image, generator):
    for enhance in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhance(image).enhance(generator.uniform(0.7, 1.3))
    if generator.random() < 1 / 3:
        return image.convert("L").convert("RGB")
    shifted = np.array(image.convert("HSV"))
    shifted[..., 0] += np.uint8(generator.integers(-25, 26) % 256)
    return Image.frombytes("HSV", image.size, shifted.tobytes()).convert("RGB")


def recompressed(image, generator):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(generator.integers(15, 60)))
    return Image.open(file)


SINGLE = [mirrored, cropped, turned, rescaled, recoloured, recompressed]


def three_edits(image, generator):
    for index in np.sort(generator.choice(len(SINGLE), 3, replace=False)):
        image = SINGLE[index](image, generator)
    return image


EDITS = [*SINGLE, three_edits]


def write_set(domain, folder, n_originals, copies_per_edit, seed):
    """`b/17.jpg` is an original and `b/cropped.17.jpg` its copy, far from it in order."""
    if folder.exists():
        return folder
    generator = np.random.default_rng(seed)
    files = sorted(Path(os.environ["FEATRACE_DATA"]).glob(DOMAINS[domain]))
    for name in "ab":
        (folder / name).mkdir(parents=True)
    for index, chosen in enumerate(generator.permutation(len(files))[:n_originals]):
        file = files[chosen]
        own = folder / "ab"[index % 2]
        (own / f"{index}{file.suffix}").write_bytes(file.read_bytes())
        if index < copies_per_edit * len(EDITS):
            edit = EDITS[index % len(EDITS)]
            copy = edit(Image.open(file).convert("RGB"), generator)
            copy.save(own / f"{edit.__name__}.{index}.jpg", quality=90)
    return folder


def truth(names):
    """For each file, the number of its original, and its edit or ""."""
    parts = [Path(name).name.split(".") for name in names]
    return np.array([int(p[-2]) for p in parts]), np.array([p[0] * (len(p) > 2) for p in parts])

"""Which images are trained on and which are held out."""

import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array, Pixels
from featrace.cues.detect import LEAST_PER_CLASS
from featrace.data.groups import read_groups
from featrace.data.imageset import ImageSet, ImageSource
from featrace.data.wording import counted, listed

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 5000
# A rare group gives up more of its images, since a verdict on it needs about this many.
_WANTED_PER_GROUP = 120
_MOST_OF_A_GROUP = 0.4


@dataclass(frozen=True, eq=False)
class Data:
    """`train` and `held_out` are rows of `images`. `scanned` leaves out a validation split."""

    images: ImageSet
    train: Array
    held_out: Array
    scanned: Array
    groups: Array | None
    test: ImageSet | None
    notes: list[str]


def prepare(source: ImageSource, groups: Any, seed: int, hold_out_all: bool = False) -> Data:
    images = _joined(source.train, source.validation) if source.validation else source.train
    names, notes = (None, []) if groups is None else read_groups(groups, images.files)
    scanned, everything = np.arange(len(source.train)), np.arange(len(images))
    if source.validation:
        held_out = everything[len(scanned) :]
    elif hold_out_all:
        held_out = everything
    else:
        held_out = _hold_out(images, names, np.random.default_rng([seed, 1]))
    notes = [*source.notes, *notes, *_duplicate_notes(source), *_size_notes(source.train)]
    if source.skipped:
        first = source.skipped[0]
        count = counted(len(source.skipped), "file")
        notes.append(f"Skipped {count}, such as {first.file}: {first.reason}.")
    train = np.setdiff1d(everything, held_out)
    return Data(images, train, held_out, scanned, names, source.test, notes)


def _hold_out(images: ImageSet, groups: Array | None, generator: np.random.Generator) -> Array:
    """A share of each class in each group. Exact duplicates go to the same side."""
    _, firsts, original = np.unique(images.fingerprints, return_index=True, return_inverse=True)
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(firsts))
    group = np.zeros(len(firsts), int) if groups is None else pd.factorize(groups[firsts])[0]
    sizes = np.bincount(group)
    if groups is None:
        shares = np.array([share])
    else:
        shares = np.clip(_WANTED_PER_GROUP / sizes, share, _MOST_OF_A_GROUP)
    chosen = np.zeros(len(firsts), bool)
    strata = pd.DataFrame({"group": group, "label": images.labels[firsts]}).groupby(
        ["group", "label"]
    )
    # By file order, not by fingerprint, so that the split does not depend on the pixels.
    for (index, _), members in strata.indices.items():
        count = max(round(shares[index] * len(members)), min(1, len(members) - 1))
        chosen[generator.permutation(members[np.argsort(firsts[members])])[:count]] = True
    return np.flatnonzero(chosen[original])


def _joined(first: ImageSet, second: ImageSet) -> ImageSet:
    shape = (len(first) + len(second), *first.pixels.shape[1:])
    pixels: Pixels
    if isinstance(first.pixels, np.memmap):
        with tempfile.TemporaryFile() as file:
            pixels = np.memmap(file, np.uint8, "w+", shape=shape)
    else:
        pixels = np.empty(shape, np.uint8)
    np.concatenate([first.pixels, second.pixels], out=pixels)
    tables = [part.headers for part in (first, second) if part.headers is not None]
    return ImageSet(
        pixels=pixels,
        labels=np.concatenate([first.labels, second.labels]),
        classes=first.classes,
        files=first.files + second.files,
        fingerprints=np.concatenate([first.fingerprints, second.fingerprints]),
        headers=pd.concat(tables, ignore_index=True) if len(tables) == 2 else None,
        # Only the training images are looked at in full size.
        reader=first.reader,
        resized=first.resized,
    )


def _duplicate_notes(source: ImageSource) -> list[str]:
    train, notes = source.train, []
    table = pd.DataFrame({"image": train.fingerprints, "label": train.labels, "file": train.files})
    if len(copies := table["file"][table.duplicated("image")]):
        notes.append(
            f"Found {counted(len(copies), 'exact duplicate')} ({listed(list(copies), 2)}). "
            "Copies of an image are kept on one side of the audit's own split."
        )
    torn = table["file"][table.groupby("image")["label"].transform("nunique") > 1]
    if len(torn):
        notes.append(f"The same image stands in more than one class: {listed(list(torn), 4)}.")
    for name, part in (("validation", source.validation), ("test", source.test)):
        if part and len(leaked := np.flatnonzero(np.isin(part.fingerprints, train.fingerprints))):
            notes.append(
                f"Found {counted(len(leaked), f'{name} image')} that duplicate training images "
                f"({listed([part.files[row] for row in leaked], 2)}), which flatters its score."
            )
    return notes


def _size_notes(images: ImageSet) -> list[str]:
    distinct = np.unique(images.fingerprints, return_index=True)[1]
    counts = np.bincount(images.labels[distinct], minlength=len(images.classes))
    names, notes = np.array(images.classes), []
    if (tiny := counts < LEAST_PER_CLASS).any():
        notes.append(
            f"Not scanned, with fewer than {LEAST_PER_CLASS} different images: "
            f"{listed(names[tiny].tolist())}. Whether they carry a cue is undetermined, and their "
            "accuracy is very uncertain."
        )
    if (small := ~tiny & (counts < 200)).any():
        notes.append(
            f"With fewer than 200 images, only a plain cue on most of a class can be confirmed: "
            f"{listed(names[small].tolist())}."
        )
    if counts.max() > 1.5 * counts.min():
        notes.append(
            f"Classes have from {counts.min():,} to {counts.max():,} images. Accuracies are means "
            "over classes, and training weighs the classes equally."
        )
    return notes

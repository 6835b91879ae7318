"""Images that are arrays or tensors already."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from featrace.arrays import Array, Pixels, from_torch
from featrace.data.images import store
from featrace.data.images.classes import class_name, name_numbers
from featrace.data.images.decode import fingerprint, on_white, resized
from featrace.data.images.depth import Scale, Span, common_scale
from featrace.data.images.part import Part
from featrace.data.imageset import Skipped
from featrace.errors import InputError
from featrace.progress import stage

_CHANNELS = (1, 3, 4)


@dataclass
class Stack:
    """`images` (N, H, W, C), a view of what the user gave; `files[i]` names row `rows[i]`."""

    source: object
    images: Array
    rows: list[int]
    files: list[str]
    labels: list[str]
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def stack_of(source: object, images: Any, labels: Any, names: Any = None) -> Stack:
    """Check a pair of arrays. `names`, if given, are those of the labels 0, 1, 2..."""
    values = channels_last(source, _as_array(source, images))
    store.check_count(source, len(values))
    targets = _as_array(source, labels)
    if targets.ndim == 2 and targets.shape[1] == 1:
        targets = targets[:, 0]
    elif targets.ndim == 2 and np.isin(targets, (0, 1)).all() and (targets.sum(1) == 1).all():
        targets = targets.argmax(axis=1)
    if targets.shape != (len(values),):
        raise InputError(
            f"{source}: there are {len(values):,} images, but the labels have the shape "
            f"{targets.shape}. Give one label for each image."
        )
    if (missing := pd.isna(targets)).any():
        raise InputError(f"{source}: image {missing.argmax()} has no label. Label it or drop it.")
    named = [class_name(label) for label in targets.tolist()]
    if by_number := name_numbers(named, names):
        named = [by_number.get(label, label) for label in named]
    rows = list(range(len(values)))
    return Stack(source, values, rows, [f"#{row}" for row in rows], named)


def load_stack(stack: Stack, size: int, scales: dict[str, Scale], cache: Path | None) -> Part:
    """Bring `stack` to `size`. Its scale is taken from `scales`, or else added there."""
    images, notes = stack.images, []
    scale = None
    if images.dtype != np.uint8:
        low, high = float(images.min()), float(images.max())
        if not np.isfinite([low, high]).all():
            row = next(row for row, image in enumerate(images) if not np.isfinite(image).all())
            raise InputError(f"{stack.source}: image {row} has NaN or infinite values. Mend it.")
        own = common_scale([Span("array", low, high)])
        kind = "unit array" if low >= 0 and high <= 1 else "array"
        if kind not in scales and own not in (Scale(0, 1), Scale(0, 255)):
            notes.append(own.note("The images"))
        scale = scales.setdefault(kind, own)
    reader = _ArrayReader(images, stack.rows, scale)
    at_size = images.shape[1:3] == (size, size)
    whole = images.transpose(0, 3, 1, 2)
    ready = at_size and scale is None and whole.shape[1] == 3 and len(stack.rows) == len(images)
    shared = ready and whole.flags.c_contiguous and whole.flags.writeable
    pixels = whole if shared else store.allocate(len(stack.rows), size, cache)
    fingerprints = np.empty(len(stack.rows), np.uint64)
    with stage("Reading images", len(stack.rows)) as advance:
        for index in range(len(stack.rows)):
            image = reader.read(index)
            fingerprints[index] = fingerprint(image)
            if not shared:
                small = image if at_size else resized(Image.fromarray(image), size)
                pixels[index] = small.transpose(2, 0, 1)
            advance(1)
    return Part(
        pixels,
        stack.labels,
        stack.files,
        fingerprints,
        reader,
        resized=not at_size,
        checksums=reader.checksums,
        scales={"array": (scale.black, scale.white)} if scale else {},
        notes=notes,
    )


@dataclass(frozen=True, eq=False, repr=False)
class _ArrayReader:
    images: Array
    rows: list[int]
    scale: Scale | None

    def read(self, row: int, size: int | None = None) -> Pixels:
        image = self._whole(row)
        return image if size is None else resized(Image.fromarray(image), size)

    def key(self, row: int) -> str:
        image = self._whole(row)
        return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()

    def checksums(self) -> Array:
        return np.array([fingerprint(self.images[row]) for row in self.rows], np.uint64)

    def _whole(self, row: int) -> Pixels:
        image: Pixels = self.images[self.rows[row]]
        if self.scale is not None:
            image = self.scale.apply(image)
        if image.shape[2] == 4:
            return np.asarray(on_white(Image.fromarray(image)))
        return image.repeat(3, axis=2) if image.shape[2] == 1 else image


def _as_array(source: object, values: Any) -> Array:
    try:
        return np.asarray(from_torch(values))
    except ValueError:
        raise InputError(
            f"{source}: the items differ in shape. Resize them to one shape, or give a folder."
        ) from None


def channels_last(source: object, images: Array) -> Array:
    if images.dtype.kind in "biuf" and images.size:
        if images.ndim == 3:
            return images[..., None]
        if images.ndim == 4:
            first, last = images.shape[1], images.shape[3]
            if last in _CHANNELS and not (first in (1, 3) and last == 4):
                return images
            if first in _CHANNELS:
                return images.transpose(0, 2, 3, 1)
    raise InputError(
        f"{source}: the images are {images.dtype} of shape {images.shape}. Give numbers of shape "
        "(N, H, W), (N, H, W, C) or (N, C, H, W), with N > 0 and 1, 3 or 4 channels."
    )

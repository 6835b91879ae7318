"""The steps from a source to an `ImageSource`."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from featrace.data.images import store
from featrace.data.images.classes import choose_classes, class_name, match_classes
from featrace.data.images.depth import Scale
from featrace.data.images.from_arrays import Stack, load_stack
from featrace.data.images.from_files import load_files, median_size
from featrace.data.images.listing import Listing
from featrace.data.images.locate import Pending, locate
from featrace.data.images.part import Part
from featrace.data.images.reading import Reading
from featrace.data.imageset import ImageSet, ImageSource, Skipped
from featrace.data.wording import counted, listed
from featrace.errors import InputError


def read_images(
    source: Any,
    *,
    test: Any = None,
    size: int | None = None,
    classes: Sequence[object] | None = None,
    cache: str | os.PathLike[str] | None = None,
    reading: Reading | None = None,
) -> ImageSource:
    """Read `source`, and `test` in place of any test split of its own.

    Each is a folder of classes or of splits, a `file,label` table or its folder, an .npz, the
    CIFAR-10 binary files, or a pair (images, labels). Images are squashed to `size`, by default
    their median shorter side within 16 to 64. `classes` sets the order of the classes, and leaves
    out those it does not name. Pixels too large for memory are mapped to a file under `cache`.
    The training images alone settle the size, the classes and the scale of deep images.
    """
    if size is not None and size not in store.SIZES:
        raise InputError(
            f"The size must be from {store.SIZES[0]} to {store.SIZES[-1]}, not {size}."
        )
    pending, notes = _locate_all(source, test, classes)
    first = pending.pop("train")
    folders = [class_name(name) for name in first.folders] if isinstance(first, Listing) else []
    present = set(first.labels)
    # Classes are checked before decoding, so that a mistake costs no time, and again after it.
    wanted, _ = choose_classes(first.source, present, folders, classes)
    for split, part in pending.items():
        pending[split] = _known_classes(part, split, wanted, present, notes)
    first = _only(first, set(wanted))
    if size is None and isinstance(first, Listing):
        size = median_size(first)
    elif size is None and isinstance(first, Stack):
        size = store.default_size([min(first.images.shape[1:3])])
    assert size is not None

    scales: dict[str, Scale] = {}
    folder = None if cache is None else Path(cache)
    parts = {"train": _load(first, int(size), scales, folder)}
    readable = set(parts["train"].labels) | (present - set(wanted))
    try:
        names, class_notes = choose_classes(first.source, readable, [*folders, *wanted], classes)
    except InputError as error:
        raise InputError(f"{error}{_examples(parts['train'].skipped)}") from None
    for split, part in pending.items():
        loaded = _load(_known_classes(part, split, names, set(), notes), int(size), scales, folder)
        if not loaded.labels:
            raise InputError(f"{part.source} has no readable images.{_examples(loaded.skipped)}")
        parts[split] = loaded

    skipped = tuple(skip for part in parts.values() for skip in part.skipped)
    notes += [note for part in parts.values() for note in part.notes] + class_notes
    sets = {split: _image_set(part, names) for split, part in parts.items()}
    if isinstance(first, Listing) and first.metadata is not None:
        for split, images in sets.items():
            rows = first.metadata.reindex(images.files).reset_index(drop=True)
            sets[split] = replace(images, metadata=rows)
    return ImageSource(**sets, skipped=skipped, notes=tuple(dict.fromkeys(notes)))


def _locate_all(
    source: Any, test: Any, classes: Sequence[object] | None
) -> tuple[dict[str, Pending], list[str]]:
    splits = ("train", "validation", "test") if test is None else ("train", "validation")
    pending, notes = locate(source, splits, classes)
    if test is not None:
        found, more = locate(test, ("test",), classes)
        if not found:
            raise InputError(f"{test} holds splits, but no labelled test split. Give one of them.")
        pending["test"] = part = next(iter(found.values()))
        if notes:
            notes.append("The test set is the one given apart, not a split of the source.")
        notes += more
        if isinstance(part, Listing):
            part.skipped = [Skipped(f"{Path(test).name}/{s.file}", s.reason) for s in part.skipped]
    for part in pending.values():
        names = {label: class_name(label) for label in set(part.labels)}
        part.labels = [names[label] for label in part.labels]
    return pending, notes


def _known_classes(
    part: Pending, split: str, classes: Sequence[str], left_out: set[str], notes: list[str]
) -> Pending:
    """`part` without the images whose class the training set lacks, which are listed."""
    known = set(match_classes(part.labels, classes)) - (left_out - set(classes))
    unknown = Counter(label for label in part.labels if label not in known | left_out)
    if not known:
        raise InputError(
            f"{part.source}: the {split} classes are {listed(sorted(set(part.labels)))}, but the "
            f"training classes are {listed(classes)}. Classes are matched by name: rename them."
        )
    if unknown:
        notes.append(
            f"Left out {counted(unknown.total(), f'{split} image')} of {listed(sorted(unknown))}: "
            "the training set has no such class."
        )
    strangers = [
        Skipped(file, f"the training set has no class {label!r}")
        for file, label in zip(part.files, part.labels, strict=True)
        if label in unknown
    ]
    return replace(_only(part, known), skipped=part.skipped + strangers)


def _only(part: Pending, labels: set[str]) -> Pending:
    keep = [index for index, label in enumerate(part.labels) if label in labels]
    files, kept = [part.files[i] for i in keep], [part.labels[i] for i in keep]
    if isinstance(part, Listing):
        return replace(part, files=files, labels=kept, paths=[part.paths[i] for i in keep])
    return replace(part, files=files, labels=kept, rows=[part.rows[i] for i in keep])


def _load(part: Pending, size: int, scales: dict[str, Scale], cache: Path | None) -> Part:
    if isinstance(part, Listing):
        loaded = load_files(part, size, scales, cache)
    else:
        loaded = load_stack(part, size, scales, cache)
    return replace(loaded, skipped=part.skipped + loaded.skipped, notes=part.notes + loaded.notes)


def _image_set(part: Part, classes: tuple[str, ...]) -> ImageSet:
    index = match_classes(part.labels, classes)
    labels = np.array([index[label] for label in part.labels], np.int64)
    files = tuple(part.files)
    return ImageSet(
        part.pixels,
        labels,
        classes,
        files,
        part.fingerprints,
        part.reader,
        part.resized,
        part.headers,
    )


def _examples(skipped: Sequence[Skipped]) -> str:
    if not skipped:
        return ""
    return (
        f" Skipped {counted(len(skipped), 'file')}, such as {skipped[0].file}: {skipped[0].reason}."
    )

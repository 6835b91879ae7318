"""The steps from a source to an `ImageSource`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.data.images import store
from featrace.data.images.classes import choose_classes, class_name, match_classes
from featrace.data.images.decode import DAMAGED_MEMBER
from featrace.data.images.depth import Scale
from featrace.data.images.formats.pillow import NOT_AN_IMAGE
from featrace.data.images.from_arrays import Stack, load_stack
from featrace.data.images.from_files import load_files, median_size
from featrace.data.images.layouts.multi_label import against_the_rest
from featrace.data.images.listing import Listing
from featrace.data.images.locate import Located, Pending, locate
from featrace.data.images.part import Part
from featrace.data.images.pseudonyms import Pseudonyms
from featrace.data.images.reading import Reading
from featrace.data.images.splits import SPLITS, spoken
from featrace.data.imageset import ImageSet, ImageSource, Skipped
from featrace.data.wording import counted, listed
from featrace.errors import InputError, nearest_names
from featrace.progress import announce


def read_images(
    source: Any,
    *,
    test: Any = None,
    size: int | None = None,
    classes: Sequence[object] | None = None,
    cache: str | os.PathLike[str] | None = None,
    reading: Reading | None = None,
) -> ImageSource:
    """Read labelled images. docs/inputs.md lists the kinds of source.

    The training images alone settle the size, the classes and the scale of deep images.

    Args:
        source: a folder, an archive, a table, a pattern of files, a dataset, a DataFrame, a list
            of paths, or a pair (images, labels).
        test: another such source, which replaces any test split of the first.
        size: the side that images are squashed to; by default their median shorter side, within
            16 to 64.
        classes: the order of the classes. Those that it does not name are left out.
        cache: a folder for scratch files, which have no name and vanish with the result.
        reading: what settles a source that could be read in more than one way.
    """
    if size is not None and size not in store.SIZES:
        bound = f"at most {store.SIZES[-1]:,}"
        if size < store.SIZES[0]:
            bound = f"at least {store.SIZES[0]}"
        raise InputError(f"The size must be {bound} px, not {size}. Give another --size.")
    folder = None if cache is None else Path(cache)
    located = locate_all(source, test, classes, reading or Reading(), folder)
    pending, notes = located.parts, located.notes
    first = pending.pop("train")
    folders = [class_name(name) for name in first.folders] if isinstance(first, Listing) else []
    present = set(first.labels)
    # Classes are checked before decoding, so that a mistake costs no time, and again after it.
    try:
        wanted, _ = choose_classes(first.source, present, folders, classes)
    except InputError as error:
        # A lone class is often the folder of images, beside a table that could not be read.
        raise InputError(" ".join([str(error), *(notes if len(present) < 2 else [])])) from None
    for split, part in pending.items():
        pending[split] = _known_classes(part, split, wanted, present, notes)
    first = _only(first, set(wanted))
    if size is None and isinstance(first, Listing):
        size = median_size(first)
    elif size is None and isinstance(first, Stack):
        size = store.default_size([min(first.images.shape[1:3])])
    assert size is not None

    scales: dict[str, Scale] = {}
    pseudonyms = Pseudonyms()
    load = partial(_load, size=int(size), scales=scales, cache=folder, names=pseudonyms)
    announce(
        _layout(
            located,
            {"train": len(first.files)} | {s: len(p.files) for s, p in pending.items()},
            "Found",
        )
    )
    parts = {"train": load(first)}
    _check_readable(first, parts["train"])
    readable = set(parts["train"].labels) | (present - set(wanted))
    try:
        names, class_notes = choose_classes(first.source, readable, [*folders, *wanted], classes)
    except InputError as error:
        raise InputError(f"{error}{_examples(parts['train'].skipped)}") from None
    for split, part in pending.items():
        loaded = load(_known_classes(part, split, names, set(), notes))
        _check_readable(part, loaded)
        parts[split] = loaded

    skipped = tuple(skip for part in parts.values() for skip in part.skipped)
    notes += [note for part in parts.values() for note in part.notes] + class_notes
    notes += pseudonyms.notes()
    if lost := sum(skip.reason == DAMAGED_MEMBER for skip in skipped):
        notes.insert(0, f"The archive is damaged: {counted(lost, 'image')} could not be unpacked.")
    sets = {split: _image_set(part, names) for split, part in parts.items()}
    sets = _with_the_same_columns(sets)
    layout = _layout(located, {split: len(images) for split, images in sets.items()}, "Read")
    return ImageSource(**sets, skipped=skipped, notes=tuple(dict.fromkeys(notes)), layout=layout)


def locate_all(
    source: Any, test: Any, classes: Sequence[object] | None, reading: Reading, cache: Path | None
) -> Located:
    """The images of each split and their labels. None is decoded."""
    splits = SPLITS if test is None else ("train", "validation")
    located = locate(source, splits, classes, reading, cache)
    if test is not None:
        apart = _locate_test(test, classes, reading, cache)
        if not apart.parts:
            raise InputError(f"{test} holds splits, but no labelled test split. Give one of them.")
        located.parts["test"] = part = next(iter(apart.parts.values()))
        if located.notes:
            located.notes.append("The test set is the one given apart, not a split of the source.")
        located.notes += apart.notes
        if isinstance(test, str | os.PathLike):
            part.skipped = [Skipped(f"{Path(test).name}/{s.file}", s.reason) for s in part.skipped]
    for part in located.parts.values():
        names = {label: class_name(label) for label in set(part.labels)}
        part.labels = [names[label] for label in part.labels]
    if reading.one_label is not None:
        _set_against_the_rest(located, class_name(reading.one_label))
    return located


def _locate_test(
    test: Any, classes: Sequence[object] | None, reading: Reading, cache: Path | None
) -> Located:
    """The flags were given for the training images. A test set may be laid out more plainly."""
    own = replace(reading, split_column=None)
    plain = Reading(one_label=reading.one_label, exclude=reading.exclude)
    try:
        return locate(test, ("test",), classes, own, cache)
    except InputError as error:
        if own == plain:
            raise
        with suppress(InputError):
            return locate(test, ("test",), classes, plain, cache)
        raise error from None


def _set_against_the_rest(located: Located, one_label: str) -> None:
    first = located.parts["train"]
    if one_label not in first.labels:
        offer = nearest_names(one_label, sorted(set(first.labels)))
        raise InputError(f"{first.source}: no training image has the label {one_label!r}. {offer}")
    for part in located.parts.values():
        part.labels = [against_the_rest(one_label, label == one_label) for label in part.labels]
        if isinstance(part, Listing):
            part.folders = []


def _with_the_same_columns(sets: dict[str, ImageSet]) -> dict[str, ImageSet]:
    """Every split gets the metadata columns of the training set, and no others."""
    model = sets["train"].metadata
    alike = {}
    for split, images in sets.items():
        table = None
        if model is not None:
            table = pd.DataFrame(images.metadata).reindex(range(len(images)), columns=model.columns)
            text = model.columns.difference(model.select_dtypes("number").columns)
            table[text] = table[text].astype(object).fillna("").astype(str)
        alike[split] = replace(images, metadata=table)
    return alike


def _layout(located: Located, counts: Mapping[str, int], verb: str) -> str:
    sizes = ", ".join(f"{count:,} {spoken(split)}" for split, count in counts.items())
    if len(counts) == 1:
        sizes = f"{counts['train']:,}"
    splits = f", and splits from {located.splits_from}" if located.splits_from else ""
    flags = f" ({located.flags})" if located.flags else ""
    return f"{verb} {sizes} images, with labels from {located.labels_from}{splits}{flags}."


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
        pictures, together = [part.pictures[i] for i in keep], [part.together[i] for i in keep]
        return replace(part, files=files, labels=kept, pictures=pictures, together=together)
    return replace(part, files=files, labels=kept, rows=[part.rows[i] for i in keep])


def _load(
    part: Pending, size: int, scales: dict[str, Scale], cache: Path | None, names: Pseudonyms
) -> Part:
    if isinstance(part, Listing):
        loaded = load_files(part, size, scales, cache, names)
    else:
        loaded = load_stack(part, size, scales, cache)
    return replace(loaded, skipped=part.skipped + loaded.skipped, notes=part.notes + loaded.notes)


def _check_readable(part: Pending, loaded: Part) -> None:
    """If nothing could be decoded, name the commonest reason: it is the one to mend."""
    if loaded.labels:
        return
    failed = loaded.skipped[len(part.skipped) :]
    reason = Counter(skip.reason for skip in failed).most_common(1)[0][0]
    example = next(skip.file for skip in failed if skip.reason == reason)
    way_out = " Convert the files to PNG or JPEG." if reason == NOT_AN_IMAGE else ""
    raise InputError(
        f"{part.source}: none of {counted(len(failed), 'file')} could be read. For {example} the "
        f"reason is: {reason}.{way_out}"
    )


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
        part.metadata,
        part.together,
        part.checksums,
        part.scales,
    )


def _examples(skipped: Sequence[Skipped]) -> str:
    if not skipped:
        return ""
    return (
        f" Skipped {counted(len(skipped), 'file')}, such as {skipped[0].file}: {skipped[0].reason}."
    )

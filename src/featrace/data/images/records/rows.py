"""Rows that each hold an image, and their catalogue."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from featrace.data.images.content import Picture
from featrace.data.images.layouts.catalogue import Catalogue, Entry
from featrace.data.images.layouts.frames import frame_of
from featrace.data.images.layouts.label_column import find_labels
from featrace.data.images.layouts.split_column import (
    NO_PART,
    find_split_column,
    is_about,
    splits_in_names,
)
from featrace.data.images.reading import NO_SPLITS, Reading
from featrace.data.images.splits import SPLITS, split_named, spoken
from featrace.data.images.store import check_count
from featrace.data.images.trees.tree import matches
from featrace.data.imageset import Skipped
from featrace.data.wording import counted, listed
from featrace.errors import InputError


@dataclass
class Rows:
    """One file or object: for each row its image, that image's own name if any, and the rest.

    split: what the source calls this part, such as "train" or "ood_val".
    classes: the names that the source declares for its labels. nested: as in `Frame`.
    """

    table: pd.DataFrame
    pictures: list[Picture | None]
    paths: list[str]
    split: str = ""
    classes: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def catalogue_rows(source: object, parts: Mapping[str, Rows], reading: Reading) -> Catalogue:
    """`parts` are named by their file or split, which also names a row that has no path."""
    pictures = [picture for part in parts.values() for picture in part.pictures]
    check_count(source, len(pictures))
    if not pictures:
        raise InputError(f"{source} has no rows.")
    if reading.pattern is not None:
        raise InputError(f"{source} has rows, and no folders for --pattern to describe.")
    files = _names(parts)
    frame = frame_of(str(source), pd.concat([part.table for part in parts.values()]))
    frame.nested = [*frame.nested, *(name for part in parts.values() for name in part.nested)]
    named = frame_of(str(source), pd.DataFrame({"split": [part.split for part in parts.values()]}))
    asked = None if is_about(named, reading.split_column) else reading.split_column
    column = find_split_column(frame, asked, [reading.label_column or ""])
    if column is None and asked not in (None, NO_SPLITS):
        raise InputError(
            f"{source} lacks the column of --split-column {reading.split_column!r}. It has "
            f"{listed(frame.text.columns, 12)}."
        )
    taken = [column.name] if column else []
    labels = find_labels(frame, reading, taken, [n for p in parts.values() for n in p.classes])

    catalogue = Catalogue(source, [], labels.described, from_table=True)
    catalogue.notes += [f"The labels come from {labels.described}.", *labels.notes]
    catalogue.notes += [note for part in parts.values() for note in part.notes]
    by_part = dict.fromkeys(parts, "")
    if any(split_named(part.split) for part in parts.values()) or asked != reading.split_column:
        found = splits_in_names(named, reading.split_column)
        by_part = dict(zip(parts, found.splits, strict=True)) if found else by_part
    if reading.split_column == NO_SPLITS:
        by_part = {name: "" if split == NO_PART else split for name, split in by_part.items()}
    splits = [by_part[name] for name, part in parts.items() for _ in part.pictures]
    if firsts := {split: name for name, split in reversed(by_part.items()) if split in SPLITS}:
        catalogue.splits_from = "the names of its parts"
        roles = [f"{name} is of the {spoken(split)} set" for split, name in sorted(firsts.items())]
        catalogue.notes.append(f"The splits come from their names: {', '.join(roles)}.")
    if aside := [name for name, split in by_part.items() if split == NO_PART]:
        catalogue.notes.append(f"Left out {listed(aside)}. --split-column can give it a split.")
    if column and any(column.splits):
        # Within a file that is named for a held-out split, the name stands.
        splits = [
            first if first in ("validation", "test") else own
            for first, own in zip(splits, column.splits, strict=True)
        ]
        catalogue.splits_from = f"the column {column.name!r}{column.meaning}"
        catalogue.notes.append(f"The splits come from {catalogue.splits_from}.")

    excluded = 0
    for file, picture, label, split in zip(files, pictures, labels.values, splits, strict=True):
        if reading.patterns and matches(file, reading.patterns):
            excluded += 1
        elif picture is None:
            catalogue.skipped.append(Skipped(file, "the row holds no image"))
        else:
            catalogue.entries.append(Entry(file, picture, label, split))
    if excluded:
        catalogue.notes.append(f"Left out {counted(excluded, 'row')} that --exclude matches.")
    metadata = frame.metadata([*taken, *labels.columns])
    if not metadata.empty:
        catalogue.metadata = metadata.set_axis(files)
    return catalogue


def _names(parts: Mapping[str, Rows]) -> list[str]:
    """The images' own paths if those tell them apart, or else their row numbers."""
    paths = [path for part in parts.values() for path in part.paths]
    if all(paths) and len(set(paths)) == len(paths):
        return paths
    return [f"{name}#{row}" for name, part in parts.items() for row in range(len(part.paths))]

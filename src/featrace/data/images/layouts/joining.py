"""Several tables joined: one label, one split and one row of metadata for each image."""

from collections.abc import Sequence

import pandas as pd

from featrace.data.images.layouts.multi_label import against_the_rest
from featrace.data.images.layouts.places import Places
from featrace.data.images.layouts.sheets import Sheet
from featrace.data.images.splits import SPLITS
from featrace.data.images.trees.tree import base_of
from featrace.data.wording import listed
from featrace.errors import InputError


def join_labels(sheets: Sequence[Sheet], one_label: str | None) -> dict[str, str]:
    """The label of each image. Tables may share images only where they agree."""
    labels: dict[str, str] = {}
    origins: dict[str, str] = {}
    for sheet in sheets:
        for image, label in _labels_of(sheet, one_label).items():
            origin = origins.setdefault(image, sheet.name)
            if labels.setdefault(image, label) != label:
                raise InputError(
                    f"There are several tables of labels: {listed([origin, sheet.name])}, which "
                    f"disagree on {image!r}. Choose one with --labels-from."
                )
    return labels


def join_splits(
    sheets: Sequence[Sheet], places: Places, by_name: bool
) -> tuple[dict[str, str], list[Sheet]]:
    """The split of each image that has one, and the tables that gave them.

    A column of splits comes first. With `by_name`, a table such as val.csv holds one split.
    """
    splits: dict[str, str] = {}
    used = []
    for sheet in sheets:
        if sheet.split_column is None or not any(sheet.split_column.splits):
            continue
        used.append(sheet)
        for image, split in zip(sheet.images, sheet.split_column.splits, strict=True):
            if image and splits.setdefault(image, split) != split:
                raise InputError(
                    f"{listed(s.name for s in used)}: {image!r} is both in {splits[image]!r} and "
                    f"in {split!r}. Give each image one split, or leave a table out with --exclude."
                )
    # Held-out lists go first, as trainval.txt also has the images of val.txt.
    for split in reversed(SPLITS if by_name else ()):
        named = [sheet for sheet in sheets if sheet.split_by_name == split and sheet not in used]
        for sheet in _without_rivals(named):
            used.append(sheet)
            for image in filter(None, sheet.images):
                # A list may hold out images of train/, but a held-out folder stays what it is.
                if places.split_of(image) in ("", "train"):
                    splits.setdefault(image, split)
    return splits, used


def describe_splits(sheets: Sequence[Sheet]) -> str:
    for sheet in sheets:
        if (column := sheet.split_column) and any(column.splits):
            return f"the column {column.name!r} of {sheet.name}{column.meaning}"
    return listed(sorted(sheet.name for sheet in sheets))


def join_metadata(sheets: Sequence[Sheet], labelling: Sequence[Sheet]) -> pd.DataFrame | None:
    """The remaining columns, indexed by image. The labels were taken from `labelling`."""
    frames = []
    for sheet in sheets:
        taken = sheet.taken
        if sheet.labels and sheet in labelling:
            taken += sheet.labels.columns
        frame = sheet.frame.metadata(taken)
        frame.index = pd.Index(sheet.images)
        if not frame.empty:
            frames.append(frame[frame.index.notna()])
    if not frames:
        return None
    return pd.concat(frames).groupby(level=0, sort=False).first()


def _labels_of(sheet: Sheet, one_label: str | None) -> dict[str, str]:
    assert sheet.labels is not None
    labels: dict[str, str] = {}
    for image, label in zip(sheet.images, sheet.labels.values, strict=True):
        if image is None or not label:
            continue
        if one_label is not None:
            labels[image] = against_the_rest(one_label, one_label in (label, labels.get(image)))
        elif labels.setdefault(image, label) != label:
            raise InputError(
                f"{sheet.name} labels {image!r} both {labels[image]!r} and {label!r}. Give each "
                f"file one label, or audit one label against the rest: --one-label '{label}'."
            )
    return labels


def _without_rivals(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Of lists for one split that overlap, such as train.txt and its old copy, the plainest."""
    kept: list[Sheet] = []
    seen: set[str | None] = set()
    for sheet in sorted(sheets, key=lambda sheet: (len(base_of(sheet.name)), -len(sheet.images))):
        if seen.isdisjoint(filter(None, sheet.images)):
            kept.append(sheet)
            seen.update(sheet.images)
    return kept

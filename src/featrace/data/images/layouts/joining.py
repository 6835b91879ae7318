"""Join a dataset's tables into one label, one split and one row of metadata for each image."""

from collections.abc import Mapping, Sequence

import pandas as pd

from featrace.data.images.layouts.catalogue import Catalogue
from featrace.data.images.layouts.multi_label import against_the_rest
from featrace.data.images.layouts.sheets import Sheet
from featrace.data.images.layouts.split_column import NO_PART
from featrace.data.images.layouts.survey import Survey
from featrace.data.images.reading import NO_SPLITS, flag
from featrace.data.images.splits import SPLITS, is_variant
from featrace.data.images.trees.tree import base_of
from featrace.data.wording import counted, listed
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
                    f"disagree on {image!r}. Leave some out with --exclude, or choose one:"
                    + "".join(f"\n  {flag('--labels-from', name)}" for name in (origin, sheet.name))
                )
    return labels


def apply_splits(survey: Survey, catalogue: Catalogue) -> list[Sheet]:
    """Set each entry's split from the tables, and return the tables that were used."""
    requested, entries = survey.reading.split_column, catalogue.entries
    if requested not in (None, NO_SPLITS) and not (
        survey.paths.is_told or any(sheet.split_column for sheet in survey.sheets)
    ):
        columns = [name for sheet in survey.sheets for name in sheet.frame.text.columns]
        raise InputError(
            f"{catalogue.source} has no table with the column of --split-column {requested!r}. "
            f"There are {listed(dict.fromkeys(columns), 12) or 'no columns at all'}."
        )
    # If the source is val.csv itself, its images are the dataset and not a held-out split.
    one_list = survey.named is not None and bool(survey.named.split_by_name)
    splits, sources = _join_splits(survey.sheets, survey.paths.splits, by_name=not one_list)
    labelled = [entry for entry in entries if entry.label] or entries
    known = sum(bool(entry.split) or entry.file in splits for entry in labelled)
    if "train" in splits.values() and 2 * known < len(labelled):
        catalogue.notes.append(
            f"The splits in {table_names(sources)} cover under half of the images, "
            "and were not used."
        )
        return []
    all_held_out = all(splits.get(entry.file) in ("validation", "test") for entry in labelled)
    if all_held_out and any(sheet.split_by_name == "train" for sheet in sources):
        catalogue.notes.append(
            f"The lists {table_names(sources)} hold out every image, as several folds do, and were "
            "not used. To use one fold, leave out the others with --exclude."
        )
        return []
    if all(splits.get(entry.file, entry.split) == entry.split for entry in entries):
        return []
    # If the training images are listed, unlisted ones are left out.
    unlisted = NO_PART if "train" in splits.values() else ""
    for entry in entries:
        entry.split = splits.get(entry.file, entry.split or unlisted)
    catalogue.splits_from = _describe_splits(sources)
    catalogue.notes.append(f"The splits come from {catalogue.splits_from}.")
    trained = {image for s in sources if s.split_by_name == "train" for image in s.images}
    if both := [image for image, split in splits.items() if split == "test" and image in trained]:
        catalogue.notes.append(
            f"{table_names(sources)} list {counted(len(both), 'image')} both for training and "
            f"for the test, such as {both[0]!r}. That is a leak. Here they count as test images "
            "alone."
        )
    return sources


def table_names(sheets: Sequence[Sheet]) -> str:
    return sheets[0].name if len(sheets) == 1 else listed((sheet.name for sheet in sheets), 3)


def _join_splits(
    sheets: Sequence[Sheet], by_path: Mapping[str, str], by_name: bool
) -> tuple[dict[str, str], list[Sheet]]:
    """The split of each image that has one, and the tables that gave them.

    A column of splits takes precedence. With `by_name`, a table such as val.csv holds one split.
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
        lists = [sheet for sheet in sheets if sheet.split_by_name == split and sheet not in used]
        for sheet in _drop_overlapping(lists):
            used.append(sheet)
            for image in filter(None, sheet.images):
                # A list may hold out images of train/, but never moves those of a held-out folder.
                if by_path.get(image, "") in ("", "train"):
                    splits.setdefault(image, split)
    return splits, used


def _describe_splits(sheets: Sequence[Sheet]) -> str:
    for sheet in sheets:
        if (column := sheet.split_column) and any(column.splits):
            return f"the column {column.name!r} of {sheet.name}{column.meaning}"
    return listed(sorted(sheet.name for sheet in sheets))


def join_metadata(sheets: Sequence[Sheet], label_tables: Sequence[Sheet]) -> pd.DataFrame | None:
    """The remaining columns, indexed by image. The labels were taken from `label_tables`."""
    frames = []
    for sheet in sheets:
        taken = sheet.taken
        if sheet.labels and (sheet in label_tables or sheet.is_certain):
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


def _drop_overlapping(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Of overlapping lists, such as train.txt and train_old.txt, keep the shortest name."""
    kept: list[Sheet] = []
    seen: set[str | None] = set()
    names = {sheet: base_of(sheet.name) for sheet in sheets}
    for sheet in sorted(sheets, key=lambda s: (len(names[s]), names[s], -len(s.images))):
        # id_val.txt and ood_val.txt are different sets, and so are not joined.
        is_other_set = kept and is_variant(names[sheet]) and names[sheet] != names[kept[0]]
        if not is_other_set and seen.isdisjoint(filter(None, sheet.images)):
            kept.append(sheet)
            seen.update(sheet.images)
    return kept

"""The catalogue of a tree, once it is decided where its labels are."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from featrace.data.images.classes import match_classes
from featrace.data.images.content import Picture
from featrace.data.images.layouts.boxes import Boxes
from featrace.data.images.layouts.catalogue import Catalogue, Entry
from featrace.data.images.layouts.class_folders import class_in_name
from featrace.data.images.layouts.frames import side_by_side
from featrace.data.images.layouts.joining import (
    describe_splits,
    join_labels,
    join_metadata,
    join_splits,
)
from featrace.data.images.layouts.sheets import SIDECARS, Sheet
from featrace.data.images.layouts.split_column import NO_PART
from featrace.data.images.layouts.survey import Survey
from featrace.data.images.reading import NO_SPLITS
from featrace.data.images.splits import spoken
from featrace.data.images.trees.tree import base_of, extension_of, folder_of
from featrace.data.imageset import Skipped
from featrace.data.source_path import is_archive
from featrace.data.wording import counted, listed
from featrace.errors import InputError

_MOST_REASONS = 3
_MOST = 0.5


def from_folders(survey: Survey, labelling: Sequence[Sheet]) -> Catalogue:
    """Classes by folder. A split that has no class folders may be labelled by a table."""
    folders, labels = survey.folders, dict(survey.folder_labels)
    foldered = {survey.places.split_of(image) for image in labels}
    filling = []
    for sheet in labelling:
        splits = {survey.places.split_of(image) for image in sheet.images if image} - {""}
        values = set(sheet.labels.values if sheet.labels else ())
        fitting = splits & foldered or match_classes(values, sorted(folders.classes))
        if splits - foldered and len(values) > 1 and fitting:
            filling.append(sheet)
    written = join_labels(filling, None)
    # The table may number the classes that the folders name.
    names = {label: labels[image] for image, label in written.items() if image in labels}
    for image, label in written.items():
        if survey.places.split_of(image) not in foldered:
            labels[image] = label if label in folders.classes else names.get(label, label)

    images = [image for image in survey.images if folder_of(image) not in folders.left_out]
    catalogue = Catalogue(survey.tree.source, _entries(survey, images, labels), "the folders")
    catalogue.unlabelled = "not in a class folder"
    catalogue.notes += folders.notes
    if filling:
        catalogue.notes.append(f"Images outside class folders are labelled by {_named(filling)}.")
    if folders.other_level:
        other = [folders.other_level.get(folder_of(image), "") for image in images]
        catalogue.metadata = pd.DataFrame({"folder": other}, index=images)
    elif not folders.left_out:
        top = survey.places.top
        catalogue.folders = [base_of(f) for f in survey.tree.folders if folder_of(f) == top]
    agreeing = [sheet for sheet in labelling if sheet.labels and sheet.labels.certain]
    return _finish(survey, catalogue, filling, agreeing)


def from_tables(survey: Survey, sheets: Sequence[Sheet]) -> Catalogue:
    labels = join_labels(sheets, survey.reading.one_label)
    if survey.named is None:
        images = [n for n in survey.tree.images if n in labels or n not in survey.companions]
    else:
        # The folder may hold anything at all: the table alone says what belongs.
        rows = set(survey.named.images)
        images = [image for image in survey.tree.images if image in rows]
    columns = dict.fromkeys(sheet.labels.described for sheet in sheets if sheet.labels)
    origin = f"{' or '.join(columns)} of {_named(sheets)}"
    catalogue = Catalogue(survey.tree.source, _entries(survey, images, labels), origin)
    catalogue.unlabelled, catalogue.from_table = f"has no label in {_named(sheets)}", True
    catalogue.notes += [f"The labels come from {origin}."]
    for sheet in sheets:
        catalogue.notes += sheet.frame.notes
        reason = f"{sheet.name} names it, but it matches no single file"
        catalogue.skipped += [Skipped(file, reason) for file in sheet.absent]
    catalogue.metadata = _batches(survey, labels)
    return _finish(survey, catalogue, sheets, sheets)


def from_names(survey: Survey) -> Catalogue:
    labels = {image: class_in_name(image) for image in survey.images}
    entries = _entries(survey, survey.images, labels)
    catalogue = Catalogue(survey.tree.source, entries, "the files' names")
    catalogue.unlabelled = "its name does not start with a class"
    return _finish(survey, catalogue, [], [])


def from_boxes(survey: Survey, boxes: Boxes) -> Catalogue:
    """An entry for each box, called photo.jpg#1, photo.jpg#2..."""
    entries = _entries(survey, survey.images, {})
    if survey.reading.split_column != NO_SPLITS:
        for entry in entries:
            entry.split = entry.split or boxes.splits.get(entry.file, "")
    catalogue = Catalogue(survey.tree.source, entries, f"{boxes.format} boxes")
    catalogue.unlabelled, catalogue.skipped = "has no box", list(boxes.skipped)
    if boxes.splits:
        catalogue.splits_from = "the names of the annotation files"
    catalogue.notes.append(
        f"The images are crops of the {boxes.format} boxes. Those of one photograph stay on one "
        "side of the split."
    )
    survey.used |= boxes.files
    _finish(survey, catalogue, [], [])
    catalogue.entries = []
    for whole in entries:
        crops = [
            Entry(f"{whole.file}#{number}", picture, box.label, whole.split, whole.file)
            for number, box in enumerate(boxes.by_image.get(whole.file, ()), start=1)
            for picture in [whole.picture._replace(region=box.region)]
        ]
        catalogue.entries += crops or [whole]
    if catalogue.metadata is not None:
        catalogue.metadata = catalogue.metadata.reindex([e.together for e in catalogue.entries])
        catalogue.metadata.index = pd.Index([entry.file for entry in catalogue.entries])
    return catalogue


def _entries(survey: Survey, images: Iterable[str], labels: Mapping[str, str]) -> list[Entry]:
    pooled = survey.named is not None and survey.reading.split_column == NO_SPLITS
    entries = []
    for image in images:
        place = survey.places.of(image)
        if place is None and survey.named is None:
            continue
        picture = Picture(survey.tree.images[image], extension_of(image))
        split = "" if place is None or pooled else place.split
        entries.append(Entry(image, picture, labels.get(image, ""), split))
    return entries


def _batches(survey: Survey, labels: Mapping[str, str]) -> pd.DataFrame | None:
    """Folders that each mix the labels may be sources, and so are worth a column."""
    table = pd.DataFrame({"folder": pd.Series(survey.folder_labels), "label": pd.Series(labels)})
    mixes = table.dropna().groupby("folder")["label"].nunique()
    if len(mixes) < 2 or mixes.min() < 2 or survey.tree.shards:
        return None
    return table[["folder"]]


def _finish(
    survey: Survey, catalogue: Catalogue, labelling: Sequence[Sheet], agreeing: Sequence[Sheet]
) -> Catalogue:
    """Add splits and metadata, and account for every file that was not used.

    `labelling` gave labels. In `agreeing` the column of labels is the class, and so no metadata.
    """
    dividing = _divide(survey, catalogue)
    describing = [
        sheet
        for sheet in survey.sheets
        if (sheet in labelling and catalogue.from_table)
        or (sheet in dividing and (sheet.split_column or sheet in agreeing))
        or base_of(sheet.name).startswith("metadata.")
    ]
    used = [*labelling, *dividing, *describing]
    if (metadata := join_metadata(describing, agreeing)) is not None:
        if catalogue.metadata is not None:
            metadata = side_by_side(catalogue.metadata, metadata, "in the table")
        catalogue.metadata = metadata
    if survey.named is None:
        tree = survey.tree
        astray = [n for n in survey.images if survey.places.of(n) is None and "/" not in n]
        catalogue.skipped[:0] = tree.skipped + [Skipped(name, "not in a split") for name in astray]
        if companions := sorted(survey.companions - {entry.file for entry in catalogue.entries}):
            catalogue.notes.append(
                f"Left out {counted(len(companions), 'file')} that only accompany an image, as "
                f"masks and thumbnails do: {listed(companions, 2)}."
            )
        catalogue.notes += [*survey.places.notes, *survey.notes, *_unused_notes(survey, used)]
    if survey.tree.excluded:
        count = counted(len(survey.tree.excluded), "file")
        catalogue.notes.append(f"Left out {count} that --exclude matches.")
    elif survey.reading.patterns:
        catalogue.notes.append("--exclude matches no image.")
    return catalogue


def _divide(survey: Survey, catalogue: Catalogue) -> list[Sheet]:
    """Give each entry the split that tables give it, and return those tables."""
    asked, folders = survey.reading.split_column, survey.places.split_folders
    if asked not in (None, NO_SPLITS) and not any(sheet.split_column for sheet in survey.sheets):
        columns = [name for sheet in survey.sheets for name in sheet.frame.text.columns]
        raise InputError(
            f"{catalogue.source} has no table with the column of --split-column {asked!r}. "
            f"There are {listed(dict.fromkeys(columns), 12) or 'no columns at all'}."
        )
    # Whoever points at val.csv alone means to audit it.
    alone = survey.named is not None and bool(survey.named.split_by_name)
    splits, dividing = join_splits(survey.sheets, survey.places, by_name=not alone)
    in_folders = {entry.split for entry in catalogue.entries}
    labelled = [entry for entry in catalogue.entries if entry.label] or catalogue.entries
    known = sum(bool(entry.split) or entry.file in splits for entry in labelled)
    if "train" in splits.values() and known < _MOST * len(labelled):
        catalogue.notes.append(
            f"The splits in {_named(dividing)} cover under half of the images, and were not used."
        )
        splits, dividing = {}, []
    all_held_out = all(splits.get(entry.file) in ("validation", "test") for entry in labelled)
    if all_held_out and any(sheet.split_by_name == "train" for sheet in dividing):
        catalogue.notes.append(
            f"The lists {_named(dividing)} hold out every image, as several folds do, and were "
            "not used. To use one fold, leave out the others with --exclude."
        )
        splits, dividing = {}, []
    if all(splits.get(entry.file, entry.split) == entry.split for entry in catalogue.entries):
        splits, dividing = {}, []
    # What a list of training images does not name is not to be trained on.
    unlisted = NO_PART if "train" in splits.values() else ""
    for entry in catalogue.entries:
        entry.split = splits.get(entry.file, entry.split or unlisted)
    if folders and in_folders - {""} and (survey.named is None or len(in_folders) > 1):
        catalogue.splits_from = "the folders"
        catalogue.split_names = {split: f"{folder}/" for split, folder in folders.items()}
        roles = [f"{name} as the {spoken(s)} set" for s, name in catalogue.split_names.items()]
        catalogue.notes.insert(0, f"The folder holds splits, not classes: {', '.join(roles)}.")
    if dividing:
        catalogue.splits_from = describe_splits(dividing)
        catalogue.notes.append(f"The splits come from {catalogue.splits_from}.")
    return dividing


def _unused_notes(survey: Survey, used: Sequence[Sheet]) -> list[str]:
    notes = []
    if passed := [sheet for sheet in survey.sheets if sheet not in used and sheet.name != SIDECARS]:
        ways = "To take the labels from a table, use --labels-from with its path"
        if any(not (sheet.labels and sheet.labels.certain) for sheet in passed):
            ways += ", and --label-column"
        notes.append(f"Passed over {listed(sheet.name for sheet in passed)}. {ways}.")
    reasons = [f"Passed over a table: {reason}" for reason in survey.unread.values()]
    notes += reasons[:_MOST_REASONS]
    if more := list(survey.unread)[_MOST_REASONS:]:
        notes.append(f"Also passed over {listed(more)}.")

    accounted = survey.used | survey.unread.keys() | {sheet.name for sheet in survey.sheets}
    others = [name for name in survey.tree.others if name not in accounted]
    if archives := [name for name in others if is_archive(name)]:
        notes.append(f"The archives {listed(archives)} were not opened.")
    # What lies beside the class folders, such as a README, is not worth a note.
    inner = (name for name in others if "/" in name and not is_archive(name))
    if kinds := Counter(extension_of(name) or base_of(name) for name in inner):
        count = counted(kinds.total(), "file")
        notes.append(f"Ignored {count} of other kinds: {listed(sorted(kinds))}.")
    return notes


def _named(sheets: Sequence[Sheet]) -> str:
    if len(sheets) == 1:
        return sheets[0].name
    return listed((sheet.name for sheet in sheets), 3)

"""The one reader of a tree: it follows a description, and accounts for all that it leaves out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from featrace.data.images.classes import match_classes
from featrace.data.images.content import Picture
from featrace.data.images.layouts.boxes import Boxes
from featrace.data.images.layouts.catalogue import Catalogue, Entry
from featrace.data.images.layouts.frames import side_by_side
from featrace.data.images.layouts.joining import (
    apply_splits,
    join_labels,
    join_metadata,
    table_names,
)
from featrace.data.images.layouts.paths import Paths, read_paths
from featrace.data.images.layouts.sheets import Sheet
from featrace.data.images.layouts.survey import Survey
from featrace.data.images.reading import NO_SPLITS, flag
from featrace.data.images.splits import SPLITS, spoken
from featrace.data.images.trees.tree import base_of, extension_of, folder_of, stem_of
from featrace.data.imageset import Skipped
from featrace.data.wording import counted, listed


@dataclass(frozen=True)
class Description:
    """`pattern` says which images belong, and what their paths mean.

    The labels are those of `tables`, of `boxes`, of the files' `names`, or else of the pattern.
    """

    pattern: str
    tables: Sequence[Sheet] = ()
    boxes: Boxes | None = None
    names: bool = False


def follow(survey: Survey, description: Description) -> Catalogue:
    tree, pattern, paths = survey.tree, description.pattern, survey.paths
    if pattern != survey.pattern:
        paths = read_paths(pattern, survey.images, survey.reading.split_column)
    catalogue = Catalogue(tree.source, [], "the folders", metadata=paths.metadata)
    catalogue.flags = flag("--pattern", pattern) if "{" in pattern else ""
    tables = list(description.tables)
    if tables:
        labels = _from_tables(survey, tables, catalogue)
    elif description.names:
        labels = {image: class_in_name(image) for image in paths.splits}
        catalogue.labels_from = "the files' names"
        catalogue.unlabelled = "its name does not start with a class"
    elif description.boxes is None:
        labels, tables = _from_paths(survey, paths, catalogue)
    else:
        labels = {}

    # A file with a row of its own is no companion.
    images = {*paths.splits, *(survey.companions & labels.keys())}
    if tables and not description.tables:
        images |= labels.keys()
    if survey.named is not None:
        # The folder may hold anything at all: the table alone says what belongs.
        images = {image for image in survey.named.images if image}
        images &= paths.splits.keys() if survey.reading.pattern else images
    pooled = survey.named is not None and survey.reading.split_column == NO_SPLITS
    for image, content in tree.images.items():
        if image in images:
            split = "" if pooled else paths.splits.get(image, "")
            picture = Picture(content, extension_of(image))
            catalogue.entries.append(Entry(image, picture, labels.get(image, ""), split))
    _note_split_folders(survey, paths, catalogue)
    if description.boxes is not None:
        _add_boxes(survey, description.boxes, catalogue)
    dividing = apply_splits(survey, catalogue)
    describing = [
        sheet
        for sheet in survey.sheets
        if sheet in description.tables
        or (sheet in dividing and (sheet.split_column or sheet.is_certain))
        or base_of(sheet.name).startswith("metadata.")
    ]
    if (metadata := join_metadata(describing, description.tables)) is not None:
        if catalogue.metadata is not None:
            metadata = side_by_side(catalogue.metadata, metadata, "in the table")
        catalogue.metadata = metadata
    if survey.named is None or survey.reading.pattern:
        _note_the_rest(survey, images, catalogue)
        catalogue.notes += survey.unused_notes([*tables, *dividing, *describing])
    if tree.excluded:
        count = counted(len(tree.excluded), "file")
        catalogue.notes.append(f"Left out {count} that --exclude matches.")
    elif survey.reading.patterns:
        catalogue.notes.append("--exclude matches no image.")
    return catalogue if description.boxes is None else _cropped(catalogue, description.boxes)


def class_in_name(file: str) -> str:
    """What stands before the first number, as in pitted_surface_12.jpg; or that number."""
    match = re.match(r"(\D+?)[_\-. (]*\d|([^_\-. ]+)[_\-. ]", stem_of(file))
    return (match[1] or match[2]) if match else ""


def _from_tables(survey: Survey, sheets: Sequence[Sheet], catalogue: Catalogue) -> dict[str, str]:
    labels = join_labels(sheets, survey.reading.one_label)
    columns = dict.fromkeys(sheet.labels.described for sheet in sheets if sheet.labels)
    catalogue.labels_from = f"{' or '.join(columns)} of {table_names(sheets)}"
    catalogue.unlabelled, catalogue.from_table = f"has no label in {table_names(sheets)}", True
    catalogue.notes.append(f"The labels come from {catalogue.labels_from}.")
    for sheet in sheets:
        catalogue.notes += [*sheet.frame.notes, *(sheet.labels.notes if sheet.labels else ())]
        reason = f"{sheet.name} names it, but it matches no single file"
        catalogue.skipped += [Skipped(file, reason) for file in sheet.absent]
    if survey.reading.pattern is None and not survey.tree.shards:
        # Folders that each mix the labels may be sources, and so are worth a column.
        by_folder = survey.proposal.candidates[0].by_folder
        folders = pd.Series({image: by_folder.get(folder_of(image)) for image in labels})
        mixes = pd.Series(labels).groupby(folders).nunique()
        if len(mixes) > 1 and mixes.min() > 1:
            catalogue.metadata = folders.to_frame("folder")
    return labels


def _from_paths(
    survey: Survey, paths: Paths, catalogue: Catalogue
) -> tuple[dict[str, str], list[Sheet]]:
    """The labels, and the tables that gave them to images outside the class folders."""
    labels, classes = dict(paths.labels), sorted(set(paths.labels.values()))
    if survey.reading.pattern:
        catalogue.labels_from = "the paths"
    catalogue.unlabelled = "not in a class folder"
    homes = {folder_of(folder) for folder in map(folder_of, labels) if base_of(folder) in classes}
    filled = {folder_of(name) for name in [*survey.tree.images, *survey.tree.others]}
    ends = survey.tree.folders - filled - set(map(folder_of, survey.tree.folders))
    catalogue.folders = [*classes, *(base_of(f) for f in ends if folder_of(f) in homes)]

    foldered = {paths.splits[image] for image in labels} - {""}
    within = paths.splits if survey.reading.pattern else survey.paths.splits
    bare = {image for image, split in within.items() if split not in foldered} - labels.keys()
    written = {sheet: join_labels([sheet], None) for sheet in survey.labelling if bare}
    # A table may number the classes that the folders name.
    pairs = Counter((w[i], labels[i]) for w in written.values() for i in w.keys() & labels.keys())
    names = dict(pair for pair, _ in reversed(pairs.most_common()))
    filling = []
    for sheet, own in written.items():
        values = {own[image] for image in own.keys() & bare}
        if len(values) > 1 and (values & names.keys() or match_classes(values, classes)):
            filling.append(sheet)
    for image, label in join_labels(filling, None).items():
        if image in bare:
            labels[image] = names.get(label, label)
    if filling:
        catalogue.notes.append(
            f"Images outside class folders are labelled by {table_names(filling)}."
        )
    return labels, filling


def _note_split_folders(survey: Survey, paths: Paths, catalogue: Catalogue) -> None:
    present = {entry.split for entry in catalogue.entries} - {""}
    if present and (survey.named is None or len(present) > 1):
        catalogue.splits_from, catalogue.split_names = "the folders", paths.split_names
        roles = [f"{paths.split_names[s]} as the {spoken(s)} set" for s in SPLITS if s in present]
        catalogue.notes.insert(0, f"The folder holds splits, not classes: {', '.join(roles)}.")


def _add_boxes(survey: Survey, boxes: Boxes, catalogue: Catalogue) -> None:
    catalogue.labels_from, catalogue.unlabelled = f"{boxes.format} boxes", "has no box"
    catalogue.skipped += boxes.skipped
    catalogue.notes.append(
        f"The images are crops of the {boxes.format} boxes. Those of one photograph stay on one "
        "side of the split."
    )
    survey.used |= boxes.files
    if boxes.splits and survey.reading.split_column != NO_SPLITS:
        catalogue.splits_from = boxes.splits_from
        for entry in catalogue.entries:
            entry.split = boxes.splits.get(entry.file, entry.split)


def _cropped(catalogue: Catalogue, boxes: Boxes) -> Catalogue:
    """An entry for each box, called photo.jpg#1, photo.jpg#2..."""
    photographs, catalogue.entries = catalogue.entries, []
    for whole in photographs:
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


def _note_the_rest(survey: Survey, read: set[str], catalogue: Catalogue) -> None:
    """Name the images that are not `read`: whole folders in a note, and others one by one."""
    entered = {""} | {f[:end] for f in set(map(folder_of, read)) for end in _ends(f)}
    folders: Counter[str] = Counter()
    astray = []
    for image in survey.images:
        if image not in read:
            home = folder_of(image)
            if outside := [home[:end] for end in _ends(home) if home[:end] not in entered]:
                folders[outside[0]] += 1
            else:
                why = (
                    "does not fit --pattern" if survey.reading.pattern else "not in a class folder"
                )
                astray.append(Skipped(image, why))
    catalogue.skipped[:0] = survey.tree.skipped + astray
    if folders:
        count = counted(folders.total(), "image")
        catalogue.notes.append(f"Left out {listed(folders)} ({count}), which the layout omits.")
    if companions := sorted(survey.companions - read):
        catalogue.notes.append(
            f"Left out {counted(len(companions), 'file')} that only accompany an image, as "
            f"masks and thumbnails do: {listed(companions, 2)}."
        )


def _ends(folder: str) -> list[int]:
    """Where each of the folders on the path ends."""
    return [match.end() for match in re.finditer(r"[^/]+", folder)]

"""The one step that decides where a tree's labels are, or refuses to guess."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NoReturn

from featrace.data.images.layouts import assemble
from featrace.data.images.layouts.catalogue import Catalogue
from featrace.data.images.layouts.class_folders import classes_in_names
from featrace.data.images.layouts.joining import join_labels
from featrace.data.images.layouts.sheets import Sheet
from featrace.data.images.layouts.survey import Survey
from featrace.data.images.trees.tree import base_of
from featrace.data.source_path import is_archive
from featrace.data.tables.table import loose
from featrace.data.wording import listed
from featrace.errors import InputError

# Labels for fewer of the images than this are no rival to class folders.
_MOST = 0.5
# Folders and labels name the same classes if this share of the images bears it out.
_AGREEMENT = 0.9
_MOST_PROBLEMS = 3


def decide(survey: Survey) -> Catalogue:
    """Catalogue the tree as the user's flags say, or else in the one way that is plausible.

    Raises:
        InputError: if there is no such way or more than one, naming the flag that settles it.
    """
    reading = survey.reading
    if not survey.images:
        _refuse_no_images(survey)
    if survey.named is not None:
        if survey.named.labels is None:
            raise InputError(survey.named.problem)
        return assemble.from_tables(survey, [survey.named])
    if reading.layout == "names":
        return assemble.from_names(survey)
    if reading.layout == "boxes":
        if survey.boxes is None:
            raise InputError(
                f"{survey.tree.source} has no COCO, YOLO or VOC boxes for its images. Give the "
                "folder that holds both the images and their annotations."
            )
        return assemble.from_boxes(survey, survey.boxes)

    labelling = _labelling_sheets(survey)
    if reading.layout is not None:
        if not survey.folder_labels:
            _refuse(survey)
        return assemble.from_folders(survey, labelling)
    if reading.label_column is not None:
        if not labelling:
            _refuse_label_column(survey)
        return assemble.from_tables(survey, labelling)
    if len(survey.folders.classes) > 1 and not (survey.folders.doubt or _are_subjects(survey)):
        return _folders_or_rivals(survey, labelling)
    return _without_class_folders(survey, labelling)


def _are_subjects(survey: Survey) -> bool:
    """True if no folder recurs across the splits, as with patients, and tables describe them."""
    by_split = defaultdict(set)
    for image, folder in survey.folder_labels.items():
        by_split[survey.places.split_of(image)].add(loose(folder))
    trained = by_split.pop("train", set())
    if not trained or not by_split or not all(map(trained.isdisjoint, by_split.values())):
        return False
    described = {image for sheet in survey.sheets if not sheet.is_list for image in sheet.images}
    return len(described) > _MOST * len(survey.folder_labels)


def _labelling_sheets(survey: Survey) -> list[Sheet]:
    """The tables that have labels. One whose column is a guess yields to one that is certain."""
    sheets = [sheet for sheet in survey.sheets if sheet.labels]
    certain = [sheet for sheet in sheets if sheet.labels and sheet.labels.certain]
    covered = {image for sheet in certain for image in sheet.images if image}
    return [sheet for sheet in sheets if sheet in certain or covered.isdisjoint(sheet.images)]


def _folders_or_rivals(survey: Survey, labelling: list[Sheet]) -> Catalogue:
    by_folder = survey.folder_labels
    rivals = []
    for sheet in labelling:
        assert sheet.labels is not None
        pairs = _pairs(by_folder, zip(sheet.images, sheet.labels.values, strict=True))
        if sheet.labels.certain and len({label for _, label in pairs}) > 1 and not _agree(pairs):
            rivals.append(sheet)
    if rivals:
        pairs = _pairs(by_folder, join_labels(rivals, survey.reading.one_label).items())
        # A table that also divides the images, or has the Hub's name for it, is the set's own.
        own = any(s.split_column or base_of(s.name).startswith("metadata.") for s in rivals)
        covers = pairs.total() > _MOST * len(by_folder)
        if _cut_across(pairs) or (own and covers):
            catalogue = assemble.from_tables(survey, labelling)
            catalogue.notes.append(
                "The folders were not taken for classes. If they are, use --labels-from folders."
            )
            return catalogue
        # Folders with numbers in their names may be patients or batches. Words pass for classes.
        if covers and all(re.search(r"\d", name) for name in survey.folders.classes):
            _refuse_rivals(survey, rivals[0].name, pairs, f"'{rivals[0].name}'")
    elif (boxes := survey.boxes) and len(boxes.classes) > 1:
        labels = ((image, box.label) for image, own in boxes.by_image.items() for box in own)
        pairs = _pairs(by_folder, labels)
        if len(boxes.by_image) > _MOST * len(by_folder) and not _agree(pairs):
            _refuse_rivals(survey, f"the {boxes.format} boxes", pairs, "boxes")
    return assemble.from_folders(survey, [sheet for sheet in labelling if sheet not in rivals])


def _without_class_folders(survey: Survey, labelling: list[Sheet]) -> Catalogue:
    labelled = {image for sheet in labelling for image in sheet.images if image}
    unclear = [sheet for sheet in survey.sheets if sheet.problem and not sheet.is_list]
    certain = any(sheet.labels and sheet.labels.certain for sheet in labelling)
    if labelling and (certain or all(labelled.isdisjoint(sheet.images) for sheet in unclear)):
        catalogue = assemble.from_tables(survey, labelling)
        held_out = all(e.split in ("validation", "test") for e in catalogue.entries if e.label)
        if not (unclear and held_out):
            return catalogue
    elif survey.boxes is not None and not unclear:
        return assemble.from_boxes(survey, survey.boxes)
    elif len(survey.folders.classes) == 1 and not survey.sheets and not _hint_at_names(survey):
        # One class is enough for a test set, and the check of the classes refuses any other.
        return assemble.from_folders(survey, [])
    _refuse(survey)


def _pairs(
    by_folder: Mapping[str, str], labels: Iterable[tuple[str | None, str]]
) -> Counter[tuple[str, str]]:
    """How many images have each pair of folder and label."""
    return Counter(
        (by_folder[image], label)
        for image, label in labels
        if image and image in by_folder and label
    )


def _agree(pairs: Counter[tuple[str, str]]) -> bool:
    """True if the labels are the folders' classes, by name or one for one."""
    if {loose(folder) for folder, _ in pairs} & {loose(label) for _, label in pairs}:
        return True
    usual: dict[str, str] = {}
    for (folder, label), _ in pairs.most_common():
        usual.setdefault(folder, label)
    agreeing = sum(pairs[pair] for pair in usual.items())
    return len(set(usual.values())) == len(usual) and agreeing >= _AGREEMENT * pairs.total()


def _cut_across(pairs: Counter[tuple[str, str]]) -> bool:
    """True if the folders are mere batches, each a mix of labels."""
    mixes = defaultdict(set)
    for folder, label in pairs:
        mixes[folder].add(label)
    return all(len(mix) > 1 for mix in mixes.values())


def _refuse_rivals(
    survey: Survey, rival: str, pairs: Counter[tuple[str, str]], flag: str
) -> NoReturn:
    raise InputError(
        f"{survey.tree.source} can be read in two ways: its folders give the classes "
        f"{listed(sorted(survey.folders.classes), 3)}, and {rival} "
        f"{listed(sorted({label for _, label in pairs}), 3)}. Choose with --labels-from folders "
        f"or --labels-from {flag}."
    )


def _refuse_label_column(survey: Survey) -> NoReturn:
    problems = [sheet.problem for sheet in sorted(survey.sheets, key=lambda sheet: sheet.is_list)]
    problems = problems or [
        f"--label-column needs a table that names the images, and {survey.tree.source} has none. "
        "If it lies elsewhere, give its path with --labels-from.",
        *survey.unread.values(),
    ]
    raise InputError(" ".join(problems[:_MOST_PROBLEMS]))


def _refuse_no_images(survey: Survey) -> NoReturn:
    tree, hint = survey.tree, ""
    if tree.excluded:
        hint = " --exclude leaves out all of them."
    elif packed := [n for n in tree.others if is_archive(n) or n.endswith((".7z", ".rar"))]:
        hint = f" Unpack {listed(packed, 2)} first."
    elif tree.others:
        hint = f" It holds {listed(tree.others, 3)}."
    raise InputError(f"{tree.source} has no images.{hint}")


def _refuse(survey: Survey) -> NoReturn:
    """Say what stands in the way of each reading, and which others there are."""
    source, classes = survey.tree.source, survey.folders.classes
    if survey.folders.doubt:
        sentences = [f"{source}: it is not clear what the classes are.", survey.folders.doubt]
    else:
        sentences = [f"{source} has files but no class folders."]
    unclear = [sheet.problem for sheet in survey.sheets if sheet.problem and not sheet.is_list]
    sentences += unclear[:1]
    if others := [sheet.name for sheet in survey.sheets if sheet.labels or not sheet.is_list]:
        if len(others) > 1:
            sentences.append(f"--labels-from chooses among the tables {listed(others)}.")
    else:
        sentences += [*(s.problem for s in survey.sheets), *survey.unread.values()][:_MOST_PROBLEMS]
    if survey.boxes is not None:
        sentences.append(f"To audit its {survey.boxes.format} boxes, use --labels-from boxes.")
    sentences.append(_hint_at_names(survey))
    if not unclear and len(classes) < 2:
        sentences.append(
            "Put each class in a subfolder of its own, or give a table of files and labels with "
            "--labels-from."
        )
    raise InputError(" ".join(filter(None, sentences)))


def _hint_at_names(survey: Survey) -> str:
    held_out = ("validation", "test")
    names = classes_in_names(n for n in survey.images if survey.places.split_of(n) not in held_out)
    if not names:
        return ""
    return f"If the files' names give the classes ({listed(names, 3)}), use --labels-from names."

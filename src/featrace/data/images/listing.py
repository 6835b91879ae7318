"""Which files are images of which class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from featrace.data.file_names import FILE_COLUMNS, column_named
from featrace.data.images.label_files import LabelFile, read_label_file, tables_in
from featrace.data.images.splits import split_named
from featrace.data.images.walk import Found, shown, subfolders, walk
from featrace.data.imageset import Skipped
from featrace.data.tables import read_table
from featrace.data.wording import counted, listed
from featrace.errors import InputError


class Unlabelled(InputError):
    """A folder has no labelled images."""


@dataclass
class Listing:
    """Labelled files, not yet opened. `folders` names every class folder, even an empty one."""

    source: Path
    files: list[str]
    paths: list[str]
    labels: list[str]
    folders: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    metadata: pd.DataFrame | None = None


def list_folder(folder: Path, root: Path, rivals: Sequence[str] = ()) -> Listing:
    """The images of `folder`, labelled by subfolder or by a table, and named from `root`.

    A table shared between splits labels no image with a row that could mean one of `rivals`.
    """
    found = _walk_from(folder, root)
    prefix = _prefix(folder, root)
    within = {file: file.removeprefix(prefix) for file in found.paths}
    by_folder = {file: name.partition("/")[0] for file, name in within.items() if "/" in name}
    has_classes = len(set(by_folder.values())) > 1
    tables = tables_in(folder)
    if folder != root:
        split = split_named(folder.name)
        beside = tables_in(folder.parent)
        tables += [t for t in beside if split_named(t.name.partition(".")[0]) in (split, None)]
    notes, problems = [], []
    usable = []
    for path in tables:
        try:
            table = read_label_file(path, guess=not has_classes)
        except InputError as error:
            problems.append(str(error))
            continue
        if path.parent != folder and not split_named(path.name.partition(".")[0]):
            table = table.without(rivals)
        labels, _ = table.assign(list(found.paths))
        if has_classes and not _cuts_across(labels, by_folder):
            notes.append(f"The classes are the folders. To use {path.name} instead, give its path.")
        elif len(set(labels.values())) > 1:
            usable.append(table)
        else:
            problems.append(f"{path.name} does not give the images there two or more labels.")
    if len(usable) > 1:
        raise InputError(
            f"{folder} has several tables of labels: {listed(t.path.name for t in usable)}. "
            "Give the path of the one to use."
        )
    if usable:
        return _from_table(usable[0], found, report_absent=usable[0].path.parent == folder)
    if not by_folder:
        cause = "has files but no class folders" if found.paths else "has no images"
        raise Unlabelled(
            f"{folder} {cause}. Put each class in a subfolder of its own, or add a CSV with the "
            f"columns file and label. {' '.join(problems)}".strip()
        )
    listing = _listing(folder, found, by_folder, "not in a class folder")
    listing.folders = [shown(path.name) for path in subfolders(folder) if not path.is_symlink()]
    listing.notes += notes
    return listing


def list_table(path: Path) -> Listing:
    """The images that a table names, looked for in and below its folder."""
    table = read_label_file(path)
    found = walk(path.parent)
    # train.csv beside train/ and test/ may give bare names that both folders have.
    if own := {f: p for f, p in found.paths.items() if f.startswith(f"{shown(path.stem)}/")}:
        found.paths = own
    for file in table.files:
        outside = Path(file).is_absolute() or file.startswith("..")
        if outside and (path.parent / file).is_file():
            found.paths[file] = str((path.parent / file).absolute())
    labels, _ = table.assign(list(found.paths))
    if not labels:
        raise Unlabelled(
            f"{path} labels no image in {path.parent}: it names {listed(table.files, 2)}. "
            "Give paths relative to its folder."
        )
    # The folder may hold other splits, or anything at all: the table alone says what belongs.
    return _from_table(table, Found({file: found.paths[file] for file in labels}), True)


def split_by_column(listing: Listing) -> dict[str, Listing]:
    """The splits that a column `split` marks as 0, 1 and 2, or else all as "train"."""
    frame = read_table(listing.source).frame
    file = column_named(frame, FILE_COLUMNS)
    if file is None or "split" not in frame or set(frame["split"]) != {0, 1, 2}:
        return {"train": listing}
    frame = frame.set_index(file)
    marks = frame["split"].reindex(listing.files).to_numpy()
    parts = {}
    for mark, split in enumerate(("train", "validation", "test")):
        rows = (marks == mark).nonzero()[0]
        parts[split] = replace(
            listing,
            files=[listing.files[row] for row in rows],
            paths=[listing.paths[row] for row in rows],
            labels=[listing.labels[row] for row in rows],
            skipped=listing.skipped if split == "train" else [],
            metadata=frame.drop(columns=["split", "y", "label"], errors="ignore"),
        )
    return parts


def _walk_from(folder: Path, root: Path) -> Found:
    found, prefix = walk(folder), _prefix(folder, root)
    return Found(
        {prefix + file: path for file, path in found.paths.items()},
        [Skipped(prefix + skip.file, skip.reason) for skip in found.skipped],
        found.ignored,
    )


def _prefix(folder: Path, root: Path) -> str:
    return "" if folder == root else shown(folder.relative_to(root).as_posix()) + "/"


def _cuts_across(labels: dict[str, str], by_folder: dict[str, str]) -> bool:
    """True if the folders are mere batches: each mixes labels, and none is named for one."""
    mixes = defaultdict(set)
    for file in labels.keys() & by_folder.keys():
        mixes[by_folder[file]].add(labels[file])
    named = set(labels.values()) & set(by_folder.values())
    return bool(mixes) and not named and all(len(mix) > 1 for mix in mixes.values())


def _from_table(table: LabelFile, found: Found, report_absent: bool) -> Listing:
    labels, absent = table.assign(list(found.paths))
    listing = _listing(table.path, found, labels, f"has no label in {table.path.name}")
    listing.notes += [f"The labels come from {table.path.name}.", *table.notes]
    if report_absent or split_named(table.path.name.partition(".")[0]):
        reason = f"{table.path.name} names it, but gives no label or matches no single file"
        listing.skipped += [Skipped(file, reason) for file in absent]
    return listing


def _listing(source: Path, found: Found, labels: dict[str, str], unlabelled: str) -> Listing:
    files = [file for file in found.paths if file in labels]
    listing = Listing(source, files, [found.paths[f] for f in files], [labels[f] for f in files])
    listing.skipped = found.skipped + [
        Skipped(f, unlabelled) for f in found.paths if f not in labels
    ]
    if found.ignored:
        count = counted(found.ignored.total(), "file")
        listing.notes.append(f"Ignored {count} of other kinds: {listed(sorted(found.ignored))}.")
    return listing

"""Labels that are the names of folders, or the beginnings of file names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from featrace.data.images.layouts.companions import IMAGES_FOLDER
from featrace.data.images.layouts.places import UNLABELLED_FOLDER, Place, Places
from featrace.data.images.splits import plain_split
from featrace.data.images.trees.tree import stem_of
from featrace.data.wording import listed

_BATCH = re.compile(
    r"(?i)(.*[_\- ])?(part|batch|shard|chunk|fold|images?|imgs?|dataset|set|download|archive)"
    r"[_\- ]?\d+"
)
_CONTAINER = re.compile(r"(?i)data|datasets?|annotations?")
# Folders that people make within a class: years and dates, and numbered people or takes.
_WITHIN_A_CLASS = re.compile(
    r"(?i)(19|20)\d\d([_\-.]?\d\d){0,2}|masks?"
    r"|(patient|subject|case|session|video|clip|seq|day|cam|camera|run|sub|folder)[_\- ]?\d+"
)
_HELD_OUT = re.compile(r"(?i)test|\bval|_val")
_INSIST = "If they are the classes, use --labels-from folders."
_SHARED = 0.5
_LEAST_FILES_A_NAME = 5


@dataclass
class ClassFolders:
    """The class of each folder that has one.

    doubt: why the folders may be something else, with the way out; "" if they pass for classes.
    other_level: where classes lie within sources or the reverse, the level that is not the class.
    left_out: folders whose images are not listed one by one, as a note covers them.
    """

    by_folder: dict[str, str]
    doubt: str = ""
    other_level: dict[str, str] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> set[str]:
        return set(self.by_folder.values())


def find_class_folders(places: Places, shards: set[str], layout: str | None) -> ClassFolders:
    """Read the folders as `layout` says, or else as their names suggest."""
    placed = {folder: place for folder, place in places.by_folder.items() if place.levels}
    training = next(iter(places.split_folders), "")
    inner: dict[str, set[str]] = defaultdict(set)
    for place in placed.values():
        if place.split == training:
            inner[place.levels[0]].update(place.levels[1:2])

    found = ClassFolders({})
    if layout not in ("folders", "subfolders"):
        for name, why in _strays(inner).items():
            found.notes.append(f"Left out {name!r} ({why}).")
            found.left_out |= {folder for folder, p in placed.items() if p.levels[0] == name}
            del inner[name]
    shared = _shared_subfolders(inner)
    batches = len(inner) > 1 and all(_BATCH.fullmatch(n) or n in shards for n in inner)
    level = int(layout == "subfolders" or (layout is None and batches and len(shared) > 1))
    for folder, place in placed.items():
        if folder in found.left_out or not place.levels[level:]:
            continue
        found.by_folder[folder] = place.levels[level]
        if level and len(place.levels) > 1:
            found.other_level[folder] = place.levels[0]
        elif len(shared) > 1 and len(place.levels) > 1:
            found.other_level[folder] = place.levels[1]
    if level:
        found.notes.append(f"The classes are the folders within {listed(sorted(inner), 4)}.")
    elif layout != "folders":
        found.doubt = _doubt(inner, shared, batches)
    _fit_held_out(found, placed, training)
    return found


def class_in_name(file: str) -> str:
    """What stands before the first number, as in pitted_surface_12.jpg; or that number."""
    match = re.match(r"(\D+?)[_\-. (]*\d|([^_\-. ]+)[_\-. ]", stem_of(file))
    return (match[1] or match[2]) if match else ""


def classes_in_names(files: Iterable[str]) -> list[str]:
    """The classes that the files' names would give, if they look like classes at all."""
    counts = Counter(map(class_in_name, files))
    if "" in counts or len(counts) < 2 or counts.total() < _LEAST_FILES_A_NAME * len(counts):
        return []
    return sorted(counts)


def _strays(inner: dict[str, set[str]]) -> dict[str, str]:
    strays = {}
    for name, subfolders in inner.items():
        if UNLABELLED_FOLDER.fullmatch(name) and len(inner) > 2:
            strays[name] = "it has no labels"
        elif len(subfolders) > 1 and subfolders <= inner.keys() - {name} and not plain_split(name):
            strays[name] = "it holds the same classes once more"
    return strays


def _shared_subfolders(inner: dict[str, set[str]]) -> list[str]:
    """The names that recur in most of the top folders, and could be classes themselves."""
    counts = Counter(name for subfolders in inner.values() for name in subfolders)
    shared = [name for name, count in counts.items() if count > max(1, _SHARED * len(inner))]
    if len(shared) < _SHARED * len(counts):
        return []
    # Classes are numbered from 0. Numbers from 1, below folders with names, count specimens.
    numbered = all(name.isdecimal() and int(name) for name in shared)
    if numbered and not any(re.search(r"\d", name) for name in inner):
        return []
    patterns = (_BATCH, _WITHIN_A_CLASS, IMAGES_FOLDER)
    return sorted(name for name in shared if not any(p.fullmatch(name) for p in patterns))


def _doubt(inner: dict[str, set[str]], shared: list[str], batches: bool) -> str:
    names = sorted(inner)
    if len(names) < 2:
        return ""
    if batches:
        return f"The folders {listed(names, 3)} look like parts of a download. {_INSIST}"
    if len(shared) > 1:
        return (
            f"The folders {listed(names, 4)} each hold {listed(shared, 4)}, and either could be "
            "the classes. Use --labels-from folders for the first, or --labels-from subfolders "
            "for the second."
        )
    if splits := [name for name in names if plain_split(name) and _HELD_OUT.search(name)]:
        return (
            f"Among the folders {listed(names)}, {listed(splits)} looks like a split. Leave it "
            f"out with --exclude {splits[0]}, and give it as --test if it has labels. {_INSIST}"
        )
    containers = [n for n in names if _CONTAINER.fullmatch(n) and (inner[n] or len(names) == 2)]
    if plain := containers + [name for name in names if IMAGES_FOLDER.fullmatch(name)]:
        return (
            f"Among the folders {listed(names)}, {plain[0]!r} does not look like a class. Give "
            f"the folder that holds the classes, or leave the others out with --exclude. {_INSIST}"
        )
    return ""


def _fit_held_out(found: ClassFolders, placed: dict[str, Place], training: str) -> None:
    """A split's only folder, such as test/unknown/, labels nothing unless it is a class."""
    by_split: dict[str, set[str]] = defaultdict(set)
    for folder, label in found.by_folder.items():
        by_split[placed[folder].split].add(label.casefold())
    for split, labels in by_split.items():
        if split != training and len(labels) == 1 and not labels <= by_split.get(training, set()):
            found.by_folder = {f: c for f, c in found.by_folder.items() if placed[f].split != split}

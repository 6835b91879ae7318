"""What each folder is: a wrapper, a split, or a level that may name classes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from featrace.data.images.splits import SPLITS, plain_split, split_named
from featrace.data.images.trees.tree import Tree, base_of, folder_of
from featrace.data.wording import listed

UNLABELLED_FOLDER = re.compile(r"(?i)(.*[_\- ])?(unlabell?ed|unsup|unsupervised)(\d+|[_\- ].*)?")
_TO_PREDICT = re.compile(r"(?i)(.*[_\- ])?(pred|predict|predictions?|inference|submission)")


class Place(NamedTuple):
    """A folder's split ("" for none), and the folders on its path that could name a class."""

    split: str
    levels: tuple[str, ...]


@dataclass
class Places:
    """`by_folder` lacks the folders that were left out. The training classes lie in `top`."""

    by_folder: dict[str, Place] = field(default_factory=dict)
    split_folders: dict[str, str] = field(default_factory=dict)
    top: str = ""
    notes: list[str] = field(default_factory=list)

    def of(self, file: str) -> Place | None:
        return self.by_folder.get(folder_of(file))

    def split_of(self, file: str) -> str:
        place = self.of(file)
        return place.split if place else ""


@dataclass(eq=False)
class _Node:
    """A folder with images in or below it: `own` of them directly, and `total` in all."""

    path: str
    own: int = 0
    total: int = 0
    children: dict[str, "_Node"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return base_of(self.path)


def find_places(tree: Tree, images: Iterable[str], filled: Iterable[str]) -> Places:
    """Place each folder that holds some of `images`. `filled` names files of any kind."""
    root = _nodes(images)
    has_files = {node.path for node, _ in _descend(_nodes(filled), ())}
    # An empty folder is a class that went missing, so the one beside it is no wrapper.
    has_empty = {folder_of(folder) for folder in tree.folders - has_files}
    top = root
    while (inner := _wrapped(top)) and not split_named(inner.name):
        if top.path in has_empty and not _split_folders(inner):
            break
        top = inner

    places = Places(top=top.path)
    if splits := _split_folders(top):
        _place_splits(places, top, splits, ())
    elif holders := _holders_of_splits(top):
        for name, holder in holders.items():
            levels = (name,) if len(holders) > 1 else ()
            _place_splits(places, holder, _split_folders(holder), levels)
        if len(holders) > 1:
            places.top = top.path
            places.split_folders = {s: f"*/{base_of(f)}" for s, f in places.split_folders.items()}
        if others := [name for name in top.children if name not in holders]:
            places.notes.append(f"Left out {listed(others)} (not a split).")
    else:
        _place(places, root, "", None)
        _place(places, top, "", ())
    return places


def _nodes(files: Iterable[str]) -> _Node:
    root = _Node("")
    for folder, count in Counter(map(folder_of, files)).items():
        node = root
        node.total += count
        for name in filter(None, folder.split("/")):
            if name not in node.children:
                node.children[name] = _Node(f"{node.path}/{name}".removeprefix("/"))
            node = node.children[name]
            node.total += count
        node.own = count
    return root


def _descend(node: _Node, levels: tuple[str, ...]) -> Iterator[tuple[_Node, tuple[str, ...]]]:
    yield node, levels
    for name, child in node.children.items():
        yield from _descend(child, (*levels, name))


def _place(places: Places, node: _Node, split: str, levels: tuple[str, ...] | None) -> None:
    """Place all below `node`. With None for `levels`, no folder there can name a class."""
    for inner, path in _descend(node, levels or ()):
        places.by_folder[inner.path] = Place(split, () if levels is None else path)


def _wrapped(node: _Node) -> _Node | None:
    """The one folder in `node`, if it has folders of its own and most of the images."""
    if len(node.children) != 1:
        return None
    (child,) = node.children.values()
    return child if child.children and child.total > node.own else None


def _unwrapped(node: _Node, classes: Iterable[str] = ()) -> _Node:
    while (inner := _wrapped(node)) and inner.name not in classes:
        node = inner
    return node


def _split_folders(parent: _Node) -> dict[str, list[_Node]]:
    """The folders of each split in `parent`, or nothing if its folders are not splits."""
    splits: dict[str, list[_Node]] = {}
    for child in sorted(parent.children.values(), key=lambda child: len(child.name)):
        if split := split_named(child.name):
            folders = splits.setdefault(split, [])
            if not folders or _numbered_alike(child.name, folders[0].name):
                folders.append(child)
    if "train" not in splits:
        return splits if all(map(plain_split, parent.children)) else {}
    chosen = [folder for folders in splits.values() for folder in folders]
    others = [
        child
        for name, child in parent.children.items()
        if child not in chosen
        and not (UNLABELLED_FOLDER.fullmatch(name) or _TO_PREDICT.fullmatch(name))
    ]
    # Beside bus/ and "test tube"/, train/ is a class. It takes more to make it a split.
    train = splits["train"][0]
    held_out = [folders[0].name for split, folders in splits.items() if split != "train"]
    if not others or any(plain_split(n) or _named_alike(n, train.name) for n in held_out):
        return splits
    has_classes = len(_unwrapped(train).children) > 1
    if has_classes and (held_out or not any(other.children for other in others)):
        return splits
    return {}


def _numbered_alike(first: str, second: str) -> bool:
    """True for parts of one split, such as train-000 and train-001."""
    return re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)


def _named_alike(first: str, second: str) -> bool:
    """True for seg_test and seg_train, which differ in the split's word alone."""
    rests = [[w for w in re.split(r"[_\- ]", n) if not split_named(w)] for n in (first, second)]
    return rests[0] == rests[1]


def _holders_of_splits(top: _Node) -> dict[str, _Node]:
    """For cat/train and dog/train, or for data/train beside a folder of figures."""
    holders = {}
    for name, child in top.children.items():
        while (inner := _wrapped(child)) and not split_named(inner.name):
            child = inner
        if "train" in _split_folders(child):
            holders[name] = child
    return holders if any(len(_split_folders(node)) > 1 for node in holders.values()) else {}


def _place_splits(
    places: Places, parent: _Node, splits: dict[str, list[_Node]], levels: tuple[str, ...]
) -> None:
    classes: set[str] = set()
    for split in filter(splits.__contains__, SPLITS):
        for folder in splits[split]:
            inner = _unwrapped(folder, classes)
            if not classes:
                places.top, classes = inner.path, set(inner.children)
            _place(places, folder, split, None)
            _place(places, inner, split, levels)
        places.split_folders[split] = splits[split][0].path
        if len(splits[split]) > 1:
            places.split_folders[split] = re.sub(r"\d+(?=[^/]*$)", "*", splits[split][0].path)
    chosen = [folder for folders in splits.values() for folder in folders]
    others = [child for child in parent.children.values() if child not in chosen]
    for why, second in (("a second folder for a split", True), ("not a split", False)):
        if paths := [other.path for other in others if bool(split_named(other.name)) == second]:
            places.notes.append(f"Left out {listed(paths)} ({why}).")

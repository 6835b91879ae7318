"""What each folder is: a wrapper, a split, or a level that may name classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from featrace.data.images.layouts.pattern import literal
from featrace.data.images.splits import SPLITS, plain_split, split_named
from featrace.data.images.trees.tree import Tree, folder_of

_UNLABELLED = re.compile(
    r"(?i)(.*[_\- ])?(unlabell?ed|no[_\- ]labels?|unsup|unsupervised)(\d+|[_\- ].*)?"
)
_TO_PREDICT = re.compile(r"(?i)(.*[_\- ])?(pred|predict|predictions?|inference|submission)")
_SPLIT = "\0"
_MOST_SPELT_OUT = 6


class Place(NamedTuple):
    """A folder that holds images. `levels` and `split_at` are positions in its `path`."""

    path: tuple[str, ...]
    levels: tuple[int, ...]
    split_at: int | None = None

    @property
    def folder(self) -> str:
        return "/".join(self.path)

    @property
    def split(self) -> str:
        return "" if self.split_at is None else split_named(self.path[self.split_at]) or ""

    @property
    def names(self) -> tuple[str, ...]:
        """Those that could be its class, from the top down."""
        return tuple(self.path[at] for at in self.levels)


@dataclass(eq=False)
class _Node:
    """A folder with images in or below it: `own` of them directly, and `total` in all."""

    path: tuple[str, ...]
    own: int = 0
    total: int = 0
    children: dict[str, "_Node"] = field(default_factory=dict)


def find_places(tree: Tree, images: Iterable[str]) -> list[Place]:
    """The folders of `images`. If some lie in splits, the others are left out."""
    top = _nodes(images)
    filled = {"/".join(node.path) for node in _below(_nodes([*tree.images, *tree.others]))}
    # An empty folder is a class that went missing, so the one beside it is no wrapper.
    has_empty = {folder_of(folder) for folder in tree.folders - filled}
    while (inner := _wrapped(top)) and not split_named(inner.path[-1]):
        if "/".join(top.path) in has_empty and not _split_folders(inner):
            break
        top = inner
    start, holders = len(top.path), list(_holders(top))
    splits = {split_named(name) for node in holders for name in _split_folders(node)}
    if top not in holders and len(splits) < 2:
        return [Place(n.path, tuple(range(start, len(n.path)))) for n in _below(top) if n.own]
    depth = max(len(node.path) for node in holders)
    above = [at for at in range(start, depth) if len({n.path[at : at + 1] for n in holders}) > 1]
    return [place for node in holders for place in _in_splits(node, above)]


def is_unlabelled(name: str) -> bool:
    return bool(_UNLABELLED.fullmatch(name))


def pattern_of(places: Iterable[Place], fields: Mapping[int, str]) -> str:
    """The pattern for `places` that has `fields` at those levels."""
    splits: dict[str, set[str]] = defaultdict(set)
    for place in {_shape(place): place for place in places}.values():
        parts = dict(enumerate(map(literal, place.path))) | dict.fromkeys(place.levels, "*")
        named = {at: fields[level] for level, at in enumerate(place.levels) if level in fields}
        if place.split_at is not None:
            named[place.split_at] = _SPLIT
        if named:
            line = "/".join([*list((parts | named).values())[: max(named) + 1], "*"])
            splits[line] |= set() if place.split_at is None else {place.path[place.split_at]}
    lines = sorted(splits, key=lambda line: (-line.count("{"), -line.count("/"), line))
    return "; ".join(line.replace(_SPLIT, _split_field(splits[line])) for line in lines) or "*"


def _shape(place: Place) -> tuple[object, ...]:
    return tuple(None if at in place.levels else name for at, name in enumerate(place.path))


def _split_field(names: set[str]) -> str:
    globs = set(map(literal, names))
    if len(globs) > _MOST_SPELT_OUT:
        globs = {re.sub(r"\d+", "[0-9]*", glob) for glob in globs}
    return f"{{split:{'|'.join(sorted(globs, key=lambda glob: (_order(glob), glob)))}}}"


def _order(name: str) -> int:
    return SPLITS.index(split_named(name) or "test")


def _nodes(files: Iterable[str]) -> _Node:
    root = _Node(())
    for folder, count in Counter(map(folder_of, files)).items():
        node = root
        node.total += count
        for name in filter(None, folder.split("/")):
            node = node.children.setdefault(name, _Node((*node.path, name)))
            node.total += count
        node.own = count
    return root


def _below(node: _Node) -> Iterator[_Node]:
    yield node
    for child in node.children.values():
        yield from _below(child)


def _wrapped(node: _Node) -> _Node | None:
    """The one folder in `node`, if it has folders of its own and most of the images."""
    if len(node.children) != 1:
        return None
    (child,) = node.children.values()
    return child if child.children and child.total > node.own else None


def _unwrapped(node: _Node) -> _Node:
    return _unwrapped(inner) if (inner := _wrapped(node)) else node


def _holders(node: _Node) -> Iterator[_Node]:
    """The topmost folders that hold splits."""
    if _split_folders(node):
        yield node
    else:
        for child in node.children.values():
            yield from _holders(child)


def _split_folders(parent: _Node) -> list[str]:
    """The names in `parent` that are splits, training first. None if they are something else."""
    names = sorted(filter(split_named, parent.children), key=lambda name: (_order(name), len(name)))
    if not names or split_named(names[0]) != "train":
        return names if all(map(plain_split, parent.children)) else []
    others = [
        child
        for name, child in parent.children.items()
        if not (split_named(name) or is_unlabelled(name) or _TO_PREDICT.fullmatch(name))
    ]
    # Beside bus/ and "test tube"/, train/ is a class. It takes more to make it a split.
    held_out = [name for name in names if split_named(name) != "train"]
    if any(plain_split(name) or _rest(name) == _rest(names[0]) for name in held_out):
        return names
    has_classes = len(_unwrapped(parent.children[names[0]]).children) > 1
    if has_classes and (held_out or not any(other.children for other in others)):
        return names
    return names if not others and (held_out or len(set(map(_rest, names))) == 1) else []


def _rest(name: str) -> tuple[str, ...]:
    """seg for both seg_test and seg_train."""
    return tuple(w for w in re.split(r"[_\- ]", name) if not split_named(w) and not w.isdecimal())


def _in_splits(parent: _Node, above: list[int]) -> Iterator[Place]:
    """The first split's classes lie below its wrappers. The others' lie where they are found."""
    at, classes = len(parent.path), set[str]()
    for name in _split_folders(parent):
        folder = parent.children[name]
        inner = _unwrapped(folder)
        starts = (
            [len(inner.path)]
            if not classes
            else sorted(len(node.path) for node in _below(folder) if classes & node.children.keys())
        )
        classes = classes or set(inner.children)
        for node in _below(folder):
            if node.own:
                below = range(starts[0] if starts else at + 1, len(node.path))
                yield Place(node.path, (*(a for a in above if a < at), *below), at)

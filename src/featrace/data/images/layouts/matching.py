"""Which image a row of a table, or a file of annotations, speaks of."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from urllib.parse import unquote

import pandas as pd

from featrace.data.file_names import FILE_COLUMNS, match_files, without_zeros
from featrace.data.images.layouts.frames import Frame
from featrace.data.images.splits import SPLITS, split_of_file
from featrace.data.images.trees.tree import base_of, folder_of, stem_of
from featrace.data.tables.table import find_column, loose
from featrace.data.wording import listed
from featrace.errors import InputError

_HAS_EXTENSION = re.compile(r".*\.[A-Za-z][A-Za-z0-9]{1,4}")
_NAMED_FOR_FILES = re.compile(r"id|file|path|name|image|img|photo")
# How Label Studio names an uploaded file, and one from local storage.
_LABEL_STUDIO = re.compile(r".*/data/(upload/(\d+/)?[0-9a-f]{8}-|local-files/\?d=)")


class Matcher:
    """Matches names as people write them to the `images` of one tree."""

    def __init__(self, images: Collection[str], splits: Mapping[str, str]) -> None:
        self._images, self._splits = images, splits
        self._is_divided = any(splits.values())

    def __len__(self) -> int:
        return len(self._images)

    def knows(self, written: str) -> bool:
        """True if some image has this name, in whatever folder."""
        return _key(self._original(written)) in self._keys

    def likeness(self, written: str) -> int:
        """1 if it ends as the path of an image or a folder does, and 2 if it also starts so."""
        parts = written.replace("\\", "/").strip("/").split("/")
        if not self.knows(written) and (parts[-1] not in self._folders or parts[-1].isdecimal()):
            return 0
        return 1 + (len(parts) == 1 or parts[0] in self._folders)

    def is_named_by(self, heading: str) -> bool:
        """True if what was taken for the name of a column is the name of a sample."""
        is_plain = heading.isalpha() or (heading.isdecimal() and len(heading) < 3)
        return not is_plain and self.likeness(heading) > 0

    def in_folders(self, frame: Frame) -> tuple[str, list[int], list[str]]:
        """The column that names folders, and a row and an image for each image in them."""
        folders = sorted({path for paths in self._folders.values() for path in paths})
        for name, cells in frame.text.items():
            # Any column of counts would match folders that are called 1, 2...
            counts = "".join(cells).isdecimal() and "id" not in loose(name)
            if counts or not cells.is_unique:
                continue
            found = match_files([cell.strip("/") for cell in cells], folders)
            named = [(row, folders[at]) for row, at in enumerate(found) if at is not None]
            if 2 * len(named) > len(cells):
                pairs = [(row, image) for row, folder in named for image in self.below(folder)]
                return str(name), [row for row, _ in pairs], [image for _, image in pairs]
        return "", [], []

    def file_column(self, frame: Frame, asked: str | None) -> str | None:
        """The column that names the images, known by its cells. None if no column does."""
        table = frame.text
        if asked is not None:
            return find_column(table, asked, frame.name)
        hits = {
            name: sum(map(self.knows, table[name].unique()))
            for position, name in enumerate(table.columns)
            # Any column of counts would match images that are called 1.jpg, 2.jpg...
            if position == 0
            or _NAMED_FOR_FILES.search(loose(name))
            or not "".join(table[name].head()).isdecimal()
        }
        best = max(hits.values(), default=0)
        ranks = {name: _rank(table[name]) for name, n in hits.items() if n and 2 * n >= best}
        first = [name for name, rank in ranks.items() if rank == min(ranks.values())]
        if len(first) > 1 and not table[first[0]].map(_key).equals(table[first[1]].map(_key)):
            raise InputError(
                f"{frame.name}: the columns {listed(first)} all name images. Choose one with "
                "--file-column."
            )
        return max(first, key=lambda name: table[name].nunique(), default=None)

    def match(
        self, written: Sequence[str], origin: str, splits: Sequence[str] = ()
    ) -> list[str | None]:
        """The image that each of `written` means, in a file called `origin`.

        Bare names recur from folder to folder, so the images near `origin` come first: those
        below its folder, in the split that it or the row names, or in a folder that it names.
        """
        written, home = list(map(self._original, written)), folder_of(origin)
        while home and not self.below(home):
            home = folder_of(home)
        pool = self._narrowed(self.below(home), home, origin)
        found = _match(written, pool, home)
        if home and not any(found):
            pool, home = self._narrowed(self.below(""), "", origin), ""
            found = _match(written, pool, home)
        if not self._is_divided:
            return found
        for split in SPLITS:
            rows = [
                row
                for row, image in enumerate(found)
                if image is None and ((splits and splits[row]) or "train") == split
            ]
            if rows:
                own = [image for image in pool if self._splits.get(image) == split]
                taken = set(found)
                matches = _match([written[row] for row in rows], own, home)
                for row, image in zip(rows, matches, strict=True):
                    found[row] = None if image in taken else image
        return found

    def pair(self, sidecars: Iterable[str]) -> dict[str, str]:
        """For each image that has one, the file among `sidecars` that shares its name."""
        paired = {}
        for sidecar in sidecars:
            namesakes = self._by_stem.get(stem_of(sidecar), {})
            folder = folder_of(sidecar)
            if folder not in namesakes and namesakes:
                # labels/train/1.txt belongs to images/train/1.jpg, not to images/val/1.jpg.
                parts = set(folder.split("/"))
                shared = {other: len(parts & set(other.split("/"))) for other in namesakes}
                nearest = [other for other, n in shared.items() if n == max(shared.values())]
                folder = nearest[0] if len(nearest) == 1 else folder
            if folder in namesakes:
                paired[namesakes[folder]] = sidecar
        return paired

    def samples(self, members: Collection[str]) -> dict[str, str]:
        """As `pair`, for WebDataset, where a sample's key ends at the first dot of its name."""
        by_key = {_sample_key(name): name for name in members}
        if by_key.keys() <= {name.rpartition(".")[0] for name in self._images if by_key}:
            return {}
        paired = {i: by_key[key] for i in self._images if (key := _sample_key(i)) in by_key}
        if len(by_key) > 2 * len(paired) or len(by_key) < len(members):
            return {}
        if len(paired) > len(by_key):
            kinds = sorted({base_of(image).partition(".")[2] for image in paired})
            raise InputError(
                f"Each sample has several images: {listed(kinds)}. Leave out all but one kind, as "
                f"in --exclude '*.{kinds[-1]}'."
            )
        return paired

    def has_namesake(self, file: str) -> bool:
        return stem_of(file) in self._by_stem or _sample_key(file) in self._sample_keys

    def _original(self, written: str) -> str:
        """The name that a file had before Label Studio took it, unless it is here by its new."""
        if "/data/" not in written or (_key(written) in self._keys and "?d=" not in written):
            return written
        return unquote(_LABEL_STUDIO.sub("", written))

    @cached_property
    def _sample_keys(self) -> set[str]:
        return {_sample_key(image) for image in self._images if base_of(image).count(".") > 1}

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        """The paths of the folders that have each name."""
        paths: dict[str, set[str]] = defaultdict(set)
        for folder in set(map(folder_of, self._images)):
            while folder:
                paths[base_of(folder)].add(folder)
                folder = folder_of(folder)
        return dict(paths)

    @cached_property
    def _keys(self) -> set[str]:
        return {_key(name) for image in self._images for name in (image, stem_of(image))}

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._images)

    @cached_property
    def _by_stem(self) -> dict[str, dict[str, str]]:
        by_stem: dict[str, dict[str, str]] = defaultdict(dict)
        for image in self._images:
            by_stem[stem_of(image)][folder_of(image)] = image
        return dict(by_stem)

    def below(self, folder: str) -> list[str]:
        if not folder:
            return self._sorted
        # "0" is the character that follows "/".
        start, stop = (bisect_left(self._sorted, folder + mark) for mark in "/0")
        return self._sorted[start:stop]

    def _narrowed(self, pool: list[str], home: str, origin: str) -> list[str]:
        split = split_of_file(origin)
        if split and self._is_divided:
            own = [image for image in pool if self._splits.get(image) == split]
            # Validation rows are often drawn from train/. Test rows that fit it are namesakes.
            barred = "train" if split == "test" else "test"
            return own or [image for image in pool if self._splits.get(image) != barred]
        start = len(home) + bool(home)
        folders = {image[start:].partition("/")[0] for image in pool if "/" in image[start:]}
        named = [f for f in folders if re.search(rf"(^|[_\- ]){re.escape(f)}$", stem_of(origin))]
        if len(named) == 1 and len(folders) > 1:
            return self.below(f"{home}/{named[0]}".removeprefix("/"))
        return pool


def _match(written: Sequence[str], pool: Sequence[str], home: str) -> list[str | None]:
    start = len(home) + bool(home)
    matches = match_files(written, [image[start:] for image in pool])
    return [None if index is None else pool[index] for index in matches]


def _sample_key(name: str) -> str:
    return f"{folder_of(name)}/{base_of(name).partition('.')[0]}".removeprefix("/")


def _key(written: str) -> str:
    base = base_of(written.strip().replace("\\", "/"))
    return without_zeros(loose(base) if not base.isascii() else base.lower())


def _rank(cells: pd.Series) -> tuple[bool, int, bool]:
    """Lower is likelier: whole file names, then the usual headings, then any but an index."""
    name = loose(cells.name)
    whole = any(_HAS_EXTENSION.fullmatch(cell) for cell in cells.head())
    heading = FILE_COLUMNS.index(name) if name in FILE_COLUMNS else len(FILE_COLUMNS)
    return not whole, heading, name == "unnamed:0" or cells.nunique() < len(cells)

"""Names for folders and files that are safe on every system, and distinct on all of them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

import pandas as pd
from pathvalidate import sanitize_filename

from featrace.data.images.classes import class_name
from featrace.data.images.splits import split_named
from featrace.data.images.trees.tree import base_of, folder_of, is_clutter

# File systems allow 255 bytes. The rest is for an extension and a number.
_MOST_BYTES = 200
_LONGEST_EXTENSION = 20


class Names:
    """Gives each sample its path, SPLIT/CLASS/any sub-folders/name."""

    def __init__(self, classes: Sequence[str], files: pd.Series) -> None:
        self._taken: set[tuple[str, str]] = set()
        self._tries: Counter[tuple[str, str]] = Counter()
        self._folders: dict[tuple[str, str], str] = {}
        # A class whose own name is fit has the first claim to it.
        ordered = sorted(classes, key=lambda name: _safe(name) != name)
        self.class_folders = {name: self._free("", _safe(name), "") for name in ordered}
        folders = [set(folder.split("/")) for folder in set(map(folder_of, files))]
        self._untelling = {"", ".", "..", *set.intersection(*folders)}

    def path_of(self, split: str, label: str, file: str, given_label: str, extension: str) -> str:
        folder = f"{split}/{self.class_folders[label]}"
        for part in folder_of(file).split("/"):
            if not (
                part in self._untelling or class_name(part) == given_label or split_named(part)
            ):
                if (folder, part) not in self._folders:
                    self._folders[folder, part] = self._free(folder, _safe(part), "")
                folder = f"{folder}/{self._folders[folder, part]}"
        stem = _stem(base_of(file), extension)
        if len(extension) > _LONGEST_EXTENSION or _safe(f"x{extension}") != f"x{extension}":
            stem, extension = stem + extension, ""
        return f"{folder}/{self._free(folder, _safe(stem), extension)}"

    def _free(self, folder: str, stem: str, extension: str) -> str:
        """Windows and macOS take Cat and cat for one name."""
        name, first = stem + extension, (folder, _folded(stem + extension))
        while (folder, _folded(name)) in self._taken:
            self._tries[first] += 1
            name = f"{stem}-{self._tries[first] + 1}{extension}"
        self._taken.add((folder, _folded(name)))
        return name


def _stem(name: str, extension: str) -> str:
    """17 for the row #17, and photo_2 for the box photo.jpg#2."""
    if extension and name.endswith(extension):
        return name.removesuffix(extension)
    whole, mark, number = name.rpartition("#")
    if mark and number.isdecimal():
        return f"{PurePosixPath(whole).stem}_{number}" if whole else number
    return name


@lru_cache(maxsize=4096)
def _safe(name: str) -> str:
    name = unicodedata.normalize("NFC", name.encode(errors="replace").decode())
    name = name.encode()[:_MOST_BYTES].decode(errors="ignore")
    name = str(sanitize_filename(name, replacement_text="_", platform="universal")).rstrip(". ")
    # Readers pass over hidden names, and those of a system's own folders.
    return f"x{name}" if not name or is_clutter(name) or name.startswith("__") else name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

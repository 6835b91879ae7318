"""The files under a source, by name."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from featrace.data.images.content import Content, Spool
from featrace.data.imageset import Skipped

_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "lost+found"}
_CLUTTER |= {"$recycle.bin", "system volume information", "icon\r"}
_NOT_IMAGES = re.compile(
    r"(?i).*\.(txt|md|rst|jsonl?|xml|ya?ml|toml|ini|cfg|log|[ct]sv|xlsx?|parquet|arrow|html?"
    r"|docx?|pdf|py|ipynb|sh|db|zip|t?gz|xz|bz2|tar|7z|rar|xmp|aae|cache|pt|pth|pkl|ckpt|h5|onnx"
    r"|safetensors|mat|np[yz]|cls|names|labels|lst|list|pbtxt|mp4|avi|mov)|.*:Zone\.Identifier"
    r"|(readme|licen[sc]e|copying|notice|citation)[^.]*|dicomdir"
)


@dataclass
class Tree:
    """Names are paths within `source`, with forward slashes.

    images: the files that may be images, which only decoding can tell.
    others: tables, annotations and all else.
    folders: every folder, even an empty one.
    of_archives: whether some folders stand for archives.
    shards: the folders that stand for numbered archives.
    excluded: the images that the user asked to leave out.
    """

    source: Path
    spool: Spool
    images: dict[str, Content] = field(default_factory=dict)
    others: dict[str, Content] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    of_archives: bool = False
    shards: set[str] = field(default_factory=set)
    excluded: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def add(self, name: str, content: Content) -> None:
        if _NOT_IMAGES.fullmatch(base_of(name)):
            self.others[name] = content
        else:
            self.images[name] = content

    def forget(self, folder: str) -> None:
        prefix = f"{folder}/"
        self.images = {n: c for n, c in self.images.items() if not n.startswith(prefix)}
        self.others = {n: c for n, c in self.others.items() if not n.startswith(prefix)}
        self.folders = {name for name in self.folders if not f"{name}/".startswith(prefix)}

    def exclude(self, patterns: Sequence[str]) -> None:
        if not patterns:
            return
        self.excluded += [name for name in self.images if matches(name, patterns)]
        self.images = {n: c for n, c in self.images.items() if not matches(n, patterns)}
        self.others = {n: c for n, c in self.others.items() if not matches(n, patterns)}
        self.folders = {name for name in self.folders if not matches(name, patterns)}


def matches(name: str, patterns: Sequence[str]) -> bool:
    """True if a pattern fits the file's own name, a folder above it, or a run of those."""
    tidy = (pattern.replace("\\", "/").removeprefix("./").strip("/") for pattern in patterns)
    return any(fnmatchcase(f"/{name}/", f"*/{pattern}/*") for pattern in tidy)


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def shown(name: str) -> str:
    """A file's name as text that can be stored, even if its bytes are not UTF-8."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def base_of(name: str) -> str:
    return name.rpartition("/")[2]


def stem_of(name: str) -> str:
    """The file's own name without its last extension."""
    base = base_of(name)
    return base.rpartition(".")[0] or base


def extension_of(name: str) -> str:
    return base_of(name).removeprefix(stem_of(name))

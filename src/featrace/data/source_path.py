"""From a path as it was typed to files that exist. Light, so that a slip is reported at once."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

from featrace.errors import InputError, nearest_names

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")
# WebDataset's way to name shards: train-{000..015}.tar
_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")


@dataclass(frozen=True)
class SourcePath:
    """One path, or all that a pattern matches. `inside` is a place within the one archive."""

    paths: tuple[Path, ...]
    inside: str = ""


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def check_source(source: str | os.PathLike[str]) -> SourcePath:
    """What `source` names: a folder, a file, a place in an archive, or a pattern of files.

    Raises:
        InputError: if there is no such thing, with the nearest names.
    """
    path = Path(source).expanduser()
    if path.exists():
        return SourcePath((path,))
    for parent in path.parents:
        if is_archive(parent.name) and parent.is_file():
            return SourcePath((parent,), path.relative_to(parent).as_posix())
    if numbers := _RANGE.search(str(path)):
        first, last = numbers.groups()
        names = (
            _RANGE.sub(str(number).zfill(len(first)), str(path), count=1)
            for number in range(int(first), int(last) + 1)
        )
        if shards := tuple(shard for name in names for shard in check_source(name).paths):
            return SourcePath(shards)
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207 (may be absolute)
        return SourcePath(tuple(map(Path, matches)))
    offer = ""
    if path.parent.is_dir():
        offer = nearest_names(path.name, (entry.name for entry in path.parent.iterdir()))
    if not offer.startswith("Did"):
        offer = "Check the path."
    raise InputError(f"{path}: there is no such folder or file. {offer}")

"""A mistyped path is reported at once, before the seconds that a job's imports take."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from featrace.cli.shared import fail

# Every other argument of type Path is read, and must exist.
_WRITTEN = {"out"}
# These take a name, such as facebook/dinov2-small or module:function, as well as a path.
_NAME_OR_PATH = {"model", "backbone", "augmentation", "cue", "labels_from"}
# These are paths even where they are passed on as typed.
_ALWAYS_PATHS = {"images", "test"}
_SURELY_A_PATH = re.compile(
    r"(?P<script>.+\.py):[\w.]+|(\.{0,2}|~|[A-Za-z]:)[/\\][^:]*"
    r"|[^:]+\.(pt|pth|ckpt|onnx|safetensors|csv|parquet)"
)
# The job expands these: shard-{000..009}.tar, *.parquet.
_PATTERN = re.compile(r"[*?]|\{.*\}|\[.*\]")
_MOST_NEIGHBOURS = 500


def checking_paths(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, which now exits with status 2 if a path that it would read does not exist."""

    @functools.wraps(command)
    def checked(**arguments: object) -> None:
        for name, value in arguments.items():
            for path in _paths_to_read(name, value):
                if _is_missing(path):
                    fail(
                        f"{path} does not exist: there is no such file or folder. {_hint(path)}", 2
                    )
        command(**arguments)

    return checked


def _paths_to_read(name: str, value: object) -> Iterator[Path]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _paths_to_read(name, item)
    elif isinstance(value, Path) and name not in _WRITTEN:
        yield value
    elif isinstance(value, str) and name in _ALWAYS_PATHS:
        yield Path(value)
    elif name in _NAME_OR_PATH and (match := _SURELY_A_PATH.fullmatch(str(value))):
        yield Path(match["script"] or match[0])


def _is_missing(path: Path) -> bool:
    """A path into an archive, as data.zip/val, and a lack of permission are left to the job."""
    try:
        path.expanduser().lstat()
    except FileNotFoundError:
        # Windows raises this for a path through a file, too.
        in_archive = any(parent.is_file() for parent in path.expanduser().parents)
        return not (in_archive or _PATTERN.search(str(path)))
    except (OSError, RuntimeError):
        pass
    return False


def _hint(path: Path) -> str:
    """The nearest name to the first part of `path` that is missing."""
    path = path.expanduser()
    missing = next(part for part in (*reversed(path.parents), path) if not part.exists())
    try:
        with os.scandir(missing.parent) as entries:
            names = {
                entry.name.casefold(): entry.name for entry in islice(entries, _MOST_NEIGHBOURS)
            }
    except OSError:
        names = {}
    for close in get_close_matches(missing.name.casefold(), names, n=1):
        return f"Did you mean {missing.parent / names[close] / path.relative_to(missing)}?"
    return "Check the path."

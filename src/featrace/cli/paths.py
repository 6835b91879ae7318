"""A mistyped path is reported at once, before the seconds that a job's imports take."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from featrace.cli.shared import fail
from featrace.data.source_path import check_source
from featrace.errors import InputError

# Every other argument of type Path is read, and must exist.
_WRITTEN = {"out", "figures"}
# These take a name, such as facebook/dinov2-small or module:function, as well as a path.
_NAME_OR_PATH = {"model", "backbone", "augmentation", "cue", "labels_from", "groups"}
# These are paths even where they are passed on as typed.
_ALWAYS_PATHS = {"images", "data", "test"}
_SURELY_A_PATH = re.compile(
    r"(?P<script>.+\.py):[\w.]+|(\.{0,2}|~|[A-Za-z]:)[/\\][^:]*"
    r"|[^:]+\.(pt|pth|ckpt|onnx|safetensors|csv|parquet)"
)


def checking_paths(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, which now exits with status 2 if a path that it would read does not exist."""

    @functools.wraps(command)
    def checked(**arguments: object) -> None:
        try:
            for name, value in arguments.items():
                for path in _paths_to_read(name, value):
                    # Any other fault, such as a lack of permission, is the job's to explain.
                    with suppress(OSError):
                        check_source(path)
        except InputError as error:
            fail(str(error), 2)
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

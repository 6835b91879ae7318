"""The one array that holds the pixels, and the size that they are held at."""

import errno
import math
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from featrace.arrays import Array, Pixels
from featrace.errors import InputError

MAX_IMAGES = 2_000_000
SIZES = range(4, 2049)
DEFAULT_SIZES = (16, 64)
_SHARE_OF_MEMORY = 0.25
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def default_size(shorter_sides: Sequence[int]) -> int:
    return int(np.clip(np.median(shorter_sides or [0]), *DEFAULT_SIZES))


def check_count(source: object, count: int) -> None:
    if count > MAX_IMAGES:
        raise InputError(
            f"{source} is past the limit of {MAX_IMAGES:,} files. Give a sample of it."
        )


def allocate(count: int, size: int, cache: Path | None) -> Pixels:
    """Room for (count, 3, size, size): in memory, or else mapped to a file under `cache`."""
    shape = (count, 3, size, size)
    n_bytes = count * 3 * size * size
    if n_bytes <= _SHARE_OF_MEMORY * memory_limit():
        return np.empty(shape, np.uint8)
    folder = cache or Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < n_bytes:
        raise InputError(
            f"{count:,} images at {size} px take {n_bytes / 1e9:.1f} GB, too much for memory and "
            f"for the free space in {folder}. Use a smaller --size or fewer images."
        )
    return mapped(shape, np.uint8, folder)


def mapped(shape: tuple[int, ...], dtype: DTypeLike, folder: Path | str) -> Array:
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    # The file has no name, so the system reclaims it with the array, even after a kill.
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            # Writing to a map on a full disk kills the process, so the space is taken first.
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        except (AttributeError, OSError) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
        return np.memmap(file, dtype, "w+", shape=shape)


def memory_limit() -> int:
    """The memory of this machine or container in bytes; 8 GiB where the system does not say."""
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits, default=8 * 2**30)

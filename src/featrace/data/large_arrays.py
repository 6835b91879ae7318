"""Arrays that are mapped to a file when they would take much of the memory."""

import math
import shutil
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from featrace.arrays import Array
from featrace.data.images.store import mapped, memory_limit
from featrace.errors import InputError

_SHARE_OF_MEMORY = 0.125


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes <= _SHARE_OF_MEMORY * memory_limit():
        return np.empty(shape, dtype)
    folder = tempfile.gettempdir()
    if shutil.disk_usage(folder).free < n_bytes:
        raise InputError(
            f"The embeddings take {n_bytes / 1e9:.1f} GB, too much for memory and for the free "
            f"space in {folder}. Set TMPDIR to a folder on a larger disk."
        )
    return np.asarray(mapped(shape, dtype, folder))

"""An audit's embeddings. They can be most of the memory, so they are streamed out and mapped in."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.runs.folder import place_of

EMBEDDINGS = "embeddings.npy"
_CHUNK_BYTES = 2**24


@dataclass(eq=False)
class HeldEmbeddings:
    """Sample k of the manifest is row `rows[k]` of `matrix`, or row k if `rows` is None."""

    matrix: Array
    rows: Array | None = None
    exists = True

    def read(self) -> Array:
        if self.rows is not None and (self.rows != np.arange(len(self.rows))).any():
            self.matrix = self.matrix[self.rows]
        self.rows = None
        return self.matrix

    def chunks(self) -> Iterator[bytes]:
        """The .npy file, a piece at a time, so that the matrix is never copied whole."""
        matrix, header = self.matrix, io.BytesIO()
        rows = np.arange(len(matrix)) if self.rows is None else self.rows
        about = {"descr": npy.dtype_to_descr(matrix.dtype), "shape": matrix.shape}
        npy.write_array_header_1_0(header, about | {"fortran_order": False})
        yield header.getvalue()
        step = max(1, _CHUNK_BYTES // matrix[0].nbytes)
        for start in range(0, len(rows), step):
            yield matrix[rows[start : start + step]].tobytes()


class SavedEmbeddings:
    """Mapped on first use: on Windows a mapped file cannot be replaced by the next run's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._version = self._version_now()
        self._matrix: Array | None = None

    def read(self) -> Array:
        if self._matrix is None:
            self._matrix = self._mapped()
        return self._matrix

    def chunks(self) -> Iterator[bytes]:
        return HeldEmbeddings(self.read()).chunks()

    @property
    def exists(self) -> bool:
        return self._version is not None

    def _mapped(self) -> Array:
        path = place_of(self._folder, EMBEDDINGS)
        if self._version_now() not in (None, self._version):
            raise InputError(f"{self._folder} has been overwritten since. Load the run again.")
        try:
            matrix: Array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"{path} is missing or damaged ({error}). Restore it, or audit again."
            ) from None
        return matrix

    def _version_now(self) -> tuple[int, int] | None:
        try:
            status = place_of(self._folder, EMBEDDINGS).stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

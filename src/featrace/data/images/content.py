"""Where an image's bytes lie: in a file, in an archive, or in a scratch file of our own."""

import errno
import io
import os
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from featrace.errors import InputError


class DamagedMember(InputError):
    """A file within an archive cannot be unpacked."""


class Stored(ABC):
    """Bytes that have no file to themselves. Any thread may read them."""

    __slots__ = ()
    size: int

    @abstractmethod
    def read(self) -> bytes: ...


# A path on disk is a plain string, since a Path for each of many tiny files is slow.
Content = str | Stored


class Region(NamedTuple):
    """A box in the upright image: in pixels, or with `relative` in shares of its sides.

    frame: the width and height that the annotations declare for the image, or zeros.
    """

    left: float
    top: float
    right: float
    bottom: float
    relative: bool = False
    frame: tuple[float, float] = (0, 0)


class Picture(NamedTuple):
    """One image to decode. With `raw`, the content is an array in NumPy's own format."""

    content: Content
    extension: str = ""
    region: Region | None = None
    raw: bool = False


@dataclass(slots=True, eq=False)
class Held(Stored):
    """Bytes in memory, as they travel to a worker process."""

    data: bytes
    size: int

    def read(self) -> bytes:
        return self.data


@dataclass(slots=True, eq=False)
class Slice(Stored):
    """A stretch of a file, such as a member of a plain tar."""

    path: str
    offset: int
    size: int

    def read(self) -> bytes:
        with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123
            file.seek(self.offset)
            return file.read(self.size)


class Spool:
    """A scratch file for bytes that their source gives only once, or only in order.

    The file has no name, so the system reclaims it with the images, even after a kill.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._file: io.FileIO | None = None
        self._lock = threading.Lock()
        self._end = 0

    @property
    def folder(self) -> Path:
        folder = self._folder or Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def add(self, data: bytes) -> Stored:
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(self._end)
            try:
                written = self._file.write(data)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                written = 0
            if written < len(data):
                raise InputError(
                    f"{self.folder} has no room for a working copy of the images. Free some "
                    "space, or put --out on a larger disk."
                )
            self._end += written
            return _Spooled(self, self._end - written, written)

    def read(self, offset: int, size: int) -> bytes:
        assert self._file is not None
        if hasattr(os, "pread"):
            # Forked processes share the file's position, and this does not use it.
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


@dataclass(slots=True, eq=False)
class _Spooled(Stored):
    spool: Spool
    offset: int
    size: int

    def read(self) -> bytes:
        return self.spool.read(self.offset, self.size)

    def __reduce__(self) -> tuple[Any, ...]:
        return Held, (self.read(), self.size)


def open_content(content: Content) -> IO[bytes]:
    if isinstance(content, str):
        return open(content, "rb")  # noqa: PTH123
    return io.BytesIO(content.read())


def read_content(content: Content) -> bytes:
    with open_content(content) as file:
        return file.read()


def size_of(content: Content) -> int:
    """The number of bytes, or 0 for a file that cannot be reached."""
    if not isinstance(content, str):
        return content.size
    try:
        return Path(content).stat().st_size
    except OSError:
        return 0

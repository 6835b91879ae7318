"""The members of a zip file, read in place."""

import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featrace.data.images.content import DamagedMember, Held, Stored
from featrace.data.images.trees.limits import Allowance
from featrace.errors import InputError

_ENCRYPTED = 0x1
_UTF8_NAME = 0x800
# Where zipfile's account of the end record has the number of members.
_MEMBER_COUNT = 4


def zip_members(path: Path) -> Iterator[tuple[str, Stored | None]]:
    """Each member's name and bytes; None for a folder."""
    allowance = Allowance(path)
    with path.open("rb") as file:
        # ZipFile builds its whole index on opening, and has no public way to count first.
        end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if end:
        allowance.check_members(end[_MEMBER_COUNT])
    archive = _Archive(path)
    for info in archive.opened().infolist():
        name = allowance.admit(_name(info), info.file_size)
        if info.flag_bits & _ENCRYPTED:
            raise InputError(f"{path} is protected by a password. Unpack it and give the folder.")
        if info.filename.endswith(("/", "\\")):
            yield name, None
        else:
            yield name, _Member(archive, info, info.file_size)


class _Archive:
    """Opened once in each process, as forked ones would share the file's position."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._by_process: dict[int, zipfile.ZipFile] = {}

    def opened(self) -> zipfile.ZipFile:
        process = os.getpid()
        if process not in self._by_process:
            self._by_process[process] = zipfile.ZipFile(self._path)
        return self._by_process[process]


@dataclass(slots=True, eq=False)
class _Member(Stored):
    archive: _Archive
    info: zipfile.ZipInfo
    size: int

    def read(self) -> bytes:
        try:
            with self.archive.opened().open(self.info) as stream:
                # Asking for the declared size bounds the memory, should the header understate it.
                return stream.read(self.size)
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
            raise DamagedMember(
                f"{self.info.filename} is damaged in its archive ({error}). Fetch that again."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return Held, (self.read(), self.size)
        except Exception as error:
            return _Damaged, (str(error), self.size)


@dataclass(slots=True, eq=False)
class _Damaged(Stored):
    """Lets the worker process report a bad member, as it would any other bad file."""

    reason: str
    size: int

    def read(self) -> bytes:
        raise DamagedMember(self.reason)


def _name(info: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without setting the flag that says so."""
    if not info.filename.isascii() and not info.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode("utf-8")
    return info.filename

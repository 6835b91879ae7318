"""The members of a tar file."""

import io
import os
import posixpath
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from featrace.data.images.content import Slice, Spool, Stored
from featrace.data.images.trees.limits import Allowance
from featrace.data.images.trees.tree import shown
from featrace.errors import InputError

_BLOCK_BYTES = 2**20
_MOST_PADDING_BLOCKS = 64
_NAME_RECORDS = (
    *(tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK),
    *(tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE),
)


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a bad header for the archive's end, and reads a name of any length."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(f"{error} at byte {archive.offset:,}") from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.type in _NAME_RECORDS and self.size > _BLOCK_BYTES:
            raise InputError(
                f"{archive.name!s} is damaged: a name in it is past the limit of 1 MiB."
            )
        return super()._proc_member(archive)  # type: ignore[misc]


def tar_members(path: Path, spool: Spool) -> Iterator[tuple[str, Stored | None]]:
    """Each member's name and bytes; None for a folder.

    A plain tar is read in place. A compressed one can only be read from its start, so its
    members go to `spool`.
    """
    allowance = Allowance(path)
    location = os.fspath(path.absolute())
    files: dict[str, Stored] = {}
    links: dict[str, str] = {}
    with tarfile.open(path, "r:*", tarinfo=_StrictHeader) as archive:
        plain = isinstance(archive.fileobj, io.BufferedReader)
        while (member := archive.next()) is not None:
            # TarFile would keep every header that it has seen.
            archive.members.clear()  # type: ignore[attr-defined]
            name = allowance.admit(shown(member.name), member.size)
            if member.isfile() and plain and not member.issparse():
                files[name] = Slice(location, member.offset_data, member.size)
            elif member.isfile() and (stream := archive.extractfile(member)):
                files[name] = spool.add(stream.read())
            elif member.isdir():
                yield name, None
            elif member.islnk():
                links[name] = allowance.inside(shown(member.linkname))
            elif member.issym():
                target = posixpath.join(posixpath.dirname(name), shown(member.linkname))
                links[name] = allowance.inside(posixpath.normpath(target))
        # The checksum of a compressed stream is compared only at its end.
        for _ in range(_MOST_PADDING_BLOCKS):
            if archive.fileobj.read(_BLOCK_BYTES).strip(b"\0"):
                raise tarfile.ReadError(f"more follows its end at byte {archive.offset:,}")
    yield from files.items()
    for name, target in links.items():
        yield name, files.get(target, _BrokenLink())


class _BrokenLink(Stored):
    size = 0

    def read(self) -> bytes:
        raise FileNotFoundError(0, "a link to no file in the archive")

"""The members of a tar file."""

import io
import os
import posixpath
import tarfile
from collections.abc import Iterator
from pathlib import Path

from featrace.data.images.content import Slice, Spool, Stored
from featrace.data.images.trees.limits import Allowance
from featrace.data.images.trees.tree import shown

_PADDING_BYTES = 2**20


def tar_members(path: Path, spool: Spool) -> Iterator[tuple[str, Stored | None]]:
    """Each member's name and bytes; None for a folder.

    A plain tar is read in place. A compressed one can only be read from its start, so its
    members go to `spool`.
    """
    allowance = Allowance(path)
    location = os.fspath(path.absolute())
    files: dict[str, Stored] = {}
    links: dict[str, str] = {}
    with tarfile.open(path, "r:*") as archive:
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
        archive.fileobj.read(_PADDING_BYTES)
    yield from files.items()
    for name, target in links.items():
        yield name, files.get(target, _BrokenLink())


class _BrokenLink(Stored):
    size = 0

    def read(self) -> bytes:
        raise FileNotFoundError(0, "a link to no file in the archive")

"""A file as text, whatever its compression and encoding."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from featrace.errors import InputError

_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
UTF8 = "utf_8"
# Of the encodings that fit a file, the one of least rank is taken. Latin-1 is Windows-1252 for a
# file with one of the five bytes that the latter leaves undefined.
_RANKS = {UTF8: 0, "utf_16": 0, "utf_32": 0, "cp1252": 1, "latin_1": 2}
_RANKS |= {"utf_16_le": 3, "utf_16_be": 3}
# The library's default of 0.2 suits prose, and refuses tables of units and currency signs. UTF-16
# taken for UTF-8 scores 4, and must be refused.
_MOST_MESS = 3.2
_SAMPLE_BYTES = 2**23
_WIDEST_CHARACTER = 4
_MOST_EXTRA_READS = 10_000


def existing_file(path: Path) -> Path:
    path = path.expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the path of a file.")
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save its content to a file first.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Export it again.")
    return path


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if it is gzip, bzip2, xz or a zip of one file."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        start = file.read(8)
        file.seek(0)
        try:
            for magic, opener in _COMPRESSIONS.items():
                if start.startswith(magic):
                    file = stack.enter_context(opener(path))
            if start.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(file))
                file = stack.enter_context(archive.open(_only_member(archive, path)))
            yield file
        except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile) as e:
            raise InputError(f"{path} is damaged or cut short ({e}). Copy it again.") from None


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"{path} has broken characters or is cut short. Save it again as UTF-8."
        ) from None


def find_encoding(path: Path, notes: list[str]) -> str:
    """Which of the documented encodings the file has. UTF-8's byte-order mark is left in."""
    matches = charset_normalizer.from_bytes(
        _sample(path), cp_isolation=list(_RANKS), threshold=_MOST_MESS, preemptive_behaviour=False
    )
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if not fitting:
        raise InputError(
            f"{path} is not a text file, or has broken characters. "
            "Save it as CSV in UTF-8, Parquet or .xlsx."
        )
    encoding = min(fitting, key=lambda name: _RANKS.get(name, len(_RANKS)))
    if not encoding.startswith("utf"):
        notes.append(
            f"{path.name} is not UTF-8 and was read as Windows-1252. If its text looks wrong, "
            "save it as UTF-8."
        )
    return encoding


def _sample(path: Path) -> bytes:
    """The first block that is more than ASCII, or else the first: a table may not fit in memory."""
    with open_bytes(path) as file:
        first = block = file.read(_SAMPLE_BYTES)
        while block and block.isascii():
            block = file.read(_SAMPLE_BYTES)
        sample = bytearray(block or first)
        # Go on to the end of a character.
        for _ in range(_MOST_EXTRA_READS):
            if sample[-_WIDEST_CHARACTER:].isascii():
                break
            sample += file.read(_WIDEST_CHARACTER)
    return bytes(sample)


def _only_member(archive: zipfile.ZipFile, path: Path) -> str:
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files. Unpack it and give one table, as CSV.")
    return names[0]

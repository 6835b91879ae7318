"""The official CIFAR-10 archive: fetched on request, checked, and kept."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import FileIO
from pathlib import Path
from typing import Any

import pooch

from featrace.errors import InputError
from featrace.progress import stage

_CHUNK_BYTES = 1 << 18
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Archive:
    name: str
    url: str
    sha256: str
    size: int


CIFAR10 = Archive(
    name="cifar-10-binary.tar.gz",
    url="https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    sha256="c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    size=170_052_171,
)


def cache_folder() -> Path:
    if chosen := os.environ.get("FEATRACE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "featrace")


def cached(archive: Archive) -> Path | None:
    """The archive, if the cache holds a whole copy. Never uses the network."""
    path = cache_folder() / archive.name
    return path if path.is_file() and pooch.file_hash(str(path)) == archive.sha256 else None


def fetch(archive: Archive) -> Path:
    """The cached archive, downloaded first if need be. Only a checked file takes its name."""
    # Library calls are silent, and the command line shows its own progress.
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        path = pooch.retrieve(
            archive.url,
            known_hash=archive.sha256,
            fname=archive.name,
            path=cache_folder(),
            downloader=partial(_download, archive),
        )
    except OSError as error:
        # The network's errors have no number. Those of the disk do, and have their own message.
        if error.errno is not None:
            raise
        raise InputError(
            f"{archive.url} could not be downloaded ({error}). "
            "Try again, or fetch it another way and pass it with --data."
        ) from None
    except ValueError:
        raise InputError(
            f"What came from {archive.url} does not match its checksum, and was discarded. "
            "Try again, or pass a copy of your own with --data."
        ) from None
    finally:
        logger.disabled = was_disabled
    return Path(path)


class _MeteredFile(FileIO):
    """Reports progress, and keeps an answer that cannot be the archive from filling the disk."""

    def __init__(self, path: str, most: int, advance: Callable[[int], None]) -> None:
        super().__init__(path, "w")
        self._most, self._advance = most, advance

    def write(self, chunk: Any) -> int:
        if self.tell() + len(chunk) > self._most:
            raise ValueError("longer than the archive")
        self._advance(len(chunk))
        return super().write(chunk)


def _download(archive: Archive, url: str, path: str, _: object) -> None:
    with (
        stage(f"Downloading {archive.name}", archive.size) as advance,
        _MeteredFile(path, archive.size, advance) as file,
    ):
        pooch.HTTPDownloader(chunk_size=_CHUNK_BYTES, timeout=_TIMEOUT_SECONDS)(url, file, None)

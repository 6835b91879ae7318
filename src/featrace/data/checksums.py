"""Checksums by which a later job can tell that its input is no longer what was audited."""

import hashlib
import os
from pathlib import Path

import pandas as pd


def checksum(digest: bytes) -> int:
    """The first 64 bits of a SHA-256 digest, which are plenty to notice a change."""
    return int.from_bytes(digest[:8])


def of_bytes(data: bytes) -> int:
    return checksum(hashlib.sha256(data).digest())


def of_file(path: str | os.PathLike[str]) -> int:
    with Path(path).expanduser().open("rb") as file:
        return checksum(hashlib.file_digest(file, "sha256").digest())


def of_frame(frame: pd.DataFrame) -> int:
    digest = hashlib.sha256(ascii(list(frame.columns)).encode())
    for _, column in frame.items():
        # Cells of mixed types, lists and lone surrogates can be hashed only as escaped text.
        cells = column.map(ascii) if column.dtype == object else column
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    return checksum(digest.digest())

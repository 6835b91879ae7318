"""An audit's weights, found again for the files of a user's own dataset."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral

from featrace.data.wording import listed
from featrace.errors import InputError

File = str | os.PathLike[str] | int


def weights_of(files: Iterable[File], weights: Mapping[str, float]) -> list[float]:
    """`weights` are by the audit's names. A path matches the longest one that it ends with."""
    found, unknown = [], []
    for file in files:
        name = next((name for name in _names(file) if name in weights), None)
        if name is None:
            unknown.append(file)
        else:
            found.append(weights[name])
    if unknown:
        raise InputError(
            f"The audit did not see {listed(unknown, 3)}. Give paths that end as its own do, such "
            f"as {next(iter(weights))!r}, or audit the data again."
        )
    if not found:
        raise InputError("Give the file of each training sample: there are none.")
    return found


def _names(file: File) -> list[str]:
    if isinstance(file, Integral | int):
        return [f"#{file}", str(file)]
    parts = os.fspath(file).replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]

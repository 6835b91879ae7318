"""The folder that `fix` writes. Its description lets an audit read it with no flag."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from featrace.errors import InputError

DESCRIPTION = "featrace-dataset.json"
SAMPLES, CHANGES, METADATA = "samples.csv", "changes.csv", "sample_metadata.csv"
EMBEDDINGS = "embeddings.npz"
# The column of SAMPLES that is equal for the crops of one photograph.
PHOTOGRAPH = "photograph"
_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Description:
    """The keys of featrace-dataset.json. Those after `table` are arguments of `audit`.

    folders: the class of each class folder whose name had to differ.
    table: the file that holds the rows. table_checksum is set if METADATA counts on their order.
    decisions: the file, the decision and the label of each one that was applied.
    """

    format_version: int = _VERSION
    modality: str
    folders: Mapping[str, str] = field(default_factory=dict)
    has_crops: bool = False
    table_checksum: str | None = None
    table: str | None = None
    text_column: Sequence[str] = ()
    label_column: str | None = None
    file_column: str | None = None
    split_column: str | None = None
    classes: Sequence[str] | None = None
    split_by: str | None = None
    groups: str | None = None
    decisions: Sequence[Sequence[str]] = ()


def read_description(source: Any) -> Description | None:
    """None unless `source` is the path of a folder that `fix` wrote."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser() / DESCRIPTION
    return parse_description(path.read_bytes(), path) if os.path.isfile(path) else None  # noqa: PTH113


def parse_description(content: bytes, path: object) -> Description:
    try:
        keys = json.loads(content)
        is_newer = keys["format_version"] > _VERSION
        names = {own.name for own in fields(Description)}
        description = Description(**{key: keys[key] for key in names & keys.keys()})
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Run `featrace fix` again.") from None
    if is_newer:
        raise InputError(f"{path} is of a newer format. Upgrade featrace to read it.")
    return description

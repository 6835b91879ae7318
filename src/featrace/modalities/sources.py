"""What the user pointed at, and the record from which a later job finds it again."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from featrace.data import checksums
from featrace.data.images import Reading
from featrace.data.images.classes import class_name
from featrace.data.records import open_table

# How the samples were read: "text files" are in class folders, and "texts" are in a table.
Form = Literal["images", "text files", "texts", "features", "embeddings"]
IN_PYTHON = "given in Python"


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The arguments of `audit` that give the samples."""

    images: Any
    labels: Any
    test: Any
    groups: Any
    metadata: Any
    split_by: str | None
    embeddings: Any
    classes: Sequence[object] | None
    reading: Reading
    text_columns: Sequence[str] = ()

    @property
    def data(self) -> Any:
        return self.images if self.labels is None else (self.images, self.labels)

    def described(self) -> dict[str, object]:
        names = ("images", "test", "groups", "metadata", "split_by", "embeddings")
        given = {name: getattr(self, name) for name in names}
        return (
            vars(self.reading)
            | {"text_column": list(self.text_columns)}
            | {
                name: value if isinstance(value, str | os.PathLike | None) else IN_PYTHON
                for name, value in given.items()
            }
        )


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The keys of an audit's source.json.

    paths: the absolute path of "data", "test", "metadata" and "groups", or `IN_PYTHON`.
    checksums: of those that are tables. Those of single files are in the table `inventory`.
    groups: the columns that hold the rare views. scales: as in `ImageSet`.
    intended: the ids of the findings that the audit's decisions call so.
    run: the folder that the audit was saved in, by which data that moved with it are found.
    """

    form: Form
    paths: Mapping[str, str]
    checksums: Mapping[str, str]
    reading: Mapping[str, Any]
    text_columns: Sequence[str]
    classes: Sequence[str] | None
    split_by: str | None
    groups: str | None = None
    has_own_embeddings: bool = False
    scales: Mapping[str, Sequence[float]] = field(default_factory=dict)
    intended: Sequence[str] = ()
    run: str | None = None

    @classmethod
    def of(cls, sources: Sources, form: Form) -> "Origin":
        given = {"data": sources.data, "test": sources.test}
        tables = dict(given) if form in ("texts", "features") else {}
        for role in ("metadata", "groups"):
            if is_path(value := getattr(sources, role)) and Path(value).expanduser().is_file():
                given[role] = tables[role] = value
        reading = _from_anywhere(sources.reading, sources.images)
        return cls(
            form=form,
            paths={
                role: absolute(own) if is_path(own) else IN_PYTHON
                for role, own in given.items()
                if own is not None
            },
            checksums={role: checksum_of(own) for role, own in tables.items() if own is not None},
            reading=vars(reading),
            text_columns=sources.text_columns,
            classes=None if sources.classes is None else list(map(class_name, sources.classes)),
            split_by=sources.split_by,
            has_own_embeddings=sources.embeddings is not None,
        )


def columns_named(*flags: object) -> list[str]:
    """The columns that the values of --split-by and --groups may mean."""
    names = [own for own in flags if isinstance(own, str)]
    return [*names, *(name for own in names for name in own.split(","))]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def absolute(path: str | os.PathLike[str]) -> str:
    """A link at its end is kept, since the name says how a file is read."""
    own = Path(path).expanduser()
    return os.fspath(own.resolve() if own.name in ("", "..") else own.parent.resolve() / own.name)


def _from_anywhere(reading: Reading, data: Any) -> Reading:
    """A table of labels is looked for within the data, and then from the working folder."""
    if reading.table is None or not is_path(data):
        return reading
    root, table = Path(absolute(data)), Path(absolute(reading.table))
    within = root / reading.table
    if (within.is_file() and not Path(reading.table).is_absolute()) or not table.is_file():
        return reading
    own = table.relative_to(root).as_posix() if table.is_relative_to(root) else os.fspath(table)
    return replace(reading, labels_from=own)


def checksum_of(table: Any) -> str:
    """Of a table's file, or of the cells of one in memory."""
    if is_path(table):
        return f"{checksums.of_file(table):016x}"
    return f"{checksums.of_frame(open_table(table).typed):016x}"

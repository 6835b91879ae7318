"""Texts from the columns of a table, or from class folders of text files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from featrace.data.images.classes import class_name
from featrace.data.images.reading import Reading
from featrace.data.images.splits import plain_split
from featrace.data.metadata import with_sub_folders
from featrace.data.records import Records, is_tabular, open_table, read_records
from featrace.data.tables import find_column
from featrace.errors import InputError

_SUFFIXES = (".txt", ".text", ".md", ".eml")
_FIELD = "text"
_FILES_PROBED = 200


def holds_text_files(source: Any) -> bool:
    """Whether it is a folder whose subfolders hold text files, and hardly anything else."""
    if not isinstance(source, str | os.PathLike) or not Path(source).expanduser().is_dir():
        return False
    found = []
    for folder, inner, names in os.walk(Path(source).expanduser()):
        inner[:] = sorted(name for name in inner if not name.startswith((".", "__")))
        if folder != os.fspath(Path(source).expanduser()):
            found += [name.lower().endswith(_SUFFIXES) for name in names if name[0] != "."]
        if found.count(False) > max(0.1 * len(found), _FILES_PROBED):
            return False
    return len(found) > 0 and found.count(False) <= 0.1 * len(found)


def read_texts(
    source: Any, test: Any, names: Sequence[str], reading: Reading, classes: Sequence[object] | None
) -> Records:
    """Its `columns` are the one or two fields of text. The others have become metadata."""
    if len(names) > 2 or len(set(names)) < len(names):
        raise InputError("--text-column takes one column, or two different ones for pairs.")
    from_files = not names
    if from_files:
        source, names = listed_texts(source, reading.patterns), [_FIELD]
        test = None if test is None else listed_texts(test, reading.patterns)
        reading = Reading(file_column="file", label_column="label", one_label=reading.one_label)
    if not all(is_tabular(own) for own in (source, test) if own is not None):
        raise InputError("--text-column needs a table: CSV, TSV, JSONL, Parquet or a DataFrame.")
    table = open_table(source)
    fields = [find_column(table.typed, name, table.name) for name in names]
    tested = None if test is None else open_table(test)
    records = read_records(table, tested, reading, classes, fields, lambda name: True)
    # A lone surrogate, which JSON allows, could be neither hashed nor saved.
    texts = records.columns[fields].map(lambda own: own.encode(errors="replace").decode().strip())
    if empty := [name for name in fields if (texts[name] == "").all()]:
        raise InputError(f"The column {empty[0]!r} is empty. Name another with --text-column.")
    digests = pd.util.hash_pandas_object(texts, index=False).to_numpy()
    metadata = records.columns.drop(columns=fields)
    words = metadata.columns.difference(metadata.select_dtypes("number").columns)
    metadata[words] = metadata[words].astype(object).fillna("").map(class_name).map(str.strip)
    dataset = replace(
        records.dataset,
        digests=digests,
        clusters=pd.factorize(digests)[0],
        metadata=metadata,
        noun="text",
    )
    if from_files:
        return Records(with_sub_folders(dataset), texts, records.notes[1:])
    return Records(dataset, texts, records.notes)


def listed_texts(source: Any, excluded: Sequence[str]) -> pd.DataFrame:
    """CLASS/FILE or SPLIT/CLASS/FILE, as a table."""
    if not holds_text_files(source):
        raise InputError(f"{source} is no folder with a subfolder of text files for each class.")
    root, rows = Path(source).expanduser(), []
    for file in sorted(root.rglob("*")):
        parts = file.relative_to(root).parts
        names = (*parts, "/".join(parts))
        if any(part.startswith((".", "__")) for part in parts) or not file.is_file():
            continue
        split = plain_split(parts[0])
        if file.suffix.lower() not in _SUFFIXES or len(parts) < 2 + bool(split):
            continue
        if not any(fnmatch(name, pattern) for name in names for pattern in excluded):
            text = str(from_bytes(file.read_bytes()).best() or "").replace("\r\n", "\n")
            rows.append((names[-1], parts[bool(split)], split or "train", text))
    table = pd.DataFrame(rows, columns=["file", "label", "split", _FIELD])
    return table if table["split"].nunique() > 1 else table.drop(columns="split")

"""Images in Arrow columns, as Hugging Face keeps them: in Parquet, on disk and in memory."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from featrace.data.file_names import FILE_COLUMNS, column_named
from featrace.data.images.content import Content, Picture, Spool, open_content
from featrace.data.images.records.rows import Rows
from featrace.data.images.splits import split_named
from featrace.data.images.trees.tree import Tree, extension_of, folder_of
from featrace.data.tables.table import find_column
from featrace.data.wording import listed
from featrace.errors import InputError

ROWS_AT_ONCE = 64
_SUFFIXES = (".parquet", ".arrow")
# Without a buffer, Arrow reads a row group whole, and that can be the whole file.
_BUFFER_BYTES = 2**20


def image_files(tree: Tree) -> list[str]:
    """The Parquet and Arrow files of `tree` that hold images, and not merely their names."""
    found = []
    for name, content in tree.others.items():
        if name.lower().endswith(_SUFFIXES) and not name.rpartition("/")[2].startswith("cache-"):
            with _opened(name, content) as (schema, _):
                if any(_holds_images(column.type) for column in schema):
                    found.append(name)
    return found


def rows_of_files(tree: Tree, names: list[str], file_column: str | None) -> dict[str, Rows]:
    """Each file's rows. Its split is that of its name, as in train-00000, or of its folder."""
    subsets = {
        tuple(p for p in folder_of(name).split("/") if p and p != _split(name) and "=" not in p)
        for name in names
    }
    if len(subsets) > 1:
        raise InputError(
            f"{tree.source} holds several sets: {listed(sorted(map('/'.join, subsets)))}. Give "
            "the folder of one, or leave the others out with --exclude."
        )
    parts = {}
    for name in names:
        with _opened(name, tree.others[name]) as (schema, batches):
            declared = json.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
            features = declared.get("info", {}).get("features", {})
            rows = rows_of_batches(name, batches, features, file_column, tree.spool)
        rows.split = _split(name)
        # Images that were not embedded lie where their paths say, from the source's folder.
        rows.pictures = [
            picture._replace(content=os.fspath(tree.source / picture.content))
            if picture and isinstance(picture.content, str)
            else picture
            for picture in rows.pictures
        ]
        parts[name] = rows
    return parts


def rows_of_batches(
    source: object,
    batches: Iterable[Any],
    features: Mapping[str, Any],
    file_column: str | None,
    spool: Spool,
) -> Rows:
    """Copy the images to `spool`, a batch at a time. `features` is Hugging Face's schema."""
    rows, name = Rows(pd.DataFrame(), [], []), None
    rest: list[dict[str, object]] = []
    for batch in batches:
        name = name or _image_column(source, batch.schema, file_column)
        for cell in batch.column(name).to_pylist():
            data, path = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, "")
            content = spool.add(data) if data is not None else path
            rows.paths.append(path or "")
            rows.pictures.append(Picture(content, extension_of(path or "")) if content else None)
        plain = [column.name for column in batch.schema if _is_plain(column.type)]
        records = [c.name for c in batch.schema if pa.types.is_nested(c.type)]
        rows.nested = [column for column in records if column not in (name, *plain)]
        rest += batch.select(plain).to_pylist() if plain else [{}] * len(batch)
    rows.table = pd.DataFrame(rest, index=range(len(rows.paths)))
    for column in rows.table.columns.intersection(list(features)):
        if names := _class_names(features[column]):
            rows.table[column] = [_named(cell, names) for cell in rows.table[column]]
            rows.classes += names
    return rows


@contextmanager
def _opened(name: str, content: Content) -> Iterator[tuple[pa.Schema, Iterable[Any]]]:
    try:
        with open_content(content) as file:
            if name.lower().endswith(".parquet"):
                table = parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
                yield table.schema_arrow, table.iter_batches(ROWS_AT_ONCE, use_threads=False)
            else:
                stream = pa.ipc.open_stream(file)
                yield stream.schema, stream
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Fetch it again.") from None


def _split(path: str) -> str:
    """What the file or its folder calls the part: ood_val for data/ood_val-00000-of-00002."""
    stems = [part.rpartition("=")[2].partition(".")[0] for part in reversed(path.split("/"))]
    names = [re.sub(r"-\d+(-of-\d+.*)?$", "", stem) for stem in stems]
    # save_to_disk calls every file data, and its folder by the split.
    plain = names[1] if len(names) > 1 and path.endswith(".arrow") else names[0]
    return next(filter(split_named, names), plain)


def _image_column(source: object, schema: pa.Schema, asked: str | None) -> str:
    names = [column.name for column in schema if _holds_images(column.type)]
    columns = pd.DataFrame(columns=names)
    if not names:
        raise InputError(
            f"{source} has no column of images among {listed(schema.names, 12)}. Cast the column "
            "of files to datasets.Image()."
        )
    if asked is not None:
        return find_column(columns, asked, source)
    if name := column_named(columns, FILE_COLUMNS) or (len(names) == 1 and names[0]):
        return str(name)
    raise InputError(
        f"{source}: the columns {listed(names)} all hold images. Choose one with --file-column."
    )


def _holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return bool(kind.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _is_plain(kind: pa.DataType) -> bool:
    """True for one value, or a list of labels. Lists of fractions are embeddings or boxes."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return bool(pa.types.is_integer(kind.value_type) or pa.types.is_string(kind.value_type))
    return not (pa.types.is_nested(kind) or _holds_images(kind))


def _class_names(feature: Any) -> list[str]:
    if isinstance(feature, list):
        return _class_names(feature[0])
    if "feature" in feature:
        return _class_names(feature["feature"])
    return list(feature["names"]) if feature.get("_type") == "ClassLabel" else []


def _named(cell: Any, names: list[str]) -> Any:
    """Hugging Face marks a row that has no label with -1."""
    if isinstance(cell, list):
        return [_named(item, names) for item in cell]
    if isinstance(cell, str):
        return cell
    return names[int(cell)] if cell is not None and 0 <= cell < len(names) else None

"""A table whose columns are the features, and how it is told from a table of images or texts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from featrace.arrays import Array
from featrace.data.columns import group_columns, may_group
from featrace.data.dataset import TRAIN
from featrace.data.images.reading import Reading, flag
from featrace.data.records import Records, Source, open_table, read_records
from featrace.data.tables.table import loose
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.modalities.tables.features import Features, features_of, is_prose

_CELLS_PROBED = 200
_AN_IMAGE = r"(?i)\.(?:jpe?g|png|bmp|gif|webp|tiff?|p[pg]m|dcm|heic|avif|jp2|jxl|npy)$"
# Rows agree by chance if leaving out one column makes this many times as many agree.
_BY_CHANCE = 2


def table_of_features(source: Any) -> Source | None:
    """None if it plainly names or holds images, or cannot be read. Their reader then says why."""
    try:
        if _declares_images(source):
            return None
        table = open_table(source)
    except (InputError, OSError, pa.ArrowException):
        return None
    return None if any(_holds_images(own) for _, own in table.typed.items()) else table


def _declares_images(source: Any) -> bool:
    """Without reading them."""
    if isinstance(source, str | os.PathLike):
        types = (
            pyarrow.parquet.read_schema(source).types if str(source).endswith(".parquet") else ()
        )
        return any(pa.types.is_nested(own) or pa.types.is_binary(own) for own in types)
    parts = source.values() if isinstance(source, Mapping) else [source]
    declared = [part.features for part in parts if not isinstance(part, pd.DataFrame)]
    plain = ("Value", "ClassLabel")
    return any(type(own).__name__ not in plain for part in declared for own in part.values())


def _holds_images(column: pd.Series) -> bool:
    cells = column.dropna().iloc[:_CELLS_PROBED]
    if column.dtype.kind != "O" or not len(cells):
        return False
    if not all(pd.api.types.is_scalar(own) and not isinstance(own, bytes) for own in cells):
        return True
    return bool(cells.astype(str).str.contains(_AN_IMAGE).mean() > 0.5)


def advice_on(table: Source) -> str:
    """The flags with which a table that names no images could be audited."""
    if prose := [name for name, column in table.typed.items() if is_prose(column)]:
        return (
            f"To audit the texts in the column {prose[0]!r}, add {flag('--text-column', prose[0])}."
        )
    return "If the table's own columns are the features, name its labels with --label-column."


def read_table_of_features(
    table: Source,
    test: Any,
    reading: Reading,
    classes: Sequence[object] | None,
    wanted: Sequence[str],
) -> tuple[Records, Features]:
    """Columns of groups become metadata, as do those that are `wanted` by a flag."""
    tested, asked = None if test is None else open_table(test), set(map(loose, wanted))
    records = read_records(
        table, tested, reading, classes, (), lambda name: may_group(name) or loose(name) in asked
    )
    dataset, columns = replace(records.dataset, noun="row"), records.columns
    groups = group_columns(replace(dataset, metadata=columns[list(filter(may_group, columns))]))
    train = dataset.rows_of(TRAIN)
    groups = [name for name in groups if _tells_individuals(name, columns[name].iloc[train])]
    features = features_of(columns.drop(columns=groups), train)
    used = set(features.names) - features.left_out
    if features.prose and len(features.prose) >= len(used):
        raise InputError(
            f"{table.name} could be texts or features, since {listed(features.prose)} holds prose. "
            f"To audit the texts, add {flag('--text-column', features.prose[0])}. To audit the "
            "other columns, take it out of the table."
        )
    if not used:
        raise InputError(f"{table.name} has no column but its labels and identifiers.")
    notes = list(records.notes)
    if features.prose:
        notes.append(f"Left out {listed(features.prose)}, which holds prose. See --text-column.")
    if features.identifiers:
        notes.append(f"Left out {listed(features.identifiers)}, in which hardly a value recurs.")
    if features.unclear_dates:
        notes.append(
            f"Left out {listed(features.unclear_dates)}, where the day and the month could be "
            "swapped. Write the dates as 2024-01-31."
        )
    if partly := [name for name in features.names if name not in used]:
        notes.append(f"Of {listed(partly)}, only whether a cell is filled in counts as a feature.")
    digests = _digests(features, dataset.labels, notes)
    named = [name for name in columns if loose(name) in asked]
    metadata = columns[list(dict.fromkeys([*groups, *named]))]
    dataset = replace(
        dataset, digests=digests, clusters=pd.factorize(digests)[0], metadata=metadata
    )
    return Records(dataset, columns, tuple(notes)), features


def _tells_individuals(name: str, cells: pd.Series) -> bool:
    """Numbers under `sessions` are counts, and a `user_type` is a category. Both are features."""
    counts = cells.dtype.kind in "iuf" and loose(name).endswith("s")
    return bool(cells.duplicated().any()) and not counts and not loose(name).endswith("type")


def _digests(features: Features, labels: Array, notes: list[str]) -> Array:
    """Equal rows are duplicates, unless the columns are so few that different cases agree."""
    # The split follows the digests, and must not follow the order of the columns.
    order = np.argsort([loose(name) for name in features.names], kind="stable")
    hashed = [pd.util.hash_array(features.matrix[:, place]) for place in order]
    factors = np.random.default_rng(0).integers(0, 2**62, len(hashed), np.uint64) * 2 + 1
    digests = sum(own * factor for own, factor in zip(hashed, factors, strict=True))
    if repeated := pd.Series(digests).duplicated().sum():
        finest = int(np.argmax([len(pd.unique(own)) for own in hashed]))
        nearly = pd.Series(digests - hashed[finest] * factors[finest]).duplicated().sum()
        roomy = np.log([len(pd.unique(own)) for own in hashed]).sum() > 2 * np.log(len(labels))
        if nearly > _BY_CHANCE * repeated or not roomy:
            notes.append("Different cases can agree in every column, so equal rows count apart.")
            kin = pd.DataFrame({"digest": digests, "label": labels})
            kin["copy"] = kin.groupby(["digest", "label"]).cumcount()
            return np.asarray(pd.util.hash_pandas_object(kin, index=False))
    return np.asarray(digests)

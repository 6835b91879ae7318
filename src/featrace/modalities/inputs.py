"""From what the user pointed at to a `Dataset`, and the `Modality` of its samples."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data import metadata
from featrace.data.dataset import PARTS, TEST, TRAIN, VALIDATION, Dataset
from featrace.data.embeddings import Embeddings, gathered, row_digests
from featrace.data.groups import UNGROUPED, read_groups
from featrace.data.images import Reading, read_images, read_labels
from featrace.data.images.layouts.frames import TABLE_SUFFIXES
from featrace.data.imageset import ImageSource, Skipped
from featrace.data.records import Source, is_tabular
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.evaluate import mitigations
from featrace.modalities.base import Modality
from featrace.modalities.given_embeddings import GivenEmbeddings, read_embeddings
from featrace.modalities.guessed_order import check_guessed_order
from featrace.modalities.images.images import dataset_of, images_of
from featrace.modalities.images.modality import Connect, ImageModality, size_to_hold
from featrace.modalities.settings import NO_BACKBONE, Settings
from featrace.modalities.tables.boosting import DROP
from featrace.modalities.tables.modality import TableModality
from featrace.modalities.tables.read import advice_on, read_table_of_features, table_of_features
from featrace.modalities.text import masking
from featrace.modalities.text.modality import TextModality
from featrace.modalities.text.read import holds_text_files, read_texts

# A larger table is taken for features without a search for files that its ids could name.
_MOST_CELLS_OF_IDS = 5_000_000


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

    def described(self) -> dict[str, object]:
        names = ("images", "test", "groups", "metadata", "split_by", "embeddings")
        given = {name: getattr(self, name) for name in names}
        return (
            vars(self.reading)
            | {"text_column": list(self.text_columns)}
            | {
                name: value if isinstance(value, str | os.PathLike | None) else "given in Python"
                for name, value in given.items()
            }
        )


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows are in their settled order. `places` has each one's place in the user's order.

    groups: the user's name for each row's group; test rows have "". layout: what was read.
    """

    dataset: Dataset
    modality: Modality
    places: Array
    groups: Array | None
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    layout: str


@dataclass(frozen=True, eq=False)
class _Read:
    """In the user's order. `modality` is made for the order in which the audit wants the rows."""

    dataset: Dataset
    images: ImageSource | None = None
    features: Array | None = None
    notes: tuple[str, ...] = ()
    modality: Callable[[Array], Modality] | None = None
    layout: str = ""


def read_inputs(
    sources: Sources, settings: Settings, work: Path | None, connect: Connect | None
) -> Inputs:
    """Images that are too many for memory are mapped to a file under `work`."""
    if sources.embeddings is None:
        read = _read_samples(sources, settings, work)
    elif settings.backbone not in (None, NO_BACKBONE) or sources.text_columns:
        other = "--text-column" if sources.text_columns else "--backbone"
        raise InputError(f"--embeddings takes the place of a backbone. Leave out {other}.")
    else:
        given = read_embeddings(sources.embeddings, sources.reading)
        read = _with_embeddings(sources, given, settings, work)
    dataset, notes, groups = read.dataset, list(read.notes), None
    if sources.metadata is not None:
        dataset, more = metadata.with_table(dataset, sources.metadata)
        notes += more
    if sources.groups is not None:
        dataset, groups, more = _with_groups(dataset, sources.groups)
        notes += more
    order, source = dataset.settled_order(), read.images
    embeddings = None if read.features is None else Embeddings(gathered(read.features, order))
    modality = read.modality(order) if read.modality else Modality(settings, embeddings)
    if source is not None:
        modality = ImageModality(images_of(source, order), settings, embeddings, work, connect)
    return Inputs(
        dataset=dataset.take(order),
        modality=modality,
        places=order,
        groups=None if groups is None else groups[order],
        skipped=source.skipped if source else (),
        notes=tuple(notes),
        layout=source.layout if source else read.layout,
    )


def mitigation_names() -> tuple[str, ...]:
    """Of every modality. One that these samples cannot have is noted as not tried."""
    from featrace.modalities.images import augmentations

    return (mitigations.NONE, *augmentations.NAMES, *masking.NAMES, DROP, *mitigations.NAMES)


def _read_samples(sources: Sources, settings: Settings, work: Path | None) -> _Read:
    """A table is one of features only if it names no images, and its labels are named."""
    source, has_labels = sources.images, sources.reading.label_column is not None
    if sources.text_columns or holds_text_files(source):
        return _read_texts(sources, settings)
    table = table_of_features(source) if is_tabular(source) and sources.labels is None else None
    if table and has_labels and table.typed.size > _MOST_CELLS_OF_IDS:
        return _read_features(table, sources, settings)
    try:
        return _read_images(sources, settings, work)
    except InputError as error:
        if table is None or len(table.typed.columns) < 2:
            raise
        if not has_labels:
            raise InputError(f"{error} {advice_on(table)}") from None
    return _read_features(table, sources, settings)


def _read_texts(sources: Sources, settings: Settings) -> _Read:
    source, fields = sources.images, sources.text_columns
    read = read_texts(source, sources.test, fields, sources.reading, sources.classes)
    layout = "Each file is a text, and its folder is its class."
    if fields:
        layout = f"The texts come from {listed(read.columns.columns)}. {_about_labels(read.notes)}"

    def modality(order: Array) -> Modality:
        return TextModality(read.columns.iloc[order].reset_index(drop=True), settings)

    return _Read(read.dataset, notes=read.notes, modality=modality, layout=layout)


def _read_features(table: Source, sources: Sources, settings: Settings) -> _Read:
    flags = [own for own in (sources.split_by, sources.groups) if isinstance(own, str)]
    wanted = [*flags, *(name for own in flags for name in own.split(","))]
    read, features = read_table_of_features(
        table, sources.test, sources.reading, sources.classes, wanted
    )
    layout = f"The features are {listed(features.names, 12)}. {_about_labels(read.notes)}"

    def modality(order: Array) -> Modality:
        # In place, column by column, since the matrix may fill much of the memory.
        for column in features.matrix.T:
            column[:] = column[order]
        return TableModality(read.columns, features, order, settings)

    return _Read(read.dataset, notes=read.notes, modality=modality, layout=layout)


def _about_labels(notes: Sequence[str]) -> str:
    return " ".join(note for note in notes if note.startswith(("The labels", "The splits")))


def _read_images(sources: Sources, settings: Settings, work: Path | None) -> _Read:
    if sources.images is None:
        raise InputError("Give the images to audit, or --embeddings with their labels.")
    source = read_images(
        sources.images if sources.labels is None else (sources.images, sources.labels),
        test=sources.test,
        size=size_to_hold(settings),
        classes=sources.classes,
        cache=work,
        reading=sources.reading,
    )
    return _Read(metadata.with_sub_folders(dataset_of(source)), source, notes=source.notes)


def _with_embeddings(
    sources: Sources, given: GivenEmbeddings, settings: Settings, work: Path | None
) -> _Read:
    if sources.images is None:
        return _without_images(sources, given.as_table(sources.labels, sources.reading), given)
    try:
        read = _read_images(sources, settings, work)
    except InputError as error:
        if not _is_table(sources.images):
            raise
        # Its rows may be texts or sounds. If the table itself is at fault, this says so again.
        read = _without_images(sources, sources.images, given)
        note = f"The embeddings were audited without images, since none could be read: {error}"
        return replace(read, notes=(*read.notes, note))
    ids, notes = read.dataset.ids, read.notes
    if given.ids is None and _is_table(sources.images):
        table = read_labels(sources.images, sources.reading, sources.classes)
        matrix = given.for_samples(table.ids, table.rows, table.n_rows)
        given = replace(given, matrix=matrix, ids=list(table.ids))
    features = given.for_samples(ids, np.arange(len(ids)), len(ids))
    if given.ids is None and isinstance(sources.images, str | os.PathLike):
        notes += (check_guessed_order(features, read.dataset),)
    return replace(read, features=features, notes=notes)


def _is_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith(TABLE_SUFFIXES)
    return isinstance(source, pd.DataFrame)


def _without_images(sources: Sources, table: Any, given: GivenEmbeddings) -> _Read:
    if sources.test is not None:
        raise InputError("--test takes images. Mark the test rows in a column 'split' instead.")
    rows = read_labels(table, sources.reading, sources.classes)
    features = given.for_samples(rows.ids, rows.rows, rows.n_rows)
    digests = row_digests(features)
    columns = pd.DataFrame() if rows.metadata is None else rows.metadata.reset_index(drop=True)
    parts = np.asarray(rows.splits, str)
    dataset = Dataset(rows.ids, rows.labels, rows.classes, parts, digests, digests, columns)
    order = np.concatenate([dataset.rows_of(part) for part in PARTS])
    return _Read(dataset.take(order), features=gathered(features, order), notes=rows.notes)


def _with_groups(dataset: Dataset, groups: Any) -> tuple[Dataset, Array, list[str]]:
    """Each row's group, "" for test rows. Groups that are no column yet become one."""
    rows, from_columns = dataset.rows_of(TRAIN, VALIDATION), _names_columns(groups, dataset)
    if from_columns:
        groups = metadata.groups_from_columns(dataset, os.fspath(groups))[rows]
    names, notes = read_groups(groups, dataset.ids_of(rows).tolist())
    names = np.concatenate([names, [""] * len(dataset.rows_of(TEST))]).astype(str)
    if not from_columns and metadata.GROUP_COLUMN not in dataset.metadata:
        column = pd.Series(np.where(names == UNGROUPED, "", names), dtype=object)
        dataset = metadata.with_columns(dataset, column.to_frame(metadata.GROUP_COLUMN))
    return dataset, names, notes


def _names_columns(groups: Any, dataset: Dataset) -> bool:
    """A name that is no file, and does not look like a mistyped one."""
    if not isinstance(groups, str | os.PathLike) or os.path.isfile(groups):  # noqa: PTH113
        return False
    name = os.fspath(groups)
    like_a_path = os.sep in name or name.lower().endswith(TABLE_SUFFIXES)
    return name in dataset.metadata or not (like_a_path or dataset.metadata.columns.empty)

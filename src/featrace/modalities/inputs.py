"""From what the user pointed at to a `Dataset`, and the `Modality` of its samples."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data import checksums, metadata
from featrace.data.dataset import PARTS, Dataset
from featrace.data.decisions import Decisions
from featrace.data.embeddings import Embeddings, gathered, row_digests
from featrace.data.images import read_images, read_labels
from featrace.data.images.layouts.frames import TABLE_SUFFIXES, metadata_as_written
from featrace.data.imageset import ImageSource, Skipped
from featrace.data.records import Source, is_tabular
from featrace.data.wording import listed
from featrace.errors import InputError
from featrace.evaluate import mitigations
from featrace.modalities.added_columns import Added, with_added_columns
from featrace.modalities.base import Modality
from featrace.modalities.fixed_inputs import FixedFolder
from featrace.modalities.given_embeddings import GivenEmbeddings, read_embeddings
from featrace.modalities.guessed_order import check_guessed_order
from featrace.modalities.images.images import Images, dataset_of, images_of
from featrace.modalities.images.modality import ImageModality, size_to_hold
from featrace.modalities.inventory import Inventory, relabelled, samples_of, text_files
from featrace.modalities.settings import NO_BACKBONE, Settings
from featrace.modalities.sources import Form, Origin, Sources, columns_named
from featrace.modalities.tables.boosting import DROP
from featrace.modalities.tables.modality import TableModality
from featrace.modalities.tables.read import advice_on, read_table_of_features, table_of_features
from featrace.modalities.text import masking
from featrace.modalities.text.modality import TextModality
from featrace.modalities.text.read import holds_text_files, read_texts

# A larger table is taken for features without a search for files that its ids could name.
_MOST_CELLS_OF_IDS = 5_000_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows are in their settled order. `places` has each one's row in the manifest.

    groups: the user's name for each row's group; test rows have "". layout: what was read.
    """

    dataset: Dataset
    modality: Modality
    places: Array
    groups: Array | None
    skipped: tuple[Skipped, ...]
    notes: tuple[str, ...]
    layout: str
    inventory: Inventory


@dataclass(frozen=True, eq=False)
class _Read:
    """In the user's order. `modality` is made for the order in which the audit wants the rows.

    That order may lack some rows, which decisions have dropped.
    """

    dataset: Dataset
    form: Form
    images: ImageSource | None = None
    features: Array | None = None
    notes: tuple[str, ...] = ()
    modality: Callable[[Array], Modality] | None = None
    layout: str = ""


def read_inputs(
    sources: Sources,
    settings: Settings,
    decisions: Decisions,
    work: Path | None,
) -> Inputs:
    """Images that are too many for memory are mapped to a file under `work`."""
    notes: list[str] = []
    if fixed := FixedFolder.at(sources.images):
        sources = fixed.completed(sources, settings)
        decisions, notes = fixed.still_to_apply(decisions)
    if sources.embeddings is None:
        read = _read_samples(sources, settings, work)
    elif settings.backbone not in (None, NO_BACKBONE) or sources.text_columns:
        other = "--text-column" if sources.text_columns else "--backbone"
        raise InputError(f"--embeddings takes the place of a backbone. Leave out {other}.")
    else:
        given = read_embeddings(sources.embeddings, sources.reading)
        read = _with_embeddings(sources, given, settings, work)
    added, source = with_added_columns(read.dataset, sources, fixed), read.images
    inventory = _inventory(read, added, sources, decisions)
    dataset = relabelled(added.dataset, inventory.samples)
    order = dataset.settled_order()
    order = order[np.isin(order, inventory.audited)]
    embeddings = None if read.features is None else Embeddings(gathered(read.features, order))
    modality = read.modality(order) if read.modality else Modality(settings, embeddings)
    if source is not None:
        images = _images(source, order, len(dataset))
        modality = ImageModality(images, settings, embeddings, work)
    elif settings.attributes:
        raise InputError("--attribute is scored on images, and there are none. Leave it out.")
    return Inputs(
        dataset=dataset.take(order),
        modality=modality,
        places=np.searchsorted(inventory.audited, order),
        groups=None if added.groups is None else added.groups[order],
        skipped=source.skipped if source else (),
        notes=(*read.notes, *added.notes, *notes, *inventory.notes()),
        layout=source.layout if source else read.layout,
        inventory=inventory,
    )


def _inventory(read: _Read, added: Added, sources: Sources, decisions: Decisions) -> Inventory:
    dataset, columns = added.dataset, added.written
    origin = Origin.of(sources, read.form)
    origin = replace(origin, groups=added.groups_from, intended=decisions.intended)
    sums = np.zeros(len(dataset), np.uint64)
    if (source := read.images) is not None:
        sets = [own for own in (source.train, source.validation, source.test) if own is not None]
        sums = np.concatenate([own.checksums() for own in sets if own.checksums])
        origin = replace(
            origin, scales={k: scale for own in sets for k, scale in own.scales.items()}
        )
    elif read.form == "text files":
        files = text_files(dataset, sources.images, sources.test, sources.reading.patterns)
        sums = np.array([checksums.of_file(file) for file in files], np.uint64)
    elif read.form == "embeddings":
        columns = _metadata_as_written(read.dataset, sources).assign(**columns)
    return Inventory(origin, samples_of(dataset, decisions.samples, sums, columns), decisions)


def _metadata_as_written(dataset: Dataset, sources: Sources) -> pd.DataFrame:
    """Of samples that a table labels, and that are known only by their embeddings."""
    if sources.images is None or dataset.metadata.select_dtypes("number").columns.empty:
        return dataset.metadata
    with metadata_as_written():
        rows = read_labels(sources.images, sources.reading, sources.classes)
    return (
        pd.DataFrame(rows.metadata).set_axis(rows.ids).loc[list(dataset.ids)].reset_index(drop=True)
    )


def _images(source: ImageSource, order: Array, count: int) -> Images:
    if len(order) == count:
        return images_of(source, order)
    every = images_of(source, np.r_[order, np.setdiff1d(np.arange(count), order)])
    headers = None if every.headers is None else every.headers.iloc[: len(order)]
    return replace(every, small=every.small[: len(order)], headers=headers)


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

    form: Form = "texts" if fields else "text files"
    return _Read(read.dataset, form, notes=read.notes, modality=modality, layout=layout)


def _read_features(table: Source, sources: Sources, settings: Settings) -> _Read:
    wanted = columns_named(sources.split_by, sources.groups)
    read, features = read_table_of_features(
        table, sources.test, sources.reading, sources.classes, wanted
    )
    layout = f"The features are {listed(features.names, 12)}. {_about_labels(read.notes)}"

    def modality(order: Array) -> Modality:
        # In place, column by column, since the matrix may fill much of the memory.
        for column in features.matrix.T:
            column[: len(order)] = column[order]
        kept = replace(features, matrix=features.matrix[: len(order)])
        return TableModality(read.columns, kept, order, settings)

    return _Read(read.dataset, "features", notes=read.notes, modality=modality, layout=layout)


def _about_labels(notes: Sequence[str]) -> str:
    return " ".join(note for note in notes if note.startswith(("The labels", "The splits")))


def _read_images(sources: Sources, settings: Settings, work: Path | None) -> _Read:
    if sources.images is None:
        raise InputError("Give the images to audit, or --embeddings with their labels.")
    source = read_images(
        sources.data,
        test=sources.test,
        size=size_to_hold(settings),
        classes=sources.classes,
        cache=work,
        reading=sources.reading,
    )
    return _Read(
        metadata.with_sub_folders(dataset_of(source)), "images", source, notes=source.notes
    )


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
    return _Read(
        dataset.take(order), "embeddings", features=gathered(features, order), notes=rows.notes
    )

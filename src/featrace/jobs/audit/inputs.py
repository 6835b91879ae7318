"""The first stage: from what the user pointed at to a `Dataset`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import Dataset, from_images, from_labels
from featrace.data.images import Reading, read_images, read_labels
from featrace.data.images.layouts.frames import TABLE_SUFFIXES
from featrace.data.imageset import Skipped
from featrace.errors import InputError
from featrace.jobs.audit import notes
from featrace.jobs.audit.columns import with_groups, with_metadata
from featrace.represent.given import Embeddings, read_embeddings
from featrace.represent.representation import Representation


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

    def described(self) -> dict[str, object]:
        names = ("images", "test", "groups", "metadata", "split_by", "embeddings")
        given = {name: getattr(self, name) for name in names}
        return vars(self.reading) | {
            name: value if isinstance(value, str | os.PathLike | None) else "given in Python"
            for name, value in given.items()
        }


@dataclass(frozen=True, eq=False)
class Inputs:
    """`groups` names the group of each row; test rows have "". `layout` says what was read."""

    dataset: Dataset
    embeddings: Representation | None = None
    groups: Array | None = None
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    layout: str = ""


def read_inputs(sources: Sources, size: int | None, cache: Path | None) -> Inputs:
    """Images are held at `size`. Those too many for memory are mapped to a file under `cache`."""
    if sources.embeddings is None:
        inputs = _read_images(sources, size, cache)
    else:
        embeddings = read_embeddings(sources.embeddings, sources.reading)
        inputs = _with_embeddings(sources, embeddings, size, cache)
    dataset, remarks = with_metadata(inputs.dataset, sources.metadata, sources.split_by)
    groups = None
    if sources.groups is not None:
        dataset, groups, more = with_groups(dataset, sources.groups)
        remarks += more
    return replace(inputs, dataset=dataset, groups=groups, notes=(*inputs.notes, *remarks))


def _read_images(sources: Sources, size: int | None, cache: Path | None) -> Inputs:
    if sources.images is None:
        raise InputError("Give the images to audit, or --embeddings with their labels.")
    read = read_images(
        sources.images if sources.labels is None else (sources.images, sources.labels),
        test=sources.test,
        size=size,
        classes=sources.classes,
        cache=cache,
        reading=sources.reading,
    )
    return Inputs(from_images(read), skipped=read.skipped, notes=read.notes, layout=read.layout)


def _with_embeddings(
    sources: Sources, embeddings: Embeddings, size: int | None, cache: Path | None
) -> Inputs:
    if sources.images is None:
        own = embeddings.as_table(sources.labels, sources.reading)
        return _without_images(sources, own, embeddings)
    try:
        inputs = _read_images(sources, size, cache)
    except InputError as error:
        if not _is_table(sources.images):
            raise
        # Its rows may be texts or sounds. If the table itself is at fault, this says so again.
        inputs = _without_images(sources, sources.images, embeddings)
        return replace(inputs, notes=(*inputs.notes, notes.no_images(error)))
    ids = inputs.dataset.ids
    if embeddings.ids is None and _is_table(sources.images):
        table = read_labels(sources.images, sources.reading, sources.classes)
        matrix = embeddings.for_samples(table.ids, table.rows, table.n_rows).matrix
        embeddings = replace(embeddings, matrix=matrix, ids=list(table.ids))
    remarks = [notes.unnamed_embeddings(ids)] if embeddings.ids is None else []
    matched = embeddings.for_samples(ids, np.arange(len(ids)), len(ids))
    return replace(inputs, embeddings=matched, notes=(*inputs.notes, *remarks))


def _is_table(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith(TABLE_SUFFIXES)
    return isinstance(source, pd.DataFrame)


def _without_images(sources: Sources, table: Any, embeddings: Embeddings) -> Inputs:
    if sources.test is not None:
        raise InputError("--test takes images. Mark the test rows in a column 'split' instead.")
    labelled = read_labels(table, sources.reading, sources.classes)
    matched = embeddings.for_samples(labelled.ids, labelled.rows, labelled.n_rows)
    dataset, order = from_labels(labelled, matched.matrix)
    return Inputs(
        dataset, replace(matched, matrix=matched.matrix[order]), notes=tuple(labelled.notes)
    )

"""All the samples of an audit, whatever they are and wherever they came from."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from featrace.arrays import Array, Pixels
from featrace.data.images import LabelledRows
from featrace.data.imageset import ImageReader, ImageSet, ImageSource

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_MOST_READERS = 8


@dataclass(frozen=True, eq=False)
class Images:
    """`small` (N, 3, S, S) is held for the scan and the network. `reader` gives any other size.

    resized: whether any image's own size differs from S. headers: as in `ImageSet`.
    """

    small: Pixels
    reader: ImageReader
    resized: bool
    headers: pd.DataFrame | None

    @property
    def size(self) -> int:
        return int(self.small.shape[2])

    def at(self, rows: Array, size: int) -> Pixels:
        """(rows, 3, size, size)."""
        if size == self.size:
            return np.asarray(self.small[rows])
        with ThreadPoolExecutor(min(cpu_count(), _MOST_READERS)) as pool:
            images = list(pool.map(lambda row: self.reader.read(int(row), size), rows))
        return np.array(images).reshape(-1, size, size, 3).transpose(0, 3, 1, 2)

    def shorter_sides(self, rows: Array) -> Array:
        """At the images' own size. Images from one array all have the same."""
        if self.headers is None:
            return np.full(len(rows), min(self.reader.read(int(rows[0])).shape[:2]))
        return np.asarray(self.headers[["width", "height"]].iloc[rows].min(axis=1))


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row for each sample: those of the user's training split first, and of the test last.

    labels: indices into `classes`. parts: the user's own split of each row.
    copies: equal for exact duplicates.
    clusters: equal for samples that are not independent, such as copies or crops of one photograph.
    metadata: the other columns of the label table. images: None for text, sound or bare embeddings.
    split_by: a column, such as the patient, whose values have been joined into `clusters`.
    originals: with `split_by`, the clusters as they were before that.
    """

    ids: tuple[str, ...]
    labels: Array
    classes: tuple[str, ...]
    parts: Array
    copies: Array
    clusters: Array
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    images: Images | None = None
    split_by: str | None = None
    originals: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def rows_of(self, *parts: str) -> Array:
        return np.flatnonzero(np.isin(self.parts, parts))

    def distinct(self, rows: Array) -> Array:
        """One of `rows` for each set of copies among them."""
        sets = self.clusters if self.originals is None else self.originals
        return np.sort(rows[np.unique(sets[rows], return_index=True)[1]])

    def class_names(self, labels: Array) -> Array:
        return np.asarray(np.array(self.classes, object)[labels])

    def ids_of(self, rows: Array) -> Array:
        return np.asarray(np.array(self.ids, object)[rows])


def from_images(source: ImageSource) -> Dataset:
    named = {TRAIN: source.train, VALIDATION: source.validation, TEST: source.test}
    parts = {name: part for name, part in named.items() if part is not None}
    sets = list(parts.values())
    copies = pd.factorize(np.concatenate([part.fingerprints for part in sets]))[0]
    together = [np.full(len(p), None) if p.together is None else p.together for p in sets]
    metadata = [pd.DataFrame(part.metadata, index=range(len(part))) for part in sets]
    return Dataset(
        ids=tuple(file for part in sets for file in part.files),
        labels=np.concatenate([part.labels for part in sets]),
        classes=source.train.classes,
        parts=np.repeat(list(parts), [len(part) for part in sets]),
        copies=copies,
        clusters=join_clusters(copies, pd.factorize(np.concatenate(together))[0]),
        metadata=pd.concat(metadata, ignore_index=True),
        images=_joined(sets),
    )


def from_labels(labelled: LabelledRows, features: Array) -> tuple[Dataset, Array]:
    """Samples that are known only by their `features`, and the row of `labelled` for each."""
    order = np.concatenate(
        [np.flatnonzero(labelled.splits == p) for p in (TRAIN, VALIDATION, TEST)]
    )
    copies = pd.factorize(pd.Series([row.tobytes() for row in features[order]]))[0]
    metadata = pd.DataFrame(index=range(len(order)))
    if labelled.metadata is not None:
        metadata = labelled.metadata.iloc[order].reset_index(drop=True)
    dataset = Dataset(
        ids=tuple(labelled.ids[row] for row in order),
        labels=labelled.labels[order],
        classes=labelled.classes,
        parts=np.asarray(labelled.splits[order], str),
        copies=copies,
        clusters=copies,
        metadata=metadata,
    )
    return dataset, order


def join_clusters(*groupings: Array) -> Array:
    """Clusters in which rows that share a code in any grouping are together. -1 is no code."""
    count = len(groupings[0])
    links = sparse.eye_array(count, format="csr")
    for codes in groupings:
        rows = np.flatnonzero(codes >= 0)
        _, firsts, group = np.unique(codes[rows], return_index=True, return_inverse=True)
        links += sparse.csr_array((np.ones(len(rows)), (rows, rows[firsts][group])), links.shape)
    return np.asarray(connected_components(links, directed=False)[1])


def _joined(sets: Sequence[ImageSet]) -> Images:
    first = sets[0]
    if len(sets) == 1:
        return Images(first.pixels, first.reader, first.resized, first.headers)
    shape = (sum(map(len, sets)), *first.pixels.shape[1:])
    small: Pixels
    if any(isinstance(part.pixels, np.memmap) for part in sets):
        with tempfile.TemporaryFile() as file:
            small = np.memmap(file, np.uint8, "w+", shape=shape)
    else:
        small = np.empty(shape, np.uint8)
    np.concatenate([part.pixels for part in sets], out=small)
    headers = None
    if first.headers is not None:
        tables = [pd.DataFrame(part.headers, index=range(len(part))) for part in sets]
        headers = pd.concat(tables, ignore_index=True)
    starts = np.cumsum([0, *map(len, sets[:-1])])
    return Images(small, _InTurn([part.reader for part in sets], starts), first.resized, headers)


@dataclass(frozen=True, eq=False)
class _InTurn:
    readers: list[ImageReader]
    starts: Array

    def read(self, row: int, size: int | None = None) -> Pixels:
        reader, own_row = self._find(row)
        return reader.read(own_row, size)

    def key(self, row: int) -> str:
        reader, own_row = self._find(row)
        return reader.key(own_row)

    def _find(self, row: int) -> tuple[ImageReader, int]:
        part = int(np.searchsorted(self.starts, row, side="right")) - 1
        return self.readers[part], row - int(self.starts[part])

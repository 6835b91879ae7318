"""What is known of every sample in an audit, whatever kind of sample it is."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from featrace.arrays import Array

TRAIN, VALIDATION, TEST = PARTS = "train", "validation", "test"
# The label of a row that the reader may not know.
HIDDEN = -1


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row for each sample: those of the user's training split first, and of the test last.

    ids: paths or names, or "#17" for row 17 of an array.
    labels: indices into `classes`. parts: the user's own split of each row.
    digests: a hash of each sample's content, so equal for exact duplicates.
    clusters: equal for samples that are not independent, such as duplicates or one patient's.
    metadata: the other columns of the label table. noun: what one sample is called.
    group_columns: those, such as the patient, whose values have been joined into `clusters`.
    originals: with `group_columns`, the clusters as they would be without them.
    """

    ids: tuple[str, ...]
    labels: Array
    classes: tuple[str, ...]
    parts: Array
    digests: Array
    clusters: Array
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    noun: str = "sample"
    group_columns: tuple[str, ...] = ()
    originals: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def rows_of(self, *parts: str) -> Array:
        return np.flatnonzero(np.isin(self.parts, parts))

    def distinct(self, rows: Array) -> Array:
        """One of `rows` for each set of duplicates among them, under each of its labels."""
        sets = self.clusters if self.originals is None else self.originals
        units = sets[rows].astype(np.int64) * (len(self.classes) + 1) + self.labels[rows]
        return np.sort(rows[np.unique(units, return_index=True)[1]])

    def class_names(self, labels: Array) -> Array:
        return np.asarray(np.array(self.classes, object)[labels])

    def ids_of(self, rows: Array) -> Array:
        return np.asarray(np.array(self.ids, object)[rows])

    def with_labels_of(self, rows: Array) -> "Dataset":
        """The labels of all other rows are `HIDDEN`."""
        labels = np.full(len(self), HIDDEN)
        labels[rows] = self.labels[rows]
        return replace(self, labels=labels)

    def settled_order(self) -> Array:
        """An order of the rows that does not depend on the one in which they were given.

        Ids settle it. Where they only count rows, the samples' contents do.
        """
        columns = self.metadata.reindex(range(len(self))).astype(str).assign(_="")
        keys = {
            "part": pd.Index(PARTS).get_indexer(self.parts),
            "id": ["" if name[:1] == "#" and name[1:].isdecimal() else name for name in self.ids],
            "content": self.digests,
            "label": self.class_names(self.labels),
            "metadata": pd.util.hash_pandas_object(columns, index=False),
        }
        return np.asarray(pd.DataFrame(keys).sort_values(list(keys)).index)

    def take(self, rows: Array) -> "Dataset":
        """Clusters are numbered afresh, since random draws follow their numbers."""
        return replace(
            self,
            ids=tuple(self.ids_of(rows)),
            labels=self.labels[rows],
            parts=self.parts[rows],
            digests=self.digests[rows],
            clusters=pd.factorize(self.clusters[rows])[0],
            metadata=self.metadata.reindex(rows).reset_index(drop=True),
        )


def join_clusters(*groupings: Array) -> Array:
    """Clusters in which rows that share a code in any grouping are together. -1 is no code."""
    count = len(groupings[0])
    links = sparse.eye_array(count, format="csr")
    for codes in groupings:
        rows = np.flatnonzero(codes >= 0)
        _, firsts, group = np.unique(codes[rows], return_index=True, return_inverse=True)
        links += sparse.csr_array((np.ones(len(rows)), (rows, rows[firsts][group])), links.shape)
    return np.asarray(connected_components(links, directed=False)[1])

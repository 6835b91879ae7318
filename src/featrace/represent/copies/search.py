"""All the copies in a dataset, exact and edited."""

from dataclasses import dataclass, replace

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset, join_clusters
from featrace.data.wording import natural_order
from featrace.represent.copies.grey import grey_images
from featrace.represent.copies.in_embeddings import near_embeddings
from featrace.represent.copies.in_images import ImageSearch
from featrace.represent.copies.links import Links, without_crowds


@dataclass(frozen=True, eq=False)
class Copies:
    """`sets` (N,) is equal for copies of one sample, and `links` are the pairs that joined them.

    crowded: rows so alike that they would have made much of a class one set, and were kept apart.
    among_look_alikes: many distinct images come near to being copies, as digits and scans do.
    """

    sets: Array
    links: Links
    crowded: Array
    among_look_alikes: bool = False

    @property
    def rows(self) -> Array:
        """Those that have a copy."""
        return np.flatnonzero(np.bincount(self.sets)[self.sets] > 1)

    def best_matches(self) -> tuple[Array, Array]:
        """For each row, the copy that is most like it and their similarity; -1 and 0 for none."""
        links = self.links
        own, other = np.r_[links.first, links.second], np.r_[links.second, links.first]
        similarities = np.tile(links.similarity, 2)
        order = np.argsort(-similarities, kind="stable")
        rows, best = np.unique(own[order], return_index=True)
        match, similarity = np.full(len(self.sets), -1), np.zeros(len(self.sets))
        match[rows], similarity[rows] = other[order[best]], similarities[order[best]]
        return match, similarity


def find_copies(dataset: Dataset, embeddings: Array | None = None) -> Copies:
    """Pixels decide where there are any, and `embeddings` (N, features) then only propose pairs."""
    _, firsts, copy_of = np.unique(dataset.copies, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[copy_of] != np.arange(len(dataset)))
    exact = Links(repeats, firsts[copy_of[repeats]], np.ones(len(repeats)))
    rows = np.array(
        sorted(firsts, key=lambda row: (dataset.labels[row], natural_order(dataset.ids[row])))
    )
    labels, near, look_alikes = dataset.labels[rows], Links.joined(), False
    if dataset.images is not None:
        search = ImageSearch(grey_images(dataset.images, rows), labels)
        near = search.links(None if embeddings is None else embeddings[rows])
        look_alikes = search.raised_the_bar
    elif embeddings is not None:
        near = near_embeddings(embeddings[rows])
    near, crowded = without_crowds(near, labels)
    links = Links.joined(exact, Links(rows[near.first], rows[near.second], near.similarity))
    return Copies(links.clusters(len(dataset)), links, rows[crowded], look_alikes)


def with_copies(dataset: Dataset, copies: Copies) -> Dataset:
    """The dataset with each set of copies in one cluster."""
    originals = dataset.originals
    return replace(
        dataset,
        clusters=join_clusters(dataset.clusters, copies.sets),
        originals=None if originals is None else join_clusters(originals, copies.sets),
    )


def leaked_from(parts: Array, codes: Array) -> Array:
    """For each row, a row of an earlier split with the same code, or -1. -1 is also no code.

    Test rows look to validation too, since that is where a remedy is chosen.
    """
    first = np.full(codes.max(initial=0) + 2, -1)
    leaked = np.full(len(parts), -1)
    for part in (TRAIN, VALIDATION, TEST):
        rows = np.flatnonzero((parts == part) & (codes >= 0))
        leaked[rows] = first[codes[rows]]
        fresh = rows[leaked[rows] < 0]
        first[codes[fresh]] = fresh
    return leaked

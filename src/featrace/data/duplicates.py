"""The duplicates in a dataset, exact and near."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import PARTS, TEST, Dataset, join_clusters
from featrace.data.links import Links, without_crowds

# Below this similarity a pair may be two shots of one thing.
PLAIN_SIMILARITY = 0.9
_LEAST_TWINS, _TWINNED_SHARE = 15, 0.1


@dataclass(frozen=True, eq=False)
class NearDuplicates:
    """`confirmed_from` is the similarity from which a link is surely one sample twice."""

    links: Links
    confirmed_from: float = np.inf


@dataclass(frozen=True, eq=False)
class Duplicates:
    """The `links` between `count` rows. `confirmed` marks the links that are beyond doubt.

    crowded: rows so alike that they would have made much of a class one set, and were kept apart.
    twins: links between two classes of which one is the other with an edit. They are no duplicates.
    """

    count: int
    links: Links
    confirmed: Array
    crowded: Array
    twins: Links

    @cached_property
    def sets(self) -> Array:
        """(N,), equal for duplicates of one sample."""
        return self.links.clusters(self.count)

    @cached_property
    def with_twins(self) -> Array:
        return Links.joined(self.links, self.twins).clusters(self.count)

    @cached_property
    def confirmed_sets(self) -> Array:
        return self.links.only(self.confirmed).clusters(self.count)

    @property
    def rows(self) -> Array:
        """Those that have a duplicate."""
        return np.flatnonzero(np.bincount(self.sets)[self.sets] > 1)

    def best_matches(self) -> tuple[Array, Array]:
        """For each row, its closest duplicate and their similarity; -1 and 0 for none."""
        links = self.links
        own, other = np.r_[links.first, links.second], np.r_[links.second, links.first]
        similarities = np.tile(links.similarity, 2)
        order = np.argsort(-similarities, kind="stable")
        rows, best = np.unique(own[order], return_index=True)
        match, similarity = np.full(self.count, -1), np.zeros(self.count)
        match[rows], similarity[rows] = other[order[best]], similarities[order[best]]
        return match, similarity

    def partners(self, parts: Array) -> Array:
        """For each row its closest duplicate, or -1. A leaked row's is in an earlier split."""
        match, earlier = self.best_matches()[0], leaked_from(parts, self.sets)
        return np.where((earlier < 0) | (parts[match] == parts[earlier]), match, earlier)

    def repeats(self, dataset: Dataset) -> Array:
        """(K, 2): each row that repeats an earlier one of its split and class, and such a row."""
        rows, match = np.arange(self.count), self.best_matches()[0]

        def first_with(codes: Array) -> Array:
            alike = pd.Series(rows).groupby([codes, dataset.parts, dataset.labels])
            return np.asarray(alike.transform("first"))

        first, same = first_with(self.sets), first_with(dataset.digests)
        closest = np.where((match < rows) & (first[match] == first), match, first)
        return np.asarray(np.c_[rows, np.where(same < rows, same, closest)][first < rows])

    def similarity_of(self, pairs: Array) -> Array:
        """For (K, 2) rows. It is NaN where no link joins the two directly."""

        def keys(ends: Array) -> Array:
            return np.asarray(ends.min(axis=1).astype(np.int64) * self.count + ends.max(axis=1))

        links = Links.joined(self.links, self.twins)
        known = pd.Series(links.similarity).groupby(keys(np.c_[links.first, links.second])).max()
        return np.asarray(known.reindex(keys(pairs)), float)


def find_duplicates(dataset: Dataset, search: Callable[[Array], NearDuplicates]) -> Duplicates:
    """`search` links rows among those that it is given, of which none repeats another exactly."""
    _, firsts, copy_of = np.unique(dataset.digests, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[copy_of] != np.arange(len(dataset)))
    exact = Links(repeats, firsts[copy_of[repeats]], np.ones(len(repeats)))
    found, tested = search(np.sort(firsts)), dataset.parts == TEST
    to_test = found.links.only(found.links.touch(tested))
    # Test rows can break up no cluster of the others.
    others = found.links.only(~found.links.touch(tested))
    near, crowded = without_crowds(others, dataset.labels, firsts[~tested[firsts]])
    if len(to_test.first):
        to_test = without_crowds(found.links, dataset.labels, firsts)[0]
        near = Links.joined(near, to_test.only(to_test.touch(tested)))
    edited = _between_twin_classes(near, dataset)
    near, twins = near.only(~edited), near.only(edited)
    confirmed = np.r_[np.ones(len(repeats), bool), near.similarity >= found.confirmed_from]
    return Duplicates(len(dataset), Links.joined(exact, near), confirmed, crowded, twins)


def _between_twin_classes(near: Links, dataset: Dataset) -> Array:
    """A few near-duplicates under two labels are mistakes. Much of a class was made that way."""
    known = dataset.parts != TEST
    sizes = np.bincount(dataset.labels[known], minlength=len(dataset.classes))
    ends = np.c_[near.first, near.second]
    ends = np.take_along_axis(ends, dataset.labels[ends].argsort(axis=1), axis=1)
    classes, edited = dataset.labels[ends], np.zeros(len(ends), bool)
    for pair in np.unique(classes[classes[:, 0] != classes[:, 1]], axis=0):
        own = (classes == pair).all(axis=1)
        count = min(len(set(side)) for side in ends[own & known[ends].all(axis=1)].T)
        edited |= own & (count >= max(_LEAST_TWINS, _TWINNED_SHARE * sizes[pair].min()))
    return edited


def with_duplicates(dataset: Dataset, duplicates: Duplicates) -> Dataset:
    """Each set of duplicates in one cluster. A test row joins no two others, so moves no split."""
    links = Links.joined(duplicates.links, duplicates.twins)
    sets = links.only(~links.touch(dataset.parts == TEST)).clusters(len(dataset))
    return replace(dataset, clusters=join_clusters(dataset.clusters, sets))


def leaked_from(parts: Array, codes: Array) -> Array:
    """For each row, a row of an earlier split with the same code, or -1. -1 is also no code.

    Test rows look to validation too, since that is where a mitigation is chosen.
    """
    first = np.full(codes.max(initial=0) + 2, -1)
    leaked = np.full(len(parts), -1)
    for part in PARTS:
        rows = np.flatnonzero((parts == part) & (codes >= 0))
        leaked[rows] = first[codes[rows]]
        fresh = rows[leaked[rows] < 0]
        first[codes[fresh]] = fresh
    return leaked

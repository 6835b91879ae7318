"""The search for edited copies, and for the frames of one video, among grey images."""

import numpy as np
import pandas as pd

from featrace.arrays import Array, Pixels
from featrace.progress import stage
from featrace.represent.copies.grey import LARGE_SIDE, SMALL_SIDE
from featrace.represent.copies.in_embeddings import proposed_pairs
from featrace.represent.copies.landmarks import alignments, find_landmarks
from featrace.represent.copies.links import Links, without_bridges
from featrace.represent.copies.neighbours import Index
from featrace.represent.copies.overlay import Overlay
from featrace.represent.copies.sequence import COPIES_BY_CHANCE, Sequence

_BLOBS = {SMALL_SIDE: 6, LARGE_SIDE: 12}
# The similarity of a copy. Small images have less detail, so more of it agrees by chance.
# The bar is higher where unrelated images of a class are already much alike.
_COPY = {SMALL_SIDE: 0.82, LARGE_SIDE: 0.75}
# The bar rises in these steps, while more than this share of the images are this near below it.
_BARS, _FEW_MISSES, _NEAR_MISS = 6, 0.02, 0.1
_NEIGHBOURS, _NEIGHBOURS_OF_A_COPY = 4, 16
_COMPARED = 3
_WORTH_COMPARING = 0.4
_BATCH = 128


class ImageSearch:
    """`grey` (N, S, S) has no exact duplicates, and is sorted by class and then by name."""

    def __init__(self, grey: Pixels, labels: Array) -> None:
        self._count, self._labels, side = len(grey), labels, grey.shape[1]
        self._overlay = Overlay(grey)
        self._landmarks = find_landmarks(grey, _BLOBS[side])
        self._starts = np.searchsorted(self._landmarks.images, np.arange(len(grey) + 1))
        self._sequence = Sequence(grey, labels, self._overlay)
        self._copy = max(_COPY[side], (self._sequence.likeness + 1) / 2)
        # Known once `links` has run.
        self.raised_the_bar = False

    def links(self, embeddings: Array | None = None) -> Links:
        """`embeddings` (N, features) propose more pairs."""
        if len(self._landmarks.images) < 2:
            return Links.joined()
        index, everyone = Index(self._landmarks.invariants()), np.arange(self._count)
        frames = self._sequence.frames(self._copy)
        with stage("Looking for copies", self._count) as advance:
            clusters, found = frames.clusters(self._count), []
            for rows in np.array_split(everyone, self._count // _BATCH + 1):
                found.append(self._by_landmarks(index, rows, _NEIGHBOURS, clusters))
                advance(len(rows))
        # Many copies of one image are each other's nearest, and hide the rest of their cluster.
        clusters = self._clusters(frames, Links.joined(*found), self._copy)
        many = everyone[np.bincount(clusters)[clusters] > 2]
        batches = np.array_split(many, len(many) // _BATCH + 1)
        found += [self._by_landmarks(index, b, _NEIGHBOURS_OF_A_COPY, clusters) for b in batches]
        if embeddings is not None:
            clusters = self._clusters(frames, Links.joined(*found), self._copy)
            found.append(self._among(*proposed_pairs(embeddings, clusters)))
        links, strong = Links.joined(*found), (self._copy + 1) / 2
        bar = self._bar_above_near_misses(frames, links)
        # Among such look-alikes, most pairs across two classes are false unless they are strong.
        self.raised_the_bar = bar > self._copy
        across = strong if self.raised_the_bar else bar
        one_class = self._labels[links.first] == self._labels[links.second]
        links = links.only(links.similarity > np.where(one_class, bar, across))
        return without_bridges(frames, links, self._count, strong)

    def _clusters(self, frames: Links, compared: Links, bar: float) -> Array:
        return Links.joined(frames, compared.only(compared.similarity > bar)).clusters(self._count)

    def _bar_above_near_misses(self, frames: Links, compared: Links) -> float:
        """Where many pairs fall just short, as scans of different heads do, some pass by chance."""
        for bar in np.linspace(self._copy, (self._copy + 1) / 2, _BARS):
            clusters = self._clusters(frames, compared, bar)
            near = compared.only(compared.similarity > bar - _NEAR_MISS)
            ends = np.sort(clusters[[near.first, near.second]], axis=0)
            n_missed = np.unique(ends[:, ends[0] != ends[1]], axis=1).shape[1]
            if n_missed <= max(_FEW_MISSES * self._count, COPIES_BY_CHANCE):
                break
        return float(bar)

    def _among(self, first: Array, second: Array) -> Links:
        """The likest among pairs that were proposed otherwise. `first` is in ascending order."""
        sizes, found = np.diff(self._starts), []
        for part in np.array_split(np.arange(len(first)), len(first) // _BATCH + 1):
            one, other = first[part], second[part]
            ranks = np.arange(sizes.max())
            exists = (ranks < sizes[one, None])[:, :, None] & (ranks < sizes[other, None])[:, None]
            pair, own, theirs = np.nonzero(exists)
            found.append(
                self._best(self._starts[one[pair]] + own, self._starts[other[pair]] + theirs)
            )
        return Links.joined(*found)

    def _by_landmarks(self, index: Index, rows: Array, count: int, clusters: Array) -> Links:
        own = np.concatenate([[], *(np.arange(*self._starts[r : r + 2]) for r in rows)]).astype(int)
        if not len(own):
            return Links.joined()
        nearest = index.nearest(own, count + 1)
        own, nearest = np.repeat(own, nearest.shape[1]), nearest.ravel()
        images = self._landmarks.images
        apart = clusters[images[own]] != clusters[images[nearest]]
        return self._best(own[apart], nearest[apart])

    def _best(self, own: Array, others: Array) -> Links:
        """Each pair of landmarks is a guess. An image's few best guesses are compared in full."""
        first, second = self._landmarks.images[own], self._landmarks.images[others]
        maps = alignments(self._landmarks, own, others)
        glance = self._overlay.glance(first, second, maps)
        order = np.argsort(-glance, kind="stable")[: np.count_nonzero(glance > _WORTH_COMPARING)]
        guesses = pd.DataFrame({"first": first[order], "second": second[order]}, index=order)
        best = guesses.drop_duplicates().groupby("first").head(_COMPARED).index.to_numpy()
        similarity = self._overlay.similarity(first[best], second[best], maps[best])
        compared = Links(first[best], second[best], similarity)
        return compared.only(similarity > self._copy - _NEAR_MISS)

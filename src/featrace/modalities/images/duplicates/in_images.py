"""The search for near-duplicate images, and for the frames of one video."""

import numpy as np
import pandas as pd

from featrace.arrays import Array, Pixels
from featrace.data.choices import ranks_to_keep
from featrace.data.dataset import TEST, Dataset
from featrace.data.duplicates import PLAIN_SIMILARITY, NearDuplicates
from featrace.data.images.splits import split_named
from featrace.data.links import Links, without_bridges
from featrace.data.wording import natural_order
from featrace.modalities.images.duplicates.grey import LARGE_SIDE, SMALL_SIDE, grey_images
from featrace.modalities.images.duplicates.landmarks import alignments, find_landmarks
from featrace.modalities.images.duplicates.overlay import Overlay
from featrace.modalities.images.duplicates.sequence import COPIES_BY_CHANCE, Sequence
from featrace.modalities.images.images import Images
from featrace.modalities.near_embeddings import proposed_pairs
from featrace.progress import stage
from featrace.stats.neighbours import Index

_BLOBS = {SMALL_SIDE: 6, LARGE_SIDE: 12}
# The similarity of a copy. Small images have less detail, so more of it agrees by chance.
# The bar is higher where unrelated images of a class are already much alike.
_COPY = {SMALL_SIDE: 0.82, LARGE_SIDE: 0.75}
# Where most images are one picture, the usual likeness is that of a duplicate.
_SURE_COPY = 0.95
# The bar rises in these steps, while more than this share of the images are this near below it.
_BARS, _FEW_MISSES, _NEAR_MISS = 6, 0.02, 0.1
# If this share still has a near miss, likeness says nothing, and only the identical are joined.
# Handwritten digits of 8 px reach 0.6, and faces, signs and slices of scans 0.15 at most.
_ALL_ALIKE, _IDENTICAL = 0.5, 0.99
_NEIGHBOURS, _NEIGHBOURS_OF_A_COPY = 4, 16
_COMPARED = 3
_WORTH_COMPARING = 0.4
_BATCH = 128
# Chance pairs thin out as the similarity rises. Among look-alikes, the pairs above a level are
# confirmed if they are this many times as many as those in a band of this width just below it.
_CLEAR_OF_CHANCE, _BAND = 20, 0.03
# The search is repeated, at most so often, if this share of the images repeat another.
_MOST_REPEATS, _MANY_DUPLICATES = 6, 0.05


def near_images(
    images: Images, dataset: Dataset, rows: Array, embeddings: Array | None, notes: list[str]
) -> NearDuplicates:
    """The pixels decide. `embeddings` (N, features) only propose more pairs."""
    rows, tested = _in_order_of_names(dataset, rows), dataset.parts == TEST
    found = _searched(images, dataset, rows, embeddings, notes)
    links, confirmed_from = found.links, found.confirmed_from
    ranks, known = ranks_to_keep(dataset.ids, images.sizes()), rows[~tested[rows]]
    known = known[np.argsort(ranks[known])]
    # Many duplicates crowd each other's nearest neighbours, and hide more that only show up once
    # each set is down to the image that a fix would keep.
    least_gain = _MANY_DUPLICATES * len(known)
    for _ in range(_MOST_REPEATS):
        sure = links.only((links.similarity >= confirmed_from) & ~links.touch(tested))
        firsts = np.unique(sure.clusters(len(dataset))[known], return_index=True)[1]
        if len(known) - len(firsts) < least_gain:
            break
        known, least_gain = known[np.sort(firsts)], 1
        left = rows[np.isin(rows, known) | tested[rows]]
        new = _searched(images, dataset, left, embeddings, []).links
        sets = links.only(links.similarity >= confirmed_from).clusters(len(dataset))
        is_known = new.touch(tested) & (sets[new.first] == sets[new.second])
        links = Links.joined(links, new.only((new.similarity >= confirmed_from) & ~is_known))
    return NearDuplicates(links, confirmed_from)


def _in_order_of_names(dataset: Dataset, rows: Array) -> Array:
    """By class and name. Frames that were dealt to train/ and val/ follow each other again.

    The search is approximate, so it is also this that lets it end alike on a fixed dataset.
    """
    names, known = list(dataset.ids), rows[dataset.parts[rows] != TEST].tolist()
    tops, _, rests = zip(*(names[row].partition("/") for row in known), strict=True)
    # Splits that number their files afresh stay apart.
    if all(map(split_named, set(tops))) and len(set(rests)) == len(rests):
        for row, rest in zip(known, rests, strict=True):
            names[row] = f"train/{rest}"
    return np.array(sorted(rows, key=lambda row: (dataset.labels[row], natural_order(names[row]))))


def _searched(
    images: Images, dataset: Dataset, rows: Array, embeddings: Array | None, notes: list[str]
) -> NearDuplicates:
    tested = dataset.parts[rows] == TEST
    grey = grey_images(images, rows, rows[~tested])
    search = _Search(grey, dataset.labels[rows], tested)
    links, confirmed_from = search.links(None if embeddings is None else embeddings[rows])
    if search.all_alike:
        notes.append(
            "Most images closely resemble another, so edited duplicates could not be told."
        )
    return NearDuplicates(links.among(rows), confirmed_from)


def _clear_of_chance(similarities: Array) -> float:
    """The least similarity above which the pairs are too many to be a tail of those below."""
    for level in np.arange(PLAIN_SIMILARITY, 1, 0.005):
        below = np.count_nonzero((similarities < level) & (similarities >= level - _BAND))
        if np.count_nonzero(similarities >= level) >= _CLEAR_OF_CHANCE * (below + 1):
            return float(level)
    return np.inf


class _Search:
    """`grey` (N, S, S) is sorted by class and then by name. `tested` rows set no threshold."""

    def __init__(self, grey: Pixels, labels: Array, tested: Array) -> None:
        self._count, self._labels, self._tested = len(grey), labels, tested
        self._known, side = np.flatnonzero(~tested), grey.shape[1]
        self._overlay = Overlay(grey)
        self._landmarks = find_landmarks(grey, _BLOBS[side])
        self._starts = np.searchsorted(self._landmarks.images, np.arange(len(grey) + 1))
        self._sequence = Sequence(grey, labels, self._overlay, self._known)
        self._copy = float(np.clip((self._sequence.likeness + 1) / 2, _COPY[side], _SURE_COPY))
        self.all_alike = False

    def links(self, embeddings: Array | None) -> tuple[Links, float]:
        """The links, and the similarity from which one is beyond doubt."""
        known, strong = self._known, (self._copy + 1) / 2
        frames = self._sequence.frames(known, self._copy)
        compared = self._compared(known, known, frames, embeddings)
        bar = self._bar_above_near_misses(frames, compared)
        confirmed_from = PLAIN_SIMILARITY
        if bar > self._copy:
            confirmed_from = _clear_of_chance(np.r_[frames.similarity, compared.similarity])
        self.all_alike, consecutive = bar == _IDENTICAL, self._copy
        if self.all_alike:
            consecutive = strong = bar
            frames = self._sequence.frames(known, consecutive)
        # Among such look-alikes, most pairs across two classes are false unless they are strong.
        across = strong if bar > self._copy else bar

        def with_those_above_the_bar(trusted: Links, others: Links) -> Links:
            one_class = self._labels[others.first] == self._labels[others.second]
            passed = others.only(others.similarity > np.where(one_class, bar, across))
            return without_bridges(trusted, passed, self._count, strong)

        links = with_those_above_the_bar(frames, compared)
        if self._tested.any():
            everyone = np.arange(self._count)
            frames = self._sequence.frames(everyone, consecutive)
            links = Links.joined(links, frames.only(frames.touch(self._tested)))
            compared = self._compared(everyone[self._tested], everyone, links, embeddings)
            links = with_those_above_the_bar(links, compared)
        return links, confirmed_from

    def _compared(self, rows: Array, among: Array, known: Links, embeddings: Array | None) -> Links:
        """Each of `rows` against its likeliest matches `among` some, but for `known` links."""
        indexed = np.flatnonzero(np.isin(self._landmarks.images, among))
        if len(indexed) < 2:
            return Links.joined()
        index = Index(self._landmarks.invariants()[indexed])

        def matched(batch: Array, count: int, clusters: Array) -> Links:
            return self._by_landmarks(index, indexed, batch, count, clusters)

        with stage("Looking for duplicates", len(rows)) as advance:
            clusters, found = known.clusters(self._count), []
            for batch in np.array_split(rows, len(rows) // _BATCH + 1):
                found.append(matched(batch, _NEIGHBOURS, clusters))
                advance(len(batch))
        # Many duplicates of one image are each other's nearest, and hide the rest of their cluster.
        clusters = self._clusters(known, Links.joined(*found), self._copy)
        many = rows[np.bincount(clusters)[clusters[rows]] > 2]
        for batch in np.array_split(many, len(many) // _BATCH + 1):
            found.append(matched(batch, _NEIGHBOURS_OF_A_COPY, clusters))
        if embeddings is not None:
            clusters = self._clusters(known, Links.joined(*found), self._copy)
            found.append(self._among(*proposed_pairs(embeddings, rows, among, clusters)))
        return Links.joined(*found)

    def _clusters(self, frames: Links, compared: Links, bar: float) -> Array:
        return Links.joined(frames, compared.only(compared.similarity > bar)).clusters(self._count)

    def _bar_above_near_misses(self, frames: Links, compared: Links) -> float:
        """Where many pairs fall just short, as scans of different heads do, some pass by chance."""
        for bar in np.linspace(self._copy, (self._copy + 1) / 2, _BARS):
            clusters = self._clusters(frames, compared, bar)
            near = compared.only(compared.similarity > bar - _NEAR_MISS)
            ends = np.sort(clusters[[near.first, near.second]], axis=0)
            n_missed = np.unique(ends[:, ends[0] != ends[1]], axis=1).shape[1]
            if n_missed <= max(_FEW_MISSES * len(self._known), COPIES_BY_CHANCE):
                return float(bar)
        missed = near.only(ends[0] != ends[1])
        is_all_alike = len(np.union1d(missed.first, missed.second)) > _ALL_ALIKE * len(self._known)
        return _IDENTICAL if is_all_alike else float(bar)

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

    def _by_landmarks(
        self, index: Index, indexed: Array, rows: Array, count: int, clusters: Array
    ) -> Links:
        own = np.concatenate([[], *(np.arange(*self._starts[r : r + 2]) for r in rows)]).astype(int)
        if not len(own):
            return Links.joined()
        nearest = indexed[index.nearest(np.searchsorted(indexed, own), count + 1)]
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

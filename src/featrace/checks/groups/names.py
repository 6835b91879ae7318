"""Patients, slides and clips in the file names. Each guess is confirmed by the samples' looks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from scipy.stats import binom

from featrace.arrays import Array
from featrace.data.dataset import PARTS, TEST, TRAIN, VALIDATION, Dataset, join_clusters
from featrace.data.grouping import can_split
from featrace.data.metadata import as_codes
from featrace.stats.held_out_groups import directions
from featrace.stats.neighbours import nearest_others


@dataclass(frozen=True)
class Limits:
    """Set on GTSRB, CK+48 and the malaria cells."""

    # Fewer values are kinds of sample, such as breeds or sites, and so is one that fills a class.
    least_groups: int = 13
    # Fewer will do above a confirmed key, which shows that the names tell how samples were taken.
    least_coarser_groups: int = 8
    most_of_a_class: float = 0.4
    # A count that starts again in each class puts the average value in about two of them, or more.
    classes_a_count: float = 1.8
    # Nearest neighbours must share a key this many times as often as by chance, at this level.
    enrichment: float = 1.5
    level: float = 1e-4


_LIMITS = Limits()
_MOST_TOKENS, _MOST_ASKED, _NEIGHBOURS = 12, 2000, 40


def groups_in_names(dataset: Dataset, features: Array) -> Array:
    """(N,): each row's group as text, or "". Of the keys that are confirmed, the coarsest wins."""
    train, found = dataset.rows_of(TRAIN), np.full(len(dataset), "", object)
    if all(name[:1] == "#" for name in dataset.ids_of(train)):
        return found
    keys = [(key, _n_groups(key[train])) for key in _keys(dataset, train)]
    if all(count < _LIMITS.least_groups for _, count in keys):
        return found
    points, clusters = directions(features), dataset.clusters
    neighbours = _Neighbours(points, dataset.labels, train, train)
    for key, count in sorted(keys, key=lambda own: -len(set(own[0][train]))):
        if count < (_LIMITS.least_groups if (found == "").all() else _LIMITS.least_coarser_groups):
            continue
        if not _holds_whole(key[train], found[train]):
            continue
        codes = as_codes(np.where(dataset.parts == TRAIN, key, ""))
        joined = join_clusters(clusters, codes)
        # Only neighbours outside a finer group count, or every coarser key would pass.
        if can_split(dataset.labels[train], joined[train]) and neighbours.share(codes, clusters):
            found, clusters = key, joined
    for part in (VALIDATION, TEST):
        rows, earlier = dataset.rows_of(part), dataset.rows_of(*PARTS[: PARTS.index(part)])
        rows = rows[(found[rows] != "") & pd.Series(found[rows]).isin(found[earlier]).to_numpy()]
        across = _Neighbours(points, dataset.labels, rows, earlier) if len(rows) else None
        # A split may number its files afresh, so that equal keys mean nothing.
        if across and not across.share(as_codes(found), np.arange(len(dataset))):
            found[rows] = f"{part}/" + found[rows]
    return found


def _keys(dataset: Dataset, train: Array) -> Iterator[Array]:
    """Each part of the names as one key for all classes, and also as counted afresh in each."""
    parts = pd.DataFrame([_parts(name) for name in dataset.ids]).fillna("")
    classes, seen = dataset.class_names(dataset.labels), set()
    for _, column in parts.items():
        text = column.where(column.str.contains(r"\d"), "").to_numpy(object)
        if _are_words(text[train]):
            continue
        afresh = np.where(text == "", "", classes + "/" + text)
        recurs = len(set(afresh[train]) - {""}) >= _LIMITS.classes_a_count * len(set(text[train]))
        for key in (text, afresh) if recurs else (text,):
            key = np.where(pd.Series(key).isin(_filling(key[train], classes[train])), "", key)
            if (pattern := as_codes(key).tobytes()) not in seen:
                seen.add(pattern)
                yield key


def _parts(name: str) -> dict[str, str]:
    """The folder, the stem up to the end of each number, and each word between separators."""
    path = PurePosixPath(name)
    ends = [found.end() for found in re.finditer(r"\d+", path.stem)][:_MOST_TOKENS]
    words = re.split(r"[\W_]+", path.stem)[:_MOST_TOKENS]
    return {
        "folder": path.parent.name,
        **{f"prefix {place}": path.stem[:end] for place, end in enumerate(ends)},
        **{f"word {place}": word for place, word in enumerate(words)},
    }


def _are_words(values: Array) -> bool:
    """Values that differ in their words, as "012.Blue_Jay" does, name subclasses and not cases."""
    distinct = pd.Series(pd.unique(values), dtype=object)
    words = distinct.str.findall(r"(?i)(?![a-f]+(?![^\W\d_]))[^\W\d_]{4,}").map(" ".join)
    return bool(words.nunique() > len(distinct) / 2)


def _holds_whole(key: Array, finer: Array) -> bool:
    """A key that cuts through confirmed groups cannot take their place."""
    values = pd.Series(key[finer != ""]).groupby(finer[finer != ""]).nunique()
    return bool((values == 1).all())


def _filling(key: Array, classes: Array) -> Array:
    shares = pd.Series(key).groupby(classes).value_counts(normalize=True)
    return np.asarray(shares[shares > _LIMITS.most_of_a_class].index.get_level_values(1))


def _n_groups(key: Array) -> int:
    return int((pd.Series(key[key != ""]).value_counts() > 1).sum())


class _Neighbours:
    """The nearest of `among` to each of a sample of `rows`."""

    def __init__(self, points: Array, labels: Array, rows: Array, among: Array) -> None:
        self._rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ASKED])
        self._labels, self._among, pool = labels, among, np.union1d(self._rows, among)
        self._nearest = nearest_others(points, self._rows, pool, min(_NEIGHBOURS, len(pool) - 1))[0]

    def share(self, codes: Array, clusters: Array) -> bool:
        """Whether a row's nearest neighbour outside its cluster has its code more than by chance.

        Chance is that of any other row of the neighbour's class, since a class looks alike anyway.
        """
        usable = np.isin(self._nearest, self._among)
        usable &= clusters[self._nearest] != clusters[self._rows, None]
        asked = usable.any(axis=1) & (codes[self._rows] >= 0)
        rows, nearest = self._rows[asked], self._nearest[asked, usable[asked].argmax(axis=1)]

        def count(*groupings: Array) -> Array:
            """The rows of the neighbour's class that are with the row in all these groupings."""
            pool = [self._labels[self._among], *(own[self._among] for own in groupings)]
            wanted = [self._labels[nearest], *(own[rows] for own in groupings)]
            sizes = pd.DataFrame(np.column_stack(pool)).value_counts()
            return np.asarray(sizes.reindex(pd.MultiIndex.from_arrays(wanted), fill_value=0))

        chance = (count(codes) - count(codes, clusters)) / (count() - count(clusters))
        possible, hits = np.count_nonzero(chance), np.count_nonzero(codes[nearest] == codes[rows])
        if not possible or hits < _LIMITS.enrichment * chance.sum():
            return False
        # Neighbours are often mutual, so two rows count as one trial.
        tail = binom.sf(hits // 2 - 1, possible // 2, chance.sum() / possible)
        return bool(tail < _LIMITS.level)

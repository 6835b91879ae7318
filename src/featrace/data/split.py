"""Which rows select a candidate, which confirm it, and which score what was found."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from featrace.errors import InputError

# Fewer samples than this say nothing about a class.
LEAST_PER_CLASS = 10
_SEARCHED_PER_CLASS = (100, 2000)
_MOST_SEARCHED = 20_000
_HELD_OUT_SHARE = 0.2
# A model that is already trained needs no rows, so more of them can go to scoring.
_MEASURED_SHARE = 1 / 3
_MOST_HELD_OUT = 5000
# A rare group gives up more of its samples, since a verdict on it needs about this many.
_WANTED_PER_GROUP = 120
_MOST_OF_A_GROUP = 0.4
# Training is cross-validated, which takes two clusters.
_LEAST_TRAINED_UNITS = 2

Purpose = Literal["scan", "train", "measure"]


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of a dataset. No cluster is both trained and scored on, unless the user's splits say so.

    train: what a learner may be fitted on.
    selection, confirmation: two halves of those, one row for each set of duplicates.
    score: rows that neither training nor the search has seen. Effects are measured on these.
    test: the user's test split, on which nothing is found, tuned or chosen.
    """

    train: Array
    selection: Array
    confirmation: Array
    score: Array
    test: Array

    @property
    def searched(self) -> Array:
        return np.sort(np.concatenate([self.selection, self.confirmation]))


def split_dataset(
    dataset: Dataset, purpose: Purpose, seed: int, groups: Array | None = None
) -> Split:
    """The user's validation split does the scoring if there is one. A scan alone needs none."""
    rows, score = dataset.rows_of(TRAIN), dataset.rows_of(VALIDATION)
    if not len(score) and purpose != "scan":
        share = _MEASURED_SHARE if purpose == "measure" else _HELD_OUT_SHARE
        generator = np.random.default_rng([seed, 1])
        if not dataset.group_columns:
            score = _hold_out(dataset, rows, share, groups, generator)
        else:
            score = _hold_out_units(dataset, rows, share, generator)
    train = np.setdiff1d(rows, score)
    halves = halve(dataset.labels, dataset.distinct(train), np.random.default_rng(seed))
    return Split(train, *halves, score, dataset.rows_of(TEST))


def halve(
    labels: Array, rows: Array, generator: np.random.Generator, most: int = _MOST_SEARCHED
) -> tuple[Array, Array]:
    """Each large enough class of `rows`, in two. Beyond some thousands, more add nothing."""
    members = [rows[labels[rows] == label] for label in np.unique(labels[rows])]
    members = [own for own in members if len(own) >= LEAST_PER_CLASS]
    if len(members) < 2:
        return rows[:0], rows[:0]
    cap = int(np.clip(most // len(members), *_SEARCHED_PER_CLASS))
    drawn = [generator.permutation(own)[:cap] for own in members]
    first, second = (np.sort(np.concatenate([own[k::2] for own in drawn])) for k in (0, 1))
    return first, second


def _hold_out(
    dataset: Dataset,
    rows: Array,
    share: float,
    groups: Array | None,
    generator: np.random.Generator,
) -> Array:
    """A share of the clusters of each class in each group. A cluster goes by its first row."""
    clusters = dataset.clusters[rows]
    firsts = rows[np.sort(np.unique(clusters, return_index=True)[1])]
    share = min(share, _MOST_HELD_OUT / len(firsts))
    group, shares = np.zeros(len(firsts), int), np.array([share])
    if groups is not None:
        group = np.unique(groups[firsts], return_inverse=True)[1]
        shares = np.clip(_WANTED_PER_GROUP / np.bincount(group), share, _MOST_OF_A_GROUP)
    strata = pd.DataFrame({"group": group, "label": dataset.labels[firsts]})
    chosen = []
    for (index, _), members in strata.groupby(["group", "label"]).indices.items():
        count = max(round(shares[index] * len(members)), min(1, len(members) - 1))
        chosen.append(firsts[generator.permutation(members)[:count]])
    return np.asarray(rows[np.isin(clusters, dataset.clusters[np.concatenate(chosen)])])


def _hold_out_units(
    dataset: Dataset, rows: Array, share: float, generator: np.random.Generator
) -> Array:
    """For clusters that may be few, large and of mixed classes, such as patients or sites.

    They are drawn in random order. One is held out if that brings its classes nearer to `share`, or
    gives a class its first held-out rows, and never if it takes the last of a class from training.
    """
    cluster = pd.factorize(dataset.clusters[rows])[0]
    counts = sparse.csr_array((np.ones(len(rows)), (cluster, dataset.labels[rows])))
    sizes, share = counts.sum(axis=0), min(share, _MOST_HELD_OUT / len(rows))
    taken, chosen = np.zeros(len(sizes)), np.zeros(counts.shape[0], bool)
    order = generator.permutation(len(chosen))
    for mending in (False, True):
        for index in order[~chosen[order]]:
            span = slice(*counts.indptr[index : index + 2])
            classes = counts.indices[span]
            before = taken[classes] / sizes[classes]
            after = (taken[classes] + counts.data[span]) / sizes[classes]
            nearer = np.square(after - share).sum() < np.square(before - share).sum()
            wanted = (before == 0).any() if mending else nearer
            if wanted and (after < 1).all() and np.count_nonzero(~chosen) > _LEAST_TRAINED_UNITS:
                taken[classes] += counts.data[span]
                chosen[index] = True
    if np.count_nonzero(taken) < 2:
        raise InputError(
            f"With --split-by {dataset.group_columns[0]}, no two classes can be both trained "
            "and scored on: that takes two values of it in each. Name a finer column, or use "
            "--scan-only."
        )
    return np.asarray(rows[chosen[cluster]])

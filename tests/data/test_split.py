from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featrace.data.dataset import Dataset, join_clusters
from featrace.data.split import split_dataset


def dataset(labels, clusters=None, parts="train"):
    clusters = np.arange(len(labels)) if clusters is None else clusters
    ids, parts = tuple(map(str, range(len(labels)))), np.broadcast_to(parts, len(labels))
    return Dataset(ids, labels, ("a", "b"), parts, clusters, clusters)


def test_the_split_is_stratified_by_group():
    sizes = (3498, 184, 56, 1057)
    labels, groups = np.repeat([0, 0, 1, 1], sizes), np.repeat(list("wxyz"), sizes)
    split = split_dataset(dataset(labels), "train", 0, groups)
    assert np.unique(groups[split.score], return_counts=True)[1].tolist() == [700, 74, 22, 211]


@pytest.mark.parametrize("purpose", ["train", "measure"])
@given(st.integers(0, 99))
def test_no_cluster_is_divided_and_the_search_never_sees_the_scoring_rows(purpose, seed):
    clusters = np.random.default_rng(seed).integers(80, size=300)
    split = split_dataset(dataset(clusters % 2, clusters), purpose, seed)
    discover, confirm, score = (
        clusters[r] for r in (split.selection, split.confirmation, split.score)
    )
    assert len(discover) > 20 and len(score) > 20
    assert len({*discover, *confirm}) == len(discover) + len(confirm)
    assert set(split.searched) <= set(split.train) and not set(clusters[split.train]) & set(score)


@given(st.integers(0, 99), st.integers(4, 60))
def test_patients_of_mixed_classes_stay_whole_and_both_sides_have_every_class(seed, n_patients):
    generator = np.random.default_rng(seed)
    labels, patients = generator.integers(2, size=300), generator.integers(n_patients, size=300)
    data = replace(dataset(labels, patients), group_columns=("patient",), originals=np.arange(300))
    split = split_dataset(data, "train", seed)
    assert not set(patients[split.train]) & set(patients[split.score])
    assert set(labels[split.train]) == set(labels[split.score]) == {0, 1}
    assert 0.1 < len(split.score) / 300 < 0.4 and len(split.searched) == len(split.train)


def test_the_users_splits_are_kept():
    parts = np.repeat(["train", "validation", "test"], [60, 10, 10])
    split = split_dataset(dataset(np.arange(80) % 2, parts=parts), "train", 0)
    assert (split.searched.tolist(), split.score[0], split.test[0]) == (list(range(60)), 60, 70)


def test_clusters_join_through_any_grouping():
    joined = join_clusters(np.array([0, 0, 1, 2, 3]), np.array([-1, 7, 7, -1, -1]))
    assert joined.tolist() == [0, 0, 0, 1, 2]

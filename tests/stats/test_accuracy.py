import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from featrace.stats.accuracy import Sample, accuracy, difference, unpaired_difference
from featrace.stats.folds import assign_folds


@given(st.integers(0, 999))
def test_accuracy_equals_scikit_learns_balanced_one(seed):
    generator = np.random.default_rng(seed)
    labels, predicted = generator.choice(3, (2, 90), p=[0.6, 0.2, 0.2])
    counted = generator.random(90) < 0.8
    expected = balanced_accuracy_score(labels[counted], predicted[counted])
    found = accuracy(labels == predicted, Sample.of(labels).only(counted))
    assert found.value == pytest.approx(expected)


@given(st.integers(0, 200))
def test_one_class_gets_nearly_scipys_wilson_interval(hits):
    found = accuracy(np.arange(200) < hits, Sample.of(np.zeros(200, int)))
    expected = stats.binomtest(hits, 200).proportion_ci(method="wilson")
    assert found.interval == pytest.approx(tuple(expected), abs=5e-4)


@given(st.integers(0, 999))
def test_copies_change_nothing(seed):
    generator = np.random.default_rng(seed)
    labels, (first, second) = generator.integers(4, size=60), generator.random((2, 60)) < 0.7
    copied = np.repeat(np.arange(60), generator.integers(1, 6, 60))
    once, often = Sample.of(labels), Sample.of(labels[copied], copied)
    assert accuracy(first[copied], often).interval == pytest.approx(accuracy(first, once).interval)
    assert difference(first[copied], second[copied], often).interval == pytest.approx(
        difference(first, second, once).interval
    )


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize(("n_classes", "size"), [(2, 200), (37, 4), (100, 2), (102, 1)])
def test_each_interval_covers_93_to_98_percent(n_classes, size, copies):
    """Classes differ in accuracy. A copy mostly gets the answer of its original, but not always."""
    generator, draws = np.random.default_rng([n_classes, copies]), 800
    chances = np.linspace(0.65, 0.95, n_classes)
    original = np.repeat(np.arange(n_classes * size), copies)
    labels = original // size
    sample, truth, covered = Sample.of(labels, original), chances.mean(), []

    def luck():
        shared, own = generator.random((2, len(original)))
        return np.where(generator.random(len(original)) < 0.8, shared[original], own)

    for _ in range(draws):
        first = luck()
        second = np.where(generator.random(len(first))[original] < 0.7, first, luck())
        right, worse = first < chances[labels], second < chances[labels] - 0.05
        single, apart = accuracy(right, sample), accuracy(luck() < chances[labels], sample)
        found = single, difference(right, worse, sample), unpaired_difference(single, apart)
        truths = zip(found, (truth, 0.05, 0), strict=True)
        covered.append([e.interval[0] <= value <= e.interval[1] for e, value in truths])
    coverage = np.mean(covered, axis=0)
    assert coverage.min() >= 0.93 and coverage.max() <= 0.98


def test_a_difference_from_a_part_of_the_rows_covers():
    generator, labels = np.random.default_rng(0), np.repeat([0, 1], 200)
    sample, covered = Sample.of(labels), []
    free = (labels == 0) | (np.arange(400) % 4 == 0)
    for _ in range(600):
        right = generator.random(400) < np.select([labels == 0, free], [0.8, 0.5], 0.9)
        low, high = difference(right, right, sample, sample.only(free)).interval
        covered.append(low <= 0.15 <= high)
    assert 0.93 <= np.mean(covered) <= 0.98


@given(st.integers(0, 99))
def test_folds_keep_clusters_whole_and_classes_even(seed):
    generator = np.random.default_rng(seed)
    clusters = generator.integers(40, size=150)
    folds = assign_folds(clusters % 3, clusters, 4, generator)
    pairs = np.unique(np.c_[clusters, folds], axis=0)
    assert len(pairs) == len(np.unique(clusters))
    for label in range(3):
        assert np.ptp(np.bincount(pairs[pairs[:, 0] % 3 == label, 1], minlength=4)) <= 1

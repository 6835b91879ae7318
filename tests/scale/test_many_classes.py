"""Each path that keeps memory flat, against the plain one."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

import featrace
from featrace.checks import outliers
from featrace.checks.labels import judge
from featrace.data import blocks, large_arrays
from featrace.data.blocks import Rows
from featrace.data.embeddings import gathered, row_digests
from featrace.evaluate import probe_race
from featrace.evaluate.top_classes import top_classes
from featrace.training import probe
from featrace.training.examples import Examples, one_hot


def blobs(count, n_classes, width, distance, seed=0):
    generator, labels = np.random.default_rng(seed), np.arange(count) % n_classes
    centres = distance * generator.normal(size=(n_classes, width))
    return (centres[labels] + generator.normal(size=(count, width))).astype(np.float32), labels


def examples_of(features, labels):
    targets = one_hot(labels, labels.max() + 1)
    return Examples(features, targets, np.ones(len(labels)), np.arange(len(labels)))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_CELLS", 1)
    monkeypatch.setattr(blocks, "_LEAST_ROWS", 7)


def test_the_probe_summed_in_blocks_ends_at_weighted_least_squares(small_blocks):
    features, labels = blobs(200, 5, 6, 1)
    features, rows = np.c_[features + 1000, np.full(200, 0.1)].astype(np.float32), np.arange(9, 200)
    slopes, intercepts = probe.descend(examples_of(Rows(features, rows), labels[rows])).layer(-1)
    roots = np.bincount(labels[rows])[labels[rows], None] ** -0.5
    design = np.c_[features[rows, :6] - 1000.0, np.ones(len(rows))]
    fitted = design @ np.linalg.lstsq(roots * design, roots * np.eye(5)[labels[rows]])[0]
    assert not slopes[6].any()
    np.testing.assert_allclose(
        features[rows].astype(float) @ slopes + intercepts, fitted, atol=1e-3
    )


def test_margins_and_answers_in_blocks_equal_those_of_the_whole_matrix(small_blocks):
    features, labels = blobs(90, 6, 8, 1.5)
    fitted, truth = probe.fit_probe(examples_of(features, labels), 0), (np.arange(90), labels)
    found = probe_race._unseen_scores(fitted, Rows.of(features), labels, np.array([fitted.stop]))
    logits = fitted.unseen_logits(features, fitted.stop)
    rival = np.where(np.eye(6)[labels], -np.inf, logits).max(axis=1)
    np.testing.assert_allclose(found[0][0], logits[truth] - rival, atol=1e-4)
    np.testing.assert_allclose(found[1][0], softmax(logits, axis=1)[truth], atol=1e-4)
    top = top_classes(logits.__getitem__, np.arange(90), 6)
    assert (top.labels == logits.argmax(axis=1)).all()
    np.testing.assert_allclose(top.confidence, softmax(logits, axis=1).max(axis=1))


def test_a_probe_tuned_on_a_sample_still_finds_ordered_grades(monkeypatch):
    monkeypatch.setattr(probe, "_MOST_ROWS", 600)
    generator, labels = np.random.default_rng(0), np.arange(3000) % 5
    features = np.c_[labels + generator.normal(0, 0.2, 3000), generator.normal(size=(3000, 4))]
    fitted = probe.fit_probe(examples_of(features, labels), 0)
    assert np.mean(fitted.unseen_logits(features, fitted.stop).argmax(axis=1) == labels) > 0.95


def test_outliers_reach_is_the_plain_distance(small_blocks):
    features, compared = blobs(60, 3, 5, 1)[0] * [1, 2, 3, 4, 50] + 7, np.arange(0, 60, 2)
    points = (features - features.mean(axis=0)) / features.std(axis=0)
    plain = np.sort(cdist(points, points[compared]), axis=1)[:, 5]
    np.testing.assert_allclose(outliers._reach(features, compared, 5), plain, rtol=1e-4)


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(11, 40))
def test_a_shortlist_has_the_label_once_and_then_the_likeliest(seed, n_classes):
    generator = np.random.default_rng(seed)
    scores, labels = generator.normal(size=(30, n_classes)), generator.integers(n_classes, size=30)
    listed = judge._shortlisted(scores.copy(), labels, generator)
    for own, label, row in zip(listed, labels, scores, strict=True):
        assert list(own[:10]) == [label, *[k for k in np.argsort(-row) if k != label][:9]]
        assert set(own[10:]) <= set(range(n_classes)) - set(own[:10])


def test_a_shortlist_finds_the_wrong_labels_that_all_classes_do(monkeypatch):
    features, true = blobs(2400, 80, 24, 1.1)
    wrong, found = np.arange(2400) % 31 == 0, []
    labels = np.where(wrong, (true + np.arange(2400) % 79 + 1) % 80, true)
    for cells in (10**9, 10**4):
        monkeypatch.setattr(judge, "_MOST_CELLS", cells)
        found.append(judge.judge_labels(features, labels, np.arange(2400)))
    every, short = (own.suspect for own in found)
    assert short[wrong].mean() > max(0.8, every[wrong].mean() - 0.1) and wrong[short].mean() > 0.85
    assert np.mean((found[1].suggested == true)[short & wrong]) > 0.9


def test_large_embeddings_are_mapped_and_never_copied_in_vain(monkeypatch, small_blocks):
    matrix, rows = blobs(50, 2, 4, 1)[0], np.r_[49:0:-1, 7]
    assert gathered(matrix, np.arange(50)) is matrix
    monkeypatch.setattr(large_arrays, "memory_limit", lambda: 100)
    mapped = gathered(matrix, rows)
    assert isinstance(mapped.base, np.memmap) and (mapped == matrix[rows]).all()
    digests = row_digests(mapped)
    assert len(set(digests)) == 49 and digests[-1] == digests[42]


def test_an_audit_never_holds_a_matrix_of_rows_times_classes(monkeypatch):
    # The budgets shrink with the data, which would otherwise take minutes to exceed them.
    for module, name in [
        (blocks, "_CELLS"),
        (judge, "_MOST_CELLS"),
        (probe, "_CELLS_SCORED"),
        (probe, "_CELLS_FITTED"),
        (probe_race, "_CELLS_SCORED"),
    ]:
        monkeypatch.setattr(module, name, 100_000)
    features, labels = blobs(9000, 600, 12, 4)
    featrace.audit(embeddings=features[:1200:30], labels=labels[:1200:30] // 300)
    tracemalloc.start()
    try:
        run = featrace.audit(embeddings=features, labels=labels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 9000 * 600 * 8
    assert run["validation_accuracy"] > 0.3 and len(run.tables["samples"]) > 7000

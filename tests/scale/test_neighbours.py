import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import featrace
from featrace.data.blocks import Rows
from featrace.stats import device, inverted_file, neighbours
from featrace.stats.neighbours import nearest_others


@pytest.fixture
def approximate(monkeypatch):
    """A query meets under a tenth of the digits."""
    monkeypatch.setattr(neighbours, "_MOST_PAIRS_FOR_EXACT", 0)
    monkeypatch.setattr(inverted_file, "_COMPARED", 150)


def exact(matrix, rows, among, count):
    distances = cdist(matrix[rows], matrix[among])
    distances[rows[:, None] == among] = np.inf
    return np.sort(distances, axis=1)[:, :count]


def test_the_index_recalls_the_exact_neighbours_of_real_digits(approximate):
    digits, every = load_digits().data.astype(np.float32) + 10_000, np.arange(1797)
    found, distances = nearest_others(digits, every, every, 10)
    truth = exact(digits, every, every, 10) + 1e-3
    assert np.mean(distances[:, 0] <= truth[:, 0]) > 0.98
    assert 0.95 < np.mean(distances <= truth[:, -1:]) < 1
    assert (found == nearest_others(digits, every, every, 10)[0]).all()


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 30))
def test_neighbours_are_distinct_even_where_cells_hold_too_few(seed, count):
    points = np.random.default_rng(seed).normal(size=(60, 3)).round()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inverted_file, "_COMPARED", 1)
        found = inverted_file.approximate_neighbours(Rows.of(points[:20]), Rows.of(points), count)
    assert all(len(set(own)) == count and min(own) >= 0 for own in found)
    assert (points[found[:, 0]] == points[:20]).all()


def test_an_audit_finds_near_duplicates_through_the_index(approximate):
    generator, labels = np.random.default_rng(0), np.arange(1000) % 2
    features = generator.normal(size=(1000, 64)) + 3 * labels[:, None]
    features[900:] = features[:100] + 0.05 * generator.normal(size=(100, 64))
    run = featrace.audit(embeddings=features, labels=labels, scan_only=True)
    assert set(run.tables["duplicates"]["file"]) == {f"#{k}" for k in np.r_[:100, 900:1000]}


@pytest.fixture
def through_torch(monkeypatch):
    """The code for a GPU, on the CPU."""
    for name, value in {"_WORTH_COPYING": 0, "_QUERIES": 16, "_VECTORS": 32}.items():
        monkeypatch.setattr(device, name, value)
    with device.computing_on(torch.device("cpu")):
        yield


def test_the_search_and_the_products_on_a_device_are_exact(through_torch):
    points = np.random.default_rng(0).normal(size=(130, 5)) + 1000
    among = np.arange(30, 130)
    assert device.exact_neighbours(Rows(points, among), Rows(points, among), 3) is not None
    distances = nearest_others(points, among[::2], among, 6)[1]
    np.testing.assert_allclose(distances, exact(points, among[::2], among, 6), atol=1e-3)
    np.testing.assert_allclose(device.product(points.T, points), points.T @ points)


def test_the_cpu_takes_over_from_a_full_device(through_torch, monkeypatch):
    def full(*arguments, **options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch, "tensor", full)
    points, every = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40)
    distances = nearest_others(points, every, every, 3)[1]
    np.testing.assert_allclose(distances, exact(points, every, every, 3), atol=1e-5)
    np.testing.assert_allclose(device.product(points.T, points), points.T @ points)

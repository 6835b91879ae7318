"""The map keeps neighbours together, whatever share of the samples t-SNE was fitted on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness
from sklearn.preprocessing import scale

import featrace
from featrace.jobs.audit import layout


def test_placing_two_thirds_by_neighbours_is_nearly_as_good_as_tsne_on_all(monkeypatch):
    monkeypatch.setattr(layout, "LIMITS", layout.Limits(fitted=(150, 150)))
    digits = scale(load_digits().data[:450])
    naive = trustworthiness(digits, TSNE(max_iter=400, random_state=0).fit_transform(digits))
    places = layout.layout(digits, seed=0)
    assert trustworthiness(digits, places) > naive - 0.05
    assert len(np.unique(places, axis=0)) == len(digits)


@settings(max_examples=12)
@given(st.integers(1, 60), st.integers(1, 4), st.sampled_from([1, 3, 1000]), st.integers(-12, 12))
def test_any_matrix_gives_places_within_the_square_or_none(count, width, values, exponent):
    features = np.random.default_rng(count).integers(values, size=(count, width)) * 10.0**exponent
    places = layout.layout(features, seed=0)
    assert places.shape == (count, 2)
    if not np.isnan(places).all():
        assert places.min() == 0 and places.max() == 1
        same = pd.DataFrame(places).groupby(np.unique(features, axis=0, return_inverse=True)[1])
        assert (same.max() - same.min()).max().max() < 1e-3
    else:
        assert len(np.unique(features, axis=0)) < 20


def test_only_so_many_are_placed(monkeypatch):
    monkeypatch.setattr(layout, "LIMITS", layout.Limits(fitted=(20, 20), most_placed=70))
    places = layout.layout(np.random.default_rng(0).normal(size=(100, 3)), seed=0)
    assert np.isfinite(places).all(axis=1).sum() == 70


@pytest.mark.parametrize("as_table", [False, True])
def test_the_run_has_each_samples_place_in_the_users_order(as_table):
    generator = np.random.default_rng(0)
    side = generator.integers(2, size=120)
    features = generator.normal(size=(120, 4)) + 30 * side[:, None]
    table = pd.DataFrame({"label": np.arange(120) % 2})
    if as_table:
        table = table.join(pd.DataFrame(features, columns=[*"abcd"]))
        run = featrace.audit(table, label_column="label", scan_only=True)
    else:
        run = featrace.audit(labels=table["label"], embeddings=features, scan_only=True)
    places = run.tables["browser"][["x", "y"]].to_numpy()
    centres = np.array([places[side == own].mean(axis=0) for own in (0, 1)])
    assert (np.linalg.norm(places[:, None] - centres, axis=2).argmin(axis=1) == side).all()

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ties import tied_embeddings, with_wrong_labels

from featrace.checks.content import early
from featrace.checks.content.fast import fit_fast_feature
from featrace.checks.content.search import search
from featrace.checks.content.signs import signs_of
from featrace.checks.content.space import class_weights, space_of
from featrace.checks.content.weighing import FLAGGED
from featrace.modalities.images.content import have_subjects


def space(features, labels, rows=None):
    everyone = np.arange(len(labels))
    return space_of(features, labels, everyone, everyone if rows is None else rows, 0)


def flagged(features, labels):
    return [found for found in search(space(features, labels)) if found.probability >= FLAGGED]


def overlap(rows, truth):
    return 2 * truth[rows].sum() / (len(rows) + truth.sum())


def test_the_early_probe_is_gradient_flow_run_step_by_step():
    own = space(*tied_embeddings([80, 40], width=8)[:2])
    scored = own.folds == 0
    # The metric is of all rows, which takes no labels. The classes' means are of the other folds.
    points, labels = own.points.astype(float), own.labels
    weights = class_weights(labels)
    centred = points - weights @ points
    gram, steps = (centred.T * weights) @ centred, 4000
    means = [centred[~scored & (labels == k)].mean(axis=0) for k in (0, 1)]
    slopes = np.zeros((8, 2))
    for _ in range(steps):
        slopes += (np.transpose(means) - gram @ slopes) / np.linalg.eigvalsh(gram)[-1] / steps
    expected = centred[scored] @ slopes - np.einsum("kd,dk->k", means, slopes) / 2
    assert early.early_outputs(own)[scored] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("sizes", "share", "n_sides"),
    [
        ([400, 400], 0.05, 2),
        ([900, 250], 0.05, 2),
        ([300, 300], 0.2, 2),
        ([250] * 4, 0.05, 4),
        ([200] * 6, 0.05, 2),
        ([120] * 20, 0.05, 2),
    ],
)
def test_a_tie_is_found_with_its_exceptions(sizes, share, n_sides):
    features, labels, (sides,) = tied_embeddings(sizes, [share], n_sides=n_sides)
    (found,) = flagged(features, labels)
    assert overlap(found.counter_examples, sides != labels % n_sides) > 0.9


def test_two_ties_at_once_are_told_apart():
    features, labels, sides = tied_embeddings([700, 700], [0.05, 0.1])
    found = sorted(flagged(features, labels), key=lambda one: one.signs.count)
    assert len(found) == 2
    for one, own in zip(found, sides, strict=True):
        assert overlap(one.counter_examples, own != labels) > 0.9


def test_a_tie_in_one_pair_of_classes_is_found():
    features, labels, _ = tied_embeddings([300] * 5, [], subject=6)
    side = (labels == 1) ^ (np.random.default_rng(0).random(len(labels)) < 0.06)
    features[:, -1] += np.where(labels < 2, 10 * side - 5, 0)
    features[:, -2] += np.where(labels < 2, 10 * side - 5, 0)
    (found,) = flagged(features, labels)
    assert overlap(found.counter_examples, (labels < 2) & (side != labels)) > 0.8


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 999),
    count=st.integers(2, 4),
    size=st.integers(40, 300),
    subject=st.sampled_from([0, 2, 4, 12]),
    wrong=st.sampled_from([0, 0.03, 0.1]),
)
def test_hard_tasks_wrong_labels_and_untied_attributes_are_no_shortcut(
    seed, count, size, subject, wrong
):
    features, labels, _ = tied_embeddings([size] * count, [None], seed, subject)
    assert not flagged(features, with_wrong_labels(labels, wrong, seed))


def test_a_subgroup_that_every_class_has_is_no_shortcut():
    features, labels, _ = tied_embeddings([150] * 5, [], subject=6)
    session = np.arange(len(labels)) % 12 == 0
    # It looks most like class 0, whose own members therefore go unnoticed.
    features[session] += 1.2 * features[labels == 0].mean(axis=0) + np.eye(48)[-1] * 4
    signs = signs_of(fit_fast_feature(space(features, labels), 0.03))
    assert signs.count > 30 and signs.mirrored == 0


def test_rows_that_were_not_learned_from_are_placed_by_the_fit_alone():
    features, labels, (sides,) = tied_embeddings([400, 400], [0.08])
    rows, unseen = np.flatnonzero(np.arange(800) % 4), np.arange(0, 800, 4)
    fast = search(space(features, labels, rows))[0].feature
    placed = fast.place(features, labels)
    assert np.mean(placed.side[unseen] == sides[unseen]) > 0.99
    labels[unseen[::2]] ^= 1
    again = fast.place(features, labels).against
    assert np.array_equal(np.delete(again, unseen[::2]), np.delete(placed.against, unseen[::2]))


def test_scenes_have_no_subject():
    generator = np.random.default_rng(0)
    anywhere = generator.random((200, 8, 8))
    assert not have_subjects(anywhere)
    assert have_subjects(anywhere * np.pad(np.ones((6, 6)), 1, constant_values=0.4))

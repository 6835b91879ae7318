import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ties import tied_embeddings, with_wrong_labels

from featrace.cues.content import early
from featrace.cues.content.background import have_subjects
from featrace.cues.content.content import Content
from featrace.cues.content.naming import name_of
from featrace.cues.content.search import search
from featrace.cues.content.signs import Signs
from featrace.cues.content.space import class_weights, space_of
from featrace.cues.content.vocabulary import vocabulary
from featrace.cues.content.weighing import FLAGGED


def space(features, labels, scored=0):
    rows = np.random.default_rng(0).permutation(len(labels))
    return space_of(features, labels, np.arange(len(labels)), rows[scored:], rows[:scored], 0)


def flagged(features, labels):
    return [found for found in search(space(features, labels)) if found.probability >= FLAGGED]


def overlap(rows, truth):
    return 2 * truth[rows].sum() / (len(rows) + truth.sum())


def test_the_early_probe_is_gradient_flow_run_step_by_step():
    own = space(*tied_embeddings([80, 40], width=8)[:2], scored=30)
    points, labels = own.points[own.fitted].astype(float), own.labels[own.fitted]
    weights = class_weights(labels)
    centred = points - weights @ points
    gram, steps = (centred.T * weights) @ centred, 4000
    pull, slope = (centred.T * weights) @ (2.0 * labels - 1), np.zeros(8)
    for _ in range(steps):
        slope += (pull - gram @ slope) / np.linalg.eigvalsh(gram)[-1] / steps
    outputs = early.early_outputs(own)[~own.fitted]
    expected = 2 * (own.points[~own.fitted] - weights @ points) @ slope
    assert outputs[:, 1] - outputs[:, 0] == pytest.approx(expected, abs=2e-3)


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
    assert overlap(found.exceptions, sides != labels % n_sides) > 0.9


def test_two_ties_at_once_are_told_apart():
    features, labels, sides = tied_embeddings([700, 700], [0.05, 0.1])
    found = sorted(flagged(features, labels), key=lambda one: one.signs.count)
    assert len(found) == 2
    for one, own in zip(found, sides, strict=True):
        assert overlap(one.exceptions, own != labels) > 0.9


def test_a_tie_in_one_pair_of_classes_is_found():
    features, labels, _ = tied_embeddings([300] * 5, [], subject=6)
    side = (labels == 1) ^ (np.random.default_rng(0).random(len(labels)) < 0.06)
    features[:, -1] += np.where(labels < 2, 10 * side - 5, 0)
    features[:, -2] += np.where(labels < 2, 10 * side - 5, 0)
    (found,) = flagged(features, labels)
    assert overlap(found.exceptions, (labels < 2) & (side != labels)) > 0.8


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


def test_rows_that_are_only_scored_change_nothing_that_is_fitted():
    features, labels, _ = tied_embeddings([200, 200])
    before = space(features, labels, scored=80)
    features[before.rows[~before.fitted]] *= -3
    first, second = (search(own)[0] for own in (before, space(features, labels, scored=80)))
    assert first.signs == second.signs


def test_scenes_have_no_subject():
    generator = np.random.default_rng(0)
    anywhere = generator.random((200, 8, 8))
    assert not have_subjects(anywhere)
    assert have_subjects(anywhere * np.pad(np.ones((6, 6)), 1, constant_values=0.4))


def named(follows, own=(), classes=("0", "1")):
    """`follows` maps a phrase to "side" or "label" and the value that it describes."""
    labels = np.repeat([0, 1], 200)
    truth = {"label": labels, "side": np.where(np.arange(400) % 10, labels, 1 - labels)}

    def likeness(rows, phrases, hidden):
        scores = 0.005 * np.random.default_rng(0).normal(size=(len(rows), len(phrases)))
        for text, (what, value) in follows.items():
            matching = [text in phrase for phrase in phrases]
            scores += 0.05 * np.outer(truth[what][rows] == value, matching)
        return scores

    content = Content(np.arange(2), truth["side"], Signs(40, 0.1, 9, 1, 1, 1))
    strength, rows = np.ones(400), np.arange(400)
    return name_of(content, strength, labels, rows, classes, vocabulary(own), likeness)


def test_a_name_follows_the_cue_and_not_the_class():
    words = {"forest": ("side", 0), "ocean": ("side", 1), "a man": ("label", 0)}
    naming = named(words | {"a woman": ("label", 1)})
    assert naming.words == {0: "forest", 1: "ocean"} and naming.for_the_cue == 1


def test_users_words_can_name_a_cue():
    naming = named({"a dye": ("side", 1)}, own=["a dye"])
    assert naming.words == {0: "anything else", 1: "a dye"}


def test_no_name_is_given_to_noise_or_to_the_subject():
    assert named({}) is None
    assert named({"a man": ("label", 0), "a woman": ("label", 1)}) is None
    assert named({"forest": ("side", 0), "ocean": ("side", 1)}, classes=("forest", "ocean")) is None

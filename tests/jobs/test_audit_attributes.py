"""Named attributes, with a stand-in for the vision-language model that knows the truth."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from ties import tied_embeddings, with_wrong_labels

import featrace
from featrace.checks.base import Context
from featrace.checks.content.check import ContentFeatures
from featrace.checks.content.naming import Survey
from featrace.data.dataset import Dataset
from featrace.errors import InputError
from featrace.modalities.images.content import ImageNamer


class Oracle:
    """A phrase that ends in a key of `fits` fits the samples in its mask. Others fit none."""

    def __init__(self, fits, seed=0):
        self.fits, self.seed, self.seen = fits, seed, set()

    def likeness(self, reader, rows, phrases):
        rows = np.array([reader.read(row) for row in rows]).reshape(len(rows), -1)[:, :2] @ [256, 1]
        self.seen.update(rows.tolist())
        columns = []
        for phrase in phrases:
            key = next((key for key in self.fits if phrase.endswith(key)), None)
            mask = self.fits.get(key, np.zeros(2000, bool))
            # Phrases that fit the same samples mean the same, so they err alike too.
            stream = (
                [self.seed, *np.flatnonzero(mask)[:50].tolist()] if key else list(phrase.encode())
            )
            noise = np.random.default_rng(stream).normal(size=2000)
            # Something is always the subject, so that other phrases do not fit by default.
            level = 0.06 if phrase.endswith("an object") else 0
            columns.append(0.08 * mask[rows] + 0.008 * noise[rows] + level)
        return np.column_stack(columns)


def namer_of(oracle, words=(), attributes=()):
    reader = SimpleNamespace(read=lambda row: divmod(row, 256))
    namer = ImageNamer(reader, None, SimpleNamespace(words=words, attributes=attributes))
    namer.captioner = oracle
    return namer


def checked(features, labels, fits, classes=("cat", "dog"), **own):
    rows, oracle = np.arange(len(labels)), Oracle(fits)
    digests = np.random.default_rng(0).permutation(rows)
    dataset = Dataset(
        tuple(map(str, rows)), labels, classes, np.full(len(rows), "train"), digests, rows
    )
    namer = namer_of(oracle, **own)
    samples = SimpleNamespace(subjects=lambda rows: None, namer=lambda: namer)
    embeddings = SimpleNamespace(view=lambda name: features)
    context = Context(dataset, None, samples, embeddings, None, (), None, 0)
    return ContentFeatures().run(context), oracle


def styles(side, labels=None):
    fits = {"a painting": side == 0, "a cartoon": side == 1}
    return fits if labels is None else fits | {"cat": labels == 0, "dog": labels == 1}


@pytest.mark.parametrize("share", [0.015, 0.05, 0.2])
def test_a_correlated_attribute_is_named_and_carried_to_unseen_samples(share):
    features, labels, (side,) = tied_embeddings([300, 300], [share])
    result, oracle = checked(features, labels, styles(side, labels))
    (issue,) = result.issues
    assert issue.evidence.naming.words == {0: "a painting", 1: "a cartoon"}
    assert np.mean(issue.evidence.rule(labels).side == side) > 0.99
    assert len(oracle.seen) <= 110


def test_an_attribute_that_is_independent_of_the_class_is_not_reported():
    features, labels, (side,) = tied_embeddings([300, 300], [None])
    assert not checked(features, labels, styles(side, labels))[0].issues


@pytest.mark.parametrize("classes", [("0", "1"), ("cat", "dog")])
def test_an_attribute_that_is_the_class_is_no_shortcut_under_wrong_labels(classes):
    features, truth, _ = tied_embeddings([300, 300], [], subject=9)
    labels = with_wrong_labels(truth, 0.04)
    assert not checked(features, labels, styles(truth, truth), classes)[0].issues


def test_no_name_is_given_to_noise_or_to_what_the_class_names_say():
    features, labels, (side,) = tied_embeddings([300, 300])
    for fits in ({}, styles(side, side)):
        (issue,) = checked(features, labels, fits)[0].issues
        assert issue.evidence.naming is None


def test_users_words_can_name_a_feature():
    features, labels, (side,) = tied_embeddings([300, 300])
    (issue,) = checked(features, labels, {"a dye": side == 1}, words=["a dye"])[0].issues
    assert issue.evidence.naming.words == {0: "anything else", 1: "a dye"}


@pytest.mark.parametrize(("share", "least", "most"), [(0.2, 32, 40), (0.5, 0, 1)])
def test_the_survey_has_the_power_and_the_level_that_it_states(share, least, most):
    labels, passed = np.arange(200) % 2, 0
    for seed in range(40):
        side = labels ^ (np.random.default_rng(seed).random(200) < share)
        logits = pd.DataFrame(5.0 * np.eye(2)[side], columns=["a painting", "a cartoon"])
        namer = SimpleNamespace(attributes=lambda rows, _, own=logits: {"style": own.iloc[rows]})
        survey = Survey.of(namer, labels, np.arange(200))
        passed += any(map(survey.confirmed, survey.selected()))
    assert least <= passed <= most


def numbered(count):
    """Images that only say which sample they are."""
    pixels = np.zeros((count, 16, 16, 3), np.uint8)
    pixels[:, 0, 0, 0], pixels[:, 0, 0, 1] = divmod(np.arange(count), 256)
    return pixels


def test_the_users_attribute_needs_no_counter_examples(monkeypatch):
    features, labels, _ = tied_embeddings([100, 100], [])
    order = np.random.default_rng(0).permutation(200)
    features, labels, odd = features[order], labels[order], np.arange(200) % 2 == 1
    fits = {"of a glove": labels == 1, "a bare hand": labels == 0, "ink": odd, "chalk": ~odd}
    monkeypatch.setattr(ImageNamer, "captioner", Oracle(fits))
    asked = ["a glove/a bare hand", "ink/chalk"]
    run = featrace.audit(numbered(200), labels, embeddings=features, attributes=asked)
    (finding,) = (own for own in run["findings"] if own["kind"] == "shortcut")
    assert "a bare hand against a glove" in finding["title"] and finding["severity"] == "medium"
    assert [note for note in run["notes"] if "No strong correlation of “ink/chalk”" in note]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attributes": "a glove"}, "two different ends"),
        ({"attributes": "a/b", "namer": "none"}, "leave out --namer none"),
        ({"attributes": "a/b"}, "needs embeddings"),
    ],
)
def test_an_attribute_that_cannot_be_tested_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        featrace.audit(numbered(60), np.arange(60) % 2, **options)

"""Edits are made only until the interval decides, and it still covers."""

import numpy as np
import pytest

from featrace.data.dataset import Dataset
from featrace.data.split import Split
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.model import Budget
from featrace.evaluate.sequential import at_look, decides, looks_up_to
from featrace.issues.intervention import Edit
from featrace.issues.issue import Issue, Statement
from featrace.stats.accuracy import Estimate

COUNT = 600
LABELS = np.arange(COUNT) % 2


class Flipping:
    """An editor that turns a share of the answers wrong, and the model that gives them."""

    def __init__(self, share):
        self.share, self.rows, self.partners = share, [], []

    def edited(self, rows, transforms, seed, partners=None):
        self.rows += list(rows)
        self.partners += list(partners)
        return np.eye(2)[LABELS[rows] ^ (rows < self.share * COUNT)]

    def logits(self, rows, inputs=None):
        return np.eye(2)[LABELS[rows]] if inputs is None else inputs


def settled(share, degrades=False):
    every = np.arange(COUNT)
    dataset = Dataset(("",) * COUNT, LABELS, ("a", "b"), np.full(COUNT, "train"), every, every)
    issue = Issue(
        kind="shortcut",
        key=(),
        scores=np.ones(COUNT),
        evidence=Statement(title="", action=""),
        intervention=Edit(object(), degrades=degrades),
    )
    split, both = Split(*[every[:0]] * 3, every, every[:0]), Flipping(share)
    evaluator = Evaluator(dataset, split, every, [issue], both, Budget(COUNT, 1, 24, 3), 0)
    evaluator.settle(both)
    return evaluator, both, issue


@pytest.mark.parametrize(("share", "edits"), [(0.4, 150), (0, 150), (0.04, 600)])
def test_only_a_doubtful_effect_takes_all_the_edits_and_none_is_made_twice(share, edits):
    evaluator, model, issue = settled(share)
    assert len(model.rows) == len(set(model.rows)) == evaluator.n_edited == edits
    answers = evaluator.answers(model)
    low, high = evaluator.effect(model, answers, issue).interval
    assert low < share < high and evaluator.fair_sample.counted.sum() == edits
    assert answers.fair[:edits].mean() == np.mean(evaluator.rows[:edits] >= share * COUNT)


def test_a_partner_within_the_class_is_another_sample_at_every_look(monkeypatch):
    monkeypatch.setattr("featrace.evaluate.evaluator.decides", lambda loss: False)
    model = settled(0, degrades=True)[1]
    within = np.r_[150:300, 450:600, 900:1200]
    rows, partners = np.array(model.rows)[within], np.array(model.partners)[within]
    assert (LABELS[rows] == LABELS[partners]).all() and (rows != partners).all()
    assert len(set(partners)) == COUNT


@pytest.mark.parametrize("truth", [0.0, 0.02, 0.05, 0.1])
def test_the_interval_at_which_the_sample_stops_covers(truth):
    looks, spread = looks_up_to(600, 2), 0.25
    noise = np.random.default_rng(0).normal(size=(1500, 600)).cumsum(axis=1)
    noise = spread * noise[:, np.subtract(looks, 1)] / looks
    reach = [at_look(Estimate(0, spread / n**0.5, (0, 0)), k, 3) for k, n in enumerate(looks)]
    covered = []
    for errors in noise:
        for error, own in zip(errors, reach, strict=True):
            low, high = np.add(own.interval, truth + error)
            if decides(Estimate(truth + error, own.error, (low, high))):
                break
        covered.append(low < truth < high)
    assert np.mean(covered) > 0.94

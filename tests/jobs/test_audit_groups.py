import numpy as np
import pandas as pd
import pytest

from featrace.evaluate.groups import Marks, judge_groups
from featrace.evaluate.hard_clusters import candidate_views


def marks(*parts):
    """From (group, count, share right) triples."""
    right = np.concatenate([np.arange(count) < round(share * count) for _, count, share in parts])
    groups = np.repeat([name for name, _, _ in parts], [count for _, count, _ in parts])
    return Marks(right, groups, np.arange(len(right)))


@pytest.mark.parametrize(
    ("held_out", "in_training", "when_held_out", "verdict"),
    [
        (100, 0.97, 0.59, "memorised"),
        (10, 1.0, 0.4, "undetermined"),
        (25, 0.97, 0.72, "undetermined"),
        (100, 0.6, 0.59, "undetermined"),
        (150, 0.97, 0.86, "learned"),
    ],
)
def test_a_verdict_on_a_group_must_be_earned(held_out, in_training, when_held_out, verdict):
    train = marks(("common", 2000, 0.99), ("rare", 200, in_training))
    held = marks(("common", 1000, 0.85), ("rare", held_out, when_held_out))
    common, rare = judge_groups(np.r_[train.groups, held.groups], train, held, None, chance=0.5)
    assert (common.verdict, rare.verdict) == ("learned", verdict)
    assert rare.held_out_interval[0] < when_held_out < rare.held_out_interval[1]


def test_copies_earn_no_verdict():
    train, held = (marks(("common", 1000, 0.99), ("rare", 100, share)) for share in (1, 0.5))
    copied = Marks(held.right, held.groups, np.r_[:1000, 1000 + np.arange(100) // 10])
    assert judge_groups(train.groups, train, held, None, 0.5)[1].verdict == "memorised"
    assert judge_groups(train.groups, train, copied, None, 0.5)[1].verdict == "undetermined"


def test_candidate_views_in_noise_read_the_true_accuracy():
    generator, views = np.random.default_rng(0), []
    for seed in range(25):
        learned_at, margin = generator.random((2, 2400))
        samples = pd.DataFrame({"id": range(2400), "learned_at": learned_at, "margin": margin})
        features, right = generator.normal(size=(3000, 12)), generator.random(600) < 0.8
        views += candidate_views(
            features, np.arange(3000) % 2, samples, np.arange(2400, 3000), right, seed
        )
    assert np.mean([view.held_out_accuracy for view in views]) == pytest.approx(0.8, abs=0.025)

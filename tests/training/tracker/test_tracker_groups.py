"""Learned against memorised, and labels of -1 and +1."""

import numpy as np
import pytest
import torch
from torch import nn

import featrace
from featrace import InputError, multiview
from featrace.reporting.render import render_html, render_text


def tensors(drawn):
    return torch.utils.data.default_collate(list(multiview.MultiViewDataset(drawn)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_on_multi_view_data_the_verdicts_are_the_exact_engines(seed):
    data = {"d": 512, "sigma_xi": 2.5, "channels": 16, "exact_counts": True}
    settings = multiview.Settings(n=60, rho=(0.95, 0.05), eta=4, steps=60, stop=False, **data)
    drawn = multiview.draw(settings, seed, explicit=True)
    probe = multiview.draw(multiview.Settings(n=200, rho=(0.5, 0.5), **data), 99, explicit=True)
    network, (x, y) = multiview.PatchNetwork(drawn.filters), tensors(drawn)
    optimiser = torch.optim.SGD(network.parameters(), lr=settings.eta)
    held_out = {"probe": tensors(probe), "probe_groups": probe.views, "probe_every": 20}
    tracker = featrace.Tracker(model=network, groups=drawn.views, **held_out)
    for _ in range(settings.steps):
        tracker.log(range(len(y)), logits := network(x), y)
        optimiser.zero_grad()
        nn.functional.softplus(-y * logits).mean().backward()
        optimiser.step()
        tracker.end_epoch()

    run = tracker.run()
    assert list(np.isnan(multiview.train(drawn).learned_at)) == [False, True]
    assert [group["verdict"] for group in run["group_verdicts"]] == ["learned", "memorised"]
    assert list(tracker.samples()["label"]) == list(drawn.labels > 0)
    assert "Memorised: 1." in render_text(run)
    if seed == 0:
        assert "Memorised, not learned: <b>1</b>" in render_html(run)


def verdict(training, held_out, measure=True):
    """Of a group with these margins, beside one whose margins are all 4."""

    def batch(margins):
        margins = torch.tensor([*margins, *[4.0] * 40])
        labels = torch.arange(len(margins)) % 2
        groups = ["it"] * (len(margins) - 40) + ["other"] * 40
        return (margins * (2 * labels - 1))[:, None], labels, groups

    (x, y, groups), (*probe, probe_groups) = batch(training), batch(held_out)
    options = {"probe_groups": probe_groups, "probe_steps": [1], "probe_every": int(measure)}
    tracker = featrace.Tracker(model=nn.Identity(), probe=probe, groups=groups, **options)
    for _ in range(2):
        tracker.log(range(len(y)), x, y)
        tracker.end_epoch()
    return tracker.run()["group_verdicts"][0]["verdict"]


@pytest.mark.parametrize(
    ("training", "held_out", "expected"),
    [
        ([4] * 5, [3] * 40, "learned"),
        ([4] * 5, [0.3] * 40, "partly learned"),
        ([4] * 5, [1, -1] * 20, "memorised"),
        ([1, -1] * 3, [1, -1] * 20, "not learned"),
        ([4] * 5, [1, -1] * 2, "undetermined"),
        ([4] * 5, [], "undetermined"),
    ],
)
def test_each_verdict(training, held_out, expected):
    assert verdict(training, held_out) == expected


def test_an_old_measurement_decides_nothing():
    assert verdict([4] * 5, [1, -1] * 20, measure=False) == "undetermined"


def test_signs_give_the_record_of_zero_and_one():
    logits = torch.randn(30, 2, generator=torch.Generator().manual_seed(0))
    labels, tables = torch.arange(30) % 2, []
    for given in (labels, 2 * labels - 1):
        tracker = featrace.Tracker(model=nn.Identity(), probe=(logits, given))
        tracker.log(range(30), logits, given)
        tracker.end_epoch()
        tables.append((tracker.samples(), tracker.run().tables["curve"]))
    assert all(plain.equals(signed) for plain, signed in zip(*tables, strict=True))


def test_minus_one_beside_zero_or_with_more_classes_is_no_label():
    for classes, labels in ((2, [-1, 0, 1]), (3, [-1, 1, 1])):
        tracker = featrace.Tracker()
        tracker.log(range(3), torch.eye(3, classes) * 5, labels)
        with pytest.warns(UserWarning, match=r"out of range \(-1\)"):
            tracker.end_epoch()
        assert list(tracker.samples().index) == [1, 2]
        with pytest.raises(InputError, match="the label -1"):
            featrace.Tracker(model=nn.Identity(), probe=(torch.eye(3, classes), labels)).measure()

"""Models that are wrapped, override train(), take dicts or return probabilities."""

import copy
import multiprocessing
import os
import socket

import numpy as np
import pandas as pd
import pytest
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader

from featrace import InputError, Tracker, with_ids
from featrace.training.models import seeded

_GENERATOR = torch.Generator().manual_seed(0)
INPUTS = torch.randn(64, 4, generator=_GENERATOR)
LABELS = (INPUTS[:, 0] + 0.5 * INPUTS[:, 1] > 0).long()


class Caching(nn.Linear):
    """Keeps a value while it is evaluated, as TinyViT and LeViT do."""

    cache = None

    def train(self, mode=True):
        if mode:
            self.cache = None
        return super().train(mode)

    def forward(self, inputs):
        if not self.training and self.cache is None:
            self.cache = self.weight.detach().clone()
        return inputs @ (self.weight if self.training else self.cache).T


class Merging(nn.Linear):
    """Folds a change into its weights for evaluation, as LoRA does."""

    def train(self, mode=True):
        if mode != self.training:
            self.weight.data += -100.1 if mode else 100.1
        return super().train(mode)

    def forward(self, inputs):
        return inputs @ (self.weight + 100.1 * self.training).T


def train(model, tracker, epochs=2):
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(epochs):
        for rows in torch.arange(64).split(16):
            outputs = model(INPUTS[rows])
            if tracker:
                tracker.log(rows, outputs, LABELS[rows])
            optimiser.zero_grad()
            nn.functional.cross_entropy(outputs, LABELS[rows]).backward()
            optimiser.step()
        if tracker:
            tracker.end_epoch()
    return model


@pytest.mark.parametrize("layer", [Caching, Merging])
def test_a_layer_that_overrides_train_is_measured_rightly_and_left_unchanged(layer):
    with seeded(0):
        plain = nn.Sequential(nn.Linear(4, 4), layer(4, 2, bias=False))
    tracked = copy.deepcopy(plain)
    tracker = Tracker(model=tracked, probe=(INPUTS, LABELS), probe_steps=[1], probe_every=1)
    logits = train(plain, None).eval()(INPUTS).detach()
    assert torch.equal(train(tracked, tracker).eval()(INPUTS), logits)
    margin = (logits[:, 1] - logits[:, 0]) * (2 * LABELS - 1)
    assert tracker.run()["R"] == pytest.approx(float(margin.mean()), abs=1e-4)


def test_a_compiled_ddp_model_with_a_probe_on_one_rank(tmp_path):
    def rank_main(rank):
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
        meeting = (tmp_path / "meeting").as_uri()
        distributed.init_process_group("gloo", init_method=meeting, rank=rank, world_size=2)
        network = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 2))
        model = torch.compile(nn.parallel.DistributedDataParallel(network), backend="eager")
        probing = {"model": model, "probe": (INPUTS, LABELS)} if rank == 0 else {}
        # The wrappers are what matters, and tracing would take seconds.
        with torch.compiler.set_stance("force_eager"):
            train(model, Tracker(**probing), epochs=1)

    torch.compile(nn.Identity(), backend="eager")  # Imported once, before the fork.
    context = multiprocessing.get_context("fork")
    ranks = [context.Process(target=rank_main, args=(rank,), daemon=True) for rank in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(120)
    assert [rank.exitcode for rank in ranks] == [0, 0]


def recorded(model):
    cues = {"first": lambda inputs: inputs.flip(0)}
    tracker = Tracker(model=model, probe=(INPUTS, LABELS), cues=cues)
    for _ in range(2):
        for rows in torch.arange(64).split(9):
            tracker.log(rows, model(INPUTS[rows]), LABELS[rows])
        tracker.end_epoch()
    return tracker.run()


@pytest.mark.filterwarnings("ignore:The single output")
@pytest.mark.parametrize(
    ("weights", "last"),
    [
        ([[2.0, 0, 0, 0]], nn.Sigmoid()),
        ([[-1.0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0.1, 0]], nn.Softmax(dim=1)),
    ],
)
def test_probabilities_give_the_record_of_their_logits(weights, last):
    linear = nn.Linear(4, len(weights), bias=False)
    linear.weight.data = torch.tensor(weights)
    expected, run = recorded(linear), recorded(nn.Sequential(linear, last))
    assert run["train_accuracy"] > 0.7
    for name in ("samples", "curve", "race"):
        pd.testing.assert_frame_equal(run.tables[name], expected.tables[name], atol=1e-3)
    assert sum("probability" in note for note in run["notes"]) == (len(weights) == 1)


class ByKeyword(nn.Module):
    def forward(self, tokens, mask):
        return (tokens * mask).sum(dim=1).float()


class AsOneDict(nn.Module):
    def forward(self, batch):
        return ByKeyword()(batch["tokens"], batch["mask"])


TOKENS, MASK = torch.tensor([[2, 9], [-1, -3], [1, 9]]), torch.tensor([[1, 0], [1, 1], [1, 0]])
ITEMS = [
    {"tokens": TOKENS[i].tolist(), "mask": MASK[i], "text": "words", "label": [1, 0, 0][i]}
    for i in range(3)
]
RAGGED = [
    {"tokens": TOKENS[::2, :1], "mask": MASK[::2, :1], "labels": torch.tensor([1, 0])},
    {"tokens": TOKENS[1:2], "mask": MASK[1:2], "labels": torch.tensor([0])},
]


@pytest.mark.parametrize("model", [ByKeyword(), AsOneDict()])
@pytest.mark.parametrize(
    "probe",
    [
        ({"tokens": TOKENS, "mask": MASK.byte(), "index": np.arange(3)}, [1, 0, 0]),
        {"tokens": TOKENS, "mask": MASK, "labels": [1, 0, 0]},
        ITEMS,
        DataLoader(RAGGED, batch_size=None),
        with_ids(ITEMS),
    ],
)
def test_a_probe_may_hold_dicts(model, probe):
    tracker = Tracker(model=model, probe=probe)
    tracker.measure()
    assert tracker.run()["R"] == pytest.approx((2 + 4 - 1) / 3)


def test_images_in_a_dict_get_their_bands():
    class Named(nn.Sequential):
        def forward(self, pixel_values):
            return super().forward(pixel_values)

    images = torch.randint(256, (64, 3, 16, 16), dtype=torch.uint8, generator=_GENERATOR)
    layers, races = [nn.Flatten(), nn.Linear(768, 2)], []
    for model, inputs in ((nn.Sequential, images), (Named, {"pixel_values": images})):
        tracker = Tracker(model=model(*layers), probe=(inputs, LABELS))
        tracker.measure()
        races.append(tracker.run().race)
    assert len(races[0]) == 4
    pd.testing.assert_frame_equal(*races)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probe": {"tokens": TOKENS}}, "none holds labels"),
        ({"probe": ({"words": TOKENS}, [0, 0, 1])}, r"inputs \['words'\].*\['tokens', 'mask'\]"),
        ({"probe": [ITEMS[0], ITEMS[1] | {"tokens": [1]}]}, "collate_fn pads"),
        ({"probe": DataLoader(RAGGED, None), "cues": {"c": dict}}, "Pad them to one length"),
        ({"probe": ITEMS, "cues": {"c": lambda inputs: inputs["mask"]}}, "cue 'c' returned"),
    ],
)
def test_a_bad_probe_of_dicts_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        Tracker(model=ByKeyword(), **options).measure()

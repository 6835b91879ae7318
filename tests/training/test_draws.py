"""Augmentation draws differ between workers and ranks, and repeat for one seed."""

import copy
import pickle
import random
from functools import partial

import numpy as np
import pytest
import torch
from torch import distributed
from torch.utils.data import DataLoader

from featrace.augment import Augmentation
from featrace.training.pixel_range import warn_if_normalised
from featrace.training.streams import Stream

GREY = torch.full((3, 8, 8), 0.5)
_SHARED = np.random.default_rng(0)


class Keeps:
    def __init__(self, draw):
        self.steps = [{"draw": draw}]

    def __call__(self, image):
        return image * float(self.steps[0]["draw"]())


class Randomisable:
    R = np.random.RandomState(0)


class Inherits(Randomisable):
    def __call__(self, image):
        return image * self.R.rand()


def closure(generator):
    return lambda image: image * generator.random()


@pytest.mark.parametrize(
    "transform",
    [
        Keeps(partial(torch.rand, (), generator=torch.Generator())),
        Inherits(),
        closure(random.Random(0)),
        lambda image: image * _SHARED.random(),
    ],
)
def test_a_transforms_own_generator_is_seeded_and_put_back(transform):
    def draws():
        augmentation = Augmentation(transform, seed=0)
        loader = DataLoader(
            [GREY] * 4,
            batch_size=None,
            collate_fn=augmentation,
            num_workers=2,
            multiprocessing_context="fork",
        )
        return [float(image.mean()) for _ in range(2) for image in loader]

    assert len(set(draws())) == 8
    first, second = (Augmentation(transform, seed=0)(GREY) for _ in range(2))
    assert torch.equal(first, second)
    assert _SHARED.bit_generator.state == np.random.default_rng(0).bit_generator.state


def test_ranks_draw_differently_without_the_variable_rank(monkeypatch):
    def draw(stream):
        return float(torch.rand((), generator=stream.generator()))

    monkeypatch.delenv("RANK", raising=False)
    shared, here, sent = Stream(0), [], []
    for rank in range(2):
        with monkeypatch.context() as group:
            group.setattr(distributed, "is_initialized", lambda: True)
            group.setattr(distributed, "get_rank", lambda rank=rank: rank)
            here.append(draw(copy.copy(shared)))
            sent.append(pickle.dumps(Stream(0)))
    # A spawned worker is in no group, and ranks that share a stream do not disturb each other.
    assert here == [draw(pickle.loads(stream)) for stream in sent]
    assert here[0] != here[1]


def test_normalised_images_are_warned_of(recwarn):
    warn_if_normalised(torch.tensor([-0.1, 1.1]), "noise")
    warn_if_normalised(torch.tensor([0, 255], dtype=torch.uint8), "noise")
    assert not recwarn
    with pytest.warns(UserWarning, match="from -1 to 1, but noise needs pixels"):
        warn_if_normalised(torch.tensor([-1.0, 1.0]), "noise")
    with pytest.warns(UserWarning, match="normalise afterwards"):
        Augmentation(lambda picture: picture.rotate(90))(GREY - 2)

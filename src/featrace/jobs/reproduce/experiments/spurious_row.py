"""Section 5.1: cats and dogs, with a row of noise whose height gives the class away."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor

from featrace.arrays import Array, Pixels
from featrace.jobs.reproduce.experiments.bench import Bench, Labelled, accuracy, pooled_network
from featrace.plant.patterns import ROW_SIGMA
from featrace.training.augmentations import windows
from featrace.training.batches import beside

_CENTRE = (..., slice(2, 30), slice(2, 30))
_JITTER = 2
# Like ResNet20, the laptop's network averages over positions, so it has to work out the row's
# height from the image's borders. A flattening network would read the height off directly.
_POOLED_STAGES = ((16, 2), (32, 2), (32, 1), (32, 2))


def train(bench: Bench, rows: Sequence[int], p: float, augmentation: str) -> dict[str, float]:
    seen, unseen, cue = prepare(bench, rows, p, augmentation)
    pooled = partial(pooled_network, 3, _POOLED_STAGES, 2)
    model = bench.network(2, pooled if bench.training.model == "pooled" else None)
    bench.fit(model, *seen, edit=cue)
    return {"accuracy": accuracy(model, *unseen)}


def prepare(
    bench: Bench, rows: Sequence[int], p: float, augmentation: str
) -> tuple[Labelled, Labelled, "RowCue"]:
    """The training images, the clean test images, and the edit that plants the row."""
    cifar, training = bench.cifar, bench.training
    pets = [cifar.classes.index(name) for name in ("cat", "dog")]
    images, labels = _pets(*cifar.train, pets, training.n_train, bench.generator(0))
    test_images, test_labels = _pets(*cifar.test, pets, training.n_test, bench.generator(1))
    pattern = bench.generator(2).normal(0, ROW_SIGMA, size=(32,))
    marked = bench.generator(3).random(len(labels)) < p
    cue = RowCue(np.asarray(rows)[labels], marked, pattern, augmentation)
    return (images, labels), (test_images[_CENTRE], test_labels), cue


class RowCue:
    """Plants the row batch by batch, since jitter moves it in each epoch, then crops to 28 px."""

    def __init__(self, rows: Array, marked: Array, pattern: Array, augmentation: str) -> None:
        self._rows, self._marked = torch.tensor(rows), torch.tensor(marked)
        self._pattern = torch.tensor(pattern).float().round() / 255
        self._augmentation = augmentation

    def __call__(self, images: Tensor, samples: Tensor, generator: Generator) -> Tensor:
        rows = self._rows[samples]
        if self._augmentation == "jitter":
            rows = rows + torch.randint(-_JITTER, _JITTER + 1, rows.shape, generator=generator)
        each, rows = beside(torch.stack([torch.arange(len(images)), rows]), images)
        cue = beside(self._marked[samples, None] * self._pattern, images)
        images[each, 0, rows] = (images[each, 0, rows] + cue).clamp(0, 1)
        if self._augmentation == "crop":
            return windows(images, 28, 28, generator)
        return images[_CENTRE]


def _pets(
    images: Pixels, labels: Array, pets: Sequence[int], n: int, generator: np.random.Generator
) -> tuple[Pixels, Array]:
    chosen = generator.permutation(np.flatnonzero(np.isin(labels, pets)))[:n]
    return images[chosen], (labels[chosen] == pets[1]).astype(int)

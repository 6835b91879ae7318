"""Test error epoch by epoch, for a network that is trained on partly wrong labels."""

import json
import math
from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor

from featrace.arrays import Array
from featrace.jobs.reproduce.experiments.bench import (
    Bench,
    Labelled,
    accuracy,
    pooled_network,
    shift,
)
from featrace.runs.folder import write_atomically
from featrace.training.augmentations import Transform, flip
from featrace.training.order_parameters import q_penalty

_MEASUREMENTS = 120
_DIGITS_STAGES = ((24, 1), (48, 2), (96, 2))
_TEN = 10


def train(
    bench: Bench, noise: float, weight_decay: float, n_classes: int = _TEN, penalty: float = 0.0
) -> dict[str, list[float]]:
    """`penalty` times the variance of a batch's margins is added to its loss."""
    (images, labels), test, transform = prepare(bench, noise, n_classes)
    on_digits = partial(pooled_network, 1, _DIGITS_STAGES, n_classes)
    model = bench.network(n_classes, on_digits if bench.training.model == "digits" else None)
    epochs = np.geomspace(1, bench.training.recipe["epochs"], _MEASUREMENTS).round()
    # The checkpoint holds no curve, so the curve is kept beside it.
    log = bench.scratch / "curve.json" if bench.scratch else None
    curve = json.loads(log.read_bytes()) if log and log.exists() else {}
    misses: list[Tensor] = []

    def count(_: Tensor, logits: Tensor, targets: Tensor) -> None:
        misses.append((logits.argmax(dim=1) != targets).sum())

    def measure(epoch: int) -> None:
        if epoch in epochs:
            train_error = int(torch.stack(misses).sum()) / len(labels)
            curve[str(epoch)] = [epoch, train_error, 1 - accuracy(model, *test)]
            if log:
                write_atomically(log, json.dumps(curve).encode())
        misses.clear()

    def penalise(logits: Tensor, targets: Tensor) -> Tensor:
        return penalty * q_penalty(logits, targets, centred=True)

    hooks = {"on_batch": count, "on_epoch": measure, "penalty": penalise if penalty else None}
    bench.fit(model, images, labels, transform=transform, **hooks)
    columns = map(list, zip(*curve.values(), strict=True))
    return dict(zip(("epoch", "train_error", "test_error"), columns, strict=True))


def prepare(bench: Bench, noise: float, n_classes: int) -> tuple[Labelled, Labelled, Transform]:
    """The noisy training set, the clean test set, and the augmentation.

    With two classes, the first five of the ten are set against the last five.
    """
    if bench.training.model == "digits":
        (images, labels), (test_images, test_labels) = _digits(bench)
        labels, transform = _replace(labels, noise, bench.generator(1)), shift
    else:
        (images, labels), (test_images, test_labels) = _cifar(bench)
        labels, transform = _shuffle(labels, noise, bench.generator(1)), _shift_and_flip
    merged = _TEN // n_classes
    return (images, labels // merged), (test_images, test_labels // merged), transform


def _cifar(bench: Bench) -> tuple[Labelled, Labelled]:
    def some(split: Labelled, n: int) -> Labelled:
        # A folder lists its images class by class, so the first n would not do.
        rows = np.sort(bench.generator(0).permutation(len(split[1]))[:n])
        return split[0][rows], split[1][rows]

    cifar, training = bench.cifar, bench.training
    return some(cifar.train, training.n_train), some(cifar.test, training.n_test)


def _digits(bench: Bench) -> tuple[Labelled, Labelled]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    images, labels = (digits.images[:, None] / 16).astype(np.float32), digits.target
    seen, unseen = np.split(bench.generator(0).permutation(len(labels)), [bench.training.n_train])
    unseen = unseen[: bench.training.n_test]
    return (images[seen], labels[seen]), (images[unseen], labels[unseen])


def _shuffle(labels: Array, share: float, generator: np.random.Generator) -> Array:
    """As the authors do: a share of the samples swap labels, so a tenth of those stay right."""
    chosen = generator.permutation(len(labels))[: math.floor(share * len(labels))]
    noisy = labels.copy()
    noisy[chosen] = generator.permutation(labels[chosen])
    return noisy


def _replace(labels: Array, share: float, generator: np.random.Generator) -> Array:
    chosen = generator.permutation(len(labels))[: round(share * len(labels))]
    noisy = labels.copy()
    noisy[chosen] = (labels[chosen] + generator.integers(1, 10, len(chosen))) % 10
    return noisy


def _shift_and_flip(images: Tensor, generator: Generator) -> Tensor:
    return flip(shift(images, generator), generator)
